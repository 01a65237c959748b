//! Finds the executables of an LLVM build.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, io};

use kernelsmith_model::pattern;
use serde::{Deserialize, Serialize};

use crate::system;

/// Even an unoptimized build says its version in less.
const START_UP_TIME: Duration = Duration::from_secs(30);

/// The executables of one LLVM build.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tools {
    llc: PathBuf,
    version: String,
    /// The folder that `llc` really lies in.
    folder: PathBuf,
    stamp: u64,
    /// A sanitizer reserves terabytes, so such a build can't start within a limit on its address space.
    is_sanitized: bool,
}

impl Tools {
    /// The build that `llc`, a path or a name on `PATH`, belongs to. Its `opt` has to be beside it.
    pub fn new(llc: impl AsRef<Path>) -> io::Result<Self> {
        let named = llc.as_ref();
        let llc = which::which(named)
            .map_err(|_| io::Error::other(format!("can't run {}: there is no such executable", named.display())))?;
        let folder = llc.canonicalize()?.parent().map(Path::to_owned).unwrap_or_default();
        let mut tools = Self { llc, version: String::new(), folder, stamp: 0, is_sanitized: false };
        let mut banner = tools.banner(&tools.llc)?;
        if banner.is_empty() {
            tools.is_sanitized = true;
            banner = tools.banner(&tools.llc)?;
        }
        let version = pattern!(r"LLVM version (\S+)").captures(&banner);
        let (Some(version), true) = (version, banner.contains("spirv")) else {
            return Err(io::Error::other(format!("{} is not an llc with the SPIR-V target", named.display())));
        };
        tools.version = version[1].into();
        tools.banner(&tools.sibling("opt"))?;
        tools.stamp = system::stamp(&[tools.llc.clone(), tools.sibling("opt")]);
        Ok(tools)
    }

    /// The executables of the LLVM that is linked in.
    pub fn linked() -> io::Result<Self> {
        Self::new(concat!(env!("LLVM_BIN_DIR"), "/llc"))
    }

    /// The build's version, such as `22.1.8` or `23.0.0git`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Another executable of the build: for `opt` beside `llc-22`, `opt-22`.
    pub fn sibling(&self, tool: &str) -> PathBuf {
        let name = self.llc.file_name().unwrap_or_default().to_string_lossy();
        let suffix = name.strip_prefix("llc").filter(|it| pattern!(r"^-\d+$").is_match(it));
        self.llc.with_file_name(format!("{tool}{}", suffix.unwrap_or("")))
    }

    /// Where the build's clang is, if it has one.
    pub fn clang(&self) -> PathBuf {
        self.sibling("clang")
    }

    pub(super) fn llc(&self) -> &Path {
        &self.llc
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// A number that changes when `llc` or `opt` is rebuilt.
    pub(super) fn stamp(&self) -> u64 {
        self.stamp
    }

    /// Gives a command the limits of a worker. A sanitizer is asked to limit the memory itself, and to take no
    /// leak for a failure. The user's own options for it come later, and so win.
    pub(super) fn confine(&self, command: &mut Command, cpu_time: Duration) {
        if self.is_sanitized {
            let own = env::var("ASAN_OPTIONS").unwrap_or_default();
            command
                .env("ASAN_OPTIONS", format!("detect_leaks=0:hard_rss_limit_mb={}:{own}", system::MEMORY_LIMIT >> 20));
        }
        // A crash would otherwise wait for a server to send debug information.
        command.env_remove("DEBUGINFOD_URLS");
        system::confine(command, cpu_time, !self.is_sanitized);
    }

    fn banner(&self, tool: &Path) -> io::Result<String> {
        let mut command = Command::new(tool);
        self.confine(command.arg("--version"), START_UP_TIME);
        let output = system::watched_output(&mut command)?;
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}
