//! Learns which steps to leave out, so that later programs get past the bugs that are known.

mod knowledge;
mod learner;
mod rules;

pub use knowledge::Knowledge;
pub use rules::{Restrictions, Rule};
