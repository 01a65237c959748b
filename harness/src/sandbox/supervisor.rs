//! Forks workers, gives them a program's pipelines, and judges their deaths.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::ExitStatusExt;

use serde::{Deserialize, Serialize};

use super::crash::Record;
use super::worker::{Job, Worker, Workplace};
use super::{Log, Progress, huge_pages, system, unwind_table};
use crate::coverage::{self, Patches};
use crate::diagnosis::{self, Remains};
use crate::llvm::{self, Reset};
use crate::pipeline::{Event, Memory};
use crate::symbols::{Function, Symbols};
use crate::{Builder, CoverageLayout, Engine, Failure, Level, Levels, Oracles, Outcome, Output};
use crate::{Phase, Request, Source, Verdict, validator};

/// What an engine turned out to be able to do with the LLVM at hand.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Abilities {
    /// The version of the LLVM that compiles.
    pub llvm_version: String,
    /// Whether one process compiles many programs.
    pub persistent: bool,
    /// The blocks that are watched; none without coverage.
    pub coverage: CoverageLayout,
    /// For the user: each thing that was asked for and can't be done, with the reason.
    pub notices: Vec<String>,
}

pub(crate) struct Supervisor {
    workplace: Workplace,
    symbols: Symbols,
    worker: Option<Worker>,
    worker_per_program: bool,
}

impl Supervisor {
    /// Takes this process over. It must have one thread, and must not have run the backend.
    pub(crate) fn new(build: Builder, engine: Engine) -> io::Result<(Self, Abilities)> {
        let symbols = Symbols::load()?;
        let mut abilities = Abilities {
            llvm_version: llvm::llvm_version(),
            persistent: false,
            coverage: CoverageLayout::default(),
            notices: Vec::new(),
        };
        let mut workplace = Workplace {
            build,
            tools: None,
            reset: None,
            patches: None,
            progress: system::share(Progress::default())?,
            record: Record::new()?,
            log: Log::new()?,
        };
        if let Engine::Persistent { coverage: true } = engine {
            match coverage::instrument(&symbols) {
                Ok((patches, layout)) => {
                    workplace.patches = Some(Box::leak(Box::new(patches)));
                    abilities.coverage = layout;
                }
                Err(why) => abilities.notices.push(format!("no coverage: {why}")),
            }
        }
        if let Err(error) = unwind_table::mend(&symbols) {
            abilities.notices.push(format!("some stack traces stop short: {error}"));
        }
        huge_pages::adopt(&symbols);
        llvm::initialize();
        validator::warm_up();
        let worker_per_program = matches!(engine, Engine::Forking);
        match engine {
            Engine::Persistent { .. } | Engine::Forking => match Reset::new(&symbols) {
                Ok(reset) => (workplace.reset, abilities.persistent) = (Some(reset), true),
                Err(why) => abilities.notices.push(format!("a process per pipeline: {why}")),
            },
            Engine::Fresh => {}
            Engine::Tools(tools) => {
                abilities.llvm_version = tools.version().into();
                workplace.tools = Some(tools);
            }
        }
        let supervisor = Self { workplace, symbols, worker: None, worker_per_program };
        supervisor.warm_up();
        system::release_free_memory();
        Ok((supervisor, abilities))
    }

    /// Does once what would otherwise slow down each worker's first program.
    fn warm_up(&self) {
        diagnosis::invalid("");
        drop((self.workplace.build)(&[])(&llvm::new_context()));
        if self.workplace.reset.is_some() {
            for level in Level::ALL {
                let job =
                    Job { request: Request::ir("warm_up.ll", include_str!("warm_up.ll")), level, continues: false };
                // A real program will show whatever is wrong with this LLVM.
                drop(self.workplace.run(&job, &mut Memory::default(), &drop));
            }
        }
        self.take_coverage();
        self.workplace.progress.take_times();
    }

