//! Each way to pass or fail gets its verdict, from each kind of runner.

mod support;

use std::time::Duration;

use inkwell::context::Context;
use kernelsmith_harness::*;
use kernelsmith_model::*;
use support::*;

const KERNEL: &str = "define spir_kernel void @k(ptr addrspace(1) %p) {
  store i64 1, ptr addrspace(1) %p
  ret void
}
";

fn run(request: Request) -> Outcome {
    runner(PERSISTENT).run(&request).unwrap()
}

fn executables(tools: Tools) -> Runner {
    Runner::with_executable(WORKER, &LlvmBuild::from(tools), Isolation::Fresh).unwrap()
}

fn every_runner() -> [Runner; 3] {
    [runner(PERSISTENT), runner(Isolation::Fresh), executables(Tools::linked().unwrap())]
}

fn reproducer(text: &str) -> Reproducer {
    Case::read(&file("k.ll", text), None, &Context::create()).unwrap().reproducer()
}

#[test]
fn every_case_gets_the_verdict_in_its_name() {
    for (index, mut runner) in every_runner().into_iter().enumerate() {
        for name in case_names() {
            let expected = match name.split('-').next().unwrap() {
                "clean" => "ok",
                "wrong" => "wrong-code",
                verdict => verdict,
            };
            let outcome = runner.run(&case(&name)).unwrap();
            assert_eq!(outcome.verdict().to_string(), expected, "{name}, runner {index}: {:?}", outcome.failures);
        }
    }
}

#[test]
fn messages_give_one_signature_in_every_runner_and_under_the_stock_command() {
    let expected = [
        ("fatal-sadd-overflow.ll", Level::O0, "fatal: cannot select: G_SADDO"),
        (
            "fatal-only-at-O2.ll",
            Level::O2,
            "fatal: broken IR: Select values must have same type as select instruction!",
        ),
        ("invalid-only-at-O0.ll", Level::O0, "invalid: Expected int scalar or vector type as Result Type: IMul"),
    ];
    let mut runners = every_runner();
    for (name, level, signature) in expected {
        let stock = StockCommand::new(&reproducer(&case_text(name)), level);
        let stock = stock.run(&Tools::linked().unwrap(), Duration::from_secs(10)).unwrap();
        let ours = runners.iter_mut().map(|it| it.run(&case(name)).unwrap().failure().cloned());
        for failure in ours.chain([stock.failure]) {
            let failure = failure.unwrap();
            assert_eq!(failure.signature.to_string(), signature);
            assert_eq!((failure.level, failure.stage), (Some(level), Some(Stage::Backend)));
        }
    }
}

#[test]
fn a_stack_is_the_same_through_coverage_patches() {
    let (mut patched, mut fresh) = (runner(PERSISTENT), runner(Isolation::Fresh));
    for (name, signature) in [
        ("crash-select-of-struct.ll", "crash: SPIRVEmitIntrinsics::runOnFunction"),
        ("crash-vulkan-structurizer.ll", "crash: SPIRVStructurizer::runOnFunction"),
        ("fatal-bool-vector-bitcast.ll", "fatal: incompatible result and operand types in a bitcast"),
    ] {
        let failure = patched.run(&case(name)).unwrap().failures.remove(0);
        assert_eq!(failure, fresh.run(&case(name)).unwrap().failures[0]);
        assert_eq!(failure.signature.to_string(), signature);
        assert_eq!(failure.stack.last().unwrap(), "kernelsmith_emit");
    }
    for runner in [&mut patched, &mut fresh] {
        let outcome = runner.run(&case("crash-stack-overflow.ll")).unwrap();
        assert_eq!(outcome.signature().unwrap().to_string(), "crash: stack overflow in SPIRVModuleAnalysis::visitDecl");
    }
}

