//! Makes a finding of a reduced program: confirms it, and writes its files.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use kernelsmith_generator::Input;
use kernelsmith_harness::{Device, Engine, Failure, Level, Levels, Outcome, Request, Runner, Stage};
use kernelsmith_harness::{Source, StockCommand, Tools, Verdict, validator_version};

use super::polish::{Edits, polish, without_unused_arguments};
use super::skeleton::{calls_builtins, skeleton};
use super::{Cause, Lab, Target};
use crate::program::{self, Listing};
use crate::render;
use crate::store::{Files, Finding, Witness};

/// CPU time after which `opt` or `llc` counts as hung on a reduced program.
const STOCK_TIME_LIMIT: Duration = Duration::from_secs(3);
/// Tries for trimming the IR of one finding or witness. Most end in the parser, and cost little.
const POLISH_BUDGET: usize = 600;

/// Where a failing program came from.
#[derive(Clone, Default)]
pub struct Origin {
    pub seed: Option<u64>,
    /// The command that gives the program from its seed, if no restriction changed it.
    pub command: Option<String>,
}

/// The executables and the device that findings are confirmed with.
pub struct Confirmer {
    tools: Tools,
    runner: Runner,
    device: Option<Device>,
}

/// A reduced program whose failure a fresh process has repeated.
pub struct Evidence {
    /// As that process saw it.
    pub failure: Failure,
    level: Level,
    outcome: Outcome,
    listing: Listing,
}

impl Confirmer {
    pub fn new(tools: Tools, device: Option<Device>) -> Result<Self> {
        let runner = Runner::new(Engine::Tools(tools.clone()))?;
        Ok(Self { tools, runner, device })
    }

    /// How the stock command fails on `text`.
    fn stock_failure(&mut self, text: &str, level: Level, ours: Verdict) -> Result<Option<Failure>> {
        let failure = if ours == Verdict::WrongCode {
            let request = Request { levels: Levels::Only(level), ..Request::ir(Finding::REDUCED, text) };
            self.runner.run(&request)?.failures.pop()
        } else {
            let command = StockCommand::new(Finding::REDUCED, text, level);
            command.run(&self.tools, STOCK_TIME_LIMIT)?.failure
        };
        // A refusal of what the O2 passes made is a fatal error to us.
        let refusal = |it: &Failure| (it.verdict, ours) == (Verdict::Unsupported, Verdict::Fatal);
        Ok(failure.filter(|it| it.verdict.is_bug() || refusal(it)))
    }
}

impl Evidence {
    /// None unless a fresh process fails as `seen` did.
    pub fn gather(lab: &mut Lab, input: &Input, seen: &Failure) -> Result<Option<Self>> {
        let outcome = lab.run_fresh(Source::Generated(input.to_bytes()))?;
        Ok(Self::new(outcome, Listing::of(input), seen))
    }

    /// Trims the IR as far as a fresh process still fails alike on the text alone.
    pub fn polish(&mut self, lab: &mut Lab, regression: bool) -> Result<()> {
        // A backend developer wants what the backend was given, and no `opt` in the command.
        let optimized = self.outcome.output(Level::O2).and_then(|it| it.optimized.clone());
        if let Some(ir) = optimized.filter(|_| self.level == Level::O2 && !regression) {
            self.try_instead(lab, self.listing.with(ir), Level::O0)?;
        }
        let (edits, budget) = match self.failure.verdict {
            // Without its guard, a builtin could be called outside the range where it is defined.
            Verdict::WrongCode if calls_builtins(&self.listing.ir) => (Edits::Delete, POLISH_BUDGET),
            Verdict::Hang => (Edits::Replace, POLISH_BUDGET / 10),
            _ => (Edits::Replace, POLISH_BUDGET),
        };
        let target = Target { failure: self.failure.clone(), regression };
        let fails = |ir: &str| lab.text_repeats(&self.listing.with(ir.into()).text("", self.level), &target);
        let polished = polish(&self.listing.ir, edits, budget, fails)?;
        self.try_instead(lab, self.listing.with(polished), self.level)?;
        match regression {
            true => Ok(()),
            false => self.try_instead(lab, without_unused_arguments(&self.listing), self.level),
        }
    }

    /// Takes `listing` as the reproducer, if it gives the same signature at `level`.
    fn try_instead(&mut self, lab: &mut Lab, listing: Listing, level: Level) -> Result<()> {
        if listing.ir == self.listing.ir {
            return Ok(());
        }
        let outcome = lab.run_fresh(Request::ir(Finding::REDUCED, listing.text("", level)).source)?;
        let failure = outcome.failure_at(level).filter(|it| it.signature == self.failure.signature);
        if let Some(better) = failure.cloned().and_then(|failure| Self::new(outcome, listing, &failure)) {
            *self = better;
        }
        Ok(())
    }

