//! Regions of control flow: if, switch and loops, and the jumps out of them.

use super::Builder;
use super::dice::Dice;
use super::operand_codes::RECENT;
use crate::Step;
use crate::ir::{BlockId, Metadata, Operation, Value};
use crate::ops::Op;
use crate::types::{BOOL, I32, Type};

const MAX_DEPTH: usize = 12;
const MAX_CASES: usize = 16;

/// How often one step may run in one work-item, over all the loops and calls around it.
pub(super) const MAX_REPEATS: u32 = 32;

/// A block where paths meet, and the value that each brings.
#[derive(Clone)]
pub(super) struct Junction {
    block: BlockId,
    incoming: Vec<(BlockId, Value)>,
}

pub(super) enum Shape {
    /// A kernel or a helper, with the block that will call it.
    Function {
        caller: BlockId,
        op: Option<&'static Op>,
    },
    /// An if or a switch. Until an arm takes it, the head's other edge leads to the exit.
    Choice {
        exit: Junction,
        start: Option<Value>,
        has_default: bool,
        cases: Vec<u128>,
    },
    Loop(Box<Loop>),
}

pub(super) struct Loop {
    header: BlockId,
    latch: Junction,
    exit: Junction,
    counter: Value,
    carried: Option<Value>,
    /// For a loop that tests at the bottom.
    trips: Option<Value>,
    /// The block that enters at the latch, making the loop irreducible.
    side_entry: Option<(BlockId, Value)>,
    hint: Option<Metadata>,
    pub token: Option<Value>,
}

pub(super) struct Region {
    pub shape: Shape,
    /// The block that branches into the region, or a function's entry.
    pub head: BlockId,
    /// The type of the value that the region gives, or void.
    pub ty: Type,
    /// The opening step's, which also chooses the values that leave the region.
    pub dice: Dice,
    /// The length of the pool outside it.
    pub scope: usize,
    pub repeats: u32,
    /// Whether work-items may have parted ways since the region began.
    pub divergent: bool,
    /// Whether work-items meet in it.
    pub synchronized: bool,
    /// Whether it has a `call` step. Such a helper is called only once, or a run's cost would be exponential.
    pub calls_again: bool,
}

impl Region {
    pub fn kernel(entry: BlockId) -> Self {
        let shape = Shape::Function { caller: entry, op: None };
        Self {
            shape,
            head: entry,
            ty: Type::Void,
            dice: Dice::default(),
            scope: 0,
            repeats: 1,
            divergent: false,
            synchronized: false,
            calls_again: false,
        }
    }
}

