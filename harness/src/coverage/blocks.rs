//! Finds the basic blocks of machine code, and in each a place for a jump.

use std::collections::HashSet;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};

use crate::system::symbols::{Function, LoadedObject};

/// The size of the `jmp rel32` that overwrites a site.
pub(super) const JUMP_SIZE: usize = 5;
/// The code is x86-64.
pub(super) const BITNESS: u32 = 64;

/// Consecutive instructions of one block that are long enough to be overwritten by a jump.
pub(super) type Site = Vec<Instruction>;

/// For each function, a site in each of its blocks that has room for one.
pub(super) fn sites(object: &LoadedObject, functions: &[Function]) -> Vec<Vec<Site>> {
    let code: Vec<_> = functions.iter().map(|function| decode(object, function)).collect();
    let targets = jump_targets(object, &code);
    let same_block = |before: &Instruction, after: &Instruction| {
        use FlowControl::*;
        matches!(before.flow_control(), Next | Call | IndirectCall) && !targets.contains(&after.ip())
    };
    code.iter().map(|code| code.chunk_by(same_block).filter_map(site).collect()).collect()
}

/// Every address that the code may jump to. This looks at all functions at once, since a compiler may move cold
/// blocks to a symbol of their own.
fn jump_targets(object: &LoadedObject, functions: &[Vec<Instruction>]) -> HashSet<u64> {
    let instruction_starts: HashSet<u64> = functions.iter().flatten().map(Instruction::ip).collect();
    let mut targets = HashSet::new();
    for instruction in functions.iter().flatten() {
        targets.insert(instruction.near_branch_target());
        targets.extend(table_entries(object, instruction).take_while(|entry| instruction_starts.contains(entry)));
    }
    targets
}

/// The function's instructions, or none if any part of it can't be decoded.
fn decode(object: &LoadedObject, function: &Function) -> Vec<Instruction> {
    let bytes = object.bytes_at(function.start).get(..function.size);
    let (bytes, start) = (bytes.unwrap_or_default(), function.start as u64);
    let decoder = Decoder::with_ip(BITNESS, bytes, start, DecoderOptions::NONE);
    let valid = |instruction: Instruction| (!instruction.is_invalid()).then_some(instruction);
    let code: Option<_> = decoder.into_iter().map(valid).collect();
    code.unwrap_or_default()
}

/// Reads whatever an instruction takes the address of as a position-independent jump table. To
/// read too much only splits a block.
fn table_entries(object: &LoadedObject, instruction: &Instruction) -> impl Iterator<Item = u64> {
    let table = instruction.ip_rel_memory_address();
    let bytes = match instruction.mnemonic() {
        Mnemonic::Lea if instruction.is_ip_rel_memory_operand() => object.bytes_at(table as usize),
        _ => &[],
    };
    let (entries, _) = bytes.as_chunks();
    let target = move |entry: &[u8; 4]| table.wrapping_add_signed(i32::from_le_bytes(*entry).into());
    entries.iter().map(target)
}

/// The block's first instructions that make room for a jump, if they can all be moved.
fn site(block: &[Instruction]) -> Option<Site> {
    let code = &block[block.iter().position(|instruction| !must_stay(instruction))?..];
    let jump_end = code[0].ip() + JUMP_SIZE as u64;
    let last = code.iter().position(|instruction| instruction.next_ip() >= jump_end)?;
    let site = &code[..=last];
    (!site.iter().any(has_only_a_short_form)).then(|| site.to_vec())
}

/// Padding is never run, and an indirect branch has to land on `endbr64`, so a site starts after these.
fn must_stay(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3 | Mnemonic::Endbr64)
}

/// These branches have no form that reaches from a stub back to the function.
fn has_only_a_short_form(instruction: &Instruction) -> bool {
    instruction.is_jcx_short() || instruction.is_loop() || instruction.is_loopcc()
}
