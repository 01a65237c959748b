//! `gaps`, and the lists of `features` that say what a build has and the generator lacks.

use serde_json::Value;

use crate::support::Desk;

/// One construct of each kind, none of which a generator of defined programs for GPUs has reason to write.
const ODD_KERNEL: &str = r#"
target triple = "spirv64-odd-unknown"
@v = extern_weak addrspace(77) global <37 x i8>
@t = thread_local global i64 xor (i64 ptrtoint (ptr @t to i64), i64 1)
@i = ifunc void (), ptr @resolver
define ptr @resolver() { ret ptr null }
declare void @_Z7strangei(i32)
declare ptr @llvm.returnaddress(i32)
define coldcc void @f(ptr nest %p) safestack "odd-key" {
  %a = add i32 1, 2, !odd.kind !0
  %r = call ptr @llvm.returnaddress(i32 0)
  fence syncscope("odd") seq_cst
  indirectbr ptr %r, []
}
!odd.name = !{!0}
!0 = !{}
"#;

fn find<'a>(objects: &'a [Value], family: &str, kind: &str, name: &str) -> Option<&'a Value> {
    objects.iter().find(|it| it["in"] == family && it["kind"] == kind && it["name"] == name)
}

#[test]
fn each_kind_of_construct_is_listed() {
    let desk = Desk::new();
    desk.write("odd.ll", ODD_KERNEL);
    let gaps = desk.run("gaps odd.ll --seeds 200 --json").exits(0).objects();
    for (kind, name) in [
        ("triple", "spirv64-odd"),
        ("instruction", "indirectbr"),
        ("instruction", "syncscope(\"odd\")"),
        ("type", "vector of 37 lanes"),
        ("constant", "xor expression in an initialiser"),
        ("attribute", "safestack on a function"),
        ("attribute", "\"odd-key\" on a function"),
        ("attribute", "nest on a parameter"),
        ("calling-convention", "coldcc function"),
        ("linkage", "declared variable with externalweak"),
        ("global", "declared variable in addrspace(77)"),
        ("global", "variable that is thread_local"),
        ("global", "ifunc in addrspace(0)"),
        ("metadata", "!odd.kind on an instruction"),
        ("metadata", "named !odd.name"),
        ("intrinsic", "llvm.returnaddress"),
        ("builtin", "strange"),
    ] {
        assert!(find(&gaps, "kernel", kind, name).is_some(), "{kind} {name} is not in {gaps:#?}");
    }
    assert!(find(&gaps, "kernel", "instruction", "add").is_none());
}

#[test]
fn generated_programs_have_no_gaps_as_text_or_as_bitcode() {
    let desk = Desk::new();
    // LLVM's reader of bitcode rewrites the attributes of calls to `strictfp` functions.
    let run = |command: &str| desk.run(&format!("{command} --disable constrained-float")).exits(0).stdout;
    run("gen --seed 0 --count 30 -o ir");
    run("gen --seed 0 --count 30 --emit bc -o ir");
    assert_eq!(run("gaps ir --seeds 30 --json"), "");
    assert_ne!(run("gaps ir --seeds 1 --json"), "");
}

#[test]
fn kernels_and_shaders_are_compared_apart() {
    let desk = Desk::new();
    for (name, triple) in [("kernel.ll", "spirv64"), ("shader.ll", "spirv1.6-unknown-vulkan1.3-compute")] {
        desk.write(name, format!("target triple = \"{triple}\"\ndefine void @f() {{ ret void }}"));
    }
    let gaps = desk.run("gaps kernel.ll shader.ll --seeds 5 --triple spirv64 --json").exits(0).objects();
    assert!(find(&gaps, "kernel", "instruction", "ret").is_none());
    assert!(find(&gaps, "shader", "instruction", "ret").is_some());
}

#[test]
fn files_are_counted_commonest_first_and_unreadable_ones_by_their_reason() {
    let desk = Desk::new();
    desk.write("ir/a.ll", "declare void @_Z4rarev()\ndeclare void @_Z5usualv()");
    desk.write("ir/b.ll", "\u{feff}; RUN: llc --spirv-ext=+SPV_none %s\r\ndeclare void @_Z5usuali(i32)\r\n");
    desk.write("ir/c.ll", "nonsense");
    desk.write("ir/d.ll", "\n\nother nonsense");
    desk.write("ir/e.ll", "");
    desk.write("ir/f.bc", b"BC\xc0\xde\x35\x14\0\0\xff\xff\xff\xff");
    let text = desk.run("gaps ir --seeds 20").exits(0).stdout;
    let lines: Vec<String> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let place = |line: &str| lines.iter().position(|it| it == line).unwrap_or_else(|| panic!("no {line} in {text}"));
    assert!(place("2 builtin usual [ir/a.ll]") < place("1 builtin rare [ir/a.ll]"));
    assert!(place("Unreadable files (4):") < place("2 expected top-level entity [ir/c.ll]"));
    place("1 the file is empty [ir/e.ll]");
    assert!(desk.run("gaps ir/c.ll absent.ll").exits(2).stderr.contains("no file could be read"));
}

/// The lines under one heading of `features`.
pub fn listed_under<'a>(features: &'a str, heading: &str) -> Vec<&'a str> {
    let section = features.split("\n\n").find(|section| section.starts_with(heading)).expect(heading);
    section.lines().skip(1).map(str::trim).collect()
}

#[test]
fn features_lists_what_the_linked_llvm_has_and_no_row_uses() {
    let features = Desk::new().run("features --llvm linked").exits(0).stdout;
    let intrinsics = listed_under(&features, "Intrinsics of this build");
    // One has a row, one comes from a rule, and one is internal.
    for name in ["llvm.spv.degrees", "llvm.spv.resource.getpointer", "llvm.spv.gep"] {
        assert!(!intrinsics.contains(&name), "{name}");
    }
    assert!(listed_under(&features, "Intrinsics that need no row").iter().any(|it| it.starts_with("llvm.spv.gep: ")));
    let extensions = listed_under(&features, "Extensions of this build");
    assert!(extensions.contains(&"SPV_KHR_ray_tracing"), "{features}");
    // The first has rows. LLVM knows the name of the second, and its option refuses it.
    assert!(!extensions.contains(&"SPV_KHR_bit_instructions") && !extensions.contains(&"SPV_AMD_gcn_shader"));
}

#[test]
fn features_says_when_an_llc_does_not_hold_its_names() {
    let desk = Desk::new();
    desk.patch_llc("");
    let ran = desk.run("features --llc patched/llc").exits(0);
    assert!(ran.stderr.contains("name them with --llvm") && !ran.stdout.contains("have no row"), "{}", ran.stderr);
}
