//! The plain data that kernelsmith's crates pass to each other. Nothing here links LLVM.
//!
//! A [`Request`] asks for one module to be compiled and judged, and an [`Outcome`] is the answer.
//! Each [`Failure`] in it has a [`Signature`], which is what stays the same for one bug.

#![warn(missing_docs)]

mod comparison;
mod coverage;
mod dialect;
mod flags;
mod generalize;
mod launch;
mod layout;
mod level;
mod message;
mod outcome;
mod printed_ir;
mod reproducer;
mod request;
mod run_line;
mod signature;
mod suggestion;
mod target;
mod times;
mod verdict;

use std::hash::{DefaultHasher, Hash, Hasher};

pub use comparison::{Comparison, Difference, Mismatch, MismatchKind, Skip, SkipReason};
pub use coverage::{BackendFunction, CoverageLayout};
pub use dialect::{Dialect, Lacks};
pub use flags::{Flags, Switch};
pub use generalize::{generalize, operation_in};
pub use launch::{
    Addressing, Argument, Binding, Channel, Contents, Data, Filter, Image, Launch, LaunchError, Resource, Sampler, Slot,
};
pub use layout::{Layout, LeafType, ScalarType};
pub use level::{Level, Levels, Stage};
pub use message::Message;
pub use outcome::{BytesCompared, Failure, Outcome, Output, WrongCode};
pub use printed_ir::{portable, without_memory_effects, without_target};
pub use reproducer::{IrFile, Reproducer};
pub use request::{Depth, Guarantees, Recipe, Request, Subject};
pub use signature::{Crash, CrashSite, Signature, SignatureError};
pub use suggestion::near_names;
pub use target::Target;
pub use times::{Phase, Times};
pub use verdict::Verdict;

#[doc(hidden)]
pub use regex;

/// A regular expression that is compiled once.
#[macro_export]
macro_rules! pattern {
    ($pattern:expr) => {{
        static PATTERN: std::sync::LazyLock<$crate::regex::Regex> =
            std::sync::LazyLock::new(|| $crate::regex::Regex::new($pattern).unwrap());
        &*PATTERN
    }};
}

/// A hash that is the same in every process of one build.
pub fn fingerprint(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
