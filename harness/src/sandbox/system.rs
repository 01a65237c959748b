//! The system calls that the standard library lacks.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{self, AssertUnwindSafe};
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{io, mem, ptr};

pub(crate) const PAGE_SIZE: usize = 4096;
/// Far more than LLVM needs for any module that it compiles in time.
const MEMORY_LIMIT: u64 = 3 << 30;
/// The usual limit, so that a runaway recursion ends the same way in every shell.
const STACK_LIMIT: u64 = 8 << 20;
/// Time for a tool to print its stack after the CPU limit.
const GRACE_SECONDS: u64 = 5;

fn checked(result: i32) -> io::Result<i32> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(result),
    }
}

/// A forked process, which is killed when this is dropped or its parent dies.
pub(crate) struct Fork {
    pid: libc::pid_t,
    status: Option<ExitStatus>,
}

impl Fork {
    /// Runs `child` in a copy of this process, which must have no other threads.
    pub(crate) fn new(child: impl FnOnce()) -> io::Result<Self> {
        // SAFETY: with one thread, the child inherits no lock that is held.
        let pid = checked(unsafe { libc::fork() })?;
        if pid == 0 {
            die_with_parent();
            let panicked = panic::catch_unwind(AssertUnwindSafe(child)).is_err();
            exit(panicked.into());
        }
        Ok(Self { pid, status: None })
    }

    pub(crate) fn pid(&self) -> libc::pid_t {
        self.pid
    }

    /// Kills the process unless it has ended or begun to, and says how it ended.
    pub(crate) fn end(&mut self) -> ExitStatus {
        *self.status.get_or_insert_with(|| {
            let mut status = 0;
            // SAFETY: the pid is that of our child, which nothing else waits for.
            unsafe {
                libc::kill(self.pid, libc::SIGKILL);
                while checked(libc::waitpid(self.pid, &mut status, 0)).is_err_and(interrupted) {}
            }
            ExitStatus::from_raw(status)
        })
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        self.end();
    }
}

fn interrupted(error: io::Error) -> bool {
    error.kind() == io::ErrorKind::Interrupted
}

/// Ends the process at once. LLVM's destructors must not run in the middle of a pass.
pub(crate) fn exit(status: i32) -> ! {
    // SAFETY: no preconditions.
    unsafe { libc::_exit(status) }
}

fn die_with_parent() {
    // SAFETY: no preconditions.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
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
    // SAFETY: no preconditions.
    unsafe { libc::malloc_trim(0) };
}

/// Sets the name that `ps` and `top` show.
pub(crate) fn set_name(name: &CStr) {
    // SAFETY: the name is a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

/// Lowers a limit. One that is lower already stays.
fn lower_limit(resource: libc::__rlimit_resource_t, soft: u64, hard: u64) {
    // SAFETY: the calls get a valid `rlimit`.
    unsafe {
        let mut limit = mem::zeroed();
        libc::getrlimit(resource, &mut limit);
        limit.rlim_max = limit.rlim_max.min(hard);
        limit.rlim_cur = limit.rlim_max.min(soft);
        libc::setrlimit(resource, &limit);
    }
}

/// Bounds this process's memory and stack, and turns core dumps off.
pub(crate) fn limit_memory() {
    lower_limit(libc::RLIMIT_AS, MEMORY_LIMIT, MEMORY_LIMIT);
    lower_limit(libc::RLIMIT_STACK, STACK_LIMIT, STACK_LIMIT);
    lower_limit(libc::RLIMIT_CORE, 0, 0);
}

/// Gives a command a worker's limits, keeps the terminal's Ctrl-C from it, and has it die with the
/// thread that starts it.
pub(crate) fn confine(command: &mut Command, cpu_time: Duration) {
    let seconds = (cpu_time.as_secs_f64().ceil() as u64).max(1);
    let set_limits = move || {
        die_with_parent();
        limit_memory();
        lower_limit(libc::RLIMIT_CPU, seconds, seconds + GRACE_SECONDS);
        Ok(())
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.process_group(0).pre_exec(set_limits) };
}

/// Raises `SIGPROF` once this process has used so much more CPU time. Zero lifts the limit.
pub(crate) fn limit_cpu_time(limit: Duration) {
    // SAFETY: the call gets a valid `itimerval`.
    unsafe {
        let mut timer: libc::itimerval = mem::zeroed();
        timer.it_value.tv_sec = limit.as_secs() as _;
        timer.it_value.tv_usec = limit.subsec_micros().into();
        libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut());
    }
}

