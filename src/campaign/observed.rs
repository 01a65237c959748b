//! The testbed of a campaign's triage.

use anyhow::Result;
use kernelsmith_model::{CoverageLayout, Outcome, Request, Subject};
use kernelsmith_triage::Testbed;

use super::state::{Campaign, Stopped};

/// A testbed whose experiments the campaign counts, learns coverage from, and can stop.
pub struct Observed<'a, 'c> {
    pub campaign: &'a Campaign<'c>,
    pub testbed: &'a mut dyn Testbed,
    /// Whether experiments on IR count too. For steps they come last and only once, and must not be cut short.
    pub counts_ir: bool,
}

impl<'a, 'c> Observed<'a, 'c> {
    pub fn new(campaign: &'a Campaign<'c>, testbed: &'a mut dyn Testbed) -> Self {
        Self { campaign, testbed, counts_ir: false }
    }
}

impl Testbed for Observed<'_, '_> {
    fn run(&mut self, request: &Request) -> Result<Outcome> {
        let outcome = self.testbed.run(request)?;
        match &request.subject {
            Subject::Generated(input) => self.campaign.record_experiment(Some(input), &outcome)?,
            _ if self.counts_ir => self.campaign.record_experiment(None, &outcome)?,
            _ => return Ok(outcome),
        }
        if self.campaign.is_stopping() { Err(Stopped.into()) } else { Ok(outcome) }
    }

    fn run_fresh(&mut self, request: &Request) -> Result<Outcome> {
        self.testbed.run_fresh(request)
    }

    fn run_baseline(&mut self, request: &Request) -> Result<Option<Outcome>> {
        self.testbed.run_baseline(request)
    }

    fn is_fast(&self) -> bool {
        self.testbed.is_fast()
    }

    fn blocks(&self) -> &CoverageLayout {
        self.testbed.blocks()
    }

    fn has_budget(&self) -> bool {
        self.campaign.has_budget()
    }
}
