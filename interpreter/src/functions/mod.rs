//! The meaning of each scalar operation.
//!
//! The tables say what a function gives for plain values, under the name that SPIR-V, OpenCL.std
//! or LLVM has for it. [`Evaluator`] extends that to values with open bits.

mod evaluate;
mod float;
mod geometric;
mod integer;

pub use evaluate::{Evaluator, Surroundings};
pub use geometric::Geometric;

use crate::Skip;
use crate::value::{Format, Lane, Rounding, Scalar};

#[derive(Clone, Copy, Debug)]
pub enum Function {
    /// Gives bits for any operands.
    Total(fn(&Operands) -> u128, Spread),
    /// Gives bits, or `None` for poison or an undefined value.
    Partial(fn(&Operands) -> Option<u128>, Spread),
    /// Gives a number, which is then rounded to the result's format.
    Real(fn(&Operands) -> f64, Precision),
    /// As `Partial`, but may leave some of its result open.
    Loose(fn(&Operands) -> Option<Lane>),
}

/// Which bits of a result depend on the open bits of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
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
    /// As a device likes.
    Native,
}

/// Fast-math flags, with the bits that LLVM gives them, and other licence.
pub mod licence {
    pub const REASSOCIATE: u16 = 1;
    pub const NO_NANS: u16 = 1 << 1;
    pub const NO_INFINITIES: u16 = 1 << 2;
    pub const NO_SIGNED_ZEROS: u16 = 1 << 3;
    pub const RECIPROCAL: u16 = 1 << 4;
    pub const CONTRACT: u16 = 1 << 5;
    pub const APPROXIMATE: u16 = 1 << 6;
    /// Denormals may be flushed to zero.
    pub const FLUSH: u16 = 1 << 7;
    /// An inexact function has no stated accuracy, as LLVM's intrinsics haven't.
    pub const ANY_LIBRARY: u16 = 1 << 8;
    /// What Vulkan allows a device unless it is told otherwise.
    pub const SHADER: u16 = NO_NANS | NO_INFINITIES | NO_SIGNED_ZEROS | CONTRACT | APPROXIMATE;
}

/// What flags and decorations change about a function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Modifiers {
    /// Bits of [`licence`].
    pub licence: u16,
    /// Of a conversion.
    pub rounding: Option<Rounding>,
    /// Whether a conversion to an integer clamps.
    pub saturate: bool,
}

/// The plain values that a function is applied to.
#[derive(Clone, Copy)]
pub struct Operands {
    bits: [u128; Function::MAX_OPERANDS],
    types: [Scalar; Function::MAX_OPERANDS],
    result: Scalar,
    modifiers: Modifiers,
}

impl Function {
    pub const MAX_OPERANDS: usize = 4;

    pub fn named(name: &str) -> Result<Self, Skip> {
        integer::named(name).or_else(|| float::named(name)).ok_or_else(|| Skip::unsupported(name))
    }

    pub fn spread(self) -> Spread {
        match self {
            Self::Total(_, spread) | Self::Partial(_, spread) => spread,
            Self::Real(..) | Self::Loose(_) => Spread::All,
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
    fn format(&self) -> Format {
        self.types[0].format().unwrap_or(Format::Double)
    }

    fn result_format(&self) -> Format {
        self.result.format().unwrap_or(Format::Double)
    }
}
