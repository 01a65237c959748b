//! One scalar of a run: a value that it may have, and how far it may differ from that.

use super::{FloatFormat, Scalar};

/// What stands in for undefined bits: 0xa5 in every byte, since zeros would often pass for a right result.
const FILLER: u128 = u128::MAX / 0xff * 0xa5;

/// The index of the instruction that made a value undefined, or one of the constants below.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UndefOrigin(pub u32);

impl UndefOrigin {
    pub const CONSTANT: Self = Self(u32::MAX);
    pub const RACE: Self = Self(u32::MAX - 1);
    pub const UNINITIALISED: Self = Self(u32::MAX - 2);
}

/// Whether a lane has open bits, which may differ between allowed executions, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneKind {
    /// It has no open bits.
    Exact,
    /// It points into this object, whose place in memory is open.
    Address(u32),
    /// Any NaN.
    Nan(FloatFormat),
    /// A number within so many ulps.
    Near(FloatFormat, u32),
    /// The implementation chooses the open bits.
    Unspecified,
    /// As `Unspecified`, and it comes from this one lane of a `freeze`.
    Frozen(u32),
    /// LLVM's `undef`, and SPIR-V's undefined value.
    Undefined(UndefOrigin),
    /// Anything, perhaps even poison.
    Unknown,
    /// LLVM's `poison`.
    Poison(UndefOrigin),
}

/// Of two kinds that meet, the later in this order prevails.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    Exact,
    /// The implementation chooses a value, and keeps to it.
    Chosen,
    Undefined,
    Unknown,
    Poison,
}

impl LaneKind {
    /// The kind of a value made from bits of both.
    pub fn mix(self, other: Self) -> Self {
        let worse = if other.severity() > self.severity() { other } else { self };
        if worse.severity() == Severity::Chosen { Self::Unspecified } else { worse }
    }

    fn severity(self) -> Severity {
        match self {
            Self::Exact => Severity::Exact,
            Self::Address(_) | Self::Nan(_) | Self::Near(..) | Self::Unspecified | Self::Frozen(_) => Severity::Chosen,
            Self::Undefined(_) => Severity::Undefined,
            Self::Unknown => Severity::Unknown,
            Self::Poison(_) => Severity::Poison,
        }
    }

    /// Whether it spreads to every bit of whatever is computed from it.
    #[inline]
    pub fn is_contagious(self) -> bool {
        matches!(self, Self::Unknown | Self::Poison(_))
    }

    /// What made it undefined, if it is.
    pub fn undef_origin(self) -> Option<UndefOrigin> {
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
    pub kind: LaneKind,
}

impl Lane {
    pub const ZERO: Self = Self::exact(0);

    #[inline]
    pub const fn exact(bits: u128) -> Self {
        Self { bits, open: 0, kind: LaneKind::Exact }
    }

    /// A lane with the `open` bits left open.
    #[inline]
    pub fn partly(ty: Scalar, bits: u128, open: u128, kind: LaneKind) -> Self {
        let open = if kind.is_contagious() { ty.mask() } else { open & ty.mask() };
        let kind = if open == 0 { LaneKind::Exact } else { kind };
        Self { bits: bits & ty.mask(), open, kind }
    }

    /// A lane with all bits left open.
    pub fn wholly(ty: Scalar, bits: u128, kind: LaneKind) -> Self {
        Self::partly(ty, bits, u128::MAX, kind)
    }

    /// A lane with no meaningful value.
    pub fn arbitrary(ty: Scalar, kind: LaneKind) -> Self {
        Self::wholly(ty, FILLER, kind)
    }

    pub fn nan(format: FloatFormat) -> Self {
        let open = format.sign_bit() | (format.min_normal() - 1);
        Self { bits: format.infinity() | format.quiet_bit(), open, kind: LaneKind::Nan(format) }
    }

    /// The result of floating-point arithmetic, which never pins down a NaN's bits.
    #[inline]
    pub fn number(format: FloatFormat, bits: u128) -> Self {
        if format.is_nan(bits) { Self::nan(format) } else { Self::exact(bits) }
    }

    /// The same number, allowed to be off by `ulps` more.
    pub fn loosened(self, format: FloatFormat, ulps: u128) -> Self {
        let before = match self.kind {
            LaneKind::Exact if !format.is_nan(self.bits) => 0,
            LaneKind::Near(_, ulps) => ulps.into(),
            _ => return self,
        };
        let kind = u32::try_from(before + ulps).map_or(LaneKind::Unspecified, |ulps| LaneKind::Near(format, ulps));
        Self::wholly(Scalar::Float(format), self.bits, kind)
    }

    #[inline]
    pub fn is_exact(self) -> bool {
        self.open == 0
    }

    /// A lane that keeps this value and also allows `other`. `why` names what decides between them.
    pub fn or(self, other: Self, ty: Scalar, why: LaneKind) -> Self {
        if self == other && !why.is_contagious() {
            return self;
        }
        let kind = match self.kind.mix(other.kind) {
            LaneKind::Poison(_) if why.undef_origin().is_none() => LaneKind::Unknown,
            kind => why.mix(kind),
        };
        Self::partly(ty, self.bits, self.open | other.open | (self.bits ^ other.bits), kind)
    }
}
