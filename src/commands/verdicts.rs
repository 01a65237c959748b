//! How `check` and `replay` judge a program, and print what they found.

use std::io::{self, Write};
use std::ptr;

use anyhow::{Result, bail};
use clap::Args;
use kernelsmith_harness::{Device, Isolation, LlvmBuild, Runner};
use kernelsmith_model::{Failure, IrFile, Outcome, Request, Signature, Verdict};
use serde_json::{Value, json};

use super::options::{CompilerOptions, DeviceOptions};
use super::status::Status;
use super::subject::Name;
use crate::report::{explanation, skip_note};

/// The innermost frames say where a crash is, and `--json` has the rest.
const STACK_FRAMES: usize = 8;

#[derive(Args)]
pub struct JudgeOptions {
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub compiler: CompilerOptions,
    #[command(flatten)]
    device: DeviceOptions,
}

/// Runs programs in fresh processes.
pub struct Judge {
    runner: Runner,
    /// Whether a device will want the code.
    keeps_artefacts: bool,
}

/// Prints verdicts, with a device's opinion of wrong code.
pub struct Printer {
    device: Option<Device>,
    json: bool,
}

/// What became of a program under one `llc` command.
pub struct CommandRun {
    /// What sets the command apart, if the program has several.
    arguments: Option<Vec<String>>,
    pub outcome: Outcome,
}

impl JudgeOptions {
    pub fn start(&self, build: &LlvmBuild) -> Result<Judge> {
        Ok(Judge { runner: Runner::new(build, Isolation::Fresh)?, keeps_artefacts: self.device.device.is_some() })
    }

    pub fn printer(&self) -> Result<Printer> {
        Ok(Printer { device: self.device.open()?, json: self.json })
    }
}

impl Judge {
    pub fn run(&mut self, mut request: Request) -> Result<Outcome> {
        request.artefacts |= self.keeps_artefacts;
        Ok(self.runner.run(&request)?)
    }

    /// Runs a file with each of its `llc` commands.
    pub fn run_each(&mut self, commands: Vec<IrFile>, artefacts: bool) -> Result<Vec<CommandRun>> {
        let are_several = commands.len() > 1;
        let run = |file: IrFile| {
            let target = file.target.iter().map(|target| format!("-mtriple={target}"));
            let file_type = file.flags.assembly.then(|| file.flags.file_type().into());
            let arguments = are_several.then(|| target.chain(file.flags.options()).chain(file_type).collect());
            let outcome = self.run(Request { inputs: Request::MANY_INPUTS, artefacts, ..Request::ir(file) })?;
            Ok(CommandRun { arguments, outcome })
        };
        commands.into_iter().map(run).collect()
    }
}

impl Printer {
    pub fn print(&mut self, name: &Name, runs: &[CommandRun]) -> Result<Status> {
        let mut objects = Vec::new();
        for CommandRun { arguments, outcome } in runs {
            let wrong_code = outcome.failures.iter().find(|failure| failure.wrong_code.is_some());
            let asked = self.device.as_mut().zip(wrong_code);
            let confirmation = asked.map(|(device, failure)| device.confirm(outcome, failure));
            if self.json {
                let mut object = object(name, outcome);
                (object["device"], object["arguments"]) = (json!(confirmation), json!(arguments));
                objects.push(object);
            } else {
                let mut lines = lines(name, arguments.as_deref(), outcome);
                lines.extend(confirmation.map(|answer| format!("    device:   {answer}")));
                writeln!(io::stdout(), "{}", lines.join("\n"))?;
            }
        }
        // A file has one object, whatever its commands.
        if let Some((_, object)) = runs.iter().zip(&objects).find(|(run, _)| ptr::eq(*run, deciding(runs))) {
            let mut object = object.clone();
            if runs.len() > 1 {
                object["commands"] = json!(objects);
            }
            writeln!(io::stdout(), "{object}")?;
        }
        let failures = runs.iter().flat_map(|run| &run.outcome.failures);
        Ok(failures.map(|failure| Status::of(failure.verdict())).max().unwrap_or(Status::NoBug))
    }
}

impl From<Outcome> for CommandRun {
    fn from(outcome: Outcome) -> Self {
        Self { arguments: None, outcome }
    }
}

/// The run that stands for a program: the first with a bug, or else the first that didn't pass.
pub fn deciding(runs: &[CommandRun]) -> &CommandRun {
    let mildness = |run: &&CommandRun| (!run.outcome.verdict().is_bug(), run.outcome.verdict() == Verdict::Ok);
    runs.iter().min_by_key(mildness).expect("a program is run at least once")
}

/// The outcome for a file that could not even be read.
pub fn unreadable(error: &anyhow::Error) -> Outcome {
    let failure = Failure::new(Signature::BadInput("unreadable".into()), format!("{error:#}"));
    Outcome { failures: vec![failure], ..Outcome::default() }
}

fn object(name: &Name, outcome: &Outcome) -> Value {
    let failure = outcome.failure();
    let with_verdict = |failure: &Failure| {
        let mut object = json!(failure);
        object["verdict"] = json!(failure.verdict());
        object
    };
    let mut object = json!({
        "verdict": outcome.verdict(),
        "signature": outcome.signature(),
        "level": failure.and_then(|it| it.level),
        "stage": failure.and_then(|it| it.stage),
        "message": failure.map(|it| &it.message),
        "instructions": outcome.instructions,
        "failures": outcome.failures.iter().map(with_verdict).collect::<Vec<_>>(),
        "skipped": outcome.skip().map(skip_note),
    });
    match name {
        Name::Seed(seed) => object["seed"] = json!(seed),
        Name::File(path) => object["file"] = json!(path.to_string_lossy()),
    }
    object
}

fn lines(name: &Name, arguments: Option<&[String]>, outcome: &Outcome) -> Vec<String> {
    let name = match name {
        Name::Seed(seed) => format!("seed {seed}"),
        Name::File(path) => path.display().to_string(),
    };
    let name = arguments.map_or(name.clone(), |arguments| format!("{name} ({})", arguments.join(" ")));
    if outcome.failures.is_empty() {
        let skipped = outcome.skip().map(skip_note);
        let note = skipped.map(|why| format!(" ({why})")).unwrap_or_default();
        return vec![format!("{name}: ok{note}")];
    }
    let mut lines = Vec::new();
    for alike in outcome.failures.chunk_by(|a, b| a.signature == b.signature) {
        let failure = &alike[0];
        let levels = alike.iter().filter_map(|it| Some(it.level?.to_string()));
        let levels = levels.collect::<Vec<_>>().join(" and ");
        let place = failure.stage.map(|stage| format!(" [{levels}, {stage}]"));
        lines.push(format!("{name}: {}{}", failure.signature, place.unwrap_or_default()));
        lines.extend(explanation(failure).lines().map(|line| format!("    {line}")));
        if matches!(failure.verdict(), Verdict::Crash | Verdict::Hang) {
            let frames = failure.stack.iter().take(STACK_FRAMES);
            lines.extend(frames.map(|frame| format!("    in {frame}")));
        }
    }
    lines
}

/// The first bug of a program, which is announced.
pub fn bug_to_reduce(outcome: &Outcome) -> Result<Failure> {
    match outcome.failure() {
        Some(failure) if failure.verdict().is_bug() => {
            eprintln!("reducing {}", failure.signature);
            Ok(failure.clone())
        }
        Some(other) => bail!("no bug of LLVM's to reduce: {}: {}", other.verdict(), other.message),
        None => bail!("nothing to reduce: the program passes"),
    }
}
