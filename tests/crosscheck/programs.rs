//! What the generator promises of its programs, as the reference interpreter and the optimizer see them.

use inkwell::context::Context;
use kernelsmith::program::decode;
use kernelsmith_generator::{Config, Input};
use kernelsmith_harness::{Isolation, Runner};
use kernelsmith_interpreter::Reference;
use kernelsmith_model::{Depth, Level, Levels, Request};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::runner;
use crate::tally::{Observation, Quota, skipped, tally};

fn seeded(seed: u64) -> Input {
    Input::from_seed(seed, &Config::default())
}

/// By turns: noise, noise cut into short records, and a seed's input with many bytes changed.
fn noise(number: u64) -> Vec<u8> {
    let mut rng = ChaCha8Rng::seed_from_u64(number);
    let length = rng.random_range(0..800);
    match number % 3 {
        0 => (0..4 * length).map(|_| rng.random()).collect(),
        1 => (0..length).map(|_| if rng.random_ratio(1, 24) { 0xFF } else { rng.random() }).collect(),
        _ => seeded(number)
            .to_bytes()
            .into_iter()
            .map(|byte| if rng.random_ratio(1, 12) { rng.random() } else { byte })
            .collect(),
    }
}

fn soundness(bytes: &[u8]) -> Observation {
    let context = Context::create();
    let case = decode(bytes, &Default::default())(&context);
    let reference = Reference::run(&case.module, &case.launches);
    match (reference.fault(), reference.runs()) {
        (Some(fault), _) => Observation::Disagrees(fault.to_string()),
        (None, []) => skipped(reference.skips()[0].reason.to_string()),
        _ => Observation::Agrees,
    }
}

#[test]
fn seeds_have_no_undefined_behaviour_or_race() {
    let tally =
        tally("seeds", Quota { programs: 1500, within_seeds: 1600 }, |seed| soundness(&seeded(seed).to_bytes()));
    assert_eq!(tally.disagreements, [0; 0]);
}

#[test]
fn bytes_have_no_undefined_behaviour_or_race() {
    let tally = tally("bytes", Quota { programs: 1500, within_seeds: 1650 }, |number| soundness(&noise(number)));
    assert_eq!(tally.disagreements, [0; 0]);
}

#[test]
fn mutants_have_no_undefined_behaviour_or_race() {
    let mutate = |parent: Input, number| parent.mutant(&seeded(number), number, &Config::default());
    let tally = tally("mutants", Quota { programs: 1500, within_seeds: 1650 }, |seed| {
        soundness(&(3 * seed..3 * seed + 3).fold(seeded(seed), mutate).to_bytes())
    });
    assert_eq!(tally.disagreements, [0; 0]);
}

/// An instruction is indented once. The cases of a `switch` are indented twice, and its closing bracket once.
fn count_instructions(text: &str) -> f64 {
    let indented = text.lines().filter_map(|line| line.strip_prefix("  "));
    indented.filter(|line| !line.starts_with([' ', ']'])).count() as f64
}

/// The share of a seed's instructions that the O2 passes leave.
fn share_left_by_o2(runner: &mut Runner, seed: u64) -> Result<f64, &'static str> {
    let request = Request::generated(seeded(seed).to_bytes());
    let request = Request { levels: Levels::Only(Level::O2), depth: Depth::Compile, artefacts: true, ..request };
    let outcome = runner.run(&request).unwrap();
    let before = &outcome.original.as_ref().ok_or("no IR was built")?.ir;
    if before.contains("volatile") || before.contains("optnone") {
        return Err("the program holds the optimizer back");
    }
    let after = outcome.output(Level::O2).and_then(|output| output.optimized.as_deref());
    Ok(count_instructions(after.ok_or("the passes fail")?) / count_instructions(before))
}

#[test]
fn most_instructions_survive_o2() {
    let (mut runner, mut shares) = (runner(Isolation::Persistent { coverage: false }), Vec::new());
    tally("survive", Quota { programs: 190, within_seeds: 270 }, |seed| match share_left_by_o2(&mut runner, seed) {
        Ok(share) => {
            shares.push(share);
            Observation::Agrees
        }
        Err(reason) => skipped(reason),
    });
    shares.sort_by(f64::total_cmp);
    let median = shares[shares.len() / 2];
    println!("{} programs keep {median:.2} of their instructions at the median", shares.len());
    assert!(median >= 0.5);
}
