//! The sources of programs. All run through the same harness, with the same oracles and coverage.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use kernelsmith_harness::{Afl, Isolation, LlvmBuild, Runner, Tools};
use kernelsmith_model::{IrFile, Request, Signature, Verdict};
use serde::Deserialize;

use crate::tally::{Point, Score, Tally, signatures, without_name};

const KERNELSMITH: &str = env!("CARGO_BIN_EXE_kernelsmith");

/// Keeps the seeds of two runs apart.
const SEEDS_PER_RUN: u64 = 100_000_000;

#[derive(Clone, Copy, ValueEnum)]
pub enum Contender {
    Seeds,
    Afl,
    Stress,
    Bitcode,
    /// Not how anyone fuzzes today: it shows how much of the gain is the generator's starting inputs alone.
    GeneratedBitcode,
}

impl Contender {
    pub fn label(self) -> &'static str {
        match self {
            Self::Seeds => "kernelsmith, seeds",
            Self::Afl => "kernelsmith, AFL++",
            Self::Stress => "llvm-stress",
            Self::Bitcode => "AFL++ on bitcode",
            Self::GeneratedBitcode => "AFL++ on generated bitcode",
        }
    }

    pub fn play(self, folder: &Path, time: Duration, run: u64) -> Result<()> {
        let first_seed = run * SEEDS_PER_RUN;
        let score = match self {
            Self::Seeds => campaign(folder, time, &["--seed", &first_seed.to_string()]),
            Self::Afl => campaign(folder, time, &["--engine", "afl"]),
            Self::Stress => stress(time, first_seed),
            Self::Bitcode => assemble_cases(folder).and_then(|()| mutate_bitcode(folder, time)),
            Self::GeneratedBitcode => generate_bitcode(folder).and_then(|()| mutate_bitcode(folder, time)),
        };
        score?.write(&folder.join("score.json"))
    }
}

fn run_logged(command: &mut Command, folder: &Path) -> Result<()> {
    let log = File::create(folder.join("log"))?;
    ensure!(command.current_dir(folder).stderr(log.try_clone()?).stdout(log).status()?.success(), "{command:?} failed");
    Ok(())
}

/// A whole campaign, whose time includes reducing, confirming and learning.
fn campaign(folder: &Path, time: Duration, engine: &[&str]) -> Result<Score> {
    #[derive(Deserialize)]
    struct Stats {
        programs: u64,
        verdicts: BTreeMap<Verdict, u64>,
        signatures: BTreeMap<Signature, u64>,
        timeline: Vec<Point>,
    }
    let time = humantime::format_duration(time).to_string();
    run_logged(
        Command::new(KERNELSMITH).args(["fuzz", "--jobs", "1", "--time", &time, "-o", "campaign"]).args(engine),
        folder,
    )?;
    let stats: Stats = serde_json::from_slice(&fs::read(folder.join("campaign/stats.json"))?)?;
    let inputs = stats.programs;
    let is_bug = |signature: &&Signature| signature.verdict().is_bug();
    Ok(Score {
        inputs,
        reached_backend: inputs - stats.verdicts.get(&Verdict::OurFault).unwrap_or(&0),
        signatures: stats.signatures.keys().filter(is_bug).map(without_name).collect::<BTreeSet<_>>().len(),
        timeline: stats.timeline,
    })
}

fn stress(time: Duration, first_seed: u64) -> Result<Score> {
    let (mut runner, mut tally) = (Runner::new(&LlvmBuild::linked(), Isolation::PERSISTENT)?, Tally::new());
    let (llvm_stress, start) = (Tools::linked()?.sibling("llvm-stress"), Instant::now());
    for seed in (first_seed..).take_while(|_| start.elapsed() < time) {
        let arguments = [format!("-seed={seed}"), format!("-size={}", 20 + seed % 281)];
        let output = Command::new(&llvm_stress).args(arguments).output()?;
        ensure!(output.status.success(), "llvm-stress failed on seed {seed}");
        tally.record(&runner.run(&Request::ir(IrFile::new("stress.ll", &output.stdout)?))?);
    }
    Ok(tally.score)
}

