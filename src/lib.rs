//! The `kernelsmith` command: campaigns, findings and reports.
//!
//! `commands` has one module for each subcommand. They use `campaign`, which runs programs and files their
//! failures, and that uses `store` for the folder and `report` for all that people read. `focus` is what a campaign aims at.
//! `survey` finds out
//! what a build takes, `gaps` what other IR or a build has and our programs lack, and `source` looks for OpenCL C that
//! fails as a reproducer does. No arrow runs back.

mod campaign;
mod commands;
mod files;
pub mod focus;
mod gaps;
pub mod program;
mod report;
pub mod source;
mod store;
mod survey;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use commands::{Command, Status};

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    kernelsmith_harness::serve_if_worker(program::blueprint);
    let status = Command::parse().run().unwrap_or_else(|error| {
        // A broken pipe means that a reader such as `head` has seen enough.
        if error.downcast_ref::<io::Error>().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
            eprintln!("kernelsmith: {error:#}");
        }
        Status::Trouble
    });
    ExitCode::from(status as u8)
}
