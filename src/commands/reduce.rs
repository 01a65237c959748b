//! `kernelsmith reduce`

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use kernelsmith_generator::Input;
use kernelsmith_harness::LlvmBuild;
use kernelsmith_model::Request;

use super::options::CompilerOptions;
use super::reduce_ir;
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
            NamedProgram::Ir(commands) => reduce_ir::reduce(commands, build)?,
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
        evidence.trim(testbed, false)?;
        eprintln!("reduced {} steps to {}", input.steps.len(), minimal.steps.len());
        Ok(report::ll_file(&evidence.reproducer, "Reduced", evidence.level))
    }
}
