//! The files of `--from`, and the modules that they stand for.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kernelsmith_harness::{LlvmBuild, StockCommand};
use kernelsmith_model::{Flags, IrFile, Level, Target};

use crate::files;
use crate::store::SourceFile;

/// The CPU time that clang's front end gets for one file.
const CLANG_TIME_LIMIT: Duration = Duration::from_secs(30);
/// Its IR is what the passes of `-O2` start from, so that our O2 pipeline does what clang would.
const FRONT_END_ONLY: [&str; 3] = ["-emit-llvm", "-Xclang", "-disable-llvm-passes"];

pub struct UserFile {
    pub source: SourceFile,
    path: PathBuf,
    /// The text of a test that a patch adds, which may be in no file yet.
    contents: Option<Vec<u8>>,
}

/// How the user's files are read.
pub struct Reader {
    pub build: LlvmBuild,
    /// For every module, beside those on its `RUN` lines.
    pub extensions: Vec<String>,
    /// What OpenCL C is compiled for.
    pub kernel_target: Target,
}

impl UserFile {
    /// The IR and the OpenCL C in a file or a folder.
    pub fn all_under(root: &Path) -> Result<Vec<Self>> {
        ensure!(root.exists(), "cannot read {}: there is no such file or folder", root.display());
        let paths = files::files_under(root, |path| files::is_ir_file(path) || is_opencl_c(path))?;
        ensure!(!paths.is_empty(), "{} holds no .ll, .bc or .cl file", root.display());
        // Reports go to other people, who have no use for the rest of the path.
        let above = root.parent().filter(|_| root.file_name().is_some()).unwrap_or(root);
        let file = |path: PathBuf| {
            let file = path.strip_prefix(above).unwrap_or(&path).to_string_lossy().into();
            Self { source: SourceFile { file, mutated: false }, path, contents: None }
        };
        Ok(paths.into_iter().map(file).collect())
    }

    /// The mutants that earlier runs of a campaign have kept.
    pub fn mutants_in(corpus: &Path) -> Vec<Self> {
        let as_mutant = |file: Self| Self { source: SourceFile { mutated: true, ..file.source }, ..file };
        Self::all_under(corpus).unwrap_or_default().into_iter().map(as_mutant).collect()
    }

    pub fn from_patch(name: String, contents: Vec<u8>) -> Self {
        Self { path: name.clone().into(), source: SourceFile { file: name, mutated: false }, contents: Some(contents) }
    }
}

impl Reader {
    /// The file's module, once for each way in which it is to be compiled.
    pub fn read(&self, UserFile { source, path, contents }: &UserFile) -> Result<Vec<IrFile>> {
        let mut bytes = contents.clone().map_or_else(|| files::read_source(path), Ok)?;
        if is_opencl_c(path) {
            bytes = self.compile(&String::from_utf8_lossy(&bytes), path)?;
        }
        let mut commands = IrFile::for_each_command(&source.file, &bytes)?;
        commands.iter_mut().for_each(|file| file.flags.extensions.extend_from_slice(&self.extensions));
        Ok(commands)
    }

    fn compile(&self, text: &str, path: &Path) -> Result<Vec<u8>> {
        let tools = self.build.tools()?;
        ensure!(tools.clang().is_file(), "OpenCL C needs clang, and there is no {}", tools.clang().display());
        let whole = std::path::absolute(path)?;
        let headers = whole.parent().context("a file is in a folder")?.to_string_lossy();
        let (options, as_text) =
            ([&FRONT_END_ONLY[..], &["-I", &headers]].concat(), Flags { assembly: true, ..Flags::default() });
        let run = StockCommand::clang(text, &self.kernel_target, &options, &as_text, Level::O2)
            .run(&tools, CLANG_TIME_LIMIT)?;
        match run.failure {
            Some(failure) => bail!("clang refuses it: {}", failure.message),
            None => Ok(run.output),
        }
    }
}

/// Whether reading was cut short, and says nothing about the file.
pub fn is_interrupt(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::Interrupted)
}

fn is_opencl_c(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cl"))
}
