//! The four floating-point formats. Each of their values is exactly an `f64`.

use bitflags::bitflags;
use rspirv::spirv::FPRoundingMode;

use super::low_bits;

bitflags! {
    /// Classes of floating-point values, with the bits of `llvm.is.fpclass`'s mask.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct FloatClass: u32 {
        const SIGNALLING_NAN = 1;
        const QUIET_NAN = 1 << 1;
        const NEGATIVE_INFINITY = 1 << 2;
        const NEGATIVE_NORMAL = 1 << 3;
        const NEGATIVE_DENORMAL = 1 << 4;
        const NEGATIVE_ZERO = 1 << 5;
        const POSITIVE_ZERO = 1 << 6;
        const POSITIVE_DENORMAL = 1 << 7;
        const POSITIVE_NORMAL = 1 << 8;
        const POSITIVE_INFINITY = 1 << 9;

        const NAN = Self::SIGNALLING_NAN.bits() | Self::QUIET_NAN.bits();
        const INFINITY = Self::NEGATIVE_INFINITY.bits() | Self::POSITIVE_INFINITY.bits();
        const NORMAL = Self::NEGATIVE_NORMAL.bits() | Self::POSITIVE_NORMAL.bits();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatFormat {
    Half,
    Bfloat,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Up,
    Down,
}

impl Rounding {
    /// Reads the word of an `FPRoundingMode`.
    pub fn from_spirv(mode: u32) -> Option<Self> {
        Some(match FPRoundingMode::from_u32(mode)? {
            FPRoundingMode::RTE => Self::NearestEven,
            FPRoundingMode::RTZ => Self::TowardZero,
            FPRoundingMode::RTP => Self::Up,
            FPRoundingMode::RTN => Self::Down,
        })
    }

    /// Reads a part of a builtin's name, such as the last of `convert_int_rte`.
    pub fn from_suffix(suffix: &str) -> Option<Self> {
        Some(match suffix {
            "rte" => Self::NearestEven,
            "rtz" => Self::TowardZero,
            "rtp" => Self::Up,
            "rtn" => Self::Down,
            _ => return None,
        })
    }

    pub fn to_integral(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::TowardZero => value.trunc(),
            Self::Up => value.ceil(),
            Self::Down => value.floor(),
        }
    }
}

impl FloatFormat {
    #[inline]
    pub fn width(self) -> u32 {
        match self {
            Self::Half | Self::Bfloat => 16,
            Self::Single => 32,
            Self::Double => 64,
        }
    }

