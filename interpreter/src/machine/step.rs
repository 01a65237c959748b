//! Runs one work-item until it ends or has to wait for the others.

use smallvec::SmallVec;

use super::cells::{self, Cell};
use super::memory::Life;
use super::{Fault, Machine, Role};
use crate::functions::{Evaluator, Function, Modifiers, Spread, licence};
use crate::program::{Instruction, Language, Op, Reg, Space};
use crate::value::{Cause, Kind, Lane, Scalar};

/// Stands in for the type of a lane of an aggregate, which its register doesn't know.
const ANY_LANE: Scalar = Scalar::Int(128);

/// What an allocation costs. Freed objects are remembered, so this bounds their memory too.
const STEPS_PER_OBJECT: u64 = 16;

/// A call that has not returned.
struct Frame {
    routine: u32,
    /// The call instruction.
    caller: u32,
    stack_depth: usize,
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
pub enum Pause {
    Finished,
    /// At the collective before [`WorkItem::at`].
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

    fn copy(&mut self, dest: Reg, value: Reg) -> Result<(), Fault> {
        if dest.len != value.len {
            return Err(Fault::Undefined("call with the wrong signature"));
        }
        self.registers.copy_within(value.range(), dest.at as usize);
        Ok(())
    }
}

impl Machine<'_> {
    pub(super) fn resume(&mut self, item: &mut WorkItem) -> Result<Pause, Fault> {
        let program = self.program;
        loop {
            self.at = item.at;
            let instruction @ Instruction { op, args, steps, .. } = &program.code[item.at as usize];
            self.spend((*steps).into())?;
            item.at += 1;
            match op {
                Op::Jump(label) => item.at = program.labels[*label as usize],
                Op::Switch(default, cases) => {
                    let selector = self.decide(item.lane(args[0], 0), "a branch")?;
                    let label = cases.iter().find(|case| case.0 == selector).map_or(default, |case| &case.1);
                    item.at = program.labels[*label as usize];
                }
                Op::Call(routine) => self.call(item, *routine, args)?,
                Op::CallIndirect => {
                    let object = self.object_at(item.lane(args[0], 0))?;
                    let routine = self.memory.objects[object].routine.ok_or(Fault::Undefined("call to data"))?;
                    self.call(item, routine, &args[1..])?;
                }
                Op::Return => {
                    let frame = item.frames.pop();
                    self.unwind(item, frame.as_ref().map_or(0, |frame| frame.stack_depth));
                    let Some(Frame { caller, .. }) = frame else {
                        return Ok(Pause::Finished);
                    };
                    item.copy(program.code[caller as usize].dest, args.first().copied().unwrap_or(Reg::NONE))?;
                    item.at = caller + 1;
                }
                Op::Collective(_) => return Ok(Pause::Waiting),
                Op::Stop(skip) => return Err(Fault::Skip(skip.clone())),
                _ => self.execute(item, instruction)?,
            }
        }
    }

