//! Tells which failures are one bug.

mod cause;
mod family;
mod ingredients;

pub use cause::Cause;
pub(crate) use ingredients::{calls_builtins, ingredients};
