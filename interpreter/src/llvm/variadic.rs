//! Variadic functions. The caller lays the further arguments side by side, and passes their address as one more.

use kernelsmith_model::Skip;

use super::calls::Call;
use super::raw::{Opcode, Value};
use super::{KINDS, Translator, malformed};
use crate::program::{Access, MachineOp, Parameter, Reg, Type, TypeStructure};
use crate::value::Scalar;

impl<'m> Translator<'m> {
    /// The last parameter of a variadic function, which is the one being translated.
    pub(super) fn further_parameter(&mut self) -> Parameter {
        let pointer = self.out.program.pointer;
        let reg = self.out.unspecified(pointer);
        self.further_arguments = Some(reg);
        let ty = Type::new(TypeStructure::Scalar(pointer), pointer.bytes(), pointer.bytes());
        Parameter { reg, ty, ..Parameter::unusable(None) }
    }

    /// Calls a variadic routine that has `fixed` parameters of its own.
    pub(super) fn call_variadic(&mut self, routine: u32, fixed: usize, call: Call<'_, 'm>) -> Result<(), Skip> {
        let (mut accesses, mut size) = (Vec::new(), 0);
        for (argument, index) in call.instruction.arguments().into_iter().zip(1..).skip(fixed) {
            if call.instruction.attribute(index, KINDS.byval).is_some() {
                return Err(Skip::unsupported("a further argument that is passed byval"));
            }
            let ty = self.ty(argument.ty())?;
            accesses.push((size, Access::of(&ty, 1)));
            size += ty.size;
        }
        let (out, (own, further)) = (&mut self.out, call.args.split_at_checked(fixed).ok_or_else(malformed)?);
        let area = out.register(out.program.pointer, 1u8)?;
        out.allocate(area, size, 1);
        for ((offset, access), &value) in accesses.into_iter().zip(further) {
            let offset = out.literal(Scalar::I64, offset);
            let place = out.offset(area, offset, 1)?;
            out.emit(MachineOp::Store(access), Reg::NONE, &[place, value]);
        }
        out.emitted(MachineOp::Call(routine), call.dest, &[own, &[area]].concat())
    }

    /// `llvm.va_start`, `llvm.va_copy` or `llvm.va_end`. A list holds the address of the next argument.
    pub(super) fn list_intrinsic(&mut self, name: &str, args: &[Reg]) -> Result<(), Skip> {
        let (list, next) = match (name, args) {
            ("va_start", &[list]) if self.uses_va_arg() => (list, self.further_arguments.ok_or_else(malformed)?),
            ("va_copy", &[list, original]) => (list, self.next_in(original)?),
            ("va_end", _) => return Ok(()),
            _ => return Err(Skip::unsupported(format!("llvm.{name}"))),
        };
        self.out.emitted(MachineOp::Store(unaligned(next)), Reg::NONE, &[list, next])
    }

    /// Code that reads a list in another way relies on a layout that only the backend knows.
    fn uses_va_arg(&self) -> bool {
        let mut instructions = self.module.functions().flat_map(Value::blocks).flat_map(Value::instructions);
        instructions.any(|instruction| instruction.opcode() == Some(Opcode::LLVMVAArg))
    }

    fn next_in(&mut self, list: Reg) -> Result<Reg, Skip> {
        let next = self.out.register(list.ty, 1u8)?;
        self.out.emit(MachineOp::Load(unaligned(next)), next, &[list]);
        Ok(next)
    }

    pub(super) fn va_arg(&mut self, instruction: Value<'m>) -> Result<(), Skip> {
        self.out.origin = "va_arg";
        let (dest, ty, list) = (self.value(instruction)?, self.ty(instruction.ty())?, self.operand(instruction, 0)?);
        let (next, size) = (self.next_in(list)?, self.out.literal(Scalar::I64, ty.size));
        self.out.emit(MachineOp::Load(Access::of(&ty, 1)), dest, &[next]);
        let following = self.out.offset(next, size, 1)?;
        self.out.emitted(MachineOp::Store(unaligned(following)), Reg::NONE, &[list, following])
    }
}

fn unaligned(value: Reg) -> Access {
    Access { align: 1, ..Access::dense(value) }
}
