//! Everything that is written for people.

mod checks;
mod describe;
mod directives;
mod finding;
mod frames;
mod html;
mod listing;
mod rank;
mod rank_text;
mod templates;
mod text;
mod versions;

pub use describe::{Description, describe};
pub use finding::{bug_report, is_unedited_report, lit_test};
pub use html::campaign_report;
pub use rank::{Entry, WorkList};
pub use rank_text::{checklist, list_entry};
pub use text::{explanation, ll_file, skip_note};
pub use versions::versions;

const VERSION: &str = env!("CARGO_PKG_VERSION");
