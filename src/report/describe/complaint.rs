//! A tool's message, cut down to a clause that makes sense without the module at hand.

use kernelsmith_model::{operation_in, pattern};
use regex::Regex;

/// What a message says of one operation that a stage of the backend has no rule for.
pub(super) fn unhandled(message: &str) -> Option<String> {
    let stage = pattern!(r"(unable to \w+)(?: instruction| memop)?: (.*)|(cannot select): (.*)");
    if let Some(found) = stage.captures(message) {
        let (_, [complaint, instruction]) = found.extract();
        let opcode = Some(operation_in(instruction)).filter(|opcode| opcode.contains(['_', '.']) && opcode != "_");
        return Some(format!("{complaint} {}", opcode.as_deref().unwrap_or("the instruction")));
    }
    message.contains("selection not implemented").then(|| "the instruction selector has no case for it".into())
}

/// The opcode of the instruction that the validator quotes under its complaint.
pub(super) fn rejected_opcode(message: &str) -> Option<&str> {
    let quoted = pattern!(r"\n +(?:%\S+ = )?(Op\w+)").captures(message)?;
    Some(quoted.extract::<1>().1[0]).filter(|opcode| *opcode != "OpLabel")
}

/// The first sentence of a message, without its labels and ids.
pub(super) fn clause(message: &str) -> String {
    let edits: [(&Regex, &str); 14] = [
        (
            pattern!(
                r"^(LLVM ERROR: |error: |<unknown>:0:0: in function .*?\): |\*\*\* |\[VUID-[^\]]*\] )+| \*\*\*$| ?\(in function.*"
            ),
            "",
        ),
        (pattern!(r"(\w\w|\))\. [A-Z].*"), "$1"),
        (pattern!(r"^(Invalid instruction \w+) starting at word \d+"), "$1"),
        (pattern!(r"^(?:ID|Id) (?:'[^']*'|\d+)"), "an id"),
        (pattern!(r"\b([Tt]he) <(?:id|ID)> ([a-z])"), "$1 id $2"),
        (pattern!(r" that targets '[^']*'| \('[^']*' -> '[^']*'\)|(?: in)?: ?%\d+:.*"), ""),
        (pattern!(r" ?(?:<(?:id|ID)> )?'\d+\[%[^\]]*\]('s|')| (?:<id>|<ID>|Id) \d+"), "$1"),
        (pattern!(r"'(\W|$)|(^|\W)'"), "$1$2"),
        (pattern!(r" ?<(?:id|ID)>|\b\(\d+\)| \(or [^)]*\)| (headed by|id)\b(?: *$|(,))"), "$2"),
        // The validator puts a bare opcode before or after its complaint.
        (pattern!(r"^[A-Z][a-z]+[A-Z]\w+: "), ""),
        (pattern!(r"^(Expected .*): [A-Z]\w+( operand.*)?$"), "$1"),
        (pattern!(r",+"), ","),
        (pattern!(r"\s+"), " "),
        (pattern!(r"[\s.!:]+$"), ""),
    ];
    let line = message.trim().lines().next().unwrap_or_default().to_owned();
    let text = edits.iter().fold(line, |text, (from, to)| from.replace_all(&text, *to).into());
    match pattern!(r"^(?:[A-Z][a-z]+ (?:[a-z\d]|SPIR)|(?:The|All|Expected) )").is_match(&text) {
        true => text[..1].to_lowercase() + &text[1..],
        false => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clause_keeps_numbers_and_names_and_loses_ids() {
        for (message, wanted) in [
            (
                "OpStore Pointer <id> '15[%15]'s type does not match Object <id> '13[%13]'s type.\n  OpStore %15",
                "OpStore Pointer's type does not match Object's type",
            ),
            ("[VUID-A-1] Expected 32-bit int type for Base: BitCount\nMore", "expected 32-bit int type for Base"),
            ("The <id> passed to OpAccessChain is bad.", "the id passed to OpAccessChain is bad"),
            ("Case construct that targets '5[%5]' has a fault", "case construct has a fault"),
            ("Back-edges ('7[%7]' -> '5[%5]') can't be", "Back-edges can't be"),
            ("Unknown function in:%7:iid = OpFunctionCall %2:type", "unknown function"),
            ("error: <unknown>:0:0: in function k void (): no variadic functions", "no variadic functions"),
            ("ID '23[%23]' has not been defined", "an id has not been defined"),
            ("In SPIR-V 1.6 or later, labels differ. Or else.", "in SPIR-V 1.6 or later, labels differ"),
            ("*** Bad machine code: Defs don't dominate. ***", "bad machine code: Defs don't dominate"),
        ] {
            assert_eq!(clause(message), wanted);
        }
    }
}
