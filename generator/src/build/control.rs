//! Regions of control flow: if, switch and loops.

use super::ProgramBuilder;
use super::constants::ones;
use super::region::{MAX_REPEATS, MergePoint, OpenLoop, Region, RegionKind};
use crate::input::Step;
use crate::input::operand::{ARGUMENT, LATEST};
use crate::ir::{BlockId, Metadata, Operation, ValueId};
use crate::keywords::{IntCondition, PlainOpcode};
use crate::ops::{BuildRule, OpRow, RowAttribute};
use crate::types::{BOOL, I32, IrType};

/// How deep regions nest, the kernel included. Seeds stay well below this, but arbitrary bytes need a bound.
const MAX_DEPTH: usize = 12;

/// A switch takes no more cases than this, so that a run of `case` steps cannot make it huge.
const MAX_CASES: usize = 16;

/// How many of its earlier values a region avoids when it picks one to leave with. It is one for each arm.
const MAX_AVOIDED_VALUES: usize = MAX_CASES;

/// Most selectors are masked to the smallest case values, or few inputs would take a case.
const SELECTOR_MASK: u128 = 3;

/// One selector in this many has no mask, so that its type's whole range is tested too.
const UNMASKED_SELECTOR_RARITY: usize = 4;

/// One arm in this many has two cases, so that two edges lead to one block.
const SHARED_ARM_RARITY: usize = 4;

/// An arm skips fewer than this many of the favourite case values, so that cases are not always dense or in order.
const SKIPPED_CASE_VALUES: usize = 4;

/// A loop runs at most this often, which carries a value round it several times and leaves room for inner loops.
const MAX_TRIPS: u32 = 4;

