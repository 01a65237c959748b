//! Second opinions on a new finding: the stock tools, and a device.

use std::time::Duration;

use anyhow::Result;
use kernelsmith_harness::{Confirmation, Device, Isolation, LlvmBuild, Runner, StockCommand, Tools};
use kernelsmith_model::{Failure, Levels, Request, Verdict};
use kernelsmith_triage::Evidence;

/// The CPU time after which `opt` or `llc` counts as hung on a reduced program.
const STOCK_TIME_LIMIT: Duration = Duration::from_secs(3);

/// Repeats a failure with means that a maintainer has too.
pub trait Confirmer {
    /// How the stock commands fail on the reproducer.
    fn stock_failure(&mut self, evidence: &Evidence) -> Result<Option<Failure>>;

    /// What a device makes of wrong code, if the user asked for one.
    fn on_device(&mut self, evidence: &Evidence) -> Option<Confirmation>;
}

pub struct StockTools {
    tools: Tools,
    device: Option<Device>,
}

impl StockTools {
    pub fn new(tools: Tools, device: Option<Device>) -> Self {
        Self { tools, device }
    }
}

impl Confirmer for StockTools {
    fn stock_failure(&mut self, Evidence { failure, level, reproducer, .. }: &Evidence) -> Result<Option<Failure>> {
        let stock = if failure.verdict() == Verdict::WrongCode {
            let request = Request { levels: Levels::Only(*level), ..Request::ir(reproducer.clone()) };
            Runner::new(&LlvmBuild::from(self.tools.clone()), Isolation::Fresh)?.run(&request)?.failures.pop()
        } else {
            StockCommand::new(reproducer, *level).run(&self.tools, STOCK_TIME_LIMIT)?.failure
        };
        // A refusal of what the O2 passes made is a fatal error to us.
        let is_our_fatal =
            |stock: &Failure| (stock.verdict(), failure.verdict()) == (Verdict::Unsupported, Verdict::Fatal);
        Ok(stock.filter(|stock| stock.verdict().is_bug() || is_our_fatal(stock)))
    }

    fn on_device(&mut self, evidence: &Evidence) -> Option<Confirmation> {
        let device = self.device.as_mut().filter(|_| evidence.failure.wrong_code.is_some())?;
        Some(device.confirm(&evidence.outcome, &evidence.failure))
    }
}
