//! The linked LLVM in its first job: it holds every module, whichever build compiles it.

mod case;
mod promises;

pub use case::{Blueprint, Case, Decoder, OwnedCase, portable_text};
pub(crate) use promises::strip_unchecked_promises;

/// The version of the linked LLVM, such as `22.1.8`.
pub fn llvm_version() -> String {
    let (major, minor, patch) = inkwell::support::get_llvm_version();
    format!("{major}.{minor}.{patch}")
}
