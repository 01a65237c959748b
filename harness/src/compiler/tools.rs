//! Finds the executables of an LLVM build.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernelsmith_model::pattern;
use serde::{Deserialize, Serialize};

/// The executables of one LLVM build.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tools {
    llc: PathBuf,
    version: String,
}

impl Tools {
    /// The build that `llc`, a path or a name on `PATH`, belongs to. Its `opt` has to be beside it.
    pub fn new(llc: impl AsRef<Path>) -> io::Result<Self> {
        let llc = llc.as_ref();
        let has_folder = llc.parent().is_some_and(|it| !it.as_os_str().is_empty());
        let mut tools = Self {
            llc: match has_folder {
                true => std::path::absolute(llc)?,
                false => llc.into(),
            },
            version: String::new(),
        };
        let banner = version_banner(&tools.llc)?;
        let version = pattern!(r"LLVM version (\S+)").captures(&banner);
        let (Some(version), true) = (version, banner.contains("spirv")) else {
            let problem = format!("{} is not an llc with the SPIR-V target", llc.display());
            return Err(io::Error::other(problem));
        };
        tools.version = version[1].into();
        version_banner(&tools.sibling("opt"))?;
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

    /// Another executable of the build: for `llvm-reduce` beside `llc-22`, `llvm-reduce-22`.
    pub fn sibling(&self, tool: &str) -> PathBuf {
        let name = self.llc.file_name().unwrap_or_default().to_string_lossy();
        let suffix = name.strip_prefix("llc").filter(|it| pattern!(r"^-\d+$").is_match(it));
        self.llc.with_file_name(format!("{tool}{}", suffix.unwrap_or("")))
    }

    pub(super) fn llc(&self) -> &Path {
        &self.llc
    }
}

fn version_banner(tool: &Path) -> io::Result<String> {
    let output = Command::new(tool).arg("--version").output();
    let output = output.map_err(|error| cant_run(tool, error))?;
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

pub(super) fn cant_run(tool: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("can't run {}: {error}", tool.display()))
}
