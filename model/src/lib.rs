//! The plain data that kernelsmith's crates pass to each other. Nothing here links LLVM.

#![warn(missing_docs)]

mod comparison;
mod flags;
mod launch;

pub use comparison::{Comparison, Difference, Mismatch, MismatchKind, Skip, SkipReason};
pub use flags::{Flags, Switch};
pub use launch::{Argument, Binding, Contents, Data, Launch, LaunchError};
