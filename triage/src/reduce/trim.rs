//! The last step of reduction, on printed IR: takes away the guards and scaffolding that the
//! generator puts around each step. An edit that LLVM's parser or verifier rejects just doesn't fail
//! in the wanted way, so the edits need to know nothing of types.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use anyhow::Result;
use kernelsmith_model::{Reproducer, pattern};
use regex::{Captures, Regex};

use crate::ir_text::{defined_by, name_pattern, names, opcode};

/// Attributes that the O2 passes infer. They are noise, and an older LLVM can't read some.
static INFERRED: LazyLock<Regex> = LazyLock::new(|| {
    let words = "local_unnamed_addr|tail|mustprogress|nofree|norecurse|nosync|nounwind|willreturn|readonly|writeonly|readnone|nonnull|noundef";
    Regex::new(&format!(r" (({words})\b|(memory|captures)\([^)]*\)|initializes\((\([^)]*\)(, )?)*\))")).unwrap()
});

const TERMINATORS: [&str; 4] = ["ret", "br", "switch", "unreachable"];

/// So many arguments are tried in a value's place. One of each type is enough, and a program has few types.
const MAX_ARGUMENTS: usize = 6;

/// How far the edits go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edits {
    /// Only deleting results. What remains computes what it did, under the same guards.
    Delete,
    /// Also replacing a value with one of its operands, an argument or zero.
    Replace,
}

/// Shrinks `ir` in at most `budget` tries. If a candidate fails as wanted, `fails` gives it as LLVM
/// prints it. Nothing is parsed here, since LLVM's parser can abort on a broken module.
pub fn trim(
    ir: &str,
    edits: Edits,
    mut budget: usize,
    mut fails: impl FnMut(&str) -> Result<Option<String>>,
) -> Result<String> {
    let mut best = fails(&without_inferred(ir))?.unwrap_or_else(|| ir.into());
    // Counted from the end, where it stays put as the edits delete what comes before.
    let (mut from_end, mut changed) = (0, false);
    while budget > 0 {
        let text = Text(best.lines().map(String::from).collect());
        let Some(line) = text.0.len().checked_sub(from_end + 1) else {
            if !std::mem::take(&mut changed) {
                break;
            }
            from_end = 0;
            continue;
        };
        from_end += 1;
        for candidate in text.without(line, edits).take(budget) {
            budget -= 1;
            if let Some(printed) = fails(&candidate)?.filter(|it| !has_more_nulls(it, &best)) {
                (best, changed, from_end) = (printed, true, from_end - 1);
                break;
            }
        }
    }
    Ok(best)
}

/// The reproducer without the kernel arguments that nothing uses, in its IR and its launches.
pub fn without_unused_arguments(reproducer: &Reproducer) -> Reproducer {
    // With metadata behind it, a kernel doesn't match: that may describe each argument.
    let definition = pattern!(r"^(define spir_kernel void @(\w+)\()(.*)(\)[^!]*)$");
    let parameter = pattern!(r"(.*? (%[\w.]+))(?:, |$)");
    let (text, mut launches) = (Text(reproducer.ir.lines().map(String::from).collect()), reproducer.launches.clone());
    let mut trim_line = |line: usize| {
        let (_, [head, kernel, parameters, tail]) = definition.captures(&text.0[line])?.extract();
        let body = &text.0[text.function_at(line)][1..];
        let is_used = |name| body.iter().flat_map(|line| names(line)).any(|used| used == name);
        let launch = launches.iter_mut().find(|launch| launch.kernel == kernel)?;
        let mut kept = Vec::new();
        for (found, argument) in parameter.captures_iter(parameters).zip(std::mem::take(&mut launch.args)) {
            let (_, [declaration, name]) = found.extract();
            if is_used(name) {
                kept.push(declaration);
                launch.args.push(argument);
            }
        }
        Some(format!("{head}{}{tail}", kept.join(", ")))
    };
    let ir = (0..text.0.len()).map(|line| trim_line(line).unwrap_or_else(|| text.0[line].clone()) + "\n").collect();
    Reproducer { launches, ..reproducer.with_ir(ir) }
}

fn without_inferred(ir: &str) -> String {
    let text = INFERRED.replace_all(ir, "");
    // The parser takes no empty group of attributes, and ignores a reference to a missing one.
    let lines = text.lines().filter(|line| !(line.starts_with("attributes ") && line.ends_with("{ }")));
    lines.collect::<Vec<_>>().join("\n")
}

/// Zero is a fair stand-in for a number, but not for a pointer, a token or a handle.
fn has_more_nulls(now: &str, before: &str) -> bool {
    let nulls = [" null", " none", ") zeroinitializer"];
    nulls.iter().any(|it| now.matches(it).count() > before.matches(it).count())
}

/// A module's lines. A deleted one is left empty, so that the others keep their numbers.
#[derive(Clone)]
struct Text(Vec<String>);

