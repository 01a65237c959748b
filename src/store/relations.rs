//! How one finding refers to another: as its duplicate, or as a former witness of it.

use std::iter;

use super::finding::Finding;
use super::state::Decision;

/// Each of these takes the findings of the folder.
impl Finding {
    /// The finding that has this id, or had it before its folder was renamed.
    pub fn named<'a>(id: &str, all: &'a [Self]) -> Option<&'a Self> {
        let renamed = || all.iter().find(|finding| finding.former_id.as_deref() == Some(id));
        all.iter().find(|finding| finding.id == id).or_else(renamed)
    }

    /// Calls the findings that it refers to by their present ids.
    pub fn follow_renames(&mut self, all: &[Self]) {
        for id in self.state.original_mut().into_iter().chain(&mut self.split_from) {
            if let Some(finding) = Self::named(id, all) {
                id.clone_from(&finding.id);
            }
        }
    }

    /// This finding, the one that it duplicates, and so on.
    pub fn with_originals<'a>(&'a self, all: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        let chain = iter::successors(Some(self), |finding| Self::named(finding.state.original()?, all));
        // Files that were edited by hand can form a cycle.
        chain.take(all.len() + 1)
    }

    /// Whether it won't be fixed, or duplicates one that won't.
    pub fn is_dismissed(&self, all: &[Self]) -> bool {
        self.with_originals(all).any(|finding| finding.state.decision == Decision::WontFix)
    }

    /// Whether one of the two was a witness of the other, until a retest showed them to be two bugs.
    pub fn was_parted_from(&self, other: &Self) -> bool {
        self.split_from.as_ref() == Some(&other.id) || other.split_from.as_ref() == Some(&self.id)
    }
}
