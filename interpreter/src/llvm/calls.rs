//! Calls: to the module's own functions, to intrinsics and to builtins.

use kernelsmith_model::{Skip, SkipReason};
use rspirv::spirv::{Op as SpirvOp, Scope};

use super::image_types::image_type;
use super::mangling::BuiltinName;
use super::promises::promisers;
use super::raw::{TargetType, Ty, TypeKind, Value, ValueKind};
use super::{KINDS, Translator, grammar, malformed, space_of};
use crate::functions::LaneOp;
use crate::library::leading_operands;
use crate::program::{Access, AddressSpace, MachineOp, Reg};
use crate::value::{Rounding, Scalar};

/// A call whose operands have their registers.
#[derive(Clone, Copy)]
pub(super) struct Call<'a, 'm> {
    pub instruction: Value<'m>,
    pub dest: Reg,
    /// The arguments, without those that are metadata.
    pub args: &'a [Reg],
}

impl<'m> Call<'_, 'm> {
    /// Where an argument points.
    pub fn space(&self, index: u32) -> Option<AddressSpace> {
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
                let mut arg = self.value(argument)?;
                // The verifier has seen to such a constant, which has to stay one.
                if callee.attribute(index, KINDS.immarg).is_none() {
                    for owner in promisers(instruction) {
                        arg = self.held_to_attributes(arg, owner, index)?;
                    }
                }
                args.push(arg);
            }
        }
        let is_variadic = instruction.called_type().is_some_and(Ty::is_variadic);
        let call = Call { instruction, dest, args: &args };
        match (callee.kind(), self.routines.get(&callee)) {
            (ValueKind::LLVMInlineAsmValueKind, _) => self.inline_assembly(call),
            (ValueKind::LLVMFunctionValueKind, None) => {
                // An expansion may drop the call's flags for its own arithmetic, but they still hold of the result.
                let fast_math = self.out.modifiers.fast_math;
                self.external(callee, call)?;
                self.out.modifiers.fast_math |= fast_math;
                Ok(())
            }
            (_, Some(&routine)) => {
                if callee.calling_convention() != instruction.calling_convention() {
                    self.out.undefined_behaviour("wrong calling convention");
                } else if callee.value_type() == instruction.called_type() && is_variadic {
                    return self.call_variadic(routine, callee.parameters().len(), call);
                } else if callee.value_type() != instruction.called_type() || callee.parameters().len() != args.len() {
                    return Err(Skip::unsupported("a call whose arguments aren't its callee's parameters"));
                }
                self.out.emitted(MachineOp::Call(routine), dest, &args)
            }
            _ if is_variadic => Err(Skip::unsupported("an indirect call of a variadic function")),
            _ => {
                args.insert(0, self.value(callee)?);
                self.out.emitted(MachineOp::CallIndirect, dest, &args)
            }
        }
    }

    fn external(&mut self, callee: Value<'m>, call: Call<'_, 'm>) -> Result<(), Skip> {
        let symbol = callee.name();
        if self.out.openmp_runtime(&symbol, call.dest) {
            return Ok(());
        } else if let Some(kind) = self.symbols.outside(&symbol) {
            return self.call_outside(kind, callee, call);
        }
        let takes_image = call.instruction.operand(0).is_some_and(|first| image_type(first.ty()).is_some());
        let builtin = BuiltinName::parse(&symbol);
        let translation = match (callee.intrinsic(), builtin.name.strip_prefix("__spirv_")) {
            // A target may stop at a trap or go on, so the run is left out.
            (Some("trap" | "ubsantrap" | "debugtrap"), _) => {
                Err(Skip::new(SkipReason::OpenValue, "what follows a trap"))
            }
            (Some(name @ ("va_start" | "va_copy" | "va_end")), _) => self.list_intrinsic(name, call.args),
            (Some(name), _) if takes_image && let Some(name) = name.strip_prefix("spv.resource.") => {
                self.texture_intrinsic(name, call)
            }
            (Some(name), _) => {
                self.intrinsic(name, call).map_err(|skip| Skip { detail: format!("llvm.{name}"), ..skip })
            }
            (_, Some(name)) => self.spirv_builtin(callee, name, &builtin, call),
            _ if takes_image && builtin.is_mangled => self.image_function(builtin.name, call),
            _ if symbol == "__translate_sampler_initializer" => self.out.map(LaneOp::UConvert, call.dest, call.args),
            _ => self.opencl_builtin(&builtin, call),
        };
        let is_opaque =
            |value: Value| matches!(value.ty().target_type(), Some(TargetType::Padding | TargetType::Opaque));
        match translation {
            Ok(()) => self.symbols.mark_builtin(&symbol),
            Err(_) if is_opaque(call.instruction) || call.instruction.operands().any(is_opaque) => {
                return Err(Skip::new(SkipReason::OpaqueType, callee.intrinsic().unwrap_or(builtin.name)));
            }
            Err(skip) if callee.intrinsic().is_some() => return Err(skip),
            Err(skip) => {
                return Err(Skip { detail: builtin.name.into(), ..skip });
            }
        }
        Ok(())
    }

    /// `name` is a SPIR-V instruction's, with suffixes for its result type and decorations.
    fn spirv_builtin(
        &mut self,
        callee: Value<'m>,
        name: &str,
        builtin: &BuiltinName,
        call: Call<'_, 'm>,
    ) -> Result<(), Skip> {
        let Call { instruction, dest, args } = call;
        if let Some(name) = name.strip_prefix("ocl_") {
            let without_result_type = name.split_once("_R").map_or(name, |(name, _)| name);
            return self.out.opencl_std(grammar::opencl_op(without_result_type)?, dest, args);
        }
        let name = self.take_modifiers(name);
        match (name, args) {
            (_, []) if let Some(name) = name.strip_prefix("BuiltIn") => {
                return self.out.built_in(grammar::built_in(name)?, dest);
            }
            (_, &[dimension]) if let Some(name) = name.strip_prefix("BuiltIn") => {
                return self.out.built_in_along(grammar::built_in(name)?, dest, dimension);
            }
            // LLVM has these two, and rspirv's grammar doesn't.
            ("PredicatedLoadINTEL", &[pointer, condition, otherwise, ..]) => {
                return self.out.predicated_load(dest, pointer, condition, otherwise);
            }
            ("PredicatedStoreINTEL", &[pointer, value, condition, ..]) => {
                return self.out.predicated_store(pointer, value, condition);
            }
            _ => {}
        }
        let op = grammar::spirv_op(name)?;
        if let (Some(ty), [pointer, args @ ..]) = (callee.attribute(1, KINDS.sret).and_then(|sret| sret.ty()), args) {
            let ty = self.ty(ty)?;
            let result = self.out.register_for(&ty)?;
            self.out.instruction(op, result, args)?;
            return self.out.emitted(MachineOp::Store(Access::of(&ty, 1)), Reg::NONE, &[*pointer, result]);
        }
        match (op, args) {
            _ if leading_operands(op).is_some() => {
                let ty = instruction.operand(0).and_then(|image| image_type(image.ty())).ok_or_else(malformed)??;
                self.out.image_instruction(op, ty, dest, args)
            }
            (SpirvOp::SpecConstant, &[_, default]) => self.out.map(LaneOp::Identity, dest, &[default]),
            (SpirvOp::SpecConstantComposite, _) => self.out.copy(dest, args),
            (SpirvOp::GenericCastToPtr, &[pointer, ..]) => self.cast_from_generic(call, pointer, false),
            (SpirvOp::GenericCastToPtrExplicit, &[pointer, ..]) => self.cast_from_generic(call, pointer, true),
            (SpirvOp::Load, &[pointer, ref operands @ ..]) => {
                let access = self.builtin_access(instruction, operands)?;
                self.out.emitted(MachineOp::Load(access), dest, &[pointer])
            }
            (SpirvOp::Store, &[pointer, value, ref operands @ ..]) => {
                let access = self.builtin_access(instruction.operand(1).ok_or_else(malformed)?, operands)?;
                self.out.emitted(MachineOp::Store(access), Reg::NONE, &[pointer, value])
            }
            (SpirvOp::GroupAsyncCopy, &[_, to, from, count, stride, _]) => self.out.async_copy(
                [to, from, count, stride],
                call.space(1) == Some(AddressSpace::Local),
                builtin.size(1)?,
            ),
            // No document says which integers a vector of these stands for.
            _ if dest.len > 1 && dest.ty != Scalar::BOOL && is_float_test(op) => Err(Skip::unsupported(name)),
            _ => self.out.instruction(op, dest, args),
        }
    }

    /// Takes `_sat` and a rounding mode from the suffixes of a name, and returns its first part.
    pub(super) fn take_modifiers<'n>(&mut self, name: &'n str) -> &'n str {
        self.out.modifiers.saturate = name.split('_').any(|suffix| suffix == "sat");
        self.out.modifiers.rounding = name.split('_').find_map(Rounding::from_suffix);
        name.split_once('_').map_or(name, |(first, _)| first)
    }

    /// A group instruction for a builtin whose name implies its scope.
    pub(super) fn group_instruction(&mut self, op: SpirvOp, scope: Scope, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let args = [&[self.out.literal(Scalar::I32, scope as u32)], args].concat();
        self.out.instruction(op, dest, &args)
    }

    /// Casts a generic pointer to the space of the call's result.
    pub(super) fn cast_from_generic(&mut self, call: Call<'_, 'm>, pointer: Reg, or_null: bool) -> Result<(), Skip> {
        let space = space_of(call.instruction.ty()).ok_or_else(malformed)?;
        self.out.emitted(MachineOp::CastFromGeneric { space, or_null }, call.dest, &[pointer])
    }

    /// `operands` are SPIR-V's memory operands, of which the second is an alignment.
    fn builtin_access(&mut self, value: Value<'m>, operands: &[Reg]) -> Result<Access, Skip> {
        let ty = self.ty(value.ty())?;
        let align = operands.get(1).map(|&align| self.out.immediate(align)).transpose()?;
        Ok(Access::of(&ty, align.map_or(ty.align, |align| align.max(1).into())))
    }
}

/// Whether an instruction classifies or compares floating-point numbers. Each of the two families has
/// consecutive opcodes.
fn is_float_test(op: SpirvOp) -> bool {
    (SpirvOp::IsNan..=SpirvOp::Unordered).contains(&op)
        || (SpirvOp::FOrdEqual..=SpirvOp::FUnordGreaterThanEqual).contains(&op)
}
