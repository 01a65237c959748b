//! The instructions that only compute, and so can't fail.

use smallvec::SmallVec;

use super::cells::{self, MemoryCell};
use super::step::WorkItem;
use super::{Machine, RunMode};
use crate::functions::{EvaluationContext, Evaluator, FastMath, LaneFunction, Modifiers, Propagation};
use crate::program::{AddressSpace, Instruction, Language, MachineOp, Reg, Stride};
use crate::value::{Lane, LaneKind, Scalar, UndefOrigin};

/// Stands in for the type of a lane of an aggregate, which its register doesn't know.
const ANY_LANE: Scalar = Scalar::Int(128);

impl Machine<'_> {
    #[inline]
    pub(super) fn compute(&self, item: &mut WorkItem, instruction: &Instruction) {
        let (dest, args) = (instruction.dest, &*instruction.args);
        match instruction.op {
            MachineOp::Map(function, modifiers, _) => {
                let mut evaluator = self.evaluator(function, modifiers, dest.ty, args);
                item.set_each(dest, |item, index| self.apply(&mut evaluator, function, item, args, index));
            }
            MachineOp::Guard(predicate) => {
                let mut evaluator = self.evaluator(predicate, Modifiers::default(), Scalar::BOOL, args);
                item.set_each(dest, |item, index| {
                    let (lane, holds) =
                        (item.lane(dest, index), self.apply(&mut evaluator, predicate, item, args, index));
                    let kind = match holds.kind {
                        LaneKind::Exact if holds.bits == 1 => return lane,
                        LaneKind::Exact => self.invalid(),
                        doubt => evaluator.perhaps_invalid(doubt),
                    };
                    Lane::wholly(dest.ty, lane.bits, lane.kind.mix(kind))
                });
            }
            MachineOp::Geometric(function) => {
                let Some(format) = dest.ty.format() else { return };
                item.set_each(dest, |item, index| {
                    let operands: SmallVec<[_; 3]> = args.iter().map(|arg| &item.registers[arg.range()]).collect();
                    function.evaluate(format, &operands, index as usize)
                });
            }
            MachineOp::Select => item.set_each(dest, |item, index| {
                let [condition, yes, no] = [0, 1, 2].map(|at| item.lane(args[at], index));
                let (chosen, other) = if condition.bits == 0 { (no, yes) } else { (yes, no) };
                if condition.is_exact() { chosen } else { self.either(chosen, other, condition.kind) }
            }),
            MachineOp::Bitcast => bitcast(item, dest, args[0]),
            MachineOp::ExtractLanes => {
                item.set_each(dest, |item, lane| self.pick(item, args[0], item.lane(args[1], lane)))
            }
            MachineOp::Offset(stride) => item.set_each(dest, |item, lane| {
                let (pointer, index) = (item.lane(args[0], lane), item.lane(args[1], lane));
                self.offset(pointer, index, args[1].ty, stride)
            }),
            MachineOp::CastFromGeneric { space, or_null } => {
                item.set_each(dest, |item, index| self.cast_from_generic(item.lane(args[0], index), space, or_null));
            }
            _ => {}
        }
    }

    /// What a select gives whose condition is open. If no execution picks an undefined side, the IR is defined, so
    /// the reference can't say more than that it doesn't know.
    fn either(&self, chosen: Lane, other: Lane, condition: LaneKind) -> Lane {
        let (lane, is_undefined) =
            (chosen.or(other, ANY_LANE, condition), |kind: LaneKind| kind.undef_origin().is_some());
        let is_doubtful = is_undefined(lane.kind) && !is_undefined(chosen.kind) && !is_undefined(condition);
        if is_doubtful && self.mode == RunMode::Reference {
            Lane::wholly(ANY_LANE, lane.bits, LaneKind::Unknown)
        } else {
            lane
        }
    }

    /// The kind of a result that the current instruction doesn't define.
    pub(super) fn invalid(&self) -> LaneKind {
        match self.program.language {
            Language::Llvm => LaneKind::Poison(UndefOrigin(self.at)),
            Language::Spirv => LaneKind::Undefined(UndefOrigin(self.at)),
        }
    }

    #[inline]
    pub(super) fn evaluator(
        &self,
        function: LaneFunction,
        mut modifiers: Modifiers,
        result: Scalar,
        args: &[Reg],
    ) -> Evaluator {
        let mut types = [Scalar::BOOL; LaneFunction::MAX_OPERANDS];
        for (ty, arg) in types.iter_mut().zip(args) {
            *ty = arg.ty;
        }
        if self.on_device {
            modifiers.fast_math |= FastMath::FLUSH;
            if self.program.is_shader && function.propagation() != Propagation::Sign {
                modifiers.fast_math |= FastMath::SHADER;
            }
        }
        let context = EvaluationContext {
            invalid: self.invalid(),
            on_device: self.on_device,
            pointer_width: self.program.pointer.width(),
        };
        Evaluator::new(function, modifiers, result, types, context)
    }

    #[inline]
    fn apply(
        &self,
        evaluator: &mut Evaluator,
        function: LaneFunction,
        item: &WorkItem,
        args: &[Reg],
        index: u32,
    ) -> Lane {
        let mut lanes = [Lane::ZERO; LaneFunction::MAX_OPERANDS];
        for (lane, &arg) in lanes.iter_mut().zip(args) {
            *lane = item.lane(arg, index);
        }
        let result = evaluator.apply(&lanes[..args.len().max(1)]);
        if result.is_exact() {
            return result;
        }
        let frozen = lanes.iter().map(|lane| lane.kind).find(|kind| matches!(kind, LaneKind::Frozen(_)));
        let is_settled = |propagation| match propagation {
            Propagation::Xor | Propagation::Subtract | Propagation::Equality if frozen.is_some() => {
                matches!(args, [a, b] if a.index(index) == b.index(index))
            }
            Propagation::Equality => self.memory.has_fixed_comparison(lanes[0], lanes[1], true),
            Propagation::Order { signed: false } => self.memory.has_fixed_comparison(lanes[0], lanes[1], false),
            _ => false,
        };
        match frozen {
            _ if is_settled(function.propagation()) => Lane::exact(result.bits),
            Some(kind) if result.kind == LaneKind::Unspecified => Lane { kind, ..result },
            _ => result,
        }
    }

    fn pick(&self, item: &WorkItem, vector: Reg, index: Lane) -> Lane {
        let lane = if index.bits < vector.len.into() {
            item.lane(vector, index.bits as u32)
        } else {
            Lane::arbitrary(vector.ty, self.invalid())
        };
        if index.is_exact() { lane } else { Lane::wholly(vector.ty, lane.bits, self.tainted(index.kind)) }
    }

    /// The kind of a result that an open index or pointer may have made invalid.
    pub(super) fn tainted(&self, kind: LaneKind) -> LaneKind {
        match (kind, self.program.language) {
            (LaneKind::Poison(_), _) | (LaneKind::Undefined(_), Language::Spirv) => kind,
            _ => LaneKind::Unknown,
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
            LaneKind::Address(object) => {
                let object = &self.memory.objects[object as usize];
                object.contains(pointer, 0) && object.contains(moved, 0) && bytes.unsigned_abs() <= object.size.into()
            }
            LaneKind::Exact => false,
            kind => return Lane::wholly(ty, moved.bits, self.tainted(kind)),
        };
        let is_invalid = (in_bounds && !stays_inside) || (no_unsigned_wrap && bytes < 0);
        if is_invalid { Lane::wholly(ty, moved.bits, self.invalid()) } else { moved }
    }

    fn cast_from_generic(&self, pointer: Lane, space: AddressSpace, or_null: bool) -> Lane {
        let is_there = |object: usize| self.memory.objects[object].space == space;
        match pointer.kind {
            LaneKind::Address(object) if is_there(object as usize) => pointer,
            // A function lies in whichever address space the target has for code.
            LaneKind::Address(object) if !or_null && self.memory.objects[object as usize].routine.is_some() => pointer,
            LaneKind::Address(_) if or_null => Lane::ZERO,
            LaneKind::Address(_) => Lane::wholly(self.program.pointer, pointer.bits, self.invalid()),
            _ if or_null && !self.memory.target(pointer).is_some_and(is_there) => Lane { bits: 0, ..pointer },
            _ => pointer,
        }
    }
}

fn bitcast(item: &mut WorkItem, dest: Reg, value: Reg) {
    let offset = |reg: Reg, index: u32| u64::from(index) * u64::from(reg.ty.width());
    let size = offset(dest, dest.len).max(offset(value, value.len)).div_ceil(8);
    let mut bytes: SmallVec<[MemoryCell; 32]> = SmallVec::from_elem(MemoryCell::input(0), size as usize);
    for index in 0..value.len {
        cells::write(&mut bytes, offset(value, index), value.ty, item.lane(value, index));
    }
    item.set_each(dest, |_, index| cells::read(&bytes, offset(dest, index), dest.ty));
}
