//! `kernelsmith reduce`

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use kernelsmith_generator::Input;
use kernelsmith_harness::LlvmBuild;
use kernelsmith_model::{IrFile, Outcome, Request, Verdict};

use super::options::CompilerOptions;
use super::status::Status;
use super::subject::{NamedProgram, SubjectOptions};
use super::verdicts::bug_to_reduce;
use crate::campaign::Runners;
use crate::report;
use kernelsmith_triage::{Evidence, Goal, Testbed, reduce_steps};

/// Tries for one reduction. Someone is waiting for it, and no campaign is.
const BUDGET: usize = 5000;

#[derive(Args)]
pub struct Reduce {
    /// Where to write the reduced IR [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    subject: SubjectOptions,
    #[command(flatten)]
    compiler: CompilerOptions,
}

impl Reduce {
    pub fn run(self) -> Result<Status> {
        let mut build = self.compiler.build()?;
        let text = match self.subject.read(&mut build)?.1 {
            NamedProgram::Generated(input) => Self::reduce_input(&input, &build)?,
            NamedProgram::Ir(commands) => Self::reduce_file(commands, &build)?,
        };
        if let Some(path) = &self.output {
            let Err(error) = fs::write(path, &text) else {
                return Ok(Status::NoBug);
            };
            io::stdout().write_all(text.as_bytes())?;
            bail!("cannot write {}, so the result went to stdout: {error}", path.display());
        }
        io::stdout().write_all(text.as_bytes())?;
        Ok(Status::NoBug)
    }

    fn reduce_input(input: &Input, build: &LlvmBuild) -> Result<String> {
        let testbed = &mut Runners::new(build, None)?;
        let request = Request { inputs: Request::MANY_INPUTS, ..Request::generated(input.to_bytes()) };
        let failure = bug_to_reduce(&testbed.run_fresh(&request)?)?;
        let goal = Goal::new(testbed, input, failure)?;
        let minimal = reduce_steps(input, BUDGET, |candidate| goal.is_met_by(testbed, candidate))?.minimal;
        let evidence = Evidence::gather(testbed, &minimal, &goal.failure)?;
        let mut evidence = evidence.context("a fresh process does not repeat the reduced failure")?;
        trim(&mut evidence, testbed)?;
        eprintln!("reduced {} steps to {}", input.steps.len(), minimal.steps.len());
        Ok(report::ll_file(&evidence.reproducer, "Reduced", evidence.level))
    }

    /// Takes the first of a file's commands that meets a bug.
    fn reduce_file(commands: Vec<IrFile>, build: &LlvmBuild) -> Result<String> {
        let testbed = &mut Runners::new(build, None)?;
        let (mut file, mut before) = (None, Outcome::default());
        for command in commands {
            let outcome =
                testbed.run_fresh(&Request { inputs: Request::MANY_INPUTS, ..Request::ir(command.clone()) })?;
            if !before.verdict().is_bug() && outcome.verdict() != Verdict::Ok {
                (file, before) = (Some(command), outcome);
            }
        }
        let failure = bug_to_reduce(&before)?;
        let evidence = Evidence::of_module(testbed, file.expect("some command has failed"), &failure)?;
        let mut evidence = evidence.context("the failure does not repeat once LLVM has printed the IR")?;
        if evidence.failure.signature != failure.signature {
            eprintln!(
                "once LLVM has printed the IR it fails in another way, so reducing {}",
                evidence.failure.signature
            );
        }
        trim(&mut evidence, testbed)?;
        eprintln!("reduced {} instructions to {}", before.instructions, evidence.outcome.instructions);
        Ok(report::ll_file(&evidence.reproducer, "Reduced", evidence.level))
    }
}

fn trim(evidence: &mut Evidence, testbed: &mut Runners) -> Result<()> {
    let before = evidence.failure.signature.clone();
    evidence.trim(testbed, false)?;
    if evidence.failure.signature != before {
        eprintln!("this crash depends on the state of the heap, and has moved to {}", evidence.failure.signature);
    }
    Ok(())
}
