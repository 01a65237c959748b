//! Runs one job's programs and experiments.

use std::time::Duration;

use anyhow::Result;
use kernelsmith_generator::Input;
use kernelsmith_harness::{Abilities, Engine, Failure, Levels, Oracles, Outcome, Request};
use kernelsmith_harness::{Runner, Source, Tools, Verdict};

/// Made-up buffer contents change with every edit, so wrong code needs more tries to show again.
pub const WRONG_CODE_INPUTS: u32 = 12;

/// With the next, some twenty times what the linked LLVM needs. Reducing a hang pays it many times.
const BASE_TIME_LIMIT: Duration = Duration::from_millis(60);
const TIME_LIMIT_PER_STEP: Duration = Duration::from_millis(10);
const LINES_PER_STEP: usize = 8;

/// Sees each experiment, and can end them with an error.
pub type Observer<'a> = &'a (dyn Fn(&Input, &Outcome) -> Result<()> + Sync);

pub struct Lab<'a> {
    runner: Runner,
    /// With executables there is none, since each of their runs is fresh.
    fresh: Option<Runner>,
    baseline: Option<Runner>,
    observer: Observer<'a>,
}

/// The failure that experiments try to keep.
pub struct Target {
    pub failure: Failure,
    /// Whether the baseline gets the program right, and has to go on doing so.
    pub regression: bool,
}

impl<'a> Lab<'a> {
    /// A lab for `tools`, or else for the linked LLVM.
    pub fn new(tools: Option<Tools>, baseline: Option<Tools>, observer: Observer<'a>) -> Result<Self> {
        let fresh = tools.is_none().then_some(Engine::Fresh);
        let engine = tools.map_or(Engine::Persistent { coverage: true }, Engine::Tools);
        Ok(Self {
            runner: Runner::new(engine)?,
            fresh: fresh.map(Runner::new).transpose()?,
            baseline: baseline.map(Engine::Tools).map(Runner::new).transpose()?,
            observer,
        })
    }

    pub fn abilities(&self) -> &Abilities {
        self.runner.abilities()
    }

    pub fn is_linked(&self) -> bool {
        self.fresh.is_some()
    }

    /// Both levels and every oracle.
    pub fn run(&mut self, input: &Input) -> Result<Outcome> {
        Ok(self.runner.run(&Request::generated(input.to_bytes()))?)
    }

    /// The same in a fresh process, whose word counts.
    pub fn run_fresh(&mut self, source: Source) -> Result<Outcome> {
        let request = Request { inputs: WRONG_CODE_INPUTS, artefacts: true, ..Request::new(source) };
        Ok(self.fresh.as_mut().unwrap_or(&mut self.runner).run(&request)?)
    }

    /// `failure` as experiments see it. With their further inputs, an undefined value can turn out to be a wrong one.
    pub fn target(&mut self, input: &Input, failure: Failure) -> Result<Target> {
        let regression = self.baseline_passes(input, &failure)? == Some(true);
        let seen = Target { failure, regression };
        let again = self.experiment(input, &seen)?.filter(|it| it.verdict == seen.failure.verdict);
        Ok(Target { failure: again.unwrap_or(seen.failure), regression })
    }

    /// Whether the baseline, if there is one, gets right what gives `failure`.
    pub fn baseline_passes(&mut self, input: &Input, failure: &Failure) -> Result<Option<bool>> {
        let Some(baseline) = &mut self.baseline else {
            return Ok(None);
        };
        let request = Request { oracles: Oracles::All, ..narrow_request(input, failure) };
        Ok(Some(baseline.run(&request)?.verdict() == Verdict::Ok))
    }

    /// How `input` fails, looking no further than it takes to see the target.
    pub fn experiment(&mut self, input: &Input, target: &Target) -> Result<Option<Failure>> {
        let request =
            Request { time_limit: self.time_limit(input.steps.len()), ..narrow_request(input, &target.failure) };
        let outcome = self.runner.run(&request)?;
        (self.observer)(input, &outcome)?;
        Ok(outcome.failure().cloned())
    }

    /// A reproducer's module as LLVM prints it, if it fails as wanted and has no undefined behaviour.
    pub fn text_repeats(&mut self, text: &str, target: &Target) -> Result<Option<String>> {
        let request = Request {
            levels: target.failure.level.map_or(Levels::Both, Levels::Only),
            inputs: WRONG_CODE_INPUTS,
            time_limit: self.time_limit(text.lines().count() / LINES_PER_STEP),
            artefacts: true,
            ..Request::ir("candidate.ll", text)
        };
        let outcome = self.runner.run(&request)?;
        let same = outcome.reference_fault.is_none() && outcome.signature() == Some(&target.failure.signature);
        let wanted = match self.baseline.as_mut().filter(|_| same && target.regression) {
            Some(baseline) => baseline.run(&Request { time_limit: None, ..request })?.verdict() == Verdict::Ok,
            None => same,
        };
        Ok(outcome.original.filter(|_| wanted))
    }

    /// Someone else's build may be a debug one, of any speed, and gets the harness's long limit.
    fn time_limit(&self, steps: usize) -> Option<Duration> {
        self.is_linked().then_some(BASE_TIME_LIMIT + TIME_LIMIT_PER_STEP * steps as u32)
    }

    pub fn repeats(&mut self, input: &Input, target: &Target) -> Result<bool> {
        let failure = self.experiment(input, target)?;
        let same = failure.is_some_and(|it| it.signature == target.failure.signature);
        let wanted = Some(true);
        Ok(same && (!target.regression || self.baseline_passes(input, &target.failure)? == wanted))
    }
}

/// The one level and the cheapest oracles that can show `failure`.
fn narrow_request(input: &Input, failure: &Failure) -> Request {
    let request = Request::generated(input.to_bytes());
    let (oracles, inputs) = match failure.verdict {
        Verdict::WrongCode => (Oracles::All, WRONG_CODE_INPUTS),
        Verdict::OurFault => (Oracles::All, request.inputs),
        _ => (Oracles::Validate, request.inputs),
    };
    Request { levels: failure.level.map_or(Levels::Both, Levels::Only), oracles, inputs, ..request }
}
