//! Rewrites that keep meaning. Each replaces the next step's result by a synonym, and touches nothing else,
//! so constants that must stay constants and builtin variables are out of their reach.

use super::ProgramBuilder;
use super::choices::StepChoices;
use super::constants::CONSTANT_CODES;
use crate::ir::ValueId;
use crate::keywords::{IntCondition, PlainOpcode};
use crate::ops::{OpRow, RewriteRule, RowAction, RowAttribute, TypeArguments};
use crate::types::{I32, IrType};

/// No launch has nearly this many work-items.
const UNREACHED_WORK_ITEM: u128 = 1000;

impl ProgramBuilder<'_> {
    pub(super) fn rewrite(&mut self, mut value: ValueId) -> ValueId {
        for step in std::mem::take(&mut self.rewrites) {
            let ty = &step.types[0];
            if self.module[value].ty != *ty {
                continue;
            }
            let mut choices = StepChoices::new(&step);
            value = match step.op.op().action {
                RowAction::Rewrite(RewriteRule::ThroughComposite) => {
                    let index = choices.below(2) as u32;
                    let whole = self.zero(&choices.choose(&[IrType::structure([ty.clone(), ty.clone()]), ty.array(2)]));
                    let whole = self.insert(whole, index, value);
                    self.extract(whole, index)
                }
                RowAction::Rewrite(RewriteRule::ThroughMemory) => {
                    let slot = self.alloca(ty);
                    self.store(slot, value);
                    self.load(slot)
                }
                RowAction::Rewrite(RewriteRule::ThroughCall) => self.outline(&["noinline"], |this| this.capture(value)),
                RowAction::Rewrite(RewriteRule::DeadBranch) => {
                    let (never, other) = (self.never(), self.constant(ty, choices.below(CONSTANT_CODES) as u64));
                    let (head, dead, rest) = (self.block, self.new_block("dead"), self.new_block("rest"));
                    self.branch_if(never, dead, rest);
                    self.enter(dead);
                    self.branch(rest);
                    self.phi(rest, &[(head, value), (dead, other)])
                }
                _ => value,
            };
        }
        value
    }

    /// The number of lanes and the lane to use, if a `through-lane` rewrite applies to this row.
    pub(super) fn lanes_of_rewrite(&self, op: &OpRow, type_arguments: &TypeArguments) -> Option<(u8, u32)> {
        let result = op
            .signature
            .result(type_arguments)
            .filter(|_| !self.rewrites.is_empty() && op.has(RowAttribute::Lanewise))?;
        let step = self.rewrites.iter().find(|step| {
            step.op.op().action == RowAction::Rewrite(RewriteRule::ThroughLane) && step.types[0] == result
        })?;
        let mut choices = StepChoices::new(step);
        let lanes = choices.choose(&[2, 3, 4]);
        (!op.has(RowAttribute::Inexact)).then(|| (lanes, choices.below(lanes.into()) as u32))
    }

    /// A condition that is false in every launch, which no compiler can know.
    pub(super) fn never(&mut self) -> ValueId {
        let id = self.work_item();
        let id = self.resize(id, I32.bits());
        self.binary_with(PlainOpcode::ICmp(IntCondition::Ugt), id, UNREACHED_WORK_ITEM)
    }
}
