//! A compiler with planted bugs, which runs no LLVM. It looks only at the steps of generated programs.

use std::rc::Rc;

use anyhow::Result;
use kernelsmith_generator::{Config, Input, Kind, Step};
use kernelsmith_model::{Failure, Flags, Level, Message, Outcome, Output, Reproducer, Request};
use kernelsmith_model::{Signature, Stage, Subject, Target};

use crate::testbed::Testbed;

/// Any kind of step that a test asks for occurs within so many seeds.
const SEEDS_TO_SEARCH: u64 = 20_000;

/// Fails on each program that has a step of some kind.
#[derive(Clone)]
pub struct PlantedBug {
    pub signature: Signature,
    pub strikes: Rc<dyn Fn(&Kind) -> bool>,
    /// False for a failure that only state from earlier programs provokes.
    pub in_fresh_process: bool,
}

/// The first of its bugs that strikes decides how a program fails.
#[derive(Default)]
pub struct FakeCompiler {
    pub bugs: Vec<PlantedBug>,
    /// The bugs of the older build, if there is one.
    pub baseline: Option<Vec<PlantedBug>>,
}

impl PlantedBug {
    /// A fatal error with this message.
    pub fn new(message: &str, strikes: impl Fn(&Kind) -> bool + 'static) -> Self {
        let signature = Signature::Fatal(Message::of_compiler(message));
        Self { signature, strikes: Rc::new(strikes), in_fresh_process: true }
    }

    /// A fatal error on every step with this operation.
    pub fn in_operation(name: &'static str) -> Self {
        Self::new(&format!("{name} is broken"), move |kind| kind.op.name() == name)
    }
}

impl Testbed for FakeCompiler {
    fn run(&mut self, request: &Request) -> Result<Outcome> {
        Ok(compile(request, self.bugs.iter()))
    }

    fn run_fresh(&mut self, request: &Request) -> Result<Outcome> {
        Ok(compile(request, self.bugs.iter().filter(|bug| bug.in_fresh_process)))
    }

    fn run_baseline(&mut self, request: &Request) -> Result<Option<Outcome>> {
        Ok(self.baseline.as_ref().map(|bugs| compile(request, bugs.iter())))
    }

    fn is_fast(&self) -> bool {
        true
    }
}

/// The program of the first seed that has a step of the wanted kind.
pub fn program_with(wanted: impl Fn(&Kind) -> bool) -> Input {
    let mut inputs = (0..SEEDS_TO_SEARCH).map(|seed| Input::from_seed(seed, &Config::default()));
    inputs.find(|input| input.steps.iter().any(|step| wanted(&step.kind()))).expect("some seed has such a step")
}

fn compile<'a>(request: &Request, mut bugs: impl Iterator<Item = &'a PlantedBug>) -> Outcome {
    let Subject::Generated(bytes) = &request.subject else {
        return Outcome::default();
    };
    let kinds: Vec<Kind> = Input::from_bytes(bytes).steps.iter().map(Step::kind).collect();
    let bug = bugs.find(|bug| kinds.iter().any(|kind| (bug.strikes)(kind)));
    let levels = Level::ALL.into_iter().filter(|&level| request.levels.include(level));
    let failure = bug.map(|bug| Failure::new(bug.signature.clone(), format!("{:#}", bug.signature)));
    let failure_at = |level| Some(failure.clone()?.at(level, Stage::Backend));
    let ir = kinds.iter().map(|kind| format!("; {kind}\n")).collect();
    Outcome {
        failures: levels.clone().filter_map(failure_at).collect(),
        outputs: levels.map(Output::new).collect(),
        instructions: kinds.len(),
        original: Some(Reproducer { ir, target: Target::new(""), flags: Flags::default(), launches: Vec::new() }),
        ..Outcome::default()
    }
}
