//! The input format, and what seeds promise.

mod support;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kernelsmith_generator::{Config, Feature, Input, OpId, Operation, Program, Triple, Wanted};
use kernelsmith_model::Dialect;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use support::{hostile_bytes, instructions, mutate, newest_dialect, programs, seeded, verified_text};

#[test]
fn canonical_bytes_decode_to_the_same_input() {
    for number in 0..programs(2000) {
        for input in [seeded(number), Input::from_bytes(&hostile_bytes(number))] {
            assert_eq!(Input::from_bytes(&input.to_bytes()), input, "input {number}");
        }
    }
}

#[test]
fn one_changed_byte_leaves_most_instructions_alone() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut kept: Vec<f64> = (0..programs(1000))
        .map(|seed| {
            let mut bytes = seeded(seed).to_bytes();
            let before = instructions(&verified_text(&Input::from_bytes(&bytes), "original"));
            mutate(&mut bytes, &mut rng);
            let mut after = HashMap::<String, usize>::new();
            for line in instructions(&verified_text(&Input::from_bytes(&bytes), "mutant")) {
                *after.entry(line).or_default() += 1;
            }
            let same = before
                .iter()
                .filter(|&line| after.get_mut(line).filter(|count| **count > 0).map(|count| *count -= 1).is_some());
            same.count() as f64 / before.len() as f64
        })
        .collect();
    kept.sort_by(f64::total_cmp);
    let median = kept[kept.len() / 2];
    println!("share of instructions kept: median {median:.3}, first decile {:.3}", kept[kept.len() / 10]);
    assert!(median >= 0.8);
}

#[test]
fn seeds_generate_every_operation() {
    let mut missing: BTreeSet<OpId> = OpId::all().filter(|op| !op.is_follower()).collect();
    let dialect = Arc::new(newest_dialect());
    for seed in 0..200_000 {
        // Once the common rows are in, ask for what is left, as a user would.
        let enable = missing.first().filter(|_| seed > 3000).map(|op| op.feature()).into_iter().collect();
        for step in Input::from_seed(seed, &Config { enable, dialect: dialect.clone(), ..Config::default() }).steps {
            missing.remove(&step.kind().op);
        }
        if missing.is_empty() {
            return;
        }
    }
    panic!("never generated: {:?}", missing.iter().map(|op| op.name()).collect::<Vec<_>>());
}

#[test]
fn a_disabled_feature_is_gone_from_seeds_and_from_bytes() {
    for (feature, number) in Feature::all().flat_map(|feature| (0..10).map(move |number| (feature, number))) {
        let config = Config { enable: Feature::all().collect(), disable: vec![feature], ..Config::default() };
        let mut bytes = Input::from_bytes(&hostile_bytes(number));
        bytes.restrict(&config);
        for input in [Input::from_seed(number, &config), bytes] {
            assert!(!input.features().contains(&feature), "{feature} in input {number}");
        }
    }
}

#[test]
fn disabling_a_type_removes_it_from_the_module() {
    for (feature, word) in [("half", " half"), ("double", " double"), ("bfloat", " bfloat")] {
        let config = Config { disable: vec![feature.parse().unwrap()], ..Config::default() };
        for seed in 0..300 {
            assert!(
                !verified_text(&Input::from_seed(seed, &config), feature).contains(word),
                "{feature} in seed {seed}"
            );
        }
    }
}

#[test]
fn unknown_names_are_refused_by_name() {
    assert!("flaot".parse::<Feature>().unwrap_err().to_string().contains("\"flaot\""));
    assert!("x86_64".parse::<Triple>().unwrap_err().to_string().contains("spirv64"));
}

#[test]
fn constant_memory_holds_only_pointers_to_constants() {
    let load: OpId = "load/constant".parse().unwrap();
    let Input { options, steps } = Input::from_bytes(&[0xFF, 0]);
    let step = steps[0].with_op(load, &options).unwrap();
    let text = verified_text(&Input { steps: step.neighbours(&options), options }, "loads of constants");
    let pointer_loads: Vec<&str> = text.lines().filter(|line| line.contains("= load ptr")).collect();
    assert!(!pointer_loads.is_empty());
    assert!(pointer_loads.iter().all(|line| line.contains("= load ptr addrspace(2),")), "{pointer_loads:#?}");
}

