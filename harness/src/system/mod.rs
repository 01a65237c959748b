//! The system calls that the standard library lacks. They go through `rustix` where it has them.
#![allow(unsafe_code)]

mod files;
mod names;
mod process;
mod shared_memory;
pub(crate) mod symbols;
mod watch;

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{io, ptr};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::retry_on_intr;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, set_parent_process_death_signal, setrlimit};
use rustix::stdio::{dup2_stderr, dup2_stdout};
use rustix::time::{ClockId, clock_gettime};

pub(crate) use files::{map_file, stamp, temporary_folder};
pub(crate) use names::function_name;
pub use process::Tethered;
pub(crate) use process::{Fork, require_one_thread};
pub(crate) use shared_memory::{OnlyAtomics, attach, only_atomics, share};
pub use watch::interrupt_flag;
pub(crate) use watch::{Watched, kill_tree, watched_output};

/// The size of a transparent huge page on x86-64.
pub(crate) const HUGE_PAGE_SIZE: usize = 2 << 20;

/// The size of an ordinary page on x86-64, the only machine that the harness runs on.
pub(crate) const PAGE_SIZE: usize = 4096;
/// This is far more than LLVM needs for any module that it compiles in time.
pub(crate) const MEMORY_LIMIT: u64 = 3 << 30;
/// This is the usual limit. Setting it makes a runaway recursion end the same way in every shell.
const STACK_LIMIT: u64 = 8 << 20;
/// A tool gets this long to print its stack after it has reached the CPU limit.
const GRACE_SECONDS: u64 = 5;

/// The start of the page that holds an address.
pub(crate) fn page_start(address: usize) -> usize {
    address / PAGE_SIZE * PAGE_SIZE
}

/// Turns the -1 by which a C function fails into the error that it left in `errno`.
fn checked(result: i32) -> io::Result<i32> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(result),
    }
}

/// Ends the process at once. LLVM's destructors must not run in the middle of a pass.
pub(crate) fn exit(status: i32) -> ! {
    // SAFETY: `_exit` runs none of our code and may be called at any time, even in a signal handler.
    unsafe { libc::_exit(status) }
}

/// Ends this process, whatever it is doing, once the other end of `lifeline` is closed.
pub(crate) fn exit_on_hangup(lifeline: OwnedFd) {
    std::thread::spawn(move || {
        drop(wait_for_hangup(lifeline.as_fd()));
        exit(0)
    });
}

/// Gives freed heap back to the system, so that forking needn't copy its page tables.
pub(crate) fn release_free_memory() {
    // SAFETY: the call takes the allocator's own locks, and touches only memory that is free.
    unsafe { libc::malloc_trim(0) };
}

/// Sets the name that `ps` and `top` show. Nothing depends on it, so a refusal is ignored.
pub(crate) fn set_name(name: &CStr) {
    rustix::thread::set_name(name).ok();
}

/// Lowers a limit, which any process may do. A hard limit that is lower already stays.
fn lower_limit(resource: Resource, soft: u64, hard: u64) {
    let hard = getrlimit(resource).maximum.map_or(hard, |before| before.min(hard));
    setrlimit(resource, Rlimit { current: Some(soft.min(hard)), maximum: Some(hard) }).ok();
}

/// Bounds this process's memory and stack, and turns core dumps off. What is
/// `already_mapped`, such as a build's debug information, is extra.
pub(crate) fn limit_memory(already_mapped: usize) {
    // The hard limit stays, so that a command which can't live with this one can be freed of it.
    lower_limit(Resource::As, MEMORY_LIMIT + already_mapped as u64, u64::MAX);
    lower_limit(Resource::Stack, STACK_LIMIT, STACK_LIMIT);
    lower_limit(Resource::Core, 0, 0);
}

/// Whether this process may have less memory than a worker is allowed, so that running out says nothing of LLVM.
pub(crate) fn is_short_of_memory() -> bool {
    getrlimit(Resource::As).maximum.is_some_and(|limit| limit < MEMORY_LIMIT)
}

/// Whether this process was told to ignore a signal, as `nohup` does.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: zero is valid for each field of this C struct, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Gives a command a worker's limits, keeps the terminal's Ctrl-C from it, and has it die with the
/// thread that starts it.
pub(crate) fn confine(command: &mut Command, cpu_time: Duration, limits_memory: bool) {
    let seconds = (cpu_time.as_secs_f64().ceil() as u64).max(1);
    let set_limits = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        limit_memory(0);
        if !limits_memory {
            lower_limit(Resource::As, u64::MAX, u64::MAX);
        }
        lower_limit(Resource::Cpu, seconds, seconds + GRACE_SECONDS);
        Ok(())
    };
    // SAFETY: the closure only makes system calls, so it needs no lock that another thread held at the fork.
    unsafe { command.process_group(0).pre_exec(set_limits) };
}

/// Raises `SIGPROF` once this process has used so much more CPU time. Zero lifts the limit.
pub(crate) fn limit_cpu_time(limit: Duration) {
    let timer = libc::itimerval {
        it_value: libc::timeval { tv_sec: limit.as_secs() as _, tv_usec: limit.subsec_micros().into() },
        it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 },
    };
    // SAFETY: the call only reads `timer`, and takes null to mean that the old timer isn't wanted.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) };
}

/// The CPU time that this thread has used.
pub(crate) fn cpu_time() -> Duration {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// A file that needs no disk and is gone with its last user.
pub(crate) fn memory_file(name: &CStr) -> io::Result<File> {
    Ok(memfd_create(name, MemfdFlags::CLOEXEC)?.into())
}

/// Sends whatever this process writes to stdout or stderr to `file`.
pub(crate) fn redirect_output(file: BorrowedFd) {
    dup2_stdout(file).and_then(|()| dup2_stderr(file)).expect("an open file can replace a standard stream");
}

/// Waits until the other end of a pipe or socket is closed, without reading from it.
pub(crate) fn wait_for_hangup(lifeline: BorrowedFd) -> io::Result<()> {
    // `poll` reports a hang-up even when it is asked for no event.
    retry_on_intr(|| poll(&mut [PollFd::from_borrowed_fd(lifeline, PollFlags::empty())], None))?;
    Ok(())
}

/// Has a command's process, and those that it starts, inherit `file` as the descriptor `fd`.
pub(crate) fn bequeath(command: &mut Command, file: OwnedFd, fd: RawFd) {
    let renumber = move || {
        // SAFETY: this runs just before `exec`, so whatever had that number is not used again.
        checked(unsafe { libc::dup2(file.as_raw_fd(), fd) })?;
        // `dup2` does nothing if the file has that number already, and `exec` would then close it.
        // SAFETY: the descriptor is open, and the call takes no pointer.
        checked(unsafe { libc::fcntl(fd, libc::F_SETFD, 0) }).map(drop)
    };
    // SAFETY: the closure only makes system calls, so it needs no lock that another thread held at the fork.
    unsafe { command.pre_exec(renumber) };
}

/// A copy of a descriptor that our parent may have left open for us.
pub(crate) fn inherited(fd: RawFd) -> Option<File> {
    // SAFETY: the call takes no pointer, and merely fails if the descriptor isn't open.
    let copy = checked(unsafe { libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, libc::STDERR_FILENO + 1) }).ok()?;
    // SAFETY: the copy is open and has no other owner.
    Some(unsafe { File::from_raw_fd(copy) })
}
