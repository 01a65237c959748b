//! How a command ends.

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
