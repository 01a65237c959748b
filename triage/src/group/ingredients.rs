//! What a reproducer is made of, read from its text.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;

use kernelsmith_model::pattern;
use serde::{Deserialize, Serialize};

use crate::ir_text::opcode;
use crate::unusual_type::UnusualType;

/// What any program is made of, and so says nothing about a bug.
const SCAFFOLDING: [&str; 9] = [
    "ret",
    "load",
    "store",
    "getelementptr",
    "alloca",
    "llvm.experimental.convergence.entry",
    "llvm.spv.resource.getpointer",
    "llvm.spv.resource.handlefrombinding",
    "spirv.VulkanBuffer",
];

/// What makes, guards and stores the operands of any operation, and what steers any control flow.
const GLUE: [&str; 17] = [
    "add",
    "addrspacecast",
    "and",
    "extractelement",
    "get_global_id",
    "icmp",
    "insertelement",
    "llvm.experimental.convergence.loop",
    "llvm.spv.thread.id",
    "mul",
    "phi",
    "sext",
    "shufflevector",
    "switch",
    "trunc",
    "urem",
    "zext",
];

/// What passes values of any kind around.
const STRUCTURE: [&str; 5] = ["br", "call", "extractvalue", "insertvalue", "select"];

/// What everyday code does with a truth value.
const LOGIC: [&str; 12] = [
    "and",
    "br",
    "call",
    "extractelement",
    "extractvalue",
    "insertelement",
    "or",
    "phi",
    "select",
    "shufflevector",
    "xor",
    "zext",
];

/// Something that sets one reproducer apart from others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Ingredient {
    /// An opcode, or the name of a called intrinsic or builtin, an opaque type or an oddity.
    Operation(String),
    Type(UnusualType),
}

/// How much an ingredient says about a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Two reproducers of one bug often differ in it.
    Glue,
    /// Two reproducers of different bugs often share it.
    Structure,
    Subject,
}

/// The instructions, the called functions, the rare types and the oddities of a program.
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
        (UnusualType::LongVectors, code().any(|line| pattern!(r"<([5-9]|\d\d+) x ").is_match(line))),
        (UnusualType::Bool, code().any(computes_with_i1)),
    ];
    let types = types.into_iter().filter_map(|(unusual, occurs)| occurs.then_some(Ingredient::Type(unusual)));
    let names = code().filter_map(|line| callee(line).or(opcode(line)));
    let opaque_types = pattern!(r#"target\("(spirv\.\w+)""#).captures_iter(ir).map(|found| found.extract::<1>().1[0]);
    let oddities = [
        ("alias scopes", pattern!(r", !(alias\.scope|noalias) ")),
        ("debug information", pattern!(r"(?m)^!llvm\.dbg\.cu ")),
        ("inline assembly", pattern!(r#" asm (\w+ )*""#)),
        ("unnamed function", pattern!(r"(?m)^define [^@]*@\d+\(")),
        ("vector of pointers", pattern!(r"<\d+ x ptr\b")),
    ];
    names
        .chain(opaque_types)
        .chain(oddities.into_iter().filter_map(|(name, shape)| shape.is_match(ir).then_some(name)))
        .filter(|name| !SCAFFOLDING.contains(name))
        .map(|name| Ingredient::Operation(name.into()))
        .chain(types)
        .collect()
}

/// Whether a line takes `i1` for a number, and not just for a truth value.
fn computes_with_i1(line: &str) -> bool {
    let is_logic = opcode(line).is_some_and(|opcode| LOGIC.contains(&opcode) || opcode == "tail");
    pattern!(r"@llvm\.[\w.]*[.\d]i1[.(]").is_match(line) || !is_logic && pattern!(r"\bi1\b").is_match(line)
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

impl Ingredient {
    pub(super) fn role(&self) -> Role {
        match self {
            Self::Operation(name) if GLUE.contains(&name.as_str()) => Role::Glue,
            Self::Operation(name) if STRUCTURE.contains(&name.as_str()) => Role::Structure,
            _ => Role::Subject,
        }
    }

    pub(super) fn as_type(&self) -> Option<UnusualType> {
        if let Self::Type(unusual) = self { Some(*unusual) } else { None }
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

    #[test]
    fn a_vector_of_pointers_is_no_scaffolding() {
        let ir = "  %1 = extractelement <2 x ptr> %0, i64 0";
        assert_eq!(ingredients(ir), ["extractelement", "vector of pointers"].map(|name| name.to_owned().into()).into());
    }

    #[test]
    fn i1_is_a_rare_type_only_where_it_is_taken_for_a_number() {
        for (line, is_rare) in [
            ("  %1 = sitofp i1 %0 to float", true),
            ("  %1 = call <2 x i1> @llvm.umin.v2i1(<2 x i1> %0, <2 x i1> %0)", true),
            ("  %1 = select i1 %0, i32 1, i32 2", false),
            ("  %1 = tail call i32 @llvm.ctlz.i32(i32 %0, i1 false)", false),
        ] {
            assert_eq!(ingredients(line).contains(&Ingredient::Type(UnusualType::Bool)), is_rare, "{line}");
        }
    }
}
