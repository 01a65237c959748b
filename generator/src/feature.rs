//! Features: the names by which seeds and users turn parts of the grammar on and off.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::ops::{self, table_lines};
use crate::{UnknownName, serde_by_name};

/// A kind of type, a target option, or a section of the operation tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Feature(u16);

struct Row {
    name: &'static str,
    about: &'static str,
    odds: f64,
    is_switch: bool,
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let mut rows = Vec::new();
    let mut is_switch = false;
    for line in table_lines(include_str!("../tables/options.txt")) {
        if line.starts_with('[') {
            is_switch = line == "[switches]";
            continue;
        }
        let (name, rest) = line.split_once(' ').expect("a name");
        let (odds, about) = rest.trim_start().split_once(' ').expect("odds and a description");
        let odds = odds.parse().expect("odds are a number");
        rows.push(Row { name, about: about.trim_start(), odds, is_switch });
    }
    rows.extend(ops::sections().map(|section| Row {
        name: section.name,
        about: section.about,
        odds: section.odds,
        is_switch: false,
    }));
    rows
});

static BY_NAME: LazyLock<FxHashMap<&'static str, Feature>> =
    LazyLock::new(|| Feature::all().map(|feature| (feature.name(), feature)).collect());

impl Feature {
    /// Every feature.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..ROWS.len() as u16).map(Self)
    }

    /// The name that `--enable` and `--disable` take.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// One line on what it generates.
    pub fn about(self) -> &'static str {
        self.row().about
    }

    pub(crate) fn named(name: &str) -> Self {
        BY_NAME[name]
    }

    /// The feature of each section of the operation tables, in their order.
    pub(crate) fn of_sections() -> impl Iterator<Item = Self> + Clone {
        (ROWS.len() - ops::sections().count()..ROWS.len()).map(|index| Self(index as u16))
    }

    pub(crate) fn odds(self) -> f64 {
        self.row().odds
    }

    /// The features that an input's options turn on directly, in the order of their codes.
    pub(crate) fn switches() -> impl Iterator<Item = Self> {
        static SWITCHES: LazyLock<Vec<Feature>> =
            LazyLock::new(|| Feature::all().filter(|feature| feature.row().is_switch).collect());
        SWITCHES.iter().copied()
    }

    fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Feature {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        BY_NAME.get(name).copied().ok_or_else(|| UnknownName {
            kind: "feature",
            name: name.into(),
            expected: "a name that `kernelsmith features` lists",
        })
    }
}

serde_by_name!(Feature);
