use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use kernelsmith_harness::{StockCommand, Tools};
use kernelsmith_interpreter::UNINITIALISED_MEMORY;
use kernelsmith_model::{IrFile, Level, Message, Mismatch, MismatchKind, Signature, WrongCode};

use super::*;

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/campaign-format-1.tar.xz");

/// Far more than the stock tools need for a reproducer.
const TIME_LIMIT: Duration = Duration::from_secs(20);

fn reproducer(text: &str) -> Reproducer {
    let IrFile { target, flags, launches, .. } = IrFile::new("", text.as_bytes()).unwrap();
    Reproducer { ir: text.into(), target: target.unwrap(), flags, launches }
}

fn kernel(parameters: &str, body: &str) -> Reproducer {
    reproducer(&format!("define spir_kernel void @k(ptr addrspace(1) %out, {parameters}) {{\n{body}\n  ret void\n}}"))
}

fn wrong_code(signature: Signature, mismatch: Mismatch) -> Failure {
    let wrong_code = WrongCode { mismatch, disassembly: String::new(), passes_unchecked: false };
    Failure { wrong_code: Some(wrong_code), ..Failure::new(signature, "") }
}

/// The failure of a stored finding, as it was first seen.
fn stored_failure(finding: &serde_json::Value) -> Failure {
    fn field<T: serde::de::DeserializeOwned>(finding: &serde_json::Value, name: &str) -> T {
        serde_json::from_value(finding[name].clone()).unwrap()
    }
    let failure = match field(finding, "mismatch") {
        Some(mismatch) => wrong_code(field(finding, "signature"), mismatch),
        None => Failure::new(field(finding, "signature"), field::<String>(finding, "output")),
    };
    Failure { stack: field(finding, "stack"), stage: field(finding, "stage"), ..failure }
}

/// A witness keeps only its signature. The stock tools give the rest, but for wrong code, which they can't see.
fn witness_failure(witness: &serde_json::Value, program: &Reproducer) -> Option<Failure> {
    let signature: Signature = serde_json::from_value(witness["cause"]["signature"].clone()).unwrap();
    if let Signature::WrongCode { kind, hint } = signature.clone() {
        let (cause, launch) = (hint.unwrap_or_default(), program.launches[0].clone());
        return Some(wrong_code(signature, Mismatch { kind, cause, launch, difference: None }));
    }
    let level: Level = serde_json::from_value(witness["level"].clone()).unwrap();
    StockCommand::new(program, level).run(&Tools::linked().unwrap(), TIME_LIMIT).unwrap().failure
}

#[track_caller]
fn assert_reads_well(title: &str, ir: &str) {
    let placeholder = pattern!(r"\b_s?\b|<(id|ID)>|\(\)|%|[a-z]/[a-z]|\b(aggregates|one-lane|odd-width|wrong-code)\b");
    assert!(!placeholder.is_match(title) && title.chars().count() <= MAX_TITLE_CHARS, "{title}");
    // After a colon come the tool's own words.
    let ours = title.split(": ").next().unwrap();
    let instruction = pattern!(concat!(
        r"\bllvm\.[\w.]+|\b(f?(add|sub|mul|neg)|[suf](div|rem)|shl|[la]shr|xor|[if]cmp|select|phi|freeze|switch|load",
        r"|store|alloca|getelementptr|(extract|insert)(value|element)|\w*(trunc|cast)|[sz]ext|[su]itofp|fpto[su]i",
        r"|atomic\w+|cmpxchg|i\d+|half|b?float|double|__\w+)\b|<\d+ x \w+>"
    ));
    for named in instruction.find_iter(ours) {
        assert!(ir.contains(named.as_str()), "{title} names {}, which this lacks:\n{ir}", named.as_str());
    }
}

#[test]
fn no_title_of_a_released_reproducer_has_a_placeholder_or_an_instruction_that_it_lacks() {
    let scratch = tempfile::tempdir().unwrap();
    assert!(Command::new("tar").args(["xf", RELEASED]).current_dir(&scratch).status().unwrap().success());
    let read = |file: &Path| fs::read_to_string(file).unwrap();
    let (mut titles, mut witnesses, mut passing) = (BTreeSet::new(), 0, 0);
    for folder in fs::read_dir(scratch.path().join("campaign/findings")).unwrap().map(|entry| entry.unwrap().path()) {
        let finding: serde_json::Value = serde_json::from_str(&read(&folder.join("finding.json"))).unwrap();
        let program = reproducer(&read(&folder.join("reduced.ll")));
        let title = describe(&program, &stored_failure(&finding)).title;
        assert_reads_well(&title, &program.ir);
        assert!(titles.insert(title.clone()), "two findings are called {title}");
        for witness in finding["witnesses"].as_array().unwrap() {
            let program = reproducer(&read(&folder.join(witness["file"].as_str().unwrap())));
            match witness_failure(witness, &program) {
                Some(failure) => assert_reads_well(&describe(&program, &failure).title, &program.ir),
                None => passing += 1,
            }
            witnesses += 1;
        }
    }
    assert!(titles.len() > 90 && passing * 4 < witnesses, "{} findings, {passing} of {witnesses}", titles.len());
}

