//! Finds and reads the files that the user names.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kernelsmith_generator::{Input, MAX_INPUT_BYTES};
use kernelsmith_model::IrFile;

/// This is far more than the backend compiles within the time limit.
const MAX_IR_BYTES: usize = 64 << 20;

/// Reads a file, or stdin for `-`, and refuses one of more than `limit` bytes.
fn read_limited(path: &Path, limit: usize) -> Result<Vec<u8>> {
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

/// The bytes of IR or of OpenCL C.
pub fn read_source(path: &Path) -> Result<Vec<u8>> {
    let bytes = read_limited(path, MAX_IR_BYTES)?;
    // LLVM would read it as a module, but it is what a failed command before us leaves.
    ensure!(!bytes.trim_ascii().is_empty(), "{} is empty", path.display());
    Ok(bytes)
}

/// Reads IR as text or bitcode from a file, or from stdin for `-`.
pub fn read_ir(path: &Path) -> Result<IrFile> {
    Ok(read_ir_for_each_command(path)?.swap_remove(0))
}

/// The same once for each distinct `llc` command on its `RUN` lines.
pub fn read_ir_for_each_command(path: &Path) -> Result<Vec<IrFile>> {
    let bytes = read_source(path)?;
    let name = if path == Path::new("-") { "<stdin>".into() } else { path.to_string_lossy() };
    IrFile::for_each_command(name.clone(), &bytes).context(name.into_owned())
}

/// Reads a file in the generator's input format.
pub fn read_input(path: &Path) -> Result<Input> {
    // Any bytes decode, so this slip would silently give an unrelated program.
    ensure!(
        !is_ir_file(path),
        "{} is IR, and --input takes the generator's inputs, such as a finding's input.bin",
        path.display()
    );
    Ok(Input::from_bytes(&read_limited(path, MAX_INPUT_BYTES)?))
}

pub fn is_ir_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("ll") || extension.eq_ignore_ascii_case("bc")
}

/// `path` itself, or for a folder every wanted file below it in sorted order, hidden ones aside.
pub fn files_under(path: &Path, wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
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

/// The IR in a file or folder.
pub fn ir_files(path: &Path) -> Result<Vec<PathBuf>> {
    let files = files_under(path, is_ir_file)?;
    ensure!(!files.is_empty(), "{} holds no .ll or .bc file", path.display());
    Ok(files)
}

/// The generator's inputs in a file or folder, which may be one of AFL++'s or a campaign's.
pub fn input_files(path: &Path) -> Result<Vec<PathBuf>> {
    let files = files_under(path, |file| {
        let extension = file.extension().unwrap_or_default();
        !is_ir_file(file) && !["txt", "md", "json", "html"].iter().any(|it| extension == *it)
    })?;
    ensure!(!files.is_empty(), "{} holds no inputs", path.display());
    Ok(files)
}
