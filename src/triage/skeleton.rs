//! What a reproducer is made of, read from its text.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::aspect::Aspect;
use super::polish::opcode;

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

/// The instructions, the called functions and the rare types of a program.
pub fn skeleton(ir: &str) -> BTreeSet<String> {
    static INTEGER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[ (]i(\d+)\b").unwrap());
    let code = || ir.lines().filter(|line| opcode(line).is_some());
    let widths = code().flat_map(|line| INTEGER.captures_iter(line));
    let widths: Vec<u32> = widths.filter_map(|found| found[1].parse().ok()).collect();
    let has = |text| code().any(|line| line.contains(text));
    let types = [
        (Aspect::OddIntegers, widths.iter().any(|it| *it < 64 && ![1, 8, 16, 32].contains(it))),
        (Aspect::WideIntegers, widths.iter().any(|it| *it > 64)),
        (Aspect::SingleLanes, has("<1 x ")),
        (Aspect::Bfloat, has("bfloat")),
    ];
    let types = types.into_iter().filter(|it| it.1).map(|it| it.0.to_string());
    let names = code().filter_map(|line| callee(line).or(opcode(line)));
    names.filter(|name| !SCAFFOLDING.contains(name)).map(String::from).chain(types).collect()
}

/// Whether a program calls something whose preconditions are not LLVM's own.
pub fn calls_builtins(ir: &str) -> bool {
    let declared = ir.lines().filter(|line| line.starts_with("declare ")).filter_map(callee);
    let mut names = declared.filter(|name| !SCAFFOLDING.contains(name));
    names.any(|name| !name.starts_with("llvm.") || name.starts_with("llvm.spv."))
}

/// The intrinsic or builtin that a line calls or declares, without mangling or type suffixes.
fn callee(line: &str) -> Option<&str> {
    static FUNCTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"@(?:_Z(\d+))?([\w.]+)\(").unwrap());
    static SUFFIX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\.((v|[ipfa]|bf)\d|s_|sl_|tspirv)").unwrap());
    let found = FUNCTION.captures(line)?;
    let name = found.get(2)?.as_str();
    match found.get(1) {
        Some(length) => name.get(..length.as_str().parse().ok()?),
        None if ["llvm.", "__", "printf"].iter().any(|it| name.starts_with(it)) => SUFFIX.split(name).next(),
        None => None,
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
        assert_eq!(skeleton(ir), ["fabs", "llvm.sadd.sat", "odd-width integers"].map(String::from).into());
        assert!(!calls_builtins(ir));
        assert!(calls_builtins("declare spir_func float @_Z4fabsf(float)"));
    }
}
