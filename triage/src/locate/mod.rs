//! Finds the code of the backend that a failure points at: what its reproducer reaches and passing neighbours don't.

mod footprint;
mod spectrum;
mod suspects;

pub use footprint::Footprint;
pub(crate) use spectrum::{CleanReach, Recording, ScoredBlock};
pub use suspects::Suspect;
pub(crate) use suspects::suspects;
