//! What a run does besides leaving values: how it synchronises, which accesses are volatile, what latitude its arithmetic
//! has, and which of its claims are false.

use std::hash::{Hash, Hasher};

use rspirv::spirv::Decoration;
use rustc_hash::{FxHashSet, FxHasher};

use super::step::WorkItem;
use super::{Machine, RunMode};
use crate::functions::Licence;
use crate::program::{
    Action, AddressSpace, Branches, Encoding, Memories, Note, Ordering, Reach, Reg, Synchroniser, VolatileUse,
};
use crate::value::{Lane, LaneKind};

/// A longer list is of a loop, whose first trips would have shown a loss, and costs more than it can tell.
const MAX_EVENTS: usize = 1 << 12;

#[derive(Clone, Default)]
pub struct Trace {
    pub synchronisations: Events<Synchronisation>,
    pub volatile_accesses: Events<VolatileAccess>,
    pub computations: Events<Computation>,
    /// The accesses that are not atomic, if the run was asked for them.
    pub plain_accesses: Option<FxHashSet<PlainAccess>>,
    /// The first of each kind.
    pub false_claims: Vec<FalseClaim>,
    /// How many undefined lanes were frozen.
    pub frozen: u32,
    pub branches: Branches,
}

#[derive(Clone)]
pub struct Events<T>(Vec<T>);

