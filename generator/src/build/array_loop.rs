//! A loop over arrays, which is what unrolling and vectorization work on. Other loops index nothing by their counter.

use super::ProgramBuilder;
use crate::ir::{Metadata, Operation, ValueId};
use crate::keywords::{FloatCondition, InstructionFlags, IntCondition, PlainOpcode};
use crate::ops::{OpRow, RowAttribute};
use crate::types::{I32, IrType};

/// Enough for two rounds of a vectorized loop, or for one and a remainder.
const MAX_TRIPS: u32 = 8;

/// What `#pragma clang loop` and `#pragma unroll` ask for.
const HINTS: [Option<(&str, u128)>; 5] = [
    None,
    Some(("llvm.loop.vectorize.width", 4)),
    Some(("llvm.loop.vectorize.width", 2)),
    Some(("llvm.loop.interleave.count", 2)),
    Some(("llvm.loop.unroll.count", 2)),
];

/// Instructions, and intrinsics with the number of their operands.
type Operations = ([PlainOpcode; 3], [(&'static str, usize); 3]);
const INTEGER_OPERATIONS: Operations = (
    [PlainOpcode::Add, PlainOpcode::Mul, PlainOpcode::Xor],
    [("llvm.smax", 2), ("llvm.umin", 2), ("llvm.uadd.sat", 2)],
);
const FLOAT_OPERATIONS: Operations =
    ([PlainOpcode::FAdd, PlainOpcode::FMul, PlainOpcode::FSub], [("llvm.fma", 3), ("llvm.fabs", 1), ("llvm.floor", 1)]);

impl ProgramBuilder<'_> {
    /// Combines neighbouring elements of one array, and stores the results to another or, for `reduce`, sums them.
    pub(super) fn array_loop(&mut self, op: &OpRow, ty: &IrType) {
        let (stride, hint) = (self.choices.choose(&[1, 2, 3]), self.choices.choose(&HINTS));
        let [source, target] = [stride, 1].map(|each| self.output_slot(&ty.array(MAX_TRIPS * each)));
        let (other, trips) = (self.operand(ty), self.hidden_trips());
        let (head, body, rest) = (self.block, self.new_block("loop"), self.new_block("rest"));
        self.branch(body);
        self.enter(body);
        let zero = self.size(0);
        let counter = self.emit(self.size_type(), Operation::Phi(vec![head]), &[zero]);
        let sum = op.has(RowAttribute::Reduce).then(|| self.emit(ty.clone(), Operation::Phi(vec![head]), &[other]));

        let first = self.binary_with(PlainOpcode::Mul, counter, stride.into());
        let [left, right] = [0, stride - 1].map(|offset| {
            let index = self.binary_with(PlainOpcode::Add, first, offset.into());
            let element = self.element_at(source, index);
            self.load(element)
        });
        let mut result = self.combine(left, if stride > 1 { right } else { other });
        if let Some(sum) = sum {
            result = self.combine(sum, result);
            self.add_incoming(sum, result);
        } else if self.choices.flip() {
            let (is_less, element) = (self.less_than(left, other), self.element_at(target, counter));
            self.when(is_less, |this| this.store(element, result));
        } else {
            let element = self.element_at(target, counter);
            self.store(element, result);
        }

        let next = self.binary_with(PlainOpcode::Add, counter, 1);
        self.add_incoming(counter, next);
        let goes_on = self.binary(PlainOpcode::ICmp(IntCondition::Ult), next, trips);
        let latch = self.branch_if(goes_on, body, rest);
        if let Some((name, count)) = hint {
            let hint = Metadata::Node(vec![Metadata::Text(name.into()), Metadata::Constant(self.integer(&I32, count))]);
            self.edit(latch).metadata.push(("llvm.loop", Metadata::LoopId(hint.into())));
        }
        self.enter(rest);
        if sum.is_some() {
            self.define(result);
        }
    }

    /// A number of trips whose bound the optimizer does not know, or it would unroll the whole loop.
    fn hidden_trips(&mut self) -> ValueId {
        let (last, variable) = (self.index_below(MAX_TRIPS), self.alloca(&self.size_type()));
        let last = self.resize(last, self.target().pointer_bits);
        let trips = self.binary_with(PlainOpcode::Add, last, 1);
        self.store(variable, trips);
        let trips = self.load(variable);
        self.edit(trips).flags = InstructionFlags::VOLATILE;
        trips
    }

    fn less_than(&mut self, left: ValueId, right: ValueId) -> ValueId {
        let is_float = self.ty(left).is_float();
        let less = if is_float { PlainOpcode::FCmp(FloatCondition::Olt) } else { PlainOpcode::ICmp(IntCondition::Slt) };
        self.binary(less, left, right)
    }

    /// An operation that is defined for any two operands, and exact.
    fn combine(&mut self, left: ValueId, right: ValueId) -> ValueId {
        let ty = self.ty(left);
        let (opcodes, intrinsics) = if ty.is_float() { FLOAT_OPERATIONS } else { INTEGER_OPERATIONS };
        if self.choices.flip() {
            let (name, count) = self.choices.choose(&intrinsics);
            return self.intrinsic(name, std::slice::from_ref(&ty), ty.clone(), &[right, left, left][..count]);
        }
        let opcode = self.choices.choose(&opcodes);
        self.binary(opcode, left, right)
    }
}
