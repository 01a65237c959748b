//! The words for a failure that shows without a run: a crash, an error, or output that is invalid.

use kernelsmith_model::{Crash, CrashSite, Failure, Level, Signature, Stage, pattern};

use super::Predicate;
use super::complaint::{clause, gist, machine_code_fault, rejected_instruction, unhandled};
use super::subject::Subject;
use crate::report::frames::telling_frames;

pub(super) fn of_compiling(subject: &Subject, failure: &Failure) -> Predicate {
    let (message, it, clause) = (failure.message.as_str(), &subject.in_full, clause(&failure.message));
    let in_passes = failure.stage == Some(Stage::Passes);
    match &failure.signature {
        Signature::Crash(crash) => {
            let (ending, tool) = (crashing(crash, &failure.stack), if in_passes { "opt" } else { "llc" });
            Predicate { sentence: format!("{tool} {ending} on valid IR: {it}"), endings: vec![ending] }
        }
        Signature::Hang { pass } => {
            let ending = format!("makes {} run out of time or memory", pass.as_deref().unwrap_or("the compiler"));
            Predicate { sentence: format!("{it} is valid IR, but {ending}"), endings: vec![ending] }
        }
        Signature::BrokenIr(_) => {
            let (culprit, turns) = if in_passes { ("the O2 passes", "turn") } else { ("the backend", "turns") };
            let sentence = format!("{culprit} {turns} {it} into IR that the verifier rejects: {clause}");
            quoting(&format!("becomes invalid IR in {culprit}"), &clause, sentence)
        }
        Signature::RefusedAfterO2(_) if failure.level == Some(Level::O0) => {
            let ending = "is refused, though LLVM's own passes made that integer";
            Predicate { sentence: format!("{it} {ending}: {clause}"), endings: vec![ending.into()] }
        }
        Signature::RefusedAfterO2(_) => {
            let sentence = format!("llc compiles {it} at O0, but refuses what the O2 passes make of it: {clause}");
            let mut predicate = quoting("is refused only after the O2 passes", &clause, sentence);
            let extension = pattern!(r"SPV_\w+").find(message);
            predicate.endings.splice(..0, extension.map(|name| format!("needs {} only at O2", name.as_str())));
            predicate
        }
        Signature::Invalid(_) => invalid(it, message, &clause),
        _ => fatal(subject, message, &clause),
    }
}

/// `lead`, with the gist of a tool's words if there is room.
fn quoting(lead: &str, clause: &str, sentence: String) -> Predicate {
    Predicate { endings: vec![format!("{lead}: {}", gist(clause)), lead.into()], sentence }
}

fn invalid(subject: &str, message: &str, clause: &str) -> Predicate {
    let sentence = format!("llc compiles {subject} to SPIR-V that spirv-val rejects: {clause}");
    let mut predicate = quoting("gives invalid SPIR-V", clause, sentence);
    if let Some(name) = rejected_instruction(message) {
        let lead = format!("gives an invalid {}{name}", if name.starts_with("Op") { "" } else { "OpExtInst " });
        if !gist(clause).contains(name.trim_start_matches("Op")) {
            predicate.endings.insert(0, format!("{lead}: {}", gist(clause)));
        }
        predicate.endings.pop();
        predicate.endings.push(lead);
    }
    predicate
}

fn fatal(subject: &Subject, message: &str, clause: &str) -> Predicate {
    let it = &subject.in_full;
    if let Some(fault) = machine_code_fault(message) {
        let sentence = format!("llc compiles {it} to machine code that -verify-machineinstrs rejects: {fault}");
        return quoting("fails the machine verifier", &fault, sentence);
    }
    let unhandled = unhandled(message);
    let words = unhandled.as_deref().unwrap_or(clause);
    let sentence = format!("llc stops with a fatal error ({words}) on valid IR: {it}");
    // If a stage stumbles over another operation, the subject itself may well be implemented.
    match subject.first().filter(|part| unhandled.is_some() && part.is_named && !words.contains("llvm.spv.const")) {
        Some(part) => quoting("is not implemented", &words.replace(&part.name, "it"), sentence),
        None => quoting("fails to compile", words, sentence),
    }
}

fn crashing(crash: &Crash, stack: &[String]) -> String {
    let place = |site: &CrashSite| {
        // Outside the backend's own functions, the pass says more than the helper that it called.
        let pass = telling_frames(stack).pop().filter(|_| !site.function.contains("SPIRV"));
        let function = site.backend_caller.as_deref().or(pass).unwrap_or(&site.function).trim_start_matches("llvm::");
        function.split("::runOn").next().unwrap_or(function).replace("VerifierLegacyPass", "the IR verifier")
    };
    match crash {
        Crash::Assertion { site: Some(site), .. } => format!("fails an assertion in {}", place(site)),
        Crash::Assertion { site: None, .. } => "fails an assertion".into(),
        Crash::Unreachable { file, .. } if file.is_empty() => "reaches llvm_unreachable".into(),
        Crash::Unreachable { file, .. } => format!("reaches llvm_unreachable in {file}"),
        Crash::StackOverflow(function) => format!("overflows the stack in {function}"),
        Crash::InPass(pass) => format!("crashes in the pass \"{pass}\""),
        Crash::At(site) => format!("crashes in {}", place(site)),
        Crash::Unlocated(ending) => format!("crashes ({ending})"),
    }
}