impl Text {
    /// The ways to do without the instruction on `line`.
    fn without(&self, line: usize, edits: Edits) -> impl Iterator<Item = String> {
        let mut stand_ins = Vec::new();
        let removable = opcode(&self.0[line]).is_some_and(|it| !TERMINATORS.contains(&it));
        if removable && !self.is_used(line) {
            stand_ins.push("");
        } else if removable && edits == Edits::Replace {
            let arguments = names(&self.0[self.function_at(line).start]).filter(|it| it.starts_with('%'));
            let operands = names(&self.0[line]).skip(1).filter(|it| it.starts_with('%'));
            stand_ins.extend(operands.chain(arguments.take(MAX_ARGUMENTS)).chain(["zeroinitializer"]));
        }
        let mut seen = BTreeSet::new();
        stand_ins.retain(|it| seen.insert(*it));
        stand_ins.into_iter().map(move |stand_in| self.replacing(line, stand_in))
    }

    /// The text with `stand_in` for the value of `line`, and without all that this leaves unused.
    fn replacing(&self, line: usize, stand_in: &str) -> String {
        let (mut edited, name) = (self.clone(), defined_by(&self.0[line]));
        edited.0[line].clear();
        for other in &mut edited.0[self.function_at(line)] {
            let rename = |it: &Captures| if Some(&it[0]) == name { stand_in } else { &it[0] }.to_owned();
            *other = name_pattern().replace_all(other, rename).into();
        }
        let mut used: Vec<usize> = (0..self.0.len()).filter(|&it| self.is_used(it)).collect();
        while let Some(index) = used.iter().rposition(|&it| !edited.is_used(it)) {
            let dead = used.remove(index);
            let is_function = self.0[dead].starts_with("define ");
            let lines = if is_function { self.function_at(dead) } else { dead..dead + 1 };
            edited.0[lines].iter_mut().for_each(String::clear);
        }
        edited.0.join("\n")
    }

    /// Whether `line` defines something that another line names.
    fn is_used(&self, line: usize) -> bool {
        defined_by(&self.0[line]).is_some_and(|name| {
            let mut scope = if name.starts_with('%') { self.function_at(line) } else { 0..self.0.len() };
            let has_name = |text: &str| text.contains(name) && names(text).any(|it| it == name);
            scope.any(|other| other != line && has_name(&self.0[other]))
        })
    }

    fn function_at(&self, line: usize) -> Range<usize> {
        let start = self.0[..=line].iter().rposition(|it| it.starts_with("define "));
        let length = self.0[line..].iter().position(|it| it == "}");
        start.unwrap_or(line)..line + length.unwrap_or(0) + 1
    }
}

#[cfg(test)]
mod tests {
    use inkwell::context::Context;
    use inkwell::memory_buffer::MemoryBuffer;
    use kernelsmith_model::{Flags, Target};

    use super::*;

    const GUARDED: &str = "define spir_kernel void @k(ptr %out, i32 %a, i32 %b) {
  %amount = and i32 %b, 31
  %shifted = shl i32 %a, %amount
  store i32 %shifted, ptr %out
  %bits = call i32 @llvm.ctpop.i32(i32 %a)
  %next = getelementptr i32, ptr %out, i64 1
  store i32 %bits, ptr %next
  ret void
}
declare i32 @llvm.ctpop.i32(i32)";

    fn printed(ir: &str) -> Option<String> {
        let context = Context::create();
        let module = context.create_module_from_ir(MemoryBuffer::create_from_memory_range_copy(ir.as_bytes(), ""));
        Some(module.ok()?.print_to_string().to_string())
    }

    fn left_of_the_shift(edits: Edits) -> String {
        trim(GUARDED, edits, 100, |it| Ok(printed(it).filter(|it| it.contains(" = shl ")))).unwrap()
    }

    #[test]
    fn guards_and_other_results_go_and_the_result_stays_used() {
        let left = left_of_the_shift(Edits::Replace);
        assert!(left.contains("  %shifted = shl i32 %a, %b\n  store i32 %shifted, ptr %out, align 4\n  ret"), "{left}");
        assert!(!left.contains("ctpop"), "{left}");
    }

    #[test]
    fn inferred_attributes_go() {
        let inferred = "define void @k(ptr writeonly captures(none) initializes((0, 4), (8, 12)) %p) #0 {
  ret void
}
attributes #0 = { nounwind memory(argmem: write) }";
        let plain = trim(inferred, Edits::Delete, 10, |it| Ok(printed(it))).unwrap();
        assert!(plain.ends_with("define void @k(ptr %p) {\n  ret void\n}\n"), "{plain}");
    }

    #[test]
    fn unused_arguments_go_from_the_kernel_and_its_launch() {
        let trimmed = without_unused_arguments(&Reproducer {
            target: Target::new(""),
            flags: Flags::default(),
            launches: vec!["kernel=k args=buffer:4,value:0x01,value:0x02".parse().unwrap()],
            ir: "define spir_kernel void @k(ptr addrspace(1) %p, { i8, i8 } %a, i8 %ab) {\n  store i8 %ab, ptr %p\n}"
                .into(),
        });
        assert_eq!(trimmed.launches, ["kernel=k args=buffer:4,value:0x02".parse().unwrap()]);
        assert!(trimmed.ir.starts_with("define spir_kernel void @k(ptr addrspace(1) %p, i8 %ab) {\n"));
    }

    #[test]
    fn deleting_alone_keeps_the_guards() {
        let left = left_of_the_shift(Edits::Delete);
        assert_eq!(left.lines().filter_map(opcode).collect::<Vec<_>>(), ["and", "shl", "store", "ret"]);
    }
}
