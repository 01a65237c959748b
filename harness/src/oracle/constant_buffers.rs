//! The oracle that holds a shader's constant buffers to the rows that its IR pads their arrays to.
//!
//! No run shows this fault, since a data layout that spoils the stride does so for the IR too.

use kernelsmith_interpreter::raw::{self, TargetType, Ty, TypeKind, Value};
use kernelsmith_model::{Depth, Launch, Layout, Phase, Request, Skip};
use spirv::{Decoration, Op, StorageClass};

use super::wrong_code::any_launch;
use super::{Compiled, Judgement, Oracle, binary};
use crate::llvm::Case;

/// A host writes each element of an array in a constant buffer to the start of a row.
const ROW_BYTES: u64 = 16;

#[derive(Default)]
pub(super) struct ConstantBufferOracle {
    /// One that fits the module, if that has constant buffers and all their arrays keep to rows.
    launch: Option<Launch>,
}

impl Oracle for ConstantBufferOracle {
    fn depth(&self) -> Depth {
        Depth::Run
    }

    fn phase(&self) -> Phase {
        Phase::Compare
    }

    fn inspect(&mut self, case: &Case, _: &Layout, _: &Request) -> Option<Skip> {
        let buffers: Vec<Ty> = raw::Module::new(&case.module).functions().filter_map(constant_buffer_from).collect();
        let keeps_to_rows = !buffers.is_empty() && buffers.into_iter().all(|it| size_in_rows(it).is_some());
        self.launch = if keeps_to_rows { any_launch(case) } else { None };
        None
    }

    fn judge(&self, compiled: &Compiled) -> Judgement {
        match &self.launch {
            Some(launch) if has_stray_stride(&binary::words(compiled.code)) => {
                compiled.changed_by_backend("array stride in a constant buffer", launch)
            }
            _ => Judgement::Passed,
        }
    }
}

/// The contents of the constant buffer whose handle a function gives.
fn constant_buffer_from(function: Value<'_>) -> Option<Ty<'_>> {
    let handle = *function.value_type()?.parts().first()?;
    let TargetType::VulkanBuffer { contents } = handle.target_type()? else { return None };
    contents.filter(|_| handle.target_numbers().first() == Some(&(StorageClass::Uniform as u32)))
}

/// A type's size in bytes as HLSL counts it, where three lanes take no fourth. It has none unless its padding is
/// explicit, and each element of its arrays fills whole rows.
fn size_in_rows(ty: Ty) -> Option<u64> {
    match (ty.kind(), ty.sequence()) {
        (TypeKind::LLVMVectorTypeKind, Some((lane, lanes))) => size_in_rows(lane)?.checked_mul(lanes),
        (_, Some((element, length))) => size_in_rows(element).filter(|size| size % ROW_BYTES == 0)?.checked_mul(length),
        (TypeKind::LLVMStructTypeKind, _) if ty.is_packed() => {
            ty.parts().into_iter().try_fold(0, |size: u64, member| size.checked_add(size_in_rows(member)?))
        }
        (TypeKind::LLVMHalfTypeKind, _) => Some(2),
        (TypeKind::LLVMFloatTypeKind, _) => Some(4),
        (TypeKind::LLVMDoubleTypeKind, _) => Some(8),
        _ if ty.target_type() == Some(TargetType::Padding) => ty.target_numbers().first().copied().map(u64::from),
        _ => ty.integer_width().filter(|width| [16, 32, 64].contains(width)).map(|width| u64::from(width / 8)),
    }
}

fn has_stray_stride(words: &[u32]) -> bool {
    let mut blocks = binary::instructions(words).filter_map(|instruction| match instruction {
        (Some(Op::Variable), &[pointer, _, class, ..]) if class == StorageClass::Uniform as u32 => {
            binary::definition(words, Op::TypePointer, pointer)?.get(1)
        }
        _ => None,
    });
    blocks.any(|&block| strays_from_rows(words, block))
}

/// Whether the type with this id is or holds an array whose stride is no whole number of rows.
fn strays_from_rows(words: &[u32], ty: u32) -> bool {
    if let Some(&[element, _]) = binary::definition(words, Op::TypeArray, ty) {
        // An array of bytes is padding.
        let stride = binary::decoration(words, ty, Decoration::ArrayStride).filter(|&stride| stride > 1);
        return stride.is_some_and(|stride| u64::from(stride) % ROW_BYTES != 0) || strays_from_rows(words, element);
    }
    let members = binary::definition(words, Op::TypeStruct, ty).unwrap_or_default();
    members.iter().any(|&member| strays_from_rows(words, member))
}
