//! AFL++ as a supply of programs. Its instances keep the queue and choose parents; the mutants are ours, and the jobs run them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use include_dir::{Dir, include_dir};
use kernelsmith_generator::{Config, Input, MAX_INPUT_BYTES};
use kernelsmith_harness::{MUTATOR_LIBRARY, Question, Relay, Tethered};
use kernelsmith_model::fingerprint;
use regex::Regex;

use super::supply::{Candidate, Feedback, Next, Parent, Program, Shard, Supply};
use crate::store::{UserModule, Writer};

static SEEDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/seeds");

/// A job waits so long for a mutant, and then looks whether the campaign is stopping.
const PATIENCE: Duration = Duration::from_millis(50);
/// It only has to outlast a stall of the machine, since the jobs have limits of their own.
const TIMEOUT_MILLISECONDS: &str = "600000";
/// afl-fuzz logs a line for each parent that it takes, so its log starts again at this size.
const MAX_LOG_BYTES: u64 = 256 << 10;
const ENVIRONMENT: [(&str, &str); 9] = [
    ("AFL_AUTORESUME", "1"),
    ("AFL_NO_UI", "1"),
    ("AFL_NO_AFFINITY", "1"),
    ("AFL_SKIP_CPUFREQ", "1"),
    // No input crashes afl-fuzz's own target.
    ("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "1"),
    ("AFL_CUSTOM_MUTATOR_LIBRARY", "./mutator.so"),
    ("AFL_CUSTOM_MUTATOR_ONLY", "1"),
    // Trimming would take a hundred compiles for each entry of the queue.
    ("AFL_DISABLE_TRIM", "1"),
    // In minutes.
    ("AFL_SYNC_TIME", "1"),
];

pub struct Afl {
    /// It is dropped first, which hangs up on the instances. One that waits for a mutant would otherwise never end.
    waiting: Receiver<Candidate>,
    instances: Vec<Instance>,
    left: u64,
}

/// How a campaign's instances take part in a larger run.
pub struct Team {
    pub jobs: usize,
    pub shard: Shard,
    /// AFL++'s output folder, if other machines share it.
    pub sync: Option<PathBuf>,
}

impl Team {
    /// The main instance passes the others' finds around. A lone one is better off without that role, in which it
    /// would walk its queue in order.
    fn main_job(&self) -> Option<usize> {
        (self.shard.index() == 0 && (self.jobs > 1 || self.sync.is_some())).then_some(0)
    }
}

struct Instance {
    process: Tethered,
    log: PathBuf,
}

impl Afl {
    /// Starts an instance for each job. They give `count` programs between them, and start from the `founders`, and
    /// from the generator's programs if `generates` says so.
    pub fn start(
        folder: &Writer,
        team: &Team,
        count: u64,
        shape: &Config,
        generates: bool,
        founders: Vec<Feedback>,
    ) -> Result<Self> {
        // A resumed instance ignores its seeds, so each set of files has a queue of its own.
        let suffix = name_of_files(&founders);
        let seeds = format!("seeds{suffix}");
        for seed in SEEDS.files().filter(|_| generates) {
            folder.write(Path::new("afl").join(&seeds).join(seed.path()), seed.contents())?;
        }
        for entry in founders.into_iter().filter_map(entry_of) {
            folder.write(format!("afl/{seeds}/{:016x}.json", fingerprint(&entry)), &entry)?;
        }
        folder.write("afl/mutator.so", MUTATOR_LIBRARY)?;
        let home = folder.root().join("afl");
        let sync = path::absolute(team.sync.clone().unwrap_or(home.join(format!("out{suffix}"))))?;
        let (queue, waiting) = mpsc::channel();
        let start = |job: usize| {
            let name = format!("shard{}-job{job}{suffix}", team.shard.index());
            let log = home.join(format!("{name}.log"));
            let output = File::options().create(true).append(true).open(&log)?;
            output.set_len(0)?;
            let mut command = Command::new("afl-fuzz");
            command.current_dir(&home).envs(ENVIRONMENT).args(["-i", &seeds, "-o"]).arg(&sync);
            command.args([if team.main_job() == Some(job) { "-M" } else { "-S" }, &name]);
            command.args(["-t", TIMEOUT_MILLISECONDS, "-G", &MAX_INPUT_BYTES.to_string()]);
            let relay = Relay::attach(&mut command, std::env::current_exe()?)?;
            command.stdin(Stdio::null()).stderr(output.try_clone()?).stdout(output);
            // Ctrl-C is for us, and we stop the instances.
            let process = Tethered::spawn(command.process_group(0));
            let process = process.context("--engine afl needs AFL++ (the afl++ package)")?;
            let (queue, shape) = (queue.clone(), shape.clone());
            thread::spawn(move || answer(relay, &queue, &shape));
            Ok(Instance { process, log })
        };
        Ok(Self { instances: (0..team.jobs).map(start).collect::<Result<_>>()?, waiting, left: count })
    }
}

/// The instances are told before their questions go unanswered, which they would take for an error.
impl Drop for Afl {
    fn drop(&mut self) {
        self.instances.iter_mut().for_each(|instance| instance.process.ask_to_end());
    }
}

/// A module as an entry of the queue, if it is fit to be bred and not too long for that. It is JSON, and so starts
/// with a byte that no input which we write starts with.
fn entry_of(Feedback { parent, .. }: Feedback) -> Option<Vec<u8>> {
    let Parent::Module(module) = parent? else { return None };
    serde_json::to_vec(&*module).ok().filter(|entry| entry.len() <= MAX_INPUT_BYTES)
}

/// Nothing if there are no files of the user's, and otherwise a short name that tells them from others.
fn name_of_files(founders: &[Feedback]) -> String {
    let modules = founders.iter().filter_map(|founder| match &founder.parent {
        Some(Parent::Module(module)) if !module.source.mutated => Some(&module.reproducer.ir),
        _ => None,
    });
    let texts: BTreeSet<&String> = modules.collect();
    if texts.is_empty() { String::new() } else { format!("-{:08x}", fingerprint(&texts) as u32) }
}

fn module_in(entry: &[u8]) -> Option<Arc<UserModule>> {
    serde_json::from_slice(entry).ok().map(Arc::new)
}

/// Serves one instance, until it or the campaign ends.
fn answer(mut relay: Relay, queue: &Sender<Candidate>, shape: &Config) -> io::Result<()> {
    let run = |program| {
        let (feedback, answer) = mpsc::channel();
        drop(queue.send(Candidate { program, feedback: Some(feedback) }));
        answer.recv().map_err(io::Error::other)
    };
    // A job makes a module's mutant and runs it at once. These are its entry and its blocks.
    let mut has_run: Option<(Vec<u8>, Vec<u32>)> = None;
    loop {
        match relay.question()? {
            Question::Mutate { parent, other, number } => match module_in(&parent) {
                Some(module) => {
                    let feedback = run(Program::Mutant(module, number))?;
                    let blocks = feedback.blocks.clone();
                    // A mutant that fails must not get into the queue, so the parent stands in for it.
                    let (entry, _) =
                        has_run.insert(entry_of(feedback).map_or((parent, Vec::new()), |entry| (entry, blocks)));
                    relay.give_mutant(entry)?;
                }
                None => {
                    let other = if module_in(&other).is_some() { &parent } else { &other };
                    let mutant = Input::from_bytes(&parent).mutant(&Input::from_bytes(other), number, shape);
                    relay.give_mutant(&mutant.to_bytes())?;
                }
            },
            Question::Run(entry) => {
                let steps = || Program::decoded(Input::from_bytes(&entry), shape);
                match has_run.take().filter(|(known, _)| *known == entry) {
                    Some((_, blocks)) => relay.give_blocks(&blocks)?,
                    None => relay.give_blocks(&run(module_in(&entry).map_or_else(steps, Program::Module))?.blocks)?,
                }
            }
        }
    }
}

impl Supply for Afl {
    fn next(&mut self) -> Result<Next> {
        if self.left == 0 {
            return Ok(Next::End);
        }
        self.instances.iter_mut().try_for_each(Instance::check)?;
        let Ok(candidate) = self.waiting.recv_timeout(PATIENCE) else {
            return Ok(Next::Later);
        };
        self.left -= 1;
        Ok(Next::Ready(Box::new(|| candidate)))
    }
}

impl Instance {
    /// Fails with afl-fuzz's own reason if it has ended, and otherwise keeps its log short.
    fn check(&mut self) -> Result<()> {
        let Some(status) = self.process.ended()? else {
            if fs::metadata(&self.log).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
                File::create(&self.log)?;
            }
            return Ok(());
        };
        let log = String::from_utf8_lossy(&fs::read(&self.log)?).into_owned();
        let log = Regex::new(r"\x1b[\[(][0-9;?]*\w|[\x0e\x0f]")?.replace_all(&log, "");
        let reason = log.lines().rfind(|line| line.contains("[-]")).unwrap_or("");
        bail!("afl-fuzz ended ({status}): {reason}; see {}", self.log.display())
    }
}
