//! Reaches another build of LLVM through its libraries, by linking the shim against them.

mod cache;
mod config;
mod link;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use kernelsmith_model::fingerprint;
use serde::{Deserialize, Serialize};

use super::in_process::Shim;
use super::tools::Tools;
use crate::system::stamp;
pub use cache::cache_folder;
use config::LlvmConfig;

/// The file beside the shim that holds the hash of its code.
const ID_FILE: &str = "id";

/// A shim with its own copy of a build's code, which no rebuild can disturb.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Libraries {
    pub version: String,
    /// A hash of the code.
    pub id: u64,
    pub slowness: u32,
    /// The folder in the cache that holds the shim, and copies of the shared libraries of LLVM.
    pub folder: PathBuf,
    pub tools_folder: PathBuf,
    /// The build's own folder of libraries, for those that LLVM needs and that aren't its own.
    libraries_folder: PathBuf,
    /// The stamp of the build's `llc` and the libraries behind it, when the shim was chosen.
    tools_stamp: u64,
    linked_files: Vec<PathBuf>,
}

impl Libraries {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let config = LlvmConfig::find(path)?;
        let (version, files) = (config.version.clone(), config.library_files()?);
        let key = || fingerprint(&(Shim::SOURCE, stamp(&files.paths)));
        let before = key();
        let folder = cache::entry(fingerprint(&config.tools_folder), before, |folder| {
            eprintln!("linking against LLVM {version} in {}", config.libraries_folder.display());
            let id = link::link_shim(&config, &files, folder)?;
            match key() == before {
                true => fs::write(folder.join(ID_FILE), id.to_string()),
                false => Err(io::Error::other("LLVM's libraries changed while they were linked; let the build finish")),
            }
        })?;
        let mut libraries = Self {
            version,
            id: fs::read_to_string(folder.join(ID_FILE))?.parse().map_err(io::Error::other)?,
            slowness: config.slowness,
            folder,
            tools_folder: config.tools_folder,
            libraries_folder: config.libraries_folder,
            tools_stamp: 0,
            linked_files: files.paths,
        };
        libraries.tools_stamp = libraries.current_tools_stamp();
        Ok(libraries)
    }

    pub(super) fn shim(&self) -> PathBuf {
        self.folder.join(link::SHIM)
    }

    /// The shim and the copies of shared libraries, among the other files of its folder.
    pub(super) fn files(&self) -> io::Result<Vec<PathBuf>> {
        let entries = fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.path()));
        entries.collect()
    }

    /// The build's own folder must come before the system's, since it may have a newer C++ library.
    pub(super) fn prepare(&self, command: &mut Command) {
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let inherited = env::split_paths(&inherited).filter(|folder| !folder.as_os_str().is_empty());
        let folders = [self.folder.clone(), self.libraries_folder.clone()].into_iter().chain(inherited);
        command.envs(env::join_paths(folders).map(|path| ("LD_LIBRARY_PATH", path)));
    }

    pub(super) fn tools(&self) -> io::Result<Tools> {
        if self.current_tools_stamp() != self.tools_stamp {
            return Err(io::Error::other("the build has changed since it was linked"));
        }
        let missing = |error| io::Error::other(format!("{error}; `ninja llc opt` builds them"));
        Tools::new(self.tools_folder.join("llc")).map_err(missing)
    }

    fn current_tools_stamp(&self) -> u64 {
        fingerprint(&(stamp(&[self.tools_folder.join("llc")]), stamp(&self.linked_files)))
    }
}
