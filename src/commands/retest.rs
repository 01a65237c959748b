//! `kernelsmith retest`

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use kernelsmith_harness::{Isolation, Runner};
use kernelsmith_model::{Level, Levels, Outcome, Request, Skip, SkipReason, Verdict};
use serde_json::json;

use super::options::CompilerOptions;
use super::status::Status;
use super::{folders, verdicts};
use crate::campaign::Ledger;
use crate::store::{self, Finding, Folder, Standing, Writer};
use crate::{files, report};

#[derive(Args)]
pub struct Retest {
    /// A campaign folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    compiler: CompilerOptions,
}

impl Retest {
    pub fn run(self) -> Result<Status> {
        let folder = Writer::open(&self.folder)?;
        let build = self.compiler.build()?;
        let (mut ledger, mut runner) = (Ledger::read(&folder)?, Runner::new(&build, Isolation::Fresh)?);
        let llvm = build.version();
        let mut totals = BTreeMap::<Standing, usize>::new();
        for finding in ledger.findings().to_vec() {
            let (id, (standing, detail)) = (&finding.id, retest(&folder, &finding, &mut runner)?);
            let line = match (self.json, detail.as_str()) {
                (true, _) => json!({ "id": id, "llvm": llvm, "standing": standing, "detail": detail }).to_string(),
                (false, "") => format!("{standing:11}  {id}"),
                (false, _) => format!("{standing:11}  {id}: {detail}"),
            };
            ledger.update(&folder, id, |finding| {
                finding.record(store::Retest { llvm: llvm.clone(), linked: build.place().is_none(), standing, detail });
                Ok(())
            })?;
            *totals.entry(standing).or_default() += 1;
            writeln!(io::stdout(), "{line}")?;
        }
        folders::write_report(&folder)?;
        let counts = totals.iter().map(|(standing, count)| format!("; {standing}: {count}"));
        let counts: String = counts.collect();
        eprintln!("{} findings on LLVM {llvm}{counts}", ledger.findings().len());
        Ok(match totals.keys().next() {
            Some(Standing::StillFails | Standing::Changed) => Status::Bug,
            _ if totals.contains_key(&Standing::Unreadable) => Status::Trouble,
            _ => Status::NoBug,
        })
    }
}

/// A finding is fixed only if its witnesses are too.
fn retest(folder: &Folder, finding: &Finding, runner: &mut Runner) -> Result<(Standing, String)> {
    let mut run = |file: &str, level: Level| -> Result<Outcome> {
        match files::read_ir(&folder.file_of(finding, file)) {
            Ok(module) => Ok(runner.run(&Request { levels: Levels::Only(level), ..Request::ir(module) })?),
            Err(error) => Ok(verdicts::unreadable(&error)),
        }
    };
    let (standing, detail) = judge(finding, &run(Finding::REDUCED, finding.level)?);
    if standing == Standing::Fixed {
        for witness in &finding.witnesses {
            let outcome = run(&witness.file, witness.level)?;
            if let Some(bug) = outcome.failure().filter(|it| it.verdict().is_bug()) {
                let detail = format!("passes, but {} gives {}", witness.file, bug.signature);
                return Ok((Standing::Changed, detail));
            }
        }
    }
    Ok((standing, detail))
}

fn judge(finding: &Finding, outcome: &Outcome) -> (Standing, String) {
    let Some(failure) = outcome.failure() else {
        let needed = |skip: &&Skip| match finding.verdict {
            Verdict::WrongCode => true,
            Verdict::Invalid => skip.reason == SkipReason::NotValidated,
            _ => false,
        };
        return match outcome.skip().filter(needed).map(report::skip_note) {
            Some(why) => (Standing::NotJudged, why),
            None => (Standing::Fixed, String::new()),
        };
    };
    let signature = &failure.signature;
    let first_line = failure.message.lines().next().unwrap_or_default();
    match failure.verdict() {
        _ if *signature == finding.signature || finding.stock_signature.as_ref() == Some(signature) => {
            (Standing::StillFails, String::new())
        }
        Verdict::BadInput => (Standing::Unreadable, first_line.into()),
        Verdict::OurFault => (Standing::NotJudged, signature.to_string()),
        Verdict::Unsupported => (Standing::Refused, format!("{signature:#}")),
        _ => (Standing::Changed, signature.to_string()),
    }
}
