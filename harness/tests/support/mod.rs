//! What the test files share.
#![allow(dead_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernelsmith_harness::{Isolation, LlvmBuild, Runner, StockCommand, Tools};
use kernelsmith_model::{IrFile, Request};
use tempfile::TempDir;

pub const WORKER: &str = env!("CARGO_BIN_EXE_test-worker");
pub const PERSISTENT: Isolation = Isolation::PERSISTENT;

pub fn runner(isolation: Isolation) -> Runner {
    Runner::with_executable(WORKER, &LlvmBuild::linked(), isolation).unwrap().unaudited()
}

/// A runner for stock tools, of which `faulty` has the sed script `edit` applied to its input. It needs the folder.
pub fn planted(faulty: &str, edit: &str) -> (TempDir, Runner) {
    let (folder, stock) = (tempfile::tempdir().unwrap(), Tools::linked().unwrap());
    let edit = format!("[ ! -e {0} ] || sed -i '{edit}' {0}", StockCommand::INPUT);
    for tool in ["llc", "opt"] {
        let planted = if tool == faulty { &edit } else { "" };
        let script = format!("#!/bin/sh\n{planted}\nexec {} \"$@\"\n", stock.sibling(tool).display());
        write_script(&folder.path().join(tool), &script);
    }
    let build = LlvmBuild::from(Tools::new(folder.path().join("llc")).unwrap());
    (folder, Runner::with_executable(WORKER, &build, Isolation::Fresh).unwrap())
}

pub fn case_path(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    folder.join(name)
}

pub fn case_text(name: &str) -> String {
    fs::read_to_string(case_path(name)).unwrap()
}

pub fn file(name: &str, bytes: impl AsRef<[u8]>) -> IrFile {
    IrFile::new(name, bytes.as_ref()).unwrap()
}

pub fn ir(name: &str, bytes: impl AsRef<[u8]>) -> Request {
    Request::ir(file(name, bytes))
}

pub fn case(name: &str) -> Request {
    ir(name, case_text(name))
}

/// The file name of each case, which starts with its verdict.
pub fn case_names() -> Vec<String> {
    let entries = fs::read_dir(case_path("")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<String> = names.collect();
    names.sort();
    names
}

pub fn with_artefacts(request: Request) -> Request {
    Request { artefacts: true, ..request }
}

/// Another process writes it. If this one did, another test's fork could hold it open, and it could not be run.
pub fn write_script(path: &Path, script: &str) {
    let shell = Command::new("sh").args(["-c", r#"printf %s "$0" >"$1" && chmod +x "$1""#, script]).arg(path).status();
    assert!(shell.unwrap().success());
}
