//! Second opinions on a new finding: the stock tools, clang, and a device.

use std::io;
use std::time::Duration;

use anyhow::Result;
use kernelsmith_harness::{Confirmation, Device, Isolation, LlvmBuild, Runner, StockCommand, Tools};
use kernelsmith_model::{Failure, Guarantees, Level, Reproducer, Request, Signature, Stage, Verdict};
use kernelsmith_triage::{Evidence, Likeness, Naming};

use crate::source::{self, NoSource, Source};

/// The CPU time after which `opt` or `llc` counts as hung on a reduced program.
const STOCK_TIME_LIMIT: Duration = Duration::from_secs(3);

/// Repeats a failure with means that a maintainer has too.
pub trait Confirmer {
    /// What the stock commands make of the reproducer.
    fn stock_result(&mut self, evidence: &Evidence) -> Result<Stock>;

    /// OpenCL C that clang fails on in the same way. `stock` is what the stock commands called the failure.
    fn source(&mut self, _evidence: &Evidence, _stock: Option<&Signature>) -> Result<Option<Source>> {
        Ok(None)
    }

    /// If the O2 passes break the IR, the first that does.
    fn breaking_pass(&mut self, _evidence: &Evidence) -> Result<Option<String>> {
        Ok(None)
    }

    /// What a device makes of wrong code, if the user asked for one.
    fn on_device(&mut self, evidence: &Evidence) -> Option<Confirmation>;
}

/// What the stock commands make of a reproducer.
pub enum Stock {
    /// The build has no tools, or none that match the code under test.
    NotRun,
    Passes,
    Fails(Box<Failure>),
}

/// Whether the stock tools' failure is ours, as far as their name for it tells.
pub fn repeats(stock: &Failure, ours: &Failure) -> bool {
    let [stock_name, our_name] = [stock, ours].map(|it| Naming { signature: &it.signature, stack: &it.stack });
    // They can't know that an error is a refusal of what the O2 passes made.
    let same_error = ours.verdict() == Verdict::Fatal
        && (stock.verdict(), stock.signature.message()) == (ours.verdict(), ours.signature.message());
    same_error || matches!(our_name.likeness(stock_name), Likeness::Same | Likeness::Incomparable)
}

pub struct StockTools<'a> {
    pub build: &'a LlvmBuild,
    pub device: Option<Device>,
}

impl Confirmer for StockTools<'_> {
    fn stock_result(&mut self, evidence: &Evidence) -> Result<Stock> {
        stock_result(self.build, &evidence.reproducer, evidence.level, &evidence.failure.signature)
    }

    fn source(&mut self, evidence: &Evidence, stock: Option<&Signature>) -> Result<Option<Source>> {
        let Some(tools) = self.build.tools().ok().filter(|tools| tools.clang().is_file()) else { return Ok(None) };
        match source::find(&tools, &evidence.reproducer, &evidence.failure, stock) {
            Err(NoSource::Machine(error)) if error.kind() == io::ErrorKind::Interrupted => Err(error.into()),
            // A clang that can't run costs the finding only its source.
            found => Ok(found.ok()),
        }
    }

    fn breaking_pass(&mut self, Evidence { failure, level, reproducer, .. }: &Evidence) -> Result<Option<String>> {
        let is_broken = matches!(failure.signature, Signature::BrokenIr(_)) && failure.stage == Some(Stage::Passes);
        let Some(tools) = is_broken.then(|| self.build.tools().ok()).flatten() else { return Ok(None) };
        Ok(StockCommand::new(reproducer, *level).breaking_pass(&tools, STOCK_TIME_LIMIT)?)
    }

    fn on_device(&mut self, evidence: &Evidence) -> Option<Confirmation> {
        let device = self.device.as_mut().filter(|_| evidence.failure.wrong_code.is_some())?;
        Some(device.confirm(&evidence.outcome, &evidence.failure))
    }
}

/// Runs the tools of `build` on a reproducer to which we gave the signature `ours`.
pub fn stock_result(build: &LlvmBuild, reproducer: &Reproducer, level: Level, ours: &Signature) -> Result<Stock> {
    let Ok(tools) = build.tools() else {
        return Ok(Stock::NotRun);
    };
    let failure = stock_failure(&tools, reproducer, level, ours);
    // They may have been rebuilt while they ran.
    if build.tools().is_err() {
        return Ok(Stock::NotRun);
    }
    let failure = failure?.filter(|stock| stock.verdict().is_bug());
    Ok(failure.map_or(Stock::Passes, |failure| Stock::Fails(failure.into())))
}

fn stock_failure(tools: &Tools, reproducer: &Reproducer, level: Level, ours: &Signature) -> Result<Option<Failure>> {
    if !ours.verdict().needs_comparison() {
        return Ok(StockCommand::new(reproducer, level).run(tools, STOCK_TIME_LIMIT)?.failure);
    }
    let request = Request { guarantees: Guarantees::to_see(ours), ..Request::reproducer(reproducer.clone(), level) };
    Ok(Runner::new(&LlvmBuild::from(tools.clone()), Isolation::Fresh)?.run(&request)?.failures.pop())
}
