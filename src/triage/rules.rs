//! What a campaign has learned not to generate.

use std::collections::{BTreeMap, BTreeSet};

use kernelsmith_generator::{Feature, Input, Kind, OpId, Shape, TypeClass};
use serde::{Deserialize, Serialize};

use super::aspect::Aspect;

/// One program in so many is left alone, so that a rule which is too wide hides nothing for good.
const UNRESTRICTED: u64 = 32;
/// Combinations of steps are endless, so a finding that keeps coming back gets only so many rules for them.
const MAX_CONJUNCTIONS: usize = 200;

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

/// A set of step kinds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern {
    /// None for any operation.
    pub op: Option<OpId>,
    pub types: Types,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Types {
    Any,
    With(Aspect),
    OneOf(BTreeSet<[TypeClass; 2]>),
}

/// All that rules see of a program.
pub struct Profile {
    options: BTreeSet<Feature>,
    pub(super) kinds: Vec<Kind>,
}

/// The rules in force, by the operation that they drop.
#[derive(Default)]
pub struct Restrictions {
    rules: BTreeMap<Option<OpId>, Vec<Rule>>,
    /// For each finding, how many of its rules name several steps.
    conjunctions: BTreeMap<String, usize>,
}

/// Whether a step only continues or ends a region, and so is never to blame.
pub(super) fn is_structure(kind: &Kind) -> bool {
    kind.op.feature().name() == "regions"
}

impl Profile {
    pub fn of(input: &Input) -> Self {
        Self {
            options: input.options.features().into_iter().collect(),
            kinds: input.steps.iter().map(|step| step.kind()).collect(),
        }
    }
}

impl Pattern {
    fn matches(&self, kind: &Kind) -> bool {
        self.op.is_none_or(|op| op == kind.op)
            && match &self.types {
                Types::Any => true,
                Types::With(aspect) => aspect.is_in(kind),
                Types::OneOf(types) => types.contains(&kind.types),
            }
    }

    fn occurs_in(&self, program: &Profile) -> bool {
        program.kinds.iter().any(|kind| self.matches(kind))
    }
}

impl Rule {
    /// Whether the rule would change `program`.
    pub fn affects(&self, program: &Profile) -> bool {
        self.drop.iter().all(|it| it.occurs_in(program)) && self.is_met_by(program)
    }

    fn is_met_by(&self, program: &Profile) -> bool {
        self.options.is_subset(&program.options) && self.beside.iter().all(|it| it.occurs_in(program))
    }
}

impl Restrictions {
    pub fn add(&mut self, rule: Rule) {
        let op = rule.drop.as_ref().and_then(|pattern| pattern.op);
        let rules = self.rules.entry(op).or_default();
        if rules.contains(&rule) {
            return;
        }
        let conjunctions = self.conjunctions.entry(rule.finding.clone()).or_default();
        if rule.beside.is_empty() || *conjunctions < MAX_CONJUNCTIONS {
            *conjunctions += usize::from(!rule.beside.is_empty());
            rules.push(rule);
        }
    }

    /// Takes out the rules that would change `program`.
    pub fn retire(&mut self, program: &Profile) -> Vec<Rule> {
        let lists = self.rules.values_mut();
        let retired: Vec<Rule> = lists.flat_map(|it| it.extract_if(.., |rule| rule.affects(program))).collect();
        for rule in retired.iter().filter(|rule| !rule.beside.is_empty()) {
            self.conjunctions.entry(rule.finding.clone()).and_modify(|count| *count -= 1);
        }
        retired
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.values().flatten()
    }

    /// Whether some rule would change `input`.
    pub fn cover(&self, input: &Input) -> bool {
        let program = Profile::of(input);
        self.rules().any(|rule| rule.affects(&program))
    }

    /// Restricts all but a small share of inputs, and says whether this is one of those.
    pub fn steer(&self, input: &mut Input) -> bool {
        let exempt = crate::fingerprint(&input.to_bytes()).is_multiple_of(UNRESTRICTED);
        if !exempt {
            self.apply(input);
        }
        exempt
    }

    pub fn apply(&self, input: &mut Input) {
        let rules_for = |op| self.rules.get(&op).into_iter().flatten();
        let mut program = Profile::of(input);
        for rule in rules_for(None).filter(|rule| rule.drop.is_none()) {
            if rule.is_met_by(&program) {
                input.restrict(&Shape { disable: rule.options.iter().copied().collect(), ..Shape::default() });
                program = Profile::of(input);
            }
        }
        input.steps.retain(|step| {
            let kind = step.kind();
            !rules_for(Some(kind.op))
                .chain(rules_for(None))
                .any(|rule| rule.drop.as_ref().is_some_and(|it| it.matches(&kind)) && rule.is_met_by(&program))
        });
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
    use super::*;

    fn any(op: OpId) -> Pattern {
        Pattern { op: Some(op), types: Types::Any }
    }

    #[test]
    fn a_step_goes_only_beside_what_the_rule_names() {
        let input = Input::from_seed(3, &Shape::default());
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
}
