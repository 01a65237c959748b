//! `kernelsmith fuzz`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use kernelsmith_harness::LlvmBuild;
use kernelsmith_model::Target;

use super::closing::{conclude, print_top};
use super::options::{CompilerOptions, DeviceOptions, IrOptions, JobOptions, ShapeOptions};
use super::status::Status;
use super::{folders, gate};
use crate::campaign::{
    self, Afl, Breeder, FilesFirst, InputFiles, Plan, Reader, Runners, Seeds, Sequel, Shard, Team, UserFile,
};
use crate::focus::{Focus, Patch};
use crate::store::{Build, Folder, Writer};
use crate::{files, survey};

#[derive(Args)]
pub struct Fuzz {
    /// The campaign folder; an existing campaign resumes
    #[arg(short, long, value_name = "DIR", default_value = "kernelsmith-out")]
    output: PathBuf,
    #[arg(long, value_enum, default_value_t = Engine::Seeds)]
    engine: Engine,
    /// Stop after this long, such as 90s, 10m or 2h [default: until Ctrl-C]
    #[arg(long, value_parser = humantime::parse_duration)]
    time: Option<Duration>,
    /// Stop after so many programs
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// The first seed [default: 0, or where the folder's campaign stopped]
    #[arg(long, value_name = "FIRST")]
    seed: Option<u64>,
    /// Be machine I of N (from 0): take only every Nth seed, or name AFL++'s instances after I
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Keep AFL++'s queues in this folder, which other machines share or sync
    #[arg(long, value_name = "DIR", requires = "shard")]
    sync: Option<PathBuf>,
    /// Run these inputs instead of seeds, such as the crashes of your own afl-fuzz
    #[arg(long, value_name = "FILE_OR_DIR", num_args = 1.., conflicts_with_all = ["engine", "seed", "shard"])]
    input: Vec<PathBuf>,
    /// Run your own .ll, .bc and .cl files instead of seeds, and then mutants of those that pass
    #[arg(long, value_name = "FILE_OR_DIR", num_args = 1.., conflicts_with = "input")]
    from: Vec<PathBuf>,
    /// Aim at the backend's functions that have one of these in their names
    #[arg(long, value_name = "NAME", num_args = 1..)]
    focus: Vec<String>,
    /// Aim at the functions that a diff changes, and start from its tests; - is stdin
    #[arg(long, value_name = "PATCH", conflicts_with = "input")]
    focus_diff: Option<PathBuf>,
    #[command(flatten)]
    jobs: JobOptions,
    /// Start from an earlier campaign's findings and restrictions
    #[arg(long, value_name = "DIR")]
    known: Vec<PathBuf>,
    /// Exit with 1 if this run finds something new or a fixed bug has returned, and with 2 if it could not tell
    #[arg(long)]
    fail_on_new: bool,
    #[command(flatten)]
    shape: ShapeOptions,
    #[command(flatten)]
    compiler: CompilerOptions,
    #[command(flatten)]
    ir: IrOptions,
    #[command(flatten)]
    device: DeviceOptions,
    /// Report only what this older build gets right: a folder as for --llvm, or an llc
    #[arg(long, value_name = "OLD")]
    baseline: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Engine {
    /// Walk seeds
    Seeds,
    /// Let AFL++ mutate inputs, guided by coverage of the backend
    Afl,
}

impl Fuzz {
    pub fn run(self) -> Result<Status> {
        let is_afl = self.engine == Engine::Afl;
        let build = self.compiler.surveyed_build()?;
        ensure!(
            !is_afl || build.is_in_process(),
            "--llc gives no coverage to guide AFL++; use --llvm, or the seeds engine"
        );
        ensure!(!is_afl || self.seed.is_none(), "--seed is for the seeds engine");
        ensure!(is_afl || self.sync.is_none(), "--sync is for --engine afl");
        let patch = self.patch(&build)?;
        let (focus, mut own_files) = (self.focus(patch.as_ref(), &build)?, self.own_files(patch.as_ref())?);
        let file_count = own_files.len() as u64;
        let plan = Plan {
            jobs: self.jobs.count(),
            time: self.time,
            build,
            baseline: self.baseline.as_ref().map(|old| survey::surveyed(LlvmBuild::at(old)?)).transpose()?,
            device: self.device.device.clone(),
            focus,
            fails_on_new: self.fail_on_new,
        };
        let (shape, arguments) = (self.shape.shape(&plan.build.dialect)?, self.shape.arguments());
        let count = self.count.unwrap_or(u64::MAX);
        let inputs = self.input.iter().map(|path| files::input_files(path));
        let mut inputs = inputs.collect::<Result<Vec<_>>>()?.concat();
        inputs.truncate(count as usize);
        let known = self.known.iter().map(|path| Folder::open(path));
        let known = known.collect::<Result<Vec<_>>>()?;
        self.device.open()?;

        let (folder, fuzzed) = (Writer::create(&self.output)?, Build::of(&plan.build));
        for earlier in &known {
            campaign::carry_over(&folder, earlier, Some(&fuzzed))?;
        }
        let shard = self.shard.unwrap_or(Shard::ONLY);
        let first = self.seed.unwrap_or(folder.stats()?.next_seed);
        let (seeds, team) = (
            Seeds::new(first, count, shard, shape.clone(), arguments),
            Team { jobs: plan.jobs, shard, sync: self.sync },
        );
        let kernel_triple = shape.triple.filter(|triple| !triple.is_vulkan()).unwrap_or_default();
        let reader = Reader {
            build: plan.build.clone(),
            extensions: self.ir.extensions(),
            kernel_target: Target::new(&kernel_triple.to_string()),
        };
        let (generates, functions, writer) = (self.from.is_empty(), plan.focus.len(), &folder);
        let sequel: Sequel = Box::new(move |mut founders| {
            founders.retain(|founder| founder.parent.is_some());
            Ok(if !inputs.is_empty() {
                Box::new(InputFiles { paths: inputs.into_iter(), shape })
            } else if is_afl && (generates || !founders.is_empty()) {
                Box::new(Afl::start(writer, &team, count, &shape, generates, founders)?)
            } else if generates && founders.is_empty() && functions == 0 {
                Box::new(seeds)
            } else {
                Box::new(Breeder::new(seeds, generates, shape, functions, founders))
            })
        });
        if !generates {
            own_files.extend(UserFile::mutants_in(&folder.corpus()));
        }
        let mut supply = FilesFirst::new(own_files, reader, sequel);
        let summary = campaign::run(&folder, &plan, &mut supply)?;
        drop(supply);
        let list = folders::write_report(&folder)?;
        let mut returned = summary.findings.clone();
        returned.retain(|finding| finding.has_unannounced_return(&fuzzed) && !finding.is_dismissed(&summary.findings));
        print_top(&folder, &list, &[&summary.new[..], &returned].concat())?;
        conclude(&folder, &summary, &returned, file_count)?;
        match self.fail_on_new {
            true => gate::status(&folder, &fuzzed, &summary.stats.latest_run.counts, &summary.new, &returned),
            false => Ok(Status::NoBug),
        }
    }

