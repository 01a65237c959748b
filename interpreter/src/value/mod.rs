//! Scalars, and what the specifications leave open about them.

mod float;
mod lane;

pub use float::{FloatClass, FloatFormat, Rounding};
pub use lane::{Lane, LaneKind, UndefOrigin};

/// The widest integer that a [`Lane`] holds.
pub const MAX_WIDTH: u32 = 128;

/// The type of one lane. Booleans, pointers and opaque handles are integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Int(u8),
    Float(FloatFormat),
}

impl Scalar {
    pub const BOOL: Self = Self::Int(1);
    pub const I8: Self = Self::Int(8);
    pub const I32: Self = Self::Int(32);
    pub const I64: Self = Self::Int(64);

    #[inline]
    pub fn width(self) -> u32 {
        match self {
            Self::Int(width) => width.into(),
            Self::Float(format) => format.width(),
        }
    }

    #[inline]
    pub fn bytes(self) -> u64 {
        self.width().div_ceil(8).into()
    }

    /// All of its bits.
    #[inline]
    pub fn mask(self) -> u128 {
        low_bits(self.width())
    }

    #[inline]
    pub fn sign_bit(self) -> u128 {
        1 << (self.width() - 1)
    }

    /// Reads `bits` as two's complement.
    #[inline]
    pub fn signed(self, bits: u128) -> i128 {
        let unused = MAX_WIDTH - self.width();
        (bits << unused) as i128 >> unused
    }

    #[inline]
    pub fn format(self) -> Option<FloatFormat> {
        match self {
            Self::Int(_) => None,
            Self::Float(format) => Some(format),
        }
    }
}

/// A mask of the lowest `count` bits.
#[inline]
pub fn low_bits(count: u32) -> u128 {
    1u128.checked_shl(count).unwrap_or(0).wrapping_sub(1)
}
