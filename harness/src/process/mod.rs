//! Keeps LLVM's failures away from the caller.
//!
//! A [`Runner`] starts a supervisor, which sets LLVM up once and forks workers. A worker runs one
//! pipeline after another until one kills it. The supervisor then works out what happened and forks
//! the next. Each process ends when the one above it does, however that ends.

mod channel;
pub(crate) mod crash;
mod runner;
mod supervisor;
pub(crate) mod system;
mod traces;
mod worker;

pub use runner::{Runner, serve_if_worker};
pub use supervisor::Abilities;
pub(crate) use supervisor::Supervisor;
pub(crate) use traces::{Log, Progress};
