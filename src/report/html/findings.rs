//! The page's list of findings, each with its evidence.

use std::path::Path;

use kernelsmith_harness::shell_word;
use serde_json::{Value, json};

use super::terms;
use crate::report::frames::telling_frames;
use crate::report::listing::marked_slice;
use crate::report::rank::{Entry, Item, WorkList, reason, settlement};
use crate::report::versions::versions;
use crate::store::{Build, Decision, Finding, Folder, Rank};

/// How many findings have each verdict that occurs.
pub fn verdict_counts(list: &WorkList) -> Vec<Value> {
    let counted = terms::VERDICTS.iter().filter_map(|&(verdict, meaning)| {
        let count = list.findings().filter(|(finding, _)| finding.verdict == verdict).count();
        (count > 0).then(|| json!({ "name": verdict, "meaning": meaning, "count": count }))
    });
    counted.collect()
}

pub fn entry(folder: &Folder, Entry { rank, item }: &Entry) -> Value {
    let rows = item.findings().iter().map(|finding| row(folder, finding, rank.place));
    json!({
        "rank": rank,
        "title": item.title(),
        "is_checklist": matches!(item, Item::Checklist(_)),
        "rows": rows.collect::<Vec<_>>(),
    })
}

fn row(folder: &Folder, finding: &Finding, place: usize) -> Value {
    let source = finding.source.as_ref().map(|_| Finding::SOURCE);
    let filed_at = match &finding.state.decision {
        Decision::Filed { url } => Some(url.to_string()),
        _ => None,
    };
    json!({
        "finding": finding,
        "rank": Rank { place, reason: reason(finding) },
        "is_settled": settlement(finding).is_some(),
        "verdict_meaning": terms::meaning_of(finding.verdict),
        "versions": versions(finding),
        "files": ([Finding::REPORT, Finding::REDUCED, Finding::TEST].into_iter().chain(source).collect::<Vec<_>>()),
        "filed_at": filed_at,
        "original": finding.state.original(),
        "blocks": blocks(folder, finding),
        "builds": results_by_build(finding),
    })
}

/// The texts that someone may want to copy, each under its heading.
fn blocks(folder: &Folder, finding: &Finding) -> Vec<Value> {
    let read = |name| folder.read_text(finding, name).unwrap_or_else(|error| format!("{error:#}"));
    let mut blocks = Vec::new();
    if let Some(source) = &finding.source {
        blocks.push(("OpenCL C", read(Finding::SOURCE)));
        blocks.push(("Command for the OpenCL C", source.command.clone()));
    }
    blocks.push(("IR", read(Finding::REDUCED)));
    if finding.verdict.needs_comparison() {
        blocks.push(("Command that shows the mismatch", check_command(&finding.build)));
        blocks.push(("Result", finding.output.clone()));
        blocks.push(("Command that writes the faulty SPIR-V, and succeeds", finding.command.clone()));
    } else {
        blocks.push(("Command", finding.command.clone()));
        blocks.push(("Result", finding.output.clone()));
    }
    blocks.push(("Stack, innermost first", telling_frames(&finding.stack).join("\n")));
    blocks.push(("Suspects, likeliest first", finding.placed_suspects().join("\n")));
    let slice = finding.disassembly.as_ref().zip(finding.mismatch.as_ref()).map(|(code, it)| marked_slice(code, it));
    blocks.push(("The SPIR-V behind it", slice.unwrap_or_default()));
    blocks.push(("The whole SPIR-V", finding.disassembly.clone().unwrap_or_default()));
    blocks.retain(|(_, text)| !text.is_empty());
    blocks.iter().map(|(title, text)| json!({ "title": title, "text": text })).collect()
}

/// A finding doesn't say how its build was reached. Its `llc` will do if it has one, and otherwise it has libraries.
fn check_command(build: &Build) -> String {
    let command = format!("kernelsmith check {}", Finding::REDUCED);
    let Some(place) = &build.place else { return command };
    match ["bin/llc", "llc"].iter().map(|name| Path::new(place).join(name)).find(|llc| llc.is_file()) {
        Some(llc) => format!("{command} --llc {}", shell_word(&llc.to_string_lossy())),
        None => format!("{command} --llvm {}", shell_word(place)),
    }
}

fn results_by_build(finding: &Finding) -> Vec<String> {
    let stock_tools = match finding.stock_repeats {
        Some(true) if finding.verdict.needs_comparison() => "write SPIR-V with the same fault",
        Some(true) => "repeat it",
        Some(false) => "don't repeat it",
        None => "were not run",
    };
    let baseline = finding.baseline.iter().map(|build| format!("{build}, the baseline: passes"));
    let found = format!("{}: fails; stock tools {stock_tools}", finding.build);
    let retests = finding.retests.iter().map(|retest| format!("{}, retested: {}", retest.build, retest.standing));
    baseline.chain([found]).chain(retests).chain(finding.device.iter().map(ToString::to_string)).collect()
}
