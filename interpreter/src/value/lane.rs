//! One scalar of a run: a value that it may have, and how far it may differ from that.

use super::{Format, Scalar};

/// What stands in for undefined bits. Not zero, which would hide them.
const FILLER: u128 = u128::MAX / 0xff * 0xa5;

/// The index of the instruction that made a value undefined, or one of the constants below.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause(pub u32);

impl Cause {
    pub const CONSTANT: Self = Self(u32::MAX);
    pub const RACE: Self = Self(u32::MAX - 1);
    pub const UNINITIALISED: Self = Self(u32::MAX - 2);
}

/// Why a lane has open bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It has none.
    Exact,
    /// It points into this object, whose place in memory is open.
    Address(u32),
    /// Any NaN.
    Nan(Format),
    /// A number within so many ulps.
    Near(Format, u32),
    /// The implementation chooses the open bits.
    Unspecified,
    /// LLVM's `undef`, and SPIR-V's undefined value.
    Undefined(Cause),
    /// Anything, perhaps even poison.
    Unknown,
    /// LLVM's `poison`.
    Poison(Cause),
}

impl Kind {
    /// The kind of a value made from bits of both.
    pub fn mix(self, other: Self) -> Self {
        let severity = |kind| match kind {
            Self::Exact => 0,
            Self::Address(_) | Self::Nan(_) | Self::Near(..) | Self::Unspecified => 1,
            Self::Undefined(_) => 2,
            Self::Unknown => 3,
            Self::Poison(_) => 4,
        };
        let worse = if severity(other) > severity(self) { other } else { self };
        if severity(worse) == 1 { Self::Unspecified } else { worse }
    }

    /// Whether it spreads to every bit of whatever is computed from it.
    #[inline]
    pub fn is_contagious(self) -> bool {
        matches!(self, Self::Unknown | Self::Poison(_))
    }

    /// What made it undefined, if it is.
    pub fn cause(self) -> Option<Cause> {
        match self {
            Self::Undefined(cause) | Self::Poison(cause) => Some(cause),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    /// The value in one execution that the specifications allow.
    pub bits: u128,
    /// The bits that may differ in another.
    pub open: u128,
    pub kind: Kind,
}

impl Lane {
    pub const ZERO: Self = Self::exact(0);

    #[inline]
    pub const fn exact(bits: u128) -> Self {
        Self { bits, open: 0, kind: Kind::Exact }
    }

    /// A lane with the `open` bits left open.
    #[inline]
    pub fn partly(ty: Scalar, bits: u128, open: u128, kind: Kind) -> Self {
        let open = if kind.is_contagious() { ty.mask() } else { open & ty.mask() };
        let kind = if open == 0 { Kind::Exact } else { kind };
        Self { bits: bits & ty.mask(), open, kind }
    }

    /// A lane with all bits left open.
    pub fn wholly(ty: Scalar, bits: u128, kind: Kind) -> Self {
        Self::partly(ty, bits, u128::MAX, kind)
    }

    /// A lane with no meaningful value.
    pub fn void(ty: Scalar, kind: Kind) -> Self {
        Self::wholly(ty, FILLER, kind)
    }

    pub fn nan(format: Format) -> Self {
        let open = format.sign_bit() | (format.min_normal() - 1);
        Self { bits: format.infinity() | format.quiet_bit(), open, kind: Kind::Nan(format) }
    }

    /// The result of floating-point arithmetic, which never pins down a NaN's bits.
    #[inline]
    pub fn number(format: Format, bits: u128) -> Self {
        if format.is_nan(bits) { Self::nan(format) } else { Self::exact(bits) }
    }

    /// The same number, allowed to be off by `ulps` more.
    pub fn loosened(self, format: Format, ulps: u128) -> Self {
        let before = match self.kind {
            Kind::Exact if !format.is_nan(self.bits) => 0,
            Kind::Near(_, ulps) => ulps.into(),
            _ => return self,
        };
        let kind = u32::try_from(before + ulps).map_or(Kind::Unspecified, |ulps| Kind::Near(format, ulps));
        Self::wholly(Scalar::Float(format), self.bits, kind)
    }

    #[inline]
    pub fn is_exact(self) -> bool {
        self.open == 0
    }

    /// A lane that keeps this value and also allows `other`. `why` names what decides between them.
    pub fn or(self, other: Self, ty: Scalar, why: Kind) -> Self {
        if self == other && !why.is_contagious() {
            return self;
        }
        let kind = match self.kind.mix(other.kind) {
            Kind::Poison(_) if why.cause().is_none() => Kind::Unknown,
            kind => why.mix(kind),
        };
        Self::partly(ty, self.bits, self.open | other.open | (self.bits ^ other.bits), kind)
    }
}
