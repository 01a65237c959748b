//! What the checks of a safer language leave in its IR: null pointers, and traps.

use super::ProgramBuilder;
use crate::input::Step;
use crate::ir::Operation;
use crate::keywords::{InstructionFlags, IntCondition, PlainOpcode};
use crate::ops::{BuildRule, OpRow};
use crate::types::{BOOL, I8, IrType};

impl ProgramBuilder<'_> {
    /// Loads through a pointer that may be null, after testing it.
    pub(super) fn nullable(&mut self, op: &OpRow, ty: &IrType) {
        let pointer_type = ty.pointer(op.space.expect("the loader checked it"));
        let (object, condition, default) = (self.operand(&pointer_type), self.operand(&BOOL), self.operand(ty));
        let null = self.zero(&pointer_type);
        let pointer = match op.is(BuildRule::NullPhi) {
            true => self.if_else(condition, |_| object, null),
            false => self.select(condition, object, null),
        };
        let is_set = self.binary(PlainOpcode::ICmp(IntCondition::Ne), pointer, null);
        let value = self.if_else(is_set, |this| this.load(pointer), default);
        self.define(value);
    }

    /// An access to null that no run reaches, as one that is meant to fault, or that inlining has left behind.
    pub(super) fn null_access(&mut self, op: &OpRow, ty: &IrType) {
        let null = self.zero(&ty.pointer(op.space.expect("the loader checked it")));
        let (value, never) = (self.operand(ty), self.never());
        let flags = self.choices.choose(&[InstructionFlags::VOLATILE, InstructionFlags::empty()]);
        let is_store = self.choices.flip();
        let access = |this: &mut Self| {
            let result = if is_store {
                this.store(null, value);
                value
            } else {
                this.load(null)
            };
            let access = this.latest_instruction();
            this.edit(access).flags = flags;
            result
        };
        let result = self.if_else(never, access, value);
        self.define(result);
    }

    /// Traps if the row's two operands are equal.
    pub(super) fn trap(&mut self, step: &Step) {
        let operands = self.row_operands(step);
        let fails = self.binary(PlainOpcode::ICmp(IntCondition::Eq), operands[0], operands[1]);
        let (failed, rest) = (self.new_block("trap"), self.new_block("rest"));
        self.branch_if(fails, failed, rest);
        self.enter(failed);
        let check = self.integer(&I8, 1);
        let (name, arguments) = self.choices.choose(&[("llvm.trap", None), ("llvm.ubsantrap", Some(check))]);
        self.intrinsic(name, &[], IrType::Void, arguments.as_slice());
        // Unoptimized code goes on after a trap, and so does Julia's.
        _ = if self.choices.flip() { self.branch(rest) } else { self.terminate(Operation::Unreachable, &[]) };
        self.enter(rest);
    }
}
