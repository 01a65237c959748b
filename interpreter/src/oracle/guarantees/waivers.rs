//! What a module gives up of its own accord, so that the backend is not at fault if the SPIR-V lacks it.

use kernelsmith_model::Level;
use rspirv::spirv::{Decoration, ExecutionMode};

use crate::llvm::raw::{Module, Opcode, TargetType, Value};

/// Unreachable code may derive a pointer from itself, so no longer chain is followed.
const MAX_DERIVATIONS: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Waiver {
    /// The IR asks for this decoration itself.
    Asks(Decoration),
    /// The front end leaves contraction to the device.
    Contraction,
    /// A pass of the backend may have proved that the operation doesn't wrap.
    InferredWrap,
}

pub(super) struct Waivers<'m> {
    /// The IR that went into the backend.
    pub module: Module<'m>,
    pub level: Level,
}

impl<'m> Waivers<'m> {
    pub(super) fn grant(&self, waiver: Waiver, kernel: &str) -> bool {
        match waiver {
            Waiver::Asks(Decoration::NonWritable) if self.instructions().any(may_write_read_only_buffer) => true,
            Waiver::Asks(decoration) => self.asks_for(&[decoration]),
            Waiver::Contraction => self.allows_contraction(kernel),
            Waiver::InferredWrap => {
                self.level != Level::O0 || self.asks_for(&[Decoration::NoSignedWrap, Decoration::NoUnsignedWrap])
            }
        }
    }

    fn instructions(&self) -> impl Iterator<Item = Value<'m>> {
        self.module.functions().flat_map(Value::blocks).flat_map(Value::instructions)
    }

    /// `FuncParamAttr` can say the same as several decorations, so it counts as any.
    fn asks_for(&self, decorations: &[Decoration]) -> bool {
        let of_parameters = self.module.functions().filter_map(|it| it.metadata("spirv.ParameterDecorations"));
        let of_values =
            self.instructions().chain(self.module.variables()).filter_map(|it| it.metadata("spirv.Decorations"));
        let lists = of_parameters.flat_map(Value::operands).chain(of_values);
        let numbers = lists.flat_map(Value::operands).filter_map(|decoration| decoration.operand(0)?.integer_bits());
        let mut asked = numbers.filter_map(|number| Decoration::from_u32(number as u32));
        asked.any(|asked| asked == Decoration::FuncParamAttr || decorations.contains(&asked))
    }

    /// A front end that lists the execution modes has had its say on contraction.
    fn allows_contraction(&self, kernel: &str) -> bool {
        let names = self.module.metadata_names();
        let turns_it_off = |mode: &Value| {
            mode.operand(0).is_some_and(|function| function.name() == kernel)
                && mode.operand(1).and_then(Value::integer_bits) == Some(ExecutionMode::ContractionOff as u128)
        };
        let leaves_it_on = ["opencl.enable.FP_CONTRACT", "spirv.ExecutionMode"].iter().any(|name| names.contains(name));
        leaves_it_on && !self.module.named_metadata(c"spirv.ExecutionMode").iter().any(turns_it_off)
    }
}

fn may_write_read_only_buffer(instruction: Value) -> bool {
    let pointer = match instruction.opcode() {
        Some(Opcode::LLVMStore) => instruction.operand(1),
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg | Opcode::LLVMCall) => instruction.operand(0),
        _ => None,
    };
    let base = |pointer: &Value<'_>| matches!(pointer.opcode(), Some(Opcode::LLVMGetElementPtr | Opcode::LLVMCall));
    let pointer = pointer.filter(|pointer| pointer.ty().address_space().is_some());
    let bases = std::iter::successors(pointer, |pointer| pointer.operand(0).filter(|_| base(pointer)));
    bases.take(MAX_DERIVATIONS).any(|value| {
        // The second number of a buffer's type says whether it is writable.
        matches!(value.ty().target_type(), Some(TargetType::VulkanBuffer { .. }))
            && value.ty().target_numbers().get(1) == Some(&0)
    })
}
