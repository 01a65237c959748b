//! Counts the constructs of files, and takes away those of generated programs.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use inkwell::context::Context;
use kernelsmith_generator::{Config, Input, Program};
use kernelsmith_harness::{Case, Runner, linked_layout};
use kernelsmith_model::{Depth, Flags, IrFile, Level, Levels, Request, Target, generalize};
use serde::Serialize;
use strum::Display;

use super::constructs::{Construct, constructs};
use crate::files;

/// The backend treats the two so differently that a construct in one says nothing about the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Family {
    Kernel,
    Shader,
}

impl Family {
    fn of(target: &Target) -> Self {
        if target.vulkan_environment().is_some() { Self::Shader } else { Self::Kernel }
    }
}

/// How many files have something, and the first of them.
#[derive(Serialize)]
pub struct Tally {
    pub files: usize,
    pub example: String,
}

/// What some files hold.
#[derive(Default)]
pub struct Census {
    pub files_read: BTreeMap<Family, usize>,
    pub constructs: BTreeMap<(Family, Construct), Tally>,
    /// By the reason.
    pub unreadable: BTreeMap<String, Tally>,
}

impl Census {
    /// Counts one file. LLVM can crash on a damaged one, so `runner` reads it first.
    pub fn add(&mut self, path: &Path, runner: &mut Runner) -> Result<()> {
        let context = Context::create();
        let case = match files::read_ir(path) {
            Ok(file) => read(file, runner, &context)?,
            Err(error) => Err(error.root_cause().to_string().replace(&*path.to_string_lossy(), "the file")),
        };
        match case {
            Ok(case) => {
                let family = Family::of(&case.target());
                *self.files_read.entry(family).or_default() += 1;
                constructs(&case.module).into_iter().for_each(|it| count(&mut self.constructs, (family, it), path));
            }
            Err(reason) => count(&mut self.unreadable, reason, path),
        }
        Ok(())
    }

    /// Forgets the constructs that a seed's program has.
    pub fn subtract(&mut self, seed: u64, config: &Config) {
        let program = Program::in_dialect(&Input::from_seed(seed, config), &config.dialect);
        let family = Family::of(&Target::new(&program.triple().to_string()));
        for construct in constructs(&program.lower(&Context::create())) {
            self.constructs.remove(&(family, construct));
        }
    }
}

fn count<K: Ord>(tallies: &mut BTreeMap<K, Tally>, key: K, path: &Path) {
    tallies.entry(key).or_insert_with(|| Tally { files: 0, example: path.display().to_string() }).files += 1;
}

/// A file's module, or why it can't be read. The outer error is trouble with the machine.
fn read<'ctx>(file: IrFile, runner: &mut Runner, context: &'ctx Context) -> Result<Result<Case<'ctx>, String>> {
    // Nothing is compiled or run, so a flag that the build lacks or a launch that doesn't fit is no obstacle.
    let file = IrFile { flags: Flags::default(), launches: Vec::new(), ..file };
    let request = Request { depth: Depth::Read, levels: Levels::Only(Level::O0), ..Request::ir(file.clone()) };
    if let Some(failure) = runner.run(&request)?.failure() {
        return Ok(Err(reason(&failure.message, &file)));
    }
    let layout = file.target.as_ref().map(linked_layout);
    Ok(Case::read(&file, layout.as_deref(), context).map_err(|message| reason(&message, &file)))
}

/// The first line of LLVM's complaint without its place in the file, so that files with one fault are counted together.
fn reason(message: &str, file: &IrFile) -> String {
    let line = message.lines().next().unwrap_or_default();
    let complaint = line.strip_prefix(&file.name).unwrap_or(line);
    generalize(
        complaint.trim_start_matches(|c: char| c.is_ascii_digit() || ": ".contains(c)).trim_start_matches("error: "),
    )
}
