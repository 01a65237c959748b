//! The caller's end of one supervisor.

use std::io;
use std::path::Path;
use std::process::Command;

use kernelsmith_model::{Outcome, Request};

use super::helper::{Helper, HelperRole};
use super::supervisor::{Abilities, Isolation};
use crate::compiler::LlvmBuild;

/// Keeps what one module frees at hand for the next, which spares the allocator sorting it. Only small blocks:
/// `realloc` never takes from the cache, so the supervisor fills it to the brim, and every fork pays for that.
const LARGE_MALLOC_CACHE: &str = "glibc.malloc.tcache_count=1000:glibc.malloc.tcache_max=256";

pub(crate) struct Session {
    supervisor: Helper,
    pub abilities: Abilities,
}

impl Session {
    pub(crate) fn start(executable: &Path, build: &LlvmBuild, isolation: Isolation) -> io::Result<Self> {
        let mut command = Command::new(executable);
        build.prepare(&mut command);
        // A fresh process keeps the heap that `llc` would have.
        if build.is_in_process() && isolation.shares_workers() {
            command.env("GLIBC_TUNABLES", LARGE_MALLOC_CACHE);
        }
        let mut supervisor = Helper::start(command, HelperRole::Supervisor)?;
        supervisor.channel.send(&(build, isolation)).map_err(lost)?;
        let started: Result<Abilities, String> = supervisor.channel.receive().map_err(lost)?;
        Ok(Self { abilities: started.map_err(io::Error::other)?, supervisor })
    }

    pub(crate) fn run(&mut self, request: &Request) -> io::Result<Outcome> {
        self.supervisor.channel.send(request).map_err(lost)?;
        self.supervisor.channel.receive().map_err(lost)
    }
}

fn lost(error: io::Error) -> io::Error {
    io::Error::other(format!("lost the process that supervises LLVM: {error}"))
}
