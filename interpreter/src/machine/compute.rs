//! The instructions that only compute, and so can't fail.

use smallvec::SmallVec;

use super::Machine;
use super::cells::{self, Cell};
use super::step::WorkItem;
use crate::functions::{Evaluator, Function, Modifiers, Spread, Surroundings, licence};
use crate::program::{Instruction, Language, Op, Reg, Space, Stride};
use crate::value::{Cause, Kind, Lane, Scalar};

/// Stands in for the type of a lane of an aggregate, which its register doesn't know.
const ANY_LANE: Scalar = Scalar::Int(128);

impl Machine<'_> {
    #[inline]
    pub(super) fn compute(&self, item: &mut WorkItem, instruction: &Instruction) {
        let (dest, args) = (instruction.dest, &*instruction.args);
        match instruction.op {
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
                let Some(format) = dest.ty.format() else { return };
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
            Op::Offset(stride) => item.set_each(dest, |item, lane| {
                let (pointer, index) = (item.lane(args[0], lane), item.lane(args[1], lane));
                self.offset(pointer, index, args[1].ty, stride)
            }),
            Op::Narrow { space, or_null } => {
                item.set_each(dest, |item, index| self.narrow(item.lane(args[0], index), space, or_null));
            }
            _ => {}
        }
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
        let surroundings = Surroundings {
            invalid: self.invalid(),
            on_device: self.on_device,
            pointer_width: self.program.pointer.width(),
        };
        Evaluator::new(function, modifiers, result, types, surroundings)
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

    fn offset(&self, pointer: Lane, index: Lane, index_type: Scalar, stride: Stride) -> Lane {
        let (Stride { scale, in_bounds, no_unsigned_wrap }, ty) = (stride, self.program.pointer);
        let steps = index_type.signed(index.bits);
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
        let is_invalid = (in_bounds && !stays_inside) || (no_unsigned_wrap && bytes < 0);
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
