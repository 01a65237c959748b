//! The `opt`, `llc` and `spirv-val` commands that a maintainer would run on a reproducer.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fmt, fs, io};

use kernelsmith_model::{Failure, Level, Reproducer, Stage, pattern};
use strum::Display;

use super::diagnosis::Remains;
use super::tools::{Tools, cant_run};
use crate::oracle;
use crate::system::{self, function_name};

/// LLVM prints at most 256 frames, so about as many mean that it ran out of room.
const DEEP_STACK: usize = 250;
const OPTIMIZED: &str = "optimized.bc";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "kebab-case")]
enum Tool {
    Opt,
    Llc,
    SpirvVal,
}

/// The commands for one reproducer at one level. It displays as one line of shell, to be run in
/// the reproducer's folder.
#[derive(Clone, Debug)]
pub struct StockCommand {
    ir: String,
    level: Level,
    code_file: &'static str,
    steps: Vec<(Tool, Vec<String>)>,
}

/// What a [`StockCommand`] did.
#[derive(Clone, Debug, Default)]
pub struct StockRun {
    /// How the first step that failed did. Only a [`Runner`](crate::Runner) can see wrong code.
    pub failure: Option<Failure>,
    /// What that step wrote to stderr.
    pub log: String,
    /// The bitcode that `opt` wrote.
    pub optimized: Option<Vec<u8>>,
    /// What `llc` wrote.
    pub code: Option<Vec<u8>>,
}

impl StockCommand {
    /// The name under which the commands expect the reproducer.
    pub const INPUT: &str = "reduced.ll";

    /// The commands that compile `reproducer` at `level`, and validate the output.
    pub fn new(reproducer: &Reproducer, level: Level) -> Self {
        let Reproducer { ir, target, flags, .. } = reproducer;
        let (mut steps, mut input) = (Vec::new(), Self::INPUT);
        // All that the O0 passes do to a module like ours is to honour this attribute.
        if level == Level::O2 || ir.contains("alwaysinline") {
            let passes = format!("-passes={}", level.passes());
            steps.push((Tool::Opt, [&passes, input, "-o", OPTIMIZED].map(String::from).into()));
            input = OPTIMIZED;
        }
        let code_file = if flags.assembly { "out.spvasm" } else { "out.spv" };
        let mode = vec![format!("-{level}"), flags.file_type().into()];
        let files = [input, "-o", code_file].map(String::from).into();
        steps.push((Tool::Llc, [mode, flags.options(), files].concat()));
        if !flags.assembly {
            steps.push((Tool::SpirvVal, [oracle::validator_arguments(target), vec![code_file.into()]].concat()));
        }
        Self { ir: ir.clone(), level, code_file, steps }
    }

    /// Whether the module goes through `opt` before `llc`.
    pub fn needs_opt(&self) -> bool {
        self.steps.iter().any(|(tool, _)| *tool == Tool::Opt)
    }

    /// The same commands as far as `stage`, without `spirv-val`.
    pub(super) fn up_to(mut self, stage: Stage) -> Self {
        self.steps.retain(|(tool, _)| *tool == Tool::Opt || (*tool, stage) == (Tool::Llc, Stage::Backend));
        self
    }

    /// Runs the commands in a temporary folder until one fails. Each gets `time_limit` of CPU.
    pub fn run(&self, tools: &Tools, time_limit: Duration) -> io::Result<StockRun> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join(Self::INPUT), &self.ir)?;
        let read = |file| fs::read(folder.path().join(file)).ok();
        let mut run = StockRun::default();
        for (tool, args) in &self.steps {
            let executable = tool.executable(tools);
            let mut command = Command::new(&executable);
            command.args(args).current_dir(&folder).stdin(Stdio::null());
            system::confine(&mut command, time_limit);
            let output = command.output().map_err(|error| cant_run(&executable, error))?;
            if output.status.success() {
                match tool {
                    Tool::Opt => run.optimized = read(OPTIMIZED),
                    Tool::Llc => run.code = read(self.code_file),
                    Tool::SpirvVal => {}
                }
                continue;
            }
            run.log = String::from_utf8_lossy(&output.stderr).into();
            let (failure, stage) = match tool {
                Tool::Opt => (Some(diagnose(&run.log, output.status.signal())), Stage::Passes),
                Tool::Llc => (Some(diagnose(&run.log, output.status.signal())), Stage::Backend),
                Tool::SpirvVal => {
                    (oracle::rejection(run.code.as_deref().unwrap_or_default(), &run.log), Stage::Backend)
                }
            };
            run.failure = failure.map(|failure| failure.at(self.level, stage));
            break;
        }
        Ok(run)
    }
}

impl Tool {
    fn executable(self, tools: &Tools) -> PathBuf {
        let embedded = Path::new(env!("SPIRV_VAL_PATH"));
        match self {
            Self::Opt => tools.sibling("opt"),
            Self::Llc => tools.llc().into(),
            Self::SpirvVal if embedded.exists() => embedded.into(),
            Self::SpirvVal => "spirv-val".into(),
        }
    }
}

fn diagnose(log: &str, signal: Option<i32>) -> Failure {
    // `#3 0x00007f0e name(parameters) (library+0x12)` from llvm-symbolizer, or `file:line:column`.
    let frame = pattern!(r"(?m)^ *#\d+ 0x[0-9a-f]+ (?:(.*) )?\S+$");
    let frames: Vec<_> = frame.captures_iter(log).collect();
    let names = frames.iter().filter_map(|frame| frame.get(1));
    let remains = Remains {
        log: log.into(),
        signal,
        stack: names.map(|name| function_name(name.as_str())).collect(),
        deep: frames.len() >= DEEP_STACK,
    };
    remains.diagnose()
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
