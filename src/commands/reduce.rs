//! `kernelsmith reduce`

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use kernelsmith_generator::Input;
use kernelsmith_harness::{Failure, Outcome, Source};

use super::reduce_ir;
use super::subject::{Subject, SubjectOptions};
use crate::Status;
use crate::options::CompilerOptions;
use crate::triage::{Evidence, Lab, reduce};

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
        let text = match self.subject.read()?.1 {
            Subject::Generated(input) => self.reduce_input(&input)?,
            Subject::Ir(request) => reduce_ir::reduce(request, &self.compiler)?,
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

    fn reduce_input(&self, input: &Input) -> Result<String> {
        let mut lab = Lab::new(self.compiler.tools()?, None, &|_, _| Ok(()))?;
        let failure = bug_to_reduce(&lab.run_fresh(Source::Generated(input.to_bytes()))?)?;
        let target = lab.target(input, failure)?;
        let minimal = reduce(input, BUDGET, |it| lab.repeats(it, &target))?.minimal;
        let evidence = Evidence::gather(&mut lab, &minimal, &target.failure)?;
        let mut evidence = evidence.context("a fresh process does not repeat the reduced failure")?;
        evidence.polish(&mut lab, false)?;
        eprintln!("reduced {} steps to {}", input.steps.len(), minimal.steps.len());
        Ok(evidence.text())
    }
}

/// The first bug of a program, which is announced.
pub fn bug_to_reduce(outcome: &Outcome) -> Result<Failure> {
    match outcome.failure() {
        Some(failure) if failure.verdict.is_bug() => {
            eprintln!("reducing {}", failure.signature);
            Ok(failure.clone())
        }
        Some(other) => bail!("no bug of LLVM's to reduce: {}: {}", other.verdict, other.message),
        None => bail!("nothing to reduce: the program passes"),
    }
}
