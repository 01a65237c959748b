//! The one program that `replay` or `reduce` is given.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args};
use kernelsmith_generator::Input;
use kernelsmith_harness::Request;

use crate::options::ShapeOptions;
use crate::program;
use crate::store::Finding;

/// Far more than the backend compiles within the time limit.
const MAX_IR_BYTES: usize = 64 << 20;

#[derive(Args)]
#[command(group = ArgGroup::new("program").required(true))]
pub struct SubjectOptions {
    /// A seed, a finding's folder, or a .ll or .bc file
    #[arg(value_name = "SEED|FINDING_DIR|FILE", group = "program")]
    subject: Option<PathBuf>,
    /// A file in the generator's input format, such as a crash that AFL++ saved
    #[arg(long, value_name = "FILE", group = "program")]
    input: Option<PathBuf>,
    #[command(flatten)]
    shape: ShapeOptions,
}

/// What a verdict is about.
pub enum Name {
    Seed(u64),
    File(PathBuf),
}

pub enum Subject {
    Generated(Input),
    Ir(Request),
}

impl SubjectOptions {
    pub fn read(&self) -> Result<(Name, Subject)> {
        let shape = self.shape.shape()?;
        if let Some(path) = &self.input {
            let mut input = program::read_input(path)?;
            input.restrict(&shape);
            return Ok((Name::File(path.clone()), Subject::Generated(input)));
        }
        let mut path = self.subject.clone().unwrap_or_default();
        if let Ok(seed) = path.to_string_lossy().parse() {
            let input = Input::from_seed(seed, &shape);
            return Ok((Name::Seed(seed), Subject::Generated(input)));
        }
        if path.is_dir() {
            let is_finding = path.join(Finding::FILE).exists();
            ensure!(is_finding, "{} is not a finding's folder", path.display());
            path.push(Finding::REDUCED);
        } else if path.extension().is_some_and(|it| it == "bin") {
            bail!("{0} is not IR; did you mean --input {0}?", path.display());
        }
        let request = ir_request(&path)?;
        Ok((Name::File(path), Subject::Ir(request)))
    }
}

/// Every oracle for the IR in a file, or on stdin for `-`.
pub fn ir_request(path: &Path) -> Result<Request> {
    let bytes = program::read_limited(path, MAX_IR_BYTES)?;
    // LLVM would read it as a module, but it is what a failed command before us leaves.
    ensure!(!bytes.trim_ascii().is_empty(), "{} is empty", path.display());
    let name = match path.to_string_lossy() {
        name if name == "-" => "<stdin>".into(),
        name => name,
    };
    Ok(Request { inputs: crate::triage::WRONG_CODE_INPUTS, ..Request::ir(name, bytes) })
}
