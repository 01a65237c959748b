//! Experiments on a reduced program: which step is to blame, and how far the bug reaches.

use std::collections::BTreeSet;

use anyhow::Result;
use kernelsmith_generator::{Feature, Input, Kind, OpId, Options, Step};
use kernelsmith_model::{Signature, Verdict};

use crate::goal::Goal;
use crate::pattern::{Pattern, Types};
use crate::testbed::Testbed;
use crate::unusual_type::UnusualType;

/// So many other operations are tried in a step's place. A bug about a type shows in a fair part of them.
const SUBSTITUTES: usize = 12;
/// If so many of them fail too, the step's own operation doesn't matter. Fewer could be its twins.
const ENOUGH_SUBSTITUTES: usize = 3;
/// If so many varied types all fail, the rest aren't tried.
const ENOUGH_TYPES: usize = 8;
/// A cast has hundreds of pairs of types, and a rule needs only the common ones.
const MAX_TYPES: usize = 48;
/// In a program that stays longer than this, the structure matters more than any one step.
const MAX_STEPS_TO_VARY: usize = 5;

/// What experiments showed about a reduced failure.
pub(crate) struct Blame {
    /// None if the options alone provoke the failure.
    pub(crate) step: Option<BlamedStep>,
    /// The other steps, each of which is needed. Where any operation will do, none is named.
    pub(crate) context: Vec<Pattern>,
    /// The options that are needed.
    pub(crate) options: BTreeSet<Feature>,
    /// Experiments that failed with another signature.
    pub other_failures: Vec<PendingFailure>,
}

pub(crate) struct BlamedStep {
    pub index: usize,
    pub kind: Kind,
    /// The types with which the step fails.
    pub types: Types,
    /// What is unusual about its types, if they matter.
    pub unusual: Option<UnusualType>,
    /// Whether many other operations fail in its place.
    pub any_op: bool,
}

/// A small failing program that waits for triage.
pub struct PendingFailure {
    pub input: Input,
    pub signature: Signature,
}

struct Experiments<'a> {
    testbed: &'a mut dyn Testbed,
    input: &'a Input,
    goal: &'a Goal,
    other_failures: Vec<PendingFailure>,
}

impl Blame {
    /// `familiarity` says how often a kind of step has been seen to work; the least is blamed.
    pub fn of<F: Ord>(
        testbed: &mut dyn Testbed,
        input: &Input,
        goal: &Goal,
        familiarity: impl Fn(&Kind) -> F,
    ) -> Result<Self> {
        let mut experiments = Experiments::new(testbed, input, goal);
        let kinds: Vec<Kind> = input.steps.iter().map(Step::kind).collect();
        let suspects: Vec<usize> = (0..kinds.len()).filter(|&index| !kinds[index].op.is_structure()).collect();
        let mut any_op = vec![false; kinds.len()];
        if suspects.len() <= MAX_STEPS_TO_VARY {
            for &index in &suspects {
                any_op[index] = experiments.any_op_fails(index)?;
            }
        }
        let suspicion = |&index: &usize| (any_op[index], familiarity(&kinds[index]));
        let index = suspects.iter().copied().rev().min_by_key(suspicion);
        let blame_step = |index: usize| -> Result<BlamedStep> {
            let types = experiments.failing_types(index)?;
            // An operation that takes nothing but unusual types isn't what they have in common.
            let types_matter = types != Types::Any || any_op[index];
            Ok(BlamedStep {
                index,
                kind: kinds[index],
                unusual: UnusualType::of(&kinds[index]).filter(|_| types_matter),
                types,
                any_op: any_op[index],
            })
        };
        let others = suspects.iter().copied().filter(|&other| Some(other) != index);
        let pattern = |other: usize| Pattern {
            op: (!any_op[other]).then_some(kinds[other].op),
            types: UnusualType::of(&kinds[other]).map_or(Types::Any, Types::With),
        };
        Ok(Self {
            step: index.map(blame_step).transpose()?,
            context: others.map(pattern).collect(),
            options: &input.options.features() - &Options::default().features(),
            other_failures: experiments.other_failures,
        })
    }

