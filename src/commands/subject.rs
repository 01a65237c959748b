//! The one program that `replay` or `reduce` is given.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args};
use kernelsmith_generator::Input;
use kernelsmith_harness::LlvmBuild;
use kernelsmith_model::IrFile;

use super::options::{IrOptions, ShapeOptions};
use crate::store::Finding;
use crate::{files, survey};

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
    #[command(flatten)]
    ir: IrOptions,
}

/// What a verdict is about.
pub enum Name {
    Seed(u64),
    File(PathBuf),
}

/// The program that the user named.
pub enum NamedProgram {
    Generated(Input),
    /// A file, once for each of its `llc` commands.
    Ir(Vec<IrFile>),
}

impl SubjectOptions {
    /// A generated program also gives `build` its dialect.
    pub fn read(&self, build: &mut LlvmBuild) -> Result<(Name, NamedProgram)> {
        let mut shape = || {
            ensure!(self.ir.spirv_ext.is_empty(), "--spirv-ext is for IR files; a generated program names its own");
            *build = survey::surveyed(build.clone())?;
            self.shape.shape(&build.dialect)
        };
        if let Some(path) = &self.input {
            let mut input = files::read_input(path)?;
            input.restrict(&shape()?);
            return Ok((Name::File(path.clone()), NamedProgram::Generated(input)));
        }
        let mut path = self.subject.clone().unwrap_or_default();
        if let Ok(seed) = path.to_string_lossy().parse() {
            let input = Input::from_seed(seed, &shape()?);
            return Ok((Name::Seed(seed), NamedProgram::Generated(input)));
        }
        if path.is_dir() {
            let is_finding = path.join(Finding::FILE).exists();
            ensure!(is_finding, "{} is not a finding's folder", path.display());
            path.push(Finding::REDUCED);
        } else if path.extension().is_some_and(|it| it == "bin") {
            bail!("{0} is not IR; did you mean --input {0}?", path.display());
        }
        let file = self.ir.read(&path)?;
        Ok((Name::File(path), NamedProgram::Ir(file)))
    }
}
