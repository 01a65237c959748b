//! `kernelsmith bench`: the loop's speed beside that of LLVM alone and of simpler ways to fuzz.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use kernelsmith_generator::{Input, Shape};
use kernelsmith_harness::{Engine, Level, Oracles, Phase, Request, Runner, StockCommand, Times, Tools, Verdict};

use crate::Status;
use crate::options::ShapeOptions;
use crate::program::Listing;

/// Seeds to try for each passing program, before concluding that too few of this shape pass.
const SEEDS_PER_PROGRAM: usize = 50;
const SCRIPT_TIME_LIMIT: Duration = Duration::from_secs(60);

/// The ways through a runner: name, engine, oracles and jobs.
const LOOPS: [(&str, Engine, Oracles, usize); 4] = [
    ("loop, no coverage or oracles", Engine::Persistent { coverage: false }, Oracles::None, 1),
    ("loop, coverage and all oracles", Engine::Persistent { coverage: true }, Oracles::All, 1),
    ("the same in two jobs", Engine::Persistent { coverage: true }, Oracles::All, 2),
    ("a process per pipeline, no oracles", Engine::Fresh, Oracles::None, 1),
];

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
}

/// The seeds to time, and what they stand for.
struct Programs {
    shape: Shape,
    seeds: Vec<u64>,
    instructions: Vec<usize>,
}

/// One run over the programs, in seconds a program.
struct Round {
    wall: f64,
    /// From seed to input, which happens outside the worker.
    seeding: f64,
    phases: [f64; Phase::ALL.len()],
}

impl Bench {
    pub fn run(self) -> Result<Status> {
        let programs = Programs::choose(self.shape.shape()?, self.count.get())?;
        let tools = Tools::linked()?;
        let start = |(_, engine, _, jobs): &(_, Engine, _, usize)| -> io::Result<Vec<Runner>> {
            (0..*jobs).map(|_| Runner::new(engine.clone())).collect()
        };
        let mut runners = LOOPS.iter().map(start).collect::<io::Result<Vec<_>>>()?;

        // The ways take turns, so that a change in the machine's load falls on all alike.
        let (mut loops, mut script) = (LOOPS.map(|_| Vec::new()), Vec::new());
        for round in 1..=self.rounds.get() {
            eprintln!("round {round} of {}", self.rounds);
            for ((rounds, runners), (_, _, oracles, _)) in loops.iter_mut().zip(&mut runners).zip(LOOPS) {
                rounds.push(programs.through_all(runners, oracles)?);
            }
            script.push(programs.through_script(&tools)?);
        }
        print(&programs, &loops, median(script))?;
        Ok(Status::NoBug)
    }
}

impl Programs {
    fn choose(shape: Shape, count: usize) -> Result<Self> {
        let mut runner = Runner::new(Engine::Persistent { coverage: true })?;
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

    /// Each runner takes every program, all at the same time.
    fn through_all(&self, runners: &mut [Runner], oracles: Oracles) -> io::Result<Round> {
        let (start, jobs) = (Instant::now(), runners.len());
        let mut results = thread::scope(|scope| {
            let threads: Vec<_> = runners.iter_mut().map(|it| scope.spawn(move || self.through(it, oracles))).collect();
            threads.into_iter().map(|it| it.join().expect("a job panicked")).collect::<io::Result<Vec<_>>>()
        })?;
        let (seeding, times) = results.swap_remove(0);
        Ok(Round {
            wall: self.each(start.elapsed()) / jobs as f64,
            seeding: self.each(seeding),
            phases: Phase::ALL.map(|phase| self.each(times[phase])),
        })
    }

    fn through(&self, runner: &mut Runner, oracles: Oracles) -> io::Result<(Duration, Times)> {
        let (mut seeding, mut times) = (Duration::ZERO, Times::default());
        for &seed in &self.seeds {
            let start = Instant::now();
            let bytes = Input::from_seed(seed, &self.shape).to_bytes();
            seeding += start.elapsed();
            times += runner.run(&Request { oracles, ..Request::generated(bytes) })?.times;
        }
        Ok((seeding, times))
    }

    /// The script is handed its files for free.
    fn through_script(&self, tools: &Tools) -> io::Result<f64> {
        let mut spent = Duration::ZERO;
        for &seed in &self.seeds {
            let text = Listing::of(&Input::from_seed(seed, &self.shape)).text("a benchmark", Level::O0);
            let start = Instant::now();
            for level in Level::ALL {
                StockCommand::new("program.ll", &text, level).run(tools, SCRIPT_TIME_LIMIT)?;
            }
            spent += start.elapsed();
        }
        Ok(self.each(spent))
    }

    fn each(&self, total: Duration) -> f64 {
        total.as_secs_f64() / self.seeds.len() as f64
    }
}

impl Round {
    /// What LLVM itself needs for modules that are already built.
    fn bare(&self) -> f64 {
        let is_llvm = |phase: &Phase| *phase == Phase::Setup || phase.stage().is_some();
        Phase::ALL.into_iter().filter(is_llvm).map(|phase| self.phases[phase as usize]).sum()
    }
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn print(programs: &Programs, loops: &[Vec<Round>; LOOPS.len()], script: f64) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let Programs { seeds, instructions, .. } = programs;
    let (count, tried, size) = (seeds.len(), seeds[seeds.len() - 1] + 1, instructions[seeds.len() / 2]);
    writeln!(out, "{count} passing programs of the first {tried} seeds, {size} instructions at the median\n")?;

    let bare = median(loops[0].iter().map(Round::bare));
    let walls = loops.each_ref().map(|rounds| median(rounds.iter().map(|it| it.wall)));
    let ways = LOOPS.map(|(name, ..)| name).into_iter().zip(walls);
    writeln!(out, "{:36}{:>12}{:>14}", "", "programs/s", "of bare LLVM")?;
    for (name, seconds) in [("bare LLVM", bare)].into_iter().chain(ways).chain([("opt, llc and spirv-val", script)]) {
        writeln!(out, "{name:36}{:12.1}{:13.0}%", 1.0 / seconds, 100.0 * bare / seconds)?;
    }

    let full = &loops[1];
    let seeding = ("seed to input".to_owned(), median(full.iter().map(|it| it.seeding)));
    let phases = Phase::ALL.map(|phase| (phase.to_string(), median(full.iter().map(|it| it.phases[phase as usize]))));
    writeln!(out, "\n{:36}{:>12}{:>14}", "with coverage and all oracles", "ms/program", "of bare LLVM")?;
    for (name, seconds) in [seeding].into_iter().chain(phases) {
        writeln!(out, "{name:36}{:12.3}{:13.1}%", 1e3 * seconds, 100.0 * seconds / bare)?;
    }

    let [plain, full, two_jobs, forking] = walls;
    writeln!(out, "\npersistent is {:.2}x a process per pipeline", forking / plain)?;
    writeln!(out, "with all oracles it is {:.1}x the script", script / full)?;
    writeln!(out, "two jobs are {:.2}x one", full / two_jobs)
}
