//! What the jobs of a campaign have learned between them.

use std::collections::BTreeSet;

use kernelsmith_generator::{Input, Kind, OpId};
use kernelsmith_model::{Guarantees, Outcome};

use super::learner::RuleLearner;
use super::rules::{Restrictions, Rule};
use crate::blame::Blame;
use crate::locate::CleanReach;
use crate::pattern::ProgramKinds;

/// The rules in force, and the programs from which they are learned.
#[derive(Default)]
pub struct Knowledge {
    restrictions: Restrictions,
    learner: RuleLearner,
    clean_reach: CleanReach,
    /// The causes of the lost guarantees that programs have shown.
    known_losses: BTreeSet<String>,
    rules_are_saved: bool,
}

impl Knowledge {
    /// Starts from the rules of an earlier run.
    pub fn new(restrictions: Restrictions) -> Self {
        Self { restrictions, ..Self::default() }
    }

    pub fn restrictions(&self) -> &Restrictions {
        &self.restrictions
    }

    /// A lost guarantee is not avoided but overlooked, once it is known. Programs that no rule is applied to still show it.
    pub fn guarantees_to_check(&self, is_unrestricted: bool) -> Guarantees {
        if is_unrestricted { Guarantees::ALL } else { Guarantees::Except(self.known_losses.clone()) }
    }

    /// The rules, if they have changed since the last call.
    pub fn rules_to_save(&mut self) -> Option<Vec<Rule>> {
        let saved = std::mem::replace(&mut self.rules_are_saved, true);
        (!saved).then(|| self.restrictions.rules().cloned().collect())
    }

    /// Takes note of any module that ran.
    pub fn saw_module(&mut self, outcome: &Outcome) {
        self.known_losses
            .extend(outcome.failures.iter().filter_map(|failure| failure.signature.loss()).map(String::from));
        if outcome.failures.is_empty() {
            self.clean_reach.add(&outcome.coverage);
        }
    }

    /// The same for a generated program. If it is clean and no rule was applied to it, the rules
    /// that would have changed it are too wide, and go when the campaign can afford that.
    pub fn saw_program(&mut self, input: &Input, outcome: &Outcome, was_unrestricted: bool) {
        self.saw_module(outcome);
        // No rule is learned against a lost guarantee, so one doesn't count as a failure that is in the way.
        let is_clean = outcome.failures.iter().all(|failure| failure.signature.loss().is_some());
        self.learner.saw(is_clean.then(|| ProgramKinds::of(input)));
        if !(is_clean && was_unrestricted && self.learner.has_slack()) {
            return;
        }
        let program = ProgramKinds::of(input);
        let refuted = self.restrictions.retire(&program);
        if !refuted.is_empty() {
            self.rules_are_saved = false;
            self.learner.saw_counterexample(program, &refuted);
        }
    }

    pub(crate) fn clean_reach(&self) -> &CleanReach {
        &self.clean_reach
    }

    /// How often a kind of step has been seen to work.
    pub(crate) fn familiarity(&self, kind: &Kind) -> impl Ord + use<> {
        self.learner.familiarity(kind)
    }

    /// Adds the rules that one more failure of `finding` speaks for.
    pub(crate) fn learn(&mut self, finding: &str, blame: &Blame, needed_steps: &Input) {
        let rule = self.learner.rule_for(finding, blame);
        self.adopt(rule);
        // Simplifying may have led away from the types that the program really had.
        if !self.restrictions.cover(needed_steps) {
            self.adopt(self.learner.exact_rule(finding, blame, needed_steps));
        }
    }

    /// Whether `blame` is the first to show that `finding` is about a type, not an operation.
    pub(crate) fn wants_sweep(&mut self, finding: &str, blame: &Blame) -> bool {
        self.learner.wants_sweep(finding, blame)
    }

    /// Adds rules for the operations that were seen to fail in the blamed step's place.
    pub(crate) fn learn_from_sweep(&mut self, finding: &str, blame: &Blame, failing: &[OpId]) {
        self.adopt(self.learner.rules_for_sweep(finding, blame, failing));
    }

    fn adopt(&mut self, rules: impl IntoIterator<Item = Rule>) {
        for rule in rules {
            self.restrictions.add(rule);
            self.rules_are_saved = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use kernelsmith_model::Failure;

    use super::*;
    use crate::fake::program_with;

    #[test]
    fn a_known_loss_is_overlooked_and_no_other() {
        let failure = Failure::new("wrong-code: lost guarantee (fence is missing)".parse().unwrap(), "");
        let mut knowledge = Knowledge::default();
        knowledge.saw_program(
            &program_with(|_| true),
            &Outcome { failures: vec![failure], ..Outcome::default() },
            false,
        );
        let counts = |is_unrestricted, cause| knowledge.guarantees_to_check(is_unrestricted).include(cause);
        assert!(!counts(false, "fence is missing"));
        assert!(counts(false, "freeze is dropped") && counts(true, "fence is missing"));
    }
}
