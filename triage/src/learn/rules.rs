//! What a campaign has learned not to generate.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};

use kernelsmith_generator::{Feature, Input, OpId};
use serde::{Deserialize, Serialize};

use crate::pattern::{Pattern, ProgramKinds};

/// One program in so many is left alone, so that a rule which is too wide hides nothing for good.
const UNRESTRICTED: u64 = 32;
/// Combinations of steps are endless, and most never come again. Past this, the rule that has been idle longest goes.
const MAX_RULES: usize = 2500;

/// In a program with all of `options` and a step for each of `beside`, drop the steps that match
/// `drop`. With no `drop`, the options go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    /// The id of the finding that it avoids.
    pub finding: String,
    pub drop: Option<Pattern>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub beside: Vec<Pattern>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub options: BTreeSet<Feature>,
}

/// The rules in force, by the operation that they drop.
#[derive(Default)]
pub struct Restrictions {
    rules: BTreeMap<Option<OpId>, Vec<Entry>>,
    /// Ticks whenever a rule is learned or used.
    clock: AtomicU64,
}

struct Entry {
    rule: Rule,
    last_used: AtomicU64,
}

impl Rule {
    /// What rules name instead of a finding, for a failure that the baseline has too.
    pub const BASELINE: &str = "baseline";

    /// Whether the rule would change `program`.
    pub fn affects(&self, program: &ProgramKinds) -> bool {
        self.drop.iter().all(|it| it.occurs_in(program)) && self.is_met_by(program)
    }

    fn is_met_by(&self, program: &ProgramKinds) -> bool {
        self.options.is_subset(&program.options) && self.beside.iter().all(|it| it.occurs_in(program))
    }
}

impl Restrictions {
    pub fn add(&mut self, rule: Rule) {
        let now = self.tick();
        let entries = self.rules.entry(rule.drop.as_ref().and_then(|pattern| pattern.op)).or_default();
        entries.retain(|entry| entry.rule != rule);
        entries.push(Entry { rule, last_used: now.into() });
        if self.count() > MAX_RULES {
            let idlest = self.entries().map(Entry::last_used).min();
            self.take(|entry| Some(entry.last_used()) == idlest);
        }
    }

    /// Takes out the rules that would change `program`.
    pub fn retire(&mut self, program: &ProgramKinds) -> Vec<Rule> {
        self.take(|entry| entry.rule.affects(program))
    }

    pub fn count(&self) -> usize {
        self.rules.values().map(Vec::len).sum()
    }

    /// The idlest first, so that adding them in this order keeps their standing.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        let mut entries: Vec<&Entry> = self.entries().collect();
        entries.sort_by_cached_key(|entry| entry.last_used());
        entries.into_iter().map(|entry| &entry.rule)
    }

    /// Whether some rule would change `input`.
    pub fn cover(&self, input: &Input) -> bool {
        let program = ProgramKinds::of(input);
        self.entries().any(|entry| entry.rule.affects(&program))
    }

    /// Restricts all but a small share of inputs, and says whether this is one of those.
    pub fn steer(&self, input: &mut Input) -> bool {
        let exempt = kernelsmith_model::fingerprint(&input.to_bytes()).is_multiple_of(UNRESTRICTED);
        if !exempt {
            self.apply(input);
        }
        exempt
    }

    pub fn apply(&self, input: &mut Input) {
        // Later rules are wider, and get the credit for a step, so that those which they replace fall idle.
        let entries_for = |op| self.rules.get(&op).into_iter().flatten().rev();
        let credit = |entry: &Entry| entry.last_used.store(self.tick(), Ordering::Relaxed);
        let mut program = ProgramKinds::of(input);
        for entry in entries_for(None).filter(|entry| entry.rule.drop.is_none()) {
            if entry.rule.is_met_by(&program) {
                credit(entry);
                input.disable(&Vec::from_iter(entry.rule.options.iter().copied()));
                program = ProgramKinds::of(input);
            }
        }
        input.steps.retain(|step| {
            let kind = step.kind();
            let drops =
                |rule: &Rule| rule.drop.as_ref().is_some_and(|it| it.matches(&kind)) && rule.is_met_by(&program);
            let against = entries_for(None).chain(entries_for(Some(kind.op))).find(|entry| drops(&entry.rule));
            against.map(credit).is_none()
        });
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.rules.values().flatten()
    }

    fn take(&mut self, goes: impl Fn(&Entry) -> bool) -> Vec<Rule> {
        let taken = self.rules.values_mut().flat_map(|entries| entries.extract_if(.., |entry| goes(entry)));
        taken.map(|entry| entry.rule).collect()
    }

    fn tick(&self) -> u64 {
        self.clock.fetch_add(1, Ordering::Relaxed)
    }
}

impl Entry {
    fn last_used(&self) -> u64 {
        self.last_used.load(Ordering::Relaxed)
    }
}

impl FromIterator<Rule> for Restrictions {
    fn from_iter<I: IntoIterator<Item = Rule>>(rules: I) -> Self {
        let mut restrictions = Self::default();
        rules.into_iter().for_each(|rule| restrictions.add(rule));
        restrictions
    }
}

#[cfg(test)]
mod tests {
    use kernelsmith_generator::Config;

    use super::*;
    use crate::pattern::Types;

    fn any(op: OpId) -> Pattern {
        Pattern { op: Some(op), types: Types::Any }
    }

    #[test]
    fn a_step_goes_only_beside_what_the_rule_names() {
        let input = Input::from_seed(3, &Config::default());
        let present: Vec<OpId> = input.steps.iter().map(|step| step.kind().op).collect();
        let absent = OpId::all().find(|op| !present.contains(op)).unwrap();
        let left_by = |beside| {
            let rule = Rule {
                finding: String::new(),
                drop: Some(any(present[0])),
                beside: vec![any(beside)],
                options: BTreeSet::new(),
            };
            let stored: Rule = serde_json::from_str(&serde_json::to_string(&rule).unwrap()).unwrap();
            let mut input = input.clone();
            Restrictions::from_iter([stored]).apply(&mut input);
            (input.steps.iter().map(|step| step.kind().op)).collect::<Vec<_>>()
        };
        assert_eq!(left_by(absent), present);
        let others: Vec<OpId> = present.iter().copied().filter(|&op| op != present[0]).collect();
        assert_eq!(left_by(*present.last().unwrap()), others);
    }

    #[test]
    fn the_idlest_rule_makes_room_even_after_a_restart() {
        let input = Input::from_seed(3, &Config::default());
        let present: Vec<OpId> = input.steps.iter().map(|step| step.kind().op).collect();
        let absent = OpId::all().find(|op| !present.contains(op)).unwrap();
        let rule = |number: usize| Rule {
            finding: number.to_string(),
            drop: Some(any(if number == 0 { present[0] } else { absent })),
            beside: Vec::new(),
            options: BTreeSet::new(),
        };
        let full = Restrictions::from_iter((0..MAX_RULES).map(rule));
        full.apply(&mut input.clone());
        let mut resumed = Restrictions::from_iter(full.rules().cloned());
        resumed.add(rule(MAX_RULES));
        assert!(resumed.rules().cloned().eq((2..MAX_RULES).chain([0, MAX_RULES]).map(rule)));
    }
}
