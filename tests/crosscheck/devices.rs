//! The SPIR-V interpreter against PoCL and lavapipe.

use kernelsmith_generator::Input;
use kernelsmith_harness::{Device, Engine, Level, Levels, Oracles, Request, Runner};
use kernelsmith_interpreter::{Accuracy, run_spirv};
use kernelsmith_model::Comparison;

use crate::{Finding, KERNELS, SHADERS, device, explained, input, reference, runner, skipped, tally};

/// Steps on which a runtime is known to differ, and how.
const POCL_FAULTS: [(&str, &str); 5] = [
    (r"num.subgroups.*reqd_sub_group_size", "a partial sub-group isn't counted"),
    (r"fract ", "fract of -0 is +0"),
    (r"(llvm.|cl.|_s_)abs ", "s_abs of the least integer is poison"),
    (r"byval-argument.*store", "work-items share one copy of a by-value argument"),
    (r"(remquo|frexp|lgamma_r|modf|sincos) \(\w+ vector", "a result of three lanes overwrites the padding"),
];
const LAVAPIPE_FAULTS: [(&str, &str); 3] = [
    (r"wave\.", "which invocations share a subgroup is its choice"),
    (r"^select \((half|float|double)[^;]*$", "it may drop the sign of a zero"),
    (r"refract ", "the formula overflows on the way, as it may"),
];

/// Valid SPIR-V for a program, right or wrong, at a level that alternates with the seed.
pub fn compile(runner: &mut Runner, input: &Input, seed: u64) -> Result<Vec<u32>, String> {
    let request = Request {
        levels: Levels::Only(Level::ALL[seed as usize % 2]),
        oracles: Oracles::Validate,
        artefacts: true,
        ..Request::generated(input.to_bytes())
    };
    let mut outcome = runner.run(&request).unwrap();
    let output = outcome.outputs.remove(0);
    let code = output.code.filter(|_| outcome.failures.is_empty() && output.not_validated.is_none());
    let code = code.ok_or("no valid SPIR-V")?;
    Ok(code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}

pub fn run_on(
    device: &mut Device,
    words: &[u32],
    launch: &kernelsmith_harness::Launch,
) -> Result<Vec<Vec<u8>>, String> {
    let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let without_name = |reason: String| reason.split_once(": ").map_or("", |it| it.1).chars().take(90).collect();
    device.run(&code, launch).map(|run| run.buffers).map_err(without_name)
}

fn check(runner: &mut Runner, device: &mut Device, input: &Input, seed: u64) -> Result<Finding, String> {
    let words = compile(runner, input, seed)?;
    let reference = reference(input, Accuracy::Ieee);
    let launch = reference.runs().first().ok_or("the IR interpreter makes up no input")?.launch();
    let run = run_spirv(&words, launch, Accuracy::Device);
    let run = run.map_err(|skip| format!("the SPIR-V interpreter skips: {}", skip.reason))?;
    Ok(match run.compare_bytes(&run_on(device, &words, launch)?) {
        Comparison::Agree { .. } => Finding::Agrees,
        Comparison::Skip(skip) => skipped(skip.reason),
        Comparison::Mismatch(mismatch) => Finding::Disagrees(mismatch.to_string()),
    })
}

fn agrees_with(name: &str, mut device: Device, triple: &str, faults: &[(&str, &str)]) {
    let mut runner = runner(Engine::Persistent { coverage: false });
    let tally =
        tally(name, 20, |seed| explained(input(seed, triple), faults, |it| check(&mut runner, &mut device, it, seed)));
    assert_eq!(tally.disagreements, [0; 0]);
}

#[test]
fn the_spirv_interpreter_agrees_with_opencl() {
    let Some(device) = device(Device::opencl) else { return };
    agrees_with("OpenCL", device, KERNELS, &POCL_FAULTS);
}

#[test]
fn the_spirv_interpreter_agrees_with_vulkan() {
    let Some(device) = device(Device::vulkan) else { return };
    agrees_with("Vulkan", device, SHADERS, &LAVAPIPE_FAULTS);
}
