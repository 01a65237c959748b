//! Reproducers, failures and skips as plain text.

use kernelsmith_model::{Failure, Level, Reproducer, Skip, SkipReason};
use serde_json::json;

use super::VERSION;
use super::directives::{inert_comment, inert_ir};
use super::templates::render;

/// A whole `.ll` file. `origin` says in a few words where it comes from.
pub fn ll_file(reproducer: &Reproducer, origin: &str, level: Level) -> String {
    let Reproducer { ir, flags, launches, .. } = reproducer;
    let values = json!({
        "origin": inert_comment(origin),
        "level": level,
        "has_opt": level == Level::O2 && flags.runs_passes(level),
        "flags": ([flags.options(), vec![flags.file_type().into()]].concat()),
        "launches": launches,
        "version": VERSION,
        "generator": kernelsmith_generator::VERSION,
    });
    let ir = inert_ir(ir);
    // The parser names a module after its file, so this comment would only mislead.
    let body = ir.lines().filter(|line| !line.starts_with("; ModuleID"));
    body.fold(render("header.ll", &values), |text, line| text + line + "\n")
}

/// A failure's message, or for a wrong result the input with the expected and the actual value.
pub fn explanation(failure: &Failure) -> String {
    let Some(wrong_code) = failure.wrong_code.as_ref().filter(|_| failure.signature.loss().is_none()) else {
        return failure.message.clone();
    };
    let mismatch = &wrong_code.mismatch;
    let mut lines = vec![format!("{:#}", failure.signature), format!("launch:   {:#}", mismatch.launch)];
    for (index, argument) in mismatch.launch.args.iter().enumerate() {
        lines.push(format!("input {index}:  {argument}"));
    }
    lines.push("          (bytes in memory order)".into());
    if let Some(difference) = &mismatch.difference {
        lines.push(format!("output:   argument {}, at byte {}", difference.argument, difference.offset));
        lines.push(format!("expected: {}", difference.expected));
        lines.push(format!("actual:   {}", difference.actual));
    }
    if wrong_code.passes_unchecked {
        lines.push("The O2 passes may be at fault: the LLVM that kernelsmith links can't read their output.".into());
    }
    lines.join("\n")
}

/// Which oracle could not judge an output, and why.
pub fn skip_note(skip: &Skip) -> String {
    match skip.reason {
        SkipReason::NotValidated => format!("not validated: {}", skip.detail),
        _ => format!("not compared: {skip}"),
    }
}
