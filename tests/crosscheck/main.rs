//! Holds the harness and the interpreter to independent implementations.
//!
//! `KERNELSMITH_PROGRAMS` sets how many programs each check compares, and `KERNELSMITH_FIRST_SEED`
//! where it starts. With `--nocapture` each prints what it counted.

mod devices;
mod edits;
mod native;
mod persistent;
mod planted;
mod programs;
mod rewrites;
mod source;
mod tally;
mod waves;

use std::env;

use inkwell::context::Context;
use kernelsmith_generator::{Config, Input};
use kernelsmith_harness::{Device, Isolation, LlvmBuild, Runner};
use kernelsmith_interpreter::{Accuracy, Reference, Settings};

const COMMAND: &str = env!("CARGO_BIN_EXE_kernelsmith");
const KERNELS: &str = "spirv64-unknown-unknown";
const SHADERS: &str = "spirv-unknown-vulkan1.3-compute";

fn runner(isolation: Isolation) -> Runner {
    Runner::with_executable(COMMAND, &LlvmBuild::linked(), isolation).unwrap()
}

fn input(seed: u64, triple: &str) -> Input {
    Input::from_seed(seed, &Config { triple: Some(triple.parse().unwrap()), ..Config::default() })
}

/// One run of each of the program's launches.
fn reference(input: &Input, accuracy: Accuracy) -> Reference {
    let context = Context::create();
    let case = kernelsmith::program::decode(&input.to_bytes(), &Default::default())(&context);
    Reference::run_with(&case.module, &case.launches, Settings { inputs: 1, accuracy, ..Settings::default() })
}

/// The device that `probe` finds. Without one the test says so and passes, unless
/// `KERNELSMITH_REQUIRE_DEVICES` is set.
fn device(probe: fn(&mut Device) -> Result<String, String>) -> Option<Device> {
    let mut device = Device::with_executable(COMMAND, "");
    let Err(reason) = probe(&mut device) else {
        return Some(device);
    };
    assert!(env::var_os("KERNELSMITH_REQUIRE_DEVICES").is_none(), "{reason}");
    eprintln!("skipped: {reason}");
    None
}
