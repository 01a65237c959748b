//! The campaign folder, and the formats of what it holds.

mod atomic;
mod coverage;
mod finding;
mod folder;
mod ledger;
mod stats;

pub use atomic::Files;
pub use coverage::Coverage;
pub use finding::{Finding, Retest, Standing, Witness};
pub use folder::{Folder, Writer};
pub use ledger::{Ledger, Place};
pub use stats::{Stats, TriageCounts};