/// Objects are numbered differently in each language, so events name a place only by its offset in its object.
#[derive(Clone, Copy)]
pub struct Synchronisation {
    pub item: u64,
    pub name: &'static str,
    pub action: Action,
    pub offset: u64,
    /// The memory that an atomic accesses. That is none if it is private.
    pub accessed: Memories,
    /// Who waits at a barrier.
    pub waiting: Reach,
    pub scope: Reach,
    pub ordering: Ordering,
    pub on_failure: Ordering,
    pub memories: Memories,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct VolatileAccess {
    pub item: u64,
    pub offset: u64,
    pub size: u64,
    pub usage: VolatileUse,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PlainAccess {
    pub item: u64,
    pub offset: u64,
    pub writes: bool,
}

/// One lane of arithmetic on exact operands.
#[derive(Clone, Copy)]
pub struct Computation {
    pub licence: Licence,
    /// A hash of their bits.
    pub operands: u64,
    pub origin: &'static str,
}

#[derive(Clone, Copy)]
pub struct FalseClaim {
    pub claim: Claim,
    pub origin: &'static str,
}

#[derive(Clone, Copy)]
pub enum Claim {
    /// An access needs more alignment than its object is owed.
    Access {
        claimed: u64,
        owed: u64,
    },
    Alignment {
        claimed: u64,
        owed: u64,
    },
    MaxByteOffset {
        claimed: u64,
        reached: u64,
    },
    /// The decoration rules out the access.
    Unused(Decoration),
    Restrict,
}

impl<T> Default for Events<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Events<T> {
    fn is_full(&self) -> bool {
        self.0.len() == MAX_EVENTS
    }

    fn push(&mut self, event: T) {
        if !self.is_full() {
            self.0.push(event);
        }
    }

    /// All of them, unless there were too many.
    pub fn complete(&self) -> Option<&[T]> {
        (!self.is_full()).then_some(&self.0)
    }
}

impl Trace {
    /// About the bytes of memory that it takes.
    pub fn size(&self) -> usize {
        size_of_val(&self.synchronisations.0[..])
            + size_of_val(&self.volatile_accesses.0[..])
            + size_of_val(&self.computations.0[..])
    }

    /// Whether it has an access that compiled code could make a plain one.
    pub fn has_special_accesses(&self) -> bool {
        !self.volatile_accesses.0.is_empty() || self.has_atomics()
    }

    pub fn has_atomics(&self) -> bool {
        self.synchronisations.0.iter().any(|event| event.action.is_atomic())
    }
}

impl Machine<'_> {
    pub(super) fn take_note(&mut self, item: &mut WorkItem, note: Note, args: &[Reg]) {
        let operand = |index: usize| item.lane(args[index], 0);
        match note {
            Note::Synchronises(synchroniser) => self.note_synchronisation(synchroniser, std::array::from_fn(operand)),
            Note::Volatile(usage) => {
                let size = operand(1).bits as u64;
                if let Some((_, offset)) = self.place_of(operand(0)).filter(|_| size > 0) {
                    self.trace.volatile_accesses.push(VolatileAccess { item: self.item(), offset, size, usage });
                }
            }
            Note::Aligned(claimed) => {
                let Some((object, offset)) = self.place_of(operand(0)) else { return };
                let owed = 1 << (self.memory.objects[object].align | offset).trailing_zeros();
                if claimed > owed {
                    self.note_false_claim(Claim::Alignment { claimed, owed });
                }
            }
            Note::WithinOffset(claimed) => {
                let (pointer, base) = (operand(0), operand(1));
                let reached = pointer.bits.saturating_sub(base.bits) as u64;
                if matches!(pointer.kind, LaneKind::Address(_)) && reached > claimed {
                    self.note_false_claim(Claim::MaxByteOffset { claimed, reached });
                }
            }
            Note::Forbidden(decoration) => self.note_false_claim(Claim::Unused(decoration)),
            Note::Through(usage) => {
                let address = operand(0).bits;
                if item.aliases_restricted(address, usage) {
                    self.note_false_claim(Claim::Restrict);
                }
            }
        }
    }

    pub(super) fn note_false_claim(&mut self, claim: Claim) {
        let is_alike = |other: &FalseClaim| std::mem::discriminant(&other.claim) == std::mem::discriminant(&claim);
        if !self.trace.false_claims.iter().any(is_alike) {
            self.trace.false_claims.push(FalseClaim { claim, origin: self.program.code[self.at as usize].origin });
        }
    }

    pub(super) fn note_plain_access(&mut self, offset: u64, writes: bool) {
        let item = self.item();
        if let Some(accesses) = &mut self.trace.plain_accesses {
            accesses.insert(PlainAccess { item, offset, writes });
        }
    }

    #[inline]
    pub(super) fn note_computation(&mut self, item: &WorkItem, licence: Licence, lanes: u32, args: &[Reg]) {
        let origin = self.program.code[self.at as usize].origin;
        for index in 0..lanes {
            let (mut hasher, mut is_exact) = (FxHasher::default(), true);
            for &arg in args {
                let lane = item.lane(arg, index);
                lane.bits.hash(&mut hasher);
                is_exact &= lane.is_exact();
            }
            if is_exact {
                self.trace.computations.push(Computation { licence, operands: hasher.finish(), origin });
            }
        }
    }

    fn note_synchronisation(&mut self, Synchroniser { name, action, encoding }: Synchroniser, operands: [Lane; 5]) {
        let [target, strength @ ..] = operands;
        // Nothing is promised by an operand that could be another.
        if self.mode == RunMode::Reference && strength.iter().any(|lane| !lane.is_exact()) {
            return;
        }
        let [scope, ordering, on_failure, memories] = strength.map(|lane| lane.bits as u32);
        let place = self.place_of(target).filter(|_| action.is_atomic());
        let accessed = match place.map(|(object, _)| self.memory.objects[object].space) {
            Some(AddressSpace::Local) => Memories::LOCAL,
            Some(AddressSpace::Global | AddressSpace::Generic) => Memories::GLOBAL,
            _ => Memories::empty(),
        };
        // Only SPIR-V says which memory an atomic orders. Otherwise that is at least its own.
        let implied = if encoding == Encoding::Spirv { Memories::empty() } else { accessed };
        self.trace.synchronisations.push(Synchronisation {
            item: self.item(),
            name,
            action,
            offset: place.map_or(0, |(_, offset)| offset),
            accessed,
            waiting: if action == Action::Barrier {
                Encoding::Spirv.reach(target.bits as u32)
            } else {
                Reach::WorkItem
            },
            scope: encoding.reach(scope),
            ordering: encoding.ordering(ordering),
            on_failure: encoding.ordering(on_failure),
            memories: encoding.memories(memories) | implied,
        });
    }

    /// The object that a pointer is into, and its offset there.
    fn place_of(&self, pointer: Lane) -> Option<(usize, u64)> {
        let object = self.memory.target(pointer)?;
        Some((object, (pointer.bits as u64).wrapping_sub(self.memory.objects[object].base)))
    }

    /// A number that no other work-item of the launch has.
    fn item(&self) -> u64 {
        u64::from(self.position.group_index) << u32::BITS | u64::from(self.position.local_index)
    }
}
