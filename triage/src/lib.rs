//! From a failing program to a finding, and to a rule that keeps the campaign off it.
//!
//! [`Triage`] runs the sequence. `reduce` shrinks the program, `blame` finds by experiment which step matters,
//! `locate` finds the backend's code that it points at, `group` says which finding that is,
//! `evidence` has a fresh process repeat it, and `learn` chooses the rules.
//! Every experiment goes through a [`Testbed`], so a fake can stand in for LLVM.

mod blame;
mod completeness;
mod evidence;
#[cfg(any(test, feature = "fake"))]
pub mod fake;
mod goal;
mod group;
mod ir_text;
mod learn;
mod locate;
mod pattern;
mod reduce;
mod sequence;
mod testbed;
mod unusual_type;

pub use blame::PendingFailure;
pub use completeness::looks_complete;
pub use evidence::Evidence;
pub use goal::Goal;
pub use group::{Alias, Cause, Likeness, Naming, Sighted, Sighting, ingredients};
pub use learn::{Knowledge, Restrictions, Rule};
pub use locate::Suspect;
pub use reduce::reduce_steps;
pub use sequence::{Confirmed, Findings, Triage, Triaged};
pub use testbed::Testbed;
