//! Chooses the rule to learn from a failure.
//!
//! A rule starts as narrow as the experiments allow, and widens when the same finding keeps coming
//! back around it. It is adopted only if it would have changed few of the recent clean programs for
//! each failure that speaks for it, so a rare bug in a common operation never bans that operation.
//! Once most programs are clean, a rule goes again if an unrestricted one shows it to be too wide.

use std::collections::{HashMap, HashSet, VecDeque};

use kernelsmith_generator::{Input, Kind, OpId};

use super::rules::Rule;
use crate::blame::{Blame, BlamedStep};
use crate::pattern::{Pattern, ProgramKinds, Types};
use crate::unusual_type::UnusualType;

/// How many clean programs are remembered: enough to have seen each common kind of step.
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
const WHOLE_TYPE: usize = 80;

#[derive(Default)]
pub(super) struct RuleLearner {
    clean: VecDeque<ProgramKinds>,
    /// Clean programs that a rule would have changed.
    counterexamples: VecDeque<ProgramKinds>,
    /// Clean programs since failures were last forgotten.
    clean_since: usize,
    /// A moving average over about half of `RECENT` programs.
    clean_share: f64,
    /// How often each finding has come back, by what was blamed.
    failures: HashMap<(String, Blamed), usize>,
    /// The findings and types for which every operation has been tried.
    swept: HashSet<(String, UnusualType)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Blamed {
    Options,
    Operation(OpId),
    Type(UnusualType),
}

impl Blamed {
    fn operation(self) -> Option<OpId> {
        match self {
            Self::Operation(op) => Some(op),
            _ => None,
        }
    }
}

/// A rule that could be learned.
struct Candidate<'a> {
    /// The failures that speak for it, and how many it takes.
    failures: usize,
    needed: usize,
    op: Option<OpId>,
    types: &'a Types,
    beside: &'a [Pattern],
}

