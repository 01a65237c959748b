//! The process in which LLVM runs.

use std::cell::RefCell;
use std::os::unix::net::UnixStream;
use std::time::Duration;
use std::{io, panic, ptr};

use kernelsmith_model::{Failure, Phase, Signature};
use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::crash::Record;
use super::traces::{Log, Progress};
use crate::compiler::Shim;
use crate::coverage::Patches;
use crate::monitor::{Event, Monitor};
use crate::pipeline::{Job, Pipeline};
use crate::system::{self, Fork};

/// A reset leaks some 15 KB, and this many of them are nothing beside LLVM's own memory.
const JOBS_PER_PERSISTENT_WORKER: usize = 2000;

/// What the supervisor sets up once for every worker, and reads after a worker's death.
pub(super) struct Workplace {
    pub patches: Option<&'static Patches>,
    pub progress: &'static Progress,
    pub record: &'static Record,
    pub log: Log,
    /// The LLVM under test, if it runs in the worker.
    pub shim: Option<&'static Shim>,
    /// How much of the address space the symbol tables take.
    pub mapped_bytes: usize,
}

/// What a worker sends to its supervisor.
#[derive(Serialize, Deserialize)]
pub(super) enum Note {
    Event(Event),
    /// The job is over, and the worker waits for the next.
    Done,
    /// Our own code panicked, and the worker has ended.
    Panicked(Box<Failure>),
}

/// The supervisor's handle on a worker.
pub(super) struct Worker {
    pub process: Fork,
    pub channel: Channel,
    pub jobs_left: usize,
}

/// Watches over the pipelines of this process.
pub(super) struct Guard<'a> {
    workplace: &'a Workplace,
    /// The way to the supervisor. It has none to itself while it warms up.
    channel: Option<&'a Channel>,
    /// Notes that will go out with the next one, which saves the supervisor from waking for each.
    held: RefCell<Vec<Note>>,
}

impl Worker {
    pub(super) fn start(workplace: &Workplace, pipeline: &mut Pipeline, is_reused: bool) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut ours = Some(ours);
        workplace.record.clear();
        workplace.progress.restart();
        let jobs_left = if is_reused { JOBS_PER_PERSISTENT_WORKER } else { 1 };
        let process = Fork::new(|| {
            ours.take();
            work(workplace, pipeline, theirs);
        })?;
        Ok(Self { process, channel: Channel::to_child(ours.expect("only the child takes it"))?, jobs_left })
    }
}

fn work(workplace: &Workplace, pipeline: &mut Pipeline, socket: UnixStream) {
    workplace.log.capture_this_process();
    system::limit_memory(workplace.mapped_bytes);
    workplace.record.install(workplace.progress, workplace.patches);
    let other_llvm = workplace.shim.filter(|shim| !ptr::eq(*shim, Shim::linked()));
    other_llvm.into_iter().chain([Shim::linked()]).for_each(Shim::die_on_fatal_errors);
    report_panics(Channel::new(socket.try_clone().expect("a worker has few open files")));

    let mut channel = Channel::new(socket);
    while let Ok(job) = channel.receive::<Job>() {
        let guard = Guard::new(workplace, Some(&channel));
        pipeline.run(&job, &guard);
        guard.send(Note::Done);
    }
}

fn report_panics(channel: Channel) {
    panic::set_hook(Box::new(move |panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let failure = Failure::new(Signature::OurFault(format!("panic at {place}")), panic.to_string());
        drop(channel.send(&Note::Panicked(failure.into())));
        system::exit(1);
    }));
}

impl<'a> Guard<'a> {
    pub(super) fn new(workplace: &'a Workplace, channel: Option<&'a Channel>) -> Self {
        Self { workplace, channel, held: RefCell::default() }
    }

    fn send(&self, note: Note) {
        let notes = self.held.take().into_iter().chain([note]);
        // If the supervisor is gone, so are we in a moment.
        drop(self.channel.map(|channel| channel.send_all(notes)));
    }
}

impl Monitor for Guard<'_> {
    fn enter(&self, phase: Phase) {
        self.workplace.progress.enter(phase);
    }

    fn limit_cpu_time(&self, limit: Duration) {
        system::limit_cpu_time(limit);
    }

    fn take_log(&self) -> String {
        self.workplace.log.take()
    }

    fn tell(&self, event: Event) {
        match event.can_wait() {
            true => self.held.borrow_mut().push(Note::Event(event)),
            false => self.send(Note::Event(event)),
        }
    }
}
