//! Makes a finding or a witness of a confirmed failure, with all its files.

use std::collections::BTreeMap;

use anyhow::Result;
use inkwell::context::Context;
use kernelsmith_generator::Input;
use kernelsmith_harness::{StockCommand, validator_version};
use kernelsmith_model::{IrFile, Level, Signature, Stage};
use kernelsmith_triage::{Cause, Confirmed, Evidence, Findings, PendingFailure, Sighting, Suspect};

use super::confirm::{Confirmer, Stock, repeats};
use super::ledger::Place;
use super::state::Campaign;
use super::supply::Origin;
use crate::report::Description;
use crate::store::{Build, Files, Finding, Novelty, OtherLevel, UserModule, Witness, now};
use crate::{program, report};

/// The program that failed, before any reduction.
pub enum Original<'a> {
    Steps(&'a Input, &'a Origin),
    /// With the file that was compiled, which LLVM may print in another order.
    Module(&'a UserModule, IrFile),
}

/// Files the failure of one program in a campaign's ledger.
pub struct Filing<'a, 'c> {
    pub campaign: &'a Campaign<'c>,
    pub confirmer: &'a mut dyn Confirmer,
    pub original: &'a Original<'a>,
    /// The build on which a campaign of `--known` met this failure, if one did and left it untriaged.
    pub known_from: Option<Build>,
}

impl Findings for Filing<'_, '_> {
    fn recognise(&mut self, sighting: &Sighting) -> Option<String> {
        self.campaign.ledger().recognise(sighting, false)
    }

    fn file(&mut self, confirmed: Confirmed) -> Result<String> {
        // The stock tools take a while, so the ledger is asked again once they have run.
        let is_new = self.campaign.ledger().place(&confirmed.cause) == Place::NewFinding;
        let finding = is_new.then(|| self.finding(&confirmed)).transpose()?;
        let (folder, mut ledger) = (self.campaign.folder, self.campaign.ledger());
        match ledger.place(&confirmed.cause) {
            Place::NewFinding => {
                let finding = finding.expect("findings are only ever added");
                let (title, files) = (finding.title.clone(), self.files(&finding, &confirmed));
                let id = ledger.add(folder, finding, files)?;
                drop(ledger);
                if self.known_from.is_none() {
                    self.campaign.note_new(&id);
                }
                self.campaign.progress.say(&format!("found {title}"));
                Ok(id)
            }
            Place::Witness(id) => {
                let Confirmed { cause, evidence: Evidence { failure, level, reproducer, .. }, .. } = confirmed;
                let text = report::ll_file(&reproducer, "Reduced", level);
                let build = Some(self.campaign.build.clone());
                let title = Some(report::describe(&reproducer, &failure).title);
                ledger.add_witness(folder, &id, Witness { file: String::new(), title, level, cause, build }, &text)?;
                Ok(id)
            }
            Place::Known(id) => Ok(id),
        }
    }

    fn postpone(&mut self, PendingFailure { input, signature }: PendingFailure) {
        let mut pending = self.campaign.pending(&input, signature);
        // On the same code, the earlier campaign would have met it too if it had had the time.
        if self.known_from.as_ref().is_some_and(|build| build.has_code_of(&self.campaign.build)) {
            pending.novelty = Novelty::Known;
        }
        self.campaign.backlog().postpone(pending);
    }
}