/// The CPU time that this thread has used.
pub(crate) fn cpu_time() -> Duration {
    // SAFETY: the call gets a valid `timespec`.
    unsafe {
        let mut time = mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

/// A file that needs no disk and is gone with its last user.
pub(crate) fn memory_file(name: &CStr) -> io::Result<File> {
    // SAFETY: the name is a C string, and the new descriptor has no other owner.
    unsafe {
        let fd = checked(libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC))?;
        Ok(File::from_raw_fd(fd))
    }
}

/// Makes `standard`, such as stderr, another name for `file`.
pub(crate) fn redirect(standard: RawFd, file: BorrowedFd) {
    // SAFETY: the standard streams stay open, whatever they refer to.
    unsafe { libc::dup2(file.as_raw_fd(), standard) };
}

/// Waits for `input` to be readable, or fails with `ConnectionAborted` when the other end of
/// `lifeline` is closed.
pub(crate) fn wait_for_input(input: BorrowedFd, lifeline: BorrowedFd) -> io::Result<()> {
    match poll([(input, libc::POLLIN), (lifeline, 0)])? {
        [_, false] => Ok(()),
        [_, true] => Err(io::ErrorKind::ConnectionAborted.into()),
    }
}

/// Waits until the other end of a pipe or socket is closed, without reading from it.
pub(crate) fn wait_for_hangup(lifeline: BorrowedFd) -> io::Result<()> {
    poll([(lifeline, 0)]).map(drop)
}

fn poll<const N: usize>(watched: [(BorrowedFd, i16); N]) -> io::Result<[bool; N]> {
    let mut fds = watched.map(|(fd, events)| libc::pollfd { fd: fd.as_raw_fd(), events, revents: 0 });
    loop {
        // SAFETY: the array holds N entries.
        match checked(unsafe { libc::poll(fds.as_mut_ptr(), N as _, -1) }) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result.map(|_| fds.map(|fd| fd.revents != 0)),
        }
    }
}

/// Moves a value to memory that forked processes share. It must hold atomics and no pointers.
pub(crate) fn share<T: Sync>(value: T) -> io::Result<&'static T> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is large enough, aligned to a page and never removed.
    unsafe {
        let place = libc::mmap(ptr::null_mut(), size_of::<T>(), access, flags, -1, 0);
        if place == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        place.cast::<T>().write(value);
        Ok(&*place.cast())
    }
}

/// Attaches the System V shared memory of a process that only touches it while we wait.
pub(crate) fn attach(id: i32) -> io::Result<&'static mut [u8]> {
    // SAFETY: the segment has the size that the kernel reports, and is never detached.
    unsafe {
        let mut segment = mem::zeroed();
        checked(libc::shmctl(id, libc::IPC_STAT, &mut segment))?;
        match libc::shmat(id, ptr::null(), 0) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(std::slice::from_raw_parts_mut(start.cast(), segment.shm_segsz)),
        }
    }
}

/// Has a command's process, and those that it starts, inherit `file` as the descriptor `fd`.
pub(crate) fn bequeath(command: &mut Command, file: OwnedFd, fd: RawFd) {
    // SAFETY: the closure only makes system calls. The second is for a file that has that number already.
    unsafe {
        command.pre_exec(move || {
            checked(libc::dup2(file.as_raw_fd(), fd))?;
            checked(libc::fcntl(fd, libc::F_SETFD, 0)).map(drop)
        })
    };
}

/// A copy of a descriptor that our parent may have left open for us.
pub(crate) fn inherited(fd: RawFd) -> Option<File> {
    // SAFETY: the copy has no other owner.
    unsafe {
        let copy = checked(libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 3)).ok()?;
        Some(File::from_raw_fd(copy))
    }
}
