//! Finds what generated programs lack: of other people's IR, and of what a build has names for.

mod census;
mod constructs;
mod unused;

pub use census::{Census, Tally};
pub use unused::Unused;
