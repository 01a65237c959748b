//! The pipelines that a module goes through, and their parts.

use serde::{Deserialize, Serialize};
use strum::Display;

/// A pipeline: the optimizer's passes, then code generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
pub enum Level {
    /// `-O0`
    O0,
    /// `-O2`
    O2,
}

/// Which pipelines to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Levels {
    /// O0, then O2.
    Both,
    /// O0, then O2 if that passed.
    UntilFailure,
    /// Just this one.
    Only(Level),
}

/// The part of a pipeline that is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// The target-independent passes that `opt` runs.
    #[strum(to_string = "optimizer passes")]
    Passes,
    /// What `llc` runs.
    #[strum(to_string = "backend")]
    Backend,
}

impl Level {
    /// Both levels, in the order that they run.
    pub const ALL: [Self; 2] = [Self::O0, Self::O2];

    /// The pass pipeline, as `opt -passes=` spells it.
    pub fn passes(self) -> String {
        format!("default<{self}>")
    }
}

impl Levels {
    /// Whether `level` may be run.
    pub fn include(self, level: Level) -> bool {
        !matches!(self, Self::Only(only) if only != level)
    }
}