#[test]
fn wrong_values_and_their_operands_are_shown_in_their_types() {
    let program = kernel(
        "i32 %a",
        "  %negative = icmp slt i32 %a, 0\n  %real = sitofp i1 %negative to half\n  store half %real, ptr addrspace(1) %out",
    );
    let (kind, expected, actual) = (MismatchKind::WrongValue, "0xbc00".into(), "0x3c00".into());
    let mismatch = Mismatch {
        kind,
        cause: String::new(),
        launch: "kernel=k args=buffer:0x0000,value:0xfeffffff".parse().unwrap(),
        difference: Some(kernelsmith_model::Difference { argument: 0, offset: 0, expected, actual }),
    };
    let description = describe(&program, &wrong_code(Signature::WrongCode { kind, hint: None }, mismatch));
    assert_eq!(description.title, "sitofp of i1 true gives 1.0, not -1.0");
    assert!(["%a: i32 -2\n", "expected: -1.0 (0xbc00)"].iter().all(|line| description.output.contains(line)));
}

#[test]
fn constant_expressions_and_control_flow_can_be_the_subject() {
    let title = |body| describe(&kernel("i1 %a", body), &Failure::new(Signature::Hang { pass: None }, "")).title;
    let folded = "  %r = call i16 @llvm.vector.reduce.mul.v2i16(<2 x i16> bitcast (<1 x i32> <i32 7> to <2 x i16>))";
    assert!(title(folded).starts_with("A constant bitcast of <1 x i32> to <2 x i16> "), "{}", title(folded));
    let looping = "entry:\n  br i1 %a, label %loop, label %end\nloop:\n  %i = phi i32 [0, %entry], [1, %loop]\n  \
                   br i1 %a, label %loop, label %end\nend:";
    assert!(title(looping).starts_with("A function with a loop and a branch "), "{}", title(looping));
}

#[test]
fn symbols_and_resources_can_be_the_subject() {
    let image = r#"target("spirv.Image", i32, 5, 2, 0, 0, 2, 33)"#;
    let bind = format!("call {image} @llvm.spv.resource.handlefrombinding");
    let with_array = |count, then: &str| {
        format!("define void @f() {{\n %h = {bind}(i32 0, i32 0, i32 {count}, i32 1, ptr null)\n {then}\n ret void\n}}")
    };
    for (ir, subject) in [
        ("define available_externally void @f() {\n ret void\n}".into(), "An available_externally function"),
        ("declare hidden void @f()".into(), "A hidden external function"),
        ("@g = global i32 0\n@a = alias i32, ptr @g".into(), "An alias"),
        ("@g = hidden addrspace(3) global i32 0".into(), "An initialized work-group variable"),
        (with_array(4, ""), "An array of typed buffers"),
        (with_array(-1, ""), "An unbounded array of typed buffers"),
        (
            with_array(4, &format!("%either = select i1 true, {image} %h, {image} %h")),
            "select of a spirv.Image together with an array of typed buffers",
        ),
    ] {
        let title = describe(&reproducer(&ir), &Failure::new(Signature::Hang { pass: None }, "")).title;
        assert_eq!(title, format!("{subject} makes the compiler run out of time or memory"));
    }
}

