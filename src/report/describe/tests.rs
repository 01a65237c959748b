use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use kernelsmith_harness::{StockCommand, Tools};
use kernelsmith_model::{IrFile, Level, Message};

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
    let bound = format!("%h = call {image} @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 4, i32 1, ptr null)");
    for (ir, subject) in [
        ("define available_externally void @f() {\n ret void\n}".into(), "An available_externally function"),
        ("declare hidden void @f()".into(), "A hidden function"),
        ("@g = global i32 0\n@a = alias i32, ptr @g".into(), "An alias"),
        ("@g = hidden addrspace(3) global i32 0".into(), "An initialized variable in work-group memory"),
        (format!("define void @f() {{\n {bound}\n ret void\n}}"), "An array of images"),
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
        "llvm.exp10 on float is not implemented: unable to legalize G_FEXP10"
    );
    assert_eq!(
        title(&program, Signature::Invalid, "Expected int type as Result Type: IAdd\n  %9 = OpIAdd %bool %a %a"),
        "add on i1 gives an invalid OpIAdd: expected int type as Result Type"
    );
    assert_eq!(
        title(&program, Signature::Fatal, "Out of luck."),
        "add on i1 together with llvm.exp10 on float fails: out of luck"
    );
    assert_eq!(title(&reproducer("newer syntax"), Signature::Fatal, "Out of luck."), "A kernel fails: out of luck");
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
    assert_eq!(title(overflow), "llvm.ssub.with.overflow on i32 fails: out of luck");
    let pipe = "target triple = \"spirv64v1.0-unknown-unknown\"
define spir_kernel void @k(target(\"spirv.Pipe\", 1) %p) { ret void }";
    assert_eq!(title(pipe), "An entry point that takes a spirv.Pipe for SPIR-V 1.0 fails: out of luck");
    let attributes = "define spir_kernel void @k(ptr addrspace(1) dereferenceable(4) %p) #0 { ret void }
attributes #0 = { noinline optnone }";
    let expected = "An entry point with a parameter that is dereferenceable under optnone fails: out of luck";
    assert_eq!(title(attributes), expected);
}
