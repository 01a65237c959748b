//! What a caller asks of the harness.

use std::fmt;
use std::time::Duration;

use kernelsmith_interpreter::Settings;
use serde::{Deserialize, Serialize};

use crate::Tools;

/// What compiles a runner's programs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Engine {
    /// The linked LLVM, many programs to a process where that is known to be sound.
    Persistent {
        /// Whether to record the blocks that each program reaches.
        coverage: bool,
    },
    /// The same with no coverage and a new process for each program, to measure what persistence gains.
    Forking,
    /// The linked LLVM, unpatched, in a new process for each pipeline.
    Fresh,
    /// The `opt` and `llc` of any build.
    Tools(Tools),
}

/// One program to compile and judge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Where the module comes from.
    pub source: Source,
    /// Which pipelines to run.
    pub levels: Levels,
    /// How far to judge the output.
    pub oracles: Oracles,
    /// Sets of contents to make up for each launch that isn't pinned.
    pub inputs: u32,
    /// CPU time after which a pipeline counts as hung. The default grows with the module.
    pub time_limit: Option<Duration>,
    /// Whether to return the IR and the compiler's output.
    pub artefacts: bool,
}

/// Where a module comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Source {
    /// Input for the [`Builder`](crate::Builder). An invalid module or undefined behaviour is our
    /// fault.
    Generated(Vec<u8>),
    /// Anyone's IR.
    Ir {
        /// What messages call it.
        name: String,
        /// Text or bitcode.
        bytes: Vec<u8>,
    },
}

/// A pipeline: passes, then code generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

/// How far to judge the compiler's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Oracles {
    /// Not at all.
    None,
    /// Validate it.
    Validate,
    /// Validate it, run it and compare it with the IR.
    All,
}

impl Request {
    /// Both levels and every oracle, for the module that the builder makes of `bytes`.
    pub fn generated(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Source::Generated(bytes.into()))
    }

    /// Both levels and every oracle, for IR text or bitcode.
    pub fn ir(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Source::Ir { name: name.into(), bytes: bytes.into() })
    }

    /// Both levels and every oracle.
    pub fn new(source: Source) -> Self {
        Self {
            source,
            levels: Levels::Both,
            oracles: Oracles::All,
            inputs: Settings::default().inputs,
            time_limit: None,
            artefacts: false,
        }
    }
}

impl Level {
    /// Both levels, in the order that they run.
    pub const ALL: [Self; 2] = [Self::O0, Self::O2];

    /// The pass pipeline, as `opt -passes=` spells it.
    pub fn passes(self) -> String {
        format!("default<{self}>")
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::O0 => "O0",
            Self::O2 => "O2",
        })
    }
}