#[test]
fn the_failure_picks_the_instruction_and_ir_that_cannot_be_read_still_gets_a_title() {
    let program = kernel("i1 %a, float %x", "  %sum = add i1 %a, %a\n  %power = call float @llvm.exp10.f32(float %x)");
    let title = |program, signature: fn(Message) -> Signature, message: &str| {
        describe(program, &Failure::new(signature(Message::of_compiler("")), message)).title
    };
    let unhandled = "LLVM ERROR: unable to legalize instruction: %7:fid(s32) = G_FEXP10 %1:fid (in function: k)";
    assert_eq!(
        title(&program, Signature::Fatal, unhandled),
        "llvm.exp10 on float together with add on i1 is not implemented: unable to legalize G_FEXP10"
    );
    assert_eq!(
        title(&program, Signature::Invalid, "Expected int type as Result Type: IAdd\n  %9 = OpIAdd %bool %a %a"),
        "add on i1 together with llvm.exp10 on float gives an invalid OpIAdd: expected int type as Result Type"
    );
    assert_eq!(
        title(&program, Signature::Fatal, "Out of luck."),
        "add on i1 together with llvm.exp10 on float fails to compile: out of luck"
    );
    let discarding = kernel("float %x", "  call void @llvm.spv.discard()\n  %d = call float @llvm.spv.ddy(float %x)");
    assert!(title(&discarding, Signature::Fatal, "First terminator was: OpKill").starts_with("llvm.spv.discard "));
    assert_eq!(
        title(&reproducer("newer syntax"), Signature::Fatal, "Out of luck."),
        "A kernel fails to compile: out of luck"
    );
}

#[test]
fn a_title_names_what_the_failure_needs_and_not_what_keeps_a_result() {
    let title = |text: &str| {
        describe(&reproducer(text), &Failure::new(Signature::Fatal(Message::of_compiler("")), "Out of luck.")).title
    };
    let overflow = "define spir_kernel void @k(i32 %a) {
        %pair = call { i32, i1 } @llvm.ssub.with.overflow.i32(i32 %a, i32 %a)
        %flag = extractvalue { i32, i1 } %pair, 1
        ret void
    }";
    assert_eq!(title(overflow), "llvm.ssub.with.overflow on i32 fails to compile: out of luck");
    let pipe = "target triple = \"spirv64v1.0-unknown-unknown\"
define spir_kernel void @k(target(\"spirv.Pipe\", 1) %p) { ret void }";
    assert_eq!(title(pipe), "An entry point that takes a spirv.Pipe for SPIR-V 1.0 fails to compile: out of luck");
    let attributes = "define spir_kernel void @k(ptr addrspace(1) dereferenceable(4) %p) #0 { ret void }
attributes #0 = { noinline optnone }";
    let expected = "A dereferenceable parameter in a function with optnone fails to compile: out of luck";
    assert_eq!(title(attributes), expected);
}

/// The description of a kernel that leaves `actual` at the start of its first argument.
fn miscompiled(program: &Reproducer, args: &str, cause: &str, [expected, actual]: [&str; 2]) -> Description {
    let kind = if cause.is_empty() { MismatchKind::WrongValue } else { MismatchKind::UndefinedValue };
    let (expected, actual) = (expected.into(), actual.into());
    let difference = Some(kernelsmith_model::Difference { argument: 0, offset: 0, expected, actual });
    let launch = format!("kernel=k args={args}").parse().unwrap();
    let mismatch = Mismatch { kind, cause: cause.into(), launch, difference };
    describe(program, &wrong_code(Signature::WrongCode { kind, hint: None }, mismatch))
}

#[test]
fn a_lost_store_is_not_said_to_compute_the_old_content() {
    let program = kernel("float %a", "  %r = fneg float %a\n  store float %r, ptr addrspace(1) %out");
    let title = |buffer: &str, actual| {
        miscompiled(&program, &format!("buffer:{buffer},value:0x0000803f"), "", ["0xbf800000", actual]).title
    };
    assert_eq!(title("0x00000040", "0x40000000"), "fneg of float 1.0 fails to store -1.0");
    assert_eq!(title("0x00004040", "0x40000000"), "fneg of float 1.0 gives 2.0, not -1.0");
    assert_eq!(title("0x00000000", "0x00000000"), "fneg of float 1.0 gives 0.0, not -1.0");
}

#[test]
fn what_only_bounds_an_index_is_not_blamed_and_an_image_is_not_printed_again() {
    let image = r#"target("spirv.Image", void, 0, 0, 0, 0, 0, 0, 1)"#;
    let write = "void @_Z12write_imagef14ocl_image1d_woiiDv4_f";
    let program = reproducer(&format!(
        "define spir_kernel void @k({image} %image, i32 %a) {{
           %lod = and i32 %a, 1
           call {write}({image} %image, i32 0, i32 %lod, <4 x float> splat (float 1.0))
           ret void
         }}
         declare {write}({image}, i32, i32, <4 x float>)"
    ));
    let args = "image:f32x1:1x1x1:0x11223344,value:0x00000000";
    let Description { title, output, .. } = miscompiled(&program, args, "", ["0x3f800000", "0x44332211"]);
    assert_eq!(title, "write_imagef with a lod fails to store 1.0");
    assert!(!output.contains("11223344") && output.contains("as before the launch"), "{output}");
}

