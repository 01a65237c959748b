//! Compiles the shim for the linked LLVM, and makes the two shared libraries that the crate embeds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const PREFIX_VARIABLE: &str = "KERNELSMITH_SPIRV_TOOLS";

fn main() {
    println!("cargo::rustc-env=LLVM_BIN_DIR={}", llvm_config("--bindir"));
    println!("cargo::rerun-if-changed=src/compiler/in_process/shim.cpp");
    cc::Build::new()
        .cpp(true)
        .warnings(false)
        .flags(llvm_config("--cxxflags").split_whitespace())
        .file("src/compiler/in_process/shim.cpp")
        .compile("shim");
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    build_mutator(&out.join("mutator.so"));
    provide_spirv_tools(&out.join("spirv-tools.so"));
}

fn build_mutator(library: &Path) {
    println!("cargo::rerun-if-changed=src/afl/mutator.cpp");
    let mut compiler = cc::Build::new().cpp(true).std("c++17").get_compiler().to_command();
    let built = compiler.args(["-shared", "-s", "src/afl/mutator.cpp", "-o"]).arg(library).status();
    assert!(built.unwrap().success(), "the custom mutator doesn't compile");
}

/// Asks the `llvm-config` that llvm-sys chose.
fn llvm_config(question: &str) -> String {
    let is_path = |name: &str| name.starts_with("DEP_LLVM_") && name.ends_with("_CONFIG_PATH");
    let (_, program) =
        env::vars().find(|(name, _)| is_path(name)).expect("enable one of the features llvm21, llvm22 and llvm23");
    let answer = Command::new(program).arg(question).output().unwrap();
    String::from_utf8(answer.stdout).unwrap().trim().into()
}

/// As one shared library. Embedding it lets an installed or copied command outlive the checkout.
fn provide_spirv_tools(embedded: &Path) {
    println!("cargo::rerun-if-env-changed={PREFIX_VARIABLE}");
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
        None => link_distribution_archive(embedded),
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
