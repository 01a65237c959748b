//! Rewrites that bring a value to its use in a roundabout way.

use kernelsmith_interpreter::raw::{Ty, Value};
use rand::Rng;

use super::Rewriter;
use super::sites::{GENERIC_SPACE, Use, everyday_type};
use crate::tables::computes;

/// Constant memory is the one space of OpenCL's that a generic pointer can't lead to.
const CONSTANT_SPACE: u32 = 2;
/// An outlined function has at most so many instructions.
const MAX_OUTLINED: usize = 6;

impl<'m> Rewriter<'m, '_> {
    pub(super) fn through_lane(&mut self, Use { value, .. }: Use<'m>) -> Option<Value<'m>> {
        everyday_type(value.ty()).filter(|ty| ty.lanes.is_none() && !value.is_constant())?;
        let lanes = self.pick(self.sites.vector_lengths())?;
        let index = match self.rng.random() {
            true => self.build.number(self.rng.random_range(0..lanes)),
            false => self.opaque_zero(self.build.int_type(32)),
        };
        let vector = self.blank(self.build.vector_type(value.ty(), lanes));
        Some(self.build.extract_lane(self.build.insert_lane(vector, value, index), index))
    }

    pub(super) fn through_composite(&mut self, Use { value, .. }: Use<'m>) -> Option<Value<'m>> {
        let (ty, number) = (Some(value.ty()).filter(|_| !value.is_constant())?, self.build.int_type(32));
        let build = &self.build;
        let shapes =
            [(build.pair_type([ty, number]), 0), (build.pair_type([number, ty]), 1), (build.array_type(ty, 2), 1)];
        let (whole, index) = self.pick(&shapes)?;
        let blank = self.blank(whole);
        Some(self.build.extract_member(self.build.insert_member(blank, value, index), index))
    }

    pub(super) fn through_memory(&mut self, Use { value, .. }: Use<'m>) -> Option<Value<'m>> {
        let variable = self.build.variable(value.ty());
        self.build.store(variable, value, false);
        Some(self.build.load(value.ty(), variable, false))
    }

    pub(super) fn through_call(&mut self, Use { user, value, .. }: Use<'m>) -> Option<Value<'m>> {
        let function = self.build.begin_function(c"identity", value.ty(), &[value.ty()]);
        self.build.ret(function.parameters().pop());
        Some(self.call_from(user, function, &[value]))
    }

    pub(super) fn through_select(&mut self, Use { value, .. }: Use<'m>) -> Option<Value<'m>> {
        Some(self.build.select(self.opaque_false(), self.build.zero(value.ty()), value))
    }

    pub(super) fn through_phi(&mut self, Use { user, value, .. }: Use<'m>) -> Option<Value<'m>> {
        let never = self.opaque_false();
        let (head, rest) = self.build.split_before(user);
        let dead = self.build.new_block_after(head);
        self.build.branch_if(never, dead, rest);
        self.build.move_to_end(dead);
        self.build.branch(rest);
        self.build.move_to_start(rest);
        let other = self.blank(value.ty());
        Some(self.build.phi(value.ty(), &[(head, value), (dead, other)]))
    }

    pub(super) fn through_generic(&mut self, Use { value, .. }: Use<'m>) -> Option<Value<'m>> {
        value.ty().address_space().filter(|&space| space != GENERIC_SPACE && space != CONSTANT_SPACE)?;
        let generic = self.build.cast_space(value, self.build.pointer_type(GENERIC_SPACE));
        Some(self.build.cast_space(generic, value.ty()))
    }

    /// Moves the instructions that compute an operand into a function of their own.
    pub(super) fn outline(&mut self) -> Option<()> {
        let uses: Vec<Use> = self.sites.uses().into_iter().filter(|site| self.can_move(site.value)).collect();
        let Use { user, index, value } = self.pick(&uses)?;
        // Each instruction comes after its users. Code that nothing reaches may have no such order, and stays.
        let (mut moved, block) = (vec![value], self.build.block_of(value));
        let earlier: Vec<Value> = block.instructions().take_while(|&it| it != value).collect();
        for instruction in earlier.into_iter().rev() {
            let is_needed = moved.iter().any(|it| it.operands().any(|operand| operand == instruction));
            if is_needed && moved.len() < MAX_OUTLINED && self.can_move(instruction) {
                moved.push(instruction);
            }
        }
        let mut arguments: Vec<Value> = Vec::new();
        for (position, instruction) in moved.iter().enumerate() {
            for operand in instruction.operands().filter(|it| !it.is_constant()) {
                if moved[..=position].contains(&operand) {
                    return None;
                }
                arguments.extend(Some(operand).filter(|it| !moved.contains(it) && !arguments.contains(it)));
            }
        }

        let types: Vec<_> = arguments.iter().map(|it| it.ty()).collect();
        let function = self.build.begin_function(c"outlined", value.ty(), &types);
        let mut inside: Vec<(Value, Value)> = arguments.iter().copied().zip(function.parameters()).collect();
        for &instruction in moved.iter().rev() {
            let copy = self.build.copy(instruction);
            for (operand, index) in instruction.operands().zip(0..) {
                let known = inside.iter().find(|(outside, _)| *outside == operand);
                known.inspect(|(_, inside)| self.build.set_operand(copy, index, *inside));
            }
            inside.push((instruction, copy));
        }
        self.build.ret(inside.last().map(|&(_, result)| result));
        let call = self.call_from(user, function, &arguments);
        self.build.set_operand(user, index, call);
        moved.into_iter().for_each(|instruction| self.build.erase_if_unused(instruction));
        Some(())
    }

    fn can_move(&self, instruction: Value<'m>) -> bool {
        let mut uses = instruction.operands().zip(0..).map(|(value, index)| Use { user: instruction, index, value });
        computes(instruction)
            && self.sites.is_data(instruction.ty())
            && uses.all(|site| site.value.is_constant() || self.sites.is_free(site))
    }

    /// Calls a new function just before `user`. Half of them stay calls at O2.
    pub(super) fn call_from(&mut self, user: Value<'m>, function: Value<'m>, arguments: &[Value<'m>]) -> Value<'m> {
        if self.rng.random() {
            self.build.add_attribute(function, "noinline");
        }
        self.build.move_before(user);
        self.build.call(function, arguments)
    }

    /// A value that nothing is going to depend on.
    fn blank(&mut self, ty: Ty<'m>) -> Value<'m> {
        if self.rng.random() { self.build.zero(ty) } else { self.build.poison(ty) }
    }
}
