//! Runs LLVM IR and SPIR-V over one model of values and memory.
//!
//! [`Reference::run`] executes a module before any pass has touched it, and
//! [`Reference::compare_spirv`] holds the compiler's output to those results.
//!
//! The modules depend on each other one way. `oracle` uses the two front ends, `llvm` and `spirv`,
//! and `machine`. The front ends use `library`, and `spirv` asks `llvm` what an import means. All of those build on `program`, that on
//! `functions`, and that on `value`. The library and the machine share `handles`.

mod functions;
mod handles;
mod library;
mod llvm;
mod machine;
mod oracle;
mod program;
mod spirv;
mod value;

#[doc(hidden)]
pub use llvm::raw;
pub use llvm::{CHECKED_ASSUMPTIONS, CHECKED_ATTRIBUTES, CHECKED_METADATA, completed, made_up_launches};
pub use oracle::{Accuracy, Buffer, Reference, Run, Settings, run_spirv};
pub use program::UNINITIALISED_MEMORY;
