//! Edits anyone's LLVM IR: `rewrite` makes mutants of a module, and `shrink` makes smaller modules.
//!
//! Both take a module that LLVM has verified, and give one that verifies.

pub mod draft;
mod llvm;
mod pointers;
pub mod rewrite;
pub mod shrink;
mod tables;