impl Builder<'_> {
    pub(super) fn region(&mut self) -> &mut Region {
        self.regions.last_mut().expect("the kernel is a region")
    }

    pub(super) fn can_nest(&self) -> bool {
        self.regions.len() < MAX_DEPTH
    }

    pub(super) fn push_region(&mut self, shape: Shape, head: BlockId, ty: &Type, trips: u32, divergent: bool) {
        let (dice, scope, repeats) = (self.dice.clone(), self.pool.len(), self.region().repeats * trips);
        self.regions.push(Region {
            shape,
            head,
            ty: ty.clone(),
            dice,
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

    fn optional_operand(&mut self, ty: &Type) -> Option<Value> {
        (*ty != Type::Void).then(|| self.operand(ty))
    }

    /// The value that leaves the region from here: the latest of its type.
    pub(super) fn leaving_value(&mut self, region: usize) -> Option<Value> {
        let ty = Some(self.regions[region].ty.clone()).filter(|ty| *ty != Type::Void)?;
        std::mem::swap(&mut self.dice, &mut self.regions[region].dice);
        self.dice.picked.truncate(MAX_CASES);
        let value = self.operand_by_code(&ty, RECENT);
        std::mem::swap(&mut self.dice, &mut self.regions[region].dice);
        Some(value)
    }

    fn junction(&mut self, name: &'static str, first: Option<Value>) -> Junction {
        Junction { block: self.new_block(name), incoming: first.map(|value| (self.block, value)).into_iter().collect() }
    }

    /// Enters a junction, and gives its phi: one entry for each edge that really leads here.
    fn join(&mut self, junction: &Junction) -> Option<Value> {
        self.enter(junction.block);
        let mut edges = Vec::new();
        for &(from, value) in &junction.incoming {
            let count = self.targets(from).iter().filter(|&&target| target == junction.block).count();
            edges.extend(std::iter::repeat_n((from, value), count));
        }
        let (blocks, values): (Vec<BlockId>, Vec<Value>) = edges.into_iter().unzip();
        Some(self.emit(self.ty(*values.first()?), Operation::Phi(blocks), &values))
    }

    pub(super) fn phi(&mut self, block: BlockId, incoming: &[(BlockId, Value)]) -> Value {
        self.join(&Junction { block, incoming: incoming.to_vec() }).expect("an edge leads here")
    }

    fn targets(&mut self, block: BlockId) -> &mut Vec<BlockId> {
        let terminator = self.module[block].terminator.expect("a block that is left has a terminator");
        match &mut self.edit(terminator).operation {
            Operation::Branch(targets) | Operation::Switch(targets) => targets,
            _ => panic!("not a branch"),
        }
    }

    fn add_incoming(&mut self, phi: Value, value: Value) {
        let (value, block) = (self.capture(value), self.block);
        let phi = self.edit(phi);
        phi.operands.push(value);
        if let Operation::Phi(blocks) = &mut phi.operation {
            blocks.push(block);
        }
    }

    /// A branch's condition: never a constant, and the latest one if the step asks for any from the pool.
    fn condition(&mut self) -> Value {
        let code = if self.dice.operand() == 0 { 0 } else { RECENT };
        self.operand_by_code(&BOOL, code)
    }

    pub(super) fn open_if(&mut self, op: &Op, ty: &Type) {
        if self.can_nest() {
            let (condition, start) = (self.condition(), self.optional_operand(ty));
            let (head, then, exit) = (self.block, self.new_block("then"), self.junction("endif", start));
            let branch = self.branch_if(condition, then, exit.block);
            if op.has("hinted") {
                const KIND: &str = "hlsl.controlflow.hint";
                let flatten = self.dice.below(2) as u128;
                let hint = vec![Metadata::Text(KIND.into()), Metadata::Constant(self.integer(&I32, 1 + flatten))];
                self.edit(branch).metadata.push((KIND, Metadata::Node(hint)));
            }
            self.push_region(Shape::Choice { exit, start, has_default: false, cases: Vec::new() }, head, ty, 1, true);
            self.enter(then);
        }
    }

    pub(super) fn open_switch(&mut self, step: &Step) {
        let [ty, selector_type] = &step.types;
        if self.can_nest() {
            let (selector, start) = (self.operand(selector_type), self.optional_operand(ty));
            // Without a mask, few inputs would take a case.
            let selector = if self.dice.below(4) == 0 { selector } else { self.binary_with("and", selector, 3) };
            let (head, exit) = (self.block, self.junction("endswitch", start));
            self.terminate(Operation::Switch(vec![exit.block]), &[selector]);
            let first = self.new_block("case");
            self.push_region(Shape::Choice { exit, start, has_default: false, cases: Vec::new() }, head, ty, 1, true);
            self.add_cases(first);
            self.enter(first);
        }
    }

    /// Gives the innermost switch one or two new cases that lead to `target`, if any value is still free.
    fn add_cases(&mut self, target: BlockId) -> bool {
        let (head, count, first) = (self.region().head, 1 + self.dice.below(4) / 3, self.dice.below(4));
        let switch = self.module[head].terminator.expect("the head has its switch");
        let selector = self.edit(switch).operands[0];
        let ty = self.ty(selector);
        let (all, top) = (super::constants::ones(ty.bits()), 1 << (ty.bits() - 1));
        let Shape::Choice { cases, .. } = &mut self.region().shape else { return false };
        let taken = cases.len();
        for value in [0, 1, 2, all, 3, top, 5, 8, 100, top - 1].into_iter().skip(first).chain(0..MAX_CASES as u128) {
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

    pub(super) fn next_arm(&mut self, op: &Op) {
        let head = self.region().head;
        let Shape::Choice { has_default, cases, start, .. } = &self.region().shape else { return };
        let (is_switch, has_default, start) = (!cases.is_empty(), *has_default, *start);
        let mut arm = Junction { block: self.new_block(if is_switch { "case" } else { "else" }), incoming: Vec::new() };
        if op.stem == "case" && is_switch {
            if !self.add_cases(arm.block) {
                return;
            }
        } else if has_default {
            return;
        } else if let Shape::Choice { has_default, .. } = &mut self.region().shape {
            *has_default = true;
            self.targets(head)[usize::from(!is_switch)] = arm.block;
        }
        let innermost = self.regions.len() - 1;
        if op.has("fallthrough") && is_switch {
            let value = self.end_scope(innermost);
            arm.incoming.extend(
                [(head, start), (self.block, value)].into_iter().filter_map(|(from, value)| Some((from, value?))),
            );
            self.branch(arm.block);
        } else {
            let exit = self.leave_to(innermost, false, true);
            self.branch(exit);
        }
        self.join(&arm).into_iter().for_each(|phi| self.add_entry(phi, false));
    }

    /// Ends the innermost scope, and gives the value that leaves `region` from it.
    fn end_scope(&mut self, region: usize) -> Option<Value> {
        let (value, scope) = (self.leaving_value(region), self.region().scope);
        self.leave_scope(scope);
        value
    }

    /// Prepares an edge from here to a region's exit, or to its latch, and gives the target.
    fn leave_to(&mut self, region: usize, to_latch: bool, ends_scope: bool) -> BlockId {
        let value = if ends_scope { self.end_scope(region) } else { self.leaving_value(region) };
        let junction = match &mut self.regions[region].shape {
            Shape::Loop(inner) if to_latch => &mut inner.latch,
            Shape::Loop(inner) => &mut inner.exit,
            Shape::Choice { exit, .. } => exit,
            Shape::Function { .. } => panic!("a function is left by returning"),
        };
        junction.incoming.extend(value.map(|value| (self.block, value)));
        junction.block
    }

    pub(super) fn open_loop(&mut self, op: &Op, ty: &Type) {
        let most = (MAX_REPEATS / self.region().repeats).min(4);
        if !self.can_nest() || most < 2 {
            return;
        }
        let (variable, irreducible) = (op.stem == "while" || self.dice.flip(), op.has("irreducible"));
        let start = self.optional_operand(ty);
        let trips = match variable {
            true => {
                let count = self.operand(&I32);
                self.below(count, 1 << most.ilog2())
            }
            false => {
                let count = 2 + self.dice.below(most as usize - 1);
                self.integer(&I32, count as u128)
            }
        };
        let (zero, side_door) = (self.integer(&I32, 0), irreducible.then(|| self.condition()));
        let (head, header) = (self.block, self.new_block("loop"));
        let (latch, mut exit) = (self.junction("latch", start.filter(|_| irreducible)), self.junction("endloop", None));
        match side_door {
            Some(condition) => self.branch_if(condition, header, latch.block),
            None => self.branch(header),
        };
        let counter = self.phi(header, &[(head, zero)]);
        let carried = start.map(|start| self.emit(ty.clone(), Operation::Phi(vec![head]), &[start]));
        let token = self.is_shader().then(|| self.loop_token());
        if op.stem == "while" {
            let (more, body) = (self.binary("icmp.ult", counter, trips), self.new_block("body"));
            exit.incoming.extend(carried.map(|carried| (header, carried)));
            self.branch_if(more, body, exit.block);
            self.enter(body);
        }
        let (trips, side_entry) = ((op.stem == "loop").then_some(trips), side_door.map(|_| (head, zero)));
        let hint = op.has("hinted").then(|| self.loop_hint());
        let shape =
            Shape::Loop(Box::new(Loop { header, latch, exit, counter, carried, trips, side_entry, hint, token }));
        self.push_region(shape, head, ty, most, variable || irreducible);
        [Some(counter), carried].into_iter().flatten().for_each(|phi| self.add_entry(phi, true));
    }

    fn loop_hint(&mut self) -> Metadata {
        let hint = self.dice.choose(&["disable", "enable", "full", "count"]);
        let count = (hint == "count").then(|| Metadata::Constant(self.integer(&I32, 2)));
        Metadata::Node([Metadata::Text(format!("llvm.loop.unroll.{hint}"))].into_iter().chain(count).collect())
    }

    pub(super) fn close_region(&mut self) {
        let innermost = self.regions.len() - 1;
        match self.region().shape {
            Shape::Function { op: None, .. } => {}
            Shape::Function { .. } => self.close_function(),
            _ => {
                let target = self.leave_to(innermost, true, true);
                self.branch(target);
                self.join_region();
            }
        }
    }

    /// Leaves the innermost if, switch or loop, whose last block has its terminator.
    fn join_region(&mut self) {
        let region = self.regions.pop().expect("a region is open");
        let exit = match region.shape {
            Shape::Loop(inner) => self.close_loop(*inner),
            Shape::Choice { exit, .. } => exit,
            Shape::Function { .. } => panic!("a function has no exit block"),
        };
        self.dice = region.dice;
        self.join(&exit).into_iter().for_each(|phi| self.add_entry(phi, false));
    }

    fn close_loop(&mut self, inner: Loop) -> Junction {
        let Loop { header, latch, mut exit, mut counter, .. } = inner;
        let (header_counter, next) = (counter, self.join(&latch));
        if let Some((head, zero)) = inner.side_entry {
            let blocks: Vec<BlockId> = latch.incoming.iter().map(|edge| edge.0).collect();
            let values: Vec<Value> = blocks.iter().map(|&from| if from == head { zero } else { counter }).collect();
            counter = self.emit(I32, Operation::Phi(blocks), &values);
        }
        let following = self.binary_with("add", counter, 1);
        self.add_incoming(header_counter, following);
        inner.carried.zip(next).into_iter().for_each(|(phi, next)| self.add_incoming(phi, next));
        let back_edge = match inner.trips {
            Some(trips) => {
                let more = self.binary("icmp.ult", following, trips);
                exit.incoming.extend(next.map(|next| (latch.block, next)));
                self.branch_if(more, header, exit.block)
            }
            None => self.branch(header),
        };
        self.edit(back_edge).metadata.extend(inner.hint.map(|hint| ("llvm.loop", hint)));
        exit
    }

    /// The region that a jump leaves, if there is one and work-items need not meet in it again.
    fn jump_target(&mut self, stem: &str) -> Option<usize> {
        let function = self.regions.iter().rposition(|region| matches!(region.shape, Shape::Function { .. }))?;
        let mut inside = (function + 1..self.regions.len()).rev();
        let target = match stem {
            "return" => function,
            "goto" if inside.len() == 0 => return None,
            "goto" => function + 1 + self.dice.below(inside.len()),
            _ => inside.find(|&index| match &self.regions[index].shape {
                Shape::Choice { cases, .. } => stem == "break" && !cases.is_empty(),
                _ => true,
            })?,
        };
        let crossed = &mut self.regions[target..];
        if self.options.work_items() > 1
            && crossed.iter().any(|region| region.synchronized && matches!(region.shape, Shape::Loop(_)))
        {
            return None;
        }
        crossed.iter_mut().for_each(|region| region.divergent = true);
        Some(target)
    }

    /// A conditional jump or, for an `arm` row, one that ends the innermost if.
    pub(super) fn jump_out(&mut self, op: &Op) {
        let ends_if = op.has("arm") && matches!(&self.region().shape, Shape::Choice { cases, .. } if cases.is_empty());
        let Some(target) = self.jump_target(op.stem) else {
            return if ends_if {
                self.close_region()
            };
        };
        let (condition, rest) = (!ends_if).then(|| (self.condition(), self.new_block("rest"))).unzip();
        if op.stem == "return" {
            if let Some((condition, rest)) = condition.zip(rest) {
                let early = self.new_block("return");
                self.branch_if(condition, early, rest);
                self.enter(early);
            }
            let scope = if ends_if { self.region().scope } else { self.pool.len() };
            self.return_from(target, scope);
        } else {
            let block = self.leave_to(target, op.stem == "continue", ends_if);
            match condition.zip(rest) {
                Some((condition, rest)) => self.branch_if(condition, block, rest),
                None => self.branch(block),
            };
        }
        match rest {
            Some(rest) => self.enter(rest),
            None => self.join_region(),
        }
    }

    /// A block that no run reaches: behind a condition that never holds, or with no edge into it at all.
    pub(super) fn unreachable(&mut self, op: &Op, ty: &Type) {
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
        if op.has("trap") {
            self.intrinsic("llvm.trap", &[], Type::Void, &[]);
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
