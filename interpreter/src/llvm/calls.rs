//! Calls: to the module's own functions, to intrinsics and to builtins.

use super::mangling::Signature;
use super::raw::{RETURN_VALUE, TypeKind, Value, ValueKind};
use super::{KINDS, Translator, malformed, space_of};
use crate::program::{Access, Op, Reg, Space};
use crate::value::{Rounding, Scalar};
use crate::{Skip, SkipReason};

/// A call whose operands have their registers.
#[derive(Clone, Copy)]
pub(super) struct Call<'a, 'm> {
    pub instruction: Value<'m>,
    pub dest: Reg,
    /// Without those that are metadata.
    pub args: &'a [Reg],
}

impl<'m> Call<'_, 'm> {
    /// Where an argument points.
    pub fn space(&self, index: u32) -> Option<Space> {
        space_of(self.instruction.operand(index)?.ty())
    }

    /// The arguments that are metadata strings.
    pub fn strings(&self) -> impl Iterator<Item = &'m str> {
        self.instruction.operands().filter_map(Value::metadata_string)
    }
}

impl<'m> Translator<'m> {
    pub(super) fn call(&mut self, instruction: Value<'m>, dest: Reg) -> Result<(), Skip> {
        let callee = instruction.callee().ok_or_else(malformed)?;
        let mut args = Vec::new();
        for (argument, index) in instruction.arguments().into_iter().zip(1..) {
            if argument.ty().kind() != TypeKind::LLVMMetadataTypeKind {
                let arg = self.value(argument)?;
                if [instruction, callee].iter().any(|owner| owner.attribute(index, KINDS.noundef).is_some()) {
                    self.out.emit(Op::DemandDefined, Reg::NONE, &[arg]);
                }
                args.push(arg);
            }
        }
        match (callee.kind(), self.routines.get(&callee)) {
            (ValueKind::LLVMInlineAsmValueKind, _) => Err(Skip::unsupported("inline assembly")),
            (ValueKind::LLVMFunctionValueKind, None) => self.external(callee, Call { instruction, dest, args: &args }),
            (_, Some(&routine)) => {
                if callee.calling_convention() != instruction.calling_convention() {
                    self.out.forbid("wrong calling convention");
                } else if callee.value_type() != instruction.called_type() || callee.parameters().len() != args.len() {
                    return Err(Skip::unsupported("a call whose arguments aren't its callee's parameters"));
                }
                self.out.emit(Op::Call(routine), dest, &args);
                self.hold_to_attributes(dest, callee, RETURN_VALUE)
            }
            _ => {
                args.insert(0, self.value(callee)?);
                self.out.emitted(Op::CallIndirect, dest, &args)
            }
        }
    }

    fn external(&mut self, callee: Value<'m>, call: Call<'_, 'm>) -> Result<(), Skip> {
        let symbol = callee.name();
        let signature = Signature::parse(&symbol);
        let translation = match (callee.intrinsic(), signature.name.strip_prefix("__spirv_")) {
            (Some(name), _) => {
                self.intrinsic(name, call).map_err(|skip| Skip { detail: format!("llvm.{name}"), ..skip })
            }
            (_, Some(name)) => self.spirv_builtin(callee, name, &signature, call),
            _ => self.opencl_builtin(&signature, call),
        };
        let is_opaque = |value: Value| value.ty().extension().is_some_and(|(name, ..)| name != "spirv.VulkanBuffer");
        match translation {
            Ok(()) => self.symbols.mark_builtin(&symbol),
            Err(_) if is_opaque(call.instruction) || call.instruction.operands().any(is_opaque) => {
                return Err(Skip::new(SkipReason::OpaqueType, callee.intrinsic().unwrap_or(signature.name)));
            }
            Err(skip) if callee.intrinsic().is_some() => return Err(skip),
            Err(skip) => {
                return Err(Skip { detail: signature.name.into(), ..skip });
            }
        }
        Ok(())
    }

