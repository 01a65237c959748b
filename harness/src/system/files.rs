//! Large files: their bytes, and whether they have changed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{io, ptr, slice};

use kernelsmith_model::fingerprint;
use rustix::mm::{MapFlags, ProtFlags, mmap};

/// A new folder among the system's temporary files.
pub(crate) fn temporary_folder() -> io::Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(|error| io::Error::other(format!("can't create a temporary folder: {error}")))
}

/// A number that changes when one of the files is written, appears or goes.
pub(crate) fn stamp(paths: &[PathBuf]) -> u64 {
    let state = |path| fs::metadata(path).ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
    fingerprint(&paths.iter().map(|path| (path, state(path))).collect::<Vec<_>>())
}

/// The bytes of a file that nothing writes to: this executable, or an entry of our cache.
pub(crate) fn map_file(path: &Path) -> io::Result<&'static [u8]> {
    let file = File::open(path)?;
    let size = file.metadata()?.len() as usize;
    // SAFETY: the kernel chooses the address, the mapping is never removed, and the file doesn't change.
    unsafe {
        let start = mmap(ptr::null_mut(), size, ProtFlags::READ, MapFlags::PRIVATE, &file, 0)?;
        Ok(slice::from_raw_parts(start.cast(), size))
    }
}
