//! Jumps out of regions, and blocks and branches that belong to none.

use super::ProgramBuilder;
use super::region::RegionKind;
use crate::ir::{BlockId, Operation, ValueId};
use crate::ops::{BuildRule, OpRow, RowAttribute};
use crate::types::{I32, IrType};

impl ProgramBuilder<'_> {
    /// The region that a jump leaves, if there is one and work-items need not meet in it again.
    fn jump_target(&mut self, jump: &OpRow) -> Option<usize> {
        let function = self.regions.iter().rposition(|region| matches!(region.kind, RegionKind::Function { .. }))?;
        let mut inside = (function + 1..self.regions.len()).rev();
        let target = match jump.rule() {
            Some(BuildRule::Return) => function,
            Some(BuildRule::Goto) if inside.len() == 0 => return None,
            Some(BuildRule::Goto) => function + 1 + self.choices.below(inside.len()),
            _ => inside.find(|&index| match &self.regions[index].kind {
                RegionKind::Choice { cases, .. } => jump.is(BuildRule::Break) && !cases.is_empty(),
                _ => true,
            })?,
        };
        let crossed = &mut self.regions[target..];
        if self.options.work_items() > 1
            && crossed.iter().any(|region| region.synchronized && matches!(region.kind, RegionKind::Loop(_)))
        {
            return None;
        }
        crossed.iter_mut().for_each(|region| region.divergent = true);
        Some(target)
    }

    /// A conditional jump or, for an `arm` row, one that ends the innermost if.
    pub(super) fn jump_out(&mut self, op: &OpRow) {
        let ends_if = op.has(RowAttribute::Arm)
            && matches!(&self.region().kind, RegionKind::Choice { cases, .. } if cases.is_empty());
        let Some(target) = self.jump_target(op) else {
            if ends_if {
                self.close_region();
            }
            return;
        };
        let (condition, rest) = (!ends_if).then(|| (self.condition(), self.new_block("rest"))).unzip();
        if op.is(BuildRule::Return) {
            if let Some((condition, rest)) = condition.zip(rest) {
                let early = self.new_block("return");
                self.jump_if(op, condition, early, rest);
                self.enter(early);
            }
            let scope = if ends_if { self.region().scope } else { self.pool.len() };
            self.return_from(target, scope);
        } else {
            let block = self.leave_to(target, op.is(BuildRule::Continue), ends_if);
            match condition.zip(rest) {
                Some((condition, rest)) => self.jump_if(op, condition, block, rest),
                None => self.branch(block),
            };
        }
        match rest {
            Some(rest) => self.enter(rest),
            None => self.join_region(),
        }
    }

    /// A conditional branch or, for a `switched` row, what the optimizer leaves of a switch whose arm only jumps.
    fn jump_if(&mut self, op: &OpRow, condition: ValueId, target: BlockId, rest: BlockId) -> ValueId {
        if !op.has(RowAttribute::Switched) {
            return self.branch_if(condition, target, rest);
        }
        let operands = [self.resize(condition, I32.bits()), self.integer(&I32, 1)];
        self.terminate(Operation::Switch(vec![rest, target]), &operands)
    }

    /// A block that no run reaches: behind a condition that never holds, or with no edge into it at all.
    pub(super) fn unreachable(&mut self, op: &OpRow, ty: &IrType) {
        let values = [(); 2].map(|()| self.optional_operand(ty));
        let (head, dead, rest) = (self.block, self.new_block("dead"), self.new_block("rest"));
        if let [Some(live), Some(other)] = values {
            self.branch(rest);
            self.enter(dead);
            self.branch(rest);
            let phi = self.phi(rest, &[(head, live), (dead, other)]);
            return self.define(phi);
        }
        let never = self.never();
        self.branch_if(never, dead, rest);
        self.enter(dead);
        if op.has(RowAttribute::Trap) {
            self.intrinsic("llvm.trap", &[], IrType::Void, &[]);
        }
        self.terminate(Operation::Unreachable, &[]);
        self.enter(rest);
    }

    pub(super) fn branch_to_same_target(&mut self) {
        let (condition, rest) = (self.condition(), self.new_block("rest"));
        self.branch_if(condition, rest, rest);
        self.enter(rest);
    }
}
