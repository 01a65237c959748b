//! Finds out by experiment what a build takes, and remembers it.

mod experiments;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kernelsmith_generator::table_texts;
use kernelsmith_harness::{LlvmBuild, cache_folder, shell_word};
use kernelsmith_model::{Dialect, fingerprint};
use tempfile::NamedTempFile;

/// The build with its dialect, from the cache if it has been surveyed before.
pub fn surveyed(mut build: LlvmBuild) -> Result<LlvmBuild> {
    let path = cache_path(&build);
    let cached =
        path.as_ref().and_then(|path| fs::read(path).ok()).and_then(|bytes| serde_json::from_slice(&bytes).ok());
    build.dialect = match cached {
        Some(dialect) => dialect,
        None => {
            let dialect = experiments::survey(&build)
                .with_context(|| format!("cannot generate programs for LLVM {}", build.version()))?;
            // Without a cache, the next command only has to ask again.
            drop(path.map(|path| save(&path, &dialect)));
            dialect
        }
    };
    Ok(build)
}

/// The answers depend on the build, on the questions, and on the linked LLVM, which words them.
fn cache_path(build: &LlvmBuild) -> Option<PathBuf> {
    let tables: Vec<&str> = table_texts().collect();
    let key = fingerprint(&(build.id(), LlvmBuild::linked().id(), env!("CARGO_PKG_VERSION"), tables));
    Some(cache_folder().ok()?.join(format!("dialects/{key:016x}.json")))
}

/// Other commands may be reading or writing the file, so it appears whole.
fn save(path: &Path, dialect: &Dialect) -> Result<()> {
    let folder = path.parent().expect("the file is in the cache");
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(dialect)?)?;
    file.persist(path)?;
    Ok(())
}

/// The argument that makes `gen` write programs for this build, unless it is the linked one.
pub fn argument(build: &LlvmBuild) -> Option<String> {
    let (option, path) = match build.is_in_process() {
        true => ("--llvm", build.place()?.to_owned()),
        false => ("--llc", build.tools().ok()?.sibling("llc")),
    };
    Some(format!("{option} {}", shell_word(&path.to_string_lossy())))
}

/// A line for each way in which programs for this build differ from what the tables say.
pub fn notes(dialect: &Dialect) -> Vec<String> {
    let Dialect { spellings, convergent, gains, lacks, .. } = dialect;
    let respelt = spellings.iter().map(|(name, spelling)| format!("{name} as {spelling}")).collect();
    let lists = [
        ("names respelt for this build", &respelt),
        ("intrinsics given a convergence token for this build", convergent),
        ("newer operations that this build has", gains),
        ("triples that this build lacks", &lacks.triples),
        ("extensions that this build lacks", &lacks.extensions),
        ("features switched off for this build", &lacks.features),
        ("rows switched off for this build", &lacks.rows),
    ];
    let mut notes = Vec::new();
    for (what, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        notes.push(format!("{what} ({}): {}", names.len(), names.join(", ")));
    }
    notes
}
