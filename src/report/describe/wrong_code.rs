//! The words for output that is valid, and means something else than the IR.

use kernelsmith_interpreter::raw::Module;
use kernelsmith_model::{Failure, Mismatch, MismatchKind, Stage, WrongCode, pattern};
use regex::Captures;

use super::rewording::{LOSSES, UNDEFINED};
use super::subject::Subject;
use super::{Predicate, values};

/// What becomes of the subject, and the evidence for that.
pub(super) fn in_words(
    module: Option<Module>,
    subject: &Subject,
    failure: &Failure,
    wrong_code: &WrongCode,
) -> (Predicate, String) {
    let mismatch = &wrong_code.mismatch;
    let results = mismatch.difference.as_ref().map(|difference| match module {
        Some(module) => values::expected_and_actual(module, difference),
        None => [difference.expected.clone(), difference.actual.clone()],
    });
    match failure.signature.import() {
        Some(import) => (imported(subject, import), failure.message.clone()),
        None if mismatch.kind.is_loss() || !mismatch.kind.is_of_a_run() => {
            // The summary says what the first of several lines does.
            let details = failure.message.split_once('\n').map_or(failure.message.as_str(), |(_, details)| details);
            (lost(&subject.in_full, mismatch), details.into())
        }
        None => {
            let predicate = miscompiled(subject, mismatch, results.as_ref(), failure.stage == Some(Stage::Passes));
            (predicate, comparison(module, wrong_code, results))
        }
    }
}

fn imported(subject: &Subject, import: &str) -> Predicate {
    let it = &subject.in_full;
    let (ending, sentence) = match subject.first().is_some_and(|part| part.name.contains(import)) {
        true => (
            "is not translated, and stays a call of an imported function".into(),
            format!("the backend does not translate {it}, so the SPIR-V imports it like any unknown function"),
        ),
        false => (
            format!("makes the SPIR-V import {import}"),
            format!("for {it}, the SPIR-V imports {import}, which the IR does not expect anyone else to define"),
        ),
    };
    Predicate { endings: vec![ending], sentence }
}

/// The values are right, and something else that the IR guarantees is not.
fn lost(subject: &str, Mismatch { kind, cause, .. }: &Mismatch) -> Predicate {
    let (brief, fault) = match kind {
        MismatchKind::FalseClaim => ("compiles to a false claim", "asserts something that doesn't hold"),
        MismatchKind::LostPrecision => ("loses precision", "may be less exact than the IR allows"),
        MismatchKind::ChangedInterface => ("changes the module's interface", "has another interface than the IR"),
        _ => ("loses a guarantee", "guarantees less than the IR"),
    };
    let (ending, sentence) = match Some(LOSSES.apply(cause)).filter(|ending| ending != cause) {
        Some(ending) => (ending.clone(), format!("the output is valid, but {fault}: {subject} {ending}")),
        None => (format!("{brief}: {cause}"), format!("for {subject}, the output is valid, but {fault}: {cause}")),
    };
    Predicate { endings: vec![ending, brief.into()], sentence }
}

fn miscompiled(subject: &Subject, mismatch: &Mismatch, results: Option<&[String; 2]>, in_passes: bool) -> Predicate {
    // The interpreter names an instruction as the grammar does, without its prefix.
    let cause = pattern!(r"(^| in )([A-Z]\w+)$").replace(&mismatch.cause, |found: &Captures| match in_passes {
        true => found[0].to_lowercase(),
        false => format!("{}Op{}", &found[1], &found[2]),
    });
    let cause = UNDEFINED.apply(&cause);
    let (when, compiled) = if in_passes { (" after the O2 passes", "the optimized IR") } else { ("", "the SPIR-V") };
    let gives = if subject.is_alone() { "gives" } else { "leads to" };
    let difference = mismatch.difference.as_ref();
    let is_old = |value: &str| difference.is_some_and(|it| values::is_old_content(&mismatch.launch, it, value));
    let only_writes = subject.first().is_some_and(|part| part.name == "store" || part.name.starts_with("llvm.mem"));
    let (ending, fault) = match (mismatch.kind, results.zip(difference)) {
        (MismatchKind::WrongValue, Some(([expected, _], it))) if is_old(&it.actual) => (
            format!("fails to store {expected}{when}"),
            format!("{expected} should be stored, but {compiled} leaves the old content in its place"),
        ),
        (MismatchKind::WrongValue, Some(([expected, actual], it))) if only_writes && is_old(&it.expected) => (
            format!("overwrites byte {} of its buffer{when}, which should stay as it is", it.offset),
            format!("byte {} of the buffer should stay {expected}, but {compiled} writes {actual} there", it.offset),
        ),
        (MismatchKind::WrongValue, Some(([expected, actual], _))) => (
            format!("{gives} {actual}{when}, not {expected}"),
            format!("the result should be {expected}, but {compiled} computes {actual}"),
        ),
        (MismatchKind::UndefinedValue, Some(([expected, _], _))) => (
            format!("{gives} an undefined value from {cause}{when}, not {expected}"),
            format!("the result should be {expected}, but in {compiled} it is an undefined value from {cause}"),
        ),
        (MismatchKind::UndefinedValue, None) => (
            format!("comes to depend on an undefined value from {cause}{when}"),
            format!("a branch or an address in {compiled} depends on an undefined value from {cause}"),
        ),
        _ => (
            format!("compiles to undefined behaviour{when}: {cause}"),
            format!("the IR is well defined, but {compiled} has undefined behaviour ({cause})"),
        ),
    };
    let culprit = if in_passes { "the O2 passes miscompile" } else { "the backend miscompiles" };
    Predicate {
        endings: vec![ending, format!("is miscompiled{when}")],
        sentence: format!("{culprit} {}: {fault}", subject.in_full),
    }
}

/// The input, and the expected and the actual value.
fn comparison(module: Option<Module>, wrong_code: &WrongCode, results: Option<[String; 2]>) -> String {
    let Mismatch { launch, difference, .. } = &wrong_code.mismatch;
    let inputs = values::inputs(module, launch);
    let sizes = |sizes: [u32; 3]| sizes.map(|size| size.to_string()).join("x");
    let mut lines = vec![match launch.global {
        [1, 1, 1] => format!("One invocation of {}", launch.kernel),
        global => format!("{} invocations of {}, in groups of {}", sizes(global), launch.kernel, sizes(launch.local)),
    }];
    lines.extend(inputs.iter().map(|(name, value)| format!("  {name}: {value}")));
    if let Some((difference, [expected, actual])) = difference.as_ref().zip(results) {
        let with_bits = |typed: String, bits: &str| match bits.starts_with("0x") && !typed.starts_with("0x") {
            true => format!("{typed} ({})", bits.split(' ').next().unwrap_or(bits)),
            false => typed,
        };
        let buffer = inputs.get(difference.argument).map_or("the buffer", |(name, _)| name);
        lines.push(format!("Afterwards, at byte {} of {buffer}", difference.offset));
        lines.push(format!("  expected: {}", with_bits(expected, &difference.expected)));
        let remark =
            if values::is_old_content(launch, difference, &difference.actual) { ", as before the launch" } else { "" };
        lines.push(format!("  actual:   {}{remark}", with_bits(actual, &difference.actual)));
    }
    if difference.is_none() {
        lines.push("The IR runs to its end without undefined behaviour, and the compiled code does not.".into());
    }
    if wrong_code.passes_unchecked {
        lines.push("The O2 passes may be at fault: the LLVM that kernelsmith links can't read their output.".into());
    }
    lines.join("\n")
}
