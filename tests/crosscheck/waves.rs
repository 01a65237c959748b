//! The SPIR-V interpreter's wave operations against lavapipe's.
//!
//! The interpreter takes a work-group for one full sub-group, and a device need not. So a small shader measures the
//! device's sub-groups, and a wave operation is excused only where that shows a difference which bears on it.

use std::collections::HashMap;

use kernelsmith_generator::{Config, Input};
use kernelsmith_harness::{Device, Isolation, Runner};
use kernelsmith_interpreter::Accuracy;
use kernelsmith_model::Launch;
use kernelsmith_model::{IrFile, Level, Request};

use crate::tally::Excuse;
use crate::{SHADERS, reference, runner};

const PROBE: &str = include_str!("sub_groups.ll");

const SPLIT_WORK_GROUP: Excuse =
    Excuse { steps: r"wave\.", reason: "the device splits a work-group of this shape into several sub-groups" };
const OTHER_SIZE: Excuse =
    Excuse { steps: r"wave\.get\.lane\.count", reason: "the device's sub-groups have more lanes than the work-group" };

/// A seed's shader for several invocations, cut down to its wave operations.
pub fn wave_shader(seed: u64) -> Input {
    let enable = ["waves", "work-groups"].map(|feature| feature.parse().unwrap()).into();
    let mut input =
        Input::from_seed(seed, &Config { triple: Some(SHADERS.parse().unwrap()), enable, ..Config::default() });
    input.steps.retain(|step| step.kind().op.name().starts_with("llvm.spv.wave."));
    input
}

/// How a device's sub-groups differ from the interpreter's, for each shape of work-group that was asked about.
pub struct SubGroups {
    runner: Runner,
    excuses: HashMap<[u32; 3], Vec<Excuse>>,
}

impl SubGroups {
    pub fn new() -> Self {
        Self { runner: runner(Isolation::Fresh), excuses: HashMap::new() }
    }

    /// The excuses that the shape of this program's work-groups gives its wave operations.
    pub fn excuses(&mut self, device: &mut Device, input: &Input) -> &[Excuse] {
        let reference = reference(input, Accuracy::Ieee);
        let Some(run) = reference.runs().first() else { return &[] };
        let shape = run.launch().local;
        self.excuses.entry(shape).or_insert_with(|| measure(&mut self.runner, device, shape))
    }
}

fn measure(runner: &mut Runner, device: &mut Device, [x, y, z]: [u32; 3]) -> Vec<Excuse> {
    let (shape, invocations) = (format!("{x},{y},{z}"), x * y * z);
    let request = Request {
        artefacts: true,
        ..Request::ir(IrFile::new("sub_groups.ll", PROBE.replace("X,Y,Z", &shape).as_bytes()).unwrap())
    };
    let outcome = runner.run(&request).unwrap();
    let code = outcome.output(Level::O0).and_then(|output| output.code.as_ref()).expect("the probe compiles");
    let zeros = "00".repeat(invocations as usize * size_of::<[u32; 2]>());
    let launch = format!("kernel=main global={shape} local={shape} args=0.0=buffer:0x{zeros}");
    let written = device.run(code, &launch.parse::<Launch>().unwrap()).unwrap().buffers.remove(0);
    let [members, size] = [0, 1].map(|index| u32::from_le_bytes(written.as_chunks().0[index]));
    println!("Vulkan: in a work-group of {shape}, the first sub-group has {members} invocations and {size} lanes");
    assert!((1..=invocations.min(size)).contains(&members), "the probe's answer makes no sense");

    let differences = [(size != invocations, OTHER_SIZE), (members != invocations, SPLIT_WORK_GROUP)];
    differences.into_iter().filter_map(|(differs, excuse)| differs.then_some(excuse)).collect()
}
