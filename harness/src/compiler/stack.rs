//! Reduces a stack to what stays the same for one bug.

use kernelsmith_model::{CrashSite, pattern};

/// A function that is on the stack this often is part of a runaway recursion.
const RECURSION: usize = 8;

/// Functions that only carry a failure or a call, and say nothing about the cause.
const PLUMBING: [&str; 13] = [
    "std::",
    "__",
    "operator ",
    "abort",
    "raise",
    "gsignal",
    "pthread_kill",
    "SignalHandler",
    "llvm::sys::",
    "llvm::report",
    "llvm::llvm_unreachable",
    "llvm::function_ref",
    "llvm::detail::",
];

fn telling_frames(stack: &[String]) -> impl DoubleEndedIterator<Item = &str> + Clone {
    let is_plumbing = |name: &&str| PLUMBING.iter().any(|prefix| name.starts_with(prefix));
    let names = stack.iter().map(String::as_str).filter(move |it| !is_plumbing(it));
    names.map(|name| name.trim_start_matches("llvm::"))
}

/// The innermost function, and the innermost one of the backend if that is another.
pub(crate) fn crash_site(stack: &[String]) -> Option<CrashSite> {
    let function = telling_frames(stack).next()?;
    let backend_caller = telling_frames(stack).find(|name| name.contains("SPIRV")).filter(|name| *name != function);
    Some(CrashSite { function: function.into(), backend_caller: backend_caller.map(Into::into) })
}

/// One function of a runaway recursion, whichever of its frames happened to be on top.
pub(crate) fn recursion(stack: &[String]) -> Option<&str> {
    let recurs = |name: &&str| telling_frames(stack).filter(|it| it == name).count() >= RECURSION;
    telling_frames(stack).filter(recurs).min()
}

/// The pass that was running. A hang is interrupted anywhere, but always under the same pass.
pub(crate) fn running_pass(stack: &[String]) -> Option<&str> {
    let is_driver = pattern!(r"PassManager|PassAdaptor|Wrapper|MachineFunctionPass::|Repeated");
    let passes = telling_frames(stack).filter(|name| !is_driver.is_match(name));
    let mut entries = passes.filter_map(|name| name.rsplit_once("::"));
    let is_entry = |method: &str| method == "run" || method.starts_with("runOn");
    entries.rfind(|(_, method)| is_entry(method)).map(|(pass, _)| pass)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recursion_has_one_name_whatever_is_on_top() {
        let stack = |top: &[&str]| -> Vec<String> {
            let cycle = ["b", "c"].repeat(RECURSION);
            top.iter().chain(&cycle).map(|&name| name.into()).collect()
        };
        assert_eq!(recursion(&stack(&["a", "c"])), Some("b"));
        assert_eq!(recursion(&stack(&[])), Some("b"));
    }
}
