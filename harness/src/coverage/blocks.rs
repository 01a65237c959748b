//! Finds the basic blocks of machine code, and in each a place for a jump.

use std::collections::HashSet;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};

use super::patch::JUMP_SIZE;
use crate::symbols::{Function, Symbols};

/// Consecutive instructions of one block that are long enough to be overwritten by a jump.
pub(super) type Site = Vec<Instruction>;

/// For each function, a site in each of its blocks that has room for one.
pub(super) fn sites(symbols: &Symbols, functions: &[Function]) -> Vec<Vec<Site>> {
    let code: Vec<_> = functions.iter().map(|it| decode(symbols, it)).collect();
    // Over all functions at once, since a compiler may move cold blocks to a symbol of their own.
    let starts: HashSet<u64> = code.iter().flatten().map(Instruction::ip).collect();
    let mut targets = HashSet::new();
    for instruction in code.iter().flatten() {
        targets.insert(instruction.near_branch_target());
        targets.extend(table_entries(symbols, instruction).take_while(|it| starts.contains(it)));
    }

    let same_block = |before: &Instruction, after: &Instruction| {
        use FlowControl::*;
        matches!(before.flow_control(), Next | Call | IndirectCall) && !targets.contains(&after.ip())
    };
    code.iter().map(|code| code.chunk_by(same_block).filter_map(site).collect()).collect()
}

/// Nothing, if any of the function can't be decoded.
fn decode(symbols: &Symbols, function: &Function) -> Vec<Instruction> {
    let bytes = symbols.bytes_at(function.start).get(..function.size);
    let (bytes, start) = (bytes.unwrap_or_default(), function.start as u64);
    let decoder = Decoder::with_ip(64, bytes, start, DecoderOptions::NONE);
    let valid = |instruction: Instruction| (!instruction.is_invalid()).then_some(instruction);
    let code: Option<_> = decoder.into_iter().map(valid).collect();
    code.unwrap_or_default()
}

/// Reads whatever an instruction takes the address of as a position-independent jump table. To
/// read too much only splits a block.
fn table_entries(symbols: &Symbols, instruction: &Instruction) -> impl Iterator<Item = u64> {
    let table = instruction.ip_rel_memory_address();
    let bytes = match instruction.mnemonic() {
        Mnemonic::Lea if instruction.is_ip_rel_memory_operand() => symbols.bytes_at(table as usize),
        _ => &[],
    };
    let (entries, _) = bytes.as_chunks();
    let target = move |entry: &[u8; 4]| table.wrapping_add_signed(i32::from_le_bytes(*entry).into());
    entries.iter().map(target)
}

fn site(block: &[Instruction]) -> Option<Site> {
    // Padding is never run, and an indirect branch has to land on `endbr64`.
    let is_padding = |it: &&Instruction| matches!(it.mnemonic(), Mnemonic::Nop | Mnemonic::Int3 | Mnemonic::Endbr64);
    let code = &block[block.iter().take_while(is_padding).count()..];
    let start = code.first()?.ip();
    let last = code.iter().position(|it| it.next_ip() >= start + JUMP_SIZE as u64)?;
    let site = &code[..=last];
    // These have no form that reaches from a stub back to the function.
    let only_short = |it: &Instruction| it.is_jcx_short() || it.is_loop() || it.is_loopcc();
    (!site.iter().any(only_short)).then(|| site.to_vec())
}
