//! Rewrites of control flow, after which every run still takes the same instructions in the same order.

use kernelsmith_interpreter::raw::{TypeKind, Value};
use rand::Rng;

use super::Rewriter;
use super::sites::{is_convergence_token, places_in};

impl<'m> Rewriter<'m, '_> {
    pub(super) fn split_block(&mut self) -> Option<()> {
        let place = self.pick(&self.sites.places())?;
        let (_, rest) = self.build.split_before(place);
        self.build.branch(rest);
        Some(())
    }

    /// LLVM takes blocks in any order, and SPIR-V wants each after its dominators.
    pub(super) fn move_block(&mut self) -> Option<()> {
        let blocks = self.pick(&self.sites.functions.clone())?.blocks();
        let (block, other) = (self.pick(&blocks[1..])?, self.pick(&blocks)?);
        (block != other).then(|| self.build.place_after(block, other))
    }

    /// Adds a branch or a switch to a block that never runs, which goes on, returns or is unreachable.
    pub(super) fn dead_branch(&mut self) -> Option<()> {
        let place = self.pick(&self.sites.places())?;
        let result = self.build.function_of(place).value_type()?.parts()[0];
        self.build.move_before(place);
        let zero = self.opaque_zero(self.build.int_type(32));
        let (head, rest) = self.build.split_before(place);
        let dead = self.build.new_block_after(head);
        let case = |number, block| (self.build.number(number), block);
        match self.rng.random_range(0..4) {
            0 => self.build.switch(zero, dead, &[case(0, rest), case(1, rest)]),
            1 => self.build.switch(zero, rest, &[case(1, dead), case(7, dead)]),
            _ => self.build.branch_if(self.build.is_nonzero(zero), dead, rest),
        };
        self.build.move_to_end(dead);
        match self.rng.random_range(0..3) {
            0 if result.kind() == TypeKind::LLVMVoidTypeKind => self.build.ret(None),
            0 if self.sites.is_data(result) => self.build.ret(Some(self.build.zero(result))),
            1 => self.build.unreachable(),
            _ => self.build.branch(rest),
        };
        Some(())
    }

    /// Makes some instructions of a block the body of a loop that runs once.
    pub(super) fn loop_once(&mut self) -> Option<()> {
        let first = self.pick(&self.sites.places())?;
        // A loop needs a token of its own wherever there are tokens, and in a shader.
        let mut instructions = self.build.function_of(first).blocks().into_iter().flat_map(Value::instructions);
        if self.sites.is_shader || instructions.any(is_convergence_token) {
            return None;
        }
        let later = places_in(self.build.block_of(first)).into_iter().skip_while(|&it| it != first).skip(1);
        let after = self.pick(&later.collect::<Vec<_>>())?;
        let (_, rest) = self.build.split_before(first);
        self.build.branch(rest);
        self.build.move_before(after);
        let again = self.opaque_false();
        let (body, rest) = self.build.split_before(after);
        self.build.branch_if(again, body, rest);
        Some(())
    }
}
