//! Chooses the rule to learn from a failure.
//!
//! A rule starts as narrow as the experiments allow, and widens when the same finding keeps coming
//! back around it. It is adopted only if it would have changed few of the recent clean programs for
//! each failure that speaks for it, so a rare bug in a common operation never bans that operation.
//! Once most programs are clean, a rule goes again if an unrestricted one shows it to be too wide.

use std::collections::{HashMap, HashSet, VecDeque};

use kernelsmith_generator::{Input, Kind, OpId};

use super::aspect::Aspect;
use super::rules::{Pattern, Profile, Rule, Types, is_structure};
use super::study::{Blamed, Study};

/// How many clean programs are remembered.
const RECENT: usize = 1000;
/// How many clean programs a rule may affect for each failure behind it.
const PRICE: usize = 3;
/// The same for each `RECENT` programs, while failures are in the way.
const PRICE_IN_NEED: usize = 6;
/// The share of clean programs to aim for. Any more would be bought with reach.
const CLEAN_ENOUGH: f64 = 0.88;
/// A clean program that was left unrestricted stands for several that rules kept from running.
const COUNTEREXAMPLE_WEIGHT: usize = 6;
/// Failures are forgotten after so many clean programs, or over days even the rarest would add up.
const MEMORY: usize = 50_000;
/// Failures of one finding after which a rule loses its exact types, its context, and its operation.
const WITHOUT_TYPES: usize = 2;
const WITHOUT_CONTEXT: usize = 3;
const WITHOUT_OP: usize = 20;
/// Avoiding a type altogether hides every other bug about it, so that comes last.
const WHOLE_ASPECT: usize = 80;

#[derive(Default)]
pub struct Teacher {
    clean: VecDeque<Profile>,
    /// Clean programs that a rule would have changed.
    counterexamples: VecDeque<Profile>,
    /// Clean programs since failures were last forgotten.
    clean_since: usize,
    /// A moving average over about half of `RECENT` programs.
    clean_share: f64,
    /// By finding, and by the blamed operation or the blamed aspect.
    failures: HashMap<(String, Option<OpId>, Option<Aspect>), usize>,
    swept: HashSet<(String, Aspect)>,
}

impl Teacher {
    /// Takes note of a program that ran, with its profile if it was clean.
    pub fn saw(&mut self, clean: Option<Profile>) {
        self.clean_share += (f64::from(clean.is_some()) - self.clean_share) * 2.0 / RECENT as f64;
        let Some(program) = clean else { return };
        remember(&mut self.clean, program);
        self.clean_since = (self.clean_since + 1) % MEMORY;
        if self.clean_since == 0 {
            self.failures.clear();
        }
    }

    /// Whether so few programs fail that rules can be given up for reach.
    pub fn has_slack(&self) -> bool {
        self.clean_share >= CLEAN_ENOUGH
    }

    /// Takes note that `program` is clean although `refuted` would have changed it. What they stood
    /// for is learned again from the narrowest rule up.
    pub fn saw_counterexample(&mut self, program: Profile, refuted: &[Rule]) {
        remember(&mut self.counterexamples, program);
        for rule in refuted {
            let dropped = rule.drop.as_ref().and_then(|pattern| pattern.op);
            self.failures.retain(|(finding, op, _), _| (finding, *op) != (&rule.finding, dropped));
        }
    }

    /// How often recent clean programs had this very kind of step, and how often its operation.
    pub fn familiarity(&self, kind: &Kind) -> (usize, usize) {
        let kinds = self.clean.iter().flat_map(|program| &program.kinds);
        let same_op = kinds.filter(|it| it.op == kind.op);
        (same_op.clone().filter(|it| it.types == kind.types).count(), same_op.count())
    }

    /// Whether `study` is the first to show that `finding` is about a type, not an operation.
    pub fn wants_sweep(&mut self, finding: &str, study: &Study) -> bool {
        let blamed = study.blamed.as_ref().filter(|blamed| blamed.any_op);
        let aspect = blamed.and_then(|blamed| blamed.aspect);
        aspect.is_some_and(|aspect| self.swept.insert((finding.into(), aspect)))
    }

