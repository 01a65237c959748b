//! `kernelsmith check`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::options::IrOptions;
use super::status::Status;
use super::subject::Name;
use super::verdicts::{JudgeOptions, unreadable};
use crate::files;

#[derive(Args)]
pub struct Check {
    /// IR as text or bitcode, folders to search for .ll and .bc files, or - for stdin
    #[arg(value_name = "FILE_OR_DIR", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    judge: JudgeOptions,
    #[command(flatten)]
    ir: IrOptions,
}

impl Check {
    pub fn run(self) -> Result<Status> {
        let mut judge = self.judge.start(&self.judge.compiler.build()?)?;
        let mut worst = Status::NoBug;
        for path in self.paths {
            let files = files::ir_files(&path);
            let (files, error) = files.map_or_else(|error| (Vec::new(), Some(error)), |files| (files, None));
            if let Some(error) = error {
                worst = worst.max(judge.print(&Name::File(path), &[unreadable(&error).into()])?);
            }
            for file in files {
                let runs = match self.ir.read(&file) {
                    Ok(commands) => judge.run_each(commands, false)?,
                    Err(error) => vec![unreadable(&error).into()],
                };
                worst = worst.max(judge.print(&Name::File(file), &runs)?);
            }
        }
        Ok(worst)
    }
}
