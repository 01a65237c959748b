//! The IR interpreter against LLVM's own x86 code for the same IR.

use std::fmt::Write as _;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use inkwell::context::Context;
use inkwell::module::Module;
use kernelsmith_generator::{Config, Input, Program};
use kernelsmith_harness::Tools;
use kernelsmith_interpreter::{Accuracy, Run};
use kernelsmith_model::{Argument, Comparison, Contents, Data, Launch};
use regex::{Captures, Regex};

use crate::tally::{Observation, Quota, explained, tally};
use crate::{KERNELS, reference};

/// The builtins that are shimmed, by a part of their name, with their value for a lone work-item.
const SHIMS: [(&str, u32); 4] = [
    ("get_work_dim", 3),
    (
        "get_(global|local|group)_(linear_)?id|get_global_offset|BuiltIn(Global|Local|Workgroup)(Invocation|Linear)?(Id|Index|Offset)",
        0,
    ),
    (
        "get_((global|local|enqueued_local)_size|num_groups)|BuiltIn(Global|Workgroup|EnqueuedWorkgroup)Size|BuiltInNumWorkgroups",
        1,
    ),
    ("^(cl.|_Z\\d+)(work_group_)?barrier|atomic_work_item_fence|__spirv_(Control|Memory)Barrier", 0),
];

/// A program takes `lli` a fraction of a second, so one that takes this long is stuck.
const PATIENCE_SECONDS: &str = "20";
/// A complaint of `lli` is cut to this many characters, so that those of one kind are counted together.
const REASON_LENGTH: usize = 60;

fn shim(name: &str) -> Option<u32> {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| SHIMS.map(|(pattern, _)| Regex::new(pattern).unwrap()));
    PATTERNS.iter().position(|pattern| pattern.is_match(name)).map(|index| SHIMS[index].1)
}

/// A seed's program for one work-item, without the steps that need more of a library than the shims.
fn input(seed: u64) -> Input {
    let disable = vec!["work-groups".parse().unwrap()];
    let mut input =
        Input::from_seed(seed, &Config { triple: Some(KERNELS.parse().unwrap()), disable, ..Config::default() });
    input.steps.retain(|step| {
        let name = step.kind().op.name();
        !["cl.", "__", "llvm.spv."].iter().any(|prefix| name.starts_with(prefix)) || shim(name).is_some()
    });
    input
}

/// The module's text for x86, with the shims in place of what it declares.
fn retarget(module: &Module) -> Result<String, String> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        let function = r"declare .*?(?<result>\w+) @(?<function>_\w+)(?<parameters>\(.*\))";
        let variable = r"@(?<variable>__spirv_\w+) = external .*?(?<space>addrspace\(\d+\)) \w+ (?<type><.*>|\w+)";
        Regex::new(&format!("(?m)^({function}|{variable}).*$")).unwrap()
    });
    static TARGET: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^target .*$|spir_(func|kernel) ").unwrap());
    // The caller that is added below passes plain values and pointers.
    static PASSING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" (byval\(([^()]|\([^()]*\))*\)|zeroext|signext)").unwrap());

    let mut missing = None;
    let text = module.to_string();
    let text = IMPORT.replace_all(&text, |found: &Captures| {
        let part = |name| found.name(name).map(|part| part.as_str());
        let name = part("function").or(part("variable")).unwrap();
        let value = shim(name).unwrap_or_else(|| {
            missing = Some("a builtin has no shim".to_owned());
            0
        });
        let [parameters, space, ty] = ["parameters", "space", "type"].map(|name| part(name).unwrap_or_default());
        match (part("result"), ty) {
            (Some("void"), _) => format!("define void @{name}{parameters} {{ ret void }}"),
            (Some(result), _) => format!("define {result} @{name}{parameters} {{ ret {result} {value} }}"),
            (None, "<3 x i64>") => format!("@{name} = {space} constant {ty} splat (i64 {value})"),
            (None, _) => format!("@{name} = {space} constant {ty} {value}"),
        }
    });
    let plain = |line: &str| match line.starts_with("define") && line.contains("spir_kernel") {
        true => PASSING.replace_all(line, "").into_owned() + "\n",
        false => format!("{line}\n"),
    };
    let text: String = text.lines().map(plain).collect();
    missing.map_or(Ok(TARGET.replace_all(&text, "").into()), Err)
}

