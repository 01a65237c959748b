//! `kernelsmith check`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use kernelsmith_model::Request;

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
}

impl Check {
    pub fn run(self) -> Result<Status> {
        let mut judge = self.judge.start(&self.judge.compiler.build()?)?;
        let mut worst = Status::NoBug;
        for path in self.paths {
            let files = files::files_under(&path, files::is_ir_file).and_then(|files| {
                ensure!(!files.is_empty(), "{} holds no .ll or .bc file", path.display());
                Ok(files)
            });
            let modules: Box<dyn Iterator<Item = _>> = match files {
                Ok(files) => Box::new(files.into_iter().map(|file| (files::read_ir(&file), file))),
                Err(error) => Box::new([(Err(error), path)].into_iter()),
            };
            for (module, file) in modules {
                let outcome = match module {
                    Ok(module) => judge.run(Request { inputs: Request::MANY_INPUTS, ..Request::ir(module) })?,
                    Err(error) => unreadable(&error),
                };
                worst = worst.max(judge.print(&Name::File(file), &outcome)?);
            }
        }
        Ok(worst)
    }
}
