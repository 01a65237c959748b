//! Names a build of LLVM, so that another process can open it.

use std::io;
use std::path::Path;
use std::process::Command;

use kernelsmith_model::{Dialect, fingerprint};
use serde::{Deserialize, Serialize};

use super::Compiler;
use super::executables::Executables;
use super::in_process::{InProcess, Shim};
use super::libraries::Libraries;
use super::tools::Tools;
use super::vocabulary::Vocabulary;
use crate::llvm::llvm_version;
use crate::system::symbols::Symbols;

/// The LLVM under test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LlvmBuild {
    access: Access,
    /// What generated programs have to keep to.
    pub dialect: Dialect,
}

/// The way in which a build is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Access {
    Linked,
    Libraries(Libraries),
    Executables(Tools),
}

/// A build in the process that will run it.
pub(crate) struct OpenBuild {
    /// Its code, if that runs in this process.
    pub shim: Option<&'static Shim>,
    pub symbols: Symbols,
}

impl LlvmBuild {
    /// The LLVM that this executable was linked with.
    pub fn linked() -> Self {
        Self::new(Access::Linked)
    }

    /// A build tree, an install prefix or an `llvm-config`, through its libraries. If they have changed since the
    /// last time, this links them again, which takes some seconds and is announced on stderr.
    pub fn libraries(path: impl AsRef<Path>) -> io::Result<Self> {
        Libraries::open(path.as_ref()).map(Access::Libraries).map(Self::new)
    }

    /// Any build, through its `llc` and the `opt` beside that.
    pub fn executables(llc: impl AsRef<Path>) -> io::Result<Self> {
        Tools::new(llc).map(Self::from)
    }

    /// A folder or an `llvm-config` through its libraries, and any other file as an `llc`.
    pub fn at(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let is_config = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"llvm-config"));
        if path.is_dir() || is_config { Self::libraries(path) } else { Self::executables(path) }
    }

    fn new(access: Access) -> Self {
        Self { access, dialect: Dialect::default() }
    }

    /// Its version, such as `22.1.8` or `23.0.0git`.
    pub fn version(&self) -> String {
        match &self.access {
            Access::Linked => llvm_version(),
            Access::Libraries(libraries) => libraries.version.clone(),
            Access::Executables(tools) => tools.version().into(),
        }
    }

    /// The folder of the build, which stays the same when it is rebuilt. The linked LLVM has none.
    pub fn place(&self) -> Option<&Path> {
        let tools = match &self.access {
            Access::Linked => return None,
            Access::Libraries(libraries) => &libraries.tools_folder,
            Access::Executables(tools) => tools.folder(),
        };
        Some(tools.parent().filter(|_| tools.ends_with("bin")).unwrap_or(tools))
    }

    /// A number that changes when its code does.
    pub fn id(&self) -> u64 {
        match &self.access {
            Access::Linked => fingerprint(&(llvm_version(), env!("LLVM_BIN_DIR"))),
            Access::Libraries(libraries) => libraries.id,
            Access::Executables(tools) => tools.stamp(),
        }
    }

    /// Its stock executables. It is an error if it has none, or if they have been rebuilt since it was opened.
    pub fn tools(&self) -> io::Result<Tools> {
        match &self.access {
            Access::Linked => Tools::linked(),
            Access::Libraries(libraries) => libraries.tools(),
            Access::Executables(tools) => Ok(tools.clone()),
        }
    }

    /// Whether its code runs in our workers, where it can be watched for coverage and keeps state between modules.
    pub fn is_in_process(&self) -> bool {
        !matches!(self.access, Access::Executables(_))
    }

    /// Whether it is known to be as fast as a release build.
    pub fn is_fast(&self) -> bool {
        match &self.access {
            Access::Linked => true,
            Access::Libraries(libraries) => libraries.slowness == 1,
            Access::Executables(_) => false,
        }
    }

    /// The names in its code. There are none if that is in a shared library of the system's, as an `llc`'s may be.
    pub fn vocabulary(&self) -> io::Result<Option<Vocabulary>> {
        Vocabulary::of(&match &self.access {
            Access::Linked => vec![Symbols::load(None)?.llvm_objects()[0].path().to_owned()],
            Access::Libraries(libraries) => libraries.files()?,
            Access::Executables(tools) => vec![tools.llc().to_owned()],
        })
    }

    /// Gives a process that will open the build the environment that it needs for that.
    pub(crate) fn prepare(&self, command: &mut Command) {
        if let Access::Libraries(libraries) = &self.access {
            libraries.prepare(command);
        }
    }

    /// The compiler without a sandbox, for [`judge_in_process`](crate::judge_in_process).
    pub fn compiler(&self) -> io::Result<Box<dyn Compiler>> {
        let OpenBuild { shim, symbols } = self.open()?;
        Ok(self.start(shim, &symbols))
    }

    /// Loads its code into this process, and runs none of the backend yet.
    pub(crate) fn open(&self) -> io::Result<OpenBuild> {
        let (shim, folder) = match &self.access {
            Access::Linked => (Some(Shim::linked()), None),
            Access::Libraries(libraries) => (Some(Shim::load(&libraries.shim())?), Some(libraries.folder.as_path())),
            Access::Executables(_) => (None, None),
        };
        Ok(OpenBuild { shim, symbols: Symbols::load(folder)? })
    }

    /// Sets the compiler up, from the parts that [`Self::open`] gave.
    pub(crate) fn start(&self, shim: Option<&'static Shim>, symbols: &Symbols) -> Box<dyn Compiler> {
        let in_process = |slowness| Box::new(InProcess::new(shim.expect("it has code to run"), symbols, slowness));
        match &self.access {
            Access::Linked => in_process(1),
            Access::Libraries(libraries) => in_process(libraries.slowness),
            Access::Executables(tools) => Box::new(Executables::new(tools.clone())),
        }
    }
}

impl From<Tools> for LlvmBuild {
    fn from(tools: Tools) -> Self {
        Self::new(Access::Executables(tools))
    }
}