    fn call(&mut self, item: &mut WorkItem, routine: u32, args: &[Reg]) -> Result<(), Fault> {
        let callee = &self.program.routines[routine as usize];
        if routine == self.kernel || item.frames.iter().any(|frame| frame.routine == routine) {
            return Err(Fault::Skip(Box::new(crate::Skip::unsupported("recursion"))));
        } else if callee.parameters.len() != args.len() {
            return Err(Fault::Undefined("call with the wrong signature"));
        }
        for (parameter, &arg) in callee.parameters.iter().zip(args) {
            item.copy(parameter.reg, arg)?;
        }
        item.frames.push(Frame { routine, caller: self.at, stack_depth: item.stack.len() });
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
    fn execute(&mut self, item: &mut WorkItem, instruction: &Instruction) -> Result<(), Fault> {
        let (dest, args) = (instruction.dest, &*instruction.args);
        let first = args.first().map_or(Lane::ZERO, |&arg| item.lane(arg, 0));
        match instruction.op {
            Op::Copy => {
                let mut at = dest.at;
                for part in args {
                    item.registers.copy_within(part.range(), at as usize);
                    at += part.len;
                }
            }
            Op::Map(function, modifiers) => {
                let mut evaluator = self.evaluator(function, modifiers, dest.ty, args);
                item.set_each(dest, |item, index| self.apply(&mut evaluator, function, item, args, index));
            }
            Op::Guard(predicate) => {
                let mut evaluator = self.evaluator(predicate, Modifiers::default(), Scalar::BOOL, args);
                item.set_each(dest, |item, index| {
                    let (lane, holds) =
                        (item.lane(dest, index), self.apply(&mut evaluator, predicate, item, args, index));
                    let kind = match holds.kind {
                        Kind::Exact if holds.bits == 1 => return lane,
                        Kind::Exact => self.invalid(),
                        doubt => evaluator.perhaps_invalid(doubt),
                    };
                    Lane::wholly(dest.ty, lane.bits, lane.kind.mix(kind))
                });
            }
            Op::Geometric(function) => {
                let Some(format) = dest.ty.format() else {
                    return Err(Fault::Undefined("call with the wrong signature"));
                };
                item.set_each(dest, |item, index| {
                    let operands: SmallVec<[_; 3]> = args.iter().map(|arg| &item.registers[arg.range()]).collect();
                    function.evaluate(format, &operands, index as usize)
                });
            }
            Op::Select => item.set_each(dest, |item, index| {
                let [condition, yes, no] = [0, 1, 2].map(|at| item.lane(args[at], index));
                let (chosen, other) = if condition.bits == 0 { (no, yes) } else { (yes, no) };
                if condition.is_exact() { chosen } else { chosen.or(other, ANY_LANE, condition.kind) }
            }),
            Op::Freeze => item.set_each(dest, |item, index| match item.lane(args[0], index) {
                lane @ Lane { kind: Kind::Undefined(_) | Kind::Unknown | Kind::Poison(_), .. } => {
                    Lane { kind: Kind::Unspecified, ..lane }
                }
                lane => lane,
            }),
            Op::Bitcast => bitcast(item, dest, args[0]),
            Op::Pick => item.set_each(dest, |item, lane| self.pick(item, args[0], item.lane(args[1], lane))),
            Op::Offset { scale, in_bounds, no_unsigned_wrap } => item.set_each(dest, |item, lane| {
                let (pointer, index) = (item.lane(args[0], lane), item.lane(args[1], lane));
                self.offset(pointer, (index, args[1].ty), (scale, dest.ty), in_bounds, no_unsigned_wrap)
            }),
            Op::Narrow { space, or_null } => {
                item.set_each(dest, |item, index| self.narrow(item.lane(args[0], index), space, or_null));
            }
            Op::Allocate { size, align } => {
                let size = size.saturating_mul(self.amount(first)?);
                let object = self.memory.allocate(size, align, Space::Private, 1)?;
                self.spend(STEPS_PER_OBJECT + size / 8)?;
                item.stack.push(object);
                item.set_each(dest, |_, _| self.memory.address(object, dest.ty));
            }
            Op::SaveStack => {
                item.set_each(dest, |item, _| Lane::wholly(dest.ty, item.stack.len() as u128, Kind::Unspecified))
            }
            Op::RestoreStack => self.unwind(item, first.bits as usize),
            Op::Lifetime { start } => self.lifetime(first, start)?,
            Op::Load(ref access) => {
                if args.len() < 2 || self.decide(item.lane(args[1], 0), "a mask")? != 0 {
                    self.load(access, first, &mut item.registers[dest.range()])?;
                }
            }
            Op::Store(ref access) => {
                if args.len() < 3 || self.decide(item.lane(args[2], 0), "a mask")? != 0 {
                    self.store(access, first, &item.registers[args[1].range()])?;
                }
            }
            Op::CopyMemory { may_overlap, aligns } => {
                let (from, size) = (item.lane(args[1], 0), self.amount(item.lane(args[2], 0))?);
                self.copy_memory([first, from], size, aligns)?;
                if !may_overlap && (1..size.into()).contains(&first.bits.abs_diff(from.bits)) {
                    return Err(Fault::Undefined("overlapping copy"));
                }
            }
            Op::Fill { align } => {
                let size = self.amount(item.lane(args[2], 0))?;
                self.fill(first, item.lane(args[1], 0), size, align)?;
            }
            Op::Query(query) => item.set_each(dest, |_, index| self.answer(query, index as usize, dest.ty)),
            Op::Demand(problem) => {
                for &lane in &item.registers[args[0].range()] {
                    if (lane.is_exact() || self.role == Role::Reference) && self.decide(lane, "a precondition")? == 0 {
                        return Err(Fault::Undefined(problem));
                    }
                }
            }
            Op::DemandDefined if self.role == Role::Reference => {
                for &lane in &item.registers[args[0].range()] {
                    if lane.kind.cause().is_some() {
                        return Err(Fault::Undefined("undefined value that is marked noundef"));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The kind of a result that the current instruction doesn't define.
    pub(super) fn invalid(&self) -> Kind {
        match self.program.language {
            Language::Llvm => Kind::Poison(Cause(self.at)),
            Language::Spirv => Kind::Undefined(Cause(self.at)),
        }
    }

    #[inline]
    pub(super) fn evaluator(
        &self,
        function: Function,
        mut modifiers: Modifiers,
        result: Scalar,
        args: &[Reg],
    ) -> Evaluator {
        let mut types = [Scalar::BOOL; Function::MAX_OPERANDS];
        for (ty, arg) in types.iter_mut().zip(args) {
            *ty = arg.ty;
        }
        if self.on_device {
            modifiers.licence |= licence::FLUSH;
            if self.program.is_shader && function.spread() != Spread::Sign {
                modifiers.licence |= licence::SHADER;
            }
        }
        Evaluator::new(
            function,
            modifiers,
            (result, types),
            self.invalid(),
            self.on_device,
            self.program.pointer.width(),
        )
    }

    #[inline]
    fn apply(&self, evaluator: &mut Evaluator, function: Function, item: &WorkItem, args: &[Reg], index: u32) -> Lane {
        let mut lanes = [Lane::ZERO; Function::MAX_OPERANDS];
        for (lane, &arg) in lanes.iter_mut().zip(args) {
            *lane = item.lane(arg, index);
        }
        let result = evaluator.apply(&lanes[..args.len().max(1)]);
        let is_settled = |spread| match spread {
            Spread::Equality => self.memory.settles(lanes[0], lanes[1], true),
            Spread::Order { signed: false } => self.memory.settles(lanes[0], lanes[1], false),
            _ => false,
        };
        if !result.is_exact() && is_settled(function.spread()) { Lane::exact(result.bits) } else { result }
    }

    fn pick(&self, item: &WorkItem, vector: Reg, index: Lane) -> Lane {
        let lane = if index.bits < vector.len.into() {
            item.lane(vector, index.bits as u32)
        } else {
            Lane::void(vector.ty, self.invalid())
        };
        if index.is_exact() { lane } else { Lane::wholly(vector.ty, lane.bits, self.tainted(index.kind)) }
    }

    /// The kind of a result that an open index or pointer may have made invalid.
    pub(super) fn tainted(&self, kind: Kind) -> Kind {
        match (kind, self.program.language) {
            (Kind::Poison(_), _) | (Kind::Undefined(_), Language::Spirv) => kind,
            _ => Kind::Unknown,
        }
    }

    fn offset(
        &self,
        pointer: Lane,
        index: (Lane, Scalar),
        (scale, ty): (u64, Scalar),
        in_bounds: bool,
        no_wrap: bool,
    ) -> Lane {
        let (index, steps) = (index.0, index.1.signed(index.0.bits));
        let bytes = steps.saturating_mul(scale.into());
        let moved =
            Lane { bits: pointer.bits.wrapping_add(steps.wrapping_mul(scale.into()) as u128) & ty.mask(), ..pointer };
        let stays_inside = match pointer.kind {
            _ if !index.is_exact() && scale != 0 => {
                return Lane::wholly(ty, moved.bits, self.tainted(pointer.kind.mix(index.kind)));
            }
            _ if bytes == 0 => return pointer,
            Kind::Address(object) => {
                let object = &self.memory.objects[object as usize];
                object.contains(pointer, 0) && object.contains(moved, 0) && bytes.unsigned_abs() <= object.size.into()
            }
            Kind::Exact => false,
            kind => return Lane::wholly(ty, moved.bits, self.tainted(kind)),
        };
        let is_invalid = (in_bounds && !stays_inside) || (no_wrap && bytes < 0);
        if is_invalid { Lane::wholly(ty, moved.bits, self.invalid()) } else { moved }
    }

    fn narrow(&self, pointer: Lane, space: Space, or_null: bool) -> Lane {
        let is_there = |object: usize| self.memory.objects[object].space == space;
        match pointer.kind {
            Kind::Address(object) if is_there(object as usize) => pointer,
            Kind::Address(_) if or_null => Lane::ZERO,
            Kind::Address(_) => Lane::wholly(self.program.pointer, pointer.bits, self.invalid()),
            _ if or_null && !self.memory.target(pointer).is_some_and(is_there) => Lane { bits: 0, ..pointer },
            _ => pointer,
        }
    }

    fn lifetime(&mut self, pointer: Lane, start: bool) -> Result<(), Fault> {
        let Kind::Address(object) = pointer.kind else {
            return Ok(());
        };
        let (forgotten, object) =
            (Cell::void(Kind::Undefined(Cause(self.at))), &mut self.memory.objects[object as usize]);
        if object.space == Space::Private && !object.per_item && object.life != Life::Freed {
            object.cells.fill(forgotten);
            object.life = if start { Life::Live } else { Life::Dormant };
        }
        let size = object.size;
        self.spend(size / 8)
    }
}

fn bitcast(item: &mut WorkItem, dest: Reg, value: Reg) {
    let offset = |reg: Reg, index: u32| u64::from(index) * u64::from(reg.ty.width());
    let size = offset(dest, dest.len).max(offset(value, value.len)).div_ceil(8);
    let mut bytes: SmallVec<[Cell; 32]> = SmallVec::from_elem(Cell::input(0), size as usize);
    for index in 0..value.len {
        cells::write(&mut bytes, offset(value, index), value.ty, item.lane(value, index));
    }
    item.set_each(dest, |_, index| cells::read(&bytes, offset(dest, index), dest.ty));
}
