//! Tells which failures are one bug.

mod cause;
mod family;
mod ingredients;
mod naming;

pub use cause::{Alias, Cause};
pub(crate) use ingredients::{calls_builtins, ingredients};
pub use naming::{Likeness, Naming};
