//! `kernelsmith replay`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use kernelsmith_harness::{Level, Outcome, Request, disassemble};

use super::subject::{Subject, SubjectOptions};
use super::verdicts::JudgeOptions;
use crate::Status;
use crate::program::Listing;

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
        let (name, subject) = self.subject.read()?;
        let mut request = match &subject {
            Subject::Generated(input) => Request::generated(input.to_bytes()),
            Subject::Ir(request) => request.clone(),
        };
        request.artefacts = self.dump.is_some();
        let mut judge = self.judge.start()?;
        let mut outcome = judge.run(request)?;
        if let Some(folder) = &self.dump {
            if let (Subject::Generated(input), Some(text)) = (&subject, &mut outcome.original) {
                *text = Listing::of(input).text("Replayed", Level::O0);
            }
            dump(folder, &outcome).with_context(|| format!("cannot write to {}", folder.display()))?;
        }
        judge.print(&name, &outcome)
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
    write("module.ll", outcome.original.as_deref().map(str::as_bytes))?;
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