impl ProgramBuilder<'_> {
    pub(super) fn region(&mut self) -> &mut Region {
        self.regions.last_mut().expect("the kernel is a region")
    }

    pub(super) fn can_nest(&self) -> bool {
        self.regions.len() < MAX_DEPTH
    }

    pub(super) fn push_region(&mut self, kind: RegionKind, head: BlockId, ty: &IrType, trips: u32, divergent: bool) {
        let (choices, scope, repeats) = (self.choices.clone(), self.pool.len(), self.region().repeats * trips);
        self.regions.push(Region {
            kind,
            head,
            ty: ty.clone(),
            choices,
            scope,
            repeats,
            divergent,
            ..Region::kernel(head)
        });
    }

    /// Claims that all work-items get here together, if they do. No later jump may then part them in a loop.
    pub(super) fn synchronize(&mut self) -> bool {
        let uniform = self.options.work_items() == 1 || !self.regions.iter().any(|region| region.divergent);
        if uniform {
            self.regions.iter_mut().for_each(|region| region.synchronized = true);
        }
        uniform
    }

    pub(super) fn optional_operand(&mut self, ty: &IrType) -> Option<ValueId> {
        (*ty != IrType::Void).then(|| self.operand(ty))
    }

    /// The value that leaves the region from here: the latest of its type.
    pub(super) fn leaving_value(&mut self, region: usize) -> Option<ValueId> {
        let ty = Some(self.regions[region].ty.clone()).filter(|ty| *ty != IrType::Void)?;
        std::mem::swap(&mut self.choices, &mut self.regions[region].choices);
        self.choices.picked.truncate(MAX_AVOIDED_VALUES);
        let value = self.operand_by_code(&ty, LATEST);
        std::mem::swap(&mut self.choices, &mut self.regions[region].choices);
        Some(value)
    }

    fn merge_point(&mut self, name: &'static str, first: Option<ValueId>) -> MergePoint {
        MergePoint {
            block: self.new_block(name),
            incoming: first.map(|value| (self.block, value)).into_iter().collect(),
        }
    }

    /// Enters a merge point, and gives its phi: one entry for each edge that really leads here.
    fn join(&mut self, merge_point: &MergePoint) -> Option<ValueId> {
        self.enter(merge_point.block);
        let mut edges = Vec::new();
        for &(from, value) in &merge_point.incoming {
            let count = self.targets(from).iter().filter(|&&target| target == merge_point.block).count();
            edges.extend(std::iter::repeat_n((from, value), count));
        }
        let (blocks, values): (Vec<BlockId>, Vec<ValueId>) = edges.into_iter().unzip();
        Some(self.emit(self.ty(*values.first()?), Operation::Phi(blocks), &values))
    }

    /// Enters a merge point, and offers its phi to later steps.
    fn join_and_offer(&mut self, merge_point: &MergePoint) {
        if let Some(phi) = self.join(merge_point) {
            self.add_entry(phi, false);
        }
    }

    pub(super) fn phi(&mut self, block: BlockId, incoming: &[(BlockId, ValueId)]) -> ValueId {
        self.join(&MergePoint { block, incoming: incoming.to_vec() }).expect("an edge leads here")
    }

    /// Builds a block that runs if the condition holds, and gives it. `then` may take no operand from the pool.
    pub(super) fn when(&mut self, condition: ValueId, then: impl FnOnce(&mut Self)) -> BlockId {
        let (taken, rest) = (self.new_block("then"), self.new_block("rest"));
        self.branch_if(condition, taken, rest);
        self.enter(taken);
        then(self);
        self.branch(rest);
        self.enter(rest);
        taken
    }

    /// The value that `then` builds in a block of its own if the condition holds, or else `otherwise`.
    pub(super) fn if_else(
        &mut self,
        condition: ValueId,
        then: impl FnOnce(&mut Self) -> ValueId,
        otherwise: ValueId,
    ) -> ValueId {
        let (head, mut value) = (self.block, otherwise);
        let taken = self.when(condition, |this| value = then(this));
        self.emit(self.ty(value), Operation::Phi(vec![taken, head]), &[value, otherwise])
    }

    fn targets(&mut self, block: BlockId) -> &mut Vec<BlockId> {
        let terminator = self.module[block].terminator.expect("a block that is left has a terminator");
        match &mut self.edit(terminator).operation {
            Operation::Branch(targets) | Operation::Switch(targets) => targets,
            _ => panic!("not a branch"),
        }
    }

    pub(super) fn add_incoming(&mut self, phi: ValueId, value: ValueId) {
        let (value, block) = (self.capture(value), self.block);
        let phi = self.edit(phi);
        phi.operands.push(value);
        if let Operation::Phi(blocks) = &mut phi.operation {
            blocks.push(block);
        }
    }

    /// A branch's condition: never a constant, and the latest one if the step asks for any from the pool.
    pub(super) fn condition(&mut self) -> ValueId {
        let code = if self.choices.operand() == ARGUMENT { ARGUMENT } else { LATEST };
        self.operand_by_code(&BOOL, code)
    }

    pub(super) fn open_if(&mut self, op: &OpRow, ty: &IrType) {
        if self.can_nest() {
            let (condition, start) = (self.condition(), self.optional_operand(ty));
            let (head, then, exit) = (self.block, self.new_block("then"), self.merge_point("endif", start));
            let branch = self.branch_if(condition, then, exit.block);
            if op.has(RowAttribute::Hinted) {
                const KIND: &str = "hlsl.controlflow.hint";
                let flatten = self.choices.below(2) as u128;
                let hint = vec![Metadata::Text(KIND.into()), Metadata::Constant(self.integer(&I32, 1 + flatten))];
                self.edit(branch).metadata.push((KIND, Metadata::Node(hint)));
            }
            self.push_region(
                RegionKind::Choice { exit, start, has_default: false, cases: Vec::new() },
                head,
                ty,
                1,
                true,
            );
            self.enter(then);
        }
    }

    pub(super) fn open_switch(&mut self, step: &Step) {
        let [ty, selector_type] = &step.types;
        if self.can_nest() {
            let (selector, start) = (self.operand(selector_type), self.optional_operand(ty));
            let is_masked = self.choices.below(UNMASKED_SELECTOR_RARITY) != 0;
            let selector =
                if is_masked { self.binary_with(PlainOpcode::And, selector, SELECTOR_MASK) } else { selector };
            let (head, exit) = (self.block, self.merge_point("endswitch", start));
            self.terminate(Operation::Switch(vec![exit.block]), &[selector]);
            let first = self.new_block("case");
            self.push_region(
                RegionKind::Choice { exit, start, has_default: false, cases: Vec::new() },
                head,
                ty,
                1,
                true,
            );
            self.add_cases(first);
            self.enter(first);
        }
    }

    /// Gives the innermost switch one or two new cases that lead to `target`, if any value is still free.
    fn add_cases(&mut self, target: BlockId) -> bool {
        let head = self.region().head;
        let count = if self.choices.one_in(SHARED_ARM_RARITY) { 2 } else { 1 };
        let skipped = self.choices.below(SKIPPED_CASE_VALUES);
        let switch = self.module[head].terminator.expect("the head has its switch");
        let selector = self.edit(switch).operands[0];
        let ty = self.ty(selector);
        let (all, top) = (ones(ty.bits()), 1 << (ty.bits() - 1));
        let RegionKind::Choice { cases, .. } = &mut self.region().kind else { return false };
        let taken = cases.len();
        let favourites = [0, 1, 2, all, 3, top, 5, 8, 100, top - 1];
        for value in favourites.into_iter().skip(skipped).chain(0..MAX_CASES as u128) {
            if cases.len() < (taken + count).min(MAX_CASES) && !cases.contains(&(value & all)) {
                cases.push(value & all);
            }
        }
        let added = cases[taken..].to_vec();
        for &value in &added {
            let value = self.integer(&ty, value);
            self.edit(switch).operands.push(value);
            self.targets(head).push(target);
        }
        !added.is_empty()
    }

    pub(super) fn next_arm(&mut self, op: &OpRow) {
        let head = self.region().head;
        let RegionKind::Choice { has_default, cases, start, .. } = &self.region().kind else { return };
        let (is_switch, has_default, start) = (!cases.is_empty(), *has_default, *start);
        let mut arm =
            MergePoint { block: self.new_block(if is_switch { "case" } else { "else" }), incoming: Vec::new() };
        if op.is(BuildRule::Case) && is_switch {
            if !self.add_cases(arm.block) {
                return;
            }
        } else if has_default {
            return;
        } else if let RegionKind::Choice { has_default, .. } = &mut self.region().kind {
            *has_default = true;
            self.targets(head)[usize::from(!is_switch)] = arm.block;
        }
        let innermost = self.regions.len() - 1;
        if op.has(RowAttribute::Fallthrough) && is_switch {
            let value = self.end_scope(innermost);
            arm.incoming.extend(
                [(head, start), (self.block, value)].into_iter().filter_map(|(from, value)| Some((from, value?))),
            );
            self.branch(arm.block);
        } else {
            let exit = self.leave_to(innermost, false, true);
            self.branch(exit);
        }
        self.join_and_offer(&arm);
    }

    /// Ends the innermost scope, and gives the value that leaves `region` from it.
    fn end_scope(&mut self, region: usize) -> Option<ValueId> {
        let (value, scope) = (self.leaving_value(region), self.region().scope);
        self.leave_scope(scope);
        value
    }

    /// Prepares an edge from here to a region's exit, or to its latch, and gives the target.
    pub(super) fn leave_to(&mut self, region: usize, to_latch: bool, ends_scope: bool) -> BlockId {
        let value = if ends_scope { self.end_scope(region) } else { self.leaving_value(region) };
        let merge_point = match &mut self.regions[region].kind {
            RegionKind::Loop(inner) if to_latch => &mut inner.latch,
            RegionKind::Loop(inner) => &mut inner.exit,
            RegionKind::Choice { exit, .. } => exit,
            RegionKind::Function { .. } => panic!("a function is left by returning"),
        };
        merge_point.incoming.extend(value.map(|value| (self.block, value)));
        merge_point.block
    }

    pub(super) fn open_loop(&mut self, op: &OpRow, ty: &IrType) {
        let most = (MAX_REPEATS / self.region().repeats).min(MAX_TRIPS);
        if !self.can_nest() || most < 2 {
            return;
        }
        let (variable, irreducible) =
            (op.is(BuildRule::While) || self.choices.flip(), op.has(RowAttribute::Irreducible));
        let start = self.optional_operand(ty);
        let trips = match variable {
            true => {
                let count = self.operand(&I32);
                self.below(count, 1 << most.ilog2())
            }
            false => {
                let count = 2 + self.choices.below(most as usize - 1);
                self.integer(&I32, count as u128)
            }
        };
        let (zero, entry_condition) = (self.integer(&I32, 0), irreducible.then(|| self.condition()));
        let (head, header) = (self.block, self.new_block("loop"));
        let (latch, mut exit) =
            (self.merge_point("latch", start.filter(|_| irreducible)), self.merge_point("endloop", None));
        match entry_condition {
            Some(condition) => self.branch_if(condition, header, latch.block),
            None => self.branch(header),
        };
        let counter = self.phi(header, &[(head, zero)]);
        let carried = start.map(|start| self.emit(ty.clone(), Operation::Phi(vec![head]), &[start]));
        self.module[header].loop_token = self.is_shader().then(|| self.loop_token());
        if op.is(BuildRule::While) {
            let (more, body) =
                (self.binary(PlainOpcode::ICmp(IntCondition::Ult), counter, trips), self.new_block("body"));
            exit.incoming.extend(carried.map(|carried| (header, carried)));
            self.branch_if(more, body, exit.block);
            self.enter(body);
        }
        let (trips, side_entry) = ((op.is(BuildRule::Loop)).then_some(trips), entry_condition.map(|_| (head, zero)));
        let hint = op.has(RowAttribute::Hinted).then(|| self.loop_hint());
        let kind =
            RegionKind::Loop(Box::new(OpenLoop { header, latch, exit, counter, carried, trips, side_entry, hint }));
        self.push_region(kind, head, ty, most, variable || irreducible);
        [Some(counter), carried].into_iter().flatten().for_each(|phi| self.add_entry(phi, true));
    }

    fn loop_hint(&mut self) -> Metadata {
        let (hint, takes_count) =
            self.choices.choose(&[("disable", false), ("enable", false), ("full", false), ("count", true)]);
        let count = takes_count.then(|| Metadata::Constant(self.integer(&I32, 2)));
        Metadata::Node([Metadata::Text(format!("llvm.loop.unroll.{hint}"))].into_iter().chain(count).collect())
    }

    pub(super) fn close_region(&mut self) {
        let innermost = self.regions.len() - 1;
        match self.region().kind {
            RegionKind::Function { op: None, .. } => {}
            RegionKind::Function { .. } => self.close_function(),
            _ => {
                let target = self.leave_to(innermost, true, true);
                self.branch(target);
                self.join_region();
            }
        }
    }

    /// Leaves the innermost if, switch or loop, whose last block has its terminator.
    pub(super) fn join_region(&mut self) {
        let region = self.regions.pop().expect("a region is open");
        let exit = match region.kind {
            RegionKind::Loop(inner) => self.close_loop(*inner),
            RegionKind::Choice { exit, .. } => exit,
            RegionKind::Function { .. } => panic!("a function has no exit block"),
        };
        self.choices = region.choices;
        self.join_and_offer(&exit);
    }

    fn close_loop(&mut self, inner: OpenLoop) -> MergePoint {
        let OpenLoop { header, latch, mut exit, mut counter, .. } = inner;
        let (header_counter, next) = (counter, self.join(&latch));
        if let Some((head, zero)) = inner.side_entry {
            let blocks: Vec<BlockId> = latch.incoming.iter().map(|edge| edge.0).collect();
            let values: Vec<ValueId> = blocks.iter().map(|&from| if from == head { zero } else { counter }).collect();
            counter = self.emit(I32, Operation::Phi(blocks), &values);
        }
        let following = self.binary_with(PlainOpcode::Add, counter, 1);
        self.add_incoming(header_counter, following);
        if let Some((phi, next)) = inner.carried.zip(next) {
            self.add_incoming(phi, next);
        }
        let back_edge = match inner.trips {
            Some(trips) => {
                let more = self.binary(PlainOpcode::ICmp(IntCondition::Ult), following, trips);
                exit.incoming.extend(next.map(|next| (latch.block, next)));
                self.branch_if(more, header, exit.block)
            }
            None => self.branch(header),
        };
        self.edit(back_edge).metadata.extend(inner.hint.map(|hint| ("llvm.loop", Metadata::LoopId(Box::new(hint)))));
        exit
    }
}
