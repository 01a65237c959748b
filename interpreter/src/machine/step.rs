//! Runs one work-item until it ends or has to wait for the others.

use kernelsmith_model::Skip;
use rustc_hash::FxHashMap;

use super::cells::MemoryCell;
use super::memory::Liveness;
use super::{BYTES_PER_STEP, Machine, RunFault, RunMode};
use crate::program::{AddressSpace, Instruction, MachineOp, ParameterUse, Reg};
use crate::value::{Lane, LaneKind, UndefOrigin};

/// What an allocation costs. Freed objects are remembered, so this bounds their memory too.
const STEPS_PER_OBJECT: u64 = 16;

/// A call that has not returned.
struct Frame {
    routine: u32,
    /// The call instruction.
    caller: u32,
    stack_depth: usize,
    /// How each address has been used, if the routine has a restricted parameter.
    uses: FxHashMap<u128, Vec<ParameterUse>>,
}

pub struct WorkItem {
    pub registers: Vec<Lane>,
    /// The next instruction.
    pub at: u32,
    frames: Vec<Frame>,
    /// The objects that it has allocated.
    stack: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ItemState {
    Ready,
    Finished,
    /// It waits at the collective before [`WorkItem::at`].
    Waiting,
}

impl WorkItem {
    pub fn new(registers: Vec<Lane>) -> Self {
        Self { registers, at: 0, frames: Vec::new(), stack: Vec::new() }
    }

    #[inline]
    pub fn lane(&self, reg: Reg, index: u32) -> Lane {
        self.registers[reg.index(index)]
    }

    #[inline]
    pub fn set_each(&mut self, dest: Reg, mut lane: impl FnMut(&Self, u32) -> Lane) {
        for index in 0..dest.len {
            self.registers[dest.index(index)] = lane(self, index);
        }
    }

    /// Records a use of an address, and says whether it breaks the promise of a restricted parameter of the current call.
    pub fn aliases_restricted(&mut self, address: u128, usage: ParameterUse) -> bool {
        let Some(frame) = self.frames.last_mut() else { return false };
        let uses = frame.uses.entry(address).or_default();
        if !uses.contains(&usage) {
            uses.push(usage);
        }
        uses.iter().any(|other| {
            other.parameter != usage.parameter
                && (other.is_restricted || usage.is_restricted)
                && (other.writes || usage.writes)
        })
    }

    fn copy(&mut self, dest: Reg, value: Reg) -> Result<(), RunFault> {
        if dest.len != value.len {
            return Err(RunFault::Undefined("call with the wrong signature"));
        }
        self.registers.copy_within(value.range(), dest.at as usize);
        Ok(())
    }
}

impl Machine<'_> {
    pub(super) fn resume(&mut self, item: &mut WorkItem) -> Result<ItemState, RunFault> {
        let program = self.program;
        loop {
            self.at = item.at;
            let instruction @ Instruction { op, args, steps, .. } = &program.code[item.at as usize];
            self.spend((*steps).into())?;
            item.at += 1;
            match op {
                MachineOp::Jump(label) => item.at = program.labels[*label as usize],
                MachineOp::Switch(default, cases) => {
                    let selector = self.decide(item.lane(args[0], 0), "a branch")?;
                    let label = cases.iter().find(|case| case.value == selector).map_or(default, |case| &case.target);
                    self.trace.branches = self.trace.branches.with(*label);
                    item.at = program.labels[*label as usize];
                }
                MachineOp::Call(routine) => self.call(item, *routine, args)?,
                MachineOp::CallIndirect => {
                    let object = self.object_at(item.lane(args[0], 0))?;
                    let routine = self.memory.objects[object].routine.ok_or(RunFault::Undefined("call to data"))?;
                    self.call(item, routine, &args[1..])?;
                }
                MachineOp::Return => {
                    let frame = item.frames.pop();
                    self.unwind(item, frame.as_ref().map_or(0, |frame| frame.stack_depth));
                    let Some(Frame { caller, .. }) = frame else {
                        return Ok(ItemState::Finished);
                    };
                    item.copy(program.code[caller as usize].dest, args.first().copied().unwrap_or(Reg::NONE))?;
                    item.at = caller + 1;
                }
                MachineOp::Discard => {
                    item.frames.clear();
                    self.unwind(item, 0);
                    return Ok(ItemState::Finished);
                }
                MachineOp::Collective(_) => return Ok(ItemState::Waiting),
                MachineOp::Stop(skip) => return Err(RunFault::Skip(skip.clone())),
                _ => self.execute(item, instruction)?,
            }
        }
    }

    fn call(&mut self, item: &mut WorkItem, routine: u32, args: &[Reg]) -> Result<(), RunFault> {
        let callee = &self.program.routines[routine as usize];
        if routine == self.kernel || item.frames.iter().any(|frame| frame.routine == routine) {
            return Err(RunFault::Skip(Box::new(Skip::unsupported("recursion"))));
        } else if callee.parameters.len() != args.len() {
            return Err(RunFault::Undefined("call with the wrong signature"));
        }
        for (parameter, &arg) in callee.parameters.iter().zip(args) {
            item.copy(parameter.reg, arg)?;
        }
        item.frames.push(Frame { routine, caller: self.at, stack_depth: item.stack.len(), uses: FxHashMap::default() });
        item.at = self.program.labels[callee.entry as usize];
        Ok(())
    }

