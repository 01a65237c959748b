//! The caller's end of a supervisor.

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

/// Compiles and judges programs, one at a time, in other processes. Use one for each core.
pub struct Runner {
    supervisor: Helper,
    abilities: Abilities,
}

impl Runner {
    /// Starts the processes from this executable, whose `main` calls
    /// [`serve_if_worker`](crate::serve_if_worker).
    pub fn new(build: &LlvmBuild, isolation: Isolation) -> io::Result<Self> {
        Self::with_executable(Helper::THIS_EXECUTABLE, build, isolation)
    }

    /// Starts the processes from another executable that calls it.
    pub fn with_executable(executable: impl AsRef<Path>, build: &LlvmBuild, isolation: Isolation) -> io::Result<Self> {
        let mut command = Command::new(executable.as_ref());
        // A fresh process keeps the heap that `llc` would have.
        if build.is_in_process() && isolation != Isolation::Fresh {
            command.env("GLIBC_TUNABLES", LARGE_MALLOC_CACHE);
        }
        let mut supervisor = Helper::start(command, HelperRole::Supervisor)?;
        supervisor.channel.send(&(build, isolation)).map_err(lost)?;
        Ok(Self { abilities: supervisor.channel.receive().map_err(lost)?, supervisor })
    }

    /// What it can do with the LLVM at hand.
    pub fn abilities(&self) -> &Abilities {
        &self.abilities
    }

    /// Whatever LLVM does is an outcome. An error means that the supervisor itself is gone.
    pub fn run(&mut self, request: &Request) -> io::Result<Outcome> {
        self.supervisor.channel.send(request).map_err(lost)?;
        self.supervisor.channel.receive().map_err(lost)
    }
}

fn lost(error: io::Error) -> io::Error {
    io::Error::other(format!("lost the process that supervises LLVM: {error}"))
}
