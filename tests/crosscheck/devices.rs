//! The SPIR-V interpreter against PoCL and lavapipe.

use kernelsmith_generator::{Config, Input};
use kernelsmith_harness::{Device, Isolation, Runner};
use kernelsmith_interpreter::{Accuracy, run_spirv};
use kernelsmith_model::{Comparison, Launch};
use kernelsmith_model::{Depth, Level, Levels, Request};

use crate::tally::{Excuse, Observation, Quota, explained, skipped, tally};
use crate::waves::{SubGroups, wave_shader};
use crate::{KERNELS, SHADERS, device, input, reference, runner};

const POCL_FAULTS: [Excuse; 5] = [
    Excuse { steps: r"num.subgroups.*reqd_sub_group_size", reason: "PoCL doesn't count a partial sub-group" },
    Excuse { steps: r"fract ", reason: "PoCL's fract of -0 is +0" },
    Excuse { steps: r"(llvm.|cl.|_s_)abs ", reason: "PoCL's s_abs of the least integer is poison" },
    Excuse { steps: r"byval-argument.*store", reason: "PoCL's work-items share one copy of a by-value argument" },
    Excuse {
        steps: r"(remquo|frexp|lgamma_r|modf|sincos) \(\w+ vector",
        reason: "PoCL's result of three lanes overwrites the padding",
    },
];
const LAVAPIPE_FAULTS: [Excuse; 2] = [
    Excuse { steps: r"^select \((half|float|double)[^;]*$", reason: "lavapipe may drop the sign of a zero" },
    Excuse { steps: r"refract ", reason: "lavapipe's formula overflows on the way, as it may" },
];

/// A driver's complaint is cut to this many characters, so that those of one kind are counted together.
const REASON_LENGTH: usize = 90;

/// Valid SPIR-V for a program, right or wrong, at a level that alternates with the seed.
pub fn compile(runner: &mut Runner, input: &Input, seed: u64) -> Result<Vec<u32>, String> {
    let request = Request {
        levels: Levels::Only(Level::ALL[seed as usize % 2]),
        depth: Depth::Validate,
        artefacts: true,
        ..Request::generated(input.to_bytes())
    };
    let mut outcome = runner.run(&request).unwrap();
    let output = outcome.outputs.remove(0);
    let code = output.code.filter(|_| outcome.failures.is_empty() && output.skip.is_none());
    let code = code.ok_or("no valid SPIR-V")?;
    Ok(code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
}

/// The buffers after a launch, or the driver's complaint.
pub fn run_on(device: &mut Device, words: &[u32], launch: &Launch) -> Result<Vec<Vec<u8>>, String> {
    let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let without_name = |reason: String| {
        let complaint = reason.split_once(": ").map_or(reason.as_str(), |(_device, complaint)| complaint);
        complaint.chars().take(REASON_LENGTH).collect()
    };
    device.run(&code, launch).map(|run| run.buffers).map_err(without_name)
}

fn check(runner: &mut Runner, device: &mut Device, input: &Input, seed: u64) -> Result<Observation, String> {
    let words = compile(runner, input, seed)?;
    let reference = reference(input, Accuracy::Ieee);
    let launch = reference.runs().first().ok_or("the IR interpreter makes up no input")?.launch();
    let run = run_spirv(&words, launch, Accuracy::Device);
    let run = run.map_err(|skip| format!("the SPIR-V interpreter skips: {}", skip.reason))?;
    Ok(match run.compare_bytes(&run_on(device, &words, launch)?) {
        Comparison::Agree { .. } => Observation::Agrees,
        Comparison::Skip(skip) => skipped(skip.reason),
        Comparison::Mismatch(mismatch) => Observation::Disagrees(mismatch.to_string()),
    })
}

#[test]
fn the_spirv_interpreter_agrees_with_opencl() {
    let Some(mut device) = device(Device::opencl) else { return };
    let mut runner = runner(Isolation::Persistent { coverage: false });
    // The backend fails on about half of the kernels.
    let tally = tally("OpenCL", Quota { programs: 20, within_seeds: 110 }, |seed| {
        explained(input(seed, KERNELS), &POCL_FAULTS, |input| check(&mut runner, &mut device, input, seed))
    });
    assert_eq!(tally.disagreements, [0; 0]);
}

/// A seed's program, cut down to the steps that use images. A driver would refuse most whole ones for something else.
fn with_images(seed: u64, triple: &str, feature: &str) -> Input {
    let (feature, triple) = (feature.parse().unwrap(), Some(triple.parse().unwrap()));
    let mut input = Input::from_seed(seed, &Config { enable: vec![feature], triple, ..Config::default() });
    input.steps.retain(|step| step.features().contains(&feature));
    input
}

#[test]
fn the_spirv_interpreter_agrees_with_opencl_on_images() {
    let Some(mut device) = device(Device::opencl) else { return };
    let mut runner = runner(Isolation::Persistent { coverage: false });
    let tally = tally("images", Quota { programs: 20, within_seeds: 90 }, |seed| {
        let input = with_images(seed, KERNELS, "images");
        if input.steps.is_empty() {
            return skipped("the kernel has no steps");
        }
        explained(input, &POCL_FAULTS, |input| check(&mut runner, &mut device, input, seed))
    });
    assert_eq!(tally.disagreements, [0; 0]);
}

/// Compares the shader that `shader` makes of each seed.
fn agrees_with_vulkan(name: &str, quota: Quota, shader: fn(u64) -> Input) {
    let Some(mut device) = device(Device::vulkan) else { return };
    let (mut runner, mut sub_groups) = (runner(Isolation::Persistent { coverage: false }), SubGroups::new());
    let tally = tally(name, quota, |seed| {
        let input = shader(seed);
        if input.steps.is_empty() {
            return skipped("the shader has no steps");
        }
        let excuses = [&LAVAPIPE_FAULTS, sub_groups.excuses(&mut device, &input)].concat();
        explained(input, &excuses, |input| check(&mut runner, &mut device, input, seed))
    });
    assert_eq!(tally.disagreements, [0; 0]);
}

#[test]
fn the_spirv_interpreter_agrees_with_vulkan() {
    // The backend fails on about a third of the shaders.
    agrees_with_vulkan("Vulkan", Quota { programs: 20, within_seeds: 70 }, |seed| input(seed, SHADERS));
}

#[test]
fn the_spirv_interpreter_agrees_with_vulkan_on_waves() {
    // Up to half are skipped: the backend fails on some, and lavapipe splits the work-groups of others.
    agrees_with_vulkan("waves", Quota { programs: 15, within_seeds: 40 }, wave_shader);
}

#[test]
fn the_spirv_interpreter_agrees_with_vulkan_on_typed_buffers() {
    // LLVM 22 fails on most formats, so each shader has one access.
    agrees_with_vulkan("typed buffers", Quota { programs: 12, within_seeds: 200 }, |seed| {
        let mut input = with_images(seed, SHADERS, "typed-buffers");
        input.steps.truncate(1);
        input
    });
}
