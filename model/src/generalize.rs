//! Reduces a tool's message to what stays the same for one bug.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern;

/// A signature has to fit on one line of a table.
const MAX_CAUSE_CHARS: usize = 120;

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

/// The first line of a message without its ids, names, types and numbers. Where an instruction
/// could not be handled, its opcode or intrinsic stays.
pub fn generalize(message: &str) -> String {
    static RULES: LazyLock<Vec<(Regex, &str)>> =
        LazyLock::new(|| VARYING.map(|(from, to)| (Regex::new(from).unwrap(), to)).into());
    let line = message.trim().lines().next().unwrap_or_default();
    let unhandled = pattern!(
        r"^(unable to [a-z ]+?|cannot select|Intrinsic selection not implemented|VReg has no [a-z]+ after selection): (.*)"
    );
    if let Some(found) = unhandled.captures(line) {
        return format!("{}: {}", &found[1], operation_in(&found[2]));
    }
    let rewrite = |text: String, (from, to): &(Regex, &str)| from.replace_all(&text, *to).into();
    let general = RULES.iter().fold(line.to_owned(), rewrite);
    general.chars().take(MAX_CAUSE_CHARS).collect()
}

/// The intrinsic, without its type suffixes, or the opcode of a printed IR or machine instruction.
pub fn operation_in(instruction: &str) -> String {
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
}
