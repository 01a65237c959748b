//! From the generator's inputs to modules, text and bitcode, and from files to inputs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use inkwell::context::Context;
use kernelsmith_generator::{Input, MAX_INPUT_BYTES, Program};
use kernelsmith_harness::{Blueprint, Case, Level, portable_text};

use crate::render::{self, Header};

/// What the harness's workers make of an input's bytes.
pub fn build(bytes: &[u8]) -> Blueprint {
    let program = Program::new(&Input::from_bytes(bytes));
    Box::new(move |context| Case::new(program.lower(context), &llc_flags(&program), &launches(&program)))
}

fn llc_flags(program: &Program) -> Vec<String> {
    let flags = program.flags();
    flags.options().into_iter().chain([flags.file_type().into()]).collect()
}

fn launches(program: &Program) -> Vec<String> {
    program.launches().iter().map(ToString::to_string).collect()
}

/// A module's text, apart from the comments that make it a whole reproducer.
#[derive(Clone)]
pub(crate) struct Listing {
    pub flags: Vec<String>,
    /// The text after `; LAUNCH: `, for each entry point.
    pub launches: Vec<String>,
    pub ir: String,
}

impl Listing {
    pub fn of(input: &Input) -> Self {
        let program = Program::new(input);
        Self {
            flags: llc_flags(&program),
            launches: launches(&program),
            ir: portable_text(&program.lower(&Context::create())),
        }
    }

    /// Other IR with the same flags and launches.
    pub fn with(&self, ir: String) -> Self {
        Self { ir, ..self.clone() }
    }

    /// The whole `.ll` file. `origin` says in a few words where it comes from.
    pub fn text(&self, origin: &str, level: Level) -> String {
        let header = Header { origin, level, flags: &self.flags, launches: &self.launches };
        // The parser names a module after its file, so this comment would only mislead.
        let body = self.ir.lines().filter(|it| !it.starts_with("; ModuleID"));
        body.fold(render::header(&header), |text, line| text + line + "\n")
    }
}

pub(crate) fn bitcode(input: &Input) -> Vec<u8> {
    let context = Context::create();
    let module = Program::new(input).lower(&context);
    let buffer = module.write_bitcode_to_memory();
    // Bitcode is whole words, and the slice ends with the buffer's terminator.
    let bytes = buffer.as_slice();
    bytes[..bytes.len() / 4 * 4].to_vec()
}

/// Reads a file, or stdin for `-`, and refuses one of more than `limit` bytes.
pub(crate) fn read_limited(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let read = || -> io::Result<Vec<u8>> {
        let source: Box<dyn Read> = match path.to_str() {
            Some("-") => Box::new(io::stdin()),
            _ => Box::new(File::open(path)?),
        };
        let mut bytes = Vec::new();
        source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let name = path.display();
    let bytes = read().with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() <= limit, "{name} is larger than the limit of {limit} bytes");
    Ok(bytes)
}

/// Reads a file in the generator's input format.
pub(crate) fn read_input(path: &Path) -> Result<Input> {
    // Any bytes decode, so this slip would silently give an unrelated program.
    ensure!(
        !is_ir_file(path),
        "{} is IR, and --input takes the generator's inputs, such as a finding's input.bin",
        path.display()
    );
    Ok(Input::from_bytes(&read_limited(path, MAX_INPUT_BYTES)?))
}

pub(crate) fn is_ir_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("ll") || extension.eq_ignore_ascii_case("bc")
}

/// `path` itself, or for a folder every wanted file below it in sorted order, hidden ones aside.
pub(crate) fn files_under(path: &Path, wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path).with_context(|| format!("cannot read {}", path.display()))? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        // Links to folders aren't followed, since they can form a loop.
        if entry.file_type()?.is_dir() {
            files.extend(files_under(&entry.path(), wanted)?);
        } else if entry.path().is_file() && wanted(&entry.path()) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// The generator's inputs in a file or folder, which may be one of AFL++'s or a campaign's.
pub(crate) fn input_files(path: &Path) -> Result<Vec<PathBuf>> {
    let files = files_under(path, |file| {
        let extension = file.extension().unwrap_or_default();
        !is_ir_file(file) && !["txt", "md", "json", "html"].iter().any(|it| extension == *it)
    })?;
    ensure!(!files.is_empty(), "{} holds no inputs", path.display());
    Ok(files)
}
