//! Constants, and global variables.

use kernelsmith_model::{Binding, Skip, Slot};
use rspirv::spirv::BuiltIn;

use super::raw::{Value, ValueKind};
use super::resources::{is_stage_variable, stage_binding};
use super::{Translator, address_space, grammar, malformed, mangling, space_of};
use crate::functions::Modifiers;
use crate::library::is_provided;
use crate::program::{Access, AddressSpace, CodeSection, Global, MachineOp, Reg, Type, TypeStructure};
use crate::value::{Lane, LaneKind, Scalar, UndefOrigin};

impl<'m> Translator<'m> {
    pub(super) fn constant(&mut self, constant: Value<'m>, ty: &Type) -> Result<Reg, Skip> {
        match (constant.kind(), &ty.structure) {
            (ValueKind::LLVMPoisonValueKind, _) => {
                self.out.zero_or_undefined(ty, LaneKind::Poison(UndefOrigin::CONSTANT))
            }
            (ValueKind::LLVMUndefValueValueKind, _) => {
                self.out.zero_or_undefined(ty, LaneKind::Undefined(UndefOrigin::CONSTANT))
            }
            (ValueKind::LLVMGlobalVariableValueKind, _) => self.variable(constant),
            (ValueKind::LLVMGlobalAliasValueKind, _) => self.operand(constant, 0),
            (ValueKind::LLVMFunctionValueKind, _) => match self.routines.get(&constant) {
                Some(&routine) => Ok(self.out.global(Global::Routine(routine))),
                // Another module's function may be anywhere. A run that calls it through this address is left out.
                None => self.out.zero_or_undefined(ty, LaneKind::Unspecified),
            },
            (ValueKind::LLVMConstantExprValueKind, _) => self.expression(constant, ty),
            (_, &TypeStructure::Scalar(scalar)) => {
                let bits = constant.integer_bits().or_else(|| constant.float_bits(scalar.width()));
                let bits = bits.or(constant.is_zero().then_some(0));
                Ok(self.out.literal(scalar, bits.ok_or_else(|| Skip::unsupported(format!("{:?}", constant.kind())))?))
            }
            _ if constant.is_zero() => self.out.zero_or_undefined(ty, LaneKind::Exact),
            _ => {
                let element = |index| self.value(constant.element(index as u32).ok_or_else(malformed)?);
                let parts = (0..ty.count()).map(element).collect::<Result<Vec<_>, _>>()?;
                self.out.composite(ty, &parts)
            }
        }
    }

    /// A constant expression is an instruction that runs once, at launch.
    fn expression(&mut self, constant: Value<'m>, ty: &Type) -> Result<Reg, Skip> {
        let dest = self.out.register_for(ty)?;
        let outer = (self.out.section, self.out.origin, self.out.modifiers);
        (self.out.section, self.out.modifiers) = (CodeSection::Launch, Modifiers::default());
        let translation = self.operation(constant, dest);
        (self.out.section, self.out.origin, self.out.modifiers) = outer;
        translation.map(|()| dest)
    }

    fn variable(&mut self, variable: Value<'m>) -> Result<Reg, Skip> {
        let ty = self.ty(variable.value_type().ok_or_else(malformed)?)?;
        let symbol = variable.name();
        if let Some(built_in) = mangling::BuiltinName::parse(&symbol).name.strip_prefix("__spirv_BuiltIn") {
            let address = self.out.built_in_variable(grammar::built_in(built_in)?, &ty)?;
            self.symbols.mark_builtin(&symbol);
            return Ok(address);
        } else if variable.ty().address_space() == Some(address_space::PUSH_CONSTANT) {
            self.refuse_array_of_padded_vectors(variable.value_type().ok_or_else(malformed)?)?;
            return Ok(self.out.global(Global::Resource(Binding::PushConstants)));
        } else if let Some(&member) = self.buffer_members.get(&variable) {
            return self.address_of_member(member);
        } else if is_stage_variable(variable) {
            return match stage_binding(variable) {
                Some((slot, binding)) if self.out.program.is_shader && is_provided(slot) => {
                    self.symbols.provide(binding);
                    Ok(self.out.global(Global::Resource(binding)))
                }
                Some((Slot::BuiltIn(number), _)) if let Some(built_in) = BuiltIn::from_u32(number) => {
                    self.out.built_in_variable(built_in, &ty)
                }
                _ => Err(Skip::unsupported("an input or output of a shader stage")),
            };
        }
        let align = if variable.alignment() == 0 { ty.align } else { variable.alignment() };
        if self.symbols.is_dynamic_local(&symbol) {
            return Ok(self.out.dynamic_local_memory(align));
        } else if variable.is_declaration() && ty.size == 0 {
            return Err(Skip::unsupported("an external variable of unknown size"));
        }
        self.pending.push(variable);
        Ok(self.out.global(Global::Variable {
            size: ty.size,
            align,
            space: space_of(variable.ty()).ok_or_else(malformed)?,
            read_only: variable.is_read_only(),
        }))
    }

    /// Comes last, as an initialiser may hold the address of any variable, even its own.
    pub(super) fn initialise_variables(&mut self) {
        self.out.origin = "an initialiser";
        while let Some(variable) = self.pending.pop() {
            let translation = self.initialise(variable);
            self.out.stop_unless(translation);
        }
    }

    fn initialise(&mut self, variable: Value<'m>) -> Result<(), Skip> {
        let space = space_of(variable.ty()).ok_or_else(malformed)?;
        self.out.section = CodeSection::initialising(space);
        let (address, ty) = (self.value(variable)?, self.ty(variable.value_type().ok_or_else(malformed)?)?);
        let is_undefined = |constant: Value| {
            matches!(constant.kind(), ValueKind::LLVMUndefValueValueKind | ValueKind::LLVMPoisonValueKind)
        };
        // The SPIR-V may import an `available_externally` variable, and so lack its contents.
        match variable.initializer().filter(|_| !variable.is_external()) {
            Some(constant) if is_undefined(constant) => {
                self.out.fill(
                    address,
                    Lane::arbitrary(Scalar::I8, LaneKind::Undefined(UndefOrigin::UNINITIALISED)),
                    ty.size,
                );
            }
            // Neither OpenCL nor Vulkan gives an initialiser of local memory a meaning.
            Some(constant) if space != AddressSpace::Local => {
                let value = self.value(constant)?;
                self.out.emit(MachineOp::Store(Access::of(&ty, 1)), Reg::NONE, &[address, value]);
            }
            _ => self.out.fill(address, Lane::arbitrary(Scalar::I8, LaneKind::Unknown), ty.size),
        }
        Ok(())
    }
}
