//! From a request to an outcome: for each level, build the module, compile it and ask the oracles.

mod in_process;
mod levels;
mod loader;
mod one_level;
mod promises;
mod refusal;

pub use in_process::judge_in_process;
pub(crate) use levels::{Job, run_levels};
pub(crate) use loader::Loader;
pub(crate) use one_level::Pipeline;
pub(crate) use refusal::Refusals;
