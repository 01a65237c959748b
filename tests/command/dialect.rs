//! Builds that differ from the linked LLVM in ways that no table foresees. Shell wrappers make them.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use kernelsmith::program;
use kernelsmith_generator::{Config, Input};
use kernelsmith_model::Dialect;

use crate::support::{CLEAN, Desk, SEEDS_TO_SEARCH, llvm_tool};

/// Each program costs four processes here, so a few that meet the difference have to do.
const PROGRAMS: usize = 3;

/// Makes a build in `drifted` whose `opt` and `llc` both run a line of shell first.
fn drift(desk: &Desk, line: &str) {
    for name in ["opt", "llc"] {
        let path = format!("drifted/{name}");
        desk.write(&path, format!("#!/bin/sh\ntool={name}\n{line}\nexec {} \"$@\"\n", llvm_tool(name)));
        fs::set_permissions(desk.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    }
}

/// A line that edits the module which a tool is given.
fn editing(script: &str) -> String {
    format!("[ ! -e reduced.ll ] || sed -i -E '{script}' reduced.ll")
}

/// A line that refuses any argument with `word` in it.
fn refusing(word: &str) -> String {
    format!("case \"$*\" in *{word}*) echo \"$tool: no idea what you mean\" >&2; exit 1;; esac")
}

/// Puts inputs in `inputs` whose text has `word`, and which the stock build gets right.
fn write_clean_inputs(desk: &Desk, shape: &str, word: &str) {
    desk.run(&format!("gen --seed 0 --count {SEEDS_TO_SEARCH} --size 6 {shape} -o all")).exits(0);
    // A store of zeros may become a `memset`, which LLVM 22 gets right in some layouts only.
    // The passes can merge an inner loop's token into a block with a convergent call, which then doesn't verify.
    let loops = |text: &str| text.matches("= call token @llvm.experimental.convergence.loop").count();
    let suits = |text: String| text.contains(word) && !text.contains("zeroinitializer, ptr") && loops(&text) <= 1;
    let has_word = |seed: &u64| suits(desk.read(format!("all/{seed}.ll")));
    let passes = |seed: &u64| desk.run(&format!("check all/{seed}.ll")).stdout.ends_with(": ok\n");
    let seeds: Vec<u64> = (0..SEEDS_TO_SEARCH).filter(has_word).filter(passes).take(PROGRAMS).collect();
    assert_eq!(seeds.len(), PROGRAMS, "too few programs have {word}");
    for seed in seeds {
        desk.run(&format!("gen --seed {seed} --size 6 {shape} --emit bin -o inputs/")).exits(0);
    }
}

/// Runs those inputs on the drifted build, which must get them all right too. Gives the campaign's notes.
fn fuzz_drifted(desk: &Desk) -> String {
    let ran = desk.run("fuzz --llc drifted/llc --input inputs -j1 --fail-on-new").exits(0);
    assert!(ran.stdout.contains(&format!("{PROGRAMS} programs: {PROGRAMS} ok\n")), "{}", ran.stdout);
    ran.stderr
}

#[test]
fn an_intrinsic_under_a_new_name_is_switched_off() {
    let desk = Desk::new();
    drift(&desk, &editing(r"s/@llvm\.umax\./@llvm.no.longer.umax./"));
    write_clean_inputs(&desk, "--enable int-intrinsics", "@llvm.umax.");
    assert!(fuzz_drifted(&desk).contains("note: rows switched off for this build (1): llvm.umax\n"));
    let features = desk.run("features --llc drifted/llc").exits(0).stdout;
    let marked: Vec<&str> = features.lines().filter(|line| line.ends_with("[off in this build: llvm.umax]")).collect();
    assert!(matches!(marked[..], [line] if line.starts_with("int-intrinsics ")), "{features}");
}

#[test]
fn a_dropped_flag_is_switched_off() {
    let desk = Desk::new();
    drift(&desk, &refusing("nonsemantic-debug-info"));
    write_clean_inputs(&desk, "--enable debug-info", "nonsemantic-debug-info");
    assert!(fuzz_drifted(&desk).contains("note: features switched off for this build (2): debug-info, debug-types\n"));
}

#[test]
fn a_dropped_extension_takes_its_rows_with_it() {
    let desk = Desk::new();
    drift(&desk, &refusing("SPV_INTEL_ternary_bitwise_function"));
    write_clean_inputs(&desk, "--enable bit-instructions", "SPV_INTEL_ternary_bitwise_function");
    let notes = fuzz_drifted(&desk);
    assert!(notes.contains("extensions that this build lacks (1): SPV_INTEL_ternary_bitwise_function\n"), "{notes}");
    assert!(notes.contains("rows switched off for this build (1): __spirv_BitwiseFunctionINTEL\n"), "{notes}");
}

#[test]
fn a_spelling_from_the_table_keeps_a_row_on() {
    let desk = Desk::new();
    drift(&desk, &editing(r"s/spv\.wave\.ballot/spv.gone/; s/spv\.subgroup\.ballot/spv.wave.ballot/"));
    write_clean_inputs(&desk, "--enable waves", "@llvm.spv.wave.ballot");
    let notes = fuzz_drifted(&desk);
    assert!(notes.contains("(1): llvm.spv.wave.ballot as llvm.spv.subgroup.ballot\n"), "{notes}");
    assert!(!notes.contains("switched off"), "{notes}");
    desk.run("gen --input inputs --llc drifted/llc -o respelt").exits(0);
    assert!(desk.list("respelt").iter().all(|file| desk.read(file).contains("@llvm.spv.subgroup.ballot(")));
}

#[test]
fn an_intrinsic_that_has_become_convergent_gets_tokens() {
    let desk = Desk::new();
    drift(&desk, &editing(r"/convergent/! s/(call .*@llvm\.spv\.resource\.getpointer.*\))$/\1 convergent/"));
    write_clean_inputs(&desk, "--triple vulkan1.3 --enable loops", "convergence.loop");
    let notes = fuzz_drifted(&desk);
    assert!(notes.contains("convergence token for this build (1): llvm.spv.resource.getpointer\n"), "{notes}");
    assert!(!notes.contains("switched off"), "{notes}");
}

#[test]
fn programs_and_their_meaning_follow_another_layout() {
    let desk = Desk::new();
    // A 128-bit vector is aligned to four bytes here, which moves it in a struct.
    let layout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v128:32-n8:16:32:64-G1";
    let edit =
        format!(r#"1s/^(target datalayout = "[^"]*" )?(target triple = "spirv64)/target datalayout = "{layout}" \2/"#);
    drift(&desk, &editing(&edit));
    write_clean_inputs(&desk, "--triple spirv64 --enable struct,vector,addressing", ", <4 x i32> }");
    assert!(!fuzz_drifted(&desk).contains("switched off"));

    let texts = |build: &str| -> Vec<String> {
        let text =
            |input: std::path::PathBuf| desk.run(&format!("gen --input {} {build}", input.display())).exits(0).stdout;
        desk.list("inputs").into_iter().map(text).collect()
    };
    assert_ne!(texts("--llc drifted/llc"), texts(""));
}

#[test]
fn what_the_passes_wrote_is_read_despite_a_new_kind_of_memory() {
    let desk = Desk::new();
    let rename = "[ ! -e printed.ll ] || sed -i 's/memory(argmem: write/&, moon: none/' printed.ll";
    drift(&desk, &format!("if [ $tool = opt ]; then {} \"$@\" || exit; {rename}; exit; fi", llvm_tool("opt")));
    desk.write("clean.ll", CLEAN);
    desk.run("replay clean.ll --llc drifted/llc --dump out").exits(0);
    assert!(desk.read("out/O2.ll").contains(" memory(readwrite) "));
}

#[test]
fn tokens_are_valid_wherever_a_shader_calls_an_intrinsic() {
    let config = Config { triple: "vulkan1.3".parse().ok(), ..Config::default() };
    for seed in 0..SEEDS_TO_SEARCH {
        let input = Input::from_seed(seed, &config);
        let intrinsics = kernelsmith_generator::Program::new(&input).intrinsics();
        let dialect =
            Dialect { convergent: BTreeSet::from_iter(intrinsics.into_iter().map(String::from)), ..Dialect::default() };
        let context = inkwell::context::Context::create();
        program::decode(&input.to_bytes(), &dialect)(&context).module.verify().unwrap();
    }
}

#[test]
fn the_survey_of_the_linked_llvm_changes_no_program() {
    let desk = Desk::new();
    assert_eq!(desk.run("features").exits(0).stderr, "");
    desk.run(&format!("gen --seed 0 --count {SEEDS_TO_SEARCH} -o all")).exits(0);
    for seed in 0..SEEDS_TO_SEARCH {
        let plain = program::reproducer(&Input::from_seed(seed, &Config::default()), &Dialect::default());
        let (_module_id, body) = plain.ir.split_once('\n').unwrap();
        assert!(desk.read(format!("all/{seed}.ll")).ends_with(body), "seed {seed}");
    }
}

#[test]
fn a_survey_is_cached_and_needs_no_cache() {
    let desk = Desk::new();
    drift(&desk, &format!("[ $1 = --version ] || echo >> '{}'", desk.path("runs").display()));
    let runs_after_gen = |cache: &str| {
        let mut command = desk.command("gen --seed 1 --llc drifted/llc");
        assert!(command.env("XDG_CACHE_HOME", desk.path(cache)).output().unwrap().status.success());
        desk.read("runs").len()
    };
    let first = runs_after_gen("cache");
    assert_eq!(runs_after_gen("cache"), first);
    // No folder can be made inside a file.
    assert_eq!(runs_after_gen("runs/cache"), 2 * first);
}
