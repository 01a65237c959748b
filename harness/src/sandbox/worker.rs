//! The process in which LLVM runs.

use std::cell::RefCell;
use std::os::unix::net::UnixStream;
use std::time::Duration;
use std::{io, panic};

use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::crash::{self, Record};
use super::system::{self, Fork};
use super::{Log, Progress};
use crate::coverage::Patches;
use crate::llvm::{self, Reset};
use crate::pipeline::{Event, Memory, Pipeline};
use crate::{Builder, Failure, Level, Phase, Request, Tools};

/// A reset leaks some 15 KB, and this many of them are nothing beside LLVM's own memory.
const JOBS_PER_PERSISTENT_WORKER: usize = 2000;

/// What the supervisor sets up once, and every worker inherits.
pub(super) struct Workplace {
    pub build: Builder,
    pub tools: Option<Tools>,
    /// Without one, the linked backend can run only once in a process.
    pub reset: Option<Reset>,
    pub patches: Option<&'static Patches>,
    pub progress: &'static Progress,
    pub record: &'static Record,
    pub log: Log,
}

/// One pipeline of one program.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub request: Request,
    pub level: Level,
    /// Whether the job before was for the same program.
    pub continues: bool,
}

/// The supervisor's handle on a worker.
pub(super) struct Worker {
    pub process: Fork,
    pub channel: Channel,
    pub jobs_left: usize,
}

impl Worker {
    pub(super) fn start(workplace: &Workplace) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut ours = Some(ours);
        workplace.record.clear();
        workplace.progress.restart();
        let process = Fork::new(|| {
            ours.take();
            work(workplace, Channel::new(theirs));
        })?;
        let reusable = workplace.reset.is_some() || workplace.tools.is_some();
        Ok(Self {
            process,
            channel: Channel::new(ours.expect("only the child takes it")),
            jobs_left: if reusable { JOBS_PER_PERSISTENT_WORKER } else { 1 },
        })
    }
}

fn work(workplace: &Workplace, mut channel: Channel) {
    workplace.log.capture_this_process();
    system::limit_memory();
    workplace.record.install(workplace.progress, workplace.patches);
    llvm::die_on_fatal_errors();
    panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        crash::die();
    }));

    let mut memory = Memory::default();
    while let Ok(job) = channel.receive::<Job>() {
        if !job.continues {
            memory.forget_program();
        }
        let held = RefCell::new(Vec::new());
        let tell = |event: Event| match event.can_wait() {
            true => held.borrow_mut().push(event),
            // If the supervisor is gone, so are we in a moment.
            false => drop(channel.send_all(held.take().into_iter().chain([event]))),
        };
        let judged = workplace.run(&job, &mut memory, &tell);
        tell(Event::Done(judged.err()));
    }
}

impl Workplace {
    pub(super) fn run(&self, job: &Job, memory: &mut Memory, tell: &dyn Fn(Event)) -> Result<(), Box<Failure>> {
        self.reset.iter().for_each(Reset::apply);
        let mut pipeline = Pipeline {
            build: self.build,
            tools: self.tools.as_ref(),
            progress: self.progress,
            log: &self.log,
            request: &job.request,
            level: job.level,
            memory,
            tell,
        };
        let judged = pipeline.run();
        system::limit_cpu_time(Duration::ZERO);
        self.progress.enter(Phase::Verify);
        judged
    }
}
