//! Starts our own executable in another role.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use super::channel::Channel;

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

/// A process that serves a channel on its stdin, and ends as soon as that is closed.
pub(crate) struct Helper {
    pub channel: Channel,
    /// After the channel, so that it is dropped after it.
    _process: Awaited,
}

struct Awaited(Child);

impl Drop for Awaited {
    fn drop(&mut self) {
        drop(self.0.wait());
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
        Ok(Self { _process: Awaited(command.spawn()?), channel: Channel::new(ours) })
    }
}
