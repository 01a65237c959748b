//! The text of the tables, and what all their loaders share: lines, checked words, section headers and errors.

use std::str::FromStr;

use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use crate::tuning;

/// One file of `tables/`.
#[derive(Clone, Copy)]
pub(crate) struct TableText {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! table {
    ($name:literal) => {
        TableText { name: $name, text: include_str!(concat!("../tables/", $name)) }
    };
}

pub(crate) const OPTIONS: TableText = table!("options.txt");
pub(crate) const SPELLINGS: TableText = table!("spellings.txt");
pub(crate) const TYPES: TableText = table!("types.txt");

/// Stored inputs name a table by its position, so only ever append.
pub(crate) const OPERATIONS: [TableText; 8] = [
    table!("instructions.txt"),
    table!("intrinsics.txt"),
    table!("opencl.txt"),
    table!("vulkan.txt"),
    table!("extensions.txt"),
    table!("metadata.txt"),
    table!("hlsl.txt"),
    table!("offload.txt"),
];

/// The text of every table, by which a cache can tell that the grammar has changed.
pub fn table_texts() -> impl Iterator<Item = &'static str> {
    [OPTIONS, SPELLINGS, TYPES].into_iter().chain(OPERATIONS).map(|table| table.text)
}

impl TableText {
    /// The lines that are neither blank nor comments.
    pub fn lines(self) -> impl Iterator<Item = TableLine> {
        let lines = self.text.lines().zip(1..).map(move |(text, number)| TableLine { table: self.name, number, text });
        lines.filter(|line| !line.text.trim().is_empty() && !line.text.starts_with('#'))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct TableLine {
    table: &'static str,
    number: usize,
    pub text: &'static str,
}

impl TableLine {
    /// Blames `row`, which is one of the rows that this line stands for.
    pub fn error(self, row: &str, problem: impl Into<String>) -> TableError {
        TableError::BadRow { table: self.table, line: self.number, row: row.into(), problem: problem.into() }
    }

    pub fn is_header(self) -> bool {
        self.text.starts_with('[')
    }
}

/// Why the tables cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TableError {
    #[error("tables/{table}:{line}: in `{row}`: {problem}")]
    BadRow { table: &'static str, line: usize, row: String, problem: String },
    #[error("the tables have no row `{0}`, which the generator's code uses")]
    MissingRow(&'static str),
}

/// A piece of a row, or what is wrong with it. The loader adds where the row stands.
pub(crate) type Parsed<T> = Result<T, String>;

/// An enum whose variants are words of the tables.
pub(crate) trait TableWord: FromStr + IntoEnumIterator + Into<&'static str> {
    /// Reads a word. `what` names its kind in the error.
    fn read(what: &str, text: &str) -> Parsed<Self> {
        text.parse().map_err(|_| format!("unknown {what} {text:?}; expected one of: {}", Self::words().join(", ")))
    }

    fn words() -> Vec<&'static str> {
        Self::iter().map(Into::into).collect()
    }
}

impl<T: FromStr + IntoEnumIterator + Into<&'static str>> TableWord for T {}

pub(crate) fn read_number<T: FromStr>(what: &str, text: &str) -> Parsed<T> {
    text.parse().map_err(|_| format!("expected {what}, found {text:?}"))
}

/// How often seeds turn a section on, if not as often as most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum SectionFrequency {
    Core,
    Often,
    Rare,
    Never,
}

/// The line `[name words] description`, which starts a section of an operation table.
pub(crate) struct SectionHeader {
    pub name: &'static str,
    pub about: &'static str,
    /// The share of seeds that turn the section on.
    pub odds: f64,
    /// The attributes that all its rows have.
    pub attributes: Vec<&'static str>,
}

impl SectionHeader {
    pub fn read(line: TableLine) -> Result<Self, TableError> {
        let malformed = || line.error(line.text, "expected `[name attributes] description`");
        let (words, about) = line.text.trim_start_matches('[').split_once("] ").ok_or_else(malformed)?;
        let mut words = words.split_whitespace();
        let name = words.next().ok_or_else(malformed)?;
        let mut header = Self { name, about, odds: tuning::USUAL_SECTION_ODDS, attributes: Vec::new() };
        for word in words {
            match word.parse() {
                Ok(SectionFrequency::Core) => header.odds = tuning::CORE_SECTION_ODDS,
                Ok(SectionFrequency::Often) => header.odds = tuning::OFTEN_SECTION_ODDS,
                Ok(SectionFrequency::Rare) => header.odds = tuning::RARE_SECTION_ODDS,
                Ok(SectionFrequency::Never) => header.odds = 0.0,
                Err(_) => header.attributes.push(word),
            }
        }
        Ok(header)
    }
}

#[cfg(test)]
impl TableText {
    /// This table with the first `old` replaced, and the number of the line where that is.
    pub fn edited(self, old: &str, new: &str) -> (Self, usize) {
        let index = self.text.lines().position(|line| line.contains(old)).expect("the table has the text to replace");
        (Self { text: self.text.replacen(old, new, 1).leak(), ..self }, index + 1)
    }
}
