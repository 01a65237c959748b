//! How a command ends.

use kernelsmith_model::Verdict;

/// What a command concludes, the mildest first. The numbers are its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    NoBug = 0,
    Bug = 1,
    /// Wrong usage, unreadable input or a fault of ours.
    Trouble = 2,
    /// What makes `git bisect run` skip a commit.
    CannotJudge = 125,
}

impl Status {
    pub fn of(verdict: Verdict) -> Self {
        match verdict {
            Verdict::BadInput | Verdict::OurFault => Self::Trouble,
            _ if verdict.is_bug() => Self::Bug,
            _ => Self::NoBug,
        }
    }
}
