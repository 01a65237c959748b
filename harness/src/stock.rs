//! Compiling with the executables of an LLVM build, as a maintainer would.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};

use crate::binary;
use crate::diagnosis::{self, Remains};
use crate::flags::{stated_triple, triple_in, vulkan_environment};
use crate::sandbox::system;
use crate::signature::{function_name, pattern};
use crate::validator::{self, Validation};
use crate::{Failure, Flags, Level, Stage};

/// LLVM prints at most 256 frames, so about as many mean that it ran out of room.
const DEEP_STACK: usize = 250;
const OPTIMIZED: &str = "optimized.bc";

/// The executables of one LLVM build.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tools {
    llc: PathBuf,
    version: String,
}

impl Tools {
    /// The build that `llc`, a path or a name on `PATH`, belongs to. Its `opt` has to be beside it.
    pub fn new(llc: impl AsRef<Path>) -> io::Result<Self> {
        let llc = llc.as_ref();
        let has_folder = llc.parent().is_some_and(|it| !it.as_os_str().is_empty());
        let mut tools = Self {
            llc: match has_folder {
                true => std::path::absolute(llc)?,
                false => llc.into(),
            },
            version: String::new(),
        };
        let banner = version_banner(&tools.llc)?;
        let version = pattern!(r"LLVM version (\S+)").captures(&banner);
        let (Some(version), true) = (version, banner.contains("spirv")) else {
            let problem = format!("{} is not an llc with the SPIR-V target", llc.display());
            return Err(io::Error::other(problem));
        };
        tools.version = version[1].into();
        version_banner(&tools.sibling("opt"))?;
        Ok(tools)
    }

    /// The executables of the LLVM that is linked in.
    pub fn linked() -> io::Result<Self> {
        Self::new(concat!(env!("LLVM_BIN_DIR"), "/llc"))
    }

    /// The build's version, such as `22.1.8` or `23.0.0git`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Another executable of the build: for `llvm-reduce` beside `llc-22`, `llvm-reduce-22`.
    pub fn sibling(&self, tool: &str) -> PathBuf {
        let name = self.llc.file_name().unwrap_or_default().to_string_lossy();
        let suffix = name.strip_prefix("llc").filter(|it| pattern!(r"^-\d+$").is_match(it));
        self.llc.with_file_name(format!("{tool}{}", suffix.unwrap_or("")))
    }

    fn executable(&self, program: Program) -> PathBuf {
        let embedded = Path::new(env!("SPIRV_VAL_PATH"));
        match program {
            Program::Opt => self.sibling("opt"),
            Program::Llc => self.llc.clone(),
            Program::Validator if embedded.exists() => embedded.into(),
            Program::Validator => "spirv-val".into(),
        }
    }
}