    fn unwind(&mut self, item: &mut WorkItem, depth: usize) {
        for object in item.stack.drain(depth.min(item.stack.len())..) {
            self.memory.free(object);
        }
    }

    /// Executes an instruction that goes on to the next.
    #[inline]
    fn execute(&mut self, item: &mut WorkItem, instruction: &Instruction) -> Result<(), RunFault> {
        let (dest, args) = (instruction.dest, &*instruction.args);
        // An empty struct has no lane to read.
        let first = args.first().filter(|arg| arg.len > 0).map_or(Lane::ZERO, |&arg| item.lane(arg, 0));
        match instruction.op {
            MachineOp::Copy => {
                let mut at = dest.at;
                for part in args {
                    item.registers.copy_within(part.range(), at as usize);
                    at += part.len;
                }
            }
            MachineOp::Allocate { size, align } => {
                let size = size.saturating_mul(self.amount(first)?);
                let object = self.memory.allocate(size, align, AddressSpace::Private, 1)?;
                self.spend(STEPS_PER_OBJECT + size / BYTES_PER_STEP)?;
                item.stack.push(object);
                item.set_each(dest, |_, _| self.memory.address(object, dest.ty));
            }
            MachineOp::Note(note) => self.take_note(item, note, args),
            MachineOp::Map(_, _, Some(licence)) => {
                self.note_computation(item, licence, dest.len, args);
                self.compute(item, instruction);
            }
            MachineOp::Freeze => item.set_each(dest, |item, index| match item.lane(args[0], index) {
                lane @ Lane { kind: LaneKind::Undefined(_) | LaneKind::Poison(_), .. } => {
                    self.trace.frozen += 1;
                    Lane { kind: LaneKind::Frozen(self.trace.frozen), ..lane }
                }
                lane @ Lane { kind: LaneKind::Unknown, .. } => Lane { kind: LaneKind::Unspecified, ..lane },
                lane => lane,
            }),
            MachineOp::SaveStack => {
                item.set_each(dest, |item, _| Lane::wholly(dest.ty, item.stack.len() as u128, LaneKind::Unspecified))
            }
            MachineOp::RestoreStack => self.unwind(item, first.bits as usize),
            MachineOp::Lifetime { start } => self.lifetime(first, start)?,
            MachineOp::Load(ref access) if self.is_enabled(item, args.get(1))? => {
                self.load(access, first, &mut item.registers[dest.range()])?
            }
            MachineOp::Store(ref access) if self.is_enabled(item, args.get(2))? => {
                self.store(access, first, &item.registers[args[1].range()])?
            }
            MachineOp::CopyMemory { may_overlap, aligns } => {
                let (from, size) = (item.lane(args[1], 0), self.amount(item.lane(args[2], 0))?);
                self.copy_memory([first, from], size, aligns)?;
                if !may_overlap && (1..size.into()).contains(&first.bits.abs_diff(from.bits)) {
                    return Err(RunFault::Undefined("overlapping copy"));
                }
            }
            MachineOp::Fill { align } => {
                let size = self.amount(item.lane(args[2], 0))?;
                self.fill(first, item.lane(args[1], 0), size, align)?;
            }
            MachineOp::Query(query) => item.set_each(dest, |_, index| self.answer(query, index as usize, dest.ty)),
            MachineOp::Require(problem) => {
                for &lane in &item.registers[args[0].range()] {
                    if (lane.is_exact() || self.mode == RunMode::Reference) && self.decide(lane, "a precondition")? == 0
                    {
                        return Err(RunFault::Undefined(problem));
                    }
                }
            }
            MachineOp::RequireDefined if self.mode == RunMode::Reference => {
                for &lane in &item.registers[args[0].range()] {
                    if lane.kind.undef_origin().is_some() {
                        return Err(RunFault::Undefined("undefined value that is marked noundef"));
                    }
                }
            }
            MachineOp::RequireDereferenceable { or_null } if self.mode == RunMode::Reference => {
                let bytes = self.amount(item.lane(args[1], 0))?;
                if bytes > 0 && !(or_null && first == Lane::ZERO) {
                    let index = self.object_at(first)?;
                    let object = &self.memory.objects[index];
                    if object.liveness == Liveness::Freed || !object.contains(first, bytes) {
                        return Err(RunFault::Undefined("pointer that is not dereferenceable"));
                    }
                }
            }
            _ => self.compute(item, instruction),
        }
        Ok(())
    }

    /// Whether an access with this optional condition takes place.
    fn is_enabled(&mut self, item: &WorkItem, condition: Option<&Reg>) -> Result<bool, RunFault> {
        condition.map_or(Ok(true), |&condition| Ok(self.decide(item.lane(condition, 0), "a mask")? != 0))
    }

    fn lifetime(&mut self, pointer: Lane, start: bool) -> Result<(), RunFault> {
        let LaneKind::Address(object) = pointer.kind else {
            return Ok(());
        };
        let (forgotten, object) = (
            MemoryCell::arbitrary(LaneKind::Undefined(UndefOrigin(self.at))),
            &mut self.memory.objects[object as usize],
        );
        if object.space == AddressSpace::Private && !object.per_item && object.liveness != Liveness::Freed {
            object.cells.fill(forgotten);
            object.liveness = if start { Liveness::Live } else { Liveness::Dormant };
        }
        let size = object.size;
        self.spend(size / BYTES_PER_STEP)
    }
}
