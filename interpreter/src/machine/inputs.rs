//! Makes up the contents of arguments and buffers.
//!
//! Each value is a hash of the seed, its place and its type. So it doesn't change when a reducer
//! deletes the code that read other values.

use crate::value::{Format, Scalar};

/// Numbers at which rounding, conversions and the library change their ways.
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
pub struct Inputs {
    pub seed: u64,
    /// Only small numbers, for a kernel that may use them as counts and indices.
    pub is_tame: bool,
}

/// SplitMix64.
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

impl Inputs {
    /// Bytes for a buffer, of which those that the kernel loads are made up again by their type.
    pub fn filler(self, argument: usize, size: usize) -> Vec<u8> {
        let mut random = Random::new([self.seed, argument as u64, u64::MAX]);
        let mask = if self.is_tame { 0x3_0000_0003 } else { u64::MAX };
        std::iter::repeat_with(|| (random.next() & mask).to_le_bytes()).flatten().take(size).collect()
    }

    /// A value for the lane at `offset` bits into an argument.
    pub fn value(self, argument: usize, offset: u64, ty: Scalar, landmarks: &[u128]) -> u128 {
        let mut random = Random::new([self.seed, argument as u64, offset]);
        if random.below(5) == 0 {
            // A value that other places share, so that operands are often equal.
            random = Random::new([self.seed, u64::MAX, ty.width().into()]);
        }
        let salt = random.next();
        let landmark = || landmarks.iter().max_by_key(|&&bits| Random::new([salt, bits as u64, 0]).next());
        let bits = match ty {
            Scalar::Int(_) if self.is_tame => random.below(5).into(),
            Scalar::Float(format) if self.is_tame => format.encode(f64::from(random.below(33)) / 4.0),
            Scalar::Int(_) if random.below(8) == 0 && !landmarks.is_empty() => {
                let nudge = random.pick(&[0, 0, 0, 1, u128::MAX]);
                landmark().map_or(0, |bits| bits.wrapping_add(nudge))
            }
            Scalar::Int(width) => integer(&mut random, width.into()),
            Scalar::Float(format) => float(&mut random, format),
        };
        bits & ty.mask()
    }
}

fn integer(random: &mut Random, width: u32) -> u128 {
    let sign = 1u128 << (width - 1);
    match random.below(10) {
        0 | 1 => random.pick(&[0, 1, u128::MAX, sign, sign - 1]),
        2 => u128::from(random.below(21)).wrapping_sub(4),
        // Around a power of two, which is a boundary of some narrower type.
        3 => (1u128 << random.below(width)).wrapping_add(random.pick(&[0, 1, u128::MAX])),
        4 => u128::MAX << random.below(width),
        5 => random.wide() >> (127 - random.below(width)),
        _ => random.wide(),
    }
}

fn float(random: &mut Random, format: Format) -> u128 {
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
