//! The real compilers behind one job's experiments.

use anyhow::Result;
use kernelsmith_harness::{Abilities, Isolation, LlvmBuild, Runner};
use kernelsmith_model::{CoverageLayout, Outcome, Request};
use kernelsmith_triage::Testbed;

pub struct Runners {
    runner: Runner,
    baseline: Option<Runner>,
    is_fast: bool,
}

impl Runners {
    pub fn new(build: &LlvmBuild, baseline: Option<&LlvmBuild>) -> Result<Self> {
        // The baseline's word decides what is reported, so it comes from fresh processes.
        let baseline = baseline.map(|old| Runner::new(old, Isolation::Fresh)).transpose()?;
        Ok(Self { runner: Runner::new(build, Isolation::PERSISTENT)?, baseline, is_fast: build.is_fast() })
    }

    pub fn abilities(&self) -> &Abilities {
        self.runner.abilities()
    }
}

impl Testbed for Runners {
    fn run(&mut self, request: &Request) -> Result<Outcome> {
        Ok(self.runner.run(request)?)
    }

    fn run_fresh(&mut self, request: &Request) -> Result<Outcome> {
        Ok(self.runner.run_fresh(request)?)
    }

    fn run_baseline(&mut self, request: &Request) -> Result<Option<Outcome>> {
        Ok(self.baseline.as_mut().map(|baseline| baseline.run(request)).transpose()?)
    }

    fn is_fast(&self) -> bool {
        self.is_fast
    }

    fn blocks(&self) -> &CoverageLayout {
        &self.abilities().coverage
    }
}
