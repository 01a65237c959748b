//! Compares the persistent loop with fresh processes, and gives the loop up if they differ.
//!
//! A backend can keep state from one module to the next in ways that we have never seen. Findings are safe from that,
//! since a fresh process has to repeat each. But the loop would waste its time on failures that aren't there.

use std::io;

use kernelsmith_model::{Levels, Outcome, Request, Verdict};

use super::session::Session;
use super::supervisor::Isolation;

/// So many programs in a row are compared at the start, and after each difference. The leaks that we know spoil one
/// module in ten.
const CLOSE_WATCH: u32 = 64;
/// Otherwise one in so many is, which costs about a hundredth of the time.
const SAMPLE_EVERY: u32 = 256;
/// About one program in a thousand differs because LLVM reads memory that it never wrote. So many under one close
/// watch are no such accident.
const DIFFERENCES_TO_GIVE_UP: u32 = 3;

pub(crate) struct Audit {
    /// Starts a session on the same build.
    start: Box<dyn Fn(Isolation) -> io::Result<Session> + Send>,
    fresh: Option<Session>,
    /// What runs every program, once the loop has been given up.
    fallback: Option<Session>,
    programs: u32,
    watch_left: u32,
    differences: u32,
}

impl Audit {
    pub(crate) fn new(start: impl Fn(Isolation) -> io::Result<Session> + Send + 'static) -> Self {
        Self {
            start: Box::new(start),
            fresh: None,
            fallback: None,
            programs: 0,
            watch_left: CLOSE_WATCH,
            differences: 0,
        }
    }

    pub(crate) fn run_fresh(&mut self, request: &Request) -> io::Result<Outcome> {
        let fresh = self.fresh.take().map_or_else(|| (self.start)(Isolation::Fresh), Ok)?;
        self.fresh.insert(fresh).run(request)
    }

    /// Runs a request with `in_loop` for as long as that can be trusted.
    pub(crate) fn run(
        &mut self,
        request: &Request,
        in_loop: impl FnOnce(&Request) -> io::Result<Outcome>,
    ) -> io::Result<Outcome> {
        if let Some(fallback) = &mut self.fallback {
            return fallback.run(request);
        }
        // A request for one level is an experiment, and the experiments of one reduction are much alike.
        if request.levels != Levels::Both || !self.is_due() {
            return in_loop(request);
        }
        let request = Request { artefacts: true, ..request.clone() };
        let (ours, fresh) = (in_loop(&request)?, self.run_fresh(&request)?);
        if results(&ours) == results(&fresh) {
            return Ok(ours);
        }
        // A program that fails in a fresh process too often does so in a different way each time.
        if fresh.failures.is_empty() {
            (self.differences, self.watch_left) = (self.differences + 1, CLOSE_WATCH);
        }
        let left_the_loop = self.differences == DIFFERENCES_TO_GIVE_UP;
        self.fallback = left_the_loop.then(|| (self.start)(Isolation::FreshWithCoverage)).transpose()?;
        Ok(Outcome { coverage: ours.coverage, left_the_loop, ..fresh })
    }

    fn is_due(&mut self) -> bool {
        self.programs = self.programs.wrapping_add(1);
        if self.watch_left == 0 {
            self.differences = 0;
            return self.programs.is_multiple_of(SAMPLE_EVERY);
        }
        self.watch_left -= 1;
        true
    }
}

/// What has to be the same: each level's verdict and code.
fn results(outcome: &Outcome) -> (Vec<Verdict>, Vec<&Option<Vec<u8>>>) {
    let verdicts = outcome.failures.iter().map(|failure| failure.verdict());
    (verdicts.collect(), outcome.outputs.iter().map(|output| &output.code).collect())
}
