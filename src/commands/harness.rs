//! `kernelsmith harness`

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use clap::Args;
use kernelsmith_generator::Input;
use kernelsmith_harness::Afl;
use kernelsmith_model::Request;

use super::options::{CompilerOptions, ShapeOptions};
use super::status::Status;
use crate::store::Folder;
use crate::{program, survey};
use kernelsmith_triage::Restrictions;

#[derive(Args)]
pub struct Harness {
    /// The input, which is AFL++'s @@ [default: shared memory under afl-fuzz, or else stdin]
    file: Option<PathBuf>,
    /// Avoid what this campaign has learned to, and follow it as it learns
    #[arg(long, value_name = "DIR")]
    known: Option<PathBuf>,
    #[command(flatten)]
    shape: ShapeOptions,
    #[command(flatten)]
    compiler: CompilerOptions,
}

/// The restrictions of a campaign that may be running.
struct Followed {
    folder: Folder,
    written: Option<SystemTime>,
    restrictions: Restrictions,
}

impl Harness {
    pub fn run(self) -> Result<Status> {
        let build = self.compiler.surveyed_build()?;
        ensure!(build.is_in_process(), "--llc gives no coverage to guide AFL++; use --llvm");
        let shape = self.shape.shape(&build.dialect)?;
        let mut known = self.known.as_deref().map(Followed::open).transpose()?;
        let afl = Afl::new(program::blueprint, &build, self.file.as_deref())?;
        for notice in afl.abilities().notices.iter().chain(&survey::notes(&build.dialect)) {
            eprintln!("note: {notice}");
        }
        let prepare = |bytes: &[u8]| {
            let mut input = Input::from_bytes(bytes);
            input.restrict(&shape);
            if let Some(known) = &mut known {
                // A folder that is being synced may be unreadable for a moment.
                drop(known.refresh());
                known.restrictions.steer(&mut input);
            }
            Request::generated(input.to_bytes())
        };
        afl.serve(prepare, Afl::is_crash)?;
        Ok(Status::NoBug)
    }
}

impl Followed {
    fn open(path: &std::path::Path) -> Result<Self> {
        let mut followed = Self { folder: Folder::open(path)?, written: None, restrictions: Restrictions::default() };
        followed.refresh()?;
        Ok(followed)
    }

    fn refresh(&mut self) -> Result<()> {
        let written = fs::metadata(self.folder.restrictions()).and_then(|it| it.modified()).ok();
        if written != self.written {
            self.restrictions = self.folder.rules()?.into_iter().collect();
            self.written = written;
        }
        Ok(())
    }
}
