//! AFL++ as a source: starts its instances, and hands on what they save.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use include_dir::{Dir, include_dir};
use kernelsmith_generator::{Input, MAX_INPUT_BYTES, Shape, afl_dictionary};
use regex::Regex;

use super::source::{Next, Source};
use crate::child::Tethered;
use crate::store::{Stats, Writer};

static SEEDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/seeds");

const SCAN_EVERY: Duration = Duration::from_secs(1);
/// Above the harness's own limit, which is in CPU time and tells where a compile hangs.
const TIMEOUT_MILLISECONDS: &str = "15000";
const ENVIRONMENT: [&str; 6] = [
    "AFL_AUTORESUME",
    "AFL_NO_UI",
    "AFL_NO_AFFINITY",
    "AFL_SKIP_CPUFREQ",
    // The harness reports crashes itself, so no core dump delays them.
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES",
    // Calibrating costs many runs for each input, and a run here is slow.
    "AFL_FAST_CAL",
];

pub struct Afl {
    instances: Vec<Instance>,
    shape: Shape,
    seen: HashSet<PathBuf>,
    /// New coverage at the front, since it is quickly filed, and failures behind it.
    waiting: VecDeque<PathBuf>,
    scanned: Instant,
    executions: u64,
}

struct Instance {
    process: Tethered,
    folder: PathBuf,
    log: PathBuf,
}

impl Afl {
    /// Starts `jobs` instances, which make `count` runs between them if that is given.
    /// `arguments` give `shape` to their harness.
    pub fn start(folder: &Writer, jobs: usize, count: Option<u64>, shape: Shape, arguments: &[String]) -> Result<Self> {
        for seed in SEEDS.files() {
            folder.write(Path::new("afl/seeds").join(seed.path()), seed.contents())?;
        }
        folder.write("afl/dictionary.txt", afl_dictionary().as_bytes())?;
        let root = std::path::absolute(folder.root())?;
        let start = |job: usize| {
            let name = format!("job{job}");
            let log = root.join(format!("afl/{name}.log"));
            let output = File::create(&log)?;
            let mut command = Command::new("afl-fuzz");
            command.current_dir(root.join("afl")).envs(ENVIRONMENT.map(|name| (name, "1")));
            command.args(["-i", "seeds", "-o", "out", "-x", "dictionary.txt"]);
            command.args([if job == 0 { "-M" } else { "-S" }, &name]);
            command.args(["-t", TIMEOUT_MILLISECONDS, "-G", &MAX_INPUT_BYTES.to_string()]);
            if let Some(count) = count {
                command.args(["-E", &count.div_ceil(jobs as u64).to_string()]);
            }
            command.arg("--").arg(std::env::current_exe()?);
            command.args(["harness", "--known"]).arg(&root).args(arguments);
            command.stdin(Stdio::null()).stderr(output.try_clone()?).stdout(output);
            // Ctrl-C is for us, and we stop the instances.
            let process = Tethered::spawn(command.process_group(0));
            Ok(Instance {
                process: process.context("--engine afl needs AFL++ (the afl++ package)")?,
                folder: root.join("afl/out").join(name),
                log,
            })
        };
        let mut afl = Self {
            instances: (0..jobs).map(start).collect::<Result<_>>()?,
            shape,
            seen: HashSet::new(),
            waiting: VecDeque::new(),
            scanned: Instant::now(),
            executions: 0,
        };
        // The instances go on counting from where an earlier run left off.
        afl.executions = afl.instances.iter().map(Instance::executions).sum();
        Ok(afl)
    }

    fn scan(&mut self) {
        for instance in &self.instances {
            for (kind, path) in instance.saved_inputs() {
                if self.seen.insert(path.clone()) {
                    match kind == "queue" {
                        true => self.waiting.push_front(path),
                        false => self.waiting.push_back(path),
                    }
                }
            }
        }
        self.scanned = Instant::now();
    }
}

impl Source for Afl {
    fn next(&mut self) -> Result<Next> {
        if self.scanned.elapsed() >= SCAN_EVERY {
            let mut running = false;
            for instance in &mut self.instances {
                running |= instance.is_running()?;
            }
            self.scan();
            if !running && self.waiting.is_empty() {
                return Ok(Next::End);
            }
        }
        // AFL++ renames and rewrites its files, so one may be gone by now.
        let path = self.waiting.pop_front();
        let Some(bytes) = path.and_then(|path| fs::read(path).ok()) else {
            return Ok(Next::Later);
        };
        Ok(Next::decoded(Input::from_bytes(&bytes), &self.shape))
    }

    fn note(&mut self, stats: &mut Stats) {
        let executions: u64 = self.instances.iter().map(Instance::executions).sum();
        stats.counts.afl_executions += executions.saturating_sub(self.executions);
        self.executions = self.executions.max(executions);
    }
}

impl Instance {
    fn is_running(&mut self) -> Result<bool> {
        match self.process.ended()? {
            None => Ok(true),
            Some(status) if status.success() => Ok(false),
            Some(status) => {
                let log = String::from_utf8_lossy(&fs::read(&self.log)?).into_owned();
                let log = Regex::new(r"\x1b[\[(][0-9;?]*\w|[\x0e\x0f]")?.replace_all(&log, "");
                let reason = log.lines().rfind(|line| line.contains("[-]")).unwrap_or("");
                bail!("afl-fuzz ended ({status}): {reason}; see {}", self.log.display())
            }
        }
    }

    /// Each saved input, after the name of its folder. Those of earlier runs are in dated folders.
    fn saved_inputs(&self) -> impl Iterator<Item = (String, PathBuf)> {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let name = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        let kinds = ["queue", "crashes", "hangs"];
        let folders = entries(self.folder.clone());
        let folders = folders.filter(move |it| kinds.iter().any(|kind| name(it).starts_with(kind)));
        folders.flat_map(move |folder| {
            let files = entries(folder.path());
            // What one instance took from another has been seen there.
            let own = move |it: &fs::DirEntry| name(it).starts_with("id") && !name(it).contains("sync:");
            files.filter(own).map(move |file| (name(&folder), file.path()))
        })
    }

    /// From the last line of `plot_data`, which AFL++ writes more often than `fuzzer_stats`.
    fn executions(&self) -> u64 {
        let text = fs::read_to_string(self.folder.join("plot_data")).unwrap_or_default();
        let names = text.lines().next().unwrap_or_default();
        let last = text.lines().next_back().unwrap_or_default();
        let mut fields = names.split(',').zip(last.split(','));
        let field = fields.find(|(name, _)| name.trim() == "total_execs");
        field.and_then(|(_, value)| value.trim().parse().ok()).unwrap_or(0)
    }
}
