//! Steps on vectors and aggregates whose indices must be constants.

use super::Builder;
use crate::Step;
use crate::ir::{Definition, Value};
use crate::ops::Op;
use crate::types::{I32, Type};

impl Builder<'_> {
    /// `mask` has the lane that each result lane comes from, or none for poison.
    fn shuffle_by(&mut self, left: Value, right: Value, mask: &[Option<usize>]) -> Value {
        let lanes = Some(mask.len() as u8);
        let mask = mask.iter().map(|lane| match lane {
            Some(lane) => self.integer(&I32, *lane as u128),
            None => self.poison(&I32),
        });
        let mask = mask.collect();
        let mask = self.composite(&I32.with_lanes(lanes), mask);
        self.plain("shufflevector", self.ty(left).with_lanes(lanes), &[left, right, mask])
    }

    pub(super) fn shuffle(&mut self, step: &Step) {
        let [ty, resized] = &step.types;
        let lanes = ty.lanes().expect("a vector");
        let single = self.dice.flip();
        let left = self.operand(ty);
        let right = if single { self.poison(ty) } else { self.operand(ty) };
        let sources = usize::from(lanes) * if single { 1 } else { 2 };
        let mask: Vec<_> = (0..resized.lanes().unwrap_or(lanes).into())
            .map(|lane| Some((lane + 1 + self.dice.below(sources)) % sources))
            .collect();
        let result = self.shuffle_by(left, right, &mask);
        self.define(result);
    }

    pub(super) fn splat(&mut self, scalar: Value, lanes: u8) -> Value {
        let undefined = self.poison(&self.ty(scalar).with_lanes(Some(lanes)));
        let first = self.insert(undefined, 0, scalar);
        self.shuffle_by(first, undefined, &vec![Some(0); lanes.into()])
    }

    /// Builds on poison or undef: all members, or one lane that is then the only one read.
    pub(super) fn build_composite(&mut self, op: &Op, ty: &Type) {
        let count = ty.lanes().map_or(ty.member_count(), u32::from);
        let start = if self.dice.flip() { Definition::Undef } else { Definition::Poison };
        let start = if count == 0 { self.zero(ty) } else { self.add_value(ty.clone(), start) };
        let result = match op.stem {
            "splat" => {
                let scalar = self.operand(ty.element());
                self.splat(scalar, count as u8)
            }
            "unused-lanes" => {
                let (from, to) = (self.dice.below(count as usize), self.dice.below(count as usize));
                let mask: Vec<_> = (0..count as usize).map(|lane| (lane == to).then_some(from)).collect();
                let vector = self.operand(ty);
                let moved = self.shuffle_by(vector, start, &mask);
                self.extract(moved, to as u32)
            }
            _ => {
                // Four operands, repeated, are enough to tell the members apart.
                let mut members: Vec<Value> = Vec::new();
                (0..count).fold(start, |composite, index| {
                    let repeats = index >= 4 && ty.member(index) == ty.member(index - 4);
                    members.push(if repeats { members[index as usize - 4] } else { self.operand(ty.member(index)) });
                    self.insert(composite, index, members[index as usize])
                })
            }
        };
        self.define(result);
    }

    pub(super) fn access_member(&mut self, op: &Op, ty: &Type) {
        if ty.member_count() == 0 {
            return;
        }
        let (aggregate, index) = (self.operand(ty), self.dice.below(ty.member_count() as usize) as u32);
        let result = if op.stem == "extractvalue" {
            self.extract(aggregate, index)
        } else {
            let member = self.operand(ty.member(index));
            self.insert(aggregate, index, member)
        };
        self.define(result);
    }
}
