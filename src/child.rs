//! Long-running child processes that end when we do, however we end.
#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};

use anyhow::{Context, Result};

/// A process that is asked to end when this is dropped, or when the thread that started it dies.
pub struct Tethered(Child);

impl Tethered {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        // SAFETY: the closure makes one system call, which takes no pointer.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
                Ok(())
            });
        }
        let child = command.spawn();
        let program = command.get_program().display();
        Ok(Self(child.with_context(|| format!("cannot run {program}"))?))
    }

    /// How the process ended, if it has.
    pub fn ended(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.0.try_wait()?)
    }

    pub fn wait(&mut self) -> Result<ExitStatus> {
        Ok(self.0.wait()?)
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            // SAFETY: the child has not been reaped, so the id is still its own.
            unsafe { libc::kill(self.0.id() as libc::pid_t, libc::SIGTERM) };
            drop(self.0.wait());
        }
    }
}