    /// Gives up with `ConnectionAborted` when the other end of `lifeline` is closed.
    pub(crate) fn run(&mut self, request: Request, lifeline: BorrowedFd) -> io::Result<Outcome> {
        let (mut outcome, levels) = (Outcome::default(), request.levels);
        let mut job = Job { request, level: Level::O0, continues: false };
        for level in Level::ALL {
            if matches!(levels, Levels::Only(only) if only != level) {
                continue;
            }
            job.level = level;
            let failure = self.run_job(&job, lifeline, &mut outcome)?;
            job.continues = true;
            let Some(mut failure) = failure else { continue };
            if (level, failure.verdict) == (Level::O2, Verdict::Unsupported)
                && self.compiles_at_o0(&job, &outcome, lifeline)?
            {
                failure.signature = format!("fatal: refused only after O2: {}", failure.cause());
                failure.verdict = Verdict::Fatal;
            }
            let go_on = failure.verdict.is_bug() && levels != Levels::UntilFailure;
            outcome.failures.push(failure);
            if !go_on {
                break;
            }
        }
        self.worker.take_if(|_| self.worker_per_program);
        outcome.coverage = self.take_coverage();
        outcome.times = self.workplace.progress.take_times();
        Ok(outcome)
    }

    /// The blocks reached since the last program that ran to its end.
    pub(crate) fn take_coverage(&self) -> Vec<u32> {
        self.workplace.patches.map(Patches::take).unwrap_or_default()
    }

    /// If it does, a refusal at O2 is of something that LLVM itself made.
    fn compiles_at_o0(&mut self, job: &Job, so_far: &Outcome, lifeline: BorrowedFd) -> io::Result<bool> {
        if let Some(output) = so_far.output(Level::O0) {
            return Ok(output.compiled);
        }
        let control = Job {
            request: Request { oracles: Oracles::None, ..job.request.clone() },
            level: Level::O0,
            continues: false,
        };
        Ok(self.run_job(&control, lifeline, &mut Outcome::default())?.is_none())
    }

    fn run_job(&mut self, job: &Job, lifeline: BorrowedFd, outcome: &mut Outcome) -> io::Result<Option<Failure>> {
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => Worker::start(&self.workplace)?,
        };
        // If the worker is dead, the first message that we wait for shows it.
        drop(worker.channel.send(job));
        let mut output = Output::new(job.level);
        let failure = loop {
            worker.channel.wait(lifeline)?;
            match worker.channel.receive() {
                Ok(Event::Instructions(count)) => outcome.instructions = count,
                Ok(Event::Original(text)) => outcome.original = Some(text),
                Ok(Event::ReferenceFault(fault)) => outcome.reference_fault = Some(fault),
                Ok(Event::Optimized(text)) => output.optimized = Some(text),
                Ok(Event::Compiled(code)) => (output.compiled, output.code) = (true, code),
                Ok(Event::NotValidated(reason)) => output.not_validated = Some(reason),
                Ok(Event::Compared(comparison)) => output.comparison = Some(comparison),
                Ok(Event::Done(failure)) => {
                    worker.jobs_left -= 1;
                    self.worker = (worker.jobs_left > 0).then_some(worker);
                    self.workplace.log.take();
                    break failure.map(|failure| *failure);
                }
                Err(_) => break Some(self.post_mortem(worker, job)),
            }
        };
        outcome.outputs.push(output);
        Ok(failure)
    }

    fn post_mortem(&self, mut worker: Worker, job: &Job) -> Failure {
        let status = worker.process.end();
        let Workplace { record, progress, log, .. } = &self.workplace;
        // From below the handler that recorded the stack, up to our call into LLVM.
        let frames = record.functions(&self.symbols).skip_while(|it| it.is_rust());
        let remains = Remains {
            log: log.take(),
            signal: record.signal().or(status.signal()),
            stack: frames.take_while(|it| !it.is_rust()).map(Function::name).collect(),
            deep: record.is_full(),
        };
        let killed = remains.signal == Some(libc::SIGKILL);
        let (phase, failure) = (progress.phase(), remains.diagnose());
        let (verdict, message) = match (phase.stage(), &job.request.source) {
            _ if killed => (Verdict::OurFault, "something else killed the worker".into()),
            (Some(stage), _) => return failure.at(job.level, stage),
            (None, Source::Ir { name, .. }) if phase == Phase::Build => {
                (Verdict::BadInput, format!("{name}: {}", failure.message))
            }
            (None, _) => (Verdict::OurFault, failure.message),
        };
        // A panic's message has its place on the first line, and its reason on the second.
        let panic = message.split_once("panicked at ").and_then(|(_, it)| it.lines().next());
        let cause = match panic {
            Some(place) => format!("panic at {}", place.trim_end_matches(':')),
            None => format!("died while {phase}"),
        };
        Failure { stack: failure.stack, ..Failure::new(verdict, &cause, message) }
    }
}