#[test]
fn levels_can_be_chosen() {
    let mut runner = runner(PERSISTENT);
    let mut failing = |name, levels| -> Vec<Level> {
        let outcome = runner.run(&Request { levels, ..case(name) }).unwrap();
        outcome.failures.iter().filter_map(|it| it.level).collect()
    };
    assert_eq!(failing("fatal-sadd-overflow.ll", Levels::Both), Level::ALL);
    assert_eq!(failing("fatal-sadd-overflow.ll", Levels::UntilFailure), [Level::O0]);
    assert_eq!(failing("fatal-sadd-overflow.ll", Levels::Only(Level::O2)), [Level::O2]);
    assert_eq!(failing("invalid-only-at-O0.ll", Levels::Only(Level::O2)), []);
}

#[test]
fn a_pipeline_that_takes_too_long_is_a_hang_and_the_next_program_runs() {
    let step = |n| format!("  %v{} = mul i32 %v{n}, %v{}\n", n + 1, n / 2);
    let body: String = (0..20_000).map(step).collect();
    let text = format!("define i32 @f(i32 %v0) {{\n{body}  ret i32 %v20000\n}}");
    let mut runner = runner(PERSISTENT);
    let request =
        Request { time_limit: Some(Duration::from_millis(20)), levels: Levels::Only(Level::O0), ..ir("long.ll", text) };
    let failure = runner.run(&request).unwrap().failures.remove(0);
    assert_eq!(failure.verdict(), Verdict::Hang);
    assert!(matches!(failure.signature, Signature::Hang { pass: Some(_) }), "{failure:?}");
    assert_eq!(runner.run(&ir("k.ll", KERNEL)).unwrap().verdict(), Verdict::Ok);
}

#[test]
fn bitcode_that_asks_for_a_huge_table_is_bad_input() {
    let context = Context::create();
    let module = Case::read(&file("shader", case_text("clean-vulkan-compute.ll")), None, &context).unwrap().module;
    let (bitcode, mut runner) = (module.write_bitcode_to_memory(), runner(PERSISTENT));
    let mut exhausting = 0;
    // Among the first tables, these bytes read as a count of billions.
    for at in 100..300 {
        let mut damaged = bitcode.as_slice().to_vec();
        damaged.truncate(damaged.len() / 4 * 4);
        damaged[at..at + 8].copy_from_slice(b"\xb0\x03\x3b\xbc\xc3\x38\xfc\x02");
        for failure in runner.run(&ir("damaged.bc", damaged)).unwrap().failures {
            assert_ne!(failure.verdict(), Verdict::OurFault, "at byte {at}: {}", failure.message);
            exhausting +=
                usize::from(failure.verdict() == Verdict::BadInput && failure.message.contains("out of memory"));
        }
    }
    assert!(exhausting > 0);
}

#[test]
fn runaway_memory_is_a_hang() {
    // Folding this lists the lanes.
    let text = "define <1000000000 x i8> @f() {
      %v = insertelement <1000000000 x i8> zeroinitializer, i8 1, i32 0
      ret <1000000000 x i8> %v
    }";
    let request = Request { levels: Levels::Only(Level::O2), depth: Depth::Compile, ..ir("huge.ll", text) };
    let failure = run(request).failures.remove(0);
    assert_eq!((&*failure.signature.to_string(), failure.stage), ("hang: in EarlyCSEPass", Some(Stage::Passes)));
    assert!(failure.message.contains("out of memory"), "{}", failure.message);
}

#[test]
fn a_refusal_of_what_o2_made_is_a_bug() {
    // O2 sums the squares in a closed form, which needs integers of more than 64 bits.
    let text = "define spir_kernel void @k(ptr addrspace(1) %out, i64 %n) {
    entry:
      br label %loop
    loop:
      %i = phi i64 [0, %entry], [%next, %loop]
      %sum = phi i64 [0, %entry], [%new, %loop]
      %square = mul i64 %i, %i
      %new = add i64 %sum, %square
      %next = add i64 %i, 1
      %more = icmp ult i64 %next, %n
      br i1 %more, label %loop, label %done
    done:
      store i64 %new, ptr addrspace(1) %out
      ret void
    }";
    for levels in [Levels::Both, Levels::Only(Level::O2)] {
        let outcome = run(Request { levels, depth: Depth::Validate, ..ir("sum.ll", text) });
        let signature = outcome.signature().unwrap();
        assert!(matches!(signature, Signature::RefusedAfterO2(_)), "{signature}");
    }
    let levels = Levels::Only(Level::O2);
    assert_eq!(run(Request { levels, ..case("unsupported-bfloat.ll") }).verdict(), Verdict::Unsupported);
}

