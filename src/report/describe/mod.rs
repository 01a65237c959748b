//! Says what is wrong as a person would, from a reproducer and its failure alone.

mod complaint;
mod globals;
mod part;
mod subject;
#[cfg(test)]
mod tests;
mod types;
mod values;

use std::collections::HashSet;

use inkwell::context::Context;
use kernelsmith_interpreter::UNINITIALISED_MEMORY;
use kernelsmith_interpreter::raw::Module;
use kernelsmith_model::{
    Crash, CrashSite, Failure, Level, Mismatch, MismatchKind, Reproducer, Signature, Stage, Switch,
};
use kernelsmith_model::{WrongCode, pattern};
use regex::Captures;

use super::frames::telling_frames;
use part::{GLUE, NAMED, Part};
use subject::{bounds_an_argument, conversions, ranked_parts};

/// What a list of issues shows on one line. A longer title does without the tool's own words.
const MAX_TITLE_CHARS: usize = 150;

/// A failure in words.
pub struct Description {
    pub title: String,
    /// One sentence that says what is wrong.
    pub summary: String,
    /// The tool's message, or for wrong code the input with the expected and the actual value.
    pub output: String,
}

/// What becomes of the subject.
struct Predicate {
    /// The ways to end the title, the best first.
    endings: Vec<String>,
    /// The same, for the end of the summary.
    in_full: String,
}

pub fn describe(reproducer: &Reproducer, failure: &Failure) -> Description {
    let context = Context::create();
    let case = values::read(reproducer, &context);
    let module = case.as_ref().map(|case| Module::new(&case.module));
    let parts = module.map(|module| ranked_parts(module, &clues(failure))).unwrap_or_default();
    let mismatch = failure.wrong_code.as_ref().map(|wrong_code| &wrong_code.mismatch);
    let difference = mismatch.and_then(|mismatch| mismatch.difference.as_ref());
    let results = difference.map(|difference| match module {
        Some(module) => values::expected_and_actual(module, difference),
        None => [difference.expected.clone(), difference.actual.clone()],
    });

    // With nothing else that computes, what is stored is the result of the first part.
    let is_alone = parts.iter().skip(1).all(|part| part.kind <= GLUE);
    let with_operands = module.zip(parts.first()).zip(mismatch).filter(|_| is_alone && results.is_some());
    let with_operands = with_operands.and_then(|((module, part), mismatch)| {
        let operands = values::operands(module, part.value, reproducer, &mismatch.launch)?;
        Some(placed(&format!("{} of {operands}{}", part.name, conversions(part, &parts)), reproducer))
    });
    let changed = module.zip(mismatch).filter(|(_, mismatch)| mismatch.kind == MismatchKind::ChangedInterface);
    let entry_point = changed.map(|(module, mismatch)| subject::entry_point(module, &mismatch.launch.kernel));
    let subject = capitalized(&with_operands.or(entry_point).unwrap_or_else(|| subject(&parts, reproducer)));
    let predicate = predicate(failure, parts.first(), results.as_ref(), is_alone);

    // What the tool complains of matters more than the subject's types.
    let first =
        parts.first().filter(|part| [&part.name, &capitalized(&part.phrase)].iter().any(|it| subject.starts_with(*it)));
    let alone = first.map(|part| capitalized(&placed(&part.phrase, reproducer)));
    let bare = first.filter(|part| subject.starts_with(&part.name)).map(|part| placed(&part.name, reproducer));
    let subjects = [Some(&subject), alone.as_ref(), bare.as_ref()].into_iter().flatten();
    let (better, last) = predicate.endings.split_at(predicate.endings.len() - 1);
    let mut titles = [better, last].into_iter().flat_map(|endings| {
        subjects.clone().flat_map(move |subject| endings.iter().map(move |ending| format!("{subject} {ending}")))
    });
    let fitting = titles.clone().find(|title| title.chars().count() <= MAX_TITLE_CHARS);
    // A loss that names its own instruction says it all.
    let loss = failure.signature.loss().filter(|loss| parts.first().is_some_and(|part| loss.contains(&part.name)));
    let loss = loss.map(|loss| format!("{loss} in the SPIR-V"));
    Description {
        title: loss.or(fitting).or(titles.next_back()).unwrap_or_default().replace(char::is_control, " "),
        summary: format!("{subject} {}.", predicate.in_full),
        output: match &failure.wrong_code {
            Some(wrong_code) if wrong_code.mismatch.kind.is_loss() => failure.message.clone(),
            Some(wrong_code) if wrong_code.mismatch.kind.is_of_a_run() => comparison(module, wrong_code, results),
            _ => failure.message.clone(),
        },
    }
}

