//! The work list as text for the terminal, and its checklist as Markdown.

use serde_json::json;

use super::VERSION;
use super::rank::{Entry, Item, settlement};
use super::templates::render;
use super::versions::versions;
use crate::store::{Finding, Folder};

/// One entry of a list: its place and title, the reason for that place, and where to read on.
pub fn list_entry(folder: &Folder, Entry { rank, item }: &Entry) -> String {
    let whereabouts = match item {
        Item::Finding(finding) => format!("{} ({})", folder.home_of(finding).display(), versions(finding)),
        Item::Checklist(_) => folder.checklist().display().to_string(),
    };
    // A title can quote the compiler, which must not get to steer the terminal.
    let lines = [item.title(), rank.reason.clone(), whereabouts].map(|line| line.replace(char::is_control, " "));
    format!("{:3}. {}", rank.place, lines.join("\n     "))
}

/// One issue for LLVM's tracker about all that is not implemented.
pub fn checklist(findings: &[Finding]) -> String {
    let row = |finding| json!({ "finding": finding, "versions": versions(finding), "settled": settlement(finding) });
    render("checklist.md", &json!({ "rows": findings.iter().map(row).collect::<Vec<_>>(), "version": VERSION }))
}
