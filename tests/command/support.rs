//! Runs the command as a user would.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use kernelsmith_harness::Tools;
use serde_json::Value;
use tempfile::TempDir;

pub const EXECUTABLE: &str = env!("CARGO_BIN_EXE_kernelsmith");

/// Wrong code under [`Desk::plant_wrong_code`].
pub const WRONG_CODE: &str = r#"target triple = "spirv64-unknown-unknown"
define spir_kernel void @k(ptr addrspace(1) %out, i32 %a, i32 %b) {
  %bits = xor i32 %a, %b
  store i32 %bits, ptr addrspace(1) %out
  ret void
}
"#;

/// Any program that a test looks for is among so many seeds.
pub const SEEDS_TO_SEARCH: u64 = 500;

pub const CLEAN: &str = r#"target triple = "spirv64-unknown-unknown"
define spir_kernel void @k(ptr addrspace(1) %out, i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  store i32 %sum, ptr addrspace(1) %out
  ret void
}
"#;

/// An empty working folder.
pub struct Desk(TempDir);

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: impl AsRef<Path>) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The paths in a folder, if it exists, in order.
    pub fn list(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).stdin(Stdio::null());
        command.env("XDG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
        command
    }

    /// `kernelsmith` with arguments that are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(EXECUTABLE);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.run_on(arguments, "")
    }

    pub fn run_on(&self, arguments: &str, stdin: &str) -> Ran {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    /// The processes that run in this folder or below it.
    pub fn processes(&self) -> usize {
        let here = self.0.path().canonicalize().unwrap();
        let all = fs::read_dir("/proc").unwrap().flatten();
        let folders = all.filter_map(|process| fs::read_link(process.path().join("cwd")).ok());
        folders.filter(|folder| folder.starts_with(&here)).count()
    }

    /// Makes a build in `patched` that is the stock one, but whose `llc` first runs a line of shell.
    pub fn patch_llc(&self, line: &str) {
        for (name, before) in [("opt", ""), ("llc", line)] {
            let path = format!("patched/{name}");
            self.write(&path, format!("#!/bin/sh\n{before}\nexec {} \"$@\"\n", llvm_tool(name)));
            fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    /// Makes `patched/llc` compile `xor` as `or` at O0.
    pub fn plant_wrong_code(&self) {
        self.patch_llc("[ ! -e reduced.ll ] || sed -i 's/ = xor / = or /' reduced.ll");
    }

    /// Gives the finding in `folder` a reduced program that passes, as if the bug had been fixed.
    pub fn fix(&self, folder: impl AsRef<Path>) {
        let (file, reduced) = (folder.as_ref().join("finding.json"), folder.as_ref().join("reduced.ll"));
        let mut finding = self.json(&file);
        finding["checksums"]["reduced.ll"] = format!("{:08x}", crc32fast::hash(CLEAN.as_bytes())).into();
        self.write(file, finding.to_string());
        self.write(reduced, CLEAN);
    }

    /// Copies a folder to `to`.
    pub fn copy_in(&self, from: &Path, to: &str) {
        let copied = self.program("cp").arg("-r").arg(from).arg(to).status();
        assert!(copied.unwrap().success());
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn exits_refusing(self, reason: &str) {
        let stderr = self.exits(2).stderr;
        assert!(stderr.contains(reason), "{reason:?} is not in {stderr:?}");
    }

    pub fn objects(&self) -> Vec<Value> {
        let lines = self.stdout.lines();
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// An executable of the linked LLVM.
pub fn llvm_tool(name: &str) -> String {
    Tools::linked().unwrap().sibling(name).display().to_string()
}

/// Waits for what should happen soon. The limit is only there so that a fault ends the test.
#[track_caller]
pub fn wait_until(mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(300), "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}
