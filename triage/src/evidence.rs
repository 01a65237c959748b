//! A reduced program whose failure a fresh process has repeated.

use anyhow::Result;
use kernelsmith_generator::Input;
use kernelsmith_model::{Depth, Failure, Guarantees, Level, Levels, Outcome, Reproducer, Request, Stage, Verdict};

use crate::goal::Goal;
use crate::group::calls_builtins;
use crate::reduce::{Edits, tidy, trim, without_printed_remarks, without_unused_arguments};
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
    /// What `llc` writes as text, once [`Evidence::add_assembly`] has asked.
    pub assembly: Option<String>,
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

    /// Trims the reproducer as far as a fresh process still fails alike on the text alone.
    /// For a `regression`, the baseline has to go on passing.
    pub fn trim(&mut self, testbed: &mut dyn Testbed, regression: bool) -> Result<()> {
        self.leave_out_opt(testbed, regression)?;
        self.trim_instructions(testbed, regression)?;
        // Another bug may have struck first in the larger program.
        if self.leave_out_opt(testbed, regression)? {
            self.trim_instructions(testbed, regression)?;
        }

        let goal = Goal { failure: self.failure.clone(), regression };
        let fails = |candidate| goal.printed_if_met_by(testbed, candidate);
        let tidied = tidy(self.reproducer.clone(), &self.failure, self.budget(), fails)?;
        self.try_instead(testbed, tidied, self.level, regression)?;
        self.try_instead(testbed, without_unused_arguments(&self.reproducer), self.level, regression)?;
        let mut bare = self.reproducer.with_ir(without_printed_remarks(&self.reproducer.ir));
        bare.launches.retain(|_| depends_on_input(&self.failure));
        self.try_instead(testbed, bare, self.level, regression)?;
        self.add_assembly(|request| testbed.run_fresh(request))
    }

    /// Whether there is a baseline, and it gets the reproducer right as it now stands.
    pub(crate) fn passes_on_baseline(&self, testbed: &mut dyn Testbed) -> Result<bool> {
        let guarantees = Guarantees::to_see(&self.failure.signature);
        let request = Request { guarantees, ..Request::reproducer(self.reproducer.clone(), self.level) };
        Ok(testbed.run_baseline(&request)?.is_some_and(|outcome| outcome.verdict() == Verdict::Ok))
    }

    /// The failure of the other level.
    pub fn other_failure(&self) -> Option<&Failure> {
        self.outcome.failures.iter().find(|failure| failure.level != Some(self.level))
    }

    /// A backend developer wants what the backend was given, and no `opt` in the command. Tells whether that is new.
    fn leave_out_opt(&mut self, testbed: &mut dyn Testbed, regression: bool) -> Result<bool> {
        let has_opt = self.level == Level::O2 && self.reproducer.flags.runs_passes(Level::O2);
        let optimized = self.outcome.output(Level::O2).and_then(|output| output.optimized.clone());
        let Some(ir) = optimized.filter(|_| has_opt && self.failure.stage == Some(Stage::Backend)) else {
            return Ok(false);
        };
        let mut candidate = self.reproducer.with_ir(ir);
        if self.try_instead(testbed, candidate.clone(), Level::O0, regression)? {
            return Ok(true);
        }
        candidate.flags.skips_o2_passes = true;
        self.try_instead(testbed, candidate, Level::O2, regression)
    }

    fn trim_instructions(&mut self, testbed: &mut dyn Testbed, regression: bool) -> Result<()> {
        // Without its guard, a builtin could be called outside the range where it is defined.
        let needs_guards = self.failure.verdict() == Verdict::WrongCode && calls_builtins(&self.reproducer.ir);
        let edits = if needs_guards { Edits::Delete } else { Edits::Replace };
        let goal = Goal { failure: self.failure.clone(), regression };
        let fails = |ir: &str| goal.printed_if_met_by(testbed, self.reproducer.with_ir(ir.into()));
        let trimmed = trim(&self.reproducer.ir, edits, self.budget(), fails)?;
        self.try_instead(testbed, self.reproducer.with_ir(trimmed), self.level, regression).map(drop)
    }

    fn budget(&self) -> usize {
        if self.failure.verdict() == Verdict::Hang { HANG_TRIM_BUDGET } else { TRIM_BUDGET }
    }

    /// Has `run` compile wrong code once more, to text.
    pub fn add_assembly(&mut self, run: impl FnOnce(&Request) -> Result<Outcome>) -> Result<()> {
        if self.failure.wrong_code.is_none() {
            return Ok(());
        }
        let mut as_text = self.reproducer.clone();
        as_text.flags.assembly = true;
        let (levels, depth) = (Levels::Only(self.level), Depth::Compile);
        let outcome = run(&Request { levels, depth, artefacts: true, ..Request::ir(as_text) })?;
        let code = outcome.output(self.level).and_then(|output| output.code.as_deref());
        self.assembly = code.map(|text| String::from_utf8_lossy(text).into());
        Ok(())
    }

    /// Takes `candidate` as the reproducer if it gives the same signature at `level`, and tells whether it has.
    fn try_instead(
        &mut self,
        testbed: &mut dyn Testbed,
        candidate: Reproducer,
        level: Level,
        regression: bool,
    ) -> Result<bool> {
        if (&candidate, level) == (&self.reproducer, self.level) {
            return Ok(false);
        }
        let outcome = testbed.run_fresh(&thorough(Request::ir(candidate.clone())))?;
        let failure = outcome.failure_at(level).filter(|failure| failure.signature == self.failure.signature);
        let Some(better) = failure.cloned().and_then(|failure| Self::new(outcome, candidate, &failure)) else {
            return Ok(false);
        };
        let is_taken = !regression || better.passes_on_baseline(testbed)?;
        if is_taken {
            *self = better;
        }
        Ok(is_taken)
    }

    fn new(outcome: Outcome, reproducer: Reproducer, seen: &Failure) -> Option<Self> {
        let again = outcome.failure_at(seen.level?).filter(|again| again.verdict() == seen.verdict())?;
        // O0 needs no `opt`, and so makes the better report.
        let failure = outcome.failures.iter().find(|failure| failure.signature == again.signature)?.clone();
        Self::pinned(outcome, reproducer, failure)
    }

    fn pinned(outcome: Outcome, mut reproducer: Reproducer, failure: Failure) -> Option<Self> {
        if let Some(wrong_code) = failure.wrong_code.as_ref().filter(|_| depends_on_input(&failure)) {
            reproducer.launches = vec![wrong_code.mismatch.launch.clone()];
        }
        reproducer.flags.skips_o2_passes &= failure.level == Some(Level::O2);
        failure.level.map(|level| Self { failure, level, outcome, reproducer, assembly: None })
    }
}

fn depends_on_input(failure: &Failure) -> bool {
    failure.wrong_code.as_ref().is_some_and(|wrong_code| wrong_code.mismatch.kind.is_of_a_run())
}

fn thorough(request: Request) -> Request {
    Request { inputs: Request::MANY_INPUTS, artefacts: true, ..request }
}