/// The text in which a failure may name an instruction.
fn clues(failure: &Failure) -> String {
    match (&failure.wrong_code, &failure.signature) {
        // An access that goes astray was given the wrong address.
        (Some(WrongCode { mismatch, .. }), _) if pattern!("(Load|Store|race)$").is_match(&mismatch.cause) => {
            "OpAccessChain OpSpecConstantOp".into()
        }
        // What the IR had written is missing.
        (Some(WrongCode { mismatch, .. }), _) if mismatch.cause == UNINITIALISED_MEMORY => "OpStore".into(),
        (Some(WrongCode { mismatch, .. }), _) => mismatch.cause.clone(),
        (None, Signature::Crash(_)) => format!("{}\n{}", failure.message, failure.stack.join("\n")),
        (None, _) => failure.message.trim_start_matches("LLVM ERROR: ").into(),
    }
}

/// The likeliest part, and what it takes beside the IR.
fn subject(parts: &[Part], reproducer: &Reproducer) -> String {
    let Reproducer { target, flags, .. } = reproducer;
    let switches = flags.switches.iter().filter(|&&switch| switch != Switch::VerifyMachineCode).map(Switch::to_string);
    let extensions = flags.extensions.iter().filter_map(|extension| extension.strip_prefix('+').map(String::from));
    let program = if target.vulkan_environment().is_some() { "a Vulkan shader" } else { "a kernel" };
    match (parts.first(), switches.chain(extensions).next()) {
        (Some(first), flag) if first.weight > GLUE || flag.is_none() => {
            placed(&format!("{}{}", first.phrase, companions(parts)), reproducer)
        }
        (_, Some(flag)) => format!("{program} compiled with {flag}"),
        (_, None) => program.into(),
    }
}

/// Reduction has left only what is needed. So unless the failure names the first part, the next are as much to blame.
fn companions(parts: &[Part]) -> String {
    let (first, mut named) = (&parts[0], HashSet::from([&parts[0].name]));
    let keeps_result = |part: &Part| part.kind <= GLUE && part.value.operands().any(|operand| operand == first.value);
    let only_serves = |part: &Part| keeps_result(part) || bounds_an_argument(part, first);
    let adds_something =
        |part: &&Part| part.weight > GLUE && !only_serves(part) && !first.phrase.contains(&part.phrase);
    let others = parts.iter().filter(adds_something).filter(|part| first.weight < NAMED && named.insert(&part.name));
    match others.collect::<Vec<_>>()[..] {
        [] => String::new(),
        [only] => format!(" together with {}", only.phrase),
        [second, third, ..] => format!(" together with {} and {}", second.in_short(), third.in_short()),
    }
}

fn placed(phrase: &str, reproducer: &Reproducer) -> String {
    // Reduction leaves a target other than the plainest only if the failure needs it.
    let place = match (reproducer.target.vulkan_environment(), reproducer.target.triple().rsplit('-').next()) {
        (Some(_), Some(stage @ ("vertex" | "pixel"))) => format!(" in a {stage} shader"),
        (Some(_), _) => " in a Vulkan shader".into(),
        (None, Some("amdhsa" | "intel" | "chipstar")) => format!(" for {}", reproducer.target),
        (None, _) => String::new(),
    };
    let optnone =
        if pattern!(r"(?m)^attributes .*\boptnone\b").is_match(&reproducer.ir) { " under optnone" } else { "" };
    let version = match reproducer.target.minor_versions()[..] {
        [minor] if place.is_empty() => format!(" for SPIR-V 1.{minor}"),
        _ => String::new(),
    };
    format!("{phrase}{optnone}{place}{version}")
}

