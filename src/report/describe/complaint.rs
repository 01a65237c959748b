//! A tool's message, cut down to a clause that makes sense without the module at hand.

use kernelsmith_model::{operation_in, pattern};
use regex::Regex;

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

/// Applies each edit in turn.
pub(super) fn reworded(text: &str, edits: &[(&Regex, &str)]) -> String {
    edits.iter().fold(text.into(), |text, (from, to)| from.replace_all(&text, *to).into())
}

/// A [`clause`] in the few words that a title has room for. Words that no row knows stay as they are.
pub(super) fn gist(clause: &str) -> String {
    let edits: [(&Regex, &str); 40] = [
        (pattern!(r" \(Op\w+\)|^\d\w\w operand of \w+: operand |^in SPIR-V 1\.\d or \w+, |^Vulkan, "), ""),
        // Capabilities and extensions.
        (pattern!(r"^(?:Opcode|operand \d+ of) (\w+) requires"), "Op$1 requires"),
        (pattern!(r"one of these capabilities: (\w+)$"), "the $1 capability"),
        (pattern!(r"one of these extensions: (\w+)$"), "$1"),
        (
            pattern!(r"^(?:using .* requires|in Logical addressing, .* if) (?:the|capability) (\w+).*"),
            "the $1 capability is missing",
        ),
        (pattern!(r"^(\w+) capability is additionally required.*"), "the $1 capability is missing"),
        (pattern!(r"^(\w+) decoration can .* only if (the \w+ capability).*"), "$1 requires $2"),
        (pattern!(r"^64-bit atomics require (the \w+ capability)"), "$1 is missing"),
        // Decorations.
        (pattern!(r"^(\w+) decoration can be applied only to .*"), "$1 is not allowed on it"),
        (
            pattern!(r"^(?:Fragment .* must have a|.* must be decorated with) (Flat|Block).*"),
            "a $1 decoration is missing",
        ),
        (pattern!(r"^a module-scope OpVariable with init.* Import .*"), "an import has an initializer"),
        (pattern!(r"^structure member (\d+) at offset \d+ overlaps.*"), "member $1 overlaps the one before it"),
        // Indexes, whose values may be garbage.
        (pattern!(r"^(?:index|(?:vector|array) access) is out of bounds.*"), "an index is out of bounds"),
        (pattern!(r"^\w+ reached non-composite type while.*"), "too many indexes"),
        (
            pattern!(r".*\b(result|Object) type does not match the type that results from indexing.*"),
            "$1 type and member type differ",
        ),
        // The binary format.
        (pattern!(r"^end of input reached while decoding (\w+).*"), "$1 lacks an operand"),
        (pattern!(r"^invalid instruction (\w+): expected no more operands.*"), "$1 has too many operands"),
        (pattern!(r"^the high-order bits of a literal .*"), "a literal has stray high-order bits"),
        (pattern!(r"^decorations taking ID parameters .*"), "a decoration that takes an id needs OpDecorateId"),
        // Control flow.
        (pattern!(r"^\w+ must appear in a block"), "an instruction follows the end of its block"),
        (pattern!(r"must immediately precede either .*"), "must come right before a branch"),
        (
            pattern!(r"^the (\w+) construct with the .* dominate the merge block"),
            "a $1 header does not dominate its merge block",
        ),
        (pattern!(r"^True Label and False Label must be different labels"), "its labels must differ"),
        (pattern!(r"^loop intrinsic cannot be preceded by .*"), "it follows a convergent operation"),
        (pattern!(r"^entry intrinsic can occur only in .*"), "it leaves the entry block"),
        (pattern!(r"^convergence control tokens can only be produced .*"), "a token comes from no intrinsic"),
        // Memory semantics.
        (
            pattern!(r".*Unequal Memory Semantics must not use a stronger .*"),
            "the ordering on failure is stronger than on success",
        ),
        (
            pattern!(r"^Memory Semantics with (\w+) memory order must not be used in the Vulkan API"),
            "Vulkan forbids $1",
        ),
        (
            pattern!(r"^Memory Semantics with at least one .* non-relaxed memory order.*"),
            "the semantics have a storage class but no ordering",
        ),
        // Types.
        (pattern!(r"^expected input and Result Type to point to the same type"), "a cast changes the pointee type"),
        (pattern!(r"^expected (\w+) to be a pointer to scalar or vector.*"), "$1 points to no scalar or vector"),
        (pattern!(r"^Image Format signedness .*"), "the signs of the format and the type differ"),
        (pattern!(r"^stride must be a (\d+)-bit int .*"), "the stride must have $1 bits"),
        (pattern!(r"^the Result Type of \w+ must be OpTypePointer"), "Result Type must be a pointer"),
        (pattern!(r"the intrinsic llvm\.\S+ that"), "an intrinsic that"),
        (pattern!(r"^doesn't "), "it doesn't "),
        (pattern!(r"^Op\w+ (.*'s type does not match|Constituent |Function )"), "$1"),
        (
            pattern!(r"^(?:expected )?(?:operand )?(\w+) (?:data type )?(?:must be|to be) a result id of"),
            "$1 must be a",
        ),
        (pattern!(r"^.*, but (no .*)"), "$1"),
        (pattern!(r"(?:, or |, and |: expected \d|\. ).*"), ""),
    ];
    reworded(clause, &edits)
}

/// The first sentence of a message, without its labels and ids.
pub(super) fn clause(message: &str) -> String {
    let edits: [(&Regex, &str); 18] = [
        (
            pattern!(
                r"^(LLVM ERROR: |error: |<unknown>:0:0: in function .*?\): |\*\*\* |\[VUID-[^\]]*\] )+| \*\*\*$| ?\(in function.*"
            ),
            "",
        ),
        (pattern!(r"(\w\w|\)| \d)\. [A-Z].*"), "$1"),
        (pattern!(r"^Type Id \d+"), "a type"),
        (pattern!(r"^(?:ID|Id|Operand) '[^']*'|^(?:ID|Id)(?: \d+)?\b"), "an id"),
        (pattern!(r" starting at word \d+| for \d+(:)|^(?:OpenCL\.std|NonSemantic\S*) \w+: "), "$1"),
        (pattern!(r"^OpVariable, <id> '[^']*', "), ""),
        (pattern!(r" <id>('s)"), "$1"),
        (pattern!(r"^block "), "a block "),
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
    let text = reworded(message.trim().lines().next().unwrap_or_default(), &edits);
    match pattern!(r"^(?:[A-Z][a-z-]+ (?:[a-z]|SPIR)|(?:A|In|The|All|Expected|Operand|Missing|Un[a-z]+(?:ed|wn)) )")
        .is_match(&text)
    {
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
