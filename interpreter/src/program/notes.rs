//! What code guarantees or claims besides the values that it computes. A run takes note of these, and they change nothing in it.

use bitflags::bitflags;
use rspirv::spirv::{Decoration, MemorySemantics, Op as SpirvOp, Scope};

use super::{CodeBuilder, MachineOp, Reg};
use crate::value::Scalar;

/// The brackets in each comment list its operands.
#[derive(Clone, Copy, Debug)]
pub enum Note {
    /// `[pointer or execution scope, memory scope, ordering, ordering on failure, memory]`
    Synchronises(Synchroniser),
    /// `[pointer, bytes]`
    Volatile(VolatileUse),
    /// `[pointer]`: it is a multiple of this, wherever its object lies.
    Aligned(u64),
    /// `[pointer, base]`: the pointer is at most so many bytes past its base.
    WithinOffset(u64),
    /// `[]`: the next access is one that this decoration rules out.
    Forbidden(Decoration),
    /// `[pointer]`: an access through one parameter of a function that has a restricted one.
    Through(ParameterUse),
}

/// An atomic, a fence or a barrier.
#[derive(Clone, Copy, Debug)]
pub struct Synchroniser {
    /// What a finding calls it.
    pub name: &'static str,
    pub action: Action,
    pub encoding: Encoding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Load,
    Store,
    Update,
    Fence,
    Barrier,
}

/// Whose numbers stand for scopes, orderings and kinds of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Spirv,
    OpenCl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VolatileUse {
    pub writes: bool,
    /// Whether it is exactly one access. A copy may be any number, and so may a use of a volatile variable.
    pub is_single: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParameterUse {
    pub parameter: u32,
    pub is_restricted: bool,
    pub writes: bool,
}

/// The work-items that a scope covers, the fewest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Reach {
    #[default]
    WorkItem,
    SubGroup,
    WorkGroup,
    Device,
    CrossDevice,
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Ordering: u8 {
        const ACQUIRE = 1;
        const RELEASE = 1 << 1;
        /// It has a place in the one order of all sequentially consistent operations.
        const TOTAL = 1 << 2;
    }

    /// The memory that an ordering applies to, with the bits of OpenCL C's `cl_mem_fence_flags`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Memories: u8 {
        const LOCAL = 1;
        const GLOBAL = 1 << 1;
        const IMAGE = 1 << 2;
    }
}

/// OpenCL C's `memory_order` and `memory_scope`, as clang numbers them.
pub mod opencl {
    pub const RELAXED: u32 = 0;
    pub const ACQUIRE: u32 = 2;
    pub const RELEASE: u32 = 3;
    pub const ACQUIRE_RELEASE: u32 = 4;
    pub const SEQUENTIALLY_CONSISTENT: u32 = 5;

    pub const WORK_ITEM: u32 = 0;
    pub const WORK_GROUP: u32 = 1;
    pub const DEVICE: u32 = 2;
    pub const ALL_DEVICES: u32 = 3;
    pub const SUB_GROUP: u32 = 4;
}

impl Action {
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Load | Self::Store | Self::Update)
    }
}

impl Encoding {
    pub fn reach(self, scope: u32) -> Reach {
        match self {
            Self::Spirv => match Scope::from_u32(scope) {
                Some(Scope::CrossDevice) => Reach::CrossDevice,
                Some(Scope::Device | Scope::QueueFamily) => Reach::Device,
                Some(Scope::Workgroup) => Reach::WorkGroup,
                Some(Scope::Subgroup) => Reach::SubGroup,
                _ => Reach::WorkItem,
            },
            Self::OpenCl => match scope {
                opencl::ALL_DEVICES => Reach::CrossDevice,
                opencl::DEVICE => Reach::Device,
                opencl::WORK_GROUP => Reach::WorkGroup,
                opencl::SUB_GROUP => Reach::SubGroup,
                _ => Reach::WorkItem,
            },
        }
    }

