//! Puts SPIRV-Tools, as one shared library, where `validator.rs` embeds it.
//!
//! Embedding lets an installed or copied command outlive the folder that it was built in.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const PREFIX_VARIABLE: &str = "KERNELSMITH_SPIRV_TOOLS";

fn main() {
    println!("cargo::rerun-if-env-changed={PREFIX_VARIABLE}");
    let embedded = Path::new(&env::var_os("OUT_DIR").unwrap()).join("spirv-tools.so");
    let from_setup = env::current_dir().unwrap().join("../.tools/spirv-tools");
    let chosen = env::var_os(PREFIX_VARIABLE).map(PathBuf::from);

    match chosen.or(from_setup.canonicalize().ok()) {
        Some(prefix) => {
            let library = prefix.join("lib/libSPIRV-Tools-shared.so");
            println!("cargo::rerun-if-changed={}", library.display());
            let validator = prefix.join("bin/spirv-val");
            println!("cargo::rustc-env=SPIRV_VAL_PATH={}", validator.display());
            if let Err(error) = fs::copy(&library, embedded) {
                println!("cargo::error=can't read {}: {error}", library.display());
            }
        }
        None => link_distribution_archive(&embedded),
    }
}

/// Distributions ship SPIRV-Tools as a static archive.
fn link_distribution_archive(library: &Path) {
    // `make setup` touches this file when it installs a newer SPIRV-Tools.
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=SPIRV_VAL_PATH=spirv-val");
    let linked = Command::new("c++")
        .args(["-shared", "-s", "-Wl,--whole-archive", "-lSPIRV-Tools"])
        .args(["-Wl,--no-whole-archive,--no-as-needed", "-o"])
        .arg(library)
        .status();
    if !linked.is_ok_and(|status| status.success()) {
        println!(
            "cargo::error=SPIRV-Tools is missing: run `make setup`, install your distribution's \
             spirv-tools, or set {PREFIX_VARIABLE} to a prefix that holds it"
        );
    }
}