#[test]
fn ir_reads_the_same_however_it_was_saved() {
    let context = Context::create();
    let module = Case::read(&file("k.ll", KERNEL), Some("e-i64:64"), &context).unwrap().module;
    let mut runner = runner(PERSISTENT);
    let mut code = |bytes: &[u8]| {
        let outcome = runner.run(&with_artefacts(ir("k.ll", bytes))).unwrap();
        assert_eq!(outcome.verdict(), Verdict::Ok, "{:?}", outcome.failures);
        disassemble(outcome.outputs[0].code.as_ref().unwrap()).unwrap()
    };
    let plain = code(KERNEL.as_bytes());
    assert!(plain.contains("Physical64") && plain.contains("Aligned 8"), "{plain}");
    let windows = format!("\u{feff}{}", KERNEL.trim().replace('\n', "\r\n"));
    assert_eq!(code(windows.as_bytes()), plain);
    assert_eq!(code(format!("target triple = \"spir64\"\n{KERNEL}").as_bytes()), plain);
    assert_eq!(code(module.write_bitcode_to_memory().as_slice()), plain);
    assert!(code(format!("target triple = \"spir\"\n{KERNEL}").as_bytes()).contains("Physical32"));
}

#[test]
fn bad_input_is_named_with_its_cause() {
    let unverified = "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}";
    let extension = format!("; RUN: llc --spirv-ext=+SPV_NONE_such\n{KERNEL}");
    for mut runner in every_runner() {
        for (bytes, said) in [
            (&b"\n\ndefine nonsense"[..], "bad.ll:3:8: error: "),
            (b"BC\xc0\xde and then nothing", "bad.ll"),
            (unverified.as_bytes(), "bad.ll: Instruction does not dominate all uses!"),
            (extension.as_bytes(), "SPV_NONE_such"),
        ] {
            let failure = runner.run(&ir("bad.ll", bytes)).unwrap().failures.remove(0);
            assert_eq!((failure.verdict(), failure.level), (Verdict::BadInput, None), "{failure:?}");
            assert!(failure.message.contains(said), "{}", failure.message);
        }
    }
}

#[test]
fn what_a_generator_gets_wrong_is_our_fault() {
    let undefined = "; LAUNCH: kernel=k args=buffer:4\n".to_owned() + KERNEL;
    let mut runner = runner(PERSISTENT);
    for (text, said) in [
        ("not IR, so the builder panics", "the input is IR"),
        ("define void @f() {\n  %a = add i32 %a, 1\n  ret void\n}", "Only PHI nodes"),
        (&undefined, "undefined-behaviour"),
    ] {
        let failure = runner.run(&Request::generated(text)).unwrap().failures.remove(0);
        assert_eq!(failure.verdict(), Verdict::OurFault);
        assert!(failure.message.contains(said), "{}", failure.message);
    }
    let anyones = runner.run(&ir("k.ll", undefined)).unwrap();
    assert_eq!(anyones.verdict(), Verdict::Ok);
    assert!(anyones.reference_fault.is_some());
}

