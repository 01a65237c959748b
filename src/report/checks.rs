//! The FileCheck lines that tell wrong code from its fix.
//!
//! Nobody knows yet what the right code looks like, and it may well keep each of today's instructions. So a test
//! can only rule out what is known to be wrong: an import, or the whole of the computation as it stands.

use std::collections::HashMap;

use kernelsmith_model::Mismatch;
use serde::Serialize;

use super::listing::{Instruction, Listing};

/// Nobody would review a longer pattern, and nearly any change of the backend would take it apart.
const MAX_PATTERN_LINES: usize = 64;

/// What a fix can add to a computation without changing any line of it.
const ADDITIONS: [&str; 5] = ["OpStore", "OpCopyMemory", "Barrier", "FPRoundingMode", "SaturatedConversion"];

/// The same for a lost guarantee, which a decoration or an execution mode can restore.
const RESTORATIONS: [&str; 6] = ["OpAtomic", "Volatile", "Alignment", "NoContraction", "ContractionOff", "FastMath"];

#[derive(Default, Serialize)]
pub(super) struct Checks {
    /// Lines of which none may be in the output.
    forbidden: Vec<String>,
    /// Lines that may not all be in the output.
    computation: Vec<String>,
    /// Words that make it another computation, wherever else they are.
    additions: Vec<&'static str>,
}

/// The checks that the output of `llc -filetype=asm` fails, if the evidence allows any.
pub(super) fn checks(assembly: &str, mismatch: &Mismatch, import: Option<&str>) -> Option<Checks> {
    let listing = Listing::new(assembly);
    if let Some(name) = import {
        let symbols = listing.imports(name).into_iter().filter_map(|index| listing.instructions[index].operands.get(2));
        let is_plain = |symbol: &&&str| symbol.chars().all(|c| c.is_ascii_alphanumeric() || "\"_.".contains(c));
        let forbidden: Vec<_> = symbols.filter(is_plain).map(|it| format!("LinkageAttributes {it} Import")).collect();
        return (!forbidden.is_empty()).then(|| Checks { forbidden, ..Checks::default() });
    }
    if !mismatch.kind.is_of_a_run() {
        return None;
    }
    // With branches, the same instructions could be right in another arrangement of blocks, so that is checked too.
    let has_branches = listing.instructions.iter().any(Instruction::is_fork);
    let effects = listing.select(|line| line.writes_memory() || (has_branches && line.is_control_flow()));
    let mut slice = listing.slice(&(&listing.culprits(mismatch) | &effects));
    // A string could be taken for a pattern, and computes nothing.
    slice.retain(|&index| !listing.instructions[index].text.contains('"'));
    let results = slice.iter().map(|&index| &listing.instructions[index]);
    let names = results.filter_map(|line| Some((line.result?, variable_name(line)?))).collect();

    let (mut pattern, mut left_out) = (Pattern { names, bound: Vec::new() }, Vec::new());
    let (mut computation, mut wanted) = (Vec::new(), slice.iter().copied().peekable());
    for (index, line) in listing.instructions.iter().enumerate() {
        match wanted.peek() {
            Some(&next) if next == index => {
                computation.push(pattern.binding(line)?);
                wanted.next();
            }
            // FileCheck takes the first line that fits, so one that would be mistaken gets a check of its own.
            Some(&next) if pattern.fits(&listing.instructions[next], line) => computation.push(pattern.skipping(line)),
            _ => left_out.push(line.text),
        }
    }
    let additions = ADDITIONS.into_iter().chain(RESTORATIONS.into_iter().filter(|_| mismatch.kind.is_loss()));
    let additions = additions.filter(|word| !left_out.iter().any(|line| line.contains(word))).collect();
    (1..=MAX_PATTERN_LINES).contains(&computation.len()).then(|| Checks { computation, additions, ..Checks::default() })
}

/// `Select15` for `%15 = OpSelect`.
fn variable_name(line: &Instruction) -> Option<String> {
    let word = line.opcode.trim_start_matches("Op").trim_start_matches("Type").replace("FunctionParameter", "Param");
    Some(format!("{word}{}", line.result?.strip_prefix('%')?.parse::<u32>().ok()?))
}

/// The variables of a pattern that is being written.
struct Pattern<'a> {
    /// One for each id that the computation defines.
    names: HashMap<&'a str, String>,
    /// The ids that earlier lines have captured.
    bound: Vec<&'a str>,
}

impl<'a> Pattern<'a> {
    /// The check that captures the new ids of `line`. FileCheck can't use one on the line that captures it.
    fn binding(&mut self, line: &Instruction<'a>) -> Option<String> {
        let mut new = Vec::new();
        for id in line.result.into_iter().chain(line.ids()) {
            if new.contains(&id) {
                return None;
            }
            new.extend(Some(id).filter(|id| self.names.contains_key(id) && !self.bound.contains(id)));
        }
        let check = self.check(line, &new);
        self.bound.extend(new);
        Some(check)
    }

    fn skipping(&self, line: &Instruction) -> String {
        self.check(line, &[])
    }

    fn check(&self, line: &Instruction, captured: &[&str]) -> String {
        let word = |word: &str| match self.names.get(word) {
            Some(name) if captured.contains(&word) => format!("%[[#{name}:]]"),
            Some(name) if self.bound.contains(&word) => format!("%[[#{name}]]"),
            _ if word.starts_with('%') => "%[[#]]".into(),
            _ => word.into(),
        };
        // llc puts a comment after the first line of a function.
        let end = if line.opcode == "OpFunction" { "{{.*}}" } else { "" };
        line.text.split_whitespace().map(word).collect::<Vec<_>>().join(" ") + end
    }

    /// Whether the check for `wanted` would match `other`.
    fn fits(&self, wanted: &Instruction, other: &Instruction) -> bool {
        let is_open = |word: &str| word.starts_with('%') && !self.bound.contains(&word);
        let agree = |(ours, theirs): (&&str, &&str)| ours == theirs || (is_open(ours) && theirs.starts_with('%'));
        let has_same_result = wanted.result.iter().zip(&other.result).all(agree);
        let has_same_shape = (wanted.opcode, wanted.operands.len()) == (other.opcode, other.operands.len());
        has_same_shape && has_same_result && wanted.operands.iter().zip(&other.operands).all(agree)
    }
}
