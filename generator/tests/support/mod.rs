#![allow(dead_code)]

use std::sync::LazyLock;

use inkwell::context::Context;
use kernelsmith_generator::{Config, Input, OpId, Program};
use kernelsmith_model::Dialect;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// How many programs a test tries. `KERNELSMITH_PROGRAMS` raises it.
pub fn programs(default: u64) -> u64 {
    std::env::var("KERNELSMITH_PROGRAMS").map_or(default, |count| count.parse().unwrap())
}

/// The dialect of a build that has every newer operation.
pub fn newest_dialect() -> Dialect {
    Dialect { gains: OpId::all().filter_map(OpId::name_as_gain).map(String::from).collect(), ..Dialect::default() }
}

pub fn seeded(seed: u64) -> Input {
    Input::from_seed(seed, &Config::default())
}

/// The module's text, which must pass LLVM's verifier.
pub fn verified_text(input: &Input, label: &str) -> String {
    static DIALECT: LazyLock<Dialect> = LazyLock::new(newest_dialect);
    let context = Context::create();
    let module = Program::in_dialect(input, &DIALECT).lower(&context);
    let text = module.to_string();
    if let Err(error) = module.verify() {
        panic!("{label}: {}\n{text}", error.to_string());
    }
    text
}

/// Changes, inserts or deletes one byte.
pub fn mutate(bytes: &mut Vec<u8>, rng: &mut ChaCha8Rng) {
    let at = rng.random_range(0..bytes.len());
    match rng.random_range(0..3) {
        0 => bytes[at] = bytes[at].wrapping_add(rng.random_range(1..=255)),
        1 => bytes.insert(at, rng.random()),
        _ => _ = bytes.remove(at),
    }
}

/// By turns: noise, noise cut into short records, and a seed's input with many mutations.
pub fn hostile_bytes(number: u64) -> Vec<u8> {
    let mut rng = ChaCha8Rng::seed_from_u64(number);
    let length = rng.random_range(0..2000);
    match number % 3 {
        0 => (0..length).map(|_| rng.random()).collect(),
        1 => (0..length).map(|_| if rng.random_ratio(1, 24) { 0xFF } else { rng.random() }).collect(),
        _ => {
            let mut bytes = seeded(number).to_bytes();
            (0..rng.random_range(1..=bytes.len() / 4)).for_each(|_| mutate(&mut bytes, &mut rng));
            bytes
        }
    }
}

/// The instructions of a module's text, with the names of values and blocks left out.
pub fn instructions(text: &str) -> Vec<String> {
    let anonymous = |line: &str| {
        let mut parts = line.split('%');
        let first = parts.next().unwrap().to_owned();
        parts.fold(first, |line, part| line + "%" + part.trim_start_matches(|c: char| c.is_alphanumeric() || c == '.'))
    };
    let is_instruction =
        |line: &&str| line.starts_with("  ") && line[2..].starts_with(|c: char| c == '%' || c.is_alphabetic());
    text.lines().filter(is_instruction).map(anonymous).collect()
}
