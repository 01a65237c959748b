//! `kernelsmith report` and `kernelsmith merge`, and what other commands do to whole folders.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::status::Status;
use crate::campaign::{carry_over, has_own_report};
use crate::store::{Finding, Folder, Writer};
use crate::{files, report};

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
        let (mut stats, mut runs, mut coverage) = (folder.stats()?, folder.runs()?, folder.coverage()?);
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
            if !runs.absorb(other.runs()?) {
                let path = other.root().display();
                eprintln!("note: {path} has totals that overlap others in part, and only the larger ones are counted");
            }
            stats.absorb(other.stats()?);
            (stats.counts, stats.pending) = (runs.total()?, folder.pending()?.waiting.len());
            (stats.blocks_reached, stats.blocks) = (coverage.reached(), coverage.blocks());
            (stats.findings, stats.restrictions) = (folder.findings()?.len(), folder.rules()?.len());
            stats.mark_time();
        }
        folder.save_coverage(&coverage)?;
        folder.save_runs(&runs)?;
        folder.save_stats(&stats)?;
        write_report(&folder)?;
        conclude(&folder)
    }
}

/// Says so if a change to the finding has not reached its report.
pub fn note_edited_report(folder: &Folder, finding: &Finding) {
    if !has_own_report(folder, finding) {
        eprintln!("note: {} has been edited, and is left as it is", folder.file_of(finding, Finding::REPORT).display());
    }
}

pub fn write_report(folder: &Folder) -> Result<()> {
    folder.save_page(&report::campaign_report(folder)?)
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
    let (findings, report) = (folder.findings()?, folder.page());
    list(&findings)?;
    writeln!(io::stdout(), "{} findings: {}", findings.len(), report.display())?;
    Ok(Status::NoBug)
}
