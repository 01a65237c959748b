//! Child processes that end when we do, however we end.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{self, AssertUnwindSafe};
use std::process::{Child, Command, ExitStatus};
use std::{fs, io};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, set_parent_process_death_signal, waitpid};

use super::watch::kill_tree;
use super::{checked, exit};

/// Fails unless the caller is this process's only thread. That then holds until the caller itself starts another.
pub(crate) fn require_one_thread(to_do: &str) -> io::Result<()> {
    match fs::read_dir("/proc/self/task")?.count() {
        1 => Ok(()),
        threads => Err(io::Error::other(format!("a process needs one thread to {to_do}, and this has {threads}"))),
    }
}

/// A forked process, which is killed when this is dropped or its parent dies.
pub(crate) struct Fork(State);

/// A reaped process has no id here, because the system may give that to another.
enum State {
    Unreaped(Pid),
    Reaped(ExitStatus),
}

impl Fork {
    /// Runs `child` in a copy of this process. Fails if this process has other threads.
    pub(crate) fn new(child: impl FnOnce()) -> io::Result<Self> {
        require_one_thread("fork")?;
        // SAFETY: there is no other thread, so the child inherits no lock or half-made change of one.
        let forked = checked(unsafe { libc::fork() })?;
        let Some(pid) = Pid::from_raw(forked) else {
            let tethered = set_parent_process_death_signal(Some(Signal::KILL)).is_ok();
            let finished = tethered && panic::catch_unwind(AssertUnwindSafe(child)).is_ok();
            exit(if finished { 0 } else { 1 });
        };
        Ok(Self(State::Unreaped(pid)))
    }

    /// The process's id, until [`Fork::end`] gives it up.
    pub(crate) fn pid(&self) -> Option<Pid> {
        match self.0 {
            State::Unreaped(pid) => Some(pid),
            State::Reaped(_) => None,
        }
    }

    /// Kills the process unless it has ended or begun to, and says how it ended.
    pub(crate) fn end(&mut self) -> ExitStatus {
        let status = match self.0 {
            // The status is lost where `SIGCHLD` is ignored, since the system then reaps children itself.
            State::Unreaped(pid) => kill_and_reap(pid).unwrap_or_default(),
            State::Reaped(status) => status,
        };
        self.0 = State::Reaped(status);
        status
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        self.end();
    }
}

/// Asks first, so that no signal goes to an id that is not that of a running child of ours.
fn kill_and_reap(pid: Pid) -> Option<ExitStatus> {
    let wait = |options| retry_on_intr(|| waitpid(Some(pid), options));
    let (_, status) = match wait(WaitOptions::NOHANG).ok()? {
        Some(ended) => ended,
        None => {
            kill_tree(pid);
            wait(WaitOptions::empty()).ok()??
        }
    };
    Some(ExitStatus::from_raw(status.as_raw()))
}

/// A long-running command that is asked to end when this is dropped, or when the thread that started it dies.
pub struct Tethered(Child);

impl Tethered {
    /// Starts the command. An error names its program.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let end_with_parent = || Ok(set_parent_process_death_signal(Some(Signal::TERM))?);
        // SAFETY: the closure only makes a system call, so it needs no lock that another thread held at the fork.
        unsafe { command.pre_exec(end_with_parent) };
        command.spawn().map(Self).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot run {}: {error}", command.get_program().display()))
        })
    }

    /// How the process ended, if it has.
    pub fn ended(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.try_wait()
    }

    /// Sends the signal that a drop sends, without waiting.
    pub fn ask_to_end(&mut self) {
        // A child that is still running has not been reaped, so the id is still its own.
        if let Ok(None) = self.0.try_wait() {
            kill_process(Pid::from_child(&self.0), Signal::TERM).ok();
        }
    }

    /// Waits for the process to end by itself.
    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.wait()
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        self.ask_to_end();
        drop(self.0.wait());
    }
}

#[cfg(test)]
mod tests {
    use std::process::Stdio;
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    /// A command that runs until its stdin is closed.
    fn cat() -> Command {
        let mut command = Command::new("cat");
        command.stdin(Stdio::piped());
        command
    }

    #[test]
    fn a_process_with_a_second_thread_is_not_forked() {
        let (_keep_waiting, wait) = mpsc::channel::<()>();
        thread::spawn(move || wait.recv());
        let error = Fork::new(|| ()).err().expect("a refusal");
        assert!(error.to_string().contains("needs one thread to fork"), "{error}");
    }

    #[test]
    #[expect(clippy::zombie_processes, reason = "the fork reaps it")]
    fn a_fork_that_was_reaped_keeps_its_status_and_gives_up_its_id() {
        let child = cat().spawn().unwrap();
        let mut fork = Fork(State::Unreaped(Pid::from_child(&child)));
        assert_eq!(fork.end().signal(), Some(libc::SIGKILL));
        assert_eq!(fork.pid(), None);
        assert_eq!(fork.end().signal(), Some(libc::SIGKILL));
    }

    #[test]
    fn a_tethered_command_ends_with_the_thread_that_started_it() {
        let mut tethered = thread::spawn(|| Tethered::spawn(&mut cat())).join().unwrap().unwrap();
        // Waiting would close its stdin, and so end it in another way.
        let _stdin = tethered.0.stdin.take();
        assert_eq!(tethered.wait().unwrap().signal(), Some(libc::SIGTERM));
    }

    #[test]
    fn a_command_that_cannot_start_is_named() {
        let error = Tethered::spawn(&mut Command::new("/no/such/program")).err().expect("an error");
        assert_eq!(error.kind(), io::ErrorKind::NotFound);
        assert!(error.to_string().starts_with("cannot run /no/such/program: "), "{error}");
    }
}
