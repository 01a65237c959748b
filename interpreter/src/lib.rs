//! Runs LLVM IR and SPIR-V over one model of values and memory.
//!
//! [`Reference::run`] executes a module before any pass has touched it, and
//! [`Reference::compare_spirv`] holds the compiler's output to those results.

mod functions;
mod library;
mod llvm;
mod machine;
mod oracle;
mod program;
mod spirv;
mod value;

use kernelsmith_model::{Argument, Binding, Contents, Data, Launch, Skip, SkipReason};
pub use llvm::made_up_launches;
pub use oracle::{Accuracy, Buffer, Reference, Run, Settings, run_spirv};