/// A sentence may start with the name of an instruction, which stays as it is spelt.
fn capitalized(subject: &str) -> String {
    match pattern!("^(an?|control|inline) ").is_match(subject) {
        true => subject[..1].to_uppercase() + &subject[1..],
        false => subject.into(),
    }
}

impl Predicate {
    fn plain(ending: String) -> Self {
        Self { endings: vec![ending.clone()], in_full: ending }
    }

    /// `lead` and a tool's words, or else `alone`.
    fn quoting(lead: &str, quoted: &str, alone: &str) -> Self {
        let aside = pattern!(r", or | while | only if |: expected no more|\. |, and |, but no ");
        let plain = pattern!(r" \(Op\w+\)|^NonSemantic\S* ").replace_all(quoted, "");
        let gist = aside.split(&plain).next().unwrap_or(quoted);
        let endings = vec![format!("{lead}: {quoted}"), format!("{lead}: {gist}"), alone.into()];
        Self { endings, in_full: format!("{alone}: {quoted}") }
    }
}

fn predicate(failure: &Failure, part: Option<&Part>, results: Option<&[String; 2]>, is_alone: bool) -> Predicate {
    let (message, in_passes) = (failure.message.as_str(), failure.stage == Some(Stage::Passes));
    let quoting = |lead: &str| Predicate::quoting(lead, &complaint::clause(message), lead);
    if let Some(import) = failure.signature.import() {
        let is_subject = part.is_some_and(|part| part.name.contains(import));
        return Predicate::plain(match is_subject {
            true => "is not translated, and stays a call of an imported function".into(),
            false => format!("makes the SPIR-V import {import}"),
        });
    }
    if let Some(WrongCode { mismatch, .. }) = &failure.wrong_code {
        return wrong_code(mismatch, results, if is_alone { "gives" } else { "leads to" }, in_passes);
    }
    match &failure.signature {
        Signature::Crash(crash) => {
            let (ending, tool) = (crashing(crash, &failure.stack), if in_passes { "opt" } else { "llc" });
            Predicate { in_full: format!("is valid IR, but {tool} {ending}"), endings: vec![ending] }
        }
        Signature::Hang { pass: Some(pass) } => Predicate::plain(format!("makes {pass} run out of time or memory")),
        Signature::Hang { pass: None } => Predicate::plain("makes the compiler run out of time or memory".into()),
        Signature::BrokenIr(_) if in_passes => quoting("is turned into invalid IR by the O2 passes"),
        Signature::BrokenIr(_) => quoting("is turned into invalid IR by the backend"),
        Signature::RefusedAfterO2(_) if failure.level == Some(Level::O0) => {
            let ending = "is refused, though LLVM's own passes made that integer";
            Predicate { endings: vec![ending.into()], ..quoting(ending) }
        }
        Signature::RefusedAfterO2(_) => {
            let alone = "compiles at O0, but is refused after the O2 passes";
            let mut predicate = quoting(alone);
            let extension = pattern!(r"SPV_\w+").find(message);
            let needing = extension.map(|extension| format!("needs {} only after the O2 passes", extension.as_str()));
            predicate.endings.splice(..0, needing);
            predicate
        }
        Signature::Invalid(_) => {
            let (opcode, clause) = (complaint::rejected_opcode(message), complaint::clause(message));
            let is_news = |opcode: &&str| *opcode != "OpExtInst" && !clause.contains(&opcode["Op".len()..]);
            let lead =
                opcode.filter(is_news).map_or("gives invalid SPIR-V".into(), |it| format!("gives an invalid {it}"));
            let made = opcode.map_or("SPIR-V".into(), |name| format!("an {name}"));
            Predicate::quoting(&lead, &clause, &format!("gives {made} that spirv-val rejects"))
        }
        _ => match complaint::unhandled(message) {
            Some(unhandled) => Predicate {
                endings: vec![format!("is not implemented: {unhandled}"), "is not implemented".into()],
                in_full: format!("is valid IR, but llc stops with a fatal error: {unhandled}"),
            },
            None => Predicate::quoting("fails", &complaint::clause(message), "stops the compiler with a fatal error"),
        },
    }
}

