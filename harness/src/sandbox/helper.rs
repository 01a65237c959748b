//! Starts our own executable in another role.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::Pid;

use super::channel::Channel;
use crate::system;

#[derive(Clone, Copy)]
pub(crate) enum HelperRole {
    Supervisor,
    Device,
    /// afl-fuzz starts this one.
    Relay,
}

impl HelperRole {
    /// The only argument of a process in this role.
    pub(crate) fn argument(self) -> &'static str {
        match self {
            Self::Supervisor => "--internal-supervisor",
            Self::Device => "--internal-device",
            Self::Relay => "--internal-relay",
        }
    }
}

/// A process that serves a channel on its stdin. It is killed when this is dropped, and ends by itself if we die.
pub(crate) struct Helper {
    pub channel: Channel,
    process: Child,
}

impl Drop for Helper {
    fn drop(&mut self) {
        system::kill_tree(self.pid());
        drop(self.process.wait());
    }
}

impl Helper {
    /// Unlike its path, this stays the same file when the command is rebuilt or removed.
    pub(crate) const THIS_EXECUTABLE: &str = "/proc/self/exe";

    pub(crate) fn start(mut command: Command, role: HelperRole) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        command.arg0("kernelsmith").arg(role.argument());
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        // Out of reach of the terminal's Ctrl-C, which would look like a crash.
        command.process_group(0);
        Ok(Self { channel: Channel::to_child(ours)?, process: command.spawn()? })
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }
}
