//! The caller's end of one supervisor.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use kernelsmith_model::{Outcome, Request};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::helper::{Helper, HelperRole};
use super::supervisor::{Abilities, Isolation};
use crate::compiler::LlvmBuild;
use crate::system::{self, Watched};

/// Keeps what one module frees at hand for the next, which spares the allocator sorting it. Only small blocks:
/// `realloc` never takes from the cache, so the supervisor fills it to the brim, and every fork pays for that.
const LARGE_MALLOC_CACHE: &str = "glibc.malloc.tcache_count=1000:glibc.malloc.tcache_max=256";

/// The supervisor gives up on its worker before this.
const PATIENCE: Duration = Duration::from_secs(8);

pub(crate) struct Session {
    supervisor: Helper,
    pub abilities: Abilities,
    /// After the supervisor, so that it goes once that has ended.
    _scratch: Option<TempDir>,
}

impl Session {
    pub(crate) fn start(executable: &Path, build: &LlvmBuild, isolation: Isolation) -> io::Result<Self> {
        let mut command = Command::new(executable);
        build.prepare(&mut command);
        // A fresh process keeps the heap that `llc` would have.
        if build.is_in_process() && isolation.shares_workers() {
            command.env("GLIBC_TUNABLES", LARGE_MALLOC_CACHE);
        }
        // A worker that is killed can't remove its own files.
        let scratch = (!build.is_in_process()).then(system::temporary_folder).transpose()?;
        command.envs(scratch.iter().map(|folder| ("TMPDIR", folder.path())));
        let mut supervisor = Helper::start(command, HelperRole::Supervisor)?;
        Ok(Self { abilities: ask(&mut supervisor, &(build, isolation))?, supervisor, _scratch: scratch })
    }

    pub(crate) fn run(&mut self, request: &Request) -> io::Result<Outcome> {
        ask(&mut self.supervisor, request)
    }
}

fn ask<T: DeserializeOwned>(supervisor: &mut Helper, question: &impl Serialize) -> io::Result<T> {
    let watched = Watched {
        pid: supervisor.pid(),
        name: "the process that supervises LLVM",
        patience: PATIENCE,
        time_limit: None,
    };
    supervisor.channel.send(question).map_err(lost)?;
    supervisor.channel.wait(watched, None)?;
    supervisor.channel.receive::<Result<T, String>>().map_err(lost)?.map_err(io::Error::other)
}

fn lost(error: io::Error) -> io::Error {
    io::Error::other(format!("lost the process that supervises LLVM: {error}"))
}
