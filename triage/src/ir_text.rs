//! The little that triage reads from lines of printed IR.

use kernelsmith_model::pattern;
use regex::Regex;

/// Matches the name of a value or a global.
pub(crate) fn name_pattern() -> &'static Regex {
    pattern!(r"[%@][\w.-]+")
}

/// The opcode of an instruction's line.
pub(crate) fn opcode(line: &str) -> Option<&str> {
    let instruction = line.strip_prefix("  ").filter(|it| !it.starts_with([' ', ']', '#']))?;
    let operation = defined_by(line).map_or(instruction, |name| &instruction[name.len() + " = ".len()..]);
    operation.split(' ').next()
}

/// The value, variable or helper function that a line defines or declares.
pub(crate) fn defined_by(line: &str) -> Option<&str> {
    if ["declare ", "define internal ", "define private "].iter().any(|it| line.starts_with(it)) {
        return names(line).find(|name| name.starts_with('@'));
    }
    let is_value = line.starts_with("  %") || line.starts_with('@');
    names(line).next().filter(|_| is_value)
}

pub(crate) fn names(line: &str) -> impl Iterator<Item = &str> {
    name_pattern().find_iter(line).map(|name| name.as_str())
}
