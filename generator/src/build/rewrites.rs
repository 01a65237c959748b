//! Rewrites that keep meaning. Each replaces the next step's result by a synonym, and touches nothing else,
//! so constants that must stay constants and builtin variables are out of their reach.

use super::Builder;
use super::dice::Dice;
use crate::ir::Value;
use crate::ops::Op;
use crate::ops::signature::Binding;
use crate::types::{I32, Type};

impl Builder<'_> {
    pub(super) fn rewrite(&mut self, mut value: Value) -> Value {
        for step in std::mem::take(&mut self.rewrites) {
            let ty = &step.types[0];
            if self.module[value].ty != *ty {
                continue;
            }
            let mut dice = Dice::new(&step);
            value = match step.op.op().stem {
                "through-composite" => {
                    let index = dice.below(2) as u32;
                    let whole = self.zero(&dice.choose(&[Type::structure([ty.clone(), ty.clone()]), ty.array(2)]));
                    let whole = self.insert(whole, index, value);
                    self.extract(whole, index)
                }
                "through-memory" => {
                    let slot = self.alloca(ty);
                    self.store(slot, value);
                    self.load(slot)
                }
                "through-call" => self.outline(&["noinline"], |this| this.capture(value)),
                "dead-branch" => {
                    let (never, other) = (self.never(), self.constant(ty, dice.below(128) as u64));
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
    pub(super) fn lanes_of_rewrite(&self, op: &Op, binding: &Binding) -> Option<(u8, u32)> {
        let result = op.signature.result(binding).filter(|_| !self.rewrites.is_empty() && op.has("lanewise"))?;
        let step = self.rewrites.iter().find(|step| step.op.op().stem == "through-lane" && step.types[0] == result)?;
        let mut dice = Dice::new(step);
        let lanes = dice.choose(&[2, 3, 4]);
        (!op.has("inexact")).then(|| (lanes, dice.below(lanes.into()) as u32))
    }

    /// A condition that is false in every launch, which no compiler can know.
    pub(super) fn never(&mut self) -> Value {
        let id = self.work_item();
        let id = self.resize(id, I32.bits());
        self.binary_with("icmp.ugt", id, 1000)
    }
}
