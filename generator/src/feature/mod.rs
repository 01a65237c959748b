//! Features: the names by which seeds and users turn parts of the grammar on and off.

mod extension;
mod words;

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use strum::IntoEnumIterator;

pub use self::extension::SpirvExtension;
pub(crate) use self::words::{FeatureGroup, OutputSwitch, TargetFeature, TypeFeature};
use crate::table::{self, Parsed, SectionHeader, TableError, TableLine, TableText, TableWord, read_number};
use crate::{UnknownName, serde_by_name};

/// A kind of type, a target option, or a section of the operation tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Feature(u16);

/// What a feature turns on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FeatureKind {
    Type(TypeFeature),
    Target(TargetFeature),
    Switch(OutputSwitch),
    Extension(SpirvExtension),
    /// The section at this position among those of all operation tables.
    Section(usize),
}

struct FeatureRow {
    name: &'static str,
    about: &'static str,
    odds: f64,
    kind: FeatureKind,
}

impl FeatureRow {
    fn read(group: Option<FeatureGroup>, name: &'static str, rest: &'static str) -> Parsed<Self> {
        let (odds, about) = rest.trim_start().split_once(' ').ok_or("expected a name, odds and a description")?;
        let odds = read_number("odds", odds)?;
        if !(0.0..=1.0).contains(&odds) {
            return Err(format!("the odds {odds} are not between 0 and 1"));
        }
        let kind = match group.ok_or("a row must follow a header")? {
            FeatureGroup::Types => FeatureKind::Type(TypeFeature::read("type feature", name)?),
            FeatureGroup::Target => FeatureKind::Target(TargetFeature::read("target feature", name)?),
            FeatureGroup::Switches if name.starts_with("SPV_") => {
                FeatureKind::Extension(SpirvExtension::read("extension", name)?)
            }
            FeatureGroup::Switches => FeatureKind::Switch(OutputSwitch::read("switch", name)?),
        };
        Ok(Self { name, about: about.trim_start(), odds, kind })
    }
}

#[derive(Default)]
struct FeatureTable {
    rows: Vec<FeatureRow>,
    by_name: FxHashMap<&'static str, Feature>,
    by_kind: FxHashMap<FeatureKind, Feature>,
    switches: Vec<Feature>,
}

static FEATURES: LazyLock<FeatureTable> =
    LazyLock::new(|| FeatureTable::load(table::OPTIONS, &table::OPERATIONS).unwrap_or_else(|error| panic!("{error}")));

impl FeatureTable {
    /// Reads the rows of the options table, and then the headers of the operation tables.
    fn load(options: TableText, operations: &[TableText]) -> Result<Self, TableError> {
        let mut features = Self::default();
        let mut group = None;
        for line in options.lines() {
            let (name, rest) = line.text.split_once(' ').unwrap_or((line.text, ""));
            let blame = |problem| line.error(name, problem);
            if line.is_header() {
                group = Some(FeatureGroup::read("header", name.trim_matches(['[', ']'])).map_err(blame)?);
            } else {
                features.add(line, FeatureRow::read(group, name, rest).map_err(blame)?)?;
            }
        }
        let headers = operations.iter().flat_map(|table| table.lines()).filter(|line| line.is_header());
        for (position, line) in headers.enumerate() {
            let SectionHeader { name, about, odds, .. } = SectionHeader::read(line)?;
            features.add(line, FeatureRow { name, about, odds, kind: FeatureKind::Section(position) })?;
        }
        features.require(FeatureKind::Type)?;
        features.require(FeatureKind::Target)?;
        features.require(FeatureKind::Switch)?;
        Ok(features)
    }

    fn add(&mut self, line: TableLine, row: FeatureRow) -> Result<(), TableError> {
        let feature = Feature(self.rows.len() as u16);
        if self.by_name.insert(row.name, feature).is_some() {
            return Err(line.error(row.name, "another feature has this name"));
        }
        self.by_kind.insert(row.kind, feature);
        if matches!(row.kind, FeatureKind::Switch(_) | FeatureKind::Extension(_)) {
            self.switches.push(feature);
        }
        self.rows.push(row);
        Ok(())
    }

    /// Checks that every word of one kind has its row.
    fn require<T: IntoEnumIterator + Into<&'static str> + Copy>(
        &self,
        kind: fn(T) -> FeatureKind,
    ) -> Result<(), TableError> {
        let missing = T::iter().find(|&word| !self.by_kind.contains_key(&kind(word)));
        missing.map_or(Ok(()), |word| Err(TableError::MissingRow(word.into())))
    }
}

impl Feature {
    /// Every feature.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..FEATURES.rows.len() as u16).map(Self)
    }

    /// The name that `--enable` and `--disable` take.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// One line on what it generates.
    pub fn about(self) -> &'static str {
        self.row().about
    }

    pub(crate) fn kind(self) -> FeatureKind {
        self.row().kind
    }

    pub(crate) fn of_type(word: TypeFeature) -> Self {
        FEATURES.by_kind[&FeatureKind::Type(word)]
    }

    pub(crate) fn of_target(word: TargetFeature) -> Self {
        FEATURES.by_kind[&FeatureKind::Target(word)]
    }

    pub(crate) fn of_switch(word: OutputSwitch) -> Self {
        FEATURES.by_kind[&FeatureKind::Switch(word)]
    }

    pub(crate) fn of_section(position: usize) -> Self {
        FEATURES.by_kind[&FeatureKind::Section(position)]
    }

    /// The extension that this feature turns on, if it is such a switch.
    pub(crate) fn extension(self) -> Option<SpirvExtension> {
        if let FeatureKind::Extension(extension) = self.kind() { Some(extension) } else { None }
    }

    /// The share of seeds that turn it on.
    pub(crate) fn odds(self) -> f64 {
        self.row().odds
    }

    /// The features that an input's options turn on directly, in the order of their codes.
    pub(crate) fn switches() -> impl Iterator<Item = Self> {
        FEATURES.switches.iter().copied()
    }

    fn row(self) -> &'static FeatureRow {
        &FEATURES.rows[usize::from(self.0)]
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
        FEATURES.by_name.get(name).copied().ok_or_else(|| UnknownName {
            kind: "feature",
            name: name.into(),
            expected: "a name that `kernelsmith features` lists",
        })
    }
}

serde_by_name!(Feature);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_option_is_refused_with_its_line_and_row() {
        for (old, new) in [
            ("odd-int", "odd-itn"),
            ("work-groups", "workgroups"),
            ("debug-info", "debuginfo"),
            ("SPV_INTEL_int4", "SPV_INTEL_int5"),
            ("[target]", "[targt]"),
        ] {
            let (options, line) = table::OPTIONS.edited(old, new);
            let error = FeatureTable::load(options, &table::OPERATIONS).err().expect(new).to_string();
            assert!(error.starts_with(&format!("tables/options.txt:{line}: in `{new}`: unknown")), "{error}");
        }
    }

    #[test]
    fn an_option_that_the_code_uses_needs_its_row() {
        let (options, _) = table::OPTIONS.edited("value-names", "# value-names");
        assert!(matches!(FeatureTable::load(options, &table::OPERATIONS), Err(TableError::MissingRow("value-names"))));
    }
}
