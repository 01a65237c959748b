//! The caller's end of a supervisor, and the supervisor's end of that.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, io};

use super::channel::Channel;
use super::{Abilities, Supervisor, system};
use crate::{Builder, Engine, Outcome, Request};

/// The only argument of a supervisor.
const SUPERVISOR: &str = "--internal-supervisor";

/// Compiles and judges programs, one at a time, in other processes. Use one for each core.
pub struct Runner {
    channel: Channel,
    abilities: Abilities,
    /// Declared last, since it only ends once the channel is closed.
    _supervisor: Awaited,
}

struct Awaited(Child);

impl Drop for Awaited {
    fn drop(&mut self) {
        drop(self.0.wait());
    }
}

impl Runner {
    /// Starts the processes from this executable, whose `main` calls [`serve_if_worker`].
    pub fn new(engine: Engine) -> io::Result<Self> {
        // Unlike its path, this stays the same file when the command is rebuilt or removed.
        Self::with_executable("/proc/self/exe", engine)
    }

    /// Starts the processes from another executable that calls [`serve_if_worker`].
    pub fn with_executable(executable: impl AsRef<Path>, engine: Engine) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let supervisor = Command::new(executable.as_ref())
            .arg0("kernelsmith")
            .arg(SUPERVISOR)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            // Out of reach of the terminal's Ctrl-C, which would look like a crash.
            .process_group(0)
            .spawn()
            .map(Awaited)?;
        let mut channel = Channel::new(ours);
        channel.send(&engine).map_err(lost)?;
        Ok(Self {
            abilities: channel.receive().map_err(lost)?,
            channel,
            _supervisor: supervisor,
        })
    }

    /// What the engine can do with the LLVM at hand.
    pub fn abilities(&self) -> &Abilities {
        &self.abilities
    }

    /// Whatever LLVM does is an outcome. An error means that the supervisor itself is gone.
    pub fn run(&mut self, request: &Request) -> io::Result<Outcome> {
        self.channel.send(request).map_err(lost)?;
        self.channel.receive().map_err(lost)
    }
}

fn lost(error: io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("lost the process that supervises LLVM: {error}"),
    )
}

/// Returns at once, unless a [`Runner`] started this process. Call it first in `main`.
pub fn serve_if_worker(build: Builder) {
    if env::args_os().nth(1).is_none_or(|role| role != SUPERVISOR) {
        return;
    }
    system::set_name(c"kernelsmith");
    let Err(error) = serve(build);
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    if matches!(
        error.kind(),
        UnexpectedEof | BrokenPipe | ConnectionAborted | ConnectionReset
    ) {
        system::exit(0);
    }
    eprintln!("kernelsmith: can't supervise LLVM: {error}");
    system::exit(2);
}

/// Ends with an error when the runner is gone.
fn serve(build: Builder) -> io::Result<std::convert::Infallible> {
    let mut channel = Channel::new(io::stdin().as_fd().try_clone_to_owned()?.into());
    let (mut supervisor, abilities) = Supervisor::new(build, channel.receive()?)?;
    channel.send(&abilities)?;
    loop {
        let request = channel.receive()?;
        channel.send(&supervisor.run(request, channel.as_fd())?)?;
    }
}
