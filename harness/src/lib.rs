//! Compiles a module with LLVM's SPIR-V backend and judges the result.
//!
//! A [`Runner`] takes a request and gives an outcome. For each level, the `pipeline` hands the module to a
//! [`Compiler`] and its output to each [`Oracle`]. That happens in worker processes, which are started from the
//! calling executable, so `main` has to begin with [`serve_if_worker`]. [`Afl`] does the same work for afl-fuzz,
//! and [`StockCommand`] repeats a failure with `opt`, `llc` and `spirv-val`.

mod afl;
mod compiler;
mod coverage;
mod device;
mod llvm;
mod monitor;
mod oracle;
mod pipeline;
mod roles;
mod sandbox;
mod system;

pub use afl::{Afl, MUTATOR_LIBRARY, Question, Relay};
pub use compiler::{
    Attempt, Compiler, LlvmBuild, StockCommand, StockRun, Tools, Unit, Vocabulary, cache_folder, linked_layout,
    shell_word,
};
pub use coverage::SourceLines;
pub use device::{Confirmation, Device, DeviceRun};
pub use llvm::{Blueprint, Case, Decoder, OwnedCase, llvm_version, portable_text};
pub use oracle::{Compiled, Judgement, Oracle, Validation, standard_oracles};
pub use oracle::{disassemble, validate, validator_arguments, validator_notice, validator_version};
pub use pipeline::judge_in_process;
pub use roles::serve_if_worker;
pub use sandbox::{Abilities, Isolation, Runner};
pub use system::{Tethered, interrupt_flag, is_ignored};

/// The result of a step that can end a pipeline. Failures are boxed, as they are large and rare.
pub type Judged<T = ()> = Result<T, Box<kernelsmith_model::Failure>>;
