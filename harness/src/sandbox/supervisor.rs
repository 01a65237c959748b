//! Forks workers, gives them a program's pipelines, and judges their deaths.

use std::os::fd::BorrowedFd;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;
use std::{io, mem};

use kernelsmith_model::{CoverageLayout, Failure, IrFile, Level, Outcome, Phase, Recipe, Request, Signature, Subject};
use serde::{Deserialize, Serialize};

use super::crash::Record;
use super::traces::{Log, Progress};
use super::worker::{Guard, Note, Worker, Workplace};
use super::{huge_pages, unwind_table};
use crate::compiler::diagnosis::Remains;
use crate::compiler::{LlvmBuild, OpenBuild, machine_trouble, new_context};
use crate::coverage::{self, Patches, SourceLines};
use crate::llvm::Decoder;
use crate::monitor::Event;
use crate::oracle::{self, standard_oracles};
use crate::pipeline::{self, Job, Loader, Pipeline, Refusals};
use crate::system::symbols::{Function, Symbols};
use crate::system::{self, Watched};

/// A worker gives up on its `llc` before this.
const PATIENCE: Duration = Duration::from_secs(6);

/// How long a worker lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Isolation {
    /// For many programs, for as long as fresh processes agree.
    Persistent {
        /// Whether to record the blocks that each program reaches.
        coverage: bool,
    },
    /// For one program, forked from a warm process. It serves to measure what persistence gains.
    Forking,
    /// For one pipeline, with LLVM as unpatched and as cold as in `llc`.
    Fresh,
    /// For one pipeline, with coverage. A loop that can't be trusted falls back to this.
    FreshWithCoverage,
}

impl Isolation {
    /// What a campaign uses.
    pub const PERSISTENT: Self = Self::Persistent { coverage: true };

    /// Whether a worker runs more than one pipeline.
    pub(super) fn shares_workers(self) -> bool {
        matches!(self, Self::Persistent { .. } | Self::Forking)
    }
}

/// What a runner turned out to be able to do with the LLVM at hand.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Abilities {
    /// Whether LLVM compiles many programs in one process.
    pub persistent: bool,
    /// The blocks that are watched; none without coverage.
    pub coverage: CoverageLayout,
    /// Where they are in LLVM's source.
    pub lines: SourceLines,
    /// The blocks that ran before the first program, such as those that register the passes.
    pub start_up: Vec<u32>,
    /// For the user: each thing that was asked for and can't be done, with the reason.
    pub notices: Vec<String>,
}

pub(crate) struct Supervisor {
    workplace: Workplace,
    /// Each worker inherits a copy.
    pipeline: Pipeline,
    refusals: Refusals,
    symbols: Symbols,
    worker: Option<Worker>,
    isolation: Isolation,
    reuses_workers: bool,
}

impl Supervisor {
    /// Takes this process over. It must have one thread, and must not have run the backend.
    pub(crate) fn new(decode: Decoder, build: &LlvmBuild, isolation: Isolation) -> io::Result<(Self, Abilities)> {
        oracle::check_validator()?;
        let (OpenBuild { shim, symbols }, mut abilities) = (build.open()?, Abilities::default());
        let (progress, mapped_bytes) = (system::share(Progress::default())?, symbols.mapped_bytes());
        let mut workplace =
            Workplace { patches: None, progress, record: Record::new()?, log: Log::new()?, shim, mapped_bytes };
        if matches!(isolation, Isolation::PERSISTENT | Isolation::FreshWithCoverage) && build.is_in_process() {
            match coverage::instrument(&symbols) {
                Ok((patches, layout, lines)) => {
                    workplace.patches = Some(Box::leak(Box::new(patches)));
                    (abilities.coverage, abilities.lines) = (layout, lines);
                }
                Err(why) => abilities.notices.push(format!("no coverage: {why}")),
            }
        }
        let compiler = build.start(shim, &symbols);
        for object in symbols.objects() {
            if let Err(error) = unwind_table::mend(object) {
                abilities.notices.push(format!("some stack traces stop short: {error}"));
            }
            huge_pages::adopt(object);
        }
        abilities.persistent = build.is_in_process() && matches!(isolation, Isolation::Persistent { .. });

        let pipeline = Pipeline::new(Loader::new(decode, build.dialect.clone()), compiler, standard_oracles());
        let reuses_workers = isolation.shares_workers() || !build.is_in_process();
        let mut supervisor = Self {
            workplace,
            pipeline,
            refusals: Refusals::default(),
            symbols,
            worker: None,
            isolation,
            reuses_workers,
        };
        oracle::warm_up();
        decode(Recipe::Input(&[]), &build.dialect)(&new_context()).reproducer();
        if build.is_in_process() && isolation.shares_workers() {
            supervisor.warm_up_llvm();
        }
        abilities.start_up = supervisor.take_coverage();
        system::release_free_memory();
        Ok((supervisor, abilities))
    }

