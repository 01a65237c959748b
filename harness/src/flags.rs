//! The `llc` flags and the triple that a module is compiled with.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The on-or-off options of `llc` that are honoured. Like `--spirv-ext`, each is process-wide.
const SWITCHES: [&str; 4] = [
    "-verify-machineinstrs",
    "--spv-emit-nonsemantic-debug-info",
    "--spirv-emit-op-names",
    "--translator-compatibility-mode",
];

/// The flags of a `RUN` line that change what the backend does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags {
    /// The value of `--spirv-ext=`.
    pub extensions: String,
    /// The options that are on, such as `-verify-machineinstrs`.
    pub switches: BTreeSet<String>,
    /// `-filetype=asm`
    pub assembly: bool,
}

impl Flags {
    /// Picks the flags out of `llc`'s arguments, and ignores the rest.
    pub fn from_args<S: AsRef<str>>(args: impl IntoIterator<Item = S>) -> Self {
        let mut flags = Self::default();
        for arg in args {
            match option(arg.as_ref()) {
                Some(("spirv-ext", list)) => flags.extensions = list.into(),
                Some(("filetype", kind)) => flags.assembly = kind == "asm",
                Some((name, "" | "1" | "true")) => {
                    let switch = SWITCHES.into_iter().find(|it| it.trim_start_matches('-') == name);
                    flags.switches.extend(switch.map(String::from));
                }
                _ => {}
            }
        }
        flags
    }

    /// The flags on the first `RUN` line of a module's text that runs `llc`.
    pub fn in_text(text: &str) -> Self {
        Self::from_args(llc_args(text))
    }

    /// The flags as `llc` takes them, but for the file type.
    pub fn options(&self) -> Vec<String> {
        let extensions = format!("--spirv-ext={}", self.extensions);
        let extensions = (!self.extensions.is_empty()).then_some(extensions);
        extensions.into_iter().chain(self.switches.iter().cloned()).collect()
    }

    /// Every option with its value, which undoes whatever other flags had set.
    pub(crate) fn settings(&self) -> impl Iterator<Item = String> {
        let switches = SWITCHES.map(|switch| format!("{switch}={}", self.switches.contains(switch)));
        switches.into_iter().chain([format!("--spirv-ext={}", self.extensions)])
    }
}

/// The name and value of `-name`, `--name` or `-name=value`.
fn option(arg: &str) -> Option<(&str, &str)> {
    let arg = arg.strip_prefix('-')?.trim_start_matches('-');
    let (name, value) = arg.split_once('=').unwrap_or((arg, ""));
    Some((name, value.trim_matches(['"', '\''])))
}

fn llc_args(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for line in text.lines() {
        let comment = line.trim_start_matches(['\u{feff}', ' ', '\t', ';']);
        let Some(command) = comment.strip_prefix("RUN:") else {
            continue;
        };
        words.extend(command.split_whitespace());
        if words.pop_if(|last| *last == "\\").is_none() {
            words.push(";");
        }
    }
    let is_llc = |word: &str| {
        let program = word.rsplit('/').next().unwrap_or(word);
        program.split('-').next() == Some("llc")
    };
    let args = words.into_iter().skip_while(|word| !is_llc(word));
    args.take_while(|word| !matches!(*word, ";" | "|" | "&&")).collect()
}

/// The triple that a module's text states itself.
pub(crate) fn stated_triple(text: &str) -> Option<&str> {
    let definition = |line| str::trim_start(line).strip_prefix("target triple");
    text.lines().find_map(definition)?.split('"').nth(1)
}

/// The triple to compile a module's text for. As for `llc`, `-mtriple` on its `RUN` line wins.
pub(crate) fn triple_in(text: &str) -> &str {
    let mut options = llc_args(text).into_iter().filter_map(option);
    let forced = options.find_map(|(name, value)| (name == "mtriple").then_some(value));
    spirv_triple(forced.or(stated_triple(text)).unwrap_or_default())
}

/// The triple itself if it is a SPIR-V one, or else the kernel triple that stands in for it.
pub(crate) fn spirv_triple(triple: &str) -> &str {
    match triple.split('-').next() {
        Some(arch) if arch.starts_with("spirv") => triple,
        Some("spir") => "spirv32-unknown-unknown",
        _ => "spirv64-unknown-unknown",
    }
}

/// The environment that a shader triple is validated in. Kernels use the universal one.
pub(crate) fn vulkan_environment(triple: &str) -> Option<&str> {
    match triple.split('-').find(|part| part.starts_with("vulkan"))? {
        "vulkan" => Some("vulkan1.3"),
        versioned => Some(versioned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_first_llc_command_across_continued_lines() {
        let text = "\u{feff}; RUN: opt -S %s -o %t\r\n; RUN: not llc-22 -verify-machineinstrs \\\r\n\
            ; RUN:   -mtriple=spirv32v1.2 --spirv-ext=+A,+B %s | x -filetype=asm\r\n\
            ; RUN: llc -spirv-ext=+C\r\ntarget triple = \"spir64\"";
        let options = ["--spirv-ext=+A,+B", "-verify-machineinstrs"];
        assert_eq!(Flags::in_text(text).options(), options);
        assert!(!Flags::in_text(text).assembly);
        assert_eq!(triple_in(text), "spirv32v1.2");
    }

    #[test]
    fn other_triples_become_kernel_triples() {
        assert_eq!(triple_in(""), "spirv64-unknown-unknown");
        let spir = "target triple = \"spir-unknown-unknown\"";
        assert_eq!(triple_in(spir), "spirv32-unknown-unknown");
    }
}
