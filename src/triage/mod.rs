//! From a failing program to a finding, and to a rule that keeps the campaign off it.
//!
//! `reduce` shrinks the program, `study` finds by experiment what in it matters, `cause` says
//! which finding that is, `evidence` confirms it and has `polish` trim its IR, and `teacher` chooses the rules.

mod aspect;
mod cause;
mod evidence;
mod lab;
mod polish;
mod reduce;
mod rules;
mod skeleton;
mod study;
mod teacher;

pub use cause::Cause;
pub use evidence::{Confirmer, Evidence, Origin, explanation};
pub use lab::{Lab, Target, WRONG_CODE_INPUTS};
pub use reduce::reduce;
pub use rules::{Profile, Restrictions, Rule};
pub use study::{Lead, Study};
pub use teacher::Teacher;