#[test]
fn wrong_code_names_the_store_or_the_conversion_that_it_needs() {
    let title = |body: &str, cause, results| {
        let program = kernel("i32 %a", &format!("{body}\n  store i64 %r, ptr addrspace(1) %out"));
        miscompiled(&program, "buffer:0x0000000000000000,value:0x00000080", cause, results).title
    };
    let numbers = ["0x0000000000000001", "0x0000000000000002"];
    let undefined = [numbers[0], "an undefined value"];
    let wide = "  %p = alloca i128\n  store i128 18446744073709551616, ptr %p\n  %w = load i128, ptr %p
                %high = lshr i128 %w, 64\n  %r = trunc i128 %high to i64";
    assert!(title(wide, "", numbers).starts_with("store of the i128 constant 0x10000000000000000 "));
    let pair = "  %p = alloca { i32, i1 }\n  %s = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %a, i32 %a)
                store { i32, i1 } %s, ptr %p\n  %r = load i64, ptr %p";
    assert!(
        title(pair, UNINITIALISED_MEMORY, undefined).starts_with("store of the result of llvm.uadd.with.overflow ")
    );
    let odd = "  %x = sext i32 %a to i40\n  %r = zext i40 %x to i64";
    assert_eq!(title(odd, "", numbers), "sext of i32 0x80000000 to i40 followed by zext to i64 gives 2, not 1");
    let to_float = "  %x = trunc i32 %a to i7\n  %f = uitofp i7 %x to double\n  %r = bitcast double %f to i64";
    assert!(title(to_float, "", numbers).starts_with("trunc of i32 to i7 followed by uitofp to double "));
    let open = "  %p = alloca i64\n  %x = load i64, ptr %p\n  %r = udiv i64 %x, 3";
    assert!(title(open, "", numbers).starts_with("udiv on i64 "));
}

#[test]
fn what_survives_reduction_is_in_the_title() {
    let failure = Failure::new(Signature::Hang { pass: None }, "");
    let whole = |body: &str, rest: &str| reproducer(&format!("{}\n{rest}", kernel("i32 %a, float %x", body).ir));
    let scopes = "!0 = !{!1}\n!1 = !{!\"all\", !2}\n!2 = !{!\"domain\"}";
    let unnamed = "define internal void @0() {\n ret void\n}\ndefine internal void @1() {\n ret void\n}";
    let no_constructors = "@llvm.global_ctors = appending global [0 x { i32, ptr, ptr }] zeroinitializer";
    let place = "%id = call i64 @llvm.spv.thread.id.i64(i32 0)\n %own = mul i64 %id, 128";
    for (program, subject) in [
        (whole("%r = fmul nsz arcp float %x, %x", ""), "fmul nsz arcp on float"),
        (
            whole("%r = udiv i32 %a, 3\n store i32 %r, ptr addrspace(1) %out, !noalias !0", scopes),
            "store of i32 with !noalias",
        ),
        (whole("%r = load volatile i32, ptr null", ""), "Volatile load of i32 from a null pointer"),
        (
            whole("%r = load i32, ptr null, align 4294967296", ""),
            "load of i32 from a null pointer with align 4294967296",
        ),
        (
            whole("call void @llvm.prefetch(ptr getelementptr nuw (i8, ptr @k, i64 1), i32 0, i32 0, i32 0)", ""),
            "llvm.prefetch",
        ),
        (whole("br i1 false, label %end, label %end\nend:", ""), "A conditional branch with equal targets"),
        (whole("br label %end\nend:\n %r = and i32 %a, 3", ""), "Bitwise and on i32 in a function with 2 blocks"),
        (
            whole("call void @llvm.memset.p1.i64(ptr addrspace(1) %out, i8 0, i64 0, i1 false)", ""),
            "llvm.memset of 0 bytes",
        ),
        (
            whole("call void @_Z7barrierj(i32 %a)", "declare void @_Z7barrierj(i32)"),
            "OpenCL barrier with a variable argument",
        ),
        (whole("%n = trunc i32 %a to i1\n %r = zext i1 %n to i64", ""), "trunc of i32 to i1 followed by zext to i64"),
        (whole("%r = udiv i32 %a, 3", unnamed), "A second unnamed function"),
        (whole("", no_constructors), "An empty llvm.global_ctors"),
        (whole(&format!("{place}\n %r = udiv i32 %a, 3"), ""), "udiv on i32"),
    ] {
        assert_eq!(
            describe(&program, &failure).title,
            format!("{subject} makes the compiler run out of time or memory")
        );
    }
}

