//! What judges a compiler's output: the validator, a look at its entry points, symbols and constant buffers, and then a
//! run that is compared with the IR's.

mod assembly;
pub(crate) mod binary;
mod comparison;
mod constant_buffers;
mod interface;
mod linkage;
mod validation;
mod validator;
mod wrong_code;

use kernelsmith_model::{BytesCompared, Depth, Failure, Flags, Layout, Level, Phase, Request, Skip, Target};

use crate::llvm::{Case, OwnedCase};
pub(crate) use validation::rejection;
pub use validation::validator_arguments;
pub use validator::{Validation, disassemble, validate, validator_notice, validator_version};
pub(crate) use validator::{check_validator, validator_executable};

/// One way to tell whether a compiler's output is right.
pub trait Oracle {
    /// The least depth of a request that asks this oracle.
    fn depth(&self) -> Depth;

    /// What its judging is booked to.
    fn phase(&self) -> Phase {
        Phase::Validate
    }

    /// Whether it is asked only about output that the oracles before it have vouched for.
    fn needs_valid_output(&self) -> bool {
        true
    }

    /// Sees each program once, before any pass has touched it, and says if the program itself is at fault. The module
    /// has the linked LLVM's data layout, and `layout` is the one that counts.
    fn inspect(&mut self, _case: &Case, _layout: &Layout, _request: &Request) -> Option<Skip> {
        None
    }

    /// Judges one level's output of the program that was last inspected.
    fn judge(&self, compiled: &Compiled) -> Judgement;
}

/// What one pipeline made of a program.
pub struct Compiled<'a> {
    /// The SPIR-V module, or its text under `-filetype=asm`.
    pub code: &'a [u8],
    /// What it was compiled for.
    pub target: &'a Target,
    /// What it was compiled with.
    pub flags: &'a Flags,
    /// The pipeline.
    pub level: Level,
    /// Runs the passes again, and gives the IR that went into the backend if the linked LLVM can read it.
    pub optimized: &'a dyn Fn() -> Option<OwnedCase>,
}

/// What an oracle makes of one output. After a failure no later oracle is asked, and after a skip none that needs valid output.
pub enum Judgement {
    /// Nothing is wrong with it.
    Passed,
    /// It was run, and so much of its results agreed with the reference.
    Agreed(BytesCompared),
    /// The oracle can't judge it.
    Skipped(Skip),
    /// It is wrong. A failure that names no stage is laid at the backend.
    Failed(Box<Failure>),
}

/// Does the work that the first failure in each worker would otherwise repeat.
pub(crate) fn warm_up() {
    validator::warm_up();
    validation::invalid("");
}

/// The oracles of every runner, in the order in which they are asked.
pub fn standard_oracles() -> Vec<Box<dyn Oracle>> {
    vec![
        Box::new(validation::ValidityOracle),
        Box::new(interface::InterfaceOracle::default()),
        Box::new(linkage::LinkageOracle::default()),
        Box::new(constant_buffers::ConstantBufferOracle::default()),
        Box::new(comparison::WrongCodeOracle::default()),
    ]
}
