//! The `kernelsmith` command: campaigns, findings and reports.
//!
//! `campaign` runs programs, `triage` turns their failures into findings and restrictions, `store`
//! keeps those in a folder, and `render` writes them out for people. `commands` has one module for
//! each subcommand.

mod campaign;
mod commands;
mod options;
pub mod program;
mod render;
mod store;
mod triage;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::process::ExitCode;

use clap::Parser;

/// What a command concludes, the mildest first. The numbers are its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    NoBug = 0,
    Bug = 1,
    /// Wrong usage, unreadable input or a fault of ours.
    Trouble = 2,
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    kernelsmith_harness::serve_if_worker(program::build);
    let status = commands::Command::parse().run().unwrap_or_else(|error| {
        // A reader such as `head` has seen enough. The only other pipes lead to LLVM.
        let cause = error.downcast_ref::<io::Error>().map(io::Error::kind);
        if cause != Some(io::ErrorKind::BrokenPipe) || error.to_string().contains("LLVM") {
            eprintln!("kernelsmith: {error:#}");
        }
        Status::Trouble
    });
    ExitCode::from(status as u8)
}

/// A hash that is the same in every process of one build.
fn fingerprint(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
