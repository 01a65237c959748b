//! The meaning of each scalar operation.
//!
//! [`LaneOp`] says what each gives for plain values, and [`Evaluator`] extends that to values with open bits.

mod evaluate;
mod float;
mod geometric;
mod integer;
mod latitude;
mod promise;
mod table;

use bitflags::bitflags;

pub use evaluate::{EvaluationContext, Evaluator};
pub use geometric::Geometric;
pub use latitude::{Latitude, Licence};
pub use promise::Promise;
pub use table::LaneOp;

use crate::value::{FloatFormat, Lane, Rounding, Scalar};

/// What a [`LaneOp`] computes.
#[derive(Clone, Copy, Debug)]
pub enum LaneFunction {
    /// Gives bits for any operands.
    Total(fn(&Operands) -> u128, Propagation),
    /// Gives bits, or `None` for poison or an undefined value.
    Partial(fn(&Operands) -> Option<u128>, Propagation),
    /// Gives a number, which is then rounded to the result's format.
    Real(fn(&Operands) -> f64, Precision),
    /// As `Partial`, but may leave some of its result open.
    Loose(fn(&Operands) -> Option<Lane>),
}

/// Which bits of a result depend on the open bits of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    All,
    And,
    Or,
    Xor,
    Add,
    Subtract,
    Multiply,
    /// The result is bits of the first so many operands, put in place by the others.
    Move(usize),
    /// As `Move(1)`, and an address stays one if it fits.
    Resize,
    Equality,
    Order {
        signed: bool,
    },
    /// Only the sign of the first operand changes.
    Sign,
}

/// How far from correctly rounded a result may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Exact,
    /// Exact in IEEE 754, within so many ulps on an OpenCL device, and approximate in a shader.
    Ieee(u32),
    Ulps(u32),
    /// The device chooses the accuracy.
    Native,
}

bitflags! {
    /// LLVM's fast-math flags, with the bits that it gives them, and other leave to be inexact.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FastMath: u16 {
        const REASSOCIATE = 1;
        const NO_NANS = 1 << 1;
        const NO_INFINITIES = 1 << 2;
        const NO_SIGNED_ZEROS = 1 << 3;
        const RECIPROCAL = 1 << 4;
        const CONTRACT = 1 << 5;
        const APPROXIMATE = 1 << 6;
        /// Denormals may be flushed to zero.
        const FLUSH = 1 << 7;
        /// An inexact function has no stated accuracy, as is the case for LLVM's intrinsics.
        const ANY_LIBRARY = 1 << 8;
    }
}

impl FastMath {
    /// There are no NaNs and no infinities, and the sign of a zero doesn't matter.
    pub const NO_SPECIAL_VALUES: Self = Self::NO_NANS.union(Self::NO_INFINITIES).union(Self::NO_SIGNED_ZEROS);
    /// What Vulkan allows a device unless it is told otherwise.
    pub const SHADER: Self = Self::NO_SPECIAL_VALUES.union(Self::CONTRACT).union(Self::APPROXIMATE);
}

/// What flags and decorations change about a function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Modifiers {
    pub fast_math: FastMath,
    /// How a conversion rounds.
    pub rounding: Option<Rounding>,
    /// Whether a conversion to an integer clamps.
    pub saturate: bool,
    /// What it allows besides fast math. That is only compared, and changes no result.
    pub latitude: Latitude,
}

/// The plain values that a function is applied to.
#[derive(Clone, Copy)]
pub struct Operands {
    bits: [u128; LaneFunction::MAX_OPERANDS],
    types: [Scalar; LaneFunction::MAX_OPERANDS],
    result: Scalar,
    modifiers: Modifiers,
}

impl LaneFunction {
    /// `OpBitFieldInsert` has the most.
    pub const MAX_OPERANDS: usize = 4;

    pub fn propagation(self) -> Propagation {
        match self {
            Self::Total(_, propagation) | Self::Partial(_, propagation) => propagation,
            Self::Real(..) | Self::Loose(_) => Propagation::All,
        }
    }
}

impl Operands {
    /// An operand as an unsigned integer.
    #[inline]
    fn u(&self, index: usize) -> u128 {
        self.bits[index]
    }

    /// An operand as a signed integer.
    #[inline]
    fn s(&self, index: usize) -> i128 {
        self.types[index].signed(self.bits[index])
    }

    /// An operand as a number.
    #[inline]
    fn f(&self, index: usize) -> f64 {
        match self.types[index] {
            Scalar::Float(format) => format.decode(self.bits[index]),
            Scalar::Int(_) => self.s(index) as f64,
        }
    }

    /// The width of the first operand.
    #[inline]
    fn width(&self) -> u32 {
        self.types[0].width()
    }

    /// The format of the first operand.
    fn format(&self) -> FloatFormat {
        self.types[0].format().unwrap_or(FloatFormat::Double)
    }

    fn result_format(&self) -> FloatFormat {
        self.result.format().unwrap_or(FloatFormat::Double)
    }
}
