//! Options that several commands share.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Result, bail, ensure};
use clap::{Args, value_parser};
use kernelsmith_generator::{Config, DEFAULT_SIZE, Feature, Input, MAX_SIZE, Triple, Wanted};
use kernelsmith_harness::{Device, LlvmBuild};
use kernelsmith_model::{Dialect, IrFile};

use crate::{files, survey};

/// Of so many seeds, some have each operation that the options leave possible.
const SEEDS_TO_SHOW_AN_OPERATION: u64 = 100;
/// Each job has a few processes and some hundred megabytes.
const MAX_JOBS: u16 = 256;

/// What programs look like.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Shape of programs")]
pub struct ShapeOptions {
    /// Steps in a program; a step is one operation, or opens or closes a region
    #[arg(long, value_name = "STEPS", default_value_t = DEFAULT_SIZE, value_parser = parse_size)]
    size: usize,
    /// Features that every seed has switched on, or operations that it has (see `kernelsmith features`)
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    enable: Vec<Wanted>,
    /// Features that no program uses
    #[arg(long, value_name = "FEATURES", value_delimiter = ',')]
    disable: Vec<Feature>,
    /// The one target to generate for [default: chosen with each program]
    #[arg(long)]
    triple: Option<Triple>,
}

fn parse_size(text: &str) -> Result<usize, String> {
    let size = text.parse().ok().filter(|it| (1..=MAX_SIZE).contains(it));
    size.ok_or_else(|| format!("the size is a number of steps from 1 to {MAX_SIZE}"))
}

impl ShapeOptions {
    pub fn shape(&self, dialect: &Dialect) -> Result<Config> {
        let Self { size, disable, triple, .. } = self.clone();
        let mut config = Config { size, disable, triple, dialect: dialect.clone().into(), ..Config::default() };
        for wanted in self.enable.iter().cloned() {
            match wanted {
                Wanted::Feature(feature) => config.enable.push(feature),
                Wanted::Operation(operation) => config.operations.push(operation),
            }
        }
        for feature in &config.enable {
            ensure!(!self.disable.contains(feature), "{feature} is both enabled and disabled");
        }
        if let Some(triple) = triple {
            let lacks_family = triple.feature().is_some_and(|it| dialect.lacks.features.contains(it.name()));
            let is_lacking = lacks_family || dialect.lacks.triples.contains(&triple.to_string());
            ensure!(!is_lacking, "this build of LLVM can't read our programs for {triple}");
            if let Some(feature) = triple.features().find(|feature| self.disable.contains(feature)) {
                bail!("--triple {triple} needs the feature {feature}, which is disabled");
            }
        }
        for operation in &config.operations {
            let mut steps = (0..SEEDS_TO_SHOW_AN_OPERATION).flat_map(|seed| Input::from_seed(seed, &config).steps);
            let is_possible = steps.any(|step| operation.has(step.kind().op));
            ensure!(
                is_possible,
                "no program can have {operation}: --triple, --disable or this build of LLVM rules it out"
            );
        }
        Ok(config)
    }

    /// The arguments that give these options again.
    pub fn arguments(&self) -> Vec<String> {
        let size = (self.size != DEFAULT_SIZE).then(|| format!("--size={}", self.size));
        let enable = self.enable.iter().map(|it| format!("--enable={it}"));
        let disable = self.disable.iter().map(|it| format!("--disable={it}"));
        let triple = self.triple.map(|it| format!("--triple={it}"));
        (size.into_iter().chain(enable).chain(disable).chain(triple)).collect()
    }
}

/// How much runs at once.
#[derive(Args, Clone, Debug)]
pub struct JobOptions {
    /// Programs to run at once [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..=i64::from(MAX_JOBS)))]
    jobs: Option<u16>,
}

impl JobOptions {
    pub fn count(&self) -> usize {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        self.jobs.map_or(cores.min(MAX_JOBS.into()), usize::from)
    }
}

/// What compiles programs.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "What runs programs")]
pub struct CompilerOptions {
    /// Use the libraries of this build tree, install prefix or llvm-config instead of the linked LLVM
    #[arg(long, value_name = "DIR", conflicts_with = "llc")]
    llvm: Option<PathBuf>,
    /// Use this llc and the opt beside it, which is slower and gives no coverage
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
}

impl CompilerOptions {
    /// The build that the options name.
    pub fn build(&self) -> Result<LlvmBuild> {
        Ok(match (&self.llvm, &self.llc) {
            (Some(folder), _) => libraries(folder)?,
            (None, Some(llc)) => LlvmBuild::executables(llc)?,
            (None, None) => LlvmBuild::linked(),
        })
    }

    pub fn names_a_build(&self) -> bool {
        self.llvm.is_some() || self.llc.is_some()
    }

    /// The build with its dialect, which generated programs need.
    pub fn surveyed_build(&self) -> Result<LlvmBuild> {
        survey::surveyed(self.build()?)
    }
}

/// The build that `--llvm` names.
pub fn libraries(place: &Path) -> Result<LlvmBuild> {
    Ok(if place == Path::new("linked") { LlvmBuild::linked() } else { LlvmBuild::libraries(place)? })
}

/// How the user's own IR is read.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "What runs programs")]
pub struct IrOptions {
    /// Extensions for IR files, beside any on their RUN lines, such as +SPV_KHR_bfloat16 or all
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    pub spirv_ext: Vec<String>,
}

impl IrOptions {
    /// The extensions as `llc` takes them.
    pub fn extensions(&self) -> Vec<String> {
        let signed = |name: &String| if name.starts_with("SPV_") { format!("+{name}") } else { name.clone() };
        self.spirv_ext.iter().filter(|name| !name.is_empty()).map(signed).collect()
    }

    /// A file with each distinct target and set of flags that it is to be compiled with.
    pub fn read(&self, path: &Path) -> Result<Vec<IrFile>> {
        let mut commands = files::read_ir_for_each_command(path)?;
        for file in &mut commands {
            file.flags.extensions.extend(self.extensions());
        }
        Ok(commands)
    }
}

/// What gives a second opinion on wrong code.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "What runs programs")]
pub struct DeviceOptions {
    /// Confirm wrong code on an OpenCL or Vulkan device: the first, or the one whose name holds NAME
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    pub device: Option<String>,
}

impl DeviceOptions {
    /// Fails at once if there is no device at all.
    pub fn open(&self) -> Result<Option<Device>> {
        let Some(mut device) = self.device.as_deref().map(Device::new) else {
            return Ok(None);
        };
        if let Err(opencl) = device.opencl()
            && let Err(vulkan) = device.vulkan()
        {
            bail!("--device finds nothing to run on. OpenCL: {opencl}. Vulkan: {vulkan}");
        }
        Ok(Some(device))
    }
}
