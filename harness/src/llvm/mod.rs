//! The linked LLVM in its first job: it holds every module, whichever build compiles it.

mod case;
mod context;
mod printing;

pub use case::{Blueprint, Case, Decoder, OwnedCase};
pub(crate) use context::new_context;
pub use printing::portable_text;

/// The version of the linked LLVM, such as `22.1.8`.
pub fn llvm_version() -> String {
    let (major, minor, patch) = inkwell::support::get_llvm_version();
    format!("{major}.{minor}.{patch}")
}
