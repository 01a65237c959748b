//! Takes away what surrounds the instructions of a reproducer: flags, attributes, metadata and unused globals.

use std::collections::BTreeSet;

use anyhow::Result;
use kernelsmith_model::{Failure, Level, Reproducer, Verdict, pattern};

use crate::ir_text::names;

/// Leaves out whatever `failure` does without, in at most `budget` tries. If a candidate fails as
/// wanted, `fails` gives its IR as LLVM prints it.
pub fn tidy(
    mut best: Reproducer,
    failure: &Failure,
    mut budget: usize,
    mut fails: impl FnMut(Reproducer) -> Result<Option<String>>,
) -> Result<Reproducer> {
    // Without it, passes could rightly change what the program computes, and a convergence token has no meaning.
    let needs_convergent =
        failure.level == Some(Level::O2) || failure.wrong_code.is_some() || best.ir.contains("convergencectrl");
    // A compiler that dies early never asks for an extension, which the module will need once that is fixed.
    let may_drop_extensions = !matches!(failure.verdict(), Verdict::Crash | Verdict::Fatal | Verdict::Hang);
    // What has gone is no longer offered, so the candidates that were refused stay at the front.
    let mut refused = 0;
    while budget > 0
        && let Some(candidate) = simpler(&best, needs_convergent, may_drop_extensions).into_iter().nth(refused)
    {
        budget -= 1;
        let tried = fails(candidate.clone())?.map(|printed| candidate.with_ir(printed));
        match tried.filter(|tried| *tried != best) {
            Some(tried) => best = tried,
            None => refused += 1,
        }
    }
    Ok(best)
}

/// The IR without the lines that LLVM adds whenever it prints a module.
pub fn without_printed_remarks(ir: &str) -> String {
    pattern!(r"(?m)^(source_filename = |; ModuleID|; Function Attrs:).*\n").replace_all(ir, "").into()
}

fn simpler(reproducer: &Reproducer, needs_convergent: bool, may_drop_extensions: bool) -> Vec<Reproducer> {
    let Reproducer { ir, target, flags, launches } = reproducer;
    let mut candidates = Vec::new();
    let mut edit = |change: &dyn Fn(&mut Reproducer)| {
        let mut candidate = reproducer.clone();
        change(&mut candidate);
        candidates.extend((candidate != *reproducer).then_some(candidate));
    };
    for switch in &flags.switches {
        edit(&|it| it.flags.switches.retain(|other| other != switch));
    }
    for extension in flags.extensions.iter().filter(|_| may_drop_extensions) {
        edit(&|it| it.flags.extensions.retain(|other| other != extension));
    }
    edit(&|it| it.target = target.without_version());
    for (index, launch) in launches.iter().enumerate() {
        for binding in launch.args.iter().filter_map(|argument| argument.binding) {
            edit(&|it| it.launches[index].args.retain(|argument| argument.binding != Some(binding)));
        }
    }
    let texts =
        [without_metadata(ir), without_a_global(ir), without_a_promise(ir), without_an_attribute(ir, needs_convergent)]
            .concat();
    candidates.extend(texts.into_iter().filter(|text| text != ir).map(|text| reproducer.with_ir(text)));
    candidates
}

/// Without all debug information, each record of it, each kind of attachment and each named list.
fn without_metadata(ir: &str) -> Vec<String> {
    let debug_info = pattern!(r"(?m),? !dbg !\d+|^ +#dbg_.*\n|^!llvm\.dbg\.cu = .*\n");
    let mut texts = vec![debug_info.replace_all(ir, "").into_owned()];
    let lines = pattern!(r"(?m)^(?: +#dbg_|![a-zA-Z]).*\n").find_iter(ir);
    texts.extend(lines.map(|line| [&ir[..line.start()], &ir[line.end()..]].concat()));
    let attachment = pattern!(r",? !([a-zA-Z][\w.]*) !\d+");
    let kinds: BTreeSet<&str> = attachment.captures_iter(ir).map(|found| found.extract::<1>().1[0]).collect();
    for kind in kinds.into_iter().filter(|kind| *kind != "dbg") {
        let keep_others = |found: &regex::Captures| if &found[1] == kind { "" } else { &found[0] }.to_owned();
        texts.push(attachment.replace_all(ir, keep_others).into());
    }
    texts
}

