//! Running SPIR-V on PoCL and lavapipe. Where one is missing, its tests say so and pass, unless
//! `KERNELSMITH_REQUIRE_DEVICES` is set.

mod support;

use kernelsmith_harness::{Confirmation, Device, Isolation};
use kernelsmith_model::{Level, Verdict};
use support::{WORKER, case, runner, with_artefacts};

fn device(probe: fn(&mut Device) -> Result<String, String>) -> Option<Device> {
    let mut device = Device::with_executable(WORKER, "");
    let Err(reason) = probe(&mut device) else {
        return Some(device);
    };
    assert!(std::env::var_os("KERNELSMITH_REQUIRE_DEVICES").is_none(), "{reason}");
    eprintln!("skipped: {reason}");
    None
}

fn compiled(name: &str) -> Vec<u8> {
    let outcome = runner(Isolation::Fresh).run(&with_artefacts(case(name))).unwrap();
    outcome.output(Level::O0).unwrap().code.clone().unwrap()
}

#[test]
fn opencl_runs_a_kernel_and_survives_one_that_it_cannot() {
    let Some(mut device) = device(Device::opencl) else {
        return;
    };
    let code = compiled("clean-scope-workgroup.ll");
    let missing = "kernel=other args=buffer:0x05000000".parse().unwrap();
    let error = device.run(&code, &missing).unwrap_err();
    assert!(error.contains("clCreateKernel"), "{error}");

    let launch = "kernel=k global=4,1,1 local=4,1,1 args=buffer:0x05000000".parse().unwrap();
    assert_eq!(device.run(&code, &launch).unwrap().buffers, [[9, 0, 0, 0]]);
}

#[test]
fn vulkan_runs_a_shader() {
    let Some(mut device) = device(Device::vulkan) else {
        return;
    };
    let (input, output) = ("0100000002000000".repeat(4), "00".repeat(32));
    let launch = format!("kernel=main global=8,1,1 local=8,1,1 args=0.0=buffer:0x{input},0.1=buffer:0x{output}");
    let run = device.run(&compiled("clean-vulkan-compute.ll"), &launch.parse().unwrap());
    // One turn of the loop gives 1 ^ 2, and a second gives 3 * 5.
    assert_eq!(run.unwrap().buffers[1], [3, 0, 0, 0, 15, 0, 0, 0].repeat(4));
}

#[test]
fn opencl_confirms_wrong_code() {
    let Some(mut device) = device(Device::opencl) else {
        return;
    };
    let mut runner = runner(Isolation::Fresh);
    for name in ["wrong-i24-wrap.ll", "wrong-sitofp-i1.ll"] {
        let outcome = runner.run(&with_artefacts(case(name))).unwrap();
        assert_eq!(outcome.verdict(), Verdict::WrongCode, "{name}");
        let confirmation = device.confirm(&outcome, outcome.failure().unwrap());
        assert!(matches!(confirmation, Confirmation::Confirmed { .. }), "{name}: {confirmation}");
    }
}

#[test]
fn a_device_that_does_not_exist_is_named_as_the_reason() {
    let mut device = Device::with_executable(WORKER, "no device is called this");
    assert!(device.opencl().unwrap_err().contains("OpenCL"));
    assert!(device.vulkan().unwrap_err().contains("Vulkan"));
}
