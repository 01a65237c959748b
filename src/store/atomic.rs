//! Writes that either happen whole or not at all, whenever the process is killed or the disk fills.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

/// The contents of files, by their paths in a folder.
pub type Files = Vec<(String, Vec<u8>)>;

/// Replaces `path` with `contents` by way of a file in `scratch`, which is on the same file system.
pub fn replace(scratch: &Path, path: &Path, contents: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let staging = tempfile::tempdir_in(scratch)?;
        let staged = staging.path().join("file");
        write_durably(&staged, contents)?;
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::rename(staged, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Makes the folder `path` appear with all of `files` in it, named by relative paths.
pub fn create_folder(scratch: &Path, path: &Path, files: &[(String, Vec<u8>)]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let staging = tempfile::tempdir_in(scratch)?;
        let staged = staging.path().join("folder");
        for (name, contents) in files {
            let file = staged.join(name);
            fs::create_dir_all(file.parent().unwrap_or(&staged))?;
            write_durably(&file, contents)?;
        }
        fs::rename(staged, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Reads a JSON file, naming it in any error.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", path.display()))
}

fn write_durably(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(contents)?;
    file.sync_data()
}
