//! Holds the harness and the interpreters to independent implementations.
//!
//! `KERNELSMITH_PROGRAMS` sets how many programs each check takes, and `KERNELSMITH_FIRST_SEED`
//! where it starts. With `--nocapture` each prints what it counted.

mod devices;
mod native;
mod persistent;
mod planted;
mod programs;

use std::collections::BTreeMap;
use std::env;
use std::ops::Range;

use inkwell::context::Context;
use kernelsmith_generator::{Config, Input, Program};
use kernelsmith_harness::{Device, Engine, Runner};
use kernelsmith_interpreter::{Accuracy, Reference, Settings};
use regex::Regex;

const COMMAND: &str = env!("CARGO_BIN_EXE_kernelsmith");
const KERNELS: &str = "spirv64-unknown-unknown";
const SHADERS: &str = "spirv-unknown-vulkan1.3-compute";

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().expect("a number"))
}

fn runner(engine: Engine) -> Runner {
    Runner::with_executable(COMMAND, engine).unwrap()
}

fn input(seed: u64, triple: &str) -> Input {
    Input::from_seed(seed, &Config { triple: Some(triple.parse().unwrap()), ..Config::default() })
}

/// One run of each of the program's launches.
fn reference(input: &Input, accuracy: Accuracy) -> Reference {
    let context = Context::create();
    let case = kernelsmith::program::build(&input.to_bytes())(&context).unwrap();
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

/// What one seed showed.
enum Finding {
    Agrees,
    Disagrees(String),
    /// Nothing, for this reason.
    Skipped(String),
}

fn skipped(reason: impl ToString) -> Finding {
    Finding::Skipped(reason.to_string())
}

/// Checks a program. A disagreement is cut down to the steps that it needs, and is counted apart if
/// their kinds, joined by semicolons, match a pattern of `their_faults`.
fn explained(
    mut input: Input,
    their_faults: &[(&str, &str)],
    mut check: impl FnMut(&Input) -> Result<Finding, String>,
) -> Finding {
    let mut how = match check(&input) {
        Ok(Finding::Disagrees(how)) => how,
        other => return other.unwrap_or_else(skipped),
    };
    for index in (0..input.steps.len()).rev() {
        let mut smaller = input.clone();
        smaller.steps.remove(index);
        if let Ok(Finding::Disagrees(still)) = check(&smaller) {
            (input, how) = (smaller, still);
        }
    }
    let kinds = input.steps.iter().map(|step| step.kind().to_string()).collect::<Vec<_>>().join("; ");
    let is_met = |pattern: &str| Regex::new(pattern).unwrap().is_match(&kinds);
    if let Some((_, fault)) = their_faults.iter().find(|(pattern, _)| is_met(pattern)) {
        return skipped(format!("their fault: {fault}"));
    }
    let text = Program::new(&input).lower(&Context::create()).to_string();
    Finding::Disagrees(format!("{how}, from {kinds}\n{text}"))
}

#[derive(Default)]
struct Tally {
    agreements: u64,
    /// The seeds.
    disagreements: Vec<u64>,
}

/// Walks seeds until `programs` of them, or as many as the environment asks for, were compared.
fn tally(name: &str, programs: u64, mut check: impl FnMut(u64) -> Finding) -> Tally {
    /// Fewer comparisons than one in so many seeds mean that the check has stopped working.
    const MAX_SEEDS_PER_PROGRAM: u64 = 30;
    let programs = setting("KERNELSMITH_PROGRAMS").unwrap_or(programs);
    let first = setting("KERNELSMITH_FIRST_SEED").unwrap_or(0);
    let mut seeds: Range<u64> = first..first + programs * MAX_SEEDS_PER_PROGRAM;
    let (mut tally, mut skips) = (Tally::default(), BTreeMap::<String, Vec<u64>>::new());
    while tally.agreements + (tally.disagreements.len() as u64) < programs {
        let seed = seeds.next().unwrap_or_else(|| panic!("too many skips: {skips:#?}"));
        match check(seed) {
            Finding::Agrees => tally.agreements += 1,
            Finding::Skipped(reason) => skips.entry(reason).or_default().push(seed),
            Finding::Disagrees(how) => {
                println!("{name}: seed {seed}: {how}");
                tally.disagreements.push(seed);
            }
        }
    }
    println!("{name}: {} agree, {} disagree", tally.agreements, tally.disagreements.len());
    for (reason, seeds) in skips {
        println!("{name}: {:5} skipped, from seed {}: {reason}", seeds.len(), seeds[0]);
    }
    tally
}
