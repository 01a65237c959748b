//! Any seed, any bytes and any edit of an input give a module that passes LLVM's verifier.

mod support;

use kernelsmith_generator::{Config, Feature, Input, MAX_INPUT_BYTES, MAX_SIZE, OpId, Triple};
use support::{hostile_bytes, newest_dialect, programs, seeded, verified_text};

#[test]
fn seeds_are_valid() {
    for seed in 0..programs(3000) {
        verified_text(&seeded(seed), &format!("seed {seed}"));
    }
}

#[test]
fn any_bytes_are_valid() {
    for number in 0..programs(3000) {
        verified_text(&Input::from_bytes(&hostile_bytes(number)), &format!("bytes {number}"));
    }
}

#[test]
fn mutants_are_valid_keep_to_their_shape_and_differ_from_their_parents() {
    let banned: Feature = "vector".parse().unwrap();
    let config = Config { disable: vec![banned], ..Config::default() };
    let (mut parent, mut changed, count) = (seeded(0), 0, programs(3000));
    for number in 0..count {
        let mutant = parent.mutant(&seeded(number), number, &config);
        verified_text(&mutant, &format!("mutant {number}"));
        assert_eq!(mutant, parent.mutant(&seeded(number), number, &config));
        assert!(!mutant.features().contains(&banned) && mutant.steps.len() <= 2 * config.size, "mutant {number}");
        changed += u64::from(mutant != parent);
        parent = mutant;
    }
    assert!(changed > count * 99 / 100);
}

#[test]
fn all_features_at_once_are_valid() {
    let triples: Vec<Triple> = Triple::families().chain("spirv32v1.0".parse()).collect();
    for (seed, &triple) in (0..450).zip(triples.iter().cycle()) {
        let (enable, dialect) = (Feature::all().collect(), newest_dialect().into());
        let config = Config { size: 80, enable, triple: Some(triple), dialect, ..Config::default() };
        verified_text(&Input::from_seed(seed, &config), &format!("seed {seed} on {triple}"));
    }
}

#[test]
fn every_operation_is_valid_on_every_class_of_type() {
    for triple in ["spirv64v1.6", "vulkan1.3", "pixel", "vertex", "amdhsa"] {
        let config =
            Config { triple: triple.parse().ok(), disable: vec!["work-groups".parse().unwrap()], ..Config::default() };
        for (op, seed) in OpId::all().zip(0..) {
            let Input { options, steps } = Input::from_seed(seed, &config);
            let Some(step) = steps.iter().find_map(|step| step.with_op(op, &options)) else { continue };
            let steps = step.neighbours(&options).into_iter().chain([step]).collect();
            verified_text(&Input { options, steps }, &format!("{op} on {triple}"));
        }
    }
}

#[test]
fn the_largest_programs_are_valid_and_fit_the_input_limit() {
    for seed in 0..4 {
        let input = Input::from_seed(seed, &Config { size: MAX_SIZE, ..Config::default() });
        assert!(input.to_bytes().len() < MAX_INPUT_BYTES);
        verified_text(&input, &format!("seed {seed}"));
    }
}

#[test]
fn simplifying_stays_valid_and_comes_to_an_end() {
    for seed in 0..100 {
        let mut input = seeded(seed);
        for simpler in input.simpler_types().iter().take(5) {
            verified_text(simpler, &format!("seed {seed} with a simpler type"));
        }
        for index in 0..input.steps.len() {
            let mut edits = 0;
            while let Some(step) = input.steps[index].simpler().pop() {
                input.steps[index] = step;
                edits += 1;
                assert!(edits < 1000, "seed {seed} step {index} keeps getting simpler");
            }
            verified_text(&input, &format!("seed {seed} with {index} simple steps"));
        }
    }
}
