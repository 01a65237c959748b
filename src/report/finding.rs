//! What a maintainer takes upstream: an issue and a test.

use kernelsmith_harness::{StockCommand, shell_word, validator_arguments};
use kernelsmith_model::{MismatchKind, Reproducer, Stage, Verdict};
use serde_json::{Value, json};

use super::VERSION;
use super::checks::checks;
use super::directives::{inert_comment, inert_ir};
use super::frames::telling_frames;
use super::listing::marked_slice;
use super::templates::render;
use super::versions::versions;
use crate::store::{Finding, OtherLevel, has_intact_seal, sealed};

/// The version that wrote reports without a checksum.
const UNSEALED_VERSION: &str = "0.1.0";

/// A report names so many of the files that fail alike, and `finding.json` has them all.
const FILES_IN_REPORT: usize = 5;

/// An issue for LLVM's tracker.
pub fn bug_report(finding: &Finding, reduced: &str) -> String {
    sealed(&render("report.md", &report_values(finding, reduced)))
}

/// Whether `report` is just what this or an earlier kernelsmith wrote.
pub fn is_unedited_report(report: &str, finding: &Finding, reduced: &str) -> bool {
    has_intact_seal(report) || {
        let mut values = report_values(finding, reduced);
        values["version"] = UNSEALED_VERSION.into();
        render("released/report.md", &values) == report
    }
}

fn report_values(finding: &Finding, reduced: &str) -> Value {
    let kind = finding.mismatch.as_ref().map(|mismatch| mismatch.kind);
    let retests = finding.retests.iter().map(|retest| {
        json!({ "retest": retest, "build": retest.build.to_string(), "standing": retest.standing.to_string() })
    });
    let mut builds = finding.retests.iter().map(|retest| &retest.build).chain([&finding.build]);
    // A finding from a generated program lists only the files that failed like it later.
    let (source_file, files) =
        finding.from.split_at(usize::from(finding.regenerate.is_empty()).min(finding.from.len()));
    json!({
        "finding": finding,
        "source_file": source_file.first(),
        "files": files.iter().take(FILES_IN_REPORT).map(|source| &source.file).collect::<Vec<_>>(),
        "more_files": files.len().saturating_sub(FILES_IN_REPORT),
        "reduced": reduced,
        "other_level_passes": finding.other_level == OtherLevel::Passes,
        "levels_fail_alike": finding.other_level == OtherLevel::Fails(finding.signature.clone()),
        "device": finding.device.as_ref().map(ToString::to_string),
        "stack": finding.stack.join("\n"),
        "suspects": finding.placed_suspects().join("\n"),
        "frames": telling_frames(&finding.stack).join("\n"),
        "other_verdict": match &finding.other_level {
            OtherLevel::Fails(signature) => Some(signature.verdict()),
            OtherLevel::Passes => None,
        },
        "slice": finding.disassembly.as_ref().zip(finding.mismatch.as_ref()).map(|(code, it)| marked_slice(code, it)),
        "was_run": kind.is_some_and(MismatchKind::is_of_a_run),
        "is_loss": kind.is_some_and(MismatchKind::is_loss),
        "by_specification": finding.stage == Stage::Backend && matches!(kind, Some(MismatchKind::UndefinedValue | MismatchKind::UndefinedBehaviour)),
        "stock_tools_ran": finding.stock_repeats.is_some(),
        "state": (!finding.state.is_open()).then(|| finding.state.to_string()),
        "versions": versions(finding),
        "returned_on": finding.returned_on().map(ToString::to_string),
        "retest_saw_return": !finding.returns.is_empty(),
        "build": finding.build.to_string(),
        "baseline": finding.baseline.as_ref().map(ToString::to_string),
        "retests": retests.collect::<Vec<_>>(),
        // LLVM gives every build between releases this suffix.
        "tried_trunk": builds.any(|build| build.version.ends_with("git")),
        "version": VERSION,
    })
}

/// A test for `llvm/test/CodeGen/SPIRV`. That of wrong code takes its checks from the `assembly` that `llc` wrote.
pub fn lit_test(finding: &Finding, reproducer: &Reproducer, assembly: Option<&str>) -> String {
    let Reproducer { ir, target, flags, launches } = reproducer;
    let llc = [vec![format!("-{}", finding.level), format!("-mtriple={target}")], flags.options()].concat();
    let preamble = ["; ModuleID", "source_filename"];
    let body = ir.lines().filter(|line| !preamble.iter().any(|start| line.starts_with(start)));
    let wrong_code = assembly.zip(finding.mismatch.as_ref());
    let values = json!({
        "finding": finding,
        "checks": wrong_code.and_then(|(assembly, mismatch)| checks(assembly, mismatch, finding.signature.import())),
        "is_loss": finding.mismatch.as_ref().is_some_and(|mismatch| mismatch.kind.is_loss()),
        "title": inert_comment(&finding.title),
        "passes": StockCommand::new(reproducer, finding.level).needs_opt().then(|| finding.level.passes()),
        "llc": command_line("llc", &llc),
        "validate": command_line("spirv-val", &validator_arguments(target)),
        "needs_validator": finding.verdict == Verdict::Invalid,
        "explanation": finding.output.lines().map(inert_comment).collect::<Vec<_>>(),
        "launches": launches.iter().map(|launch| inert_comment(&launch.to_string())).collect::<Vec<_>>(),
        "ir": inert_ir(&body.collect::<Vec<_>>().join("\n")),
    });
    render("test.ll", &values)
}

fn command_line(tool: &str, arguments: &[String]) -> String {
    arguments.iter().fold(tool.into(), |line, argument| line + " " + &shell_word(argument))
}
