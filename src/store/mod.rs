//! The campaign folder, and the formats of what it holds.

mod atomic;
mod build;
mod coverage;
mod finding;
mod folder;
mod stats;
mod tally;

pub use atomic::Files;
pub use build::Build;
pub use coverage::Coverage;
pub use finding::{Finding, OtherLevel, Retest, Standing, Witness};
pub use folder::{Folder, Writer};
pub use stats::{Stats, TriageCounts};