#[test]
fn an_extension_needs_its_version_of_spirv() {
    let extension: Feature = "SPV_KHR_float_controls2".parse().unwrap();
    for (triple, allowed) in [("spirv64v1.1", false), ("spirv64v1.2", true)] {
        let config = Config { enable: vec![extension], triple: triple.parse().ok(), ..Config::default() };
        assert_eq!(Input::from_seed(0, &config).features().contains(&extension), allowed, "{triple}");
    }
}

#[test]
fn a_newer_operation_is_only_for_a_build_that_has_it() {
    let enable = vec!["newer-waves".parse().unwrap()];
    let configs = [Dialect::default(), newest_dialect()].map(|dialect| Config {
        enable: enable.clone(),
        dialect: dialect.into(),
        ..Config::default()
    });
    let has_newer = |input: &Input| input.steps.iter().any(|step| step.kind().op.name_as_gain().is_some());
    let [older, newer] = configs.map(|config| Input::from_seed(1, &config));
    assert_eq!([has_newer(&older), has_newer(&newer)], [false, true]);
    assert_eq!(Program::new(&newer).names(), Program::new(&older).names());
}

#[test]
fn asking_for_a_feature_is_asking_for_a_target_that_has_it() {
    for (feature, ending) in [("pixel", "-pixel"), ("vertex-stage", "-vertex"), ("hip-memory", "-amd-amdhsa")] {
        let config = Config { enable: vec![feature.parse().unwrap()], ..Config::default() };
        for seed in 0..50 {
            let triple = Program::new(&Input::from_seed(seed, &config)).triple().to_string();
            assert!(triple.ends_with(ending), "{feature} gave {triple}");
        }
    }
}

#[test]
fn a_third_of_the_seeds_are_shaders_and_few_have_32_bit_pointers() {
    let triples: Vec<String> = (0..2000).map(|seed| Program::new(&seeded(seed)).triple().to_string()).collect();
    let count = |part: &str| triples.iter().filter(|triple| triple.contains(part)).count();
    assert!((600..730).contains(&count("vulkan")), "{}", count("vulkan"));
    assert!((1..100).contains(&count("spirv32")), "{}", count("spirv32"));
    assert!(Triple::families().all(|family| count(&family.to_string()) > 0));
}

fn wanting(names: &[&str]) -> Config {
    let operation = |name: &&str| match name.parse() {
        Ok(Wanted::Operation(operation)) => operation,
        other => panic!("{name} is {other:?}"),
    };
    Config { operations: names.iter().map(operation).collect(), ..Config::default() }
}

/// Whether each wanted operation is still there once the input has been stored.
fn has_wanted(input: &Input, config: &Config) -> Vec<bool> {
    let steps = Input::from_bytes(&input.to_bytes()).steps;
    config.operations.iter().map(|operation| steps.iter().any(|step| operation.has(step.kind().op))).collect()
}

#[test]
fn any_operation_that_is_asked_for_is_in_seeds_and_in_mutants_of_any_parent() {
    let dialect = Arc::new(newest_dialect());
    let mut missing = Vec::new();
    for (row, number) in Operation::all_rows().filter(|row| row.name().parse::<Feature>().is_err()).zip(0..) {
        let config = Config { size: 4, dialect: dialect.clone(), ..wanting(&[row.name()]) };
        let parent = Input::from_seed(number, &Config { size: 4, ..Config::default() });
        for input in [Input::from_seed(number, &config), parent.mutant(&parent, number, &config)] {
            missing.extend((has_wanted(&input, &config) != [true]).then(|| row.name()));
        }
    }
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn operations_that_share_no_target_take_turns() {
    let config = wanting(&["cl.atom_min", "llvm.spv.group.memory.barrier.with.group.sync"]);
    let seen: BTreeSet<_> = (0..20).map(|seed| has_wanted(&Input::from_seed(seed, &config), &config)).collect();
    assert_eq!(seen, [vec![true, false], vec![false, true]].into());
}
