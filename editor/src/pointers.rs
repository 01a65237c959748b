//! Where a pointer comes from.

use std::iter::successors;

use kernelsmith_interpreter::raw::{Opcode, Value};

/// Real code derives a pointer in fewer steps. In a block that never runs, one can be derived from itself.
const LONGEST_CHAIN: usize = 64;

/// Whether it is an offset or a cast of its first operand.
pub fn derives_pointer(value: Value) -> bool {
    matches!(value.opcode(), Some(Opcode::LLVMGetElementPtr | Opcode::LLVMAddrSpaceCast | Opcode::LLVMBitCast))
}

/// A pointer, the one that it is an offset or a cast of, and so on.
pub fn derivation(pointer: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    successors(Some(pointer), |&derived| derived.operand(0).filter(|_| derives_pointer(derived))).take(LONGEST_CHAIN)
}

/// The pointer that this one is derived from in the end.
pub fn base_of(pointer: Value) -> Value {
    derivation(pointer).last().unwrap_or(pointer)
}
