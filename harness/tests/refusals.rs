//! An error is a refusal on purpose, or a bug, whatever its words.

mod support;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use kernelsmith_harness::{Isolation, LlvmBuild, Runner};
use kernelsmith_model::{Depth, Level, Levels, Request, Signature, Verdict};
use support::*;
use tempfile::TempDir;

const BFLOAT: &str = "store bfloat 1.0, ptr addrspace(1) %p";
const ARRAY_ALLOCA: &str = "%x = alloca i32, i32 %n\n store volatile i32 1, ptr %x";
/// It has no sample, and needs an extension.
const FLOAT_ATOMIC: &str = "atomicrmw fadd ptr addrspace(1) %p, float 1.0 monotonic";
const EMPTY_MEMSET: &str = "call void @llvm.memset.p1.i64(ptr addrspace(1) %p, i8 1, i64 0, i1 true)";
const PLAIN: &str = "store i32 %n, ptr addrspace(1) %p";

/// What stands beside a kernel, and its code, for things that LLVM 22 refuses.
const REFUSED: [(&str, &str); 14] = [
    ("", BFLOAT),
    ("", ARRAY_ALLOCA),
    ("", FLOAT_ATOMIC),
    ("", "store i100 1, ptr addrspace(1) %p"),
    ("@g = addrspace(1) global {i8, [2 x i200]} zeroinitializer", "store i8 1, ptr addrspace(1) @g"),
    ("", "%x = alloca [2 x {i8, [0 x i8]}]\n store volatile i8 1, ptr %x"),
    ("@g = addrspace(42) global i8 0", "store i8 1, ptr addrspace(42) @g"),
    ("define spir_func void @v(i8 %x, ...) { ret void }", "call spir_func void (i8, ...) @v(i8 1)"),
    ("declare i32 @printf(ptr addrspace(1), ...)", "call i32 (ptr addrspace(1), ...) @printf(ptr addrspace(1) %p)"),
    ("", "%f = load ptr, ptr addrspace(1) %p\n call spir_func void %f(i32 %n)"),
    ("", "call void asm sideeffect \"nop\", \"\"()"),
    ("", "%s = call ptr @llvm.stacksave.p0()\n call void @llvm.stackrestore.p0(ptr %s)"),
    ("declare spir_func i32 @_Z11bit_reversej(i32)", "call spir_func i32 @_Z11bit_reversej(i32 %n)"),
    // The type is allowed, and its arithmetic needs a second extension.
    (
        "; RUN: llc --spirv-ext=+SPV_KHR_bfloat16",
        "%x = load bfloat, ptr addrspace(1) %p\n %y = fadd bfloat %x, %x\n store bfloat %y, ptr addrspace(1) %p",
    ),
];

fn kernel_text(globals: &str, body: &str) -> String {
    format!("{globals}\ndefine spir_kernel void @k(ptr addrspace(1) %p, i32 %n) {{\n{body}\nret void\n}}")
}

fn at_o0(request: Request) -> Request {
    Request { levels: Levels::Only(Level::O0), depth: Depth::Compile, ..request }
}

fn kernel(globals: &str, body: &str) -> Request {
    at_o0(ir("k.ll", kernel_text(globals, body)))
}

fn shader(globals: &str, body: &str) -> Request {
    let start = "target triple = \"spirv1.6-unknown-vulkan1.3-compute\"\n@g = internal addrspace(3) global i32 0";
    let main = r#"define void @main() "hlsl.shader"="compute" "hlsl.numthreads"="1,1,1""#;
    at_o0(ir("shader.ll", format!("{start}\n{globals}\n{main} {{\n{body}\nret void\n}}")))
}

#[track_caller]
fn assert_signature(runner: &mut Runner, request: &Request, start: &str) {
    let signature = runner.run(request).unwrap().signature().map(Signature::to_string).unwrap_or("ok".into());
    assert!(signature.starts_with(start), "{signature}, not {start}");
}

