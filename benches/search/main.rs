//! Gives several ways of making programs one core each for the same time, and compares what they reach and find.
//!
//!     cargo bench --features benches --bench search -- --time 10m --runs 3

mod contenders;
mod plot;
mod tally;

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use self::contenders::Contender;
use self::tally::Score;

#[derive(Parser)]
struct Options {
    /// For each contender, in each run
    #[arg(long, default_value = "10m", value_parser = humantime::parse_duration)]
    time: Duration,
    #[arg(long, default_value_t = 3)]
    runs: u64,
    /// Where the runs, the table and the plot go. A run that is complete there is not repeated
    #[arg(short, long, default_value = "target/search")]
    output: PathBuf,
    #[arg(long, value_delimiter = ',', default_values = ["seeds", "afl", "stress", "bitcode", "generated-bitcode"])]
    contenders: Vec<Contender>,
    /// The cores to use, one contender on each [default: all]
    #[arg(long, value_delimiter = ',')]
    cores: Vec<usize>,
    /// Be this one contender, in run number `--runs`
    #[arg(long, hide = true)]
    play: Option<Contender>,
    /// Be the target of afl-fuzz for bitcode
    #[arg(long, hide = true)]
    bitcode_target: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    kernelsmith_harness::serve_if_worker(kernelsmith::program::blueprint);
    let options = Options::parse();
    if options.bitcode_target {
        return contenders::bitcode_target(&options.output);
    }
    if let Some(contender) = options.play {
        return contender.play(&options.output, options.time, options.runs);
    }
    let folder = |contender: Contender, run| options.output.join(format!("{}-{run}", contender.name()));
    let games = (0..options.runs).flat_map(|run| options.contenders.iter().map(move |&contender| (contender, run)));
    let games = Mutex::new(games.filter(|&(contender, run)| Score::read(&folder(contender, run)).is_err()));
    let all = (0..thread::available_parallelism().map_or(1, NonZero::get)).collect();
    let cores = if options.cores.is_empty() { &all } else { &options.cores };
    let occupy = |core: usize| {
        let next = || games.lock().unwrap().next();
        std::iter::from_fn(next)
            .try_for_each(|(contender, run)| pinned(core, contender, run, &folder(contender, run), options.time))
    };
    thread::scope(|scope| {
        let threads: Vec<_> = cores.iter().map(|&core| scope.spawn(move || occupy(core))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no panic"))
    })?;

    let scores = |&contender: &Contender| {
        let runs = (0..options.runs).map(|run| Score::read(&folder(contender, run)));
        Ok((contender, runs.collect::<Result<Vec<_>>>()?))
    };
    let results = options.contenders.iter().map(scores).collect::<Result<Vec<_>>>()?;
    let table = table(&results);
    print!("{table}");
    fs::write(options.output.join("search.md"), table)?;
    plot::draw(&options.output.join("search.svg"), &results, options.time)
}

/// Plays one game in a process of its own, which with all its children has one core.
fn pinned(core: usize, contender: Contender, run: u64, folder: &Path, time: Duration) -> Result<()> {
    eprintln!("{}, run {run}, on core {core}", contender.label());
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    let mut command = Command::new("taskset");
    command.args(["-c", &core.to_string()]).arg(env::current_exe()?);
    command.args(["--play", &contender.name(), "--runs", &run.to_string()]);
    command
        .args(["--time", &humantime::format_duration(time).to_string(), "--output"])
        .arg(std::path::absolute(folder)?);
    ensure!(command.status()?.success(), "{} failed; see {}", contender.label(), folder.display());
    Ok(())
}

fn table(results: &[(Contender, Vec<Score>)]) -> String {
    let header = "| Source of programs | Inputs | Reach the backend | Blocks | Findings | Signatures |\n|---|--:|--:|--:|--:|--:|\n";
    let row = |(contender, runs): &(Contender, Vec<Score>)| {
        let median = |figure: fn(&Score) -> f64| {
            let mut figures: Vec<f64> = runs.iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        format!(
            "| {} | {} | {:.1}% | {} | {} | {} |\n",
            contender.label(),
            median(|score| score.inputs as f64),
            median(|score| 100.0 * score.reached_backend as f64 / score.inputs as f64),
            median(|score| score.last().blocks as f64),
            median(|score| score.last().findings as f64),
            median(|score| score.signatures as f64),
        )
    };
    results.iter().map(row).fold(header.into(), |table, row| table + &row)
}

impl Contender {
    fn name(self) -> String {
        self.to_possible_value().expect("no contender is hidden").get_name().into()
    }
}