#[test]
fn the_subject_is_what_made_the_value_that_the_validator_points_at() {
    let store = "store i32 %r, ptr addrspace(1) %out";
    let from_columns = |ty: &str| {
        let second = "%q = getelementptr [2 x <4 x i32>], ptr %p, i32 0, i32 1\n store <4 x i32> poison, ptr %q";
        format!("%p = alloca [2 x <4 x i32>]\n {second}\n %r = load {ty}, ptr %p")
    };
    let partial = "%r = extractvalue [2 x [1 x i32]] [[1 x i32] poison, [1 x i32] zeroinitializer], 1, 0";
    let chosen = "entry:\n %f = freeze ptr addrspace(1) %out\n br label %end
                  end:\n %r = phi ptr addrspace(1) [ %f, %entry ]";
    let passed_on = "%s = call { i32, i1 } @llvm.uadd.with.overflow(i32 %a, i32 %a)\n call void @f({ i32, i1 } %s)";
    for (body, instruction, subject) in [
        (from_columns("<2 x i32>"), "OpAccessChain", "load of <2 x i32> from an alloca of [2 x <4 x i32>] gives"),
        (from_columns("<4 x i32>"), "OpAccessChain", "getelementptr of [2 x <4 x i32>] gives"),
        (format!("{partial}\n {store}"), "OpConstantComposite", "A partly poison constant array of arrays gives"),
        ("%w = load i65, ptr @g\n %r = trunc i65 %w to i32".into(), "OpConstant", "A global that holds i65 "),
        (chosen.into(), "OpPhi", "phi of a pointer together with freeze of a pointer "),
        (passed_on.into(), "OpFunctionCall", "An external call that passes the result of llvm.uadd.with.overflow "),
        ("%r = call { i32 } @f({ i32 } poison)".into(), "OpFunctionCall", "An external call that passes and returns"),
    ] {
        let rest = if body.contains("@g") { "@g = global i65 1" } else { "declare { i32 } @f({ i32 })" };
        let program = reproducer(&format!("{}\n{rest}", kernel("i32 %a", &body).ir));
        let failure =
            Failure::new(Signature::Invalid(Message::of_compiler("")), format!("No.\n  %9 = {instruction} %1"));
        let title = describe(&program, &failure).title;
        assert!(title.starts_with(subject), "{title}");
    }
}

#[test]
fn a_wrong_stride_is_blamed_on_the_buffer_and_not_on_a_load() {
    let handle = r#"target("spirv.VulkanBuffer", <{ [2 x <3 x i32>] }>, 2, 0)"#;
    let bind = format!("%h = call {handle} @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr null)");
    let program =
        kernel("ptr addrspace(12) %member", &format!("{bind}\n %r = load <3 x i32>, ptr addrspace(12) %member"));
    let (kind, cause) = (MismatchKind::ChangedInterface, "array stride in a constant buffer".into());
    let mismatch = Mismatch { kind, cause, launch: "kernel=k".parse().unwrap(), difference: None };
    let title = describe(&program, &wrong_code(Signature::WrongCode { kind, hint: None }, mismatch)).title;
    assert!(title.starts_with("A cbuffer with an array gets an ArrayStride "), "{title}");
}

#[test]
fn a_title_keeps_the_gist_of_a_long_complaint_and_the_summary_all_of_it() {
    let program = kernel("i32 %a", "  %r = cmpxchg ptr addrspace(1) %out, i32 %a, i32 %a monotonic seq_cst");
    let complaint = "AtomicCompareExchange Unequal Memory Semantics must not use a stronger memory order than the \
                     corresponding Equal Memory Semantics";
    let message = format!("{complaint}\n  %9 = OpAtomicCompareExchange %uint %1");
    let Description { title, summary, .. } =
        describe(&program, &Failure::new(Signature::Invalid(Message::of_compiler("")), message));
    let ending = "gives an invalid OpAtomicCompareExchange: the ordering on failure is stronger than on success";
    assert_eq!(title, format!("cmpxchg on i32 {ending}"));
    assert_eq!(summary, format!("llc compiles cmpxchg on i32 to SPIR-V that spirv-val rejects: {complaint}."));
}
