//! Where a finding stands in its folder's work list.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rank {
    /// From 1. The findings of the checklist share one place.
    pub place: usize,
    pub reason: String,
}

/// What the key `rank` of `finding.json` holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StoredRank {
    Ours(Rank),
    /// People may have added a key of this name for their own notes, and it stays theirs.
    Foreign(Value),
}
