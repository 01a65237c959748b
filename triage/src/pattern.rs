//! Sets of steps, by their operation and the classes of their types.

use std::collections::BTreeSet;

use kernelsmith_generator::{Feature, Input, Kind, OpId, TypeClass};
use serde::{Deserialize, Serialize};

use crate::unusual_type::UnusualType;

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
    With(UnusualType),
    OneOf(BTreeSet<[TypeClass; 2]>),
}

/// All that rules see of a program: its options, and the kind of each step.
pub struct ProgramKinds {
    pub options: BTreeSet<Feature>,
    pub kinds: Vec<Kind>,
}

impl ProgramKinds {
    pub fn of(input: &Input) -> Self {
        Self { options: input.options.features(), kinds: input.steps.iter().map(|step| step.kind()).collect() }
    }
}

impl Pattern {
    pub(crate) fn matches(&self, kind: &Kind) -> bool {
        self.op.is_none_or(|op| op == kind.op)
            && match &self.types {
                Types::Any => true,
                Types::With(unusual) => unusual.is_in(kind),
                Types::OneOf(types) => types.contains(&kind.types),
            }
    }

    pub(crate) fn occurs_in(&self, program: &ProgramKinds) -> bool {
        program.kinds.iter().any(|kind| self.matches(kind))
    }
}
