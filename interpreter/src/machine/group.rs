//! Runs a work-group: each work-item in turn, from one collective to the next.
//!
//! The order is fixed, so the reference and the compiled code see their atomics in the same order.

use super::races::Accessor;
use super::step::{ItemState, WorkItem};
use super::{Machine, RunFault, RunMode};
use crate::functions::{FastMath, LaneFunction, Modifiers};
use crate::program::{CodeSection, Collective, Encoding, Instruction, MachineOp, Memories, Query, Reach, Reg, Scan};
use crate::value::{Lane, LaneKind, Scalar};

/// Which work-item is running.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub group_index: u32,
    pub local_index: u32,
}

fn coordinate(index: u32, sizes: [u32; 3], axis: usize) -> u32 {
    index / sizes[..axis].iter().product::<u32>() % sizes[axis]
}

/// One lane of a register in each work-item.
fn across(items: &[WorkItem], reg: Reg, lane: u32) -> Vec<Lane> {
    items.iter().map(|item| item.lane(reg, lane)).collect()
}

impl Machine<'_> {
    pub(super) fn answer(&self, query: Query, axis: usize, ty: Scalar) -> Lane {
        let (global, local, axis) = (self.launch.global, self.launch.local, axis.min(2));
        let groups = [0, 1, 2].map(|axis| global[axis] / local[axis]);
        let group_id = |axis| coordinate(self.position.group_index, groups, axis);
        let local_id = |axis| coordinate(self.position.local_index, local, axis);
        let global_id = |axis| group_id(axis) * local[axis] + local_id(axis);
        let (group_size, index) = (local.iter().product::<u32>(), self.position.local_index);
        let (subgroup, subgroup_local_id) = (index / self.subgroup_size, index % self.subgroup_size);
        let answer = match query {
            Query::GlobalId => global_id(axis),
            Query::LocalId => local_id(axis),
            Query::GroupId => group_id(axis),
            Query::GlobalSize => global[axis],
            Query::LocalSize => local[axis],
            Query::GroupCount => groups[axis],
            Query::GlobalIndex => (global_id(2) * global[1] + global_id(1)) * global[0] + global_id(0),
            Query::LocalIndex => self.position.local_index,
            Query::SubgroupSize => self.subgroup_size.min(group_size - (index - subgroup_local_id)),
            Query::SubgroupMaxSize => self.subgroup_size,
            Query::SubgroupCount => group_size.div_ceil(self.subgroup_size),
            Query::SubgroupId => subgroup,
            Query::SubgroupLocalId => subgroup_local_id,
        };
        let is_open = self.on_device && matches!(query, Query::SubgroupSize | Query::SubgroupMaxSize);
        Lane::partly(ty, answer.into(), if is_open { u128::MAX } else { 0 }, LaneKind::Unspecified)
    }

    /// The work-item that is running.
    pub(super) fn accessor(&self) -> Accessor {
        let index = self.position.local_index;
        Accessor { subgroup: (index / self.subgroup_size) as u16, item: (index % self.subgroup_size) as u16 }
    }

    pub(super) fn run_prologue(&mut self, item: &mut WorkItem, section: CodeSection) -> Result<(), RunFault> {
        item.at = self.program.prologues[section as usize - 1];
        self.in_prologue = true;
        self.resume(item)?;
        self.in_prologue = false;
        Ok(())
    }

    /// Every register is written before it is read, so `items` can be reused from group to group.
    pub(super) fn run_group(&mut self, items: &mut [WorkItem]) -> Result<(), RunFault> {
        self.memory.global_clock.start_group(true);
        self.memory.local_clock.start_group(false);
        self.run_prologue(&mut items[0], CodeSection::Group)?;
        for (index, item) in (0..).zip(&mut *items) {
            self.position.local_index = index;
            self.run_prologue(item, CodeSection::Item)?;
            item.at = self.program.labels[self.program.routines[self.kernel as usize].entry as usize];
        }
        let mut states = vec![ItemState::Ready; items.len()];
        loop {
            for ((index, item), state) in (0..).zip(&mut *items).zip(&mut states) {
                if *state == ItemState::Ready {
                    self.position.local_index = index;
                    *state = self.resume(item)?;
                }
            }
            let Some(first) = states.iter().position(|&state| state == ItemState::Waiting) else {
                return Ok(());
            };
            let size = self.subgroup_size as usize;
            let mut has_met = false;
            for (subgroup, (items, states)) in (0..).zip(items.chunks_mut(size).zip(states.chunks_mut(size))) {
                has_met |= self.meet(items, states, Some(subgroup))?;
            }
            if !has_met && !self.meet(items, &mut states, None)? {
                self.at = items[first].at - 1;
                let op = &self.program.code[self.at as usize].op;
                return Err(match (self.mode, op) {
                    (RunMode::Reference, MachineOp::Collective(Collective::Barrier)) => {
                        RunFault::Undefined("barrier in divergent control flow")
                    }
                    _ => RunFault::Open("the set of active work-items"),
                });
            }
        }
    }

    /// Runs a collective if all of this sub-group, or else of the work-group, wait at one that has their scope.
    fn meet(
        &mut self,
        items: &mut [WorkItem],
        states: &mut [ItemState],
        subgroup: Option<u32>,
    ) -> Result<bool, RunFault> {
        if states.iter().any(|&state| state != ItemState::Waiting) || items.iter().any(|item| item.at != items[0].at) {
            return Ok(false);
        }
        self.at = items[0].at - 1;
        let instruction = &self.program.code[self.at as usize];
        let scope = items[0].lane(instruction.args[instruction.args.len() - 1], 0);
        let reach = Encoding::Spirv.reach(self.decide(scope, "a scope")? as u32);
        // OpenCL and Vulkan have no other scopes of execution. A barrier's is held to that of the IR instead.
        let is_barrier = matches!(instruction.op, MachineOp::Collective(Collective::Barrier));
        if !is_barrier && !matches!(reach, Reach::SubGroup | Reach::WorkGroup) {
            return Err(RunFault::Undefined("scope that is neither a work-group nor a sub-group"));
        }
        if (reach <= Reach::SubGroup) != subgroup.is_some() {
            return Ok(false);
        }
        self.run_collective(items, instruction, subgroup)?;
        states.fill(ItemState::Ready);
        Ok(true)
    }

    fn run_collective(
        &mut self,
        items: &mut [WorkItem],
        instruction: &Instruction,
        subgroup: Option<u32>,
    ) -> Result<(), RunFault> {
        let (MachineOp::Collective(collective), dest, args) = (&instruction.op, instruction.dest, &instruction.args)
        else {
            return Ok(());
        };
        match *collective {
            Collective::Combine(function, scan) => self.combine(items, function, scan, dest, args),
            Collective::Shuffle => self.shuffle(items, false, dest, args),
            Collective::Broadcast => self.shuffle(items, true, dest, args),
            Collective::Barrier => {
                let bits = self.decide(items[0].lane(args[0], 0), "a barrier's flags")?;
                let memories = Encoding::Spirv.memories(bits as u32);
                if memories.contains(Memories::LOCAL) {
                    self.memory.local_clock.tick(subgroup);
                }
                if memories.contains(Memories::GLOBAL) {
                    self.memory.global_clock.tick(subgroup);
                }
            }
            Collective::Copy(size) => {
                let [to, from, count, to_stride, from_stride] = [0, 1, 2, 3, 4].map(|at| items[0].lane(args[at], 0));
                let strides = [self.amount(to_stride)?, self.amount(from_stride)?];
                for index in 0..self.amount(count)? {
                    self.spend(1)?;
                    let element = |pointer: Lane, stride: u64| Lane {
                        bits: pointer.bits + u128::from(index.saturating_mul(stride).saturating_mul(size)),
                        ..pointer
                    };
                    self.copy_memory([element(to, strides[0]), element(from, strides[1])], size, [1, 1])?;
                }
            }
        }
        Ok(())
    }

    fn combine(&self, items: &mut [WorkItem], function: LaneFunction, scan: Scan, dest: Reg, args: &[Reg]) {
        let mut modifiers = Modifiers::default();
        // A device may combine the values in any order.
        modifiers.fast_math.set(FastMath::REASSOCIATE, self.on_device && dest.ty.format().is_some());
        let mut evaluator = self.evaluator(function, modifiers, dest.ty, &[dest, dest]);
        let identity = items[0].lane(args[1], 0);
        let cluster = (items[0].lane(args[2], 0).bits as usize).max(1);
        for lane in 0..dest.len {
            let values = across(items, args[0], lane);
            for (index, item) in items.iter_mut().enumerate() {
                let start = index - index % cluster;
                let end = match scan {
                    Scan::All => values.len().min(start + cluster),
                    Scan::Inclusive => index + 1,
                    Scan::Exclusive => index,
                };
                let result = values[start..end].iter().copied().reduce(|sum, value| evaluator.apply(&[sum, value]));
                item.registers[dest.index(lane)] = result.unwrap_or(identity);
            }
        }
    }

    /// Gives each work-item the value of the one that it names. In a broadcast all must name the same.
    fn shuffle(&self, items: &mut [WorkItem], is_broadcast: bool, dest: Reg, args: &[Reg]) {
        let sources = across(items, args[1], 0);
        let is_valid = !is_broadcast || sources.iter().all(|source| *source == sources[0]);
        for lane in 0..dest.len {
            let values = across(items, args[0], lane);
            for (item, source) in items.iter_mut().zip(&sources) {
                item.registers[dest.index(lane)] = match values.get(source.bits as usize).filter(|_| is_valid) {
                    Some(&value) if source.is_exact() => value,
                    Some(value) => Lane::wholly(dest.ty, value.bits, self.tainted(source.kind)),
                    None => Lane::arbitrary(dest.ty, self.invalid()),
                };
            }
        }
    }
}
