//! What a failure is blamed on.

use std::collections::BTreeSet;

use kernelsmith_generator::OpId;
use kernelsmith_model::{Failure, Level, Signature, Verdict, pattern};
use serde::{Deserialize, Serialize};

use super::family::family;
use super::ingredients::{Ingredient, ingredients};
use crate::blame::Blame;
use crate::locate::Footprint;
use crate::unusual_type::UnusualType;

/// An id lists a reproducer's ingredients only if it has at most so many.
const MAX_INGREDIENTS_IN_SLUG: usize = 4;
/// A folder's name has at most so many words.
const MAX_WORDS_IN_SLUG: usize = 10;

/// A reduced failure, with what experiments have shown to matter in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub verdict: Verdict,
    pub signature: Signature,
    /// The operation of the blamed step, or the options if no step is to blame.
    pub op: String,
    /// The same for operations that one routine of the backend is likely to handle.
    pub family: String,
    pub feature: String,
    /// What is unusual about the step's types, if they matter.
    #[serde(rename = "aspect")]
    pub unusual: Option<UnusualType>,
    /// Whether many other operations fail in the same way on those types.
    pub any_op: bool,
    /// The operations of the other steps that are needed.
    pub beside: Vec<String>,
    /// Whether it takes the O2 passes, which may have turned the blamed step into anything.
    pub optimized: bool,
    /// The options that are needed.
    pub options: Vec<String>,
    /// The instructions and rare types of the reproducer, once there is one.
    #[serde(rename = "instructions")]
    pub ingredients: Option<BTreeSet<Ingredient>>,
    /// The blocks of the backend that set it apart, if coverage shows any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub footprint: Option<Footprint>,
    /// The other failures that parts of the reproducer gave while it was reduced.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub parts_fail_with: BTreeSet<Signature>,
}

impl Cause {
    pub(crate) fn new(failure: &Failure, blame: &Blame) -> Self {
        let options: Vec<String> = blame.options.iter().map(|it| it.to_string()).collect();
        let blamed = blame.step.as_ref().filter(|_| !blame.is_on_options());
        let op = blamed.map(|blamed| blamed.kind.op);
        let instead = || match options.is_empty() {
            true => "any program".to_owned(),
            false => options.join(" and "),
        };
        let beside = blame.context.iter().filter_map(|pattern| pattern.op);
        Self {
            verdict: failure.verdict(),
            signature: failure.signature.clone(),
            op: op.map_or_else(instead, |op| op.name().into()),
            family: op.map_or_else(instead, |op| family(op.name())),
            feature: op.map_or_else(instead, |op| op.feature().to_string()),
            unusual: blamed.and_then(|blamed| blamed.unusual),
            any_op: blamed.is_some_and(|blamed| blamed.any_op),
            beside: beside.map(|op| op.name().into()).collect(),
            optimized: failure.level == Some(Level::O2),
            options,
            ingredients: None,
            footprint: None,
            parts_fail_with: BTreeSet::new(),
        }
    }

    /// The cause of a reduced module that has no steps. What it calls is blamed before its instructions.
    pub(crate) fn of_module(failure: &Failure, ir: &str) -> Self {
        let (mut operations, mut unusual) = (Vec::new(), None);
        for ingredient in ingredients(ir) {
            match ingredient {
                Ingredient::Operation(name) => operations.push(name),
                Ingredient::Type(ty) => unusual = unusual.or(Some(ty)),
            }
        }
        operations.sort_by_key(|name| {
            OpId::calling(name).is_empty() && !name.starts_with("__") && !name.starts_with("llvm.")
        });
        let op = operations.first().map_or("plain code", String::as_str).to_owned();
        Self {
            verdict: failure.verdict(),
            signature: failure.signature.clone(),
            family: family(&op),
            feature: OpId::calling(&op).first().map_or("none".into(), |row| row.feature().to_string()),
            op,
            unusual,
            any_op: false,
            beside: operations.into_iter().skip(1).collect(),
            optimized: failure.level == Some(Level::O2),
            options: Vec::new(),
            ingredients: None,
            footprint: None,
            parts_fail_with: BTreeSet::new(),
        }
    }

    /// Whether the blamed step is all there is to it.
    pub(super) fn is_clear(&self) -> bool {
        self.beside.is_empty() && !self.optimized
    }

    /// The blamed step, or where that says too little, what the reproducer is made of.
    fn subject(&self) -> String {
        // The name of a builtin may have gaps for its types.
        let op = pattern!(r"(%\w)+").replace_all(&self.op, "*");
        match (self.listed_ingredients(), self.unusual) {
            (Some(names), _) => names.join(" + "),
            (None, Some(unusual)) => format!("{op} on {unusual}"),
            (None, None) => op.into(),
        }
    }

    fn listed_ingredients(&self) -> Option<Vec<String>> {
        let name = |ingredient: &Ingredient| match ingredient {
            Ingredient::Operation(opcode) if opcode == "br" => "branches".into(),
            other => other.to_string(),
        };
        let names: Vec<String> = self.ingredients.iter().flatten().map(name).collect();
        (!self.is_clear() && (1..=MAX_INGREDIENTS_IN_SLUG).contains(&names.len())).then_some(names)
    }

    /// A few words that are safe as a file name.
    pub fn slug(&self) -> String {
        let text = format!("{} {}", self.verdict, self.subject()).to_lowercase();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(MAX_WORDS_IN_SLUG).collect();
        words.join("-")
    }
}
