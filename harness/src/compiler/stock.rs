//! The `opt`, `llc`, `clang` and `spirv-val` commands that a maintainer would run on a reproducer.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{fmt, fs, io};

use kernelsmith_model::{Failure, Flags, Level, Reproducer, Stage, Target, Verdict, pattern};
use strum::Display;

use super::diagnosis::Remains;
use super::tools::Tools;
use super::trouble::{ending_signal, machine_trouble};
use crate::oracle;
use crate::system::{self, function_name};

/// LLVM prints at most 256 frames, so about as many mean that it ran out of room.
const DEEP_STACK: usize = 250;
const OPTIMIZED: &str = "optimized.bc";
const BINARY: &str = "out.spv";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "kebab-case")]
enum Tool {
    Opt,
    Llc,
    Clang,
    SpirvAs,
    SpirvVal,
}

/// The commands for one reproducer at one level. It displays as one line of shell, to be run in
/// the reproducer's folder.
#[derive(Clone, Debug)]
pub struct StockCommand {
    /// The name of the file that the first step reads, and its contents.
    input: (&'static str, Vec<u8>),
    level: Level,
    /// The file that `llc` writes, or `opt` if it comes last.
    output_file: &'static str,
    steps: Vec<(Tool, Vec<String>)>,
}

/// What a [`StockCommand`] did.
#[derive(Clone, Debug, Default)]
pub struct StockRun {
    /// How the first step that failed did. Only a [`Runner`](crate::Runner) can see wrong code.
    pub failure: Option<Failure>,
    /// What the compiler wrote, if no step failed.
    pub output: Vec<u8>,
}

impl StockCommand {
    /// The name under which the commands expect the reproducer.
    pub const INPUT: &str = "reduced.ll";
    /// The name under which clang's command expects OpenCL C.
    pub const SOURCE: &str = "source.cl";

    /// The commands that compile `reproducer` at `level`, and validate the output.
    pub fn new(reproducer: &Reproducer, level: Level) -> Self {
        Self::compiling(reproducer.ir.clone().into(), &reproducer.flags, level).validated(&reproducer.target)
    }

    /// The command that compiles OpenCL C with the backend, under clang's own `options` and the backend's `flags`.
    pub fn clang(source: &str, target: &Target, options: &[&str], flags: &Flags, level: Level) -> Self {
        let (mode, output_file) = if flags.assembly { ("-S", "out.spvasm") } else { ("-c", BINARY) };
        let triple = target.triple().trim_end_matches("-unknown-unknown");
        let mut arguments = ["-target", triple, "-cl-std=CL3.0", &format!("-{level}")].map(String::from).to_vec();
        arguments.extend(options.iter().map(|&option| option.into()));
        arguments.extend(flags.options().into_iter().flat_map(|option| ["-mllvm".into(), option]));
        arguments.extend([mode, Self::SOURCE, "-o", output_file].map(String::from));
        Self { input: (Self::SOURCE, source.into()), level, output_file, steps: vec![(Tool::Clang, arguments)] }
    }

    /// These commands, and then the validator.
    pub fn validated(mut self, target: &Target) -> Self {
        if self.output_file != BINARY {
            let environment = format!("spv1.{}", target.minor_versions()[0]);
            let arguments = ["--target-env", &environment, self.output_file, "-o", BINARY];
            self.steps.push((Tool::SpirvAs, arguments.map(String::from).into()));
        }
        let arguments = [oracle::validator_arguments(target), vec![BINARY.into()]];
        self.steps.push((Tool::SpirvVal, arguments.concat()));
        self
    }

    /// The commands that only compile.
    pub(super) fn compiling(ir: Vec<u8>, flags: &Flags, level: Level) -> Self {
        let (mut steps, mut input) = (Vec::new(), Self::INPUT);
        // All that the O0 passes do to a module like ours is to honour this attribute.
        let passes_matter = level == Level::O2 || String::from_utf8_lossy(&ir).contains("alwaysinline");
        if passes_matter && flags.runs_passes(level) {
            let passes = format!("-passes={}", level.passes());
            steps.push((Tool::Opt, [&passes, input, "-o", OPTIMIZED].map(String::from).into()));
            input = OPTIMIZED;
        }
        let output_file = if flags.assembly { "out.spvasm" } else { BINARY };
        let mode = vec![format!("-{level}"), flags.file_type().into()];
        let files = [input, "-o", output_file].map(String::from).into();
        steps.push((Tool::Llc, [mode, flags.options(), files].concat()));
        Self { input: (Self::INPUT, ir), level, output_file, steps }
    }

    /// The command that prints a module, after the passes of a level if there is one.
    pub(super) fn printing(ir: Vec<u8>, level: Option<Level>) -> Self {
        let (output_file, passes) = ("printed.ll", level.map(|level| format!("-passes={}", level.passes())));
        let arguments = passes.into_iter().chain(["-S", Self::INPUT, "-o", output_file].map(String::from));
        let steps = vec![(Tool::Opt, arguments.collect())];
        Self { input: (Self::INPUT, ir), level: level.unwrap_or(Level::O0), output_file, steps }
    }

    /// The same commands as far as the tool at which `failure` shows.
    pub fn up_to(mut self, failure: &Failure) -> Self {
        let last = match (failure.verdict(), failure.stage) {
            (Verdict::Invalid, _) => Tool::SpirvVal,
            (Verdict::Crash | Verdict::Fatal | Verdict::Hang, Some(Stage::Passes)) => Tool::Opt,
            _ => Tool::Llc,
        };
        if let Some(index) = self.steps.iter().position(|(tool, _)| *tool == last) {
            self.steps.truncate(index + 1);
        }
        self
    }

