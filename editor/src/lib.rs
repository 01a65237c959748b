//! Edits anyone's LLVM IR: `rewrite` makes mutants of a module, and `shrink` makes smaller modules.
//!
//! Both take a reproducer that LLVM has verified and printed, and give one that verifies.

pub mod draft;
pub mod shrink;
pub mod rewrite;