    /// The instructions that the program is made of.
    pub fn skeleton(&self) -> BTreeSet<String> {
        skeleton(&self.listing.ir)
    }

    fn new(outcome: Outcome, mut listing: Listing, seen: &Failure) -> Option<Self> {
        let again = seen.level.and_then(|level| outcome.failure_at(level));
        let again = again.filter(|it| it.verdict == seen.verdict)?;
        // O0 needs no `opt`, and so makes the better report.
        let mut failures = outcome.failures.iter();
        let first = failures.find(|it| it.signature == again.signature);
        let failure = first.unwrap_or(again).clone();
        if let Some(wrong_code) = &failure.wrong_code {
            listing.launches = vec![wrong_code.mismatch.launch.to_string()];
        }
        failure.level.map(|level| Self { failure, level, outcome, listing })
    }

    /// The reproducer.
    pub fn text(&self) -> String {
        self.listing.text("Reduced", self.level)
    }

    /// The failure of the other level.
    pub fn other_failure(&self) -> Option<&Failure> {
        let mut failures = self.outcome.failures.iter();
        failures.find(|it| it.level != Some(self.level))
    }

    /// The ledger names its file.
    pub fn witness(&self, cause: Cause) -> Witness {
        Witness { file: String::new(), level: self.level, cause }
    }

    /// Runs the stock tools, and gives the finding with the files of its folder.
    pub fn finding(
        &self,
        cause: Cause,
        (original, origin): (&Input, &Origin),
        reduced: &Input,
        lab: &Lab,
        confirmer: &mut Confirmer,
    ) -> Result<(Finding, Files)> {
        let (failure, text) = (&self.failure, self.text());
        let repeated = confirmer.stock_failure(&text, self.level, failure.verdict)?;
        let wrong_code = failure.wrong_code.clone();
        let device = confirmer.device.as_mut().filter(|_| wrong_code.is_some());
        let regenerate = origin.command.as_deref();
        let finding = Finding {
            id: cause.slug(),
            title: cause.title(),
            verdict: failure.verdict,
            signature: failure.signature.clone(),
            level: self.level,
            stage: failure.stage.unwrap_or(Stage::Backend),
            cause,
            seed: origin.seed,
            regenerate: regenerate.unwrap_or("kernelsmith gen --input input.bin").into(),
            instructions: self.outcome.instructions,
            other_level: (self.other_failure().map_or("ok", |it| &it.signature)).into(),
            llvm: lab.abilities().llvm_version.clone(),
            linked: lab.is_linked(),
            validator: validator_version(),
            command: StockCommand::new(Finding::REDUCED, &text, self.level).to_string(),
            stock_repeats: repeated.is_some(),
            stock_signature: repeated.map(|it| it.signature),
            output: explanation(failure),
            stack: failure.stack.clone(),
            mismatch: wrong_code.as_ref().map(|it| it.mismatch.clone()),
            disassembly: wrong_code.map(|it| it.disassembly),
            device: device.map(|device| device.confirm(&self.outcome, failure)),
            witnesses: Vec::new(),
            retests: Vec::new(),
        };
        let unreduced = Listing::of(original).text("Before reduction", self.level);
        let files = [
            ("input.bin", original.to_bytes()),
            ("original.ll", unreduced.into_bytes()),
            ("original.bc", program::bitcode(original)),
            ("reduced.bin", reduced.to_bytes()),
            (Finding::REDUCED, text.into_bytes()),
            ("test.ll", render::lit_test(&finding, &self.listing).into_bytes()),
        ];
        Ok((finding, files.map(|(name, bytes)| (name.into(), bytes)).into()))
    }
}

/// A failure's message, or for wrong code the input with the expected and the actual value.
pub fn explanation(failure: &Failure) -> String {
    let Some(wrong_code) = &failure.wrong_code else {
        return failure.message.clone();
    };
    let mismatch = &wrong_code.mismatch;
    let mut lines = vec![failure.cause().to_owned()];
    let launch = mismatch.launch.to_string();
    let (sizes, arguments) = launch.split_once(" args=").unwrap_or((&launch, ""));
    lines.push(format!("launch:   {sizes}"));
    for (index, argument) in arguments.split_terminator(',').enumerate() {
        lines.push(format!("input {index}:  {argument}"));
    }
    lines.push("          (bytes in memory order)".into());
    if let Some(it) = &mismatch.difference {
        lines.push(format!("output:   argument {}, at byte {}", it.argument, it.offset));
        lines.push(format!("expected: {}", it.expected));
        lines.push(format!("actual:   {}", it.actual));
    }
    lines.join("\n")
}
