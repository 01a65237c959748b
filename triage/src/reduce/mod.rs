//! Shrinks a failing program: first its steps, and then the IR that is left.

mod steps;
mod trim;

pub use steps::reduce_steps;
pub(crate) use trim::{Edits, trim, without_unused_arguments};
