//! Reads the `llc` command on a file's `RUN` lines.

use strum::IntoEnumIterator;

use crate::{Flags, Switch, Target};

/// What an `llc` command says about how to compile a module.
#[derive(Default)]
pub(crate) struct LlcCommand {
    /// The value of `-mtriple`.
    pub target: Option<Target>,
    pub flags: Flags,
}

impl LlcCommand {
    /// The first one in a module's text. Flags that don't change what the backend does are ignored.
    pub(crate) fn first_in(text: &str) -> Self {
        let mut command = Self::default();
        for (name, value) in llc_arguments(text).into_iter().filter_map(option) {
            match (name, value) {
                ("mtriple", triple) => command.target = command.target.or(Some(Target::new(triple))),
                ("spirv-ext", list) => command.flags.extensions = list.split_terminator(',').map(Into::into).collect(),
                ("filetype", kind) => command.flags.assembly = kind == "asm",
                (_, "" | "1" | "true") => command.flags.switches.extend(Switch::iter().find(|it| it.name() == name)),
                _ => {}
            }
        }
        command
    }
}

/// The name and value of `-name`, `--name` or `-name=value`.
fn option(argument: &str) -> Option<(&str, &str)> {
    let option = argument.strip_prefix('-')?.trim_start_matches('-');
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    Some((name, value.trim_matches(['"', '\''])))
}

fn llc_arguments(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for line in text.lines() {
        let Some(command) = line.trim_start_matches([' ', '\t', ';']).strip_prefix("RUN:") else {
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
    let arguments = words.into_iter().skip_while(|word| !is_llc(word));
    arguments.take_while(|word| !matches!(*word, ";" | "|" | "&&")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_first_llc_command_across_continued_lines() {
        let command = LlcCommand::first_in(
            "; RUN: opt -S %s -o %t\r\n; RUN: not llc-22 -verify-machineinstrs \\\r\n\
            ; RUN:   -mtriple=spirv32v1.2 --spirv-ext=+A,+B %s | x -filetype=asm\r\n\
            ; RUN: llc -spirv-ext=+C\r\ntarget triple = \"spir64\"",
        );
        assert_eq!(command.flags.options(), ["--spirv-ext=+A,+B", "-verify-machineinstrs"]);
        assert!(!command.flags.assembly);
        assert_eq!(command.target, Some(Target::new("spirv32v1.2")));
    }
}
