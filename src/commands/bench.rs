//! `kernelsmith bench`: the loop's speed beside that of LLVM alone and of simpler ways to fuzz.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{iter, thread};

use anyhow::{Result, ensure};
use clap::Args;
use kernelsmith_generator::{Config, Input};
use kernelsmith_harness::{Isolation, LlvmBuild, Runner, StockCommand, Tools};
use kernelsmith_model::{Depth, Level, Phase, Request, Times, Verdict};

use super::options::{CompilerOptions, ShapeOptions};
use super::status::Status;
use crate::program;

/// Seeds to try for each passing program, before concluding that too few of this shape pass.
const SEEDS_PER_PROGRAM: usize = 50;
/// The ways take turns this often, so that a change in the machine's load falls on all alike.
const PROGRAMS_PER_TURN: usize = 20;
/// These programs pass, so only a stalled machine reaches this.
const SCRIPT_TIME_LIMIT: Duration = Duration::from_secs(60);

/// One way to run programs through runners.
struct Way {
    name: &'static str,
    isolation: Isolation,
    depth: Depth,
    jobs: usize,
}

const LOOPS: [Way; 5] = [
    Way {
        name: "loop, no coverage or oracles",
        isolation: Isolation::Persistent { coverage: false },
        depth: Depth::Compile,
        jobs: 1,
    },
    Way { name: "loop, coverage and all oracles", isolation: Isolation::PERSISTENT, depth: Depth::Run, jobs: 1 },
    Way { name: "the same in two jobs", isolation: Isolation::PERSISTENT, depth: Depth::Run, jobs: 2 },
    Way { name: "a fork per program, no oracles", isolation: Isolation::Forking, depth: Depth::Compile, jobs: 1 },
    Way { name: "a cold fork per level, no oracles", isolation: Isolation::Fresh, depth: Depth::Compile, jobs: 1 },
];

// Positions in `LOOPS`.
const PLAIN: usize = 0;
const FULL: usize = 1;
const TWO_JOBS: usize = 2;
const FORKING: usize = 3;

#[derive(Args)]
pub struct Bench {
    /// Programs to time: the first seeds that pass, since a failure cuts a pipeline short
    #[arg(long, value_name = "N", default_value = "100")]
    count: NonZeroUsize,
    /// Times to run them in each way; every figure is the median
    #[arg(long, value_name = "N", default_value = "5")]
    rounds: NonZeroUsize,
    #[command(flatten)]
    shape: ShapeOptions,
    #[command(flatten)]
    compiler: CompilerOptions,
}

/// The seeds to time, and what they stand for.
struct Programs {
    shape: Config,
    seeds: Vec<u64>,
    instructions: Vec<usize>,
}

/// The time that one way took.
#[derive(Clone, Copy, Default)]
struct Spent {
    wall: Duration,
    /// From seed to input, which happens outside the worker.
    seeding: Duration,
    phases: Times,
}

/// One run over the programs in each way.
#[derive(Default)]
struct Round {
    loops: [Spent; LOOPS.len()],
    script: Duration,
}

impl Bench {
    pub fn run(self) -> Result<Status> {
        let build = self.compiler.surveyed_build()?;
        ensure!(build.is_in_process(), "--llc has no loop to measure; use --llvm");
        let tools = build.tools()?;
        let programs = Programs::choose(&build, self.shape.shape(&build.dialect)?, self.count.get())?;
        let start = |way: &Way| -> io::Result<Vec<Runner>> {
            (0..way.jobs).map(|_| Runner::new(&build, way.isolation).map(Runner::unaudited)).collect()
        };
        let mut runners = LOOPS.iter().map(start).collect::<io::Result<Vec<_>>>()?;

        let mut rounds = Vec::new();
        for number in 1..=self.rounds.get() {
            eprintln!("round {number} of {}", self.rounds);
            let mut round = Round::default();
            for seeds in programs.seeds.chunks(PROGRAMS_PER_TURN) {
                for ((spent, runners), way) in round.loops.iter_mut().zip(&mut runners).zip(LOOPS) {
                    programs.through_all(seeds, runners, way.depth, spent)?;
                }
                round.script += programs.through_script(seeds, &tools)?;
            }
            rounds.push(round);
        }
        print(&programs, &rounds)?;
        Ok(Status::NoBug)
    }
}

impl Programs {
    fn choose(build: &LlvmBuild, shape: Config, count: usize) -> Result<Self> {
        let mut runner = Runner::new(build, Isolation::PERSISTENT)?;
        runner.abilities().notices.iter().for_each(|notice| eprintln!("kernelsmith: {notice}"));
        let (mut seeds, mut instructions) = (Vec::new(), Vec::new());
        for seed in 0.. {
            let outcome = runner.run(&Request::generated(Input::from_seed(seed, &shape).to_bytes()))?;
            if outcome.verdict() == Verdict::Ok {
                seeds.push(seed);
                instructions.push(outcome.instructions);
            }
            if seeds.len() == count {
                break;
            }
            let worth_trying = (seed as usize) < count.saturating_mul(SEEDS_PER_PROGRAM);
            ensure!(worth_trying, "only {} of {seed} programs of this shape pass; try a smaller --size", seeds.len());
        }
        instructions.sort_unstable();
        Ok(Self { shape, seeds, instructions })
    }

