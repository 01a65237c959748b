//! The real compilers behind one job's experiments.

use anyhow::Result;
use kernelsmith_harness::{Abilities, Isolation, LlvmBuild, Runner};
use kernelsmith_model::{Outcome, Request};
use kernelsmith_triage::Testbed;

pub struct Runners {
    quick: Runner,
    /// Executables need none, since each of their runs is fresh.
    fresh: Option<Runner>,
    baseline: Option<Runner>,
    is_fast: bool,
}

impl Runners {
    pub fn new(build: &LlvmBuild, baseline: Option<&LlvmBuild>) -> Result<Self> {
        let fresh = |build| Runner::new(build, Isolation::Fresh);
        Ok(Self {
            quick: Runner::new(build, Isolation::PERSISTENT)?,
            fresh: build.is_in_process().then(|| fresh(build)).transpose()?,
            baseline: baseline.map(fresh).transpose()?,
            is_fast: *build == LlvmBuild::Linked,
        })
    }

    pub fn abilities(&self) -> &Abilities {
        self.quick.abilities()
    }
}

impl Testbed for Runners {
    fn run(&mut self, request: &Request) -> Result<Outcome> {
        Ok(self.quick.run(request)?)
    }

    fn run_fresh(&mut self, request: &Request) -> Result<Outcome> {
        Ok(self.fresh.as_mut().unwrap_or(&mut self.quick).run(request)?)
    }

    fn run_baseline(&mut self, request: &Request) -> Result<Option<Outcome>> {
        Ok(self.baseline.as_mut().map(|baseline| baseline.run(request)).transpose()?)
    }

    fn is_fast(&self) -> bool {
        self.is_fast
    }
}