/// A runner whose `llc` is a shell script, in which `$LLC` is the real one.
fn wrapped(script: &str) -> (Runner, TempDir) {
    let (folder, real) = (tempfile::tempdir().unwrap(), Path::new(env!("LLVM_BIN_DIR")));
    let llc = folder.path().join("llc");
    write_script(&llc, &format!("#!/bin/sh\nLLC='{}'\n{script}\n", real.join("llc").display()));
    symlink(real.join("opt"), folder.path().join("opt")).unwrap();
    (Runner::with_executable(WORKER, &LlvmBuild::executables(llc).unwrap(), Isolation::Fresh).unwrap(), folder)
}

/// A runner whose `llc` has its errors edited by `sed`.
fn reworded(edit: &str) -> (Runner, TempDir) {
    let run = r#"{ said=$(LLVM_DISABLE_SYMBOLIZATION=1 "$LLC" "$@" 2>&1 >&3); status=$?; } 3>&1"#;
    wrapped(&format!("{run}\nprintf '%s\\n' \"$said\" | sed -E '/^(LLVM ERROR|error): /{{{edit}}}' >&2\nexit $status"))
}

#[test]
fn what_the_module_holds_is_refused_on_purpose() {
    let mut runner = runner(PERSISTENT);
    for (globals, body) in REFUSED {
        let text = kernel_text(globals, body);
        for request in [ir("k.ll", &text), Request::generated(text.as_str())] {
            assert_eq!(runner.run(&at_o0(request)).unwrap().verdict(), Verdict::Unsupported, "{text}");
        }
    }
}

#[test]
fn a_shader_is_refused_irreducible_flow_and_a_kernel_s_extensions() {
    let two_entries = "%x = load volatile i1, ptr addrspace(3) @g\n br i1 %x, label %a, label %b
        a: store volatile i32 1, ptr addrspace(3) @g\n br label %b
        b: %y = load volatile i1, ptr addrspace(3) @g\n br i1 %y, label %a, label %end
        end:";
    let mut runner = runner(PERSISTENT);
    assert_signature(&mut runner, &shader("", two_entries), "unsupported: No valid candidate");
    assert_signature(&mut runner, &shader("", "call void asm sideeffect \"nop\", \"\"()"), "unsupported: Inline");
}

#[test]
fn a_refusal_of_what_the_module_lacks_is_a_bug() {
    let mut runner = runner(PERSISTENT);
    for levels in [Levels::Both, Levels::Only(Level::O2)] {
        let format = Request { levels, ..case("fatal-constant-format-refused.ll") };
        assert_signature(&mut runner, &format, "fatal: SPV_EXT_relaxed_printf_string_address_space is required");
    }
    assert_signature(&mut runner, &kernel("", EMPTY_MEMSET), "fatal: Runtime arrays are not allowed");
}

#[test]
fn a_bug_that_an_extension_merely_avoids_is_a_bug() {
    let body = "%x = call i32 @llvm.bitreverse.i32(i32 %n)\n store i32 %x, ptr addrspace(1) %p";
    let mut runner = runner(PERSISTENT);
    assert_signature(&mut runner, &kernel("", body), "fatal: Unable to meet SPIR-V requirements");
    assert_signature(&mut runner, &kernel("; RUN: llc --spirv-ext=all", body), "ok");
    let body = "%v = load <2 x i1>, ptr addrspace(1) %p\n %x = bitcast <2 x i1> %v to i2\n %y = icmp eq i2 %x, 1
        store i1 %y, ptr addrspace(1) %p";
    assert_signature(&mut runner, &kernel("", body), "fatal: incompatible result and operand types in a bitcast");
    assert_signature(&mut runner, &kernel("; RUN: llc --spirv-ext=all", body), "fatal: unable to legalize");
}

#[test]
fn a_reworded_refusal_is_still_one() {
    let names_the_extension = "s/.*(SPV_\\w+).*/LLVM ERROR: turn on \\1/; t; s/.*/LLVM ERROR: no can do/";
    for (edit, start) in [(names_the_extension, "unsupported: "), ("s/.*/LLVM ERROR: no/", "unsupported: no")] {
        let (mut runner, _folder) = reworded(edit);
        for (globals, body) in REFUSED {
            assert_signature(&mut runner, &kernel(globals, body), start);
        }
        assert_signature(&mut runner, &kernel("", EMPTY_MEMSET), "fatal: no");
    }
}

