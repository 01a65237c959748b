//! `kernelsmith report` and `kernelsmith merge`, and what other commands do to whole folders.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::status::Status;
use crate::campaign::{carry_over, has_own_report};
use crate::files;
use crate::report::{self, Entry, WorkList};
use crate::store::{Finding, Folder, StoredRank, Writer};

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
        // A running campaign stores the ranks itself when it ends.
        let list = match folder.try_writer()? {
            Some(writer) => write_report(&writer)?,
            None => write_lists(&folder)?,
        };
        conclude(&folder, &list)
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
                    match files::is_ir_file(&path) {
                        true => folder.add_mutant_to_corpus(&files::read_source(&path)?)?,
                        false => folder.add_to_corpus(&files::read_input(&path)?.to_bytes())?,
                    }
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
        conclude(&folder, &write_report(&folder)?)
    }
}

/// Says so if a change to the finding has not reached its report.
pub fn note_edited_report(folder: &Folder, finding: &Finding) {
    if !has_own_report(folder, finding) {
        eprintln!("note: {} has been edited, and is left as it is", folder.file_of(finding, Finding::REPORT).display());
    }
}

/// Ranks the findings, writes the page and the checklist, and stores each rank that has changed.
pub fn write_report(folder: &Writer) -> Result<WorkList> {
    let list = write_lists(folder)?;
    for (finding, rank) in list.findings() {
        let is_stale = match &finding.rank {
            Some(StoredRank::Ours(stored)) => *stored != rank,
            Some(StoredRank::Foreign(_)) => false,
            None => true,
        };
        if is_stale {
            folder.save_finding(&Finding { rank: Some(StoredRank::Ours(rank)), ..finding.clone() })?;
        }
    }
    Ok(list)
}

fn write_lists(folder: &Folder) -> Result<WorkList> {
    let list = WorkList::new(folder.findings()?);
    folder.save_page(&report::campaign_report(folder, &list)?)?;
    folder.save_checklist(list.checklist().map(report::checklist).as_deref())?;
    Ok(list)
}

pub fn print_entries<'a>(folder: &Folder, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
    for entry in entries {
        writeln!(io::stdout(), "{}\n", report::list_entry(folder, entry))?;
    }
    Ok(())
}

fn conclude(folder: &Folder, list: &WorkList) -> Result<Status> {
    print_entries(folder, &list.entries)?;
    writeln!(io::stdout(), "{} findings: {}", list.findings().count(), folder.page().display())?;
    Ok(Status::NoBug)
}
