//! Reads the `llc` commands on a file's `RUN` lines, as lit and a shell do.

use strum::IntoEnumIterator;

use crate::{Flags, Switch, Target, pattern};

/// The options of `llc` that we read and that have a value, which may follow an `=` or a space.
const WITH_VALUE: [&str; 3] = ["mtriple", "spirv-ext", "filetype"];
/// The words that may stand before a command's program.
const PREFIXES: [&str; 3] = ["not", "env", "time"];
/// After `not`, these say what the output lacks, and not that anything has failed.
const SEARCHERS: [&str; 5] = ["grep", "FileCheck", "test", "cmp", "diff"];

/// What an `llc` command says about how to compile a module.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct LlcCommand {
    /// The value of `-mtriple`.
    pub target: Option<Target>,
    pub flags: Flags,
    /// Whether it stands after `not`.
    pub is_negated: bool,
}

/// Whether a test says that it fails whatever `llc` is given: by `XFAIL`, or by a tool such as the validator that it
/// only ever runs after `not`.
pub(crate) fn is_expected_to_fail(text: &str) -> bool {
    let commands: Vec<Vec<String>> = shell_lines(text).iter().flat_map(|line| simple_commands(line)).collect();
    let calls: Vec<Call> = commands.iter().filter_map(|words| Call::of(words)).collect();
    let always_fails = |call: &Call| calls.iter().all(|other| other.program != call.program || other.is_negated);
    pattern!(r"\bXFAIL:").is_match(text)
        || calls.iter().any(|call| !call.is_llc() && !SEARCHERS.contains(&call.program) && always_fails(call))
}

/// One command of a line of shell.
struct Call<'a> {
    program: &'a str,
    arguments: &'a [String],
    is_negated: bool,
}

impl<'a> Call<'a> {
    fn of(words: &'a [String]) -> Option<Self> {
        let is_prefix =
            |word: &String| PREFIXES.contains(&word.as_str()) || word.starts_with('-') || word.contains('=');
        let (prefixes, rest) = words.split_at(words.iter().position(|word| !is_prefix(word))?);
        Some(Self { program: &rest[0], arguments: &rest[1..], is_negated: prefixes.iter().any(|word| word == "not") })
    }

    /// Whether the program is `llc` under any of its names.
    fn is_llc(&self) -> bool {
        pattern!(r"(^|[/%])llc([-_][\w.]+|\.exe)?$").is_match(self.program)
    }
}

impl LlcCommand {
    /// Each one in a module's text. Flags that don't change what the backend does are ignored.
    pub(crate) fn all_in(text: &str) -> Vec<Self> {
        let commands: Vec<Vec<String>> = shell_lines(text).iter().flat_map(|line| simple_commands(line)).collect();
        let mut all: Vec<_> =
            commands.iter().filter_map(|words| Call::of(words)).filter(Call::is_llc).map(Self::from_call).collect();
        // A file that also asks for another level is a test of both, and gets our usual two pipelines.
        let has_opt = commands.iter().flatten().any(|word| pattern!(r"(^|[/%])opt(-\d+)?$").is_match(word));
        if has_opt || !all.iter().all(|command| command.flags.skips_o2_passes) {
            all.iter_mut().for_each(|command| command.flags.skips_o2_passes = false);
        }
        all
    }

    fn from_call(Call { arguments, is_negated, .. }: Call) -> Self {
        let (mut command, mut arguments) =
            (Self { is_negated, ..Self::default() }, arguments.iter().map(String::as_str));
        while let Some(argument) = arguments.next() {
            let Some(option) = argument.strip_prefix("--").or(argument.strip_prefix('-')) else { continue };
            let (name, value) = option.split_once('=').unwrap_or_else(|| match WITH_VALUE.contains(&option) {
                true => (option, arguments.next().unwrap_or_default()),
                false => (option, "true"),
            });
            let switch = Switch::iter().find(|switch| switch.name() == name);
            match (name, switch) {
                // Only a test suite's own configuration knows what a substitution such as `%triple` stands for.
                _ if value.contains('%') => {}
                ("mtriple", _) => command.target = Some(Target::new(value)),
                ("spirv-ext", _) => command.flags.extensions = value.split_terminator(',').map(Into::into).collect(),
                ("O2", _) => command.flags.skips_o2_passes = true,
                ("filetype", _) => command.flags.assembly = value == "asm",
                (_, Some(switch)) if matches!(value, "0" | "false" | "False" | "FALSE") => {
                    command.flags.switches.remove(&switch);
                }
                (_, switch) => command.flags.switches.extend(switch),
            }
        }
        command
    }
}

/// The lines of shell that lit would run. A directive that ends in a backslash goes on in the next one.
fn shell_lines(text: &str) -> Vec<String> {
    let directive = pattern!(r"(?m)^[^\n]*?\b(RUN:|DEFINE:|REDEFINE:|END\.\s*$)(.*)");
    let (mut lines, mut definitions, mut line) = (Vec::new(), Vec::<(String, String)>::new(), String::new());
    for (_, [keyword, rest]) in directive.captures_iter(text).map(|found| found.extract()) {
        line += rest.trim_end();
        if line.ends_with('\\') {
            line.pop();
            continue;
        }
        let line = std::mem::take(&mut line);
        match (keyword, line.split_once('=')) {
            ("RUN:", _) => {
                lines.push(definitions.iter().rev().fold(line, |line, (name, value)| line.replace(name, value)))
            }
            ("DEFINE:" | "REDEFINE:", Some((name, value))) => {
                let (name, value) = (name.trim().to_owned(), value.trim().to_owned());
                match definitions.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, earlier)) => *earlier = value,
                    None => definitions.push((name, value)),
                }
            }
            ("DEFINE:" | "REDEFINE:", None) => {}
            _ => break,
        }
    }
    lines.extend((!line.is_empty()).then_some(line));
    lines
}

