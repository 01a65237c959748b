//! How kernelsmith's own time and memory grow from the default size to ten times that, on the same seeds.
//!
//!     cargo bench --features benches --bench growth

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use inkwell::context::Context;
use kernelsmith_generator::{Config, DEFAULT_SIZE, Input};
use kernelsmith_harness::{Isolation, LlvmBuild, Runner};
use kernelsmith_interpreter::Reference;
use kernelsmith_model::{Level, Request, SkipReason, Verdict};
use peak_alloc::PeakAlloc;

/// Counts Rust's heap, which is ours, and not that of LLVM.
#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const SIZES: [usize; 2] = [DEFAULT_SIZE, 10 * DEFAULT_SIZE];
const PROGRAMS: usize = 60;
const ROUNDS: usize = 5;
const FIGURES: [&str; 6] =
    ["seed to program, ms", "lowering, ms", "running the IR, ms", "running the SPIR-V, ms", "all, ms", "peak heap, KB"];

/// A program that passes, since a failure leaves less to do, with its SPIR-V at each level.
struct Sample {
    seed: u64,
    shape: Config,
    instructions: usize,
    code: Vec<Vec<u32>>,
}

fn main() -> Result<()> {
    kernelsmith_harness::serve_if_worker(kernelsmith::program::blueprint);
    let mut runner = Runner::new(&LlvmBuild::linked(), Isolation::Persistent { coverage: false })?;
    let mut samples = SIZES.map(|_| Vec::new());
    for seed in 0.. {
        if let Some(small) = Sample::take(&mut runner, seed, SIZES[0])?
            && let Some(large) = Sample::take(&mut runner, seed, SIZES[1])?
        {
            samples[0].push(small);
            samples[1].push(large);
        }
        if samples[0].len() == PROGRAMS {
            break;
        }
    }

    let rounds: Vec<_> = (0..ROUNDS).map(|_| samples.each_ref().map(|samples| mean_figures(samples))).collect();
    println!("{:26}{:>10}{:>10}{:>8}", "mean of a program, at size", SIZES[0], SIZES[1], "ratio");
    let print =
        |name: &str, [small, large]: [f64; 2]| println!("{name:26}{small:10.2}{large:10.2}{:8.1}", large / small);
    print("instructions", samples.each_ref().map(|it| mean(it.iter().map(|sample| sample.instructions as f64))));
    for (figure, name) in FIGURES.into_iter().enumerate() {
        print(name, [0, 1].map(|size| median(rounds.iter().map(|round| round[size][figure]).collect())));
    }
    Ok(())
}

impl Sample {
    fn take(runner: &mut Runner, seed: u64, size: usize) -> Result<Option<Self>> {
        let shape = Config { size, ..Config::default() };
        let request = Request::generated(Input::from_seed(seed, &shape).to_bytes());
        let outcome = runner.run(&Request { artefacts: true, ..request })?;
        let words = |level| {
            let output = outcome
                .output(level)
                .filter(|output| output.skip.iter().all(|skip| skip.reason != SkipReason::NotValidated))?;
            Some(output.code.as_ref()?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
        };
        let code: Option<_> = Level::ALL.into_iter().map(words).collect();
        let passing = code.filter(|_| outcome.verdict() == Verdict::Ok);
        Ok(passing.map(|code| Self { seed, shape, instructions: outcome.instructions, code }))
    }

    /// Does our part of one test, as the harness would.
    fn figures(&self) -> [f64; FIGURES.len()] {
        let (contexts, mut clock) = (Level::ALL.map(|_| Context::create()), Instant::now());
        let mut lap = || 1e3 * std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64();
        HEAP.reset_peak_usage();
        let heap_before = HEAP.current_usage();

        let blueprint =
            kernelsmith::program::decode(&Input::from_seed(self.seed, &self.shape).to_bytes(), &Default::default());
        let generating = lap();
        let cases = contexts.each_ref().map(&blueprint);
        let lowering = lap();
        let reference = Reference::run_with(&cases[0].module, &cases[0].launches, Default::default());
        let running = lap();
        self.code.iter().for_each(|code| drop(black_box(reference.compare_spirv(code))));
        let comparing = lap();

        let heap = (HEAP.peak_usage() - heap_before) as f64 / 1e3;
        [generating, lowering, running, comparing, generating + lowering + running + comparing, heap]
    }
}

fn mean_figures(samples: &[Sample]) -> [f64; FIGURES.len()] {
    let all: Vec<_> = samples.iter().map(Sample::figures).collect();
    std::array::from_fn(|figure| mean(all.iter().map(|it| it[figure])))
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
