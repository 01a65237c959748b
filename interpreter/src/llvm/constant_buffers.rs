//! HLSL's constant buffers, whose members clang declares as variables and lists in `!hlsl.cbs`.

use kernelsmith_model::{Binding, Skip};
use rustc_hash::FxHashMap;

use super::raw::{Module, Opcode, TargetType, Ty, Value};
use super::shader::binding_of;
use super::{Translator, malformed};
use crate::program::{CodeSection, Global, Reg, TypeStructure};
use crate::value::Scalar;

/// Where a variable that stands for a member of a constant buffer lies.
#[derive(Clone, Copy)]
pub(super) struct BufferMember<'m> {
    /// None unless the buffer's handle is stored with an explicit binding.
    pub binding: Option<Binding>,
    contents: Ty<'m>,
    /// Among all members of `contents`, padding included.
    index: usize,
}

/// Each node of `!hlsl.cbs` has the variable that holds a handle, and then one for each member that isn't padding.
/// The passes leave null in place of those that they delete.
pub(super) fn members(module: Module<'_>) -> FxHashMap<Value<'_>, BufferMember<'_>> {
    let mut members = FxHashMap::default();
    for node in module.named_metadata(c"hlsl.cbs") {
        let Some(handle) = node.operand(0) else { continue };
        let Some(TargetType::VulkanBuffer { contents: Some(contents) }) = handle.value_type().and_then(Ty::target_type)
        else {
            continue;
        };
        let binding = binding_stored_in(module, handle);
        let parts = contents.parts().into_iter().enumerate();
        let indices = parts.filter(|(_, ty)| ty.target_type() != Some(TargetType::Padding)).map(|(index, _)| index);
        for (index, at) in indices.zip(1..) {
            members.extend(node.operand(at).map(|variable| (variable, BufferMember { binding, contents, index })));
        }
    }
    members
}

fn binding_stored_in(module: Module, handle: Value) -> Option<Binding> {
    let mut instructions = module.functions().flat_map(Value::blocks).flat_map(Value::instructions);
    let store = instructions.find(|it| it.opcode() == Some(Opcode::LLVMStore) && it.operand(1) == Some(handle))?;
    binding_of(store.operand(0)?)
}

impl<'m> Translator<'m> {
    pub(super) fn address_of_member(&mut self, member: BufferMember<'m>) -> Result<Reg, Skip> {
        let binding = member.binding.ok_or_else(|| Skip::unsupported("a constant buffer with no explicit binding"))?;
        let TypeStructure::Struct(members) = &self.ty(member.contents)?.structure else { return Err(malformed()) };
        let offset = self.out.literal(Scalar::I64, members.get(member.index).ok_or_else(malformed)?.offset);
        let buffer = self.out.global(Global::Resource(binding));
        let section = std::mem::replace(&mut self.out.section, CodeSection::Launch);
        let address = self.out.offset(buffer, offset, 1);
        self.out.section = section;
        address
    }
}
