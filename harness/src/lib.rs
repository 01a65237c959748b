//! Compiles a module with LLVM's SPIR-V backend and judges the result.
//!
//! A [`Runner`] takes a [`Request`] and gives an [`Outcome`]. LLVM runs in worker processes that
//! are started from the calling executable, so `main` has to begin with [`serve_if_worker`].
//! [`Afl`] does the same work for afl-fuzz, and [`StockCommand`] repeats a failure with `opt`,
//! `llc` and `spirv-val`.

mod afl;
mod binary;
mod case;
mod coverage;
mod device;
mod diagnosis;
mod flags;
mod llvm;
mod outcome;
mod pipeline;
mod request;
mod sandbox;
mod signature;
mod stock;
mod symbols;
mod validator;

pub use afl::{Afl, MUTATOR_LIBRARY, Question, Relay};
pub use case::{Blueprint, Builder, Case, portable_text};
pub use coverage::{BackendFunction, CoverageLayout};
pub use device::{Confirmation, Device, DeviceRun};
pub use flags::Flags;
pub use kernelsmith_model::{Comparison, Difference, Launch, LaunchError, Mismatch, MismatchKind, Skip, SkipReason};
pub use llvm::llvm_version;
pub use outcome::{Failure, Outcome, Output, Phase, Stage, Times, Verdict, WrongCode};
pub use request::{Engine, Level, Levels, Oracles, Request, Source};
pub use sandbox::{Abilities, Runner, Tethered, serve_if_worker};
pub use stock::{StockCommand, StockRun, Tools};
pub use validator::{Validation, disassemble, validate, validator_notice, validator_version};
