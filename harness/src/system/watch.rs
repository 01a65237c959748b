//! Waits for other processes, but not for one that has stopped making progress, and not past an interrupt.
//!
//! Limits on CPU time end a compiler that spins. One that sleeps or is stopped uses none, and a limit on the time of
//! day would take a busy machine for a fault. So this watches whether any process of a tree is at work.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open};

/// How often a wait looks at the interrupt and at the processes.
const TICK: Duration = Duration::from_millis(250);
/// A process that waits for a disk gets so many times the patience, since a network's can be slow.
const PATIENCE_WITH_DISKS: u32 = 15;
/// A tree that uses fewer of the kernel's clock ticks in one of ours is only polling for something.
const CLOCK_TICKS_OF_WORK: u64 = 3;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Once this is set, whatever waits for a compiler in this process fails with [`io::ErrorKind::Interrupted`].
pub fn interrupt_flag() -> Arc<AtomicBool> {
    INTERRUPTED.clone()
}

/// A child of ours, with all that it starts.
#[derive(Clone, Copy)]
pub(crate) struct Watched<'a> {
    pub pid: Pid,
    /// What an error calls it.
    pub name: &'a str,
    /// How long it may do nothing. Whoever watches a watcher needs more, so that the inner one reports first.
    pub patience: Duration,
    /// How long it may take even if it is at work, where nothing limits its CPU time.
    pub time_limit: Option<Duration>,
}

impl Watched<'_> {
    /// The patience with a compiler, which has nothing to wait for but its own children.
    pub(crate) const INNERMOST_PATIENCE: Duration = Duration::from_secs(4);

    /// Waits for `input` to be readable. Fails with `ConnectionAborted` when the other end of `lifeline` is closed.
    pub(crate) fn wait_for(self, input: BorrowedFd, lifeline: Option<BorrowedFd>) -> io::Result<()> {
        // `poll` reports a hang-up even when it is asked for no event.
        let lifeline = lifeline.map(|lifeline| PollFd::from_borrowed_fd(lifeline, PollFlags::empty()));
        let mut events: Vec<_> = [PollFd::from_borrowed_fd(input, PollFlags::IN)].into_iter().chain(lifeline).collect();
        let tick = Timespec::try_from(TICK).expect("it is short");
        let (mut idle, mut clock_ticks) = (Duration::ZERO, 0);
        let start = Instant::now();
        while idle < self.patience {
            if let Some(limit) = self.time_limit.filter(|limit| start.elapsed() > *limit) {
                return Err(io::Error::other(format!("{} did not answer in {} seconds", self.name, limit.as_secs())));
            }
            if INTERRUPTED.load(Ordering::Relaxed) {
                return Err(io::ErrorKind::Interrupted.into());
            }
            if retry_on_intr(|| poll(&mut events, Some(&tick)))? > 0 {
                let is_cut = events.get(1).is_some_and(|lifeline| !lifeline.revents().is_empty());
                return if is_cut { Err(io::ErrorKind::ConnectionAborted.into()) } else { Ok(()) };
            }
            let activities: Vec<Activity> = tree(self.pid).into_iter().filter_map(Activity::of).collect();
            let before = std::mem::replace(&mut clock_ticks, activities.iter().map(|it| it.clock_ticks).sum());
            let any_is = |state| activities.iter().any(|activity| activity.state == state);
            if any_is('R') || clock_ticks.abs_diff(before) >= CLOCK_TICKS_OF_WORK {
                idle = Duration::ZERO;
            } else {
                idle += if any_is('D') { TICK / PATIENCE_WITH_DISKS } else { TICK };
            }
        }
        Err(io::Error::other(format!("{} is blocked: it has done nothing for {} seconds", self.name, idle.as_secs())))
    }
}

/// Runs a command to its end, as [`Command::output`] does, unless it blocks or we are interrupted.
pub(crate) fn watched_output(command: &mut Command) -> io::Result<Output> {
    // Unlike a pipe, a file never fills up, and needn't be closed by whatever the command leaves running.
    let new_file = || io::Result::Ok(File::from(memfd_create(c"output", MemfdFlags::CLOEXEC)?));
    let (stdout, stderr) = (new_file()?, new_file()?);
    let name = command.get_program().display().to_string();
    let spawned = command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn();
    let mut child = spawned.map_err(|error| io::Error::new(error.kind(), format!("can't run {name}: {error}")))?;
    let watched =
        Watched { pid: Pid::from_child(&child), name: &name, patience: Watched::INNERMOST_PATIENCE, time_limit: None };
    let ended = pidfd_open(watched.pid, PidfdFlags::empty()).map_err(io::Error::from);
    let waited = ended.and_then(|ended| watched.wait_for(ended.as_fd(), None)).inspect_err(|_| kill_tree(watched.pid));
    let status = child.wait()?;
    let contents = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    };
    waited.and(Ok(Output { status, stdout: contents(stdout)?, stderr: contents(stderr)? }))
}

/// Kills a child of ours that has not been reaped, and all that it has started.
pub(crate) fn kill_tree(child: Pid) {
    for pid in tree(child) {
        kill_process(pid, Signal::KILL).ok();
    }
}

/// A process and its descendants, parents first.
fn tree(root: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{root}/task")).into_iter().flatten().flatten();
    let lists: Vec<String> =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let children =
        lists.iter().flat_map(|list| list.split_whitespace()).filter_map(|id| Pid::from_raw(id.parse().ok()?));
    [root].into_iter().chain(children.flat_map(tree)).collect()
}

struct Activity {
    /// `R` if it is running or ready to, and `D` if it waits for a disk.
    state: char,
    /// The CPU time that it and its reaped children have used.
    clock_ticks: u64,
}

impl Activity {
    fn of(pid: Pid) -> Option<Self> {
        // The state follows the name, and the four times are the 12th to the 15th field from there; see proc(5).
        let stat = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned();
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let times = fields.get(11..15)?.iter().filter_map(|time| time.parse::<u64>().ok());
        Some(Self { state: fields[0].chars().next()?, clock_ticks: times.sum() })
    }
}
