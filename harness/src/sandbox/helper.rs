//! Starts our own executable in another role, and takes that role on in `main`.

use std::convert::Infallible;
use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::{env, io};

use super::channel::Channel;
use super::{Supervisor, system};
use crate::{Builder, afl, device};

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Supervisor,
    Device,
    /// afl-fuzz starts this one.
    Relay,
}

impl Role {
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

    pub(crate) fn start(mut command: Command, role: Role) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        command.arg0("kernelsmith").arg(role.argument());
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        // Out of reach of the terminal's Ctrl-C, which would look like a crash.
        command.process_group(0);
        Ok(Self { _process: Awaited(command.spawn()?), channel: Channel::new(ours) })
    }
}

/// Returns at once, unless a [`Runner`](crate::Runner), a [`Device`](crate::Device) or the afl-fuzz of a
/// [`Relay`](crate::Relay) started this process. Call it first in `main`.
pub fn serve_if_worker(build: Builder) {
    let argument = env::args_os().nth(1).unwrap_or_default();
    let mut roles = [Role::Supervisor, Role::Device, Role::Relay].into_iter();
    let Some(role) = roles.find(|role| argument == role.argument()) else {
        return;
    };
    system::set_name(c"kernelsmith");
    let Err(error) = serve(role, build);
    if matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionAborted | ConnectionReset) {
        system::exit(0);
    }
    eprintln!("kernelsmith: a helper process failed: {error}");
    system::exit(2);
}

/// Ends with an error when the caller is gone.
fn serve(role: Role, build: Builder) -> io::Result<Infallible> {
    let socket = || io::stdin().as_fd().try_clone_to_owned();
    let mut channel = Channel::new(socket()?.into());
    match role {
        Role::Supervisor => {
            let (mut supervisor, abilities) = Supervisor::new(build, channel.receive()?)?;
            channel.send(&abilities)?;
            loop {
                let request = channel.receive()?;
                channel.send(&supervisor.run(request, channel.as_fd())?)?;
            }
        }
        Role::Device => {
            system::exit_on_hangup(socket()?);
            device::serve(channel)
        }
        Role::Relay => afl::relay(),
    }
}
