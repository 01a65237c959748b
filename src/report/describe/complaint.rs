//! A tool's message, cut down to a clause that makes sense without the module at hand.

use kernelsmith_model::{operation_in, pattern};

use super::rewording::{CLAUSES, GISTS};

/// What a message says of one operation that a stage of the backend has no rule for.
pub(super) fn unhandled(message: &str) -> Option<String> {
    let stage = pattern!(r"(unable to \w+)(?: instruction| memop)?: (.*)|(cannot select): (.*)");
    if let Some(found) = stage.captures(message) {
        let (_, [complaint, instruction]) = found.extract();
        let opcode = Some(operation_in(instruction)).filter(|opcode| opcode.contains(['_', '.']) && opcode != "_");
        return Some(format!("{complaint} {}", opcode.as_deref().unwrap_or("it")));
    }
    message.contains("selection not implemented").then(|| "the instruction selector has no case for it".into())
}

/// What the machine verifier complains of first.
pub(super) fn machine_code_fault(message: &str) -> Option<String> {
    Some(clause(&pattern!(r"Bad machine code: (.*)").captures(message)?[1]))
}

/// The opcode or the extended instruction that the validator quotes under its complaint, if that is at fault.
pub(super) fn rejected_instruction(message: &str) -> Option<&str> {
    let quoted = pattern!(r"\n +(?:%\S+ = )?(?:OpExtInst \S+ \S+ ([a-zA-Z]\w*)|(Op\w+))").captures(message)?;
    let is_bystander = |name: &str| name == "OpLabel" || message.contains("must appear in a block");
    Some(quoted.extract::<1>().1[0]).filter(|name| !is_bystander(name))
}

/// A [`clause`] in the few words that a title has room for.
pub(super) fn gist(clause: &str) -> String {
    GISTS.apply(clause)
}

/// The first sentence of a message, without its labels and ids.
pub(super) fn clause(message: &str) -> String {
    let text = CLAUSES.apply(message.trim().lines().next().unwrap_or_default());
    // The validator capitalizes the names of operands.
    let first_word = pattern!(
        r"^(?:[A-Z][a-z-]+ (?:[a-z]|SPIR)|(?:A|In|The|All|Expected|Operand|Missing|Generic|Un[a-z]+(?:ed|wn)) )"
    );
    if first_word.is_match(&text) { text[..1].to_lowercase() + &text[1..] } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gist_is_a_whole_clause() {
        for (message, wanted) in [
            ("OpenCL.std fmin: doesn't support BFloat16 type.", "it doesn't support BFloat16 type"),
            ("Opcode Ordered requires one of these capabilities: Kernel ", "OpOrdered requires the Kernel capability"),
            ("Index is out of bounds, can not find index 3813590120 in the structure", "an index is out of bounds"),
            (
                "End of input reached while decoding OpImageRead starting at word 9: more",
                "OpImageRead lacks an operand",
            ),
            ("Something else is wrong while nobody looks.", "something else is wrong while nobody looks"),
        ] {
            assert_eq!(gist(&clause(message)), wanted);
        }
    }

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
            ("Back-edges ('7[%7]' -> '5[%5]') can't be", "back-edges can't be"),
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