    fn patch(&self, build: &LlvmBuild) -> Result<Option<Patch>> {
        let read = |path: &PathBuf| Ok(Patch::parse(&files::read_source(path)?)?.with_files_of(build));
        self.focus_diff.as_ref().map(read).transpose()
    }

    fn focus(&self, patch: Option<&Patch>, build: &LlvmBuild) -> Result<Focus> {
        if self.focus.is_empty() && patch.is_none() {
            return Ok(Focus::default());
        }
        let focus = Focus::new(&self.focus, patch, Runners::new(build, None)?.abilities())?;
        focus.notes().iter().for_each(|note| eprintln!("note: {note}"));
        Ok(focus)
    }

    /// The files of `--from`, and the tests of the patch.
    fn own_files(&self, patch: Option<&Patch>) -> Result<Vec<UserFile>> {
        let tests = patch.iter().flat_map(|patch| patch.tests());
        let mut own_files: Vec<UserFile> = tests.map(|(name, text)| UserFile::from_patch(name, text)).collect();
        for root in &self.from {
            own_files.extend(UserFile::all_under(root)?);
        }
        let has_use = self.ir.spirv_ext.is_empty() || !own_files.is_empty();
        ensure!(has_use, "--spirv-ext is for the files of --from; a generated program names its own");
        Ok(own_files)
    }
}
