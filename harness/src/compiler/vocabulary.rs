//! Reads from a build's code the names that it has for SPIR-V's intrinsics and extensions.
//!
//! Neither `llc` nor any installed header lists the extensions, and the functions that know them change from release
//! to release. The strings stay, even in a stripped file.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{fs, io};

use regex::bytes::Regex;

/// LLVM keeps the names of all intrinsics as one sorted run of C strings. A name that stands alone is something else.
const INTRINSIC_TABLE: &str = r"(?:llvm\.spv\.[a-z0-9_.]+\x00){8,}";
const EXTENSION_NAME: &str = r"SPV_[A-Z]+_[A-Za-z0-9_]+\x00";

/// The names in a build's code.
#[derive(Default)]
pub struct Vocabulary {
    /// Its `llvm.spv.*` intrinsics, without the types that they are overloaded on.
    pub intrinsics: BTreeSet<String>,
    /// Every extension that it mentions. `--spirv-ext` takes only some of them.
    pub extensions: BTreeSet<String>,
}

impl Vocabulary {
    /// There is none if LLVM's code is not in these files.
    pub(super) fn of(files: &[PathBuf]) -> io::Result<Option<Self>> {
        let mut vocabulary = Self::default();
        for file in files {
            let code = fs::read(file)?;
            vocabulary.intrinsics.extend(c_strings(INTRINSIC_TABLE, &code));
            vocabulary.extensions.extend(c_strings(EXTENSION_NAME, &code));
        }
        Ok(Some(vocabulary).filter(|it| !it.intrinsics.is_empty()))
    }
}

/// The C strings that make up the matches of a pattern.
fn c_strings(pattern: &str, code: &[u8]) -> Vec<String> {
    let pattern = Regex::new(pattern).expect("the pattern is valid");
    let matches = pattern.find_iter(code).map(|found| String::from_utf8_lossy(found.as_bytes()));
    matches.flat_map(|run| run.split_terminator('\0').map(String::from).collect::<Vec<_>>()).collect()
}