#[test]
fn a_refusal_counts_though_the_status_is_zero() {
    let (mut runner, _folder) = wrapped("\"$LLC\" \"$@\"\nexit 0");
    let variadic = kernel("define spir_func void @v(i8 %x, ...) { ret void }", PLAIN);
    assert_signature(&mut runner, &variadic, "unsupported: SPIR-V does not support variadic");
}

/// The wrapper fails on one constant, in the words that the real `llc` has for a construct or in new ones.
#[test]
fn a_planted_error_is_a_bug_in_any_words() {
    let errors = [
        "frobnication is not supported by this backend",
        "frobnication requires the following SPIR-V extension: SPV_KHR_bit_instructions",
        "OpTypeFloat type with bfloat requires the following SPIR-V extension: SPV_KHR_bfloat16",
        "Unsupported Integer width!",
        "Unknown address space",
        "SPIR-V does not support variadic functions",
        "array allocation: this instruction requires the following SPIR-V extension: SPV_INTEL_variable_length_array",
    ];
    let plant =
        |(number, error)| format!("grep -qs 'i32 777{number}' *.ll && {{ echo 'LLVM ERROR: {error}' >&2; exit 1; }}\n");
    let (mut runner, _folder) =
        wrapped(&(errors.iter().enumerate().map(plant).collect::<String>() + "exec \"$LLC\" \"$@\""));
    for (number, error) in errors.iter().enumerate() {
        let body = format!("store i32 777{number}, ptr addrspace(1) %p");
        assert_signature(&mut runner, &kernel("", &body), &format!("fatal: {error}"));
    }
    // A construct that an extension allows is no excuse.
    let allowed = format!("store i32 7772, ptr addrspace(1) %p\n{BFLOAT}");
    assert_signature(&mut runner, &kernel("; RUN: llc --spirv-ext=+SPV_KHR_bfloat16", &allowed), "fatal: OpTypeFloat");
}

#[test]
fn a_pass_and_a_generic_error_cost_no_experiment() {
    let (mut runner, folder) = wrapped("echo >> \"$0.runs\"\nexec \"$LLC\" \"$@\"");
    let mut runs_for = |request: Request| {
        fs::write(folder.path().join("llc.runs"), "").unwrap();
        runner.run(&request).unwrap();
        fs::read(folder.path().join("llc.runs")).unwrap().len()
    };
    // The first program has the data layout measured, and the first refusal has the samples compiled.
    runs_for(kernel("", PLAIN));
    assert_eq!([runs_for(kernel("", PLAIN)), runs_for(at_o0(case("fatal-sadd-overflow.ll")))], [1, 1]);
    assert!(runs_for(kernel("", BFLOAT)) > 1);
    assert_eq!(runs_for(kernel("", BFLOAT)), 1);
}

#[test]
fn experiments_add_nothing_to_the_coverage() {
    let mut runner = runner(PERSISTENT);
    let mut reaches_the_printer = |body| {
        let coverage = runner.run(&kernel("", body)).unwrap().coverage;
        assert!(!coverage.is_empty());
        let functions = runner.abilities().coverage.functions.iter();
        let mut printer = functions.filter(|function| function.name.contains("SPIRVMCCodeEmitter::encodeInstruction"));
        printer.any(|function| coverage.iter().any(|block| function.blocks.contains(block)))
    };
    // With its extension on, the refused kernel would get that far.
    assert_eq!([reaches_the_printer(FLOAT_ATOMIC), reaches_the_printer(PLAIN)], [false, true]);
}

#[test]
fn a_refusal_is_explained_where_functions_have_an_address_space_of_their_own() {
    let text = r#"target triple = "spirv64-amd-amdhsa"
@llvm.global_ctors = appending addrspace(1) global [1 x { i32, ptr addrspace(4), ptr }]
  [{ i32, ptr addrspace(4), ptr } { i32 1, ptr addrspace(4) @k, ptr null }]
module asm "nop"
define spir_kernel void @k() addrspace(4) {
  ret void
}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
"#;
    assert_eq!(runner(Isolation::Forking).run(&ir("k.ll", text)).unwrap().verdict(), Verdict::Unsupported);
}
