//! A reduced program whose failure a fresh process has repeated.

use anyhow::Result;
use kernelsmith_generator::Input;
use kernelsmith_model::{Failure, Level, Outcome, Reproducer, Request, Verdict};

use crate::goal::Goal;
use crate::group::calls_builtins;
use crate::reduce::{Edits, trim, without_unused_arguments};
use crate::testbed::Testbed;

/// The tries for trimming the IR of one finding or witness. Most end in the parser, and cost little.
const TRIM_BUDGET: usize = 600;
/// Each try that keeps a hang costs the whole time limit.
const HANG_TRIM_BUDGET: usize = 60;

/// A reduced program whose failure a fresh process has repeated.
pub struct Evidence {
    /// The failure as that process saw it.
    pub failure: Failure,
    /// The level of that failure.
    pub level: Level,
    /// All that the process showed, with its artefacts.
    pub outcome: Outcome,
    /// The program. For wrong code, its launch is pinned to the input that shows it.
    pub reproducer: Reproducer,
}

impl Evidence {
    /// None unless a fresh process fails as `seen` did.
    pub fn gather(testbed: &mut dyn Testbed, input: &Input, seen: &Failure) -> Result<Option<Self>> {
        let outcome = testbed.run_fresh(&thorough(Request::generated(input.to_bytes())))?;
        Ok(outcome.original.clone().and_then(|reproducer| Self::new(outcome, reproducer, seen)))
    }

    /// The bug that a fresh process has shown at `level`, if it showed one.
    pub fn at(level: Level, outcome: Outcome) -> Option<Self> {
        let failure = outcome.failure_at(level).filter(|failure| failure.verdict().is_bug())?.clone();
        let reproducer = outcome.original.clone()?;
        Self::pinned(outcome, reproducer, failure)
    }

    /// Trims the IR as far as a fresh process still fails alike on the text alone.
    pub fn trim(&mut self, testbed: &mut dyn Testbed, regression: bool) -> Result<()> {
        // A backend developer wants what the backend was given, and no `opt` in the command.
        let optimized = self.outcome.output(Level::O2).and_then(|output| output.optimized.clone());
        if let Some(ir) = optimized.filter(|_| self.level == Level::O2 && !regression) {
            self.try_instead(testbed, self.reproducer.with_ir(ir), Level::O0)?;
        }
        let (edits, budget) = match self.failure.verdict() {
            // Without its guard, a builtin could be called outside the range where it is defined.
            Verdict::WrongCode if calls_builtins(&self.reproducer.ir) => (Edits::Delete, TRIM_BUDGET),
            Verdict::Hang => (Edits::Replace, HANG_TRIM_BUDGET),
            _ => (Edits::Replace, TRIM_BUDGET),
        };
        let goal = Goal { failure: self.failure.clone(), regression };
        let fails = |ir: &str| goal.printed_if_met_by(testbed, self.reproducer.with_ir(ir.into()));
        let trimmed = trim(&self.reproducer.ir, edits, budget, fails)?;
        self.try_instead(testbed, self.reproducer.with_ir(trimmed), self.level)?;
        match regression {
            true => Ok(()),
            false => self.try_instead(testbed, without_unused_arguments(&self.reproducer), self.level),
        }
    }

    /// Whether there is a baseline, and it gets the reproducer right as it now stands.
    pub(crate) fn passes_on_baseline(&self, testbed: &mut dyn Testbed) -> Result<bool> {
        let request = Request::reproducer(self.reproducer.clone(), self.level);
        Ok(testbed.run_baseline(&request)?.is_some_and(|outcome| outcome.verdict() == Verdict::Ok))
    }

    /// The failure of the other level.
    pub fn other_failure(&self) -> Option<&Failure> {
        self.outcome.failures.iter().find(|failure| failure.level != Some(self.level))
    }

    /// Takes `candidate` as the reproducer, if it gives the same signature at `level`.
    fn try_instead(&mut self, testbed: &mut dyn Testbed, candidate: Reproducer, level: Level) -> Result<()> {
        if candidate.ir == self.reproducer.ir {
            return Ok(());
        }
        let outcome = testbed.run_fresh(&thorough(Request::ir(candidate.clone())))?;
        let failure = outcome.failure_at(level).filter(|failure| failure.signature == self.failure.signature);
        if let Some(better) = failure.cloned().and_then(|failure| Self::new(outcome, candidate, &failure)) {
            *self = better;
        }
        Ok(())
    }

    fn new(outcome: Outcome, reproducer: Reproducer, seen: &Failure) -> Option<Self> {
        let again = outcome.failure_at(seen.level?).filter(|again| again.verdict() == seen.verdict())?;
        // O0 needs no `opt`, and so makes the better report.
        let failure = outcome.failures.iter().find(|failure| failure.signature == again.signature)?.clone();
        Self::pinned(outcome, reproducer, failure)
    }

    fn pinned(outcome: Outcome, mut reproducer: Reproducer, failure: Failure) -> Option<Self> {
        if let Some(wrong_code) = &failure.wrong_code {
            reproducer.launches = vec![wrong_code.mismatch.launch.clone()];
        }
        failure.level.map(|level| Self { failure, level, outcome, reproducer })
    }
}

fn thorough(request: Request) -> Request {
    Request { inputs: Request::MANY_INPUTS, artefacts: true, ..request }
}
