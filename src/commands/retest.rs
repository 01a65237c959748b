//! `kernelsmith retest`

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use kernelsmith_harness::{Level, Levels, Outcome, Request, Runner, Verdict};
use serde_json::json;

use super::{folders, verdicts};
use crate::Status;
use crate::options::CompilerOptions;
use crate::store::{self, Finding, Folder, Ledger, Standing, Writer};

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
        let (mut ledger, mut runner) = (Ledger::read(&folder)?, self.compiler.fresh_runner()?);
        let llvm = runner.abilities().llvm_version.clone();
        let mut totals = BTreeMap::<Standing, usize>::new();
        for finding in ledger.findings().to_vec() {
            let (id, (standing, detail)) = (&finding.id, retest(&folder, &finding, &mut runner)?);
            let line = match (self.json, detail.as_str()) {
                (true, _) => json!({ "id": id, "llvm": llvm, "standing": standing, "detail": detail }).to_string(),
                (false, "") => format!("{standing:11}  {id}"),
                (false, _) => format!("{standing:11}  {id}: {detail}"),
            };
            ledger.update(&folder, id, |finding| {
                finding.record(store::Retest {
                    llvm: llvm.clone(),
                    linked: self.compiler.llc.is_none(),
                    standing,
                    detail,
                });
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
        let request = Request { levels: Levels::Only(level), ..Request::ir(file, folder.read_text(finding, file)?) };
        Ok(runner.run(&request)?)
    };
    let (standing, detail) = judge(finding, &run(Finding::REDUCED, finding.level)?);
    if standing == Standing::Fixed {
        for witness in &finding.witnesses {
            let outcome = run(&witness.file, witness.level)?;
            if let Some(bug) = outcome.failure().filter(|it| it.verdict.is_bug()) {
                let detail = format!("passes, but {} gives {}", witness.file, bug.signature);
                return Ok((Standing::Changed, detail));
            }
        }
    }
    Ok((standing, detail))
}

fn judge(finding: &Finding, outcome: &Outcome) -> (Standing, String) {
    let Some(failure) = outcome.failure() else {
        let needed = |output: &&kernelsmith_harness::Output| match finding.verdict {
            Verdict::WrongCode => true,
            Verdict::Invalid => output.not_validated.is_some(),
            _ => false,
        };
        return match outcome.outputs.iter().filter(needed).find_map(verdicts::skipped) {
            Some(why) => (Standing::NotJudged, why),
            None => (Standing::Fixed, String::new()),
        };
    };
    let signature = &failure.signature;
    let first_line = failure.message.lines().next().unwrap_or_default();
    match failure.verdict {
        _ if *signature == finding.signature || finding.stock_signature.as_ref() == Some(signature) => {
            (Standing::StillFails, String::new())
        }
        Verdict::BadInput => (Standing::Unreadable, first_line.into()),
        Verdict::OurFault => (Standing::NotJudged, signature.clone()),
        Verdict::Unsupported => (Standing::Refused, failure.cause().into()),
        _ => (Standing::Changed, signature.clone()),
    }
}