    /// `name` is a SPIR-V instruction's, with suffixes for its result type and decorations.
    fn spirv_builtin(
        &mut self,
        callee: Value<'m>,
        name: &str,
        signature: &Signature,
        call: Call<'_, 'm>,
    ) -> Result<(), Skip> {
        let Call { instruction, dest, args } = call;
        if let Some(name) = name.strip_prefix("ocl_") {
            return self.out.opencl_std(name.split_once("_R").map_or(name, |(name, _)| name), dest, args);
        }
        let name = self.take_modifiers(name);
        if let (Some(ty), [pointer, args @ ..]) = (callee.attribute(1, KINDS.sret).and_then(|sret| sret.ty()), args) {
            let ty = self.ty(ty)?;
            let result = self.out.register_for(&ty)?;
            self.out.instruction(name, result, args)?;
            return self.out.emitted(Op::Store(Access::of(&ty, 1)), Reg::NONE, &[*pointer, result]);
        }
        match (name, name.strip_prefix("BuiltIn"), args) {
            (_, Some(name), []) => self.out.built_in(name, dest),
            (_, Some(name), &[dimension]) => self.out.built_in_along(name, dest, dimension),
            ("SpecConstant", _, &[_, default]) => self.out.map("identity", dest, &[default]),
            ("SpecConstantComposite", ..) => self.out.copy(dest, args),
            ("GenericCastToPtr" | "GenericCastToPtrExplicit", _, &[pointer, ..]) => {
                self.narrow(call, pointer, name.ends_with("Explicit"))
            }
            ("Load", _, &[pointer, ref operands @ ..]) => {
                let access = self.builtin_access(instruction, operands)?;
                self.out.emitted(Op::Load(access), dest, &[pointer])
            }
            ("Store", _, &[pointer, value, ref operands @ ..]) => {
                let access = self.builtin_access(instruction.operand(1).ok_or_else(malformed)?, operands)?;
                self.out.emitted(Op::Store(access), Reg::NONE, &[pointer, value])
            }
            ("GroupAsyncCopy", _, &[_, to, from, count, stride, _]) => {
                self.out.async_copy([to, from, count, stride], call.space(1) == Some(Space::Local), signature.size(1)?)
            }
            // No document says which integers a vector of these stands for.
            _ if dest.len > 1 && dest.ty != Scalar::BOOL && is_test(name) => Err(Skip::unsupported(name)),
            _ => self.out.instruction(name, dest, args),
        }
    }

    /// Takes `_sat` and a rounding mode from the suffixes of a name, and returns its first part.
    pub(super) fn take_modifiers<'n>(&mut self, name: &'n str) -> &'n str {
        self.out.modifiers.saturate = name.split('_').any(|suffix| suffix == "sat");
        self.out.modifiers.rounding = name.split('_').find_map(Rounding::from_suffix);
        name.split_once('_').map_or(name, |(first, _)| first)
    }

    /// Casts a generic pointer to the space of the call's result.
    pub(super) fn narrow(&mut self, call: Call<'_, 'm>, pointer: Reg, or_null: bool) -> Result<(), Skip> {
        let space = space_of(call.instruction.ty()).ok_or_else(malformed)?;
        self.out.emitted(Op::Narrow { space, or_null }, call.dest, &[pointer])
    }

    /// `operands` are SPIR-V's memory operands, of which the second is an alignment.
    fn builtin_access(&mut self, value: Value<'m>, operands: &[Reg]) -> Result<Access, Skip> {
        let ty = self.ty(value.ty())?;
        let align = operands.get(1).map(|&align| self.out.immediate(align)).transpose()?;
        Ok(Access::of(&ty, align.map_or(ty.align, |align| align.max(1).into())))
    }
}

/// Whether a SPIR-V instruction gives booleans about numbers.
fn is_test(name: &str) -> bool {
    ["Is", "FOrd", "FUnord", "Ordered", "Unordered", "SignBitSet", "LessOrGreater"]
        .iter()
        .any(|start| name.starts_with(start))
}
