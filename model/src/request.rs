//! What a caller asks of the harness.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{IrFile, Level, Levels, Reproducer, Signature};

/// One program to compile and judge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// The program.
    pub subject: Subject,
    /// Which pipelines to run.
    pub levels: Levels,
    /// How far to judge the output.
    pub depth: Depth,
    /// Sets of contents to make up for each launch that isn't pinned.
    pub inputs: u32,
    /// CPU time after which a pipeline counts as hung. The default grows with the module.
    pub time_limit: Option<Duration>,
    /// Whether to return the IR and the compiler's output.
    pub artefacts: bool,
    /// Whether the program is known to keep its promises on its launches, as a generated one and a finding's reproducer do.
    pub keeps_promises: bool,
    /// Which lost guarantees count as failures.
    pub guarantees: Guarantees,
}

/// A choice of lost guarantees, by their causes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Guarantees {
    /// All but these, which are known.
    Except(BTreeSet<String>),
    /// At most this one.
    Only(Option<String>),
}

impl Guarantees {
    /// Every one.
    pub const ALL: Self = Self::Except(BTreeSet::new());

    /// Just what it takes to see a failure with this signature, so that no other loss is mistaken for it or for its fix.
    pub fn to_see(signature: &Signature) -> Self {
        Self::Only(signature.loss().map(Into::into))
    }

    /// Whether a loss with this cause counts.
    pub fn include(&self, cause: &str) -> bool {
        match self {
            Self::Except(known) => !known.contains(cause),
            Self::Only(wanted) => wanted.as_deref() == Some(cause),
        }
    }
}

/// The program of a request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Subject {
    /// The generator's input. An invalid module or undefined behaviour is our fault.
    Generated(Vec<u8>),
    /// Anyone's IR.
    Ir(IrFile),
    /// The mutant of this number, of IR that LLVM has verified and printed. An invalid one is our fault.
    Mutant(Reproducer, u64),
}

/// How to make a program that is not given as it is.
#[derive(Clone, Copy)]
pub enum Recipe<'a> {
    /// From the generator's input.
    Input(&'a [u8]),
    /// By rewriting a module, as this number says.
    Mutant(&'a Reproducer, u64),
}

impl Subject {
    /// How to make it, or else its file.
    pub fn recipe(&self) -> Result<Recipe<'_>, &IrFile> {
        match self {
            Self::Generated(bytes) => Ok(Recipe::Input(bytes)),
            Self::Mutant(parent, number) => Ok(Recipe::Mutant(parent, *number)),
            Self::Ir(file) => Err(file),
        }
    }
}

/// How far to judge the compiler's output. Each depth includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Depth {
    /// Only see whether the compiler can read it, and knows its flags and intrinsics.
    Read,
    /// Only see whether it compiles.
    Compile,
    /// Look at the output without running it.
    Validate,
    /// Run it and compare it with the IR.
    Run,
}

impl Request {
    /// The inputs of a program in a campaign, where more programs pay better than more inputs.
    pub const FEW_INPUTS: u32 = 3;
    /// The inputs of a mutant. A launch that is made up gets many for each.
    pub const ONE_INPUT: u32 = 1;
    /// Made-up contents change with every edit of a program, so wrong code needs more tries to show again.
    pub const MANY_INPUTS: u32 = 12;

    /// Both levels and every oracle, for the generator's input.
    pub fn generated(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Subject::Generated(bytes.into()))
    }

    /// Both levels and every oracle, for IR.
    pub fn ir(file: impl Into<IrFile>) -> Self {
        Self::new(Subject::Ir(file.into()))
    }

    /// One level and every oracle, for the reproducer of a finding.
    pub fn reproducer(file: impl Into<IrFile>, level: Level) -> Self {
        Self { levels: Levels::Only(level), keeps_promises: true, ..Self::ir(file) }
    }

    /// Both levels and every oracle.
    pub fn new(subject: Subject) -> Self {
        let (levels, depth) = (Levels::Both, Depth::Run);
        let keeps_promises = matches!(subject, Subject::Generated(_));
        Self {
            subject,
            levels,
            depth,
            inputs: Self::FEW_INPUTS,
            time_limit: None,
            artefacts: false,
            guarantees: Guarantees::ALL,
            keeps_promises,
        }
    }
}
