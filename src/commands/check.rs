//! `kernelsmith check`

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Instant;

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use kernelsmith_harness::LlvmBuild;
use kernelsmith_model::{Signature, Verdict};

use super::options::{IrOptions, JobOptions};
use super::status::Status;
use super::subject::Name;
use super::verdicts::{CommandRun, JudgeOptions, Printer, deciding, unreadable};
use crate::campaign::LOG_EVERY;
use crate::files;

#[derive(Args)]
pub struct Check {
    /// IR as text or bitcode, folders to search for .ll and .bc files, or - for stdin
    #[arg(value_name = "FILE_OR_DIR", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    jobs: JobOptions,
    #[command(flatten)]
    judge: JudgeOptions,
    #[command(flatten)]
    ir: IrOptions,
}

/// A file to check, or a path that gave none, with the reason.
struct Entry {
    path: PathBuf,
    error: Option<anyhow::Error>,
}

/// The runs of the entry at a position.
type Checked = Result<(usize, Vec<CommandRun>)>;

/// The files so far, by their verdict and by each signature that they have.
#[derive(Default)]
struct Summary<'a> {
    verdicts: BTreeMap<Verdict, usize>,
    signatures: BTreeMap<Signature, Vec<&'a Path>>,
}

impl Check {
    pub fn run(self) -> Result<Status> {
        let (build, printer) = (self.judge.compiler.build()?, self.judge.printer()?);
        let entries: Vec<Entry> = self.paths.iter().flat_map(|path| entries_under(path)).collect();
        let queue = Mutex::new(entries.iter().enumerate());
        let next = || queue.lock().unwrap().next();
        thread::scope(|scope| {
            let (sender, results) = mpsc::channel();
            for sender in vec![sender; self.jobs.count().min(entries.len())] {
                let (check, build) = (&self, &build);
                scope.spawn(move || {
                    if let Err(error) = check.work(build, next, &sender) {
                        drop(sender.send(Err(error)));
                    }
                });
            }
            print_in_order(&entries, results, printer)
        })
    }

    /// One job, which ends when no entry is left or nobody listens.
    fn work<'a>(
        &self,
        build: &LlvmBuild,
        next: impl Fn() -> Option<(usize, &'a Entry)>,
        results: &Sender<Checked>,
    ) -> Result<()> {
        let mut judge = self.judge.start(build)?;
        while let Some((position, Entry { path, error })) = next() {
            let runs = match error {
                Some(error) => vec![unreadable(error).into()],
                None => match self.ir.read(path) {
                    Ok(commands) => judge.run_each(commands, false)?,
                    Err(error) => vec![unreadable(&error).into()],
                },
            };
            if results.send(Ok((position, runs))).is_err() {
                break;
            }
        }
        Ok(())
    }
}

fn entries_under(path: &Path) -> Vec<Entry> {
    match files::ir_files(path) {
        Ok(files) => files.into_iter().map(|path| Entry { path, error: None }).collect(),
        Err(error) => vec![Entry { path: path.into(), error: Some(error) }],
    }
}

fn print_in_order(entries: &[Entry], results: Receiver<Checked>, mut printer: Printer) -> Result<Status> {
    let style = ProgressStyle::with_template("checked {pos} of {len} files, about {eta} to go")?;
    let (progress, mut logged) = (ProgressBar::new(entries.len() as u64).with_style(style), Instant::now());
    let (mut worst, mut summary, mut early) = (Status::NoBug, Summary::default(), BTreeMap::new());
    for (position, Entry { path, .. }) in entries.iter().enumerate() {
        let runs = loop {
            if let Some(runs) = early.remove(&position) {
                break runs;
            }
            early.extend([results.recv()??]);
            progress.inc(1);
            if progress.is_hidden() && logged.elapsed() >= LOG_EVERY {
                eprintln!("checked {} of {} files", progress.position(), entries.len());
                logged = Instant::now();
            }
        };
        worst = worst.max(progress.suspend(|| printer.print(&Name::File(path.clone()), &runs))?);
        summary.add(path, &runs);
    }
    progress.finish_and_clear();
    // Programs read stdout line by line, in either format, so the summary is not there.
    if entries.len() > 1 {
        eprintln!("\n{}", summary.lines().join("\n"));
    }
    Ok(worst)
}

impl<'a> Summary<'a> {
    fn add(&mut self, path: &'a Path, runs: &[CommandRun]) {
        *self.verdicts.entry(deciding(runs).outcome.verdict()).or_default() += 1;
        let failures = runs.iter().flat_map(|run| &run.outcome.failures);
        for signature in failures.map(|failure| &failure.signature).collect::<BTreeSet<_>>() {
            self.signatures.entry(signature.clone()).or_default().push(path);
        }
    }

    /// Bugs come first, and among them the commonest.
    fn lines(&self) -> Vec<String> {
        let mut signatures: Vec<_> = self.signatures.iter().collect();
        signatures.sort_by_key(|(signature, files)| (!signature.verdict().is_bug(), Reverse(files.len())));
        let line = |(signature, files): (&Signature, &Vec<&Path>)| {
            format!("{:>6}  {signature}  [{}]", files.len(), files[0].display())
        };
        let verdicts: Vec<_> = self.verdicts.iter().map(|(verdict, files)| format!("{files} {verdict}")).collect();
        let total = format!("{} files: {}", self.verdicts.values().sum::<usize>(), verdicts.join(", "));
        signatures.into_iter().map(line).chain([total]).collect()
    }
}
