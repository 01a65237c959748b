//! Keeps the latest shim of each build, and any older one that a running command still uses.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

const LOCK: &str = "lock";

/// The folder for whatever kernelsmith can make again, which is `~/.cache/kernelsmith` unless `XDG_CACHE_HOME` is set.
pub fn cache_folder() -> io::Result<PathBuf> {
    let user_cache =
        dirs::cache_dir().ok_or_else(|| io::Error::other("there is no cache folder; set XDG_CACHE_HOME"))?;
    Ok(user_cache.join("kernelsmith"))
}

/// The folder for one state of one build. If there is none yet, `fill` makes its contents. It stays until this
/// process ends.
pub(super) fn entry(build: u64, state: u64, fill: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<PathBuf> {
    let home = cache_folder()?.join(format!("llvm-{build:016x}"));
    let cant_write = |error: io::Error| io::Error::other(format!("can't write to {}: {error}", home.display()));
    fs::create_dir_all(&home).map_err(cant_write)?;
    // Whoever comes second waits for the first one's shim.
    let one_at_a_time = File::create(home.join(LOCK)).map_err(cant_write)?;
    one_at_a_time.lock()?;

    let entry = home.join(format!("{state:016x}"));
    if !entry.exists() {
        remove_unused(&home)?;
        let staging = tempfile::tempdir_in(&home)?;
        fill(staging.path())?;
        fs::rename(staging.keep(), &entry)?;
    }
    let in_use = File::create(entry.join(LOCK))?;
    in_use.lock_shared()?;
    std::mem::forget(in_use);
    Ok(entry)
}

fn remove_unused(home: &Path) -> io::Result<()> {
    for entry in fs::read_dir(home)? {
        let path = entry?.path();
        if path.is_dir() && File::create(path.join(LOCK))?.try_lock().is_ok() {
            fs::remove_dir_all(path)?;
        }
    }
    Ok(())
}
