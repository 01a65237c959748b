//! The command line: one module for each subcommand.

mod bench;
mod check;
mod closing;
mod features;
mod folders;
mod fuzz;
mod gaps;
mod gate;
mod generate;
mod harness;
mod mark;
mod options;
mod reduce;
mod replay;
mod retest;
mod retester;
mod status;
mod subject;
mod verdicts;

use std::io::{self, Write};

use anyhow::Result;
use clap::{CommandFactory, Parser};

pub use status::Status;

/// A Csmith-style fuzzer for LLVM's SPIR-V backend
#[derive(Parser)]
#[command(name = "kernelsmith", version)]
#[command(after_help = "Exit status: 0 no bug, 1 a bug, 2 wrong usage, unreadable input or a fault of ours.")]
pub enum Command {
    /// Run a campaign, and leave reduced findings in a folder
    Fuzz(fuzz::Fuzz),
    /// Write the IR of seeds or inputs
    Gen(generate::Gen),
    /// Compile and judge one seed, input or finding
    Replay(replay::Replay),
    /// Compile and judge anyone's .ll or .bc files
    Check(check::Check),
    /// Shrink a failing seed, input or IR file
    Reduce(reduce::Reduce),
    /// Write a campaign's report.html again, and list its findings
    Report(folders::Report),
    /// Say which of a campaign's findings still fail
    Retest(retest::Retest),
    /// Record that a finding is filed, won't be fixed, is a duplicate or is open again
    Mark(mark::Mark),
    /// Join campaign folders, one finding for each cause
    Merge(folders::Merge),
    /// List the names that --enable and --disable take, and what a build lacks of them
    Features(features::Features),
    /// List what occurs in anyone's .ll or .bc files and never in generated programs
    Gaps(gaps::Gaps),
    /// Measure the loop against bare LLVM, a process per program and a script
    Bench(bench::Bench),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Be the target that afl-fuzz runs
    Harness(harness::Harness),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Fuzz(command) => command.run(),
            Self::Gen(command) => command.run(),
            Self::Replay(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Reduce(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Retest(command) => command.run(),
            Self::Mark(command) => command.run(),
            Self::Merge(command) => command.run(),
            Self::Bench(command) => command.run(),
            Self::Harness(command) => command.run(),
            Self::Features(command) => command.run(),
            Self::Gaps(command) => command.run(),
            Self::Completions { shell } => {
                // The library panics if it can't write.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "kernelsmith", &mut script);
                io::stdout().write_all(&script)?;
                Ok(Status::NoBug)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_declarations_are_consistent() {
        Command::command().debug_assert();
    }
}
