//! Reduces messages and stacks to what stays the same for one bug.

use std::sync::LazyLock;

use regex::Regex;

const MAX_CAUSE_CHARS: usize = 120;
/// A function that is on the stack this often is part of a runaway recursion.
const RECURSION: usize = 8;

/// What varies between reports of one bug, and what takes its place. Applied in this order.
const VARYING: [(&str, &str); 11] = [
    (r"^(Unknown function) in:.*", "$1"),
    (r" ?\(in function.*", ""),
    (r"\[VUID-[^\]]*\] ", ""),
    (r"'?\d+\[%[^\]]*\]'?", "_"),
    (r#"\B'[^']*'\B|"[^"]*""#, "_"),
    (r"[%@][\w.$-]+|\b_Z\w+", "_"),
    (r"<\d+ x [^>]*>|\b[isp]\d+\b", "_"),
    (r"\b(0x[0-9a-fA-F]+|\d+)\b", "_"),
    (r"\(.*\)", "()"),
    (r"_([ ,]+_\b)+", "_"),
    (r"[\s:]+$", ""),
];

/// Functions that only carry a failure or a call, and say nothing about the cause.
const PLUMBING: [&str; 13] = [
    "std::",
    "__",
    "operator ",
    "abort",
    "raise",
    "gsignal",
    "pthread_kill",
    "SignalHandler",
    "llvm::sys::",
    "llvm::report",
    "llvm::llvm_unreachable",
    "llvm::function_ref",
    "llvm::detail::",
];

/// Compiles a pattern once.
macro_rules! pattern {
    ($pattern:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).unwrap());
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// The first line of a message without its ids, names, types and numbers. Where an instruction
/// could not be handled, its opcode or intrinsic stays.
pub(crate) fn generalize(message: &str) -> String {
    static RULES: LazyLock<Vec<(Regex, &str)>> =
        LazyLock::new(|| VARYING.map(|(from, to)| (Regex::new(from).unwrap(), to)).into());
    let line = message.trim().lines().next().unwrap_or_default();
    let unhandled = pattern!(
        r"^(unable to [a-z ]+?|cannot select|Intrinsic selection not implemented|VReg has no [a-z]+ after selection): (.*)"
    );
    if let Some(found) = unhandled.captures(line) {
        return format!("{}: {}", &found[1], operation(&found[2]));
    }
    let rewrite = |text: String, (from, to): &(Regex, &str)| from.replace_all(&text, *to).into();
    let general = RULES.iter().fold(line.to_owned(), rewrite);
    general.chars().take(MAX_CAUSE_CHARS).collect()
}

/// The intrinsic, without its type suffixes, or the opcode of a printed IR or machine instruction.
pub(crate) fn operation(instruction: &str) -> String {
    if let Some(name) = pattern!(r"\bllvm(\.[a-z0-9_]+)+").find(instruction) {
        let is_type = pattern!(r"^((nx)?v|[ipfa]|bf)\d|^(s_|sl_|tspirv)");
        let parts = name.as_str().split('.');
        let parts: Vec<&str> = parts.take_while(|part| !is_type.is_match(part)).collect();
        return parts.join(".");
    }
    let machine = pattern!(r"\b(G_|Op[A-Z])[A-Za-z0-9_]+|\b[A-Z][A-Z_]{2,}\b").find(instruction);
    let opcode = machine.or_else(|| pattern!(r"\b[a-z_]+\b").find(instruction));
    opcode.map_or("_", |opcode| opcode.as_str()).into()
}

/// A demangled C++ name without its return type, template arguments and parameters.
pub(crate) fn function_name(demangled: &str) -> String {
    let demangled = demangled.replace("(anonymous namespace)::", "");
    let (mut name, mut depth) = (String::new(), 0usize);
    for c in demangled.chars() {
        let in_operator = name.trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        match c {
            '(' if depth == 0 && !name.is_empty() => break,
            _ if in_operator && depth == 0 => name.push(c),
            '<' | '[' | '(' => depth += 1,
            '>' | ']' | ')' => depth = depth.saturating_sub(1),
            ' ' if depth == 0 => name.clear(),
            _ if depth == 0 => name.push(c),
            _ => {}
        }
    }
    name
}

fn telling(stack: &[String]) -> impl DoubleEndedIterator<Item = &str> + Clone {
    let is_plumbing = |name: &&str| PLUMBING.iter().any(|prefix| name.starts_with(prefix));
    let names = stack.iter().map(String::as_str).filter(move |it| !is_plumbing(it));
    names.map(|name| name.trim_start_matches("llvm::"))
}

/// The innermost function, and the innermost one of the backend if that is another.
pub(crate) fn crash_site(stack: &[String]) -> Option<String> {
    let top = telling(stack).next()?;
    Some(match telling(stack).find(|name| name.contains("SPIRV")) {
        Some(backend) if backend != top => format!("{top} < {backend}"),
        _ => top.into(),
    })
}

/// One function of a runaway recursion, whichever of its frames happened to be on top.
pub(crate) fn recursion(stack: &[String]) -> Option<&str> {
    let recurs = |name: &&str| telling(stack).filter(|it| it == name).count() >= RECURSION;
    telling(stack).filter(recurs).min()
}

/// The pass that was running. A hang is interrupted anywhere, but always under the same pass.
pub(crate) fn running_pass(stack: &[String]) -> Option<&str> {
    let is_driver = pattern!(r"PassManager|PassAdaptor|Wrapper|MachineFunctionPass::|Repeated");
    let passes = telling(stack).filter(|name| !is_driver.is_match(name));
    let mut entries = passes.filter_map(|name| name.rsplit_once("::"));
    let is_entry = |method: &str| method == "run" || method.starts_with("runOn");
    entries.rfind(|(_, method)| is_entry(method)).map(|(pass, _)| pass)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_lose_what_varies_and_keep_the_operation() {
        for (message, general) in [
            (
                "cannot select: %10:iid(s64), %11:iid(s64) = nsw G_SADDO %8:iid (in function: k)",
                "cannot select: G_SADDO",
            ),
            (
                "unable to translate instruction: call: '  %r = call <2 x i8> @llvm.sshl.sat.v2i8(",
                "unable to translate instruction: llvm.sshl.sat",
            ),
            (
                "unable to legalize instruction: %3:_(s32) = G_FEXP10 %2:_ (in function: Op)",
                "unable to legalize instruction: G_FEXP10",
            ),
            ("Unknown function in:%9:iid = OpFunctionCall %3:type, %8:fid", "Unknown function"),
            (
                "OpStore Pointer <id> '14[%out]'s type does not match Object <id> '9[%9]'s type.\n  OpStore",
                "OpStore Pointer <id> _s type does not match Object <id> _s type.",
            ),
            (
                "Capability Int64 isn't in version 1.4, and 'k0' can't have i24 (in function: k0)",
                "Capability Int64 isn't in version _._, and _ can't have _",
            ),
        ] {
            assert_eq!(generalize(message), general);
        }
    }

    #[test]
    fn names_lose_types_and_parameters() {
        for (demangled, name) in [
            ("(anonymous namespace)::Pass::run(llvm::Function&) const", "Pass::run"),
            ("llvm::Value* llvm::cast<llvm::A<int>, void (int)>(int)", "llvm::cast"),
            ("llvm::name[abi:cxx11](int)::$_0::operator()(int)", "llvm::name"),
            ("llvm::raw_ostream::operator<<(char)", "llvm::raw_ostream::operator<<"),
        ] {
            assert_eq!(function_name(demangled), name);
        }
    }

    #[test]
    fn a_recursion_has_one_name_whatever_is_on_top() {
        let stack = |top: &[&str]| -> Vec<String> {
            let cycle = ["b", "c"].repeat(RECURSION);
            top.iter().chain(&cycle).map(|&name| name.into()).collect()
        };
        assert_eq!(recursion(&stack(&["a", "c"])), Some("b"));
        assert_eq!(recursion(&stack(&[])), Some("b"));
    }
}
