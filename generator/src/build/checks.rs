//! What the checks of a safer language leave in its IR: null pointers, tests of address spaces, and traps.

use super::ProgramBuilder;
use crate::input::Step;
use crate::ir::Operation;
use crate::keywords::{InstructionFlags, IntCondition, PlainOpcode};
use crate::ops::{BuildRule, OpRow, RowAttribute};
use crate::types::{AddrSpace, BOOL, I8, IrType};

impl ProgramBuilder<'_> {
    /// Loads through a pointer that may be null, after testing it.
    pub(super) fn nullable(&mut self, op: &OpRow, ty: &IrType) {
        let pointer_type = ty.pointer(op.space.expect("the loader checked it"));
        let (object, condition, default) = (self.operand(&pointer_type), self.operand(&BOOL), self.operand(ty));
        let null = self.zero(&pointer_type);
        let pointer = match op.rule() {
            Some(BuildRule::NullPhi) => self.if_else(condition, |_| object, null),
            Some(BuildRule::NullReturn) => self.outline(&["noinline"], |this| {
                let (missing, found) = (this.new_block("missing"), this.new_block("found"));
                this.branch_if(condition, found, missing);
                this.enter(missing);
                this.terminate(Operation::Return, &[null]);
                this.enter(found);
                let first = this.size(0);
                this.gep(ty.clone(), object, &[first], ty)
            }),
            _ => self.select(condition, object, null),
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

    /// A generic pointer cast to a space that its object is not in, where no run gets. That is what inlining leaves of
    /// a function that asks which space a pointer is in.
    pub(super) fn wrong_cast(&mut self, op: &OpRow, ty: &IrType) {
        let home = op.space.expect("the loader checked it");
        let others = [AddrSpace::Global, AddrSpace::Local, AddrSpace::Private].into_iter().filter(|&it| it != home);
        let other = self.choices.choose(&others.collect::<Vec<_>>());
        let (object, value, never) = (self.operand(&ty.pointer(home)), self.operand(ty), self.never());
        let generic = self.cast_to(object, AddrSpace::Generic);
        let access = |this: &mut Self| {
            let stray = this.cast_to(generic, other);
            let loaded = this.load(stray);
            // Otherwise the optimizer could move the load, and with it the cast, to where a run does get.
            this.edit(loaded).flags = InstructionFlags::VOLATILE;
            loaded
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
        let resumes = step.op.op().has(RowAttribute::Resumable);
        let (name, arguments) = if resumes { ("llvm.debugtrap", None) } else { (name, arguments) };
        self.intrinsic(name, &[], IrType::Void, arguments.as_slice());
        // Unoptimized code goes on after a trap, and so does Julia's.
        _ = if resumes || self.choices.flip() {
            self.branch(rest)
        } else {
            self.terminate(Operation::Unreachable, &[])
        };
        self.enter(rest);
    }
}
