//! Reduces anyone's IR with `llvm-reduce`, which calls us back to judge each candidate.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Args;
use kernelsmith_harness::{Isolation, LlvmBuild, Runner, Tethered, Tools};
use kernelsmith_model::{
    Depth, Failure, IrFile, Launch, Level, Levels, Outcome, Reproducer, Request, Signature, Verdict,
};
use serde::{Deserialize, Serialize};

use super::status::Status;
use super::verdicts::bug_to_reduce;
use crate::report;

#[derive(Args)]
pub struct Interesting {
    goal: PathBuf,
    candidate: PathBuf,
}

/// What every candidate has to do. `llvm-reduce` drops comments, so their content is here too.
#[derive(Serialize, Deserialize)]
struct CandidateTest {
    signature: Signature,
    level: Level,
    /// The target and the flags.
    original: Reproducer,
    /// For wrong code, the input that showed it.
    launch: Option<Launch>,
    build: LlvmBuild,
}

impl Interesting {
    /// Exits with 0 for a candidate to keep, as `llvm-reduce` wants it.
    pub fn run(self) -> Result<Status> {
        let goal: CandidateTest = serde_json::from_slice(&fs::read(self.goal)?)?;
        let mut runner = Runner::new(&goal.build, Isolation::Fresh)?;
        Ok(match goal.met_by(&self.candidate, &mut runner)? {
            Some(_) => Status::NoBug,
            None => Status::Bug,
        })
    }
}

impl CandidateTest {
    /// The outcome of a candidate that fails as wanted. Runs in which the IR has undefined
    /// behaviour are never compared, so wrong code can't slip into it.
    fn met_by(&self, candidate: &Path, runner: &mut Runner) -> Result<Option<Outcome>> {
        let ir = String::from_utf8_lossy(&fs::read(candidate)?).into_owned();
        // The launch no longer fits once an argument is gone, and then one is made up.
        for launch in self.launch.iter().map(Some).chain([None]) {
            let request = Request {
                levels: Levels::Only(self.level),
                depth: self.launch.as_ref().map_or(Depth::Validate, |_| Depth::Run),
                inputs: Request::MANY_INPUTS,
                artefacts: true,
                ..Request::ir(self.reproducer(ir.clone(), launch))
            };
            let outcome = runner.run(&request)?;
            if outcome.signature() == Some(&self.signature) {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    }

    fn reproducer(&self, ir: String, launch: Option<&Launch>) -> Reproducer {
        Reproducer { launches: launch.into_iter().cloned().collect(), ..self.original.with_ir(ir) }
    }
}

/// The whole text of the reduced reproducer, for the first of a file's commands that meets a bug.
pub fn reduce(commands: Vec<IrFile>, build: LlvmBuild) -> Result<String> {
    let mut runner = Runner::new(&build, Isolation::Fresh)?;
    let mut before = Outcome::default();
    for file in commands {
        let outcome = runner.run(&Request { inputs: Request::MANY_INPUTS, artefacts: true, ..Request::ir(file) })?;
        if !before.verdict().is_bug() && outcome.verdict() != Verdict::Ok {
            before = outcome;
        }
    }
    let failure = bug_to_reduce(&before)?;
    let goal = CandidateTest {
        level: failure.level.context("the failure has no level")?,
        original: before.original.context("the module was not read")?,
        launch: launch_of(&failure),
        signature: failure.signature,
        build,
    };

    let scratch = tempfile::tempdir()?;
    let [goal_file, input, output, log] =
        ["goal.json", "input.ll", "output.ll", "log"].map(|name| scratch.path().join(name));
    fs::write(&goal_file, serde_json::to_vec(&goal)?)?;
    fs::write(&input, &goal.original.ir)?;
    // It writes no output where nothing can go.
    fs::copy(&input, &output)?;
    let mut goal_argument = OsString::from("--test-arg=");
    goal_argument.push(&goal_file);
    // The linked LLVM reads every candidate, so they must not come from a newer one.
    let mut command = Command::new(Tools::linked()?.sibling("llvm-reduce"));
    command.arg("--test").arg(env::current_exe()?);
    command.arg("--test-arg=interesting").arg(goal_argument);
    command.arg("-o").arg(&output).arg(&input).env("TMPDIR", scratch.path());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs::File::create(&log)?);
    let status = Tethered::spawn(&mut command)?.wait()?;

    let after = goal.met_by(&output, &mut runner)?;
    let after = after.context("the failure does not repeat once LLVM has printed the IR")?;
    if !status.success() {
        let log = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        let reason = log.trim_end().lines().next_back().unwrap_or_default();
        let progressed = after.instructions < before.instructions;
        ensure!(progressed, "llvm-reduce failed ({status}): {reason}");
        eprintln!("llvm-reduce failed ({status}), so this is as far as it came: {reason}");
    }
    eprintln!("reduced {} instructions to {}", before.instructions, after.instructions);
    let launch = after.failure().and_then(launch_of);
    let ir = after.original.map(|original| original.ir).unwrap_or_default();
    let ir = ir.lines().filter(|line| !line.starts_with("source_filename"));
    Ok(report::ll_file(&goal.reproducer(ir.collect::<Vec<_>>().join("\n"), launch.as_ref()), "Reduced", goal.level))
}

fn launch_of(failure: &Failure) -> Option<Launch> {
    Some(failure.wrong_code.as_ref()?.mismatch.launch.clone())
}