    /// The widest rule that the evidence bears and that is worth its price, if any is.
    pub fn rule_for(&mut self, finding: &str, study: &Study) -> Option<Rule> {
        let rule = |drop, beside| Rule { finding: finding.into(), drop, beside, options: study.options.clone() };
        let Some(blamed) = study.blamed.as_ref().filter(|_| !study.blames_options()) else {
            let failures = self.count(finding, None, None);
            let rule = rule(None, Vec::new());
            return (!rule.options.is_empty() && self.is_worth(&rule, failures)).then_some(rule);
        };
        let Blamed { kind, aspect, .. } = *blamed;
        let of_op = self.count(finding, Some(kind.op), None);
        let of_aspect = aspect.map_or(0, |it| self.count(finding, None, Some(it)));
        let (op, like) = (Some(kind.op), aspect.map_or(Types::Any, Types::With));
        let (context, exact) = (&study.context[..], &blamed.types);
        // Where an option breaks many operations, naming them one by one would never end.
        let of_option = if blamed.any_op && !study.options.is_empty() { of_op } else { 0 };
        let shown = blamed.types_shown();
        let ladder = [
            (of_option, 1, None, &shown, context),
            (of_aspect, WHOLE_ASPECT, None, &like, &[][..]),
            (of_aspect, WITHOUT_OP, None, &shown, &[]),
            (of_op, WITHOUT_CONTEXT, op, &like, &[]),
            (of_op, WITHOUT_CONTEXT, op, exact, &[]),
            (of_op, WITHOUT_TYPES, op, &like, context),
            (of_op, 1, op, exact, context),
        ];
        let borne = ladder.into_iter().filter(|(failures, needed, ..)| failures >= needed);
        let mut rules = borne.map(|(failures, _, op, types, beside)| {
            let types = types.clone();
            (failures, rule(Some(Pattern { op, types }), beside.to_vec()))
        });
        let chosen = rules.find(|(failures, rule)| self.is_worth(rule, *failures));
        chosen.map(|(_, rule)| rule)
    }

    /// Rules for the operations that a sweep saw fail in the blamed step's place.
    pub fn rules_for_sweep(&self, finding: &str, study: &Study, ops: &[OpId]) -> Vec<Rule> {
        let rule = |&op: &OpId| {
            let (op, types) = (Some(op), study.blamed.as_ref()?.types_shown());
            Some(Rule {
                finding: finding.into(),
                drop: Some(Pattern { op, types }),
                beside: study.context.clone(),
                options: study.options.clone(),
            })
        };
        let rules = ops.iter().filter_map(rule);
        rules.filter(|rule| self.is_worth(rule, 1)).collect()
    }

    /// A rule against just these steps together, for a failure that no other rule has caught.
    pub fn exact_rule(&self, finding: &str, study: &Study, essence: &Input) -> Option<Rule> {
        let mut kinds = Profile::of(essence).kinds;
        kinds.retain(|kind| !is_structure(kind));
        kinds.sort_by_cached_key(|kind| self.familiarity(kind));
        let mut patterns =
            kinds.iter().map(|kind| Pattern { op: Some(kind.op), types: Types::OneOf([kind.types].into()) });
        let rule = Rule {
            finding: finding.into(),
            drop: Some(patterns.next()?),
            beside: patterns.collect(),
            options: study.options.clone(),
        };
        self.is_worth(&rule, 1).then_some(rule)
    }

    fn count(&mut self, finding: &str, op: Option<OpId>, aspect: Option<Aspect>) -> usize {
        let failures = self.failures.entry((finding.into(), op, aspect)).or_default();
        *failures += 1;
        *failures
    }

    fn is_worth(&self, rule: &Rule, failures: usize) -> bool {
        let affected = |programs: &VecDeque<Profile>| programs.iter().filter(|it| rule.affects(it)).count();
        // The failures were met among more programs than are remembered.
        let (among, price) = match self.has_slack() {
            true => (self.clean_since.max(RECENT), PRICE),
            false => (RECENT, PRICE_IN_NEED),
        };
        let clean = affected(&self.clean) * among / RECENT;
        clean + COUNTEREXAMPLE_WEIGHT * affected(&self.counterexamples) <= price * failures
    }
}

fn remember(programs: &mut VecDeque<Profile>, program: Profile) {
    if programs.len() == RECENT {
        programs.pop_front();
    }
    programs.push_back(program);
}

impl Blamed {
    /// The types that were seen to fail, in a form that can be said of other operations too.
    fn types_shown(&self) -> Types {
        match (&self.types, self.aspect) {
            (Types::Any, Some(aspect)) => Types::With(aspect),
            (types, _) => types.clone(),
        }
    }
}

impl Study {
    /// Whether nearly any program fails with these options.
    pub(super) fn blames_options(&self) -> bool {
        self.blamed.as_ref().is_none_or(|blamed| {
            let any_step = blamed.any_op && blamed.aspect.is_none() && blamed.types == Types::Any;
            any_step && self.context.is_empty() && !self.options.is_empty()
        })
    }
}

#[cfg(test)]
mod tests {
    use kernelsmith_generator::Config;

    use super::*;

    #[test]
    fn a_bug_under_an_option_never_costs_its_programs_every_step() {
        let shape = Config { enable: vec!["debug-info".parse().unwrap(), "i1".parse().unwrap()], ..Config::default() };
        let kinds = (0..).flat_map(|seed| Profile::of(&Input::from_seed(seed, &shape)).kinds);
        let (kind, aspect) = kinds.filter_map(|kind| Some((kind, Aspect::of(&kind)?))).next().unwrap();
        let dropped = |aspect| {
            let study = Study {
                blamed: Some(Blamed { index: 0, kind, types: Types::Any, aspect, any_op: true }),
                context: Vec::new(),
                options: [shape.enable[0]].into(),
                leads: Vec::new(),
            };
            Teacher::default().rule_for("a finding", &study).unwrap().drop
        };
        assert_eq!(dropped(Some(aspect)), Some(Pattern { op: None, types: Types::With(aspect) }));
        assert_eq!(dropped(None), None);
    }
}
