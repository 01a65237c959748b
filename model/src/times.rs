//! Where a worker's CPU time goes.

use std::ops::{AddAssign, Index};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumCount, VariantArray};

use crate::{Level, Stage};

/// What a worker is busy with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumCount, VariantArray)]
pub enum Phase {
    /// Generating and lowering a module, or parsing it.
    #[strum(to_string = "building the module")]
    Build,
    /// Handing the module to the compiler under test, which parses it unless it is the linked one.
    #[strum(to_string = "reading the module")]
    Read,
    /// Creating LLVM's context and target machine, and freeing them and the module.
    #[strum(to_string = "setting LLVM up")]
    Setup,
    /// Verifying IR, and the harness's own bookkeeping.
    #[strum(to_string = "verifying")]
    Verify,
    /// Running the IR.
    #[strum(to_string = "running the IR")]
    Reference,
    /// `default<O0>`
    #[strum(to_string = "O0 passes")]
    PassesO0,
    /// Code generation at O0.
    #[strum(to_string = "O0 codegen")]
    CodegenO0,
    /// `default<O2>`
    #[strum(to_string = "O2 passes")]
    PassesO2,
    /// Code generation at O2.
    #[strum(to_string = "O2 codegen")]
    CodegenO2,
    /// Validating SPIR-V.
    #[strum(to_string = "validating")]
    Validate,
    /// Running SPIR-V and comparing.
    #[strum(to_string = "running the SPIR-V")]
    Compare,
}

/// CPU time of the worker in each phase. That of `opt` and `llc` executables isn't counted.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Times(pub [Duration; Phase::COUNT]);

impl Phase {
    /// Every phase, in the order of a run.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The phase in which one stage of one pipeline runs.
    pub fn of(level: Level, stage: Stage) -> Self {
        match (level, stage) {
            (Level::O0, Stage::Passes) => Self::PassesO0,
            (Level::O0, Stage::Backend) => Self::CodegenO0,
            (Level::O2, Stage::Passes) => Self::PassesO2,
            (Level::O2, Stage::Backend) => Self::CodegenO2,
        }
    }

    /// The part of LLVM under test that runs in this phase, if any does.
    pub fn stage(self) -> Option<Stage> {
        match self {
            Self::PassesO0 | Self::PassesO2 => Some(Stage::Passes),
            Self::CodegenO0 | Self::CodegenO2 => Some(Stage::Backend),
            _ => None,
        }
    }
}

impl Times {
    /// The sum over all phases.
    pub fn total(&self) -> Duration {
        self.0.iter().sum()
    }
}

impl Index<Phase> for Times {
    type Output = Duration;

    fn index(&self, phase: Phase) -> &Duration {
        &self.0[phase as usize]
    }
}

impl AddAssign for Times {
    fn add_assign(&mut self, other: Self) {
        for (sum, time) in self.0.iter_mut().zip(other.0) {
            *sum += time;
        }
    }
}