    /// Stored bits of the significand.
    #[inline]
    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::Half => 10,
            Self::Bfloat => 7,
            Self::Single => 23,
            Self::Double => 52,
        }
    }

    pub fn bias(self) -> i32 {
        (1 << (self.width() - self.fraction_bits() - 2)) - 1
    }

    #[inline]
    pub fn sign_bit(self) -> u128 {
        1 << (self.width() - 1)
    }

    #[inline]
    pub fn quiet_bit(self) -> u128 {
        1 << (self.fraction_bits() - 1)
    }

    #[inline]
    pub fn infinity(self) -> u128 {
        self.sign_bit() - self.min_normal()
    }

    #[inline]
    pub fn min_normal(self) -> u128 {
        1 << self.fraction_bits()
    }

    #[inline]
    pub fn magnitude(self, bits: u128) -> u128 {
        bits & (self.sign_bit() - 1)
    }

    #[inline]
    pub fn is_nan(self, bits: u128) -> bool {
        self.magnitude(bits) > self.infinity()
    }

    pub fn is_denormal(self, bits: u128) -> bool {
        (1..self.min_normal()).contains(&self.magnitude(bits))
    }

    /// Whether it is far enough from both ends of the range for its square and reciprocal to be normal.
    pub fn is_moderate(self, bits: u128) -> bool {
        let exponent = (self.magnitude(bits) >> self.fraction_bits()) as i32 - self.bias();
        exponent.abs() < self.bias() / 2
    }

    /// The one class that a value is in.
    pub fn class(self, bits: u128) -> FloatClass {
        let by_sign = |positive, negative| if bits & self.sign_bit() == 0 { positive } else { negative };
        match self.magnitude(bits) {
            _ if self.is_nan(bits) && bits & self.quiet_bit() == 0 => FloatClass::SIGNALLING_NAN,
            _ if self.is_nan(bits) => FloatClass::QUIET_NAN,
            0 => by_sign(FloatClass::POSITIVE_ZERO, FloatClass::NEGATIVE_ZERO),
            size if size < self.min_normal() => by_sign(FloatClass::POSITIVE_DENORMAL, FloatClass::NEGATIVE_DENORMAL),
            size if size < self.infinity() => by_sign(FloatClass::POSITIVE_NORMAL, FloatClass::NEGATIVE_NORMAL),
            _ => by_sign(FloatClass::POSITIVE_INFINITY, FloatClass::NEGATIVE_INFINITY),
        }
    }

    /// Position among all values in order, with both zeros at 0.
    pub fn rank(self, bits: u128) -> i128 {
        let magnitude = self.magnitude(bits) as i128;
        if bits & self.sign_bit() == 0 { magnitude } else { -magnitude }
    }

    /// The distance between two numbers in units of the last place.
    pub fn ulps(self, a: u128, b: u128) -> u128 {
        self.rank(a).abs_diff(self.rank(b))
    }

    #[inline]
    pub fn decode(self, bits: u128) -> f64 {
        match self {
            Self::Double => f64::from_bits(bits as u64),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Bfloat => f32::from_bits((bits as u32) << 16).into(),
            Self::Half => {
                let sign = if bits & self.sign_bit() == 0 { 1.0 } else { -1.0 };
                sign * match self.magnitude(bits) {
                    _ if self.is_nan(bits) => f64::NAN,
                    infinite if infinite == self.infinity() => f64::INFINITY,
                    finite => {
                        let (significand, exponent) = self.split(finite);
                        libm::scalbn(significand as f64, exponent)
                    }
                }
            }
        }
    }

    /// Rounds to nearest, ties to even.
    #[inline]
    pub fn encode(self, value: f64) -> u128 {
        match self {
            Self::Double => value.to_bits().into(),
            Self::Single => (value as f32).to_bits().into(),
            Self::Half | Self::Bfloat => self.round(value, Rounding::NearestEven),
        }
    }

    pub fn round(self, value: f64, rounding: Rounding) -> u128 {
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        if value.is_nan() {
            self.infinity() | self.quiet_bit()
        } else if value.is_infinite() {
            self.infinity() | sign
        } else {
            let (significand, exponent) = Self::Double.split(value.abs().to_bits().into());
            self.round_scaled(sign != 0, significand, exponent, rounding)
        }
    }

    /// A finite magnitude as `significand * 2^exponent`.
    fn split(self, magnitude: u128) -> (u128, i32) {
        let biased = (magnitude >> self.fraction_bits()) as i32;
        let hidden = if biased == 0 { 0 } else { self.min_normal() };
        let exponent = biased.max(1) - self.bias() - self.fraction_bits() as i32;
        (magnitude & (self.min_normal() - 1) | hidden, exponent)
    }

    /// Rounds `significand * 2^exponent`, once.
    pub fn round_scaled(self, negative: bool, significand: u128, exponent: i32, rounding: Rounding) -> u128 {
        let sign = if negative { self.sign_bit() } else { 0 };
        let Some(top) = significand.checked_ilog2() else {
            return sign;
        };
        let biased = (top as i32 + exponent + self.bias()).max(1);
        let dropped = biased - self.bias() - self.fraction_bits() as i32 - exponent;
        let away = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let nearest = rounding == Rounding::NearestEven;
        let kept = if dropped <= 0 {
            significand << -dropped
        } else {
            let kept = significand.checked_shr(dropped as u32).unwrap_or(0);
            let rest = significand & low_bits(dropped as u32);
            let half = 1u128.checked_shl(dropped as u32 - 1).unwrap_or(u128::MAX);
            let past_half = rest > half || (rest == half && kept & 1 == 1);
            kept + u128::from((nearest && past_half) || (away && rest != 0))
        };
        // The hidden bit of `kept` carries into the exponent.
        let magnitude = ((biased as u128 - 1) << self.fraction_bits()) + kept;
        sign | magnitude.min(self.infinity() - u128::from(!nearest && !away))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_float_survives_a_round_trip() {
        for format in [FloatFormat::Half, FloatFormat::Bfloat] {
            for bits in (0..=0xffff).filter(|&bits| !format.is_nan(bits)) {
                assert_eq!(format.encode(format.decode(bits)), bits);
            }
        }
    }

    #[test]
    fn rounding_to_nearest_is_the_hardware_s() {
        for step in 0..100_000u64 {
            let value = f64::from_bits(step.wrapping_mul(0x9e37_79b9_7f4a_7c15) & !0xfff_ffff);
            if !value.is_nan() {
                let rounded = FloatFormat::Single.round(value, Rounding::NearestEven);
                assert_eq!(rounded, (value as f32).to_bits().into(), "{value:e}");
            }
        }
    }

    #[test]
    fn directed_rounding_at_both_ends_of_the_range() {
        let modes = [Rounding::NearestEven, Rounding::TowardZero, Rounding::Up, Rounding::Down];
        let all = |value| modes.map(|mode| FloatFormat::Half.round(value, mode));
        assert_eq!(all(1e9), [0x7c00, 0x7bff, 0x7c00, 0x7bff]);
        assert_eq!(all(-1e-300), [0x8000, 0x8000, 0x8000, 0x8001]);
        assert_eq!(all(2049.0), [0x6800, 0x6800, 0x6801, 0x6800]);
    }
}