/// Small kernels such as anyone has: the harness's test cases. afl-fuzz leaves out those that fail.
fn assemble_cases(folder: &Path) -> Result<()> {
    let llvm_as = Tools::linked()?.sibling("llvm-as");
    fs::create_dir(folder.join("seeds"))?;
    for case in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/harness/tests/cases"))? {
        let case = case?;
        let bitcode = Path::new("seeds").join(case.file_name()).with_extension("bc");
        run_logged(Command::new(&llvm_as).arg(case.path()).arg("-o").arg(bitcode), folder)?;
    }
    Ok(())
}

/// The programs that the AFL++ engine starts from, one for each feature.
fn generate_bitcode(folder: &Path) -> Result<()> {
    let seeds = concat!(env!("CARGO_MANIFEST_DIR"), "/seeds");
    run_logged(Command::new(KERNELSMITH).args(["gen", "--input", seeds, "--emit", "bc", "-o", "seeds"]), folder)
}

/// afl-fuzz on the files in the folder's `seeds`.
fn mutate_bitcode(folder: &Path, time: Duration) -> Result<Score> {
    let mut afl = Command::new("afl-fuzz");
    afl.envs(
        ["AFL_NO_UI", "AFL_NO_AFFINITY", "AFL_SKIP_CPUFREQ", "AFL_FAST_CAL", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES"]
            .map(|name| (name, "1")),
    );
    afl.args(["-i", "seeds", "-o", "out", "-t", "2000", "-V", &time.as_secs().to_string(), "--"]);
    run_logged(afl.arg(std::env::current_exe()?).args(["--bitcode-target", "--output"]).arg(folder), folder)?;
    confirmed(folder)
}

/// The target's score, with only the signatures that a fresh process gives for what afl-fuzz saved. A campaign asks as
/// much of its findings, and damaged bitcode can spoil a persistent process for the inputs after it.
fn confirmed(folder: &Path) -> Result<Score> {
    let mut score: Score = serde_json::from_slice(&fs::read(folder.join("progress.json"))?)?;
    let (mut runner, mut first_seen) =
        (Runner::new(&LlvmBuild::linked(), Isolation::Fresh)?, BTreeMap::<String, f64>::new());
    for saved in fs::read_dir(folder.join("out/default/crashes"))? {
        let path = saved?.path();
        let name = path.to_string_lossy();
        let Some(milliseconds) = name.split(',').find_map(|field| field.strip_prefix("time:")) else { continue };
        let seconds = milliseconds.parse::<f64>()? / 1e3;
        for signature in signatures(&runner.run(&mutant(&fs::read(&path)?))?) {
            first_seen.entry(signature).and_modify(|first| *first = first.min(seconds)).or_insert(seconds);
        }
    }
    for point in &mut score.timeline {
        point.findings = first_seen.values().filter(|&&seconds| seconds <= point.seconds).count();
    }
    score.signatures = first_seen.len();
    Ok(score)
}

fn mutant(bytes: &[u8]) -> Request {
    Request::ir(IrFile {
        expects_failure: false,
        name: "mutant.bc".into(),
        bytes: bytes.into(),
        target: None,
        flags: Default::default(),
        launches: Vec::new(),
    })
}

pub fn bitcode_target(folder: &Path) -> Result<()> {
    let mut tally = Tally::new();
    let afl = Afl::new(kernelsmith::program::blueprint, &LlvmBuild::linked(), None)?;
    let record = |request: &Request, outcome: &_| {
        if tally.record(outcome) {
            tally.score.write(&folder.join("progress.json")).expect("the folder is writable");
        }
        Afl::is_crash(request, outcome)
    };
    Ok(afl.serve(mutant, record)?)
}
