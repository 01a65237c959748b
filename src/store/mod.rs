//! The campaign folder, and the formats of what it holds.

mod added_keys;
mod atomic;
mod build;
mod coverage;
mod finding;
mod folder;
mod integrity;
mod module;
mod pending;
mod rank;
mod relations;
mod runs;
mod state;
mod stats;
mod tally;

pub use atomic::Files;
pub use build::Build;
pub use coverage::Coverage;
pub use finding::{Finding, OtherLevel, Retest, Standing, Witness, now};
pub use folder::{Folder, Writer};
pub use integrity::{checksum, has_intact_seal, sealed};
pub use module::{SourceFile, UserModule};
pub use pending::{Novelty, Pending, PendingList};
pub use rank::{Rank, StoredRank};
pub use state::{Decision, State, WebAddress};
pub use stats::{Counts, FileFate, Run, Stats, TriageCounts};
