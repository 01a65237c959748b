//! Runs the reference, and holds compiled code to it.
#![allow(unused)]

mod verdict;

use inkwell::module::Module;

use crate::Launch;
pub use verdict::{Comparison, Difference, Mismatch, MismatchKind, Skip, SkipReason};

/// How much floating-point latitude the code under test has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Accuracy {
    /// IEEE 754 arithmetic, as the interpreter and x86 have it.
    #[default]
    Ieee,
    /// A device may also flush denormals, and divide and take roots inexactly.
    Device,
}

/// How the reference is run.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Sets of contents to make up for each launch that isn't pinned.
    pub inputs: u32,
    /// The seed of those contents.
    pub seed: u64,
    /// What results are allowed.
    pub accuracy: Accuracy,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            inputs: 3,
            seed: 0,
            accuracy: Accuracy::Ieee,
        }
    }
}

/// What a module computes before any pass has touched it.
pub struct Reference {
    runs: Vec<Run>,
}

/// One launch on one input, and the buffers that it leaves.
pub struct Run {
    launch: Launch,
    buffers: Vec<Buffer>,
}

/// A buffer after a run, with what the specifications leave open about each byte.
pub struct Buffer;

impl Buffer {
    /// One allowed value of each byte.
    pub fn bytes(&self) -> Vec<u8> {
        Vec::new()
    }
}

fn pending() -> Skip {
    Skip {
        reason: SkipReason::UnsupportedIr,
        detail: String::new(),
    }
}

impl Launch {
    /// A launch for each entry point of a module that has none of its own.
    pub fn made_up(module: &Module) -> Vec<Self> {
        Vec::new()
    }
}

impl Reference {
    /// Runs each launch with the default [`Settings`]. With no launches, they are made up.
    pub fn run(module: &Module, launches: &[Launch]) -> Self {
        Self::run_with(module, launches, Settings::default())
    }

    /// Runs each launch of a verified module that has its target's data layout.
    pub fn run_with(module: &Module, launches: &[Launch], settings: Settings) -> Self {
        Self { runs: Vec::new() }
    }

    /// The runs that ended, and so can be compared.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// Why each of the other runs can't.
    pub fn skips(&self) -> &[Skip] {
        &[]
    }

    /// Undefined behaviour, a race or an unfit launch in any run.
    pub fn fault(&self) -> Option<&Skip> {
        self.skips()
            .iter()
            .find(|skip| skip.reason.is_faulty_program())
    }

    /// Holds a valid SPIR-V module to the reference.
    pub fn compare_spirv(&self, words: &[u32]) -> Comparison {
        Comparison::Skip(pending())
    }

    /// Holds optimized IR to the reference, which tells the optimizer's faults from the backend's.
    pub fn compare_ir(&self, optimized: &Module) -> Comparison {
        Comparison::Skip(pending())
    }
}

impl Run {
    /// The launch, with its contents pinned.
    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    /// One for each argument of the launch; empty for those that aren't buffers.
    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// Holds what a device computed to this run: the final bytes of each argument of the launch,
    /// of which only the buffers' are read.
    pub fn compare_bytes(&self, actual: &[Vec<u8>]) -> Comparison {
        Comparison::Skip(pending())
    }
}

/// Runs only the SPIR-V, so that a device can be held to it with [`Run::compare_bytes`].
pub fn run_spirv(words: &[u32], launch: &Launch, accuracy: Accuracy) -> Result<Run, Skip> {
    Err(pending())
}
