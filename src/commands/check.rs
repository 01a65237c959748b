//! `kernelsmith check`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::subject::{Name, ir_request};
use super::verdicts::{JudgeOptions, unreadable};
use crate::{Status, program};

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
        let mut judge = self.judge.start()?;
        let mut worst = Status::NoBug;
        for path in self.paths {
            let files = program::files_under(&path, program::is_ir_file).and_then(|files| {
                ensure!(!files.is_empty(), "{} holds no .ll or .bc file", path.display());
                Ok(files)
            });
            let requests: Box<dyn Iterator<Item = _>> = match files {
                Ok(files) => Box::new(files.into_iter().map(|file| (ir_request(&file), file))),
                Err(error) => Box::new([(Err(error), path)].into_iter()),
            };
            for (request, file) in requests {
                let outcome = match request {
                    Ok(request) => judge.run(request)?,
                    Err(error) => unreadable(&error),
                };
                worst = worst.max(judge.print(&Name::File(file), &outcome)?);
            }
        }
        Ok(worst)
    }
}
