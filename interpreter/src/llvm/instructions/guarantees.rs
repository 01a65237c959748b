//! What LLVM's instructions, HLSL's intrinsics and the `__spirv_` builtins guarantee besides their values.

use kernelsmith_model::Skip;
use rspirv::spirv::{MemoryAccess, Scope};

use crate::llvm::mangling::BuiltinName;
use crate::llvm::raw::{Opcode, Ordering as LlvmOrdering, Value};
use crate::llvm::{Translator, grammar, malformed};
use crate::program::{Action, Encoding, Memories, Reg, Synchroniser, VolatileUse, opencl};
use crate::value::Scalar;

/// The synchronisation scopes that the backend documents, in the order in which it registers them. Any other promises nothing
/// here. Vulkan has no scope beyond the device, so that is enough for the whole system, whose name is empty.
const SCOPES: [(&str, u32); 4] = [
    ("subgroup", opencl::SUB_GROUP),
    ("workgroup", opencl::WORK_GROUP),
    ("device", opencl::DEVICE),
    ("", opencl::DEVICE),
];

/// The `__spirv_` builtins that have a scope start with one of these.
const SCOPED_BUILTINS: [&str; 4] = ["Atomic", "Group", "ControlBarrier", "MemoryBarrier"];

fn memory_order(ordering: Option<LlvmOrdering>) -> u32 {
    match ordering {
        Some(LlvmOrdering::LLVMAtomicOrderingAcquire) => opencl::ACQUIRE,
        Some(LlvmOrdering::LLVMAtomicOrderingRelease) => opencl::RELEASE,
        Some(LlvmOrdering::LLVMAtomicOrderingAcquireRelease) => opencl::ACQUIRE_RELEASE,
        Some(LlvmOrdering::LLVMAtomicOrderingSequentiallyConsistent) => opencl::SEQUENTIALLY_CONSISTENT,
        _ => opencl::RELAXED,
    }
}

impl<'m> Translator<'m> {
    /// Comes before the instruction's own translation, for which it also sets the scope of collectives.
    pub(super) fn note_guarantees(&mut self, opcode: Opcode, instruction: Value<'m>) -> Result<(), Skip> {
        self.out.scope = None;
        let (name, action, pointer) = match opcode {
            Opcode::LLVMCall => return self.note_call(instruction),
            Opcode::LLVMLoad if instruction.is_atomic() => ("atomic load", Action::Load, Some(0)),
            Opcode::LLVMStore if instruction.is_atomic() => ("atomic store", Action::Store, Some(1)),
            Opcode::LLVMLoad | Opcode::LLVMStore if instruction.is_volatile() => {
                return self.note_volatile(instruction, opcode == Opcode::LLVMStore);
            }
            Opcode::LLVMAtomicRMW => ("atomicrmw", Action::Update, Some(0)),
            Opcode::LLVMAtomicCmpXchg => ("cmpxchg", Action::Update, Some(0)),
            Opcode::LLVMFence => ("fence", Action::Fence, None),
            _ => return Ok(()),
        };
        let pointer = pointer.map_or(Ok(Reg::NONE), |index| self.operand(instruction, index))?;
        let scope = SCOPES.iter().find(|(name, _)| instruction.has_scope(name)).map_or(opencl::WORK_ITEM, |it| it.1);
        let memories = if action == Action::Fence { Memories::LOCAL | Memories::GLOBAL } else { Memories::empty() };
        let orders = [instruction.ordering(), instruction.failure_ordering()].map(memory_order);
        self.note_constant_strength(name, action, pointer, [scope, orders[0], orders[1], memories.bits().into()]);
        Ok(())
    }

    fn note_constant_strength(&mut self, name: &'static str, action: Action, target: Reg, strength: [u32; 4]) {
        let strength = strength.map(|number| self.out.literal(Scalar::I32, number));
        self.out.note_synchronisation(Synchroniser { name, action, encoding: Encoding::OpenCl }, target, strength);
    }

    fn note_volatile(&mut self, access: Value<'m>, writes: bool) -> Result<(), Skip> {
        let value = if writes { access.operand(0).ok_or_else(malformed)? } else { access };
        let (pointer, size) = (self.operand(access, writes.into())?, self.access(access, value)?.size);
        let size = self.out.literal(Scalar::I64, size);
        self.out.note_volatile(VolatileUse { writes, is_single: true }, pointer, size);
        Ok(())
    }

    fn note_call(&mut self, call: Value<'m>) -> Result<(), Skip> {
        let Some(callee) = call.callee().filter(|callee| callee.is_declaration()) else { return Ok(()) };
        let symbol = callee.name();
        if let Some(name) = symbol.strip_prefix("llvm.") {
            return self.note_intrinsic(name, call);
        }
        let Some(name) = BuiltinName::parse(&symbol).name.strip_prefix("__spirv_") else { return Ok(()) };
        let name = name.split('_').next().unwrap_or(name);
        if let Some(writes) = [("Load", false), ("Store", true)].iter().find(|it| it.0 == name).map(|it| it.1) {
            let mask = call.arguments().get(1 + usize::from(writes)).and_then(|mask| mask.integer_bits());
            if MemoryAccess::from_bits_retain(mask.unwrap_or(0) as u32).contains(MemoryAccess::VOLATILE) {
                let (pointer, first_byte) = (self.operand(call, 0)?, self.out.literal(Scalar::I64, 1u8));
                self.out.note_volatile(VolatileUse { writes, is_single: false }, pointer, first_byte);
            }
        } else if SCOPED_BUILTINS.iter().any(|start| name.starts_with(start))
            && let Ok(op) = grammar::spirv_op(name)
            && let Ok(args) = call.arguments().into_iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>, _>>()
        {
            self.out.note_instruction(op, name, &args);
        }
        Ok(())
    }

    /// `name` is without `llvm.`, and still has the types that it is overloaded on.
    fn note_intrinsic(&mut self, name: &str, call: Value<'m>) -> Result<(), Skip> {
        if name.starts_with("spv.interlocked.") || name.starts_with("spv.resource.updatecounter.") {
            let (pointer, strength) = (self.operand(call, 0)?, [opencl::DEVICE, opencl::RELAXED, opencl::RELAXED, 0]);
            self.note_constant_strength("HLSL atomic", Action::Update, pointer, strength);
        } else if let Some((memory, rest)) = name.strip_prefix("spv.").and_then(|it| it.split_once(".memory.barrier")) {
            let (scope, memories) = match memory {
                "group" => (opencl::WORK_GROUP, Memories::LOCAL),
                "device" => (opencl::DEVICE, Memories::GLOBAL),
                _ => (opencl::DEVICE, Memories::LOCAL | Memories::GLOBAL),
            };
            let (name, action) =
                if rest.is_empty() { ("HLSL fence", Action::Fence) } else { ("HLSL barrier", Action::Barrier) };
            let waiting = self.out.set_scope(Scope::Workgroup);
            let strength = [scope, opencl::ACQUIRE_RELEASE, opencl::RELAXED, memories.bits().into()];
            self.note_constant_strength(name, action, waiting, strength);
        }
        Ok(())
    }
}
