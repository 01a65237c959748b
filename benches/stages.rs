//! Times generation, lowering, each pipeline and the whole loop, on the same few programs.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use inkwell::context::Context;
use kernelsmith_generator::{Config, Input, Program};
use kernelsmith_harness::{Isolation, LlvmBuild, Runner};
use kernelsmith_model::{Depth, Level, Levels, Phase, Request, Verdict};

const PROGRAMS: usize = 16;
const SEEDS_TO_SEARCH: u64 = 1000;

fn input(seed: u64) -> Input {
    Input::from_seed(seed, &Config::default())
}

fn request(seed: u64) -> Request {
    Request::generated(input(seed).to_bytes())
}

fn stages(criterion: &mut Criterion) {
    let start = |coverage| {
        Runner::with_executable(
            env!("CARGO_BIN_EXE_kernelsmith"),
            &LlvmBuild::linked(),
            Isolation::Persistent { coverage },
        )
    };
    let (mut plain, mut full) = (start(false).unwrap(), start(true).unwrap());
    // A failure would cut a pipeline short.
    let passes = |seed: &u64| full.run(&request(*seed)).unwrap().verdict() == Verdict::Ok;
    let seeds: Vec<u64> = (0..SEEDS_TO_SEARCH).filter(passes).take(PROGRAMS).collect();
    let programs: Vec<Program> = seeds.iter().map(|&seed| Program::new(&input(seed))).collect();

    let mut group = criterion.benchmark_group("stages");
    group.throughput(Throughput::Elements(PROGRAMS as u64)).sample_size(20);
    group.bench_function("generation", |bencher| {
        bencher.iter(|| seeds.iter().map(|&seed| Program::new(&input(seed))).collect::<Vec<_>>())
    });
    group.bench_function("lowering", |bencher| {
        bencher.iter(|| programs.iter().for_each(|program| drop(black_box(program.lower(&Context::create())))))
    });
    for level in Level::ALL {
        // The worker's own clock, which leaves out all but LLVM's passes and code generation.
        let mut time = |&seed: &u64| -> Duration {
            let request = Request { levels: Levels::Only(level), depth: Depth::Compile, ..request(seed) };
            let times = plain.run(&request).unwrap().times;
            Phase::ALL.iter().copied().filter(|phase| phase.stage().is_some()).map(|phase| times[phase]).sum()
        };
        group.bench_function(format!("{level} pipeline"), |bencher| {
            bencher.iter_custom(|rounds| (0..rounds).flat_map(|_| &seeds).map(&mut time).sum())
        });
    }
    group.bench_function("whole loop", |bencher| {
        bencher.iter(|| seeds.iter().map(|&seed| full.run(&request(seed)).unwrap()).collect::<Vec<_>>())
    });
    group.finish();
}

criterion_group!(benches, stages);
criterion_main!(benches);
