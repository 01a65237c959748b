//! What the front ends for HLSL, HIP, OpenMP and C++ write. Each module in `front_ends/` has the words that it leaves in
//! its first buffer on a `RESULT` line, and a `FAILS` line if the backend gets it wrong.

mod support;

use std::fs;

use kernelsmith_model::{Comparison, IrFile, MismatchKind, Skip, SkipReason};
use support::{compare_ir, compile, kernel, reference, result};

fn text_of(name: &str) -> String {
    fs::read_to_string(format!("{}/tests/front_ends/{name}.ll", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn names() -> impl Iterator<Item = String> {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/front_ends")).unwrap();
    entries.map(|entry| entry.unwrap().path().file_stem().unwrap().to_string_lossy().into())
}

/// Whether the comparison found nothing wrong, and left no written byte open.
fn agrees_in_full(comparison: &Comparison) -> bool {
    matches!(comparison, Comparison::Agree { written, compared } if written == compared && *written > 0)
}

#[test]
fn the_ir_gives_its_result() {
    for name in names() {
        let text = text_of(&name);
        let line = text.lines().find_map(|line| line.strip_prefix("; RESULT: ")).unwrap();
        let expected: Vec<u8> = line.split(' ').flat_map(|word| word.parse::<u32>().unwrap().to_le_bytes()).collect();
        assert_eq!(result(&text), expected, "{name}");
        assert!(agrees_in_full(&compare_ir(&text, &text)), "{name}");
    }
}

#[test]
fn the_spirv_gives_it_too() {
    for name in names().filter(|name| !text_of(name).contains("; FAILS:")) {
        let text = text_of(&name);
        let options = IrFile::new(&name, text.as_bytes()).unwrap().flags.options();
        let words = compile(&text, &options.iter().map(String::as_str).collect::<Vec<_>>());
        let comparison = reference(&text).compare_spirv(&words);
        assert!(agrees_in_full(&comparison), "{name}: {comparison:?}");
    }
}

#[test]
fn contents_that_nothing_agrees_on_are_open_until_they_are_written() {
    for (variable, space) in [
        ("hidden addrspace(3) global i32 7", 3),
        ("external hidden addrspace(3) global i32", 3),
        ("external addrspace(1) global i32", 1),
        ("available_externally addrspace(1) global i32 7", 1),
    ] {
        let pointer = format!("ptr addrspace({space}) @g");
        let read = format!("%x = load i32, {pointer}\nstore i32 %x, ptr addrspace(1) %out");
        for (body, compared) in [(read.clone(), 0), (format!("store i32 1, {pointer}\n{read}"), 4)] {
            let text = kernel("args=buffer:0x00000000", &body, &format!("@g = {variable}"));
            assert_eq!(compare_ir(&text, &text), Comparison::Agree { written: 4, compared }, "{text}");
        }
    }
}

#[test]
fn what_has_no_agreed_meaning_or_no_launch_is_skipped() {
    let padded = text_of("matrix-of-vectors").replace("[3 x <2 x i32>]", "[2 x <3 x i32>]");
    let flat_load = "entry:\n%matrix = alloca [2 x <3 x i32>]\nload <6 x i32>, ptr %matrix, align 4";
    let with_gaps = text_of("discarded-pixel").replace("entry:", flat_load);
    let input = "@in = external hidden addrspace(7) global float\n";
    let with_input = text_of("discarded-pixel").replace("entry:", "entry:\nload float, ptr addrspace(7) @in") + input;
    let load = "load i32, ptr addrspace(1) @g";
    let unsized_array = kernel("args=buffer:4", load, "@g = external addrspace(1) global [0 x i32]");
    for (text, detail) in [
        (padded, "a resource with an array of padded vectors"),
        (with_gaps, "a matrix with gaps that is accessed as one vector"),
        (with_input, "an input or output of a shader stage"),
        (unsized_array, "an external variable of unknown size"),
    ] {
        assert_eq!(reference(&text).skips().first(), Some(&Skip::new(SkipReason::UnsupportedIr, detail)));
    }
}

#[test]
fn launches_are_made_up_for_constant_buffers_and_arguments_by_reference() {
    for name in ["constant-buffer", "hip-wavefront"] {
        let text = text_of(name).replace("; LAUNCH:", ";");
        assert!(agrees_in_full(&compare_ir(&text, &text)), "{name}");
    }
}

/// LLVM 22 emits neither instruction, so an `OpUndef` and its `OpFNegate` are given their opcodes.
#[test]
fn spirvs_poison_is_undefined_until_it_is_frozen() {
    let storing = |value| kernel("args=buffer:4", &format!("%x = {value}\nstore float %x, ptr addrspace(1) %out"), "");
    let (undef, negate, copy, poison, freeze) =
        (3 << 16 | 1, 4 << 16 | 127, 4 << 16 | 83, 3 << 16 | 5158, 4 << 16 | 5159);
    let is_undefined_after = |operation| {
        let mut words = compile(&storing("fneg float undef"), &[]);
        for (old, new) in [(undef, poison), (negate, operation)] {
            *words.iter_mut().find(|word| **word == old).unwrap() = new;
        }
        match reference(&storing("fneg float 1.0")).compare_spirv(&words) {
            Comparison::Mismatch(mismatch) => mismatch.kind == MismatchKind::UndefinedValue,
            other => panic!("{other:?}"),
        }
    };
    assert_eq!([is_undefined_after(copy), is_undefined_after(freeze)], [true, false]);
}
