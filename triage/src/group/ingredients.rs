//! What a reproducer is made of, read from its text.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;

use kernelsmith_model::pattern;
use serde::{Deserialize, Serialize};

use crate::ir_text::opcode;
use crate::unusual_type::UnusualType;

/// What any program is made of, and so says nothing about a bug.
const SCAFFOLDING: [&str; 8] = [
    "ret",
    "load",
    "store",
    "getelementptr",
    "alloca",
    "llvm.experimental.convergence.entry",
    "llvm.spv.resource.getpointer",
    "llvm.spv.resource.handlefrombinding",
];

/// Something that sets one reproducer apart from others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Ingredient {
    /// An opcode, or the name of a called intrinsic or builtin.
    Operation(String),
    Type(UnusualType),
}

/// The instructions, the called functions and the rare types of a program.
pub fn ingredients(ir: &str) -> BTreeSet<Ingredient> {
    let code = || ir.lines().filter(|line| opcode(line).is_some());
    let widths = code().flat_map(|line| pattern!(r"[ (]i(\d+)\b").captures_iter(line));
    let widths: Vec<u32> = widths.filter_map(|found| found[1].parse().ok()).collect();
    let has = |text| code().any(|line| line.contains(text));
    let types = [
        (UnusualType::OddIntegers, widths.iter().any(|it| *it < 64 && ![1, 8, 16, 32].contains(it))),
        (UnusualType::WideIntegers, widths.iter().any(|it| *it > 64)),
        (UnusualType::SingleLanes, has("<1 x ")),
        (UnusualType::Bfloat, has("bfloat")),
    ];
    let types = types.into_iter().filter_map(|(unusual, occurs)| occurs.then_some(Ingredient::Type(unusual)));
    let names = code().filter_map(|line| callee(line).or(opcode(line)));
    names
        .filter(|name| !SCAFFOLDING.contains(name))
        .map(|name| Ingredient::Operation(name.into()))
        .chain(types)
        .collect()
}

/// The intrinsic or builtin that a line calls or declares, without mangling or type suffixes.
fn callee(line: &str) -> Option<&str> {
    let type_suffix = pattern!(r"\.((v|[ipfa]|bf)\d|s_|sl_|tspirv)");
    let found = pattern!(r"@(?:_Z(\d+))?([\w.]+)\(").captures(line)?;
    let name = found.get(2)?.as_str();
    match found.get(1) {
        Some(length) => name.get(..length.as_str().parse().ok()?),
        None if ["llvm.", "__", "printf"].iter().any(|it| name.starts_with(it)) => type_suffix.split(name).next(),
        None => None,
    }
}

impl fmt::Display for Ingredient {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Operation(name) => f.write_str(name),
            Self::Type(unusual) => unusual.fmt(f),
        }
    }
}

/// Ingredients are stored and listed in alphabetical order.
impl Ord for Ingredient {
    fn cmp(&self, other: &Self) -> Ordering {
        self.to_string().cmp(&other.to_string())
    }
}

impl PartialOrd for Ingredient {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<String> for Ingredient {
    fn from(name: String) -> Self {
        name.parse().map_or(Self::Operation(name), Self::Type)
    }
}

impl From<Ingredient> for String {
    fn from(ingredient: Ingredient) -> Self {
        ingredient.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_types_and_rare_types_stay() {
        let ir = "  %0 = call i24 @llvm.sadd.sat.i24(i24 %a, i24 %b)
  %1 = tail call spir_func float @_Z4fabsf(float %c)
  store float %1, ptr %out
declare i24 @llvm.sadd.sat.i24(i24, i24)";
        assert_eq!(
            ingredients(ir),
            ["fabs", "llvm.sadd.sat", "odd-width integers"].map(|name| name.to_owned().into()).into()
        );
    }
}
