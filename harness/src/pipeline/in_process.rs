//! Runs a request without a sandbox.

use std::cell::RefCell;
use std::convert::Infallible;
use std::time::Duration;

use kernelsmith_model::{Dialect, IrFile, Outcome, Phase, Request};

use super::levels::run_levels;
use super::loader::Loader;
use super::one_level::Pipeline;
use super::refusal::Refusals;
use crate::compiler::Compiler;
use crate::monitor::{Event, Monitor};
use crate::oracle::Oracle;

/// Records events, and enforces nothing.
struct Unguarded<'a>(RefCell<&'a mut Outcome>);

/// Judges a file on this thread, with any compiler and oracles. Nothing here survives a crash or ends a hang,
/// so this is for compilers that run elsewhere or are trusted.
pub fn judge_in_process(file: IrFile, compiler: Box<dyn Compiler>, oracles: Vec<Box<dyn Oracle>>) -> Outcome {
    let loader = Loader::new(|_, _| unreachable!("a file needs no decoder"), Dialect::default());
    let mut pipeline = Pipeline::new(loader, compiler, oracles);
    let Ok(outcome) = run_levels::<Infallible>(Request::ir(file), &mut Refusals::default(), |job, outcome| {
        pipeline.run(job, &Unguarded(outcome.into()));
        Ok(())
    });
    outcome
}

impl Monitor for Unguarded<'_> {
    fn enter(&self, _: Phase) {}

    fn limit_cpu_time(&self, _: Duration) {}

    fn take_log(&self) -> String {
        String::new()
    }

    fn tell(&self, event: Event) {
        event.record(&mut self.0.borrow_mut());
    }
}
