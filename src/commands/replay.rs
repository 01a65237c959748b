//! `kernelsmith replay`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use kernelsmith_harness::disassemble;
use kernelsmith_model::{Level, Outcome, Request};

use super::status::Status;
use super::subject::{NamedProgram, SubjectOptions};
use super::verdicts::{JudgeOptions, deciding};
use crate::report;

#[derive(Args)]
pub struct Replay {
    /// Write the IR before and after the passes, and the SPIR-V, into this folder
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    #[command(flatten)]
    judge: JudgeOptions,
    #[command(flatten)]
    subject: SubjectOptions,
}

impl Replay {
    pub fn run(self) -> Result<Status> {
        let mut build = self.judge.compiler.build()?;
        let (name, subject) = self.subject.read(&mut build)?;
        let (mut judge, artefacts) = (self.judge.start(&build)?, self.dump.is_some());
        let mut printer = self.judge.printer()?;
        let runs = match subject {
            NamedProgram::Generated(input) => {
                vec![judge.run(Request { artefacts, ..Request::generated(input.to_bytes()) })?.into()]
            }
            NamedProgram::Ir(commands) => judge.run_each(commands, artefacts)?,
        };
        if let Some(folder) = &self.dump {
            dump(folder, &deciding(&runs).outcome).with_context(|| format!("cannot write to {}", folder.display()))?;
        }
        printer.print(&name, &runs)
    }
}

fn dump(folder: &Path, outcome: &Outcome) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    // A file from an earlier replay must not pass for this one's.
    let write = |name: &str, contents: Option<&[u8]>| match contents {
        Some(contents) => fs::write(folder.join(name), contents),
        None if folder.join(name).exists() => fs::remove_file(folder.join(name)),
        None => Ok(()),
    };
    let module = outcome.original.as_ref().map(|original| report::ll_file(original, "Replayed", Level::O0));
    write("module.ll", module.as_deref().map(str::as_bytes))?;
    for level in Level::ALL {
        let output = outcome.output(level);
        let optimized = output.and_then(|it| it.optimized.as_deref());
        let code = output.and_then(|it| it.code.as_deref());
        let listing = code.and_then(disassemble);
        // What is no binary module is the text that `-filetype=asm` asked for.
        let text = listing.as_deref().map(str::as_bytes).or(code.filter(|it| !it.contains(&0)));
        write(&format!("{level}.ll"), optimized.map(str::as_bytes))?;
        write(&format!("{level}.spv"), code.filter(|it| it.contains(&0)))?;
        write(&format!("{level}.spvasm"), text)?;
    }
    Ok(())
}
