//! The choices that a step's bytes make. Zero is always the simplest.

use crate::Step;
use crate::ir::Value;

/// What an operand byte asks for: each code starts a range.
pub(crate) mod operand_codes {
    /// A new kernel argument. The other codes fall back on this.
    pub const ARGUMENT: u8 = 0;
    /// A load from the input buffer.
    pub const LOAD: u8 = 1;
    /// A boundary constant.
    pub const CONSTANT: u8 = 2;
    /// The latest value of the type.
    pub const RECENT: u8 = 128;
    /// A value of the type, by the hash of the two steps' ids.
    pub const ANY: u8 = 176;
    /// The same, even if the step already uses the value.
    pub const REPEAT: u8 = 248;
}

#[derive(Clone, Default)]
pub(super) struct Dice {
    id: u64,
    operands: [u8; 4],
    choices: [u8; 4],
    operands_drawn: usize,
    choices_drawn: usize,
    keys_drawn: u64,
    /// The values that the step already uses.
    pub picked: Vec<Value>,
}

/// A hash that no release of any library can change: the finaliser of SplitMix64.
pub(super) fn mix(first: u64, second: u64) -> u64 {
    let mut x = first.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(second).wrapping_add(1);
    x = (x ^ x >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    x = (x ^ x >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ x >> 31
}

impl Dice {
    pub fn new(step: &Step) -> Self {
        Self {
            id: u16::from_le_bytes(step.id).into(),
            operands: step.operands,
            choices: step.choices,
            ..Self::default()
        }
    }

    /// The next operand byte.
    pub fn operand(&mut self) -> u8 {
        self.operands_drawn += 1;
        self.operands[(self.operands_drawn - 1) % self.operands.len()]
    }

    /// A number that depends only on the step's id and on how many it has drawn.
    pub fn key(&mut self) -> u64 {
        self.keys_drawn += 1;
        mix(self.id, self.keys_drawn)
    }

    /// A number below `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        let (round, position) = (self.choices_drawn / self.choices.len(), self.choices_drawn % self.choices.len());
        self.choices_drawn += 1;
        let byte = u64::from(self.choices[position]);
        let number = if round == 0 || byte == 0 { byte } else { mix(byte, round as u64) };
        (number % bound as u64) as usize
    }

    pub fn flip(&mut self) -> bool {
        self.below(2) == 1
    }

    pub fn choose<T: Clone>(&mut self, list: &[T]) -> T {
        list[self.below(list.len())].clone()
    }
}
