//! Holds the OpenCL C that is written for a kernel to what clang makes of it.

use std::fs;
use std::process::Command;
use std::time::Duration;

use inkwell::context::Context;
use kernelsmith::program::reproducer;
use kernelsmith::source::{self, NoSource, Source, Style};
use kernelsmith_generator::{Config, Input};
use kernelsmith_harness::{Case, Isolation, StockCommand, Tools, linked_layout};
use kernelsmith_interpreter::Reference;
use kernelsmith_model::{Comparison, Failure, Flags, IrFile, Level, Reproducer, Request};

use crate::tally::{Observation, Quota, explained, skipped, tally};
use crate::{COMMAND, KERNELS, runner};

/// About the size of a large reproducer.
const STEPS: usize = 6;

fn read<'ctx>(ir: &[u8], like: &Reproducer, context: &'ctx Context) -> Case<'ctx> {
    Case::read(&IrFile::new("kernel", ir).unwrap(), Some(&linked_layout(&like.target)), context).unwrap()
}

/// Undefined behaviour in the source shows as a mismatch too, since clang's IR has it.
fn meaning_is_kept(tools: &Tools, input: &Input, style: Style) -> Result<Observation, String> {
    let kernel = reproducer(input, &Default::default());
    let source = source::write(&kernel, style).map_err(|reason| reason.to_string())?;
    let options = [&source.options[..], &["-g0", "-emit-llvm"]].concat();
    let as_text = Flags { assembly: true, ..Flags::default() };
    let front_end = StockCommand::clang(&source.text, &kernel.target, &options, &as_text, Level::O0);
    let run = front_end.run(tools, Duration::from_secs(10)).unwrap();
    if let Some(failure) = run.failure {
        return Err(format!("clang refuses it: {:#}", failure.signature));
    }
    let context = Context::create();
    let (ours, clangs) = (read(kernel.ir.as_bytes(), &kernel, &context), read(&run.output, &kernel, &context));
    Ok(match Reference::run(&ours.module, &kernel.launches).compare_ir(&clangs.module) {
        Comparison::Agree { .. } => Observation::Agrees,
        Comparison::Skip(skip) => skipped(skip.reason),
        Comparison::Mismatch(mismatch) => Observation::Disagrees(format!("{mismatch}\n{}", source.text)),
    })
}

#[test]
fn source_computes_what_its_kernel_does() {
    let tools = Tools::linked().unwrap();
    let config = Config { size: STEPS, triple: Some(KERNELS.parse().unwrap()), ..Config::default() };
    let tally = tally("source", Quota { programs: 100, within_seeds: 160 }, |seed| {
        let style = if seed % 4 == 0 { Style::Volatile } else { Style::Plain };
        explained(Input::from_seed(seed, &config), &[], |input| meaning_is_kept(&tools, input, style))
    });
    assert_eq!(tally.disagreements, [0; 0]);
}

/// One of the harness's cases, with the way in which it fails.
fn case(name: &str) -> (Reproducer, Failure) {
    let path = format!("{}/harness/tests/cases/{name}.ll", env!("CARGO_MANIFEST_DIR"));
    let file = IrFile::new(name, &fs::read(path).unwrap()).unwrap();
    let outcome = runner(Isolation::Fresh).run(&Request { artefacts: true, ..Request::ir(file) }).unwrap();
    (outcome.original.clone().unwrap(), outcome.failure().unwrap().clone())
}

fn find(reproducer: &Reproducer, failure: &Failure) -> Result<Source, NoSource> {
    source::find(&Tools::linked().unwrap(), reproducer, failure, None)
}

#[test]
fn source_is_found_for_fatal_errors_and_wrong_code() {
    let cases = [
        ("fatal-sadd-overflow", "__builtin_add_overflow("),
        ("wrong-i24-wrap", "_BitInt(24)"),
        ("wrong-minimum-nan", "__builtin_elementwise_minimum("),
        ("wrong-sitofp-i1", "(float)-(int)"),
    ];
    for (name, construct) in cases {
        let (reproducer, failure) = case(name);
        let Source { text, level, command } = find(&reproducer, &failure).expect(name);
        assert!(text.contains(construct), "{text}");
        assert!(command.starts_with(&format!("clang -target spirv64 -cl-std=CL3.0 -{level} ")), "{command}");
    }
}

#[test]
fn source_that_fails_in_another_way_is_not_kept() {
    let (overflow, fatal) = case("fatal-sadd-overflow");
    let other_error = Failure { signature: "fatal: cannot select: G_FREEZE".parse().unwrap(), ..fatal };
    assert!(matches!(find(&overflow, &other_error), Err(NoSource::FailsOtherwise(_))));

    let (minimum, mut wrong) = case("wrong-minimum-nan");
    wrong.wrong_code.as_mut().unwrap().mismatch.difference.as_mut().unwrap().actual = "0x12345678".into();
    assert!(matches!(find(&minimum, &wrong), Err(NoSource::FailsOtherwise(_))));
}

#[test]
fn ir_without_a_source_form_is_turned_down() {
    let (kernel, failure) = case("fatal-bool-vector-bitcast");
    assert!(matches!(find(&kernel, &failure), Err(NoSource::Unwritable(_))));
    let endless = [
        "define void @f() {\n call void @f()\n ret void\n}",
        "@a = addrspace(1) global ptr addrspace(1) @a",
        "@a = addrspace(1) global [4000000000 x i8] zeroinitializer\n@b = addrspace(7) global i8 0",
    ];
    for ir in endless {
        assert!(matches!(find(&kernel.with_ir(ir.into()), &failure), Err(NoSource::Unwritable(_))), "{ir}");
    }
    let (shader, failure) = case("crash-vulkan-structurizer");
    assert!(matches!(find(&shader, &failure), Err(NoSource::Shader)));
}

#[test]
fn a_campaign_keeps_the_source_through_retest_and_merge() {
    let desk = tempfile::tempdir().unwrap();
    for arguments in [&format!("fuzz --count 12 --triple {KERNELS} --jobs 1 -o out"), "retest out", "merge out -o all"]
    {
        let ran = Command::new(COMMAND).args(arguments.split(' ')).current_dir(&desk).output().unwrap();
        assert_ne!(ran.status.code(), Some(2), "{}", String::from_utf8_lossy(&ran.stderr));
    }
    let findings = fs::read_dir(desk.path().join("all/findings")).unwrap().map(|entry| entry.unwrap().path());
    let with_source: Vec<_> = findings.filter(|finding| finding.join("source.cl").exists()).collect();
    assert!(!with_source.is_empty());
    for finding in with_source {
        let read = |name| fs::read_to_string(finding.join(name)).unwrap();
        let (report, stored): (_, serde_json::Value) = (read("report.md"), read("finding.json").parse().unwrap());
        let (lead, _ir) = report.split_once("```llvm").unwrap();
        assert!(lead.contains(&read("source.cl")), "{report}");
        assert!(lead.contains(stored["source"]["command"].as_str().unwrap()), "{report}");
    }
}