fn version_banner(tool: &Path) -> io::Result<String> {
    let output = Command::new(tool).arg("--version").output();
    let output = output.map_err(|error| cant_run(tool, error))?;
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

fn cant_run(tool: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("can't run {}: {error}", tool.display()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Program {
    Opt,
    Llc,
    Validator,
}

/// The `opt`, `llc` and `spirv-val` commands for one file at one level. It displays as one line of
/// shell, to be run in the file's folder.
#[derive(Clone, Debug)]
pub struct StockCommand {
    file: String,
    text: String,
    level: Level,
    code_file: &'static str,
    steps: Vec<(Program, Vec<String>)>,
}

/// What a [`StockCommand`] did.
#[derive(Clone, Debug, Default)]
pub struct StockRun {
    /// How the first step that failed did. Wrong code needs [`Engine::Tools`](crate::Engine::Tools).
    pub failure: Option<Failure>,
    /// What that step wrote to stderr.
    pub log: String,
    /// The bitcode that `opt` wrote.
    pub optimized: Option<Vec<u8>>,
    /// What `llc` wrote.
    pub code: Option<Vec<u8>>,
}

impl StockCommand {
    /// The commands for a module's text, saved as `file`. The flags are those of its `RUN` line.
    pub fn new(file: &str, text: &str, level: Level) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        Self::with_flags(file, text, &Flags::in_text(text), level)
    }

    pub(crate) fn with_flags(file: &str, text: &str, flags: &Flags, level: Level) -> Self {
        let file = Path::new(file).file_name().unwrap_or("input.ll".as_ref());
        let file = file.to_string_lossy().into_owned();
        let triple = triple_in(text);
        let retarget = (stated_triple(text) != Some(triple)).then(|| format!("-mtriple={triple}"));
        let mut input: Vec<String> = retarget.into_iter().collect();
        input.push(if file.starts_with('-') { format!("./{file}") } else { file.clone() });

        let mut steps = Vec::new();
        // All that the O0 passes do to a module like ours is to honour this attribute.
        if level == Level::O2 || text.contains("alwaysinline") {
            let passes = vec![format!("-passes={}", level.passes())];
            let output = vec!["-o".into(), OPTIMIZED.into()];
            steps.push((Program::Opt, [passes, input, output].concat()));
            input = vec![OPTIMIZED.into()];
        }
        let (file_type, code_file) = match flags.assembly {
            true => ("-filetype=asm", "out.spvasm"),
            false => ("-filetype=obj", "out.spv"),
        };
        let mode = vec![format!("-{level}"), file_type.into()];
        let output = vec!["-o".into(), code_file.into()];
        steps.push((Program::Llc, [mode, flags.options(), input, output].concat()));
        if !flags.assembly {
            let environment = vulkan_environment(triple).map(|it| ["--target-env", it]);
            let args = environment.into_iter().flatten().chain([code_file]);
            steps.push((Program::Validator, args.map(String::from).collect()));
        }
        Self { file, text: text.into(), level, code_file, steps }
    }

    /// The same without `spirv-val`.
    pub fn without_validator(mut self) -> Self {
        self.steps.retain(|(program, _)| *program != Program::Validator);
        self
    }

    /// Runs the commands in a temporary folder until one fails. Each gets `time_limit` of CPU.
    pub fn run(&self, tools: &Tools, time_limit: Duration) -> io::Result<StockRun> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join(&self.file), &self.text)?;
        let read = |file| fs::read(folder.path().join(file)).ok();
        let mut run = StockRun::default();
        for (program, args) in &self.steps {
            let executable = tools.executable(*program);
            let mut command = Command::new(&executable);
            command.args(args).current_dir(&folder).stdin(Stdio::null());
            system::confine(&mut command, time_limit);
            let output = command.output().map_err(|error| cant_run(&executable, error))?;
            if output.status.success() {
                match program {
                    Program::Opt => run.optimized = read(OPTIMIZED),
                    Program::Llc => run.code = read(self.code_file),
                    Program::Validator => {}
                }
                continue;
            }
            run.log = String::from_utf8_lossy(&output.stderr).into();
            let (failure, stage) = match program {
                Program::Opt => (Some(diagnose(&run.log, output.status.signal())), Stage::Passes),
                Program::Llc => (Some(diagnose(&run.log, output.status.signal())), Stage::Backend),
                Program::Validator => (rejection(&run), Stage::Backend),
            };
            run.failure = failure.map(|failure| failure.at(self.level, stage));
            break;
        }
        Ok(run)
    }
}

fn rejection(run: &StockRun) -> Option<Failure> {
    let words = binary::words(run.code.as_deref().unwrap_or_default());
    let error = &run.log[run.log.find("error: ").unwrap_or(0)..];
    match validator::judge_rejection(&words, error.into()) {
        Validation::Invalid(message) => Some(diagnosis::invalid(&message)),
        _ => None,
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
        for (index, (program, args)) in self.steps.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { " && " })?;
            f.write_str(match program {
                Program::Opt => "opt",
                Program::Llc => "llc",
                Program::Validator => "spirv-val",
            })?;
            for arg in args {
                match pattern!(r"^[A-Za-z0-9_.,+=/-]+$").is_match(arg) {
                    true => write!(f, " {arg}")?,
                    false => write!(f, " '{}'", arg.replace('\'', r"'\''"))?,
                }
            }
        }
        Ok(())
    }
}
