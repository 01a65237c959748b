//! Runs a work-group: each work-item in turn, from one collective to the next.
//!
//! The order is fixed, so the reference and the compiled code see their atomics in the same order.
//! A work-group is also one sub-group.

use super::step::{Pause, WorkItem};
use super::{Fault, Machine, Role};
use crate::functions::{Modifiers, licence};
use crate::program::{Collective, Instruction, Op, Query, Reg, Scan, Section};
use crate::value::{Kind, Lane, Scalar};

/// SPIR-V's memory semantics for local memory, and for a shader's or a kernel's buffers.
const LOCAL_MEMORY: u128 = 0x100;
const GLOBAL_MEMORY: u128 = 0x40 | 0x200;

/// Which work-item is running.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub group_index: u32,
    pub local_index: u32,
}

fn coordinate(index: u32, sizes: [u32; 3], axis: usize) -> u32 {
    index / sizes[..axis].iter().product::<u32>() % sizes[axis]
}

impl Machine<'_> {
    pub(super) fn answer(&self, query: Query, axis: usize, ty: Scalar) -> Lane {
        let (global, local, axis) = (self.launch.global, self.launch.local, axis.min(2));
        let groups = [0, 1, 2].map(|axis| global[axis] / local[axis]);
        let group_id = |axis| coordinate(self.position.group_index, groups, axis);
        let local_id = |axis| coordinate(self.position.local_index, local, axis);
        let global_id = |axis| group_id(axis) * local[axis] + local_id(axis);
        let answer = match query {
            Query::GlobalId => global_id(axis),
            Query::LocalId => local_id(axis),
            Query::GroupId => group_id(axis),
            Query::GlobalSize => global[axis],
            Query::LocalSize => local[axis],
            Query::GroupCount => groups[axis],
            Query::GlobalIndex => (global_id(2) * global[1] + global_id(1)) * global[0] + global_id(0),
            Query::LocalIndex => self.position.local_index,
            Query::SubgroupSize => local.iter().product(),
        };
        let is_open = self.on_device && matches!(query, Query::SubgroupSize);
        Lane::partly(ty, answer.into(), if is_open { u128::MAX } else { 0 }, Kind::Unspecified)
    }

    pub(super) fn run_prologue(&mut self, item: &mut WorkItem, section: Section) -> Result<(), Fault> {
        item.at = self.program.prologues[section as usize - 1];
        self.in_prologue = true;
        self.resume(item)?;
        self.in_prologue = false;
        Ok(())
    }

    /// Every register is written before it is read, so `items` can be reused from group to group.
    pub(super) fn run_group(&mut self, items: &mut [WorkItem]) -> Result<(), Fault> {
        self.memory.global_clock.start_group(true);
        self.memory.local_clock.start_group(false);
        self.run_prologue(&mut items[0], Section::Group)?;
        for (index, item) in (0..).zip(&mut *items) {
            self.position.local_index = index;
            self.run_prologue(item, Section::Item)?;
            item.at = self.program.labels[self.program.routines[self.kernel as usize].entry as usize];
        }
        loop {
            let mut waiting = Vec::new();
            for (index, item) in (0..).zip(&mut *items) {
                self.position.local_index = index;
                if self.resume(item)? == Pause::Waiting {
                    waiting.push(item.at - 1);
                }
            }
            let Some(&at) = waiting.first() else {
                return Ok(());
            };
            self.at = at;
            let instruction = &self.program.code[at as usize];
            if waiting.len() < items.len() || waiting.iter().any(|&other| other != at) {
                let is_barrier = matches!(instruction.op, Op::Collective(Collective::Barrier));
                return Err(match self.role {
                    Role::Reference if is_barrier => Fault::Undefined("barrier in divergent control flow"),
                    _ => Fault::Open("the set of active work-items"),
                });
            }
            self.cooperate(items, instruction)?;
        }
    }

    fn cooperate(&mut self, items: &mut [WorkItem], instruction: &Instruction) -> Result<(), Fault> {
        let (Op::Collective(collective), dest, args) = (&instruction.op, instruction.dest, &instruction.args) else {
            return Ok(());
        };
        let column =
            |items: &[WorkItem], reg: Reg, lane| items.iter().map(|item| item.lane(reg, lane)).collect::<Vec<_>>();
        let mut deliver = |lane: u32, results: &mut dyn FnMut(&[WorkItem]) -> Vec<Lane>| {
            for (result, item) in results(items).into_iter().zip(&mut *items) {
                item.registers[dest.index(lane)] = result;
            }
        };
        match *collective {
            Collective::Combine(function, scan) => {
                let format = dest.ty.format().filter(|_| self.on_device);
                let modifiers =
                    Modifiers { licence: format.map_or(0, |_| licence::REASSOCIATE), ..Modifiers::default() };
                let mut evaluator = self.evaluator(function, modifiers, dest.ty, &[dest, dest]);
                for lane in 0..dest.len {
                    deliver(lane, &mut |items| {
                        let (values, identity) = (column(items, args[0], lane), items[0].lane(args[1], 0));
                        let cluster = (items[0].lane(args[2], 0).bits as usize).max(1);
                        let combine = |index: usize| {
                            let start = index - index % cluster;
                            let end = match scan {
                                Scan::All => values.len().min(start + cluster),
                                Scan::Inclusive => index + 1,
                                Scan::Exclusive => index,
                            };
                            let values = values[start..end].iter().copied();
                            values.reduce(|sum, value| evaluator.apply(&[sum, value])).unwrap_or(identity)
                        };
                        (0..items.len()).map(combine).collect()
                    });
                }
            }
            Collective::Shuffle | Collective::Broadcast => {
                for lane in 0..dest.len {
                    deliver(lane, &mut |items| {
                        let (values, sources) = (column(items, args[0], lane), column(items, args[1], 0));
                        let is_uniform = sources.iter().all(|source| *source == sources[0]);
                        let is_valid = is_uniform || matches!(collective, Collective::Shuffle);
                        let fetch = |source: &Lane| match values.get(source.bits as usize).filter(|_| is_valid) {
                            Some(&value) if source.is_exact() => value,
                            Some(value) => Lane::wholly(dest.ty, value.bits, self.tainted(source.kind)),
                            None => Lane::void(dest.ty, self.invalid()),
                        };
                        sources.iter().map(fetch).collect()
                    });
                }
            }
            Collective::Barrier => {
                let semantics = self.decide(items[0].lane(args[0], 0), "a barrier's flags")?;
                if semantics & LOCAL_MEMORY != 0 {
                    self.memory.local_clock.tick();
                }
                if semantics & GLOBAL_MEMORY != 0 {
                    self.memory.global_clock.tick();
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
}
