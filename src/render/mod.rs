//! Everything that is written for people, from the files in `templates/`.

mod html;

use std::sync::LazyLock;

use kernelsmith_harness::{Flags, Level, MismatchKind, StockCommand, Verdict};
use serde::Serialize;
use serde_json::json;
use tera::{Context, Kwargs, State, Tera};

use crate::program::Listing;
use crate::store::Finding;
pub use html::campaign_report;

const VERSION: &str = env!("CARGO_PKG_VERSION");

static TEMPLATES: LazyLock<Tera> = LazyLock::new(|| {
    let mut tera = Tera::new();
    tera.register_filter("code", |text: &str, _: Kwargs, _: &State| code_span(text));
    tera.register_filter("fenced", |text: &str, options: Kwargs, _: &State| {
        let language = options.get::<&str>("language").ok().flatten();
        code_block(text, language.unwrap_or("text"))
    });
    tera.add_raw_templates([
        ("header.ll", include_str!("../../templates/header.ll")),
        ("test.ll", include_str!("../../templates/test.ll")),
        ("report.md", include_str!("../../templates/report.md")),
        ("report.html", include_str!("../../templates/report.html")),
    ])
    .expect("the built-in templates parse");
    tera
});

fn render(template: &str, values: &impl Serialize) -> String {
    let context = Context::from_serialize(values);
    let text = context.and_then(|context| TEMPLATES.render(template, &context));
    text.unwrap_or_else(|error| panic!("the built-in template {template} is faulty: {error}"))
}

/// The comments at the top of a `.ll` file.
#[derive(Serialize)]
pub struct Header<'a> {
    pub origin: &'a str,
    pub level: Level,
    pub flags: &'a [String],
    pub launches: &'a [String],
}

pub fn header(header: &Header) -> String {
    let values = json!({
        "header": header,
        // A file's name can hold a line break, which would end the comment.
        "origin": header.origin.replace(char::is_control, " "),
        "version": VERSION,
        "generator": kernelsmith_generator::VERSION,
    });
    render("header.ll", &values)
}

/// An issue for LLVM's tracker.
pub fn bug_report(finding: &Finding, reduced: &str) -> String {
    let kind = finding.mismatch.as_ref().map(|mismatch| mismatch.kind);
    let by_specification = [MismatchKind::UndefinedValue, MismatchKind::UndefinedBehaviour];
    let retests = finding.retests.iter();
    let retests = retests.map(|it| json!({ "retest": it, "standing": it.standing.to_string() }));
    let values = json!({
        "finding": finding,
        "reduced": reduced,
    "device": finding.device.as_ref().map(ToString::to_string),
        "stack": finding.stack.join("\n"),
        "by_specification": kind.is_some_and(|kind| by_specification.contains(&kind)),
        "retests": retests.collect::<Vec<_>>(),
        "tried_trunk": finding.llvm.contains("git")
            || finding.retests.iter().any(|it| it.llvm.contains("git")),
        "version": VERSION,
    });
    render("report.md", &values)
}

/// A test for `llvm/test/CodeGen/SPIRV`.
pub fn lit_test(finding: &Finding, listing: &Listing) -> String {
    let triple = listing.ir.lines().find_map(|line| {
        let quoted = line.strip_prefix("target triple = ")?;
        Some(quoted.trim_matches('"'))
    });
    let mut llc = vec![format!("llc -{}", finding.level)];
    llc.extend(triple.map(|triple| format!("-mtriple={triple}")));
    llc.extend(Flags::from_args(&listing.flags).options());
    let llc = llc.join(" ");
    let stock = StockCommand::new("", &listing.ir, finding.level).to_string();
    let compile = match stock.starts_with("opt") {
        true => format!("opt -passes='{}' %s | {llc}", finding.level.passes()),
        false => format!("{llc} %s"),
    };
    let validate = stock.rsplit("&& ").next().unwrap_or_default();
    let preamble = ["; ModuleID", "source_filename"];
    let ir = listing.ir.lines();
    let ir = ir.filter(|line| !preamble.iter().any(|it| line.starts_with(it)));
    let values = json!({
        "finding": finding,
        "compile": compile,
        "validate": validate.trim_end_matches(" out.spv"),
        "needs_validator": finding.verdict == Verdict::Invalid,
        "explanation": finding.output.lines().collect::<Vec<_>>(),
        "launches": listing.launches,
        "ir": ir.collect::<Vec<_>>().join("\n"),
    });
    render("test.ll", &values)
}

/// More backticks than `text` has in a row, so that nothing in it ends the code.
fn backticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

fn code_span(text: &str) -> String {
    let (ticks, line) = (backticks(text, 1), text.replace(char::is_control, " "));
    let pad = if text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{line}{pad}{ticks}")
}

fn code_block(text: &str, language: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backticks_in_a_message_do_not_end_its_code() {
        assert_eq!(code_span("a\n<b>"), "`a <b>`");
        assert_eq!(code_span("assertion `x`"), "`` assertion `x` ``");
        assert_eq!(code_block("```\n# x\n", "text"), "````text\n```\n# x\n````");
    }
}
