//! The interpreter models every row of the generator's tables.

use inkwell::context::Context;
use kernelsmith_generator::{Config, Input, OpId, Program};
use kernelsmith_interpreter::{Reference, Settings};
use kernelsmith_model::{Dialect, Skip};

/// These targets between them allow every row.
const TRIPLES: [&str; 6] =
    ["spirv64v1.6", "spirv1.6-unknown-vulkan1.3-compute", "vertex", "pixel", "amdhsa", "spirv64-intel"];

/// A row such as a narrowing conversion fits only some steps' types, so several seeds' steps are tried.
const SEEDS_PER_ROW: u64 = 16;

/// A program that has the row once for each class of type that it takes, unless the target rules it out.
fn program_of(op: OpId, triple: &str) -> Option<Program> {
    // Some rows are only for a launch of one work-item.
    let disable = vec!["work-groups".parse().unwrap()];
    let config = Config { triple: Some(triple.parse().unwrap()), disable, ..Config::default() };
    (0..SEEDS_PER_ROW).find_map(|seed| {
        let Input { options, steps } = Input::from_seed(seed, &config);
        let step = steps.iter().find_map(|step| step.with_op(op, &options))?;
        let steps = step.neighbours(&options).into_iter().chain([step]).collect();
        let gains = op.name_as_gain().map(String::from).into_iter().collect();
        Some(Program::in_dialect(&Input { options, steps }, &Dialect { gains, ..Dialect::default() }))
    })
}

fn first_skip(program: &Program) -> Option<Skip> {
    let settings = Settings { inputs: 1, ..Settings::default() };
    let reference = Reference::run_with(&program.lower(&Context::create()), program.launches(), settings);
    assert!(reference.runs().len() + reference.skips().len() > 0, "nothing was launched");
    // Contents on which a program traps are left out.
    reference.skips().iter().find(|skip| skip.detail != "what follows a trap").cloned()
}

/// Any skip counts, since one for another reason could hide an `unsupported-ir` behind it.
#[test]
fn every_row_runs() {
    let mut problems = Vec::new();
    // A follower, such as the wait for a copy, runs in the program of the row that it completes.
    for op in OpId::all().filter(|op| !op.is_follower()) {
        let programs: Vec<Program> = TRIPLES.iter().filter_map(|triple| program_of(op, triple)).collect();
        match programs.iter().find_map(first_skip) {
            // The generator leaves out the rows that LLVM 21 lacks.
            _ if programs.is_empty() && cfg!(feature = "llvm21") => {}
            _ if programs.is_empty() => problems.push(format!("{op} fits no program")),
            Some(skip) => problems.push(format!("{op} is skipped: {skip}")),
            None => {}
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
