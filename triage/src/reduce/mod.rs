//! Shrinks a failing program: first its steps, and then the IR that is left.

mod steps;
mod tidy;
mod trim;

pub use steps::reduce_steps;
pub(crate) use tidy::{tidy, without_printed_remarks};
pub(crate) use trim::{Edits, trim, without_unused_arguments};