/// A `main` that runs a launch and prints its buffers.
fn caller(module: &Module, launch: &Launch) -> String {
    let kernel = module.get_function(&launch.kernel).unwrap();
    let (mut globals, mut loads, mut arguments, mut prints) = (String::new(), String::new(), Vec::new(), String::new());
    for (index, (argument, parameter)) in launch.args.iter().zip(kernel.get_param_iter()).enumerate() {
        let bytes = match &argument.data {
            Data::Buffer(Contents::Pinned(bytes)) | Data::Value(Some(bytes)) => bytes.clone(),
            Data::Local(size) => vec![0; *size],
            other => panic!("{other:?} in a launch that ran"),
        };
        let (size, ty) = (bytes.len(), parameter.get_type().print_to_string().to_string());
        let escaped: String = bytes.iter().map(|byte| format!("\\{byte:02X}")).collect();
        writeln!(globals, "@argument.{index} = global [{size} x i8] c\"{escaped}\", align 256").unwrap();
        match ty.as_str() {
            "ptr" => writeln!(loads, "%a{index} = getelementptr i8, ptr @argument.{index}, i64 0"),
            _ if parameter.is_pointer_value() => {
                writeln!(loads, "%a{index} = addrspacecast ptr @argument.{index} to {ty}")
            }
            _ => writeln!(loads, "%a{index} = load {ty}, ptr @argument.{index}"),
        }
        .unwrap();
        arguments.push(format!("{ty} %a{index}"));
        if let Data::Buffer(_) = argument.data {
            writeln!(prints, "call i64 @write(i32 1, ptr @argument.{index}, i64 {size})").unwrap();
        }
    }
    let call = format!("call void @{}({})", launch.kernel, arguments.join(", "));
    format!("{globals}declare i64 @write(i32, ptr, i64)\ndefine i32 @main() {{\n{loads}{call}\n{prints}ret i32 0\n}}\n")
}

/// Compiles with the x86 backend alone, at this level, and runs the code.
fn run_natively(tools: &Tools, text: &str, run: &Run, level: &str) -> Result<Comparison, String> {
    let file = tempfile::NamedTempFile::with_suffix(".ll").unwrap();
    fs::write(&file, text).unwrap();
    let mut lli = Command::new("timeout");
    lli.arg(PATIENCE_SECONDS).arg(tools.sibling("lli")).arg(level).arg(file.path());
    let output = lli.env("LLVM_DISABLE_SYMBOLIZATION", "1").output().unwrap();
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let reason = said.lines().find(|line| !line.starts_with("PLEASE")).unwrap_or_default();
        let reason = reason.rsplit("error: ").next().unwrap_or_default();
        return Err(format!("x86 fails: {}", reason.chars().take(REASON_LENGTH).collect::<String>()));
    }
    let mut printed = &output.stdout[..];
    let buffer = |argument: &Argument| match &argument.data {
        Data::Buffer(Contents::Pinned(bytes)) => printed.split_off(..bytes.len()).unwrap().to_vec(),
        _ => Vec::new(),
    };
    Ok(run.compare_bytes(&run.launch().args.iter().map(buffer).collect::<Vec<_>>()))
}

fn check(tools: &Tools, input: &Input) -> Result<Observation, String> {
    let context = Context::create();
    let (module, reference) = (Program::new(input).lower(&context), reference(input, Accuracy::Ieee));
    if reference.runs().is_empty() {
        return Err(format!("the interpreter skips: {}", reference.skips()[0].reason));
    }
    for run in reference.runs() {
        let is_plain = |argument: &Argument| matches!(argument.data, Data::Buffer(_) | Data::Value(_) | Data::Local(_));
        if !run.launch().args.iter().all(is_plain) {
            return Err("x86 has no images or other opaque objects, and records no calls".into());
        }
        let text = retarget(&module)? + &caller(&module, run.launch());
        let Comparison::Mismatch(mismatch) = run_natively(tools, &text, run, "-O0")? else {
            continue;
        };
        return match run_natively(tools, &text, run, "-O2")? {
            Comparison::Mismatch(_) => Ok(Observation::Disagrees(mismatch.to_string())),
            _ => Err("x86 disagrees with itself, and at -O2 agrees with the interpreter".into()),
        };
    }
    Ok(Observation::Agrees)
}

#[test]
fn the_ir_interpreter_agrees_with_x86() {
    let tools = Tools::linked().unwrap();
    let tally = tally("x86", Quota { programs: 60, within_seeds: 75 }, |seed| {
        explained(input(seed), &[], |input| check(&tools, input))
    });
    assert_eq!(tally.disagreements, [0; 0]);
}
