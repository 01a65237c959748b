//! `kernelsmith report` and `kernelsmith merge`, and what other commands do to whole folders.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::status::Status;
use crate::campaign::Ledger;
use crate::store::{Build, Finding, Folder, Writer};
use crate::{files, report};
use kernelsmith_triage::Restrictions;

pub const REPORT: &str = "report.html";

#[derive(Args)]
pub struct Report {
    /// A campaign folder; its campaign may be running
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

#[derive(Args)]
pub struct Merge {
    /// Campaign folders, which are only read
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// A new folder, or a campaign to add to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

impl Report {
    pub fn run(self) -> Result<Status> {
        let folder = Folder::open(&self.folder)?;
        write_report(&folder)?;
        conclude(&folder)
    }
}

impl Merge {
    pub fn run(self) -> Result<Status> {
        let others = self.folders.iter().map(|path| Folder::open(path));
        let others = others.collect::<Result<Vec<_>>>()?;
        let folder = Writer::create(&self.output)?;
        let (mut stats, mut coverage) = (folder.stats()?, folder.coverage()?);
        for other in &others {
            carry_over(&folder, other, None)?;
            // Synced folders and archives often lose empty ones.
            if other.corpus().is_dir() {
                for path in files::files_under(&other.corpus(), |_| true)? {
                    folder.add_to_corpus(&files::read_input(&path)?.to_bytes())?;
                }
            }
            if !coverage.absorb(other.coverage()?) {
                eprintln!("note: the coverage of {} is of another build, and is left out", other.root().display());
            }
            stats.absorb(other.stats()?)?;
            (stats.blocks_reached, stats.blocks) = (coverage.reached(), coverage.blocks());
            (stats.findings, stats.restrictions) = (folder.findings()?.len(), folder.rules()?.len());
            stats.mark_time();
        }
        folder.save_coverage(&coverage)?;
        folder.save_stats(&stats)?;
        write_report(&folder)?;
        conclude(&folder)
    }
}

/// Copies the findings and restrictions of `other` into `folder`, one finding for each cause.
/// What is fixed, for a campaign on `fuzzed` if there is one, is left out.
pub fn carry_over(folder: &Writer, other: &Folder, fuzzed: Option<&Build>) -> Result<()> {
    let mut rules = other.rules_for(fuzzed)?;
    let ids = Ledger::read(folder, fuzzed)?.absorb(folder, other)?;
    // The others come from `--baseline`, and say nothing about any other campaign.
    rules.retain_mut(|rule| ids.get(&rule.finding).map(|id| rule.finding.clone_from(id)).is_some());
    folder.save_rules(Restrictions::from_iter(folder.rules_for(fuzzed)?.into_iter().chain(rules)).rules())
}

/// Needs no lock: the page is made from the other files, and nothing reads it.
pub fn write_report(folder: &Folder) -> Result<()> {
    let path = folder.root().join(REPORT);
    let page = report::campaign_report(folder)?;
    fs::write(&path, page).with_context(|| format!("cannot write {}", path.display()))
}

/// A table of findings, wrong code first.
pub fn list(findings: &[Finding]) -> Result<()> {
    let mut findings: Vec<&Finding> = findings.iter().collect();
    findings.sort_by_key(|finding| (Reverse(finding.verdict), &finding.id));
    let Some(width) = findings.iter().map(|it| it.id.len().max("FINDING".len())).max() else {
        return Ok(());
    };
    let versions: Vec<String> = findings.iter().map(|finding| report::versions(finding)).collect();
    let versions_width = versions.iter().map(|text| text.chars().count()).fold("VERSIONS".len(), usize::max);
    let mut out = io::stdout();
    writeln!(out, "{:width$}  LEVEL  SIZE  {:versions_width$}  SIGNATURE", "FINDING", "VERSIONS")?;
    for (it, versions) in findings.iter().zip(versions) {
        let (id, level, size) = (&it.id, it.level, it.instructions);
        writeln!(out, "{id:width$}  {level:5}  {size:4}  {versions:versions_width$}  {}", it.signature)?;
    }
    Ok(writeln!(out)?)
}

fn conclude(folder: &Folder) -> Result<Status> {
    let (findings, report) = (folder.findings()?, folder.root().join(REPORT));
    list(&findings)?;
    writeln!(io::stdout(), "{} findings: {}", findings.len(), report.display())?;
    Ok(Status::NoBug)
}