/// The words of each command in a line of shell. Both branches of lit's `%if` count, and a condition that holds
/// only arguments is taken to be true.
fn simple_commands(line: &str) -> Vec<Vec<String>> {
    let line = pattern!(r"%else\s*%\{(\s*-[^%]*%\})?")
        .replace_all(line, |found: &regex::Captures| if found.get(1).is_some() { " " } else { ";" });
    let line = pattern!(r"%if\s[^%]*%\{|%\}").replace_all(&line, " ");
    // `shlex` knows quotes and not operators, so the line is first cut at the operators outside of quotes.
    let command = pattern!(r#"(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|[^'"\\|&;()])+"#);
    command.find_iter(&line).map(|command| shlex::Shlex::new(command.as_str()).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<String> {
        let describe = |LlcCommand { target, flags, .. }| {
            let assembly = flags.assembly.then(|| "asm".to_owned());
            let words =
                target.map(|target: Target| target.to_string()).into_iter().chain(flags.options()).chain(assembly);
            words.collect::<Vec<_>>().join(" ")
        };
        LlcCommand::all_in(text).into_iter().map(describe).collect()
    }

    #[test]
    fn the_passes_are_skipped_only_for_a_file_that_asks_for_nothing_but_llc_at_o2() {
        let skips = |text| LlcCommand::all_in(text)[0].flags.skips_o2_passes;
        assert!(skips("; RUN: llc -O2 %s"));
        assert!(
            !["; RUN: opt -O2 %s | llc -O2", "; RUN: llc -O2\n; RUN: llc -O0", "; RUN: llc"].into_iter().any(skips)
        );
    }

    #[test]
    fn a_test_expects_its_failure_only_if_it_says_so() {
        for (text, expected) in [
            ("; RUN: not --crash llc %s", &[true][..]),
            ("; RUN: not llc %s\n; RUN: llc --spirv-ext=+A %s", &[true, false]),
            ("; RUN: llc %s\n; XFAIL: *", &[true]),
            ("; RUN: llc %s | not spirv-val", &[true]),
            ("; RUN: llc %s | not grep OpUndef", &[false]),
            ("; RUN: not llvm-spirv %s", &[true]),
            ("; RUN: not llvm-spirv %s\n; RUN: llvm-spirv --spirv-ext=+A %s", &[false]),
        ] {
            let commands = crate::IrFile::for_each_command("", text.as_bytes()).unwrap();
            assert_eq!(commands.iter().map(|file| file.expects_failure).collect::<Vec<_>>(), expected, "{text}");
        }
    }

    #[test]
    fn commands_are_read_as_lit_and_a_shell_read_them() {
        for (text, commands) in [
            ("; RUN: llc -mtriple spirv32 --spirv-ext +A,+B -filetype asm %s", &["spirv32 --spirv-ext=+A,+B asm"][..]),
            (
                "; RUN: llc --spirv-ext=+A\\\r\n; RUN: %s -verify-machineinstrs",
                &["--spirv-ext=+A -verify-machineinstrs"],
            ),
            ("; RUN: llc --spirv-ext=+A,\\\n; RUN:+B", &["--spirv-ext=+A,+B"]),
            ("; RUN: llc '-mtriple=spirv32' --spirv-ext=\"+A\" %s|x -filetype=asm", &["spirv32 --spirv-ext=+A"]),
            (
                "; RUN: opt %s|not --crash /bin/llc-22 2>&1 -mtriple=spirv32&&llc -spirv-ext=+C",
                &["spirv32", "--spirv-ext=+C"],
            ),
            ("; RUN: echo 'a | llc -mtriple=spirv32' llc; grep llc %s", &[]),
            ("; RUN: %if spirv-tools %{ llc -mtriple=spirv32 %s | spirv-val %} %else %{ llc %}", &["spirv32", ""]),
            (
                "; RUN: llc %if a %{ -mtriple=spirv32 %} %else %{ -mtriple=spirv64 %} -spirv-ext=+A",
                &["spirv32 --spirv-ext=+A"],
            ),
            (
                "; DEFINE: %{t} = spirv32\n; DEFINE: %{c} = llc -mtriple=%{t}\n; RUN: %{c}\n; REDEFINE: %{t} = spirv64\n; RUN: %{c}",
                &["spirv32", "spirv64"],
            ),
            ("; RUN: llc -mtriple=%triple -verify-machineinstrs -verify-machineinstrs=0", &[""]),
            ("; RUN: llc\n; END.\n; RUN: llc -mtriple=spirv32", &[""]),
            ("; RUNx: llc\n; XRUN: llc", &[]),
        ] {
            assert_eq!(read(text), commands, "{text}");
        }
    }
}
