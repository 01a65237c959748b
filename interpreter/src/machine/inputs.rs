//! Makes up the contents of arguments and buffers.
//!
//! Each value is a hash of the seed, its place and its type. So it doesn't change when a reducer
//! deletes the code that read other values.

use crate::program::ComparedConstant;
use crate::value::{FloatFormat, Scalar};

/// One value in so many is shared with other places, so that operands are often equal.
const SHARED_ONE_IN: u32 = 5;

/// One number in so many is at or beside a constant that the code compares with, so that both ways of
/// a branch are taken, and `<` is told from `<=`.
const COMPARED_ONE_IN: u32 = 5;

/// Small integers are below this, which keeps loops short and indices inside a made-up buffer.
const SMALL_INTEGERS: u32 = 5;

/// Small floats are the quarters from 0 to 8, which every format holds exactly.
const SMALL_QUARTERS: u32 = 33;

/// Leaves each 32-bit word of a buffer below 4, for a kernel that copies bytes before it reads them as indices.
const SMALL_WORDS: u64 = 0x3_0000_0003;

/// Numbers at which rounding, conversions or the library behave differently. Zero comes twice, as it matters most.
const NOTABLE_NUMBERS: [f64; 20] = [
    0.0,
    0.0,
    1.0,
    0.5,
    1.5,
    2.5,
    2.0,
    0.1,
    3.0,
    127.0,
    128.0,
    255.5,
    256.0,
    32768.0,
    65504.0,
    16777216.0,
    2147483648.0,
    4294967296.0,
    9223372036854775808.0,
    std::f64::consts::PI,
];

#[derive(Clone, Copy, Debug, Default)]
pub struct InputMaker {
    pub seed: u64,
    /// Only small numbers, for a kernel that may use them as counts and indices.
    pub only_small: bool,
}

/// The SplitMix64 generator, which also serves as the hash.
struct Random(u64);

impl Random {
    fn new(parts: [u64; 3]) -> Self {
        Self(parts.into_iter().fold(0, |state, part| Self(state ^ part).next()))
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, end: u32) -> u32 {
        (self.next() % u64::from(end)) as u32
    }

    fn wide(&mut self) -> u128 {
        u128::from(self.next()) << 64 | u128::from(self.next())
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }
}

impl InputMaker {
    /// Bytes for a buffer, of which those that the kernel loads are made up again by their type.
    pub fn filler(self, argument: usize, size: usize) -> Vec<u8> {
        let mut random = Random::new([self.seed, argument as u64, u64::MAX]);
        let mask = if self.only_small { SMALL_WORDS } else { u64::MAX };
        std::iter::repeat_with(|| (random.next() & mask).to_le_bytes()).flatten().take(size).collect()
    }

    /// A value for the lane at `offset` bits into an argument.
    pub fn value(self, argument: usize, offset: u64, ty: Scalar, compared_constants: &[ComparedConstant]) -> u128 {
        let mut random = Random::new([self.seed, argument as u64, offset]);
        if random.below(SHARED_ONE_IN) == 0 {
            random = Random::new([self.seed, u64::MAX, ty.width().into()]);
        }
        let salt = random.next();
        let is_wanted = !self.only_small && random.below(COMPARED_ONE_IN) == 0;
        let fitting = compared_constants.iter().filter(|constant| is_wanted && constant.format == ty.format());
        // Picking by hash keeps the choice when a reducer deletes other comparisons.
        let constant = fitting.max_by_key(|constant| Random::new([salt, constant.bits as u64, 0]).next());
        let bits = match (ty, constant) {
            // The neighbours of a float differ from it by one in their bits too.
            (_, Some(constant)) => constant.bits.wrapping_add(random.pick(&[0, 0, 1, u128::MAX])),
            (Scalar::Int(_), _) if self.only_small => random.below(SMALL_INTEGERS).into(),
            (Scalar::Float(format), _) if self.only_small => {
                format.encode(f64::from(random.below(SMALL_QUARTERS)) / 4.0)
            }
            (Scalar::Int(width), _) => integer(&mut random, width.into()),
            (Scalar::Float(format), _) => float(&mut random, format),
        };
        bits & ty.mask()
    }
}

/// Six in ten are near a boundary or short, where faults gather, and the rest are any bits.
fn integer(random: &mut Random, width: u32) -> u128 {
    let sign = 1u128 << (width - 1);
    match random.below(10) {
        0 | 1 => random.pick(&[0, 1, u128::MAX, sign, sign - 1]),
        2 => u128::from(random.below(21)).wrapping_sub(4),
        // A power of two is a boundary of some narrower type.
        3 => (1u128 << random.below(width)).wrapping_add(random.pick(&[0, 1, u128::MAX])),
        4 => u128::MAX << random.below(width),
        5 => random.wide() >> (127 - random.below(width)),
        _ => random.wide(),
    }
}

/// Half are special or notable values. Most others have a moderate size, so that arithmetic on them stays finite.
fn float(random: &mut Random, format: FloatFormat) -> u128 {
    let (infinity, normal) = (format.infinity(), format.min_normal());
    let magnitude = match random.below(10) {
        0 | 1 => random.pick(&[0, 0, infinity, infinity | format.quiet_bit(), infinity | format.quiet_bit()]),
        2 => random.pick(&[1, normal - 1, normal, infinity - 1, format.encode(0.5) - 1, format.encode(1.0) + 1]),
        3 | 4 => format.encode(random.pick(&NOTABLE_NUMBERS)),
        5 => format.encode(f64::from(random.below(40)) / 2.0),
        6 => random.wide() % infinity,
        _ => format.encode(libm::scalbn(1.0, random.below(12) as i32 - 4)) | (random.wide() % normal),
    };
    magnitude | random.pick(&[0, format.sign_bit()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_is_made_up_at_and_beside_a_constant_of_its_format() {
        let (ty, bits) = (Scalar::Float(FloatFormat::Single), u128::from(123.456f32.to_bits()));
        let made_up = |format| {
            let value =
                |seed| InputMaker { seed, only_small: false }.value(0, 0, ty, &[ComparedConstant { format, bits }]);
            let values: Vec<u128> = (0..200).map(value).collect();
            [bits - 1, bits, bits + 1].map(|wanted| values.contains(&wanted))
        };
        assert_eq!([made_up(ty.format()), made_up(None)], [[true; 3], [false; 3]]);
    }
}