impl RuleLearner {
    /// Takes note of a program that ran, with its profile if it was clean.
    pub fn saw(&mut self, clean: Option<ProgramKinds>) {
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
    pub fn saw_counterexample(&mut self, program: ProgramKinds, refuted: &[Rule]) {
        remember(&mut self.counterexamples, program);
        for rule in refuted {
            let dropped = rule.drop.as_ref().and_then(|pattern| pattern.op);
            self.failures.retain(|(finding, blamed), _| (finding, blamed.operation()) != (&rule.finding, dropped));
        }
    }

    /// How often recent clean programs had this very kind of step, and how often its operation.
    pub fn familiarity(&self, kind: &Kind) -> (usize, usize) {
        let kinds = self.clean.iter().flat_map(|program| &program.kinds);
        let same_op = kinds.filter(|it| it.op == kind.op);
        (same_op.clone().filter(|it| it.types == kind.types).count(), same_op.count())
    }

    /// Whether `blame` is the first to show that `finding` is about a type, not an operation.
    pub fn wants_sweep(&mut self, finding: &str, blame: &Blame) -> bool {
        let blamed = blame.step.as_ref().filter(|blamed| blamed.any_op);
        let unusual = blamed.and_then(|blamed| blamed.unusual);
        unusual.is_some_and(|unusual| self.swept.insert((finding.into(), unusual)))
    }

    /// The widest rule that the evidence bears and that is worth its price, if any is.
    pub fn rule_for(&mut self, finding: &str, blame: &Blame) -> Option<Rule> {
        let rule = |drop, beside| Rule { finding: finding.into(), drop, beside, options: blame.options.clone() };
        let Some(blamed) = blame.step.as_ref().filter(|_| !blame.is_on_options()) else {
            let failures = self.count(finding, Blamed::Options);
            let rule = rule(None, Vec::new());
            return (!rule.options.is_empty() && self.is_worth(&rule, failures)).then_some(rule);
        };
        let BlamedStep { kind, unusual, .. } = *blamed;
        let of_op = self.count(finding, Blamed::Operation(kind.op));
        let of_unusual = unusual.map_or(0, |unusual| self.count(finding, Blamed::Type(unusual)));
        let (op, like) = (Some(kind.op), unusual.map_or(Types::Any, Types::With));
        let (context, exact) = (&blame.context[..], &blamed.types);
        // Where an option breaks many operations, naming them one by one would never end.
        let of_option = if blamed.any_op && !blame.options.is_empty() { of_op } else { 0 };
        let shown = blamed.types_shown();
        let widest_first = [
            Candidate { failures: of_option, needed: 1, op: None, types: &shown, beside: context },
            Candidate { failures: of_unusual, needed: WHOLE_TYPE, op: None, types: &like, beside: &[] },
            Candidate { failures: of_unusual, needed: WITHOUT_OP, op: None, types: &shown, beside: &[] },
            Candidate { failures: of_op, needed: WITHOUT_CONTEXT, op, types: &like, beside: &[] },
            Candidate { failures: of_op, needed: WITHOUT_CONTEXT, op, types: exact, beside: &[] },
            Candidate { failures: of_op, needed: WITHOUT_TYPES, op, types: &like, beside: context },
            Candidate { failures: of_op, needed: 1, op, types: exact, beside: context },
        ];
        widest_first.into_iter().find_map(|Candidate { failures, needed, op, types, beside }| {
            let rule = rule(Some(Pattern { op, types: types.clone() }), beside.to_vec());
            (failures >= needed && self.is_worth(&rule, failures)).then_some(rule)
        })
    }

    /// Rules for the operations that a sweep saw fail in the blamed step's place.
    pub fn rules_for_sweep(&self, finding: &str, blame: &Blame, ops: &[OpId]) -> Vec<Rule> {
        let rule = |&op: &OpId| {
            let (op, types) = (Some(op), blame.step.as_ref()?.types_shown());
            Some(Rule {
                finding: finding.into(),
                drop: Some(Pattern { op, types }),
                beside: blame.context.clone(),
                options: blame.options.clone(),
            })
        };
        let rules = ops.iter().filter_map(rule);
        rules.filter(|rule| self.is_worth(rule, 1)).collect()
    }

    /// A rule against just these steps together, for a failure that no other rule has caught.
    pub fn exact_rule(&self, finding: &str, blame: &Blame, needed_steps: &Input) -> Option<Rule> {
        let mut kinds = ProgramKinds::of(needed_steps).kinds;
        kinds.retain(|kind| !kind.op.is_structure());
        kinds.sort_by_cached_key(|kind| self.familiarity(kind));
        let mut patterns =
            kinds.iter().map(|kind| Pattern { op: Some(kind.op), types: Types::OneOf([kind.types].into()) });
        let rule = Rule {
            finding: finding.into(),
            drop: Some(patterns.next()?),
            beside: patterns.collect(),
            options: blame.options.clone(),
        };
        self.is_worth(&rule, 1).then_some(rule)
    }

    fn count(&mut self, finding: &str, blamed: Blamed) -> usize {
        let failures = self.failures.entry((finding.into(), blamed)).or_default();
        *failures += 1;
        *failures
    }

    fn is_worth(&self, rule: &Rule, failures: usize) -> bool {
        let affected = |programs: &VecDeque<ProgramKinds>| programs.iter().filter(|it| rule.affects(it)).count();
        // The failures were met among more programs than are remembered.
        let (among, price) = match self.has_slack() {
            true => (self.clean_since.max(RECENT), PRICE),
            false => (RECENT, PRICE_IN_NEED),
        };
        let clean = affected(&self.clean) * among / RECENT;
        clean + COUNTEREXAMPLE_WEIGHT * affected(&self.counterexamples) <= price * failures
    }
}

fn remember(programs: &mut VecDeque<ProgramKinds>, program: ProgramKinds) {
    if programs.len() == RECENT {
        programs.pop_front();
    }
    programs.push_back(program);
}

impl BlamedStep {
    /// The types that were seen to fail, in a form that can be said of other operations too.
    fn types_shown(&self) -> Types {
        match (&self.types, self.unusual) {
            (Types::Any, Some(unusual)) => Types::With(unusual),
            (types, _) => types.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use kernelsmith_generator::Config;

    use super::*;

    #[test]
    fn a_bug_under_an_option_never_costs_its_programs_every_step() {
        let shape = Config { enable: vec!["debug-info".parse().unwrap(), "i1".parse().unwrap()], ..Config::default() };
        let kinds = (0..100).flat_map(|seed| ProgramKinds::of(&Input::from_seed(seed, &shape)).kinds);
        let (kind, unusual) = kinds.filter_map(|kind| Some((kind, UnusualType::of(&kind)?))).next().unwrap();
        let dropped = |unusual| {
            let blame = Blame {
                step: Some(BlamedStep { index: 0, kind, types: Types::Any, unusual, any_op: true }),
                context: Vec::new(),
                options: [shape.enable[0]].into(),
                other_failures: Vec::new(),
            };
            RuleLearner::default().rule_for("a finding", &blame).unwrap().drop
        };
        assert_eq!(dropped(Some(unusual)), Some(Pattern { op: None, types: Types::With(unusual) }));
        assert_eq!(dropped(None), None);
    }
}
