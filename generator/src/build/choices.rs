//! The choices that a step's bytes make. Zero is always the simplest.

use crate::input::Step;
use crate::ir::ValueId;

/// Reads a step's bytes as a stream of decisions. Nothing here is random: the same step decides the same way.
#[derive(Clone, Default)]
pub(super) struct StepChoices {
    id: u64,
    operands: [u8; 4],
    choices: [u8; 4],
    operands_drawn: usize,
    choices_drawn: usize,
    keys_drawn: u64,
    /// The values that the step already uses.
    pub picked: Vec<ValueId>,
}

/// A hash that no release of any library can change: the finaliser of SplitMix64.
pub(super) fn mix(first: u64, second: u64) -> u64 {
    let mut x = first.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(second).wrapping_add(1);
    x = (x ^ x >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    x = (x ^ x >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ x >> 31
}

impl StepChoices {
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

    /// Whether a rare case applies, which is once in `times` and never for a zero byte.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    pub fn flip(&mut self) -> bool {
        self.one_in(2)
    }

    pub fn choose<T: Clone>(&mut self, list: &[T]) -> T {
        list[self.below(list.len())].clone()
    }
}
