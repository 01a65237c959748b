//! A part of a reproducer that a failure may be about, and the weights that say how likely that is.

use kernelsmith_interpreter::raw::Value;

/// What nearly every program has.
pub(super) const ACCESS: u32 = 0;
/// What mostly serves to make an operand, or to keep a result.
pub(super) const GLUE: u32 = 1;
pub(super) const COMPUTATION: u32 = 3;
pub(super) const BUILTIN: u32 = 5;
/// Lifts glue above the rest of it, and leaves it below any computation.
pub(super) const UNUSUAL_GLUE: u32 = 1;
/// Lifts a computation or an access above plain computations, and leaves it below a builtin on the same type.
pub(super) const UNUSUAL: u32 = 3;
/// Outweighs the kind and the types together.
pub(super) const NAMED: u32 = 9;

/// Stands for the opcode of a global variable's initializer.
pub(super) const INITIALIZER: &str = "initializer";

/// An instruction, a constant address or a global variable.
pub(super) struct Part<'m> {
    pub value: Value<'m>,
    /// The opcode, with its predicate or operation, or the name of the builtin.
    pub name: String,
    /// The name with the types that matter, such as `select of a struct`.
    pub phrase: String,
    /// How likely it is to be at fault, by its kind alone.
    pub kind: u32,
    /// The same with its types and the failure taken into account.
    pub weight: u32,
}

impl<'m> Part<'m> {
    /// A part whose types add nothing to its weight.
    pub fn plain(value: Value<'m>, name: &str, phrase: String, kind: u32) -> Self {
        Self { value, name: name.into(), phrase, kind, weight: kind }
    }

    /// Its name, unless that is only our own word for it, or could be taken for a conjunction.
    pub fn in_short(&self) -> String {
        match self.name.as_str() {
            "and" | "or" => format!("a bitwise {}", self.name.to_uppercase()),
            name if self.phrase.starts_with(name) => name.into(),
            _ => self.phrase.clone(),
        }
    }
}
