//! Runs LLVM IR and SPIR-V over one model of values and memory.
//!
//! [`Reference::run`] executes a module before any pass has touched it, and
//! [`Reference::compare_spirv`] holds the compiler's output to those results.

mod functions;
mod launch;
mod library;
mod llvm;
mod machine;
mod oracle;
mod program;
mod spirv;
mod value;

pub use launch::{Argument, Binding, Contents, Data, Launch, LaunchError};
pub use oracle::{
    Accuracy, Buffer, Comparison, Difference, Mismatch, MismatchKind, Reference, Run, Settings, Skip, SkipReason,
    run_spirv,
};
