//! What a build's `llvm-config` says about it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use kernelsmith_model::pattern;

use crate::system::symbols::has_symbol_table;

/// The parts of LLVM that the shim calls.
const COMPONENTS: [&str; 3] = ["spirv", "passes", "irreader"];
/// Assertions cost LLVM a third more time, and a few checks are far dearer.
const SLOWNESS_WITH_ASSERTIONS: u32 = 4;
/// Unoptimized LLVM is some ten times slower.
const SLOWNESS_UNOPTIMIZED: u32 = 20;

pub(super) struct LlvmConfig {
    program: PathBuf,
    pub version: String,
    pub tools_folder: PathBuf,
    pub libraries_folder: PathBuf,
    pub slowness: u32,
}

/// The libraries to link against.
pub(super) struct LibraryFiles {
    pub paths: Vec<PathBuf>,
    pub are_static: bool,
}

impl LlvmConfig {
    /// `path` is a build tree, an install prefix, the `bin` folder of either, or an `llvm-config` itself.
    pub(super) fn find(path: &Path) -> io::Result<Self> {
        let program = if path.is_dir() {
            let mut candidates = ["bin/llvm-config", "llvm-config"].into_iter().map(|name| path.join(name));
            candidates.find(|file| file.is_file()).ok_or_else(|| {
                let remedy = "`ninja llvm-config` builds it, and a distribution has it in llvm-dev or llvm-devel";
                io::Error::other(format!("{} has no bin/llvm-config; {remedy}", path.display()))
            })?
        } else {
            path.into()
        };
        let questions = ["--version", "--bindir", "--libdir", "--build-mode", "--assertion-mode", "--targets-built"];
        let answers = ask(&program, &questions)?;
        let [version, tools, libraries, mode, assertions, targets] = answers.lines().collect::<Vec<_>>()[..] else {
            return Err(io::Error::other(format!("{} is not an llvm-config", program.display())));
        };
        if !targets.split(' ').any(|target| target == "SPIRV") {
            let remedy = "add SPIRV to LLVM_TARGETS_TO_BUILD, and run `ninja llc opt`";
            return Err(io::Error::other(format!(
                "LLVM {version} in {} has no SPIRV target; {remedy}",
                path.display()
            )));
        }
        Ok(Self {
            version: version.into(),
            tools_folder: fs::canonicalize(tools).unwrap_or(tools.into()),
            libraries_folder: libraries.into(),
            slowness: match (mode, assertions) {
                ("Debug", _) => SLOWNESS_UNOPTIMIZED,
                (_, "ON") => SLOWNESS_WITH_ASSERTIONS,
                _ => 1,
            },
            program,
        })
    }

    /// The libraries that the build's own tools use. If those are stripped and there are archives, it is the
    /// archives, which have the symbols that coverage needs.
    pub(super) fn library_files(&self) -> io::Result<LibraryFiles> {
        let usual = self.files_in_mode(&[])?;
        let is_stripped = !usual.are_static && !usual.paths.iter().all(|path| has_symbol_table(path));
        Ok(is_stripped.then(|| self.files_in_mode(&["--link-static"]).ok()).flatten().unwrap_or(usual))
    }

    fn files_in_mode(&self, mode: &[&str]) -> io::Result<LibraryFiles> {
        let names =
            ask(&self.program, &[mode, &["--libnames"], &COMPONENTS].concat()).map_err(name_missing_libraries)?;
        let paths: Vec<PathBuf> = names.split_whitespace().map(|name| self.libraries_folder.join(name)).collect();
        match paths.iter().find(|path| !path.exists()) {
            Some(path) => Err(name_missing_libraries(io::Error::other(format!("missing: {}", path.display())))),
            None => {
                Ok(LibraryFiles { are_static: paths.iter().any(|path| path.extension() == Some("a".as_ref())), paths })
            }
        }
    }

    /// The words that answer a question such as `--cxxflags`.
    pub(super) fn flags(&self, question: &[&str]) -> io::Result<Vec<String>> {
        let answer = ask(&self.program, question)?;
        shlex::split(&answer).ok_or_else(|| io::Error::other(format!("can't split {answer:?} into words")))
    }
}

fn ask(program: &Path, questions: &[&str]) -> io::Result<String> {
    let cant_run = |error: io::Error| io::Error::new(error.kind(), format!("can't run {}: {error}", program.display()));
    let output = Command::new(program).args(questions).output().map_err(cant_run)?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => {
            let said = String::from_utf8_lossy(&output.stderr);
            Err(io::Error::other(format!("{} failed: {}", program.display(), said.trim())))
        }
    }
}

/// Each of LLVM's libraries is a `ninja` target of the same name.
fn name_missing_libraries(error: io::Error) -> io::Error {
    let said = error.to_string();
    let mut targets: Vec<&str> =
        pattern!(r"\blib(LLVM[A-Za-z0-9]*)").captures_iter(&said).map(|found| found.extract::<1>().1[0]).collect();
    targets.sort_unstable();
    targets.dedup();
    match targets[..] {
        [] => error,
        _ => io::Error::other(format!(
            "some of LLVM's libraries are missing; `ninja {}` builds them, and a distribution has them in llvm-dev or \
             llvm-static",
            targets.join(" ")
        )),
    }
}
