//! The little that the harness reads from a SPIR-V module itself, which need not be valid.

use kernelsmith_model::Binding;
use spirv::{AddressingModel, Decoration, Dim, ExecutionModel, Op, StorageClass};

/// The magic number, the version, the generator, the bound on ids and a reserved word.
const HEADER_WORDS: usize = 5;

pub(crate) fn words(code: &[u8]) -> Vec<u32> {
    let (words, _) = code.as_chunks();
    words.iter().copied().map(u32::from_le_bytes).collect()
}

/// The operands of each instruction with this opcode, as far as the module is well-formed.
fn operands(words: &[u32], wanted: Op) -> impl Iterator<Item = &[u32]> {
    instructions(words).filter_map(move |(op, operands)| (op == Some(wanted)).then_some(operands))
}

/// Each instruction's opcode, if that is known, and its operands.
pub(super) fn instructions(words: &[u32]) -> impl Iterator<Item = (Option<Op>, &[u32])> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    // An instruction's first word has its length in the upper half, and its opcode in the lower.
    let instructions = std::iter::from_fn(move || {
        let length = (rest.first()? >> u16::BITS).max(1);
        rest.split_off(..length as usize)?.split_first()
    });
    instructions.map(|(&first, operands)| (Op::from_u32((first as u16).into()), operands))
}

/// The string that `words` start with.
pub(super) fn string(words: &[u32]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into()
}

pub(crate) fn has_instruction(words: &[u32], opcode: Op) -> bool {
    operands(words, opcode).next().is_some()
}

pub(crate) fn extensions(words: &[u32]) -> impl Iterator<Item = String> {
    operands(words, Op::Extension).map(string)
}

pub(crate) fn addressing_model(words: &[u32]) -> Option<AddressingModel> {
    let memory_model = operands(words, Op::MemoryModel).next()?;
    AddressingModel::from_u32(*memory_model.first()?)
}

pub(crate) fn execution_models(words: &[u32]) -> impl Iterator<Item = ExecutionModel> {
    operands(words, Op::EntryPoint).filter_map(|entry_point| ExecutionModel::from_u32(*entry_point.first()?))
}

/// The value with which an id is decorated.
pub(super) fn decoration(words: &[u32], id: u32, kind: Decoration) -> Option<u32> {
    operands(words, Op::Decorate).find_map(|operands| operands.strip_prefix(&[id, kind as u32])?.first().copied())
}

/// What tells the kinds of image apart.
#[derive(Clone, Copy)]
pub(crate) struct ImageType {
    pub dim: Dim,
    pub is_depth: bool,
    pub is_arrayed: bool,
    pub is_multisampled: bool,
    /// Whether a shader only reads it.
    pub is_sampled: bool,
}

/// The operands that follow the id, of the type that has this id, if it is of this kind.
pub(super) fn definition(words: &[u32], kind: Op, id: u32) -> Option<&[u32]> {
    operands(words, kind).find_map(|operands| operands.strip_prefix(&[id]))
}

fn image_type(words: &[u32], id: u32) -> Option<ImageType> {
    let &[_texel, dim, depth, arrayed, multisampled, sampled] = definition(words, Op::TypeImage, id)?.first_chunk()?;
    let [is_depth, is_arrayed, is_multisampled, is_sampled] = [depth, arrayed, multisampled, sampled].map(|it| it == 1);
    Some(ImageType { dim: Dim::from_u32(dim)?, is_depth, is_arrayed, is_multisampled, is_sampled })
}

/// The type of a kernel's parameter, if that is an image.
pub(crate) fn image_parameter(words: &[u32], kernel: &str, index: usize) -> Option<ImageType> {
    let entry_point =
        operands(words, Op::EntryPoint).find(|it| it.get(2..).is_some_and(|name| string(name) == kernel))?;
    let function = operands(words, Op::Function).find(|function| function.get(1) == entry_point.get(1))?;
    let (_result, parameters) = definition(words, Op::TypeFunction, *function.get(3)?)?.split_first()?;
    image_type(words, *parameters.get(index)?)
}

/// The binding, the storage class and, for an image, the type of each variable that has a descriptor.
pub(crate) fn descriptors(words: &[u32]) -> impl Iterator<Item = (Binding, StorageClass, Option<ImageType>)> {
    operands(words, Op::Variable).filter_map(|variable| {
        let &[pointer, id, storage] = variable.first_chunk()?;
        let set = decoration(words, id, Decoration::DescriptorSet)?;
        let binding = decoration(words, id, Decoration::Binding)?;
        let image = definition(words, Op::TypePointer, pointer).and_then(|it| image_type(words, *it.get(1)?));
        Some((Binding::Descriptor { set, binding }, StorageClass::from_u32(storage)?, image))
    })
}
