//! The operation tables. An operation is a row of text in `tables/`; `docs/operations.md` gives the notation.

pub(crate) mod mangle;
mod names;
pub(crate) mod signature;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use self::names::NAMES;
use self::signature::Signature;
use crate::types::TypeSet;
use crate::{Feature, UnknownName, serde_by_name};

/// Stored inputs name a table by its position: only ever append.
const TABLES: [&str; 6] = [
    include_str!("../../tables/instructions.txt"),
    include_str!("../../tables/intrinsics.txt"),
    include_str!("../../tables/opencl.txt"),
    include_str!("../../tables/vulkan.txt"),
    include_str!("../../tables/extensions.txt"),
    include_str!("../../tables/metadata.txt"),
];

/// The lines of a table that are neither blank nor comments.
pub(crate) fn table_lines(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// A run of rows that make up one feature.
pub(crate) struct Section {
    pub name: &'static str,
    pub about: &'static str,
    /// How often a seed turns the feature on.
    pub odds: f64,
    ops: Range<u16>,
}

impl Section {
    pub fn ops(&self) -> impl Iterator<Item = OpId> + use<> {
        self.ops.clone().map(OpId)
    }
}

pub(crate) struct Op {
    pub name: &'static str,
    /// The name up to its first slash: the instruction, the function, or the rule that builds the step.
    pub stem: &'static str,
    /// The rest of the name, then the attributes of the row and of its section.
    words: Vec<&'static str>,
    /// The [`sketch`] of each word, which answers most questions without reading any.
    sketches: u128,
    /// The part of the name after its first slash, up to the next.
    pub variant: &'static str,
    pub types: [TypeSet; 2],
    pub signature: Signature,
    section: &'static str,
    /// Positions of the table, the section in it and the row in that.
    pub code: [u8; 3],
}

impl Op {
    #[inline]
    pub fn has(&self, word: &str) -> bool {
        self.sketches & sketch(word) != 0 && self.words.contains(&word)
    }

    /// The values of the attributes written `key=value`.
    #[inline]
    pub fn values(&self, key: &'static str) -> impl Iterator<Item = &'static str> {
        let words = if self.sketches & sketch(key) == 0 { &[][..] } else { &self.words };
        words.iter().filter_map(move |word| word.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn runs_on(&self, vulkan: bool) -> bool {
        match vulkan {
            true => (self.has("both") || self.has("vulkan")) && !self.has("kernel"),
            false => !self.has("vulkan"),
        }
    }
}

/// One bit for a word or a key. For a literal, the compiler works it out.
#[inline]
fn sketch(word: &str) -> u128 {
    let [first, last] = [word.bytes().next(), word.bytes().next_back()].map(|byte| usize::from(byte.unwrap_or(0)));
    1 << ((first * 31 + last * 7 + word.len()) % 128)
}

#[derive(Default)]
struct Catalogue {
    ops: Vec<Op>,
    tables: Vec<Vec<Section>>,
    by_name: FxHashMap<&'static str, OpId>,
}

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let mut catalogue = Catalogue::default();
    TABLES.into_iter().for_each(|table| catalogue.read_table(table));
    catalogue
});

impl Catalogue {
    fn read_table(&mut self, table: &'static str) {
        let mut sections: Vec<Section> = Vec::new();
        let mut shared = Vec::new();
        for line in table_lines(table) {
            if let Some((header, about)) = line.strip_prefix('[').and_then(|line| line.split_once("] ")) {
                shared = header.split(' ').collect();
                let name = shared.remove(0);
                let odds = [("core", 0.45), ("rare", 0.012), ("structure", 0.0), ("often", 0.2)];
                let odds = odds.iter().find(|(word, _)| shared.contains(word)).map_or(0.06, |row| row.1);
                let next = self.ops.len() as u16;
                sections.push(Section { name, about, odds, ops: next..next });
                continue;
            }
            let section_code = sections.len() as u8 - 1;
            let section = sections.last_mut().expect("a row follows a section header");
            let columns: Vec<&str> = line.split_whitespace().collect();
            for (name, choice) in expand(columns[0]) {
                let name: &'static str = name.leak();
                let [types, signature] = [1, 2].map(|column| &*columns[column].replace('$', choice).leak());
                let (first, second) = types.split_once('/').unwrap_or((types, "-"));
                let mut parts = name.split('/');
                let row = u8::try_from(section.ops.len()).ok().filter(|&row| row < u8::MAX);
                let stem = parts.next().expect("split gives a part");
                let variant = parts.clone().next().unwrap_or("");
                let words: Vec<&str> = parts.chain(columns[3..].iter().chain(&shared).copied()).collect();
                let keys = words.iter().filter_map(|word| Some(word.split_once('=')?.0));
                self.ops.push(Op {
                    name,
                    stem,
                    variant,
                    sketches: words.iter().copied().chain(keys).fold(0, |bits, word| bits | sketch(word)),
                    words,
                    types: [first, second].map(|set| TypeSet::parse(set, &NAMES.sets)),
                    signature: Signature::parse(signature),
                    section: section.name,
                    code: [self.tables.len() as u8, section_code, row.expect("at most 255 rows in a section")],
                });
                assert!(self.by_name.insert(name, OpId(section.ops.end)).is_none(), "two rows are named {name}");
                section.ops.end += 1;
            }
        }
        self.tables.push(sections);
    }
}

/// Expands braces as a shell does. Each name comes with its choice in the first pair of braces.
fn expand(pattern: &str) -> Vec<(String, &str)> {
    let Some((head, rest)) = pattern.split_once('{') else { return vec![(pattern.into(), "")] };
    let (choices, tail) = rest.split_once('}').expect("a closing brace");
    let tails = expand(tail);
    let with = |choice| tails.iter().map(move |(tail, _)| (format!("{head}{choice}{tail}"), choice));
    choices.split(',').flat_map(with).collect()
}

pub(crate) fn sections() -> impl Iterator<Item = &'static Section> + Clone {
    CATALOGUE.tables.iter().flatten()
}

/// An operation: one row of the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpId(u16);

impl OpId {
    /// Every operation.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..CATALOGUE.ops.len() as u16).map(Self)
    }

    /// Its name: the instruction or function, then after slashes what sets this row apart from its twins.
    pub fn name(self) -> &'static str {
        self.op().name
    }

    /// The feature that it belongs to.
    pub fn feature(self) -> Feature {
        Feature::named(self.op().section)
    }

    /// Whether it is never a step of its own, and only completes another, as a wait does a copy.
    pub fn is_follower(self) -> bool {
        self.op().has("follower")
    }

    /// Whether it only continues or ends a region that another step opened, as `else` and `end` do.
    pub fn is_structure(self) -> bool {
        self.op().has("structure")
    }

    pub(crate) fn op(self) -> &'static Op {
        &CATALOGUE.ops[usize::from(self.0)]
    }

    pub(crate) fn named(name: &str) -> Self {
        CATALOGUE.by_name[name]
    }

    /// Any three bytes name an operation.
    pub(crate) fn decode(code: [u8; 3]) -> Self {
        let table = &CATALOGUE.tables[usize::from(code[0]) % CATALOGUE.tables.len()];
        let ops = &table[usize::from(code[1]) % table.len()].ops;
        Self(ops.start + u16::from(code[2]) % (ops.end - ops.start))
    }
}

impl fmt::Display for OpId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for OpId {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        CATALOGUE.by_name.get(name).copied().ok_or_else(|| UnknownName {
            kind: "operation",
            name: name.into(),
            expected: "a row of the generator's tables",
        })
    }
}

serde_by_name!(OpId);
