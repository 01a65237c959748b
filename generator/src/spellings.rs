//! The other names of intrinsics and extensions, read from `tables/spellings.txt`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::feature::SpirvExtension;
use crate::ops::{OpId, RowAction};
use crate::table::{self, TableError, TableText};

type Spellings = FxHashMap<&'static str, Vec<&'static str>>;

static SPELLINGS: LazyLock<Spellings> =
    LazyLock::new(|| load(table::SPELLINGS).unwrap_or_else(|error| panic!("{error}")));

fn load(table: TableText) -> Result<Spellings, TableError> {
    let mut spellings = Spellings::default();
    for line in table.lines() {
        let mut words = line.text.split_whitespace();
        let name = words.next().expect("the line is not blank");
        let is_intrinsic = OpId::all().any(|op| op.op().action == RowAction::Intrinsic(name));
        if !is_intrinsic && name.parse::<SpirvExtension>().is_err() {
            return Err(line.error(name, "unknown intrinsic or extension"));
        }
        spellings.entry(name).or_default().extend(words);
    }
    Ok(spellings)
}

/// The other names that a build may know an intrinsic or an extension by.
pub fn other_spellings(name: &str) -> &'static [&'static str] {
    SPELLINGS.get(name).map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spelling_of_an_unknown_name_is_refused() {
        assert!(load(table::SPELLINGS).is_ok());
        let (table, line) = table::SPELLINGS.edited("wave.ballot", "wave.balot");
        let error = load(table).unwrap_err().to_string();
        assert!(error.starts_with(&format!("tables/spellings.txt:{line}: in `llvm.spv.wave.balot`")), "{error}");
    }
}
