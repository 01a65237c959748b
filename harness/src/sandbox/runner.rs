//! What a caller runs its programs with.

use std::io;
use std::path::Path;

use kernelsmith_model::{Outcome, Request};

use super::audit::Audit;
use super::helper::Helper;
use super::session::Session;
use super::supervisor::{Abilities, Isolation};
use crate::compiler::LlvmBuild;

/// Compiles and judges programs, one at a time, in other processes. Use one for each core.
pub struct Runner {
    session: Session,
    /// There is one if LLVM compiles many programs in one process.
    audit: Option<Audit>,
}

impl Runner {
    /// Starts the processes from this executable, whose `main` calls
    /// [`serve_if_worker`](crate::serve_if_worker).
    pub fn new(build: &LlvmBuild, isolation: Isolation) -> io::Result<Self> {
        Self::with_executable(Helper::THIS_EXECUTABLE, build, isolation)
    }

    /// Starts the processes from another executable that calls it.
    pub fn with_executable(executable: impl AsRef<Path>, build: &LlvmBuild, isolation: Isolation) -> io::Result<Self> {
        let (executable, build) = (executable.as_ref().to_owned(), build.clone());
        let start = move |isolation| Session::start(&executable, &build, isolation);
        let session = start(isolation)?;
        Ok(Self { audit: session.abilities.persistent.then(|| Audit::new(start)), session })
    }

    /// The same runner, taking its loop's word for every program. That serves to test and to time the loop itself.
    pub fn unaudited(self) -> Self {
        Self { audit: None, ..self }
    }

    /// What it can do with the LLVM at hand.
    pub fn abilities(&self) -> &Abilities {
        &self.session.abilities
    }

    /// Whatever LLVM does is an outcome. An error is trouble with the machine, such as a full disk or a process that
    /// is killed or blocked, or else an [interrupt](crate::interrupt_flag).
    pub fn run(&mut self, request: &Request) -> io::Result<Outcome> {
        match &mut self.audit {
            Some(audit) => audit.run(request, |request| self.session.run(request)),
            None => self.session.run(request),
        }
    }

    /// The same, in a new process for each pipeline.
    pub fn run_fresh(&mut self, request: &Request) -> io::Result<Outcome> {
        match &mut self.audit {
            Some(audit) => audit.run_fresh(request),
            None => self.session.run(request),
        }
    }
}