    pub fn ordering(self, bits: u32) -> Ordering {
        let both = Ordering::ACQUIRE | Ordering::RELEASE;
        let orderings = [
            (MemorySemantics::ACQUIRE, opencl::ACQUIRE, Ordering::ACQUIRE),
            (MemorySemantics::RELEASE, opencl::RELEASE, Ordering::RELEASE),
            (MemorySemantics::ACQUIRE_RELEASE, opencl::ACQUIRE_RELEASE, both),
            (MemorySemantics::SEQUENTIALLY_CONSISTENT, opencl::SEQUENTIALLY_CONSISTENT, Ordering::all()),
        ];
        let given = orderings.into_iter().filter(|&(semantics, order, _)| match self {
            Self::Spirv => bits & semantics.bits() != 0,
            Self::OpenCl => bits == order,
        });
        given.map(|(.., ordering)| ordering).collect()
    }

    pub fn memories(self, bits: u32) -> Memories {
        if self == Self::OpenCl {
            return Memories::from_bits_truncate(bits as u8);
        }
        // A shader's buffers are uniform memory, and a kernel's are cross-workgroup memory.
        let classes = [
            (MemorySemantics::WORKGROUP_MEMORY, Memories::LOCAL),
            (MemorySemantics::UNIFORM_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY, Memories::GLOBAL),
            (MemorySemantics::IMAGE_MEMORY, Memories::IMAGE),
        ];
        classes.into_iter().filter(|(class, _)| bits & class.bits() != 0).map(|(_, memories)| memories).collect()
    }
}

impl CodeBuilder {
    pub fn note(&mut self, note: Note, args: &[Reg]) {
        self.emit(MachineOp::Note(note), Reg::NONE, args);
    }

    pub fn note_volatile(&mut self, usage: VolatileUse, pointer: Reg, size: Reg) {
        self.note(Note::Volatile(usage), &[pointer, size]);
    }

    /// `target` is an atomic's pointer, or the scope that waits at a barrier.
    pub fn note_synchronisation(&mut self, what: Synchroniser, target: Reg, strength: [Reg; 4]) {
        let [scope, ordering, on_failure, memory] = strength;
        self.note(Note::Synchronises(what), &[target, scope, ordering, on_failure, memory]);
    }

    /// Says who takes part in the collectives of the current instruction.
    pub fn set_scope(&mut self, scope: Scope) -> Reg {
        let scope = self.literal(Scalar::I32, scope as u32);
        *self.scope.insert(scope)
    }

    /// Notes how a SPIR-V instruction, or the builtin of its name, synchronises, and takes the scope of its collectives.
    /// `name` is the instruction's in the grammar, which names each family after its first word.
    pub fn note_instruction(&mut self, op: SpirvOp, name: &str, args: &[Reg]) {
        let (action, target, scope, semantics, on_failure) = match (op, args) {
            (SpirvOp::MemoryBarrier, &[scope, semantics])
            | (SpirvOp::ControlBarrierArriveINTEL, &[_, scope, semantics]) => {
                (Action::Fence, Reg::NONE, scope, semantics, None)
            }
            (SpirvOp::ControlBarrier | SpirvOp::ControlBarrierWaitINTEL, &[waiting, scope, semantics]) => {
                self.scope = Some(waiting);
                (Action::Barrier, waiting, scope, semantics, None)
            }
            (_, &[pointer, scope, semantics, ref rest @ ..]) if name.starts_with("Atomic") => {
                let action = match op {
                    SpirvOp::AtomicLoad => Action::Load,
                    SpirvOp::AtomicStore | SpirvOp::AtomicFlagClear => Action::Store,
                    _ => Action::Update,
                };
                let compares = matches!(op, SpirvOp::AtomicCompareExchange | SpirvOp::AtomicCompareExchangeWeak);
                (action, pointer, scope, semantics, rest.first().copied().filter(|_| compares))
            }
            (_, &[scope, ..]) if name.starts_with("Group") => return self.scope = Some(scope),
            _ => return,
        };
        let name = if action.is_atomic() { "__spirv_ atomic" } else { "__spirv_ barrier" };
        let on_failure = on_failure.unwrap_or_else(|| self.literal(Scalar::I32, 0u8));
        let synchroniser = Synchroniser { name, action, encoding: Encoding::Spirv };
        self.note_synchronisation(synchroniser, target, [scope, semantics, on_failure, semantics]);
    }
}
