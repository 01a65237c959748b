//! A part of a reproducer that a failure may be about, and the weights that say how likely that is.

use kernelsmith_interpreter::raw::{Module, Value};
use kernelsmith_model::pattern;

/// What nearly every program has.
pub(super) const ACCESS: u32 = 0;
/// What mostly serves to make an operand, or to keep a result.
pub(super) const GLUE: u32 = 1;
pub(super) const COMPUTATION: u32 = 3;
pub(super) const BUILTIN: u32 = 5;
/// Lifts glue above the rest of it, and leaves it below any computation.
const UNUSUAL_GLUE: u32 = 1;
/// Lifts a computation or an access above plain computations, and leaves it below a builtin on the same type.
const UNUSUAL: u32 = 3;

// The names of the parts that have no opcode.
pub(super) const CALL: &str = "call";
pub(super) const CONSTANT: &str = "constant";
pub(super) const FLOW: &str = "flow";
pub(super) const GLOBAL: &str = "global";
pub(super) const HANDLE: &str = "handle";
pub(super) const INITIALIZER: &str = "initializer";
pub(super) const OVERLAP: &str = "overlap";
pub(super) const PUN: &str = "pun";
pub(super) const RESOURCE: &str = "resource";
pub(super) const SIGNATURE: &str = "signature";
pub(super) const SYMBOL: &str = "symbol";

/// An instruction, a constant expression or a global.
pub(super) struct Part<'m> {
    pub value: Value<'m>,
    /// The opcode, with its predicate or operation, or the name of the builtin.
    pub name: String,
    /// The name with the types that matter, such as `select of a struct`.
    pub phrase: String,
    /// How likely it is to be at fault, by its kind alone.
    pub kind: u32,
    /// The same with its types taken into account.
    pub weight: u32,
    /// Whether the failure names it, which outweighs its kind and its types.
    pub is_named: bool,
    /// Whether it has something that reduction removes where it can, such as metadata. That outweighs all else.
    pub is_odd: bool,
}

impl<'m> Part<'m> {
    pub fn new(value: Value<'m>, name: &str, phrase: impl Into<String>, kind: u32) -> Self {
        Self { value, name: name.into(), phrase: phrase.into(), kind, weight: kind, is_named: false, is_odd: false }
    }

    pub fn unusual_if(self, is_unusual: bool) -> Self {
        let extra = if self.kind == GLUE { UNUSUAL_GLUE } else { UNUSUAL };
        Self { weight: self.weight + if is_unusual { extra } else { 0 }, ..self }
    }

    pub fn unusual(self) -> Self {
        self.unusual_if(true)
    }

    pub fn odd(self) -> Self {
        Self { is_odd: true, ..self }
    }

    pub fn is_unusual(&self) -> bool {
        self.weight > self.kind
    }

    /// Its name, unless that is only our own word for it, or could be taken for a conjunction.
    pub fn in_short(&self) -> &str {
        if self.phrase.starts_with(&self.name) { &self.name } else { &self.phrase }
    }
}

pub(super) fn instructions(module: Module) -> impl Iterator<Item = Value> {
    module.functions().flat_map(Value::blocks).flat_map(Value::instructions)
}

/// The promises and fast-math flags of an instruction, each after a space.
pub(super) fn flags(instruction: Value) -> String {
    let flags =
        pattern!("(?: (?:nuw|nsw|exact|disjoint|nneg|samesign|fast|reassoc|nnan|ninf|nsz|arcp|contract|afn))+ ");
    // A constant address among the operands has flags of its own.
    let printed = instruction.printed();
    let own = pattern!(r"getelementptr [a-z ]*\(").split(&printed).next().unwrap_or_default();
    flags.find(own).map(|found| found.as_str().trim_end().into()).unwrap_or_default()
}

/// `a, b and c`.
pub(super) fn listed(items: &[impl AsRef<str>]) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}