    /// The pass of `opt` after which the module first fails to verify, if there is one.
    pub fn breaking_pass(mut self, tools: &Tools, time_limit: Duration) -> io::Result<Option<String>> {
        self.steps.iter_mut().filter(|(tool, _)| *tool == Tool::Opt).for_each(|(_, it)| it.push("-verify-each".into()));
        let message = self.run(tools, time_limit)?.failure.map(|failure| failure.message).unwrap_or_default();
        Ok(pattern!(r#"after pass "([^"]+)""#).captures(&message).map(|found| found[1].into()))
    }

    /// Whether the module goes through `opt` before `llc`.
    pub fn needs_opt(&self) -> bool {
        self.steps.iter().any(|(tool, _)| *tool == Tool::Opt)
    }

    /// Runs the commands in a temporary folder until one fails. Each gets `time_limit` of CPU. An error is trouble
    /// with the machine.
    pub fn run(&self, tools: &Tools, time_limit: Duration) -> io::Result<StockRun> {
        let folder = system::temporary_folder()?;
        let cant_write = |error| io::Error::other(format!("can't write to {}: {error}", folder.path().display()));
        let (name, contents) = &self.input;
        fs::write(folder.path().join(name), contents).map_err(cant_write)?;
        let no_output = |error| io::Error::other(format!("LLVM succeeded, and its output can't be read: {error}"));
        let written = |name| fs::read(folder.path().join(name)).map_err(no_output);
        for (tool, args) in &self.steps {
            let executable = tool.executable(tools);
            let mut command = Command::new(&executable);
            // A clang that crashes leaves files in the temporary folder.
            tools.confine(command.args(args).current_dir(&folder).env("TMPDIR", folder.path()), time_limit);
            let ended = system::watched_output(&mut command)?;
            let log = in_words_of_llc(&String::from_utf8_lossy(&ended.stderr));
            // A driver that goes on after an error writes output that the backend has disowned, and a wrapper
            // may swallow the status.
            if ended.status.success() && !pattern!("(?m)^(LLVM ERROR|error): ").is_match(&log) {
                continue;
            }
            let remains = remains(&log, ending_signal(ended.status));
            if let Some(trouble) = machine_trouble(ended.status, &remains.log).or(remains.shortage()) {
                return Err(io::Error::other(format!("{} failed: {trouble}", executable.display())));
            }
            let failure = match tool {
                Tool::Opt => Some(remains.diagnose().at(self.level, Stage::Passes)),
                Tool::Llc | Tool::Clang => Some(remains.diagnose().at(self.level, Stage::Backend)),
                // The backend doesn't promise text that the assembler takes.
                Tool::SpirvAs => None,
                Tool::SpirvVal => oracle::rejection(&written(BINARY)?, &remains.log)
                    .map(|failure| failure.at(self.level, Stage::Backend)),
            };
            return Ok(StockRun { failure, output: Vec::new() });
        }
        Ok(StockRun { failure: None, output: written(self.output_file)? })
    }
}

impl Tool {
    fn executable(self, tools: &Tools) -> PathBuf {
        match self {
            Self::Opt => tools.sibling("opt"),
            Self::Llc => tools.llc().into(),
            Self::Clang => tools.clang(),
            Self::SpirvAs => oracle::validator_executable().with_file_name("spirv-as"),
            Self::SpirvVal => oracle::validator_executable(),
        }
    }
}

/// Clang has a prefix of its own for the backend's errors, and its driver ends each crash with one more error.
fn in_words_of_llc(log: &str) -> String {
    let log = pattern!(r"(?ms)^clang\S*: error: clang frontend command failed.*").replace(log, "");
    log.replace("fatal error: error in backend: ", "LLVM ERROR: ")
}

fn remains(log: &str, signal: Option<i32>) -> Remains {
    // `#3 0x00007f0e name(parameters) (library+0x12)` from llvm-symbolizer, or `file:line:column`.
    // A sanitizer puts `in` before the name, and may add the build id.
    let frame = pattern!(r"(?m)^ *#\d+ 0x[0-9a-f]+ (?:(?:in )?(.*?) )?\S+(?: \(BuildId: \w+\))?$");
    let frames: Vec<_> = frame.captures_iter(log).collect();
    let names = frames.iter().filter_map(|frame| frame.get(1));
    Remains {
        log: log.into(),
        signal,
        stack: names.map(|name| function_name(name.as_str())).collect(),
        deep: frames.len() >= DEEP_STACK,
    }
}

impl fmt::Display for StockCommand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, (tool, args)) in self.steps.iter().enumerate() {
            write!(f, "{}{tool}", if index == 0 { "" } else { " && " })?;
            args.iter().try_for_each(|arg| write!(f, " {}", shell_word(arg)))?;
        }
        Ok(())
    }
}

/// An argument as a shell reads it back. An ordinary flag stays bare, though `shlex` would quote its `=`.
pub fn shell_word(argument: &str) -> String {
    match pattern!(r"^[A-Za-z0-9_.,+=/-]+$").is_match(argument) {
        true => argument.into(),
        false => shlex::Quoter::new().allow_nul(true).quote(argument).expect("any text is allowed").into(),
    }
}
