//! Steps on vectors and aggregates whose indices must be constants.

use super::ProgramBuilder;
use crate::input::Step;
use crate::ir::{Definition, ValueId};
use crate::keywords::PlainOpcode;
use crate::ops::{BuildRule, OpRow};
use crate::types::{I32, IrType};

/// A step has four operands, and those repeated are enough to tell the members apart.
const DISTINCT_MEMBERS: u32 = 4;

impl ProgramBuilder<'_> {
    /// `mask` has the lane that each result lane comes from, or none for poison.
    pub(super) fn shuffle_by(&mut self, left: ValueId, right: ValueId, mask: &[Option<usize>]) -> ValueId {
        let lanes = Some(mask.len() as u8);
        let mask = mask.iter().map(|lane| match lane {
            Some(lane) => self.integer(&I32, *lane as u128),
            None => self.poison(&I32),
        });
        let mask = mask.collect();
        let mask = self.composite(&I32.with_lanes(lanes), mask);
        self.plain(PlainOpcode::ShuffleVector, self.ty(left).with_lanes(lanes), &[left, right, mask])
    }

    pub(super) fn shuffle(&mut self, step: &Step) {
        let [ty, resized] = &step.types;
        let lanes = ty.lanes().expect("a vector");
        let single = self.choices.flip();
        let left = self.operand(ty);
        let right = if single { self.poison(ty) } else { self.operand(ty) };
        let sources = usize::from(lanes) * if single { 1 } else { 2 };
        let mask: Vec<_> = (0..resized.lanes().unwrap_or(lanes).into())
            .map(|lane| Some((lane + 1 + self.choices.below(sources)) % sources))
            .collect();
        let result = self.shuffle_by(left, right, &mask);
        self.define(result);
    }

    pub(super) fn splat(&mut self, scalar: ValueId, lanes: u8) -> ValueId {
        let undefined = self.poison(&self.ty(scalar).with_lanes(Some(lanes)));
        let first = self.insert(undefined, 0, scalar);
        self.shuffle_by(first, undefined, &vec![Some(0); lanes.into()])
    }

    /// Builds on poison or undef: all members, or one lane that is then the only one read.
    pub(super) fn build_composite(&mut self, op: &OpRow, ty: &IrType) {
        let count = ty.lanes().map_or(ty.member_count(), u32::from);
        let start = if self.choices.flip() { Definition::Undef } else { Definition::Poison };
        let start = if count == 0 { self.zero(ty) } else { self.add_value(ty.clone(), start) };
        let result = match op.rule() {
            Some(BuildRule::Splat) => {
                let scalar = self.operand(ty.element());
                self.splat(scalar, count as u8)
            }
            Some(BuildRule::UnusedLanes) => {
                let (from, to) = (self.choices.below(count as usize), self.choices.below(count as usize));
                let mask: Vec<_> = (0..count as usize).map(|lane| (lane == to).then_some(from)).collect();
                let vector = self.operand(ty);
                let moved = self.shuffle_by(vector, start, &mask);
                self.extract(moved, to as u32)
            }
            _ => {
                let mut members: Vec<ValueId> = Vec::new();
                (0..count).fold(start, |composite, index| {
                    let repeats = index >= DISTINCT_MEMBERS && ty.member(index) == ty.member(index - DISTINCT_MEMBERS);
                    members.push(if repeats {
                        members[(index - DISTINCT_MEMBERS) as usize]
                    } else {
                        self.operand(ty.member(index))
                    });
                    self.insert(composite, index, members[index as usize])
                })
            }
        };
        self.define(result);
    }

    pub(super) fn access_member(&mut self, op: &OpRow, ty: &IrType) {
        if ty.member_count() == 0 {
            return;
        }
        let (aggregate, index) = (self.operand(ty), self.choices.below(ty.member_count() as usize) as u32);
        let result = if op.is(BuildRule::Extractvalue) {
            self.extract(aggregate, index)
        } else {
            let member = self.operand(ty.member(index));
            self.insert(aggregate, index, member)
        };
        self.define(result);
    }
}
