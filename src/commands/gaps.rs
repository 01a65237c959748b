//! `kernelsmith gaps`

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use kernelsmith_harness::{Isolation, Runner};
use serde_json::json;

use super::options::{CompilerOptions, ShapeOptions};
use super::status::Status;
use crate::files;
use crate::gaps::{Census, Tally};

/// So many seeds take some seconds, and draw all but some rows of the rare features.
const DEFAULT_SEEDS: u64 = 5000;

#[derive(Args)]
pub struct Gaps {
    /// IR as text or bitcode, folders to search for .ll and .bc files, or - for stdin
    #[arg(value_name = "FILE_OR_DIR", required = true)]
    paths: Vec<PathBuf>,
    /// Compare with the programs of this many seeds, from 0 on
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SEEDS)]
    seeds: u64,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    shape: ShapeOptions,
    #[command(flatten)]
    compiler: CompilerOptions,
}

impl Gaps {
    pub fn run(self) -> Result<Status> {
        let files = self.paths.iter().map(|path| files::ir_files(path)).collect::<Result<Vec<_>>>()?.concat();
        let build = self.compiler.surveyed_build()?;
        let config = self.shape.shape(&build.dialect)?;
        let (mut census, mut runner) = (Census::default(), Runner::new(&build, Isolation::Forking)?);
        files.iter().try_for_each(|file| census.add(file, &mut runner))?;
        for seed in 0..self.seeds {
            if census.constructs.is_empty() {
                break;
            }
            census.subtract(seed, &config);
        }
        match self.json {
            true => print_json(&census)?,
            false => print_text(&census, self.seeds)?,
        }
        ensure!(!census.files_read.is_empty(), "no file could be read");
        Ok(Status::NoBug)
    }
}

fn commonest_first<K>(tallies: &BTreeMap<K, Tally>) -> Vec<(&K, &Tally)> {
    let mut sorted: Vec<_> = tallies.iter().collect();
    sorted.sort_by_key(|(_, tally)| Reverse(tally.files));
    sorted
}

fn print_json(census: &Census) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for ((family, construct), Tally { files, example }) in commonest_first(&census.constructs) {
        let (kind, name) = (construct.kind, &construct.name);
        writeln!(out, "{}", json!({"in": family, "kind": kind, "name": name, "files": files, "example": example}))?;
    }
    for (reason, Tally { files, example }) in commonest_first(&census.unreadable) {
        writeln!(out, "{}", json!({"unreadable": reason, "files": files, "example": example}))?;
    }
    Ok(())
}

fn print_text(census: &Census, seeds: u64) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for (family, read) in &census.files_read {
        let mut gaps = commonest_first(&census.constructs);
        gaps.retain(|((of, _), _)| of == family);
        writeln!(out, "In {family} files ({read} read), and in no {family} of {seeds} seeds ({}):", gaps.len())?;
        for ((_, construct), Tally { files, example }) in gaps {
            writeln!(out, "{files:6}  {:18}  {}  [{example}]", construct.kind, printable(&construct.name))?;
        }
    }
    if !census.unreadable.is_empty() {
        writeln!(out, "Unreadable files ({}):", census.unreadable.values().map(|tally| tally.files).sum::<usize>())?;
    }
    for (reason, Tally { files, example }) in commonest_first(&census.unreadable) {
        writeln!(out, "{files:6}  {}  [{example}]", printable(reason))?;
    }
    Ok(())
}

/// A name in IR can hold any byte, even one that would end the line or steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
