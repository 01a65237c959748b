//! Calls that leave the module, and instructions whose effects aren't modelled.

use kernelsmith_model::Skip;
use rspirv::spirv::{Op as SpirvOp, OpenclStd100Op as OpenClOp};

use super::Translator;
use super::binary::{Instruction, string};
use crate::library::{Passed, is_uninterpreted};
use crate::llvm::Outside;
use crate::program::Reg;

impl Translator<'_> {
    /// Translates an instruction if it is one of those.
    pub(super) fn outside_instruction(&mut self, instruction: Instruction) -> Option<Result<(), Skip>> {
        let (kind, name, args) = match (instruction.op(), instruction.operands) {
            (SpirvOp::ExtInst, &[set, opcode, ref args @ ..]) if opcode == OpenClOp::printf as u32 => {
                let is_opencl = string(self.definition(set).ok()?.operands) == "OpenCL.std";
                (is_opencl.then_some(Outside::Printf)?, String::new(), args)
            }
            (SpirvOp::FunctionCall, &[function, ref args @ ..]) => {
                let name = self.decorations(function).import.clone()?;
                (self.symbols.outside(&name)?, name, args)
            }
            (SpirvOp::AsmCallINTEL, [_, args @ ..]) => (Outside::Unrecorded, String::new(), args),
            // The instructions before the first for pipes are all modelled, and by far the most common.
            (op, _) if op >= SpirvOp::ReadPipe && is_uninterpreted(instruction.grammar.opname) => {
                (Outside::Uninterpreted, String::new(), &[][..])
            }
            _ => return None,
        };
        Some(self.call_outside(kind, &name, instruction, args))
    }

    fn passed(&mut self, id: u32) -> Result<Passed, Skip> {
        let space = self.pointer_type(self.definition(id)?.ty).ok().map(|pointer| pointer.space);
        Ok(Passed { value: self.value(id)?, ty: self.type_of(id)?, space })
    }

    fn call_outside(&mut self, kind: Outside, name: &str, instruction: Instruction, args: &[u32]) -> Result<(), Skip> {
        if instruction.ty == 0 {
            return Ok(());
        }
        let result = self.passed(instruction.id)?;
        let args = args.iter().map(|&id| self.passed(id)).collect::<Result<Vec<_>, _>>()?;
        let mut recorder = || *self.recorder.get_or_insert_with(|| self.out.recorder());
        match kind {
            Outside::Uninterpreted => return self.out.open_result(&result),
            Outside::Printf => {
                let recorder = recorder();
                return self.out.printf(recorder, result.value, &args);
            }
            Outside::Recorded => {
                let recorder = recorder();
                self.out.record_call(recorder, name, &args)?;
            }
            Outside::Unrecorded => {}
        }
        self.out.made_up_result(&result, &args)
    }

    pub(super) fn result_of(&mut self, instruction: Instruction) -> Result<Reg, Skip> {
        if instruction.ty == 0 { Ok(Reg::NONE) } else { self.value(instruction.id) }
    }
}
