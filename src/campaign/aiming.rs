//! What a focus makes of each program: whether it counts, and which of its steps are worth breeding.

use std::sync::Mutex;

use anyhow::Result;
use kernelsmith_generator::Input;
use kernelsmith_model::{Depth, Outcome, Request};
use kernelsmith_triage::{Testbed, reduce_steps};

use super::supply::{Feedback, Parent};
use crate::focus::{Focus, Reach, ReachSummary};

/// The first so many programs that reach a function are all bred, and later ones only for a new block of the focus.
const FIRST_PARENTS: u64 = 8;
/// Deleting the steps of an average program takes about so many tries.
const CUTTING_BUDGET: usize = 30;

#[derive(Default)]
pub struct Aim {
    focus: Focus,
    reach: Mutex<Reach>,
}

/// Where one program landed.
pub struct Shot {
    /// The functions of the focus that it reached.
    functions: Vec<usize>,
    is_worth_breeding: bool,
}

impl Aim {
    pub fn new(focus: Focus) -> Self {
        Self { focus, reach: Mutex::default() }
    }

    pub fn record(&self, outcome: &Outcome) -> Shot {
        let (functions, mut reach) = (self.focus.reached_by(&outcome.coverage), self.reach.lock().unwrap());
        let has_new_block = reach.add(&self.focus, &outcome.coverage);
        let is_worth_breeding = has_new_block || functions.iter().any(|&it| reach.programs(it) <= FIRST_PARENTS);
        Shot { functions, is_worth_breeding }
    }

    /// Whether a program ran none of the code that is aimed at, which then can't be why it fails.
    pub fn misses(&self, outcome: &Outcome) -> bool {
        self.focus.is_complete() && self.focus.blocks_among(&outcome.coverage).next().is_none()
    }

    /// What the supply hears of a program. One that misses the focus earns nothing.
    pub fn feedback(&self, shot: &Shot, outcome: &Outcome, parent: Option<Parent>) -> Feedback {
        let blocks = if self.misses(outcome) { Vec::new() } else { outcome.rewarded_coverage().into() };
        Feedback { blocks, functions: shot.functions.clone(), parent }
    }

    /// The steps of a program that take it as far into the focus, if it is worth breeding.
    pub fn parent(
        &self,
        testbed: &mut dyn Testbed,
        input: &Input,
        shot: &Shot,
        outcome: &Outcome,
    ) -> Result<Option<Parent>> {
        if !shot.is_worth_breeding {
            return Ok(None);
        }
        let wanted: Vec<u32> = self.focus.blocks_among(&outcome.coverage).collect();
        let gets_there = |candidate: &Input| {
            let reached =
                testbed.run(&Request { depth: Depth::Compile, ..Request::generated(candidate.to_bytes()) })?.coverage;
            Ok(wanted.iter().all(|block| reached.binary_search(block).is_ok()))
        };
        Ok(Some(Parent::Steps(reduce_steps(input, CUTTING_BUDGET, gets_there)?.needed_steps.into())))
    }

    pub fn summary(&self) -> ReachSummary {
        self.reach.lock().unwrap().summary(&self.focus)
    }
}
