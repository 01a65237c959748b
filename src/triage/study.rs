//! Experiments on a reduced program: which step is to blame, and how far the bug reaches.

use std::collections::BTreeSet;

use anyhow::Result;
use kernelsmith_generator::{Feature, Input, Kind, OpId, Options, Step};
use kernelsmith_harness::{Failure, Verdict};

use super::aspect::Aspect;
use super::cause::stem;
use super::rules::{Pattern, Types, is_structure};
use super::{Lab, Target};

/// Other operations tried in a step's place, and how many must fail for its own not to matter.
const SUBSTITUTES: usize = 12;
const ENOUGH_SUBSTITUTES: usize = 3;
/// If so many varied types all fail, the rest aren't tried.
const ENOUGH_TYPES: usize = 8;
const MAX_TYPES: usize = 48;
/// In a program that stays longer than this, the structure matters more than any one step.
const MAX_STEPS_TO_VARY: usize = 5;

/// What experiments showed about a reduced failure.
pub struct Study {
    /// None if the options alone provoke the failure.
    pub(super) blamed: Option<Blamed>,
    /// The other steps, each of which is needed. Where any operation will do, none is named.
    pub(super) context: Vec<Pattern>,
    /// The options that are needed.
    pub(super) options: BTreeSet<Feature>,
    /// Experiments that failed with another signature.
    pub leads: Vec<Lead>,
}

pub(super) struct Blamed {
    pub index: usize,
    pub kind: Kind,
    /// The types with which the step fails.
    pub types: Types,
    /// What is unusual about its types, if they matter.
    pub aspect: Option<Aspect>,
    /// Whether many other operations fail in its place.
    pub any_op: bool,
}

/// A small failing program that waits for triage.
pub struct Lead {
    pub input: Input,
    pub failure: Failure,
}

struct Experiments<'a, 'lab> {
    lab: &'a mut Lab<'lab>,
    input: &'a Input,
    target: &'a Target,
    leads: Vec<Lead>,
}

impl Study {
    /// `familiarity` says how often a kind of step has been seen to work; the least is blamed.
    pub fn of<F: Ord>(lab: &mut Lab, input: &Input, target: &Target, familiarity: impl Fn(&Kind) -> F) -> Result<Self> {
        let mut experiments = Experiments::new(lab, input, target);
        let kinds: Vec<Kind> = input.steps.iter().map(Step::kind).collect();
        let suspects: Vec<usize> = (0..kinds.len()).filter(|&it| !is_structure(&kinds[it])).collect();
        let mut any_op = vec![false; kinds.len()];
        if suspects.len() <= MAX_STEPS_TO_VARY {
            for &index in &suspects {
                any_op[index] = experiments.any_op_fails(index)?;
            }
        }
        let suspicion = |&index: &usize| (any_op[index], familiarity(&kinds[index]));
        let index = suspects.iter().copied().rev().min_by_key(suspicion);
        let blame = |index: usize| -> Result<Blamed> {
            let types = experiments.failing_types(index)?;
            // An operation that takes nothing but unusual types isn't what they have in common.
            let types_matter = types != Types::Any || any_op[index];
            Ok(Blamed {
                index,
                kind: kinds[index],
                aspect: Aspect::of(&kinds[index]).filter(|_| types_matter),
                types,
                any_op: any_op[index],
            })
        };
        let others = suspects.iter().copied().filter(|&other| Some(other) != index);
        let pattern = |other: usize| Pattern {
            op: (!any_op[other]).then_some(kinds[other].op),
            types: Aspect::of(&kinds[other]).map_or(Types::Any, Types::With),
        };
        let plain: BTreeSet<Feature> = Options::default().features().into_iter().collect();
        let options = input.options.features().into_iter();
        Ok(Self {
            blamed: index.map(blame).transpose()?,
            context: others.map(pattern).collect(),
            options: options.filter(|it| !plain.contains(it)).collect(),
            leads: experiments.leads,
        })
    }

    /// Tries every other operation in the blamed step's place, and gives those that fail alike.
    /// For a bug about a type, that is far cheaper than meeting them one by one.
    pub fn sweep(&mut self, lab: &mut Lab, input: &Input, target: &Target) -> Result<Vec<OpId>> {
        let Some(Blamed { index, .. }) = self.blamed else {
            return Ok(Vec::new());
        };
        let mut experiments = Experiments::new(lab, input, target);
        let mut failing = Vec::new();
        for step in experiments.substitutes(index) {
            if experiments.fails_with(index, &step)? {
                failing.push(step.kind().op);
            }
        }
        self.leads.extend(experiments.leads);
        Ok(failing)
    }
}

impl<'a, 'lab> Experiments<'a, 'lab> {
    fn new(lab: &'a mut Lab<'lab>, input: &'a Input, target: &'a Target) -> Self {
        Self { lab, input, target, leads: Vec::new() }
    }

    /// Whether the program fails in the same way, opcodes aside, with `step` at `index`.
    fn fails_with(&mut self, index: usize, step: &Step) -> Result<bool> {
        let mut input = self.input.clone();
        input.steps[index] = step.clone();
        let Some(failure) = self.lab.experiment(&input, self.target)? else {
            return Ok(false);
        };
        let wanted = &self.target.failure.signature;
        let alike = stem(&failure.signature) == stem(wanted);
        // An experiment's short time limit proves no hang.
        if failure.signature != *wanted && failure.verdict.is_bug() && failure.verdict != Verdict::Hang {
            self.leads.push(Lead { input, failure });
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
        let usual = Aspect::of(&self.input.steps[index].kind()).is_none();
        let tries = if usual { ENOUGH_SUBSTITUTES + 1 } else { SUBSTITUTES };
        let (mut failed, mut passed) = (0, 0);
        for step in spread(self.substitutes(index)) {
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
        for neighbour in spread(step.neighbours(&self.input.options)) {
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
fn spread(mut steps: Vec<Step>) -> Vec<Step> {
    steps.sort_by_cached_key(|step| crate::fingerprint(&(step.kind().op, step.kind().types)));
    steps
}
