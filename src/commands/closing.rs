//! What `fuzz` prints when it ends.

use std::io::{self, Write};

use anyhow::Result;
use kernelsmith_model::Verdict;

use super::folders;
use crate::campaign::Summary;
use crate::report::{Entry, WorkList};
use crate::store::{Finding, Folder, Stats};

/// So many entries fit on a screen.
const TOP_ENTRIES: usize = 10;

/// Prints the first entries that hold `news`, so that what was known before doesn't hide what this run has found.
pub fn print_top(folder: &Folder, list: &WorkList, news: &[Finding]) -> Result<()> {
    let is_news = |finding: &Finding| news.iter().any(|new| new.id == finding.id);
    let with_news = list.entries.iter().filter(|entry| entry.item.findings().iter().any(is_news));
    let top: Vec<&Entry> = with_news.take(TOP_ENTRIES).collect();
    let (more, root) = (list.entries.len() - top.len(), folder.root().display());
    folders::print_entries(folder, top.iter().copied())?;
    if more > 0 && !top.is_empty() {
        writeln!(io::stdout(), "The ranked list has {more} more; `kernelsmith report {root}` prints it all.")?;
    }
    Ok(())
}

/// Says what became of the `count` files of this run.
fn print_files(folder: &Folder, stats: &Stats, count: u64) -> Result<()> {
    let (mut out, run) = (io::stdout(), &stats.latest_run.counts);
    if count == 0 {
        return Ok(());
    }
    let mut fates: Vec<String> = run.files.iter().rev().map(|(fate, count)| format!("{count} {fate}")).collect();
    let left = count - run.files.values().sum::<u64>();
    fates.extend((left > 0).then(|| format!("{left} NOT RUN before the campaign stopped")));
    writeln!(out, "{count} files: {}; {} mutants", fates.join(", "), run.mutants)?;
    for (file, reason) in stats.unused_files.iter().take(TOP_ENTRIES) {
        let reason = reason.strip_prefix(file.as_str()).map_or(&**reason, |rest| rest.trim_start_matches([':', ' ']));
        writeln!(out, "    {}", format!("{file}: {reason}").replace(char::is_control, " "))?;
    }
    if let Some(more @ 1..) = stats.unused_files.len().checked_sub(TOP_ENTRIES) {
        writeln!(out, "    and {more} more, under unused_files in {}", folder.root().join("stats.json").display())?;
    }
    Ok(())
}

pub fn conclude(folder: &Folder, summary: &Summary, returned: &[Finding], file_count: u64) -> Result<()> {
    let (mut out, counts) = (io::stdout(), &summary.stats.counts);
    let verdicts = counts.verdicts.iter().map(|(it, count)| format!("{count} {it}"));
    let verdicts = verdicts.collect::<Vec<_>>().join(", ");
    print_files(folder, &summary.stats, file_count)?;
    write!(out, "{}", summary.stats.focus)?;
    writeln!(out, "{} programs: {verdicts}", counts.programs)?;
    if counts.verdicts.contains_key(&Verdict::OurFault) {
        let faults = folder.root().join("faults");
        writeln!(out, "kernelsmith itself failed on some; see {}", faults.display())?;
    }
    if summary.stats.pending > 0 {
        let (pending, root) = (summary.stats.pending, folder.root().display());
        writeln!(
            out,
            "{pending} pending failures are not triaged yet; `fuzz --count 0 -o {root}` on this build does that"
        )?;
    }
    if let off_focus @ 1.. = summary.stats.latest_run.counts.triage.off_focus {
        writeln!(out, "{off_focus} failures were left alone, since their programs reached no function of the focus")?;
    }
    if !returned.is_empty() {
        writeln!(out, "{} fixed findings have returned", returned.len())?;
    }
    let (new, all, report) = (summary.new.len(), summary.findings.len(), folder.page());
    writeln!(out, "{new} new findings, {all} in all: {}", report.display())?;
    Ok(())
}
