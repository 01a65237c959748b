//! The little that the harness reads from a SPIR-V module itself.

use kernelsmith_model::Binding;

const HEADER_WORDS: usize = 5;
const OP_EXTENSION: u32 = 10;
const OP_MEMORY_MODEL: u32 = 14;
const OP_VARIABLE: u32 = 59;
const OP_DECORATE: u32 = 71;
const DECORATION_BINDING: u32 = 33;
const DECORATION_DESCRIPTOR_SET: u32 = 34;

pub(crate) const ADDRESSING_LOGICAL: u32 = 0;
pub(crate) const ADDRESSING_PHYSICAL_32: u32 = 1;
pub(crate) const STORAGE_UNIFORM: u32 = 2;
pub(crate) const STORAGE_BUFFER: u32 = 12;

pub(crate) fn words(code: &[u8]) -> Vec<u32> {
    let (words, _) = code.as_chunks();
    words.iter().copied().map(u32::from_le_bytes).collect()
}

/// The operands of each instruction with this opcode, as far as the module is well-formed.
fn operands(words: &[u32], opcode: u32) -> impl Iterator<Item = &[u32]> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    let instructions = std::iter::from_fn(move || {
        let length = (rest.first()? >> 16).max(1);
        rest.split_off(..length as usize)
    });
    instructions.filter_map(move |words| (words[0] & 0xffff == opcode).then_some(&words[1..]))
}

pub(crate) fn extensions(words: &[u32]) -> impl Iterator<Item = String> {
    operands(words, OP_EXTENSION).map(|name| {
        let bytes = name.iter().flat_map(|word| word.to_le_bytes());
        bytes.take_while(|&byte| byte != 0).map(char::from).collect()
    })
}

pub(crate) fn addressing_model(words: &[u32]) -> Option<u32> {
    operands(words, OP_MEMORY_MODEL).next()?.first().copied()
}

/// The binding and the storage class of each variable that has a descriptor.
pub(crate) fn descriptors(words: &[u32]) -> impl Iterator<Item = (Binding, u32)> {
    let decoration =
        |id, kind| operands(words, OP_DECORATE).find_map(|it| it.strip_prefix(&[id, kind])?.first().copied());
    operands(words, OP_VARIABLE).filter_map(move |variable| {
        let &[_, id, storage] = variable.first_chunk()?;
        let set = decoration(id, DECORATION_DESCRIPTOR_SET)?;
        let binding = decoration(id, DECORATION_BINDING)?;
        Some((Binding::Descriptor { set, binding }, storage))
    })
}