/// Without each function or variable that nothing names.
fn without_a_global(ir: &str) -> Vec<String> {
    let globals = pattern!(r"(?m)^(?:(?:declare |@).*\n|define (?s:.*?)\n\}\n)").find_iter(ir);
    let is_unused = |global: &regex::Match| {
        let name = names(global.as_str()).find(|name| name.starts_with('@'));
        names(ir).filter(|other| Some(*other) == name).count() == 1
    };
    let texts = globals.filter(is_unused).map(|global| [&ir[..global.start()], &ir[global.end()..]].concat());
    texts.filter(|text| text.contains("\ndefine ")).collect()
}

/// Without each kind of keyword that only promises something, and so can go without a change of meaning.
fn without_a_promise(ir: &str) -> Vec<String> {
    let promise =
        pattern!(r" (?:(?:local_)?unnamed_addr|dso_local|tail|ns[wz]|nuw|noundef|nonnull|fast|range\([^)]*\)) ");
    let kinds: BTreeSet<&str> = promise.find_iter(ir).map(|found| found.as_str()).collect();
    kinds.into_iter().map(|kind| ir.replace(kind, " ")).collect()
}

/// Without each attribute of a function or a call, unless the module would be wrong in a way that no verifier sees.
fn without_an_attribute(ir: &str, needs_convergent: bool) -> Vec<String> {
    let is_required =
        |it: &str| it == " strictfp" || it.starts_with(" \"hlsl.") || (it == " convergent" && needs_convergent);
    let mut texts = Vec::new();
    for group in pattern!(r"(?m)^attributes #\d+ = \{(.*) \}\n").captures_iter(ir) {
        let (line, [list]) = group.extract();
        let attributes = pattern!(r#" (?:"[^"]*"|\([^)]*\)|\S)+"#).find_iter(list);
        for attribute in attributes.filter(|attribute| !is_required(attribute.as_str())) {
            let rest = [&list[..attribute.start()], &list[attribute.end()..]].concat();
            // The parser takes no empty group, and ignores a reference to a missing one.
            let shorter = if rest.is_empty() { String::new() } else { line.replace(list, &rest) };
            texts.push(ir.replace(line, &shorter));
        }
    }
    texts
}

#[cfg(test)]
mod tests {
    use kernelsmith_model::{Flags, Switch, Target};

    use super::*;

    #[test]
    fn only_what_the_failure_needs_is_left() {
        let cluttered = Reproducer {
            ir: "\n@unused = global i32 0\ndefine void @k() #0 !hint !0 {\n  ret void, !needed !0\n}\n\
                 attributes #0 = { convergent noinline optnone \"hlsl.shader\"=\"compute\" }\n!list = !{!0}\n"
                .into(),
            target: Target::new("spirv64v1.2-unknown-unknown"),
            flags: Flags {
                extensions: vec!["+A".into(), "+B".into()],
                switches: [Switch::OpNames].into(),
                ..Flags::default()
            },
            launches: Vec::new(),
        };
        let fails = |it: Reproducer| {
            let has_all = it.flags.extensions.contains(&"+B".into()) && it.ir.contains("!needed");
            Ok((has_all && it.ir.contains("optnone")).then_some(it.ir))
        };
        let tidied =
            |signature: &str| tidy(cluttered.clone(), &Failure::new(signature.parse().unwrap(), ""), 100, fails);
        assert_eq!(tidied("crash: SIGSEGV").unwrap().flags.options(), ["--spirv-ext=+A,+B"]);
        let left = tidied("invalid: a complaint").unwrap();
        assert_eq!(left.flags.options(), ["--spirv-ext=+B"]);
        assert_eq!(left.target.triple(), "spirv64-unknown-unknown");
        assert_eq!(
            left.ir,
            "\ndefine void @k() #0 {\n  ret void, !needed !0\n}\nattributes #0 = { optnone \"hlsl.shader\"=\"compute\" }\n"
        );
    }
}
