//! Names a build of LLVM, so that another process can open it.

use std::io;

use serde::{Deserialize, Serialize};

use super::Compiler;
use super::executables::Executables;
use super::linked::{Linked, Reset};
use super::tools::Tools;
use crate::llvm::llvm_version;
use crate::system::symbols::Symbols;

/// The LLVM under test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LlvmBuild {
    /// The one that this executable was linked with.
    Linked,
    /// Any build, through its `opt` and `llc`.
    Executables(Tools),
}

impl LlvmBuild {
    /// Its version, such as `22.1.8` or `23.0.0git`.
    pub fn version(&self) -> String {
        match self {
            Self::Linked => llvm_version(),
            Self::Executables(tools) => tools.version().into(),
        }
    }

    /// Its stock executables.
    pub fn tools(&self) -> io::Result<Tools> {
        match self {
            Self::Linked => Tools::linked(),
            Self::Executables(tools) => Ok(tools.clone()),
        }
    }

    /// Whether its code runs in our workers, where it can be watched for coverage and keeps state between modules.
    pub fn is_in_process(&self) -> bool {
        *self == Self::Linked
    }

    /// Sets the compiler up in this process. If it should be reusable and isn't, a notice says why.
    pub(crate) fn open(&self, symbols: &Symbols, reuse: bool, notices: &mut Vec<String>) -> Box<dyn Compiler> {
        match self {
            Self::Linked => {
                let explain = |why| notices.push(format!("a process per pipeline: {why}"));
                Box::new(Linked::new(reuse.then(|| Reset::new(symbols).map_err(explain).ok()).flatten()))
            }
            Self::Executables(tools) => Box::new(Executables(tools.clone())),
        }
    }
}
