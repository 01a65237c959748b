//! Compiles the shim, and links it against a build's libraries.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::config::{LibraryFiles, LlvmConfig};
use crate::compiler::in_process::Shim;
use crate::system::map_file;

pub(super) const SHIM: &str = "shim.so";

/// So many of the compiler's last lines are enough to show what it lacks.
const LINES_OF_COMPLAINT: usize = 12;

/// Puts the shim into `folder`, with copies of the shared libraries that it needs. Gives a hash of their code.
pub(super) fn link_shim(config: &LlvmConfig, files: &LibraryFiles, folder: &Path) -> io::Result<u64> {
    let libraries = match files.are_static {
        true => files.paths.clone(),
        false => files.paths.iter().map(|path| copy_under_its_soname(path, folder)).collect::<io::Result<_>>()?,
    };
    fs::write(folder.join("shim.cpp"), Shim::SOURCE)?;
    // With nothing else exported, nothing of this LLVM can be taken for the linked one's.
    fs::write(folder.join("exports"), format!("{{ global: {}; local: *; }};\n", Shim::SYMBOL))?;
    let (system_libraries, absent) = system_libraries(config, files)?;

    let mut command = compiler();
    command.args(config.flags(&["--cxxflags"])?).args(["-w", "-fPIC", "-shared", "shim.cpp", "-o", SHIM]);
    command.args(&libraries).arg("-L").arg(&config.libraries_folder).args(system_libraries);
    command.arg("-Wl,--version-script=exports,--gc-sections,--as-needed,-z,defs");
    let output = command.current_dir(folder).output().map_err(no_compiler)?;
    if !output.status.success() {
        return Err(link_error(&String::from_utf8_lossy(&output.stderr), &absent));
    }

    let mut hasher = DefaultHasher::new();
    let copies = libraries.into_iter().filter(|_| !files.are_static);
    for path in copies.chain([folder.join(SHIM)]) {
        hasher.write(map_file(&path)?);
    }
    Ok(hasher.finish())
}

/// A library's links lead to the file that has the name by which others ask for it.
fn copy_under_its_soname(library: &Path, folder: &Path) -> io::Result<PathBuf> {
    let library = library.canonicalize()?;
    let copy = folder.join(library.file_name().unwrap_or_default());
    fs::copy(library, &copy)?;
    Ok(copy)
}

/// The system's libraries that archives may need: those that are installed, and those that aren't. `llvm-config` lists
/// what any part of LLVM needs, and the shim does without most.
fn system_libraries(config: &LlvmConfig, files: &LibraryFiles) -> io::Result<(Vec<String>, Vec<String>)> {
    let wanted = if files.are_static { config.flags(&["--link-static", "--system-libs"])? } else { Vec::new() };
    let is_installed = |flag: &String| {
        let mut trial = compiler();
        trial.args(["-shared", "-o", "/dev/null", "-L"]).arg(&config.libraries_folder).arg(flag);
        trial.output().is_ok_and(|output| output.status.success())
    };
    Ok(wanted.into_iter().partition(is_installed))
}

fn compiler() -> Command {
    Command::new(env::var_os("CXX").unwrap_or("c++".into()))
}

fn no_compiler(error: io::Error) -> io::Error {
    let program = compiler().get_program().display().to_string();
    io::Error::other(format!("--llvm needs a C++ compiler, and can't run {program}: {error}; install g++, or set CXX"))
}

fn link_error(log: &str, absent: &[String]) -> io::Error {
    let lines: Vec<&str> = log.lines().collect();
    let mut message =
        format!("can't link against LLVM:\n{}\n", lines[lines.len().saturating_sub(LINES_OF_COMPLAINT)..].join("\n"));
    if !absent.is_empty() {
        message += &format!("It may need the development packages for {}. ", absent.join(" and "));
    }
    io::Error::other(
        message
            + "--llvm needs LLVM's headers, and libraries built with LLVM_ENABLE_PIC and no sanitizer; --llc takes any build",
    )
}
