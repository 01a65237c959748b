//! Tells which failures are one bug.

mod agreement;
mod cause;
mod family;
mod ingredients;
mod naming;
mod sameness;

pub use cause::Cause;
pub use ingredients::ingredients;
pub use naming::{Likeness, Naming};
pub use sameness::{Alias, Sighted, Sighting};
