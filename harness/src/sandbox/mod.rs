//! Keeps LLVM's failures away from the caller.
//!
//! A [`Runner`] starts a supervisor, which sets LLVM up once and forks workers. A worker runs one
//! pipeline after another until one kills it. The supervisor then works out what happened and forks
//! the next. Each process ends when the one above it does, however that ends.

pub(crate) mod channel;
pub(crate) mod crash;
mod helper;
mod huge_pages;
mod runner;
mod supervisor;
pub(crate) mod system;
mod traces;
mod unwind_table;
mod worker;

pub use helper::serve_if_worker;
pub(crate) use helper::{Helper, Role};
pub use runner::Runner;
pub use supervisor::Abilities;
pub(crate) use supervisor::Supervisor;
pub use system::Tethered;
pub(crate) use traces::{Log, Progress};
