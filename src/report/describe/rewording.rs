//! The tables in `rewordings/`, which put the words of a tool or an oracle into those of a report.
//!
//! A row is `/regex/ replacement`, and each is applied in turn. Words that no row knows stay as they are.

use std::sync::LazyLock;

use regex::Regex;

pub(super) static CLAUSES: LazyLock<Table> = LazyLock::new(|| Table::new(include_str!("rewordings/clauses.txt")));
pub(super) static GISTS: LazyLock<Table> = LazyLock::new(|| Table::new(include_str!("rewordings/gists.txt")));
pub(super) static LOSSES: LazyLock<Table> = LazyLock::new(|| Table::new(include_str!("rewordings/losses.txt")));
pub(super) static UNDEFINED: LazyLock<Table> = LazyLock::new(|| Table::new(include_str!("rewordings/undefined.txt")));

pub(super) struct Table(Vec<(Regex, &'static str)>);

impl Table {
    fn new(text: &'static str) -> Self {
        let row = |line: &'static str| {
            let (from, to) = line.strip_prefix('/')?.rsplit_once('/')?;
            Some((Regex::new(from).ok()?, to.trim()))
        };
        let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        Self(lines.map(|line| row(line).unwrap_or_else(|| panic!("the built-in row {line} is faulty"))).collect())
    }

    pub fn apply(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, (from, to)| from.replace_all(&text, *to).into())
    }
}
