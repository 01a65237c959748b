//! Keeps LLVM's failures away from the caller.
//!
//! A [`Runner`] starts a supervisor, which sets LLVM up once and forks workers. A worker runs one
//! pipeline after another until one kills it. The supervisor then works out what happened and forks
//! the next. Each process ends when the one above it does, however that ends.

mod audit;
pub(crate) mod channel;
mod crash;
mod helper;
mod huge_pages;
mod runner;
mod session;
mod supervisor;
mod traces;
mod unwind_table;
mod worker;

pub(crate) use audit::Audit;
pub(crate) use helper::{Helper, HelperRole};
pub use runner::Runner;
pub(crate) use session::Session;
pub(crate) use supervisor::Supervisor;
pub use supervisor::{Abilities, Isolation};