fn crashing(crash: &Crash, stack: &[String]) -> String {
    let place = |site: &CrashSite| {
        // Outside the backend's own functions, the pass says more than the helper that it called.
        let pass = telling_frames(stack).pop().filter(|_| !site.function.contains("SPIRV"));
        let function = site.backend_caller.as_deref().or(pass).unwrap_or(&site.function).trim_start_matches("llvm::");
        function.split("::runOn").next().unwrap_or(function).to_owned()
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

fn wrong_code(mismatch: &Mismatch, results: Option<&[String; 2]>, gives: &str, in_passes: bool) -> Predicate {
    // The interpreter names an instruction as the grammar does, without its prefix.
    let cause = pattern!(r"(^| in )([A-Z]\w+)$").replace(&mismatch.cause, |found: &Captures| match in_passes {
        true => found[0].to_lowercase(),
        false => format!("{}Op{}", &found[1], &found[2]),
    });
    let (when, compiled) = if in_passes { (" after the O2 passes", "the optimized IR") } else { ("", "the SPIR-V") };
    let is_unchanged = mismatch.difference.as_ref().is_some_and(|it| values::is_old_content(&mismatch.launch, it));
    let (ending, in_full) = match (mismatch.kind, results) {
        (MismatchKind::WrongValue, Some([expected, _])) if is_unchanged => (
            format!("fails to store {expected}{when}"),
            format!("is miscompiled: {expected} should be stored, but {compiled} leaves the old content in its place"),
        ),
        (MismatchKind::WrongValue, Some([expected, actual])) => (
            format!("{gives} {actual}{when}, not {expected}"),
            format!("is miscompiled: the result should be {expected}, but {compiled} computes {actual}"),
        ),
        (MismatchKind::UndefinedValue, Some([expected, _])) => (
            format!("{gives} an undefined value from {cause}{when}, not {expected}"),
            format!("is miscompiled: the result should be {expected}, but in {compiled} it is undefined, from {cause}"),
        ),
        (MismatchKind::ChangedInterface, _) => (
            format!("changes its interface{when}: {cause}"),
            format!("has another interface in {compiled} than in the IR: {cause}"),
        ),
        (MismatchKind::FalseClaim, _) => (
            format!("compiles to a false claim: {cause}"),
            format!("is well defined in the IR, but {compiled} asserts something that doesn't hold: {cause}"),
        ),
        (MismatchKind::LostPrecision, _) => (
            format!("loses precision: {cause}"),
            format!("may be less exact in {compiled} than the IR allows: {cause}"),
        ),
        (MismatchKind::LostGuarantee, _) => {
            (format!("loses a guarantee: {cause}"), format!("guarantees less in {compiled} than in the IR: {cause}"))
        }
        (MismatchKind::UndefinedValue, None) => (
            format!("comes to depend on an undefined value from {cause}{when}"),
            format!("is miscompiled: a branch or an address in {compiled} depends on an undefined value from {cause}"),
        ),
        _ => (
            format!("compiles to undefined behaviour{when}: {cause}"),
            format!("is well defined in the IR, but {compiled} has undefined behaviour: {cause}"),
        ),
    };
    Predicate { endings: vec![ending, format!("is miscompiled{when}")], in_full }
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
        let remark = if values::is_old_content(launch, difference) { ", as before the launch" } else { "" };
        lines.push(format!("  actual:   {}{remark}", with_bits(actual, &difference.actual)));
    }
    if wrong_code.passes_unchecked {
        lines.push("The O2 passes may be at fault: the LLVM that kernelsmith links can't read their output.".into());
    }
    lines.join("\n")
}