    /// Does once what would otherwise slow down each worker's first program. A real program will
    /// show whatever is wrong with this LLVM, so the result is of no interest.
    fn warm_up_llvm(&mut self) {
        let file = IrFile::new("warm_up.ll", include_bytes!("warm_up.ll")).expect("its launch is well-formed");
        for level in Level::ALL {
            let job = Job { request: Request::ir(file.clone()), level, continues: false, is_experiment: false };
            self.pipeline.run(&job, &Guard::new(&self.workplace, None));
        }
        self.pipeline.forget_program();
        self.workplace.progress.take_times();
    }

    /// Gives up with `ConnectionAborted` when the other end of `lifeline` is closed.
    pub(crate) fn run(&mut self, request: Request, lifeline: BorrowedFd) -> io::Result<Outcome> {
        let mut refusals = mem::take(&mut self.refusals);
        let outcome = pipeline::run_levels(request, &mut refusals, |job, outcome| {
            match self.workplace.patches.filter(|_| job.is_experiment) {
                Some(patches) => patches.unrecorded(|| self.run_job(job, lifeline, outcome)),
                None => self.run_job(job, lifeline, outcome),
            }
        })?;
        self.refusals = refusals;
        self.worker.take_if(|_| self.isolation == Isolation::Forking);
        Ok(Outcome { coverage: self.take_coverage(), times: self.workplace.progress.take_times(), ..outcome })
    }

    /// The blocks reached since the last program that ran to its end.
    pub(crate) fn take_coverage(&self) -> Vec<u32> {
        self.workplace.patches.map(Patches::take).unwrap_or_default()
    }

    /// One killed worker, as when the system is short of memory for a moment, is no reason to end a long campaign.
    fn run_job(&mut self, job: &Job, lifeline: BorrowedFd, outcome: &mut Outcome) -> io::Result<()> {
        let mut failure = self.try_job(job, lifeline, outcome)?;
        if failure.as_ref().is_some_and(|failure| failure.signature == Signature::MachineTrouble) {
            failure = self.try_job(job, lifeline, outcome)?;
        }
        outcome.failures.extend(failure);
        match outcome.failures.iter().find(|failure| failure.signature == Signature::MachineTrouble) {
            Some(trouble) => Err(io::Error::other(trouble.message.clone())),
            None => Ok(()),
        }
    }

    /// Records the job's events, and says how its worker died, if it did.
    fn try_job(&mut self, job: &Job, lifeline: BorrowedFd, outcome: &mut Outcome) -> io::Result<Option<Failure>> {
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => Worker::start(&self.workplace, &mut self.pipeline, self.reuses_workers)?,
        };
        let pid = worker.process.pid().expect("it has not been reaped");
        let watched = Watched { pid, name: "the process that runs LLVM", patience: PATIENCE, time_limit: None };
        // If the worker is dead, the first message that we wait for shows it.
        drop(worker.channel.send(job));
        let death = loop {
            worker.channel.wait(watched, Some(lifeline))?;
            match worker.channel.receive() {
                Ok(Note::Event(Event::Measured { target, layout, linked })) => {
                    self.pipeline.loader.remember(target, layout, &linked);
                }
                Ok(Note::Event(event)) => event.record(outcome),
                Ok(Note::Done) => {
                    worker.jobs_left -= 1;
                    self.worker = (worker.jobs_left > 0).then_some(worker);
                    break None;
                }
                Ok(Note::Panicked(failure)) => break Some(*failure),
                Err(_) => break Some(self.post_mortem(worker, job)),
            }
        };
        self.workplace.log.take();
        Ok(death)
    }

    fn post_mortem(&self, mut worker: Worker, job: &Job) -> Failure {
        let status = worker.process.end();
        let Workplace { record, progress, log, .. } = &self.workplace;
        // LLVM's frames lie between the handler that recorded the stack and our call into it.
        let frames = record.functions(&self.symbols).skip_while(|function| function.is_ours());
        let remains = Remains {
            log: log.take(),
            signal: record.signal().or(status.signal()),
            stack: frames.take_while(|function| !function.is_rust()).map(Function::name).collect(),
            deep: record.is_full(),
        };
        if let Some(trouble) = machine_trouble(status, &remains.log).or(remains.shortage()) {
            return Failure::new(Signature::MachineTrouble, format!("the process that runs LLVM failed: {trouble}"));
        }
        let (phase, failure) = (progress.phase(), remains.diagnose());
        let death = format!("died while {phase}");
        let (signature, message) = match (phase.stage(), &job.request.subject) {
            (Some(stage), _) => return failure.at(job.level, stage),
            (None, Subject::Ir(file)) if matches!(phase, Phase::Build | Phase::Read) => {
                (Signature::BadInput(death), format!("{}: {}", file.name, failure.message))
            }
            (None, _) if phase == Phase::Read => (Signature::BadInput(death), failure.message),
            (None, _) => (Signature::OurFault(death), failure.message),
        };
        Failure { stack: failure.stack, ..Failure::new(signature, message) }
    }
}
