//! What the user can ask every program to have: a feature, or a single operation.

use std::fmt;
use std::str::FromStr;

use kernelsmith_model::near_names;

use crate::feature::Feature;
use crate::ops::OpId;
use crate::options::Options;

/// One row of the tables, or all that have one name before their labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    name: String,
    rows: Vec<OpId>,
}

/// A name that `--enable` takes. One that is both a feature's and an operation's stands for the feature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Seeds turn it on, and so are likely to use it.
    Feature(Feature),
    /// Programs have it.
    Operation(Operation),
}

impl Operation {
    /// The rows that can be asked for, which are those that are a step of their own.
    pub fn all_rows() -> impl Iterator<Item = OpId> {
        OpId::all().filter(|row| !row.is_follower() && !row.is_structure())
    }

    /// Whether a row is one of its own.
    pub fn has(&self, row: OpId) -> bool {
        self.rows.contains(&row)
    }

    /// Those of its rows that can be steps under these options.
    pub(super) fn rows_for(&self, options: &Options) -> Vec<OpId> {
        let has_types = |row: &OpId| row.op().types_on(options.triple.target()).is_some();
        self.rows.iter().copied().filter(|&row| options.allows(row)).filter(has_types).collect()
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Feature(feature) => feature.fmt(f),
            Self::Operation(operation) => operation.fmt(f),
        }
    }
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if let Ok(feature) = name.parse() {
            return Ok(Self::Feature(feature));
        }
        let rows: Vec<OpId> = Operation::all_rows().filter(|row| [row.name(), row.op().stem].contains(&name)).collect();
        if rows.is_empty() {
            let stems = Operation::all_rows().map(|row| row.op().stem);
            let suggestion = near_names(name, Feature::all().map(Feature::name).chain(stems));
            let lists = "`kernelsmith features` and `kernelsmith features --operations` list them";
            return Err(format!("unknown feature or operation {name:?} ({lists}){suggestion}"));
        }
        Ok(Self::Operation(Operation { name: name.into(), rows }))
    }
}