    /// The runners share one queue, as a campaign's jobs do. It holds `seeds` once for each of them.
    fn through_all(&self, seeds: &[u64], runners: &mut [Runner], depth: Depth, spent: &mut Spent) -> io::Result<()> {
        let jobs = runners.len() as u32;
        let queue = Mutex::new(seeds.repeat(runners.len()).into_iter());
        let through = |runner| self.through(iter::from_fn(|| queue.lock().unwrap().next()), runner, depth);
        let each = thread::scope(|scope| {
            let threads: Vec<_> = runners.iter_mut().map(|runner| scope.spawn(move || through(runner))).collect();
            threads.into_iter().map(|it| it.join().expect("a job panicked")).collect::<io::Result<Vec<_>>>()
        })?;
        spent.wall += each.iter().map(|it| it.wall).max().unwrap_or_default() / jobs;
        spent.seeding += each[0].seeding;
        spent.phases += each[0].phases;
        Ok(())
    }

    fn through(&self, seeds: impl Iterator<Item = u64>, runner: &mut Runner, depth: Depth) -> io::Result<Spent> {
        let mut spent = Spent::default();
        for seed in seeds {
            let start = Instant::now();
            let bytes = Input::from_seed(seed, &self.shape).to_bytes();
            spent.seeding += start.elapsed();
            spent.phases += runner.run(&Request { depth, ..Request::generated(bytes) })?.times;
            spent.wall += start.elapsed();
        }
        Ok(spent)
    }

    /// The script is handed its files for free.
    fn through_script(&self, seeds: &[u64], tools: &Tools) -> io::Result<Duration> {
        let mut spent = Duration::ZERO;
        for &seed in seeds {
            let reproducer = program::reproducer(&Input::from_seed(seed, &self.shape), &self.shape.dialect);
            let start = Instant::now();
            for level in Level::ALL {
                StockCommand::new(&reproducer, level).run(tools, SCRIPT_TIME_LIMIT)?;
            }
            spent += start.elapsed();
        }
        Ok(spent)
    }
}

impl Round {
    /// What LLVM itself needs for modules that are already built.
    fn bare(&self) -> Duration {
        let is_llvm = |phase: &Phase| *phase == Phase::Setup || phase.stage().is_some();
        Phase::ALL.iter().copied().filter(is_llvm).map(|phase| self.loops[PLAIN].phases[phase]).sum()
    }
}

/// One of a round's times.
type Time<'a> = &'a dyn Fn(&Round) -> Duration;

fn print(programs: &Programs, rounds: &[Round]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let Programs { seeds, instructions, .. } = programs;
    let (count, tried, size) = (seeds.len(), seeds[seeds.len() - 1] + 1, instructions[seeds.len() / 2]);
    writeln!(out, "{count} passing programs of the first {tried} seeds, {size} instructions at the median\n")?;

    // A ratio is taken within each round, and then its median.
    let ratio = |time: Time, to: Time| {
        let mut ratios: Vec<f64> = rounds.iter().map(|round| time(round).div_duration_f64(to(round))).collect();
        ratios.sort_by(f64::total_cmp);
        ratios[ratios.len() / 2]
    };
    let seconds_each = |time: Time| ratio(time, &|_| Duration::from_secs(count as u64));
    let wall = |way: usize| move |round: &Round| round.loops[way].wall;

    writeln!(out, "{:36}{:>12}{:>14}", "", "programs/s", "of bare LLVM")?;
    let mut print_rate = |name: &str, time: Time| {
        writeln!(out, "{name:36}{:12.1}{:13.1}%", 1.0 / seconds_each(time), 100.0 * ratio(&Round::bare, time))
    };
    print_rate("bare LLVM", &Round::bare)?;
    for (index, way) in LOOPS.iter().enumerate() {
        print_rate(way.name, &wall(index))?;
    }
    print_rate("opt, llc and spirv-val", &|round| round.script)?;

    writeln!(out, "\n{:36}{:>12}{:>14}", "with coverage and all oracles", "ms/program", "of bare LLVM")?;
    let mut print_stage = |name: &str, time: Time| {
        writeln!(out, "{name:36}{:12.3}{:13.1}%", 1e3 * seconds_each(time), 100.0 * ratio(time, &Round::bare))
    };
    print_stage("seed to input", &|round| round.loops[FULL].seeding)?;
    for &phase in Phase::ALL {
        print_stage(&phase.to_string(), &|round| round.loops[FULL].phases[phase])?;
    }

    let making = ratio(&|round| round.loops[PLAIN].seeding + round.loops[PLAIN].phases[Phase::Build], &Round::bare);
    writeln!(out, "\nwith no oracles, generating and lowering take {:.1}% of bare LLVM's time", 100.0 * making)?;
    writeln!(out, "with no oracles, the loop is {:.2}x a fork per program", ratio(&wall(FORKING), &wall(PLAIN)))?;
    writeln!(out, "with all oracles, it is {:.1}x the script", ratio(&|round| round.script, &wall(FULL)))?;
    writeln!(out, "two jobs are {:.2}x one", ratio(&wall(FULL), &wall(TWO_JOBS)))
}
