//! The seam between triage and a compiler.

use anyhow::Result;
use kernelsmith_model::{CoverageLayout, Outcome, Request};

/// Runs experiments on the compiler under test. An error ends the triage that asked.
pub trait Testbed {
    /// Runs a request in the quickest way, which may share a process with other programs.
    fn run(&mut self, request: &Request) -> Result<Outcome>;

    /// Runs a request in a fresh process, whose word counts.
    fn run_fresh(&mut self, request: &Request) -> Result<Outcome>;

    /// Runs a request on the older build that the user compares with, if there is one.
    fn run_baseline(&mut self, request: &Request) -> Result<Option<Outcome>>;

    /// Whether the compiler is as fast as a release build. Someone else's may be a debug build.
    fn is_fast(&self) -> bool;

    /// What the blocks in its outcomes stand for. There are none without coverage.
    fn blocks(&self) -> &CoverageLayout {
        static NONE: CoverageLayout = CoverageLayout { functions: Vec::new() };
        &NONE
    }

    /// Whether there is time for experiments that only save time later.
    fn has_budget(&self) -> bool {
        true
    }
}