#[test]
fn assembly_is_validated_and_run() {
    let text = format!("; RUN: llc -filetype=asm\n{KERNEL}");
    let output = run(with_artefacts(ir("k.ll", text))).outputs.remove(1);
    assert!(String::from_utf8(output.code.unwrap()).unwrap().contains("OpStore"));
    assert!(output.skip.is_none() && output.agreed.is_some());
    let wrong = include_str!("cases/wrong-sitofp-i1.ll").lines().filter(|line| !line.contains("RUN:"));
    let outcome = run(ir("k.ll", format!("; RUN: llc -filetype=asm\n{}", wrong.collect::<Vec<_>>().join("\n"))));
    assert!(outcome.failure().unwrap().wrong_code.as_ref().unwrap().disassembly.contains("OpConvertSToF"));

    let invalid = include_str!("cases/invalid-only-at-O0.ll").lines().filter(|line| !line.contains("RUN:"));
    let text = format!("; RUN: llc -filetype=asm\n{}", invalid.collect::<Vec<_>>().join("\n"));
    let outcome = run(with_artefacts(ir("k.ll", text)));
    let stock = StockCommand::new(outcome.original.as_ref().unwrap(), Level::O0);
    assert!(stock.to_string().contains("&& spirv-as --target-env spv1.4 out.spvasm"), "{stock}");
    let repeated = stock.run(&Tools::linked().unwrap(), Duration::from_secs(20)).unwrap().failure.unwrap();
    assert_eq!((outcome.verdict(), outcome.signature()), (Verdict::Invalid, Some(&repeated.signature)));
}

#[test]
fn wrong_code_comes_with_its_evidence() {
    let failure = run(case("wrong-sitofp-i1.ll")).failures.remove(0);
    assert_eq!(failure.stage, Some(Stage::Backend));
    let evidence = failure.wrong_code.unwrap();
    assert!(evidence.mismatch.launch.is_pinned());
    assert!(evidence.disassembly.contains("OpConvertSToF"));
    let difference = evidence.mismatch.difference.unwrap();
    assert_ne!(difference.expected, difference.actual);
}

#[test]
fn wrong_code_that_opt_made_is_not_blamed_on_the_backend() {
    let text = "define spir_kernel void @k(ptr addrspace(1) %p, i32 %a, i32 %b) {
      %sum = add i32 %a, %b
      store i32 %sum, ptr addrspace(1) %p
      ret void
    }";
    let failure = planted("opt", "s/ = add / = sub /").1.run(&ir("sum.ll", text)).unwrap().failures.remove(0);
    assert_eq!(failure.signature.to_string(), "wrong-code: wrong value after the O2 passes");
    assert_eq!((failure.level, failure.stage), (Some(Level::O2), Some(Stage::Passes)));
}

#[test]
fn the_stock_command_is_one_line_of_shell() {
    let text = format!("; RUN: llc -O0 --spirv-ext=+SPV_KHR_bfloat16 %s\n{KERNEL}");
    assert_eq!(
        StockCommand::new(&reproducer(&text), Level::O2).to_string(),
        "opt '-passes=default<O2>' reduced.ll -o optimized.bc \
         && llc -O2 -filetype=obj --spirv-ext=+SPV_KHR_bfloat16 optimized.bc -o out.spv \
         && spirv-val out.spv"
    );
    let shader = StockCommand::new(&reproducer(&case_text("clean-vulkan-compute.ll")), Level::O0);
    assert_eq!(
        shader.to_string(),
        "llc -O0 -filetype=obj reduced.ll -o out.spv && spirv-val --target-env vulkan1.3 --scalar-block-layout out.spv"
    );
    assert_eq!(shlex::split(&shell_word("it's $HOME; `x`")).unwrap(), ["it's $HOME; `x`"]);
}

#[test]
fn a_composite_with_continuations_is_not_called_invalid() {
    let (length, run_line) = (70_000, "; RUN: llc --spirv-ext=+SPV_INTEL_long_composites");
    let table = format!("@table = addrspace(1) constant [{length} x i8] c\"{}\"", "a".repeat(length));
    let request = Request {
        levels: Levels::Only(Level::O0),
        time_limit: Some(Duration::from_secs(60)),
        ..ir("long.ll", format!("{run_line}\n{table}\n{KERNEL}"))
    };
    let outcome = run(request);
    assert_eq!(outcome.verdict(), Verdict::Ok, "{:?}", outcome.signature());
}
