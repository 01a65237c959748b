//! What a worker leaves where its supervisor can read it after the worker's death.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use kernelsmith_model::{Phase, Times};

use crate::system;

/// The machine verifier prints a whole function before its complaint.
const MAX_LOG_BYTES: u64 = 16 << 20;

/// The worker's phase and the time it spent in each, in shared memory.
#[derive(Default)]
pub(crate) struct Progress {
    phase: AtomicUsize,
    /// The worker's CPU clock when it was last read, in nanoseconds.
    clock: AtomicU64,
    spent: [AtomicU64; Phase::ALL.len()],
}

system::only_atomics!(Progress { phase, clock, spent });

impl Progress {
    /// For a new process, whose clock starts again.
    pub(crate) fn restart(&self) {
        self.clock.store(0, Relaxed);
        self.phase.store(Phase::Verify as usize, Relaxed);
    }

    pub(crate) fn enter(&self, phase: Phase) {
        self.book_time();
        self.phase.store(phase as usize, Relaxed);
    }

    /// Safe to call from a signal handler.
    pub(crate) fn book_time(&self) {
        let now = system::cpu_time().as_nanos() as u64;
        let spent = now.saturating_sub(self.clock.swap(now, Relaxed));
        self.spent[self.phase() as usize].fetch_add(spent, Relaxed);
    }

    pub(crate) fn phase(&self) -> Phase {
        Phase::ALL[self.phase.load(Relaxed)]
    }

    /// The time spent since the last call.
    pub(crate) fn take_times(&self) -> Times {
        let take = |spent: &AtomicU64| Duration::from_nanos(spent.swap(0, Relaxed));
        Times(self.spent.each_ref().map(take))
    }
}

/// The workers' stdout and stderr.
pub(crate) struct Log(File);

impl Log {
    pub(crate) fn new() -> io::Result<Self> {
        system::memory_file(c"log").map(Self)
    }

    pub(crate) fn capture_this_process(&self) {
        system::redirect_output(self.0.as_fd());
    }

    /// What was written since the last call.
    pub(crate) fn take(&self) -> String {
        let take = |mut file: &File| -> io::Result<Vec<u8>> {
            let mut bytes = vec![0; file.stream_position()?.min(MAX_LOG_BYTES) as usize];
            if !bytes.is_empty() {
                file.read_exact_at(&mut bytes, 0)?;
                file.set_len(0)?;
                file.rewind()?;
            }
            Ok(bytes)
        };
        String::from_utf8_lossy(&take(&self.0).expect("the log is in memory")).into()
    }
}
