//! The little that triage reads from lines of printed IR.

/// The opcode of an instruction's line.
pub(crate) fn opcode(line: &str) -> Option<&str> {
    let instruction = line.strip_prefix("  ").filter(|it| !it.starts_with([' ', ']', '#']))?;
    let result = instruction.split_once(" = ").filter(|_| instruction.starts_with('%'));
    result.map_or(instruction, |(_, operation)| operation).split(' ').next()
}