impl Finding {
    /// The finding that `evidence` from `build` makes, wherever its program came from.
    pub(super) fn of(cause: &Cause, evidence: &Evidence, build: &Build, confirmer: &mut dyn Confirmer) -> Result<Self> {
        let Evidence { failure, level, reproducer, outcome, .. } = evidence;
        let Description { title, summary, output } = report::describe(reproducer, failure);
        let (stock_repeats, stock_signature) = match confirmer.stock_result(evidence)? {
            Stock::NotRun => (None, None),
            Stock::Passes => (Some(false), None),
            Stock::Fails(stock) => (Some(repeats(&stock, failure)), Some(stock.signature)),
        };
        let source = confirmer.source(evidence, stock_signature.as_ref())?;
        let wrong_code = failure.wrong_code.as_ref();
        let other_level = evidence.other_failure().map(|other| OtherLevel::Fails(other.signature.clone()));
        let is_refused_after_o2 = *level == Level::O2 && matches!(failure.signature, Signature::RefusedAfterO2(_));
        Ok(Finding {
            id: cause.slug(),
            former_id: None,
            title,
            summary: Some(summary),
            rank: None,
            verdict: failure.verdict(),
            signature: failure.signature.clone(),
            level: *level,
            stage: failure.stage.unwrap_or(Stage::Backend),
            cause: cause.clone(),
            seed: None,
            from: Vec::new(),
            regenerate: String::new(),
            instructions: outcome.instructions,
            other_level: other_level.unwrap_or(OtherLevel::Passes),
            build: build.clone(),
            baseline: None,
            validator: validator_version(),
            command: StockCommand::new(reproducer, *level).up_to(failure).to_string(),
            stock_repeats,
            stock_signature,
            source,
            output,
            optimized_ir: outcome.output(*level).and_then(|it| it.optimized.clone()).filter(|_| is_refused_after_o2),
            stack: failure.stack.clone(),
            suspects: confirmer.breaking_pass(evidence)?.into_iter().collect(),
            suspect_lines: BTreeMap::new(),
            hits: 1,
            mismatch: wrong_code.map(|wrong_code| wrong_code.mismatch.clone()),
            disassembly: wrong_code.map(|wrong_code| wrong_code.disassembly.clone()),
            device: confirmer.on_device(evidence),
            witnesses: Vec::new(),
            retests: Vec::new(),
            state: Default::default(),
            split_from: None,
            time: now(),
            follows_fix: false,
            returns: Vec::new(),
            announced_returns: None,
            checksums: BTreeMap::new(),
            accepted_edits: BTreeMap::new(),
        })
    }
}

impl Filing<'_, '_> {
    fn finding(&mut self, Confirmed { cause, evidence, baseline_passes, suspects, .. }: &Confirmed) -> Result<Finding> {
        let finding = Finding::of(cause, evidence, &self.campaign.build, self.confirmer)?;
        let with_line = |it: &Suspect| Some((it.function.clone(), self.campaign.line_of(it.block?)?));
        let finding = match self.original {
            Original::Steps(_, origin) => Finding { seed: origin.seed, regenerate: self.regenerate(origin), ..finding },
            Original::Module(module, _) => Finding { from: vec![module.source.clone()], ..finding },
        };
        Ok(Finding {
            suspects: finding.suspects.into_iter().chain(suspects.iter().map(|it| it.function.clone())).collect(),
            suspect_lines: suspects.iter().filter_map(with_line).collect(),
            baseline: self.campaign.baseline.clone().filter(|_| *baseline_passes),
            follows_fix: self.campaign.ledger().has_fixed(cause),
            ..finding
        })
    }

    /// The command that writes the program again.
    fn regenerate(&self, origin: &Origin) -> String {
        let command = origin.command.as_deref().unwrap_or("kernelsmith gen --input input.bin");
        self.campaign.gen_argument.as_ref().map_or(command.into(), |build| format!("{command} {build}"))
    }

    fn files(&self, finding: &Finding, Confirmed { evidence, minimal, .. }: &Confirmed) -> Files {
        let [input, original_text, original_bitcode, reduced_input] = Finding::ORIGINALS;
        let unreduced = |reproducer: &_| report::ll_file(reproducer, "Before reduction", evidence.level).into();
        let mut files = match *self.original {
            Original::Steps(steps, _) => {
                let context = Context::create();
                let case = program::variant(steps, 0, &self.campaign.dialect, &context);
                let text = unreduced(&case.reproducer());
                vec![(input, steps.to_bytes()), (original_text, text), (original_bitcode, program::bitcode(&case))]
            }
            Original::Module(module, _) => vec![(original_text, unreduced(&module.reproducer))],
        };
        files.extend(minimal.map(|minimal| (reduced_input, minimal.to_bytes())));
        files.extend([
            (Finding::REDUCED, report::ll_file(&evidence.reproducer, "Reduced", evidence.level).into()),
            (Finding::TEST, report::lit_test(finding, &evidence.reproducer, evidence.assembly.as_deref()).into()),
        ]);
        files.into_iter().map(|(name, bytes)| (name.into(), bytes)).collect()
    }
}
