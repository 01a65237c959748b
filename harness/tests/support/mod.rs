//! What the test files share.
#![allow(dead_code)]

use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_harness::{Isolation, LlvmBuild, Runner};
use kernelsmith_model::{IrFile, Request};

pub const WORKER: &str = env!("CARGO_BIN_EXE_test-worker");
pub const PERSISTENT: Isolation = Isolation::PERSISTENT;

pub fn runner(isolation: Isolation) -> Runner {
    Runner::with_executable(WORKER, &LlvmBuild::linked(), isolation).unwrap().unaudited()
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
