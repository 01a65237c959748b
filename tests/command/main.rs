//! End-to-end tests of the command. They share one executable, since each would link all of LLVM.

mod afl;
mod architecture;
mod builds;
mod campaign;
mod check;
mod decisions;
mod dialect;
mod durability;
mod edits;
mod from;
mod gaps;
mod generate;
mod lists;
mod machine;
mod recipes;
mod reduce;
mod released;
mod reports;
mod splitting;
mod support;
mod versions;