    /// Whether nearly any program fails with these options.
    pub(crate) fn is_on_options(&self) -> bool {
        self.step.as_ref().is_none_or(|step| {
            let any_step = step.any_op && step.unusual.is_none() && step.types == Types::Any;
            any_step && self.context.is_empty() && !self.options.is_empty()
        })
    }

    /// Tries every other operation in the blamed step's place, and gives those that fail alike.
    /// For a bug about a type, that is far cheaper than meeting them one by one.
    pub fn sweep(&mut self, testbed: &mut dyn Testbed, input: &Input, goal: &Goal) -> Result<Vec<OpId>> {
        let Some(BlamedStep { index, .. }) = self.step else {
            return Ok(Vec::new());
        };
        let mut experiments = Experiments::new(testbed, input, goal);
        let mut failing = Vec::new();
        for step in experiments.substitutes(index) {
            if experiments.fails_with(index, &step)? {
                failing.push(step.kind().op);
            }
        }
        self.other_failures.extend(experiments.other_failures);
        Ok(failing)
    }
}

impl<'a> Experiments<'a> {
    fn new(testbed: &'a mut dyn Testbed, input: &'a Input, goal: &'a Goal) -> Self {
        Self { testbed, input, goal, other_failures: Vec::new() }
    }

    /// Whether the program fails in the same way, opcodes aside, with `step` at `index`.
    fn fails_with(&mut self, index: usize, step: &Step) -> Result<bool> {
        let mut input = self.input.clone();
        input.steps[index] = step.clone();
        let Some(failure) = self.goal.experiment(self.testbed, &input)? else {
            return Ok(false);
        };
        let wanted = &self.goal.failure.signature;
        let alike = failure.signature.without_opcodes() == wanted.without_opcodes();
        // An experiment's short time limit proves no hang.
        if failure.signature != *wanted && failure.verdict().is_bug() && failure.verdict() != Verdict::Hang {
            self.other_failures.push(PendingFailure { input, signature: failure.signature });
        }
        Ok(alike)
    }

    /// The step at `index` with each other operation that takes the same types.
    fn substitutes(&self, index: usize) -> Vec<Step> {
        let step = &self.input.steps[index];
        let own = step.kind();
        let others = OpId::all().filter(|&op| op != own.op);
        let others = others.filter_map(|op| step.with_op(op, &self.input.options));
        others.filter(|it| it.kind().types == own.types).collect()
    }

    fn any_op_fails(&mut self, index: usize) -> Result<bool> {
        // With usual types it is all operations or hardly any, which a few tries tell.
        let usual = UnusualType::of(&self.input.steps[index].kind()).is_none();
        let tries = if usual { ENOUGH_SUBSTITUTES + 1 } else { SUBSTITUTES };
        let (mut failed, mut passed) = (0, 0);
        for step in in_sample_order(self.substitutes(index)) {
            match self.fails_with(index, &step)? {
                true => failed += 1,
                false => passed += 1,
            }
            if failed == ENOUGH_SUBSTITUTES || passed > tries - ENOUGH_SUBSTITUTES {
                break;
            }
        }
        Ok(failed == ENOUGH_SUBSTITUTES)
    }

    fn failing_types(&mut self, index: usize) -> Result<Types> {
        let step = &self.input.steps[index];
        let mut failing = BTreeSet::from([step.kind().types]);
        let (mut tried, mut all_fail) = (0, true);
        for neighbour in in_sample_order(step.neighbours(&self.input.options)) {
            if tried == if all_fail { ENOUGH_TYPES } else { MAX_TYPES } {
                break;
            }
            tried += 1;
            match self.fails_with(index, &neighbour)? {
                true => drop(failing.insert(neighbour.kind().types)),
                false => all_fail = false,
            }
        }
        Ok(if all_fail { Types::Any } else { Types::OneOf(failing) })
    }
}

/// Steps in an order that is the same each time, and whose every beginning is a fair sample.
fn in_sample_order(mut steps: Vec<Step>) -> Vec<Step> {
    steps.sort_by_cached_key(|step| kernelsmith_model::fingerprint(&(step.kind().op, step.kind().types)));
    steps
}
