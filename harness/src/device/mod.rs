//! A second opinion from a real runtime: OpenCL for kernels and Vulkan for shaders.
//!
//! Drivers are loaded at run time, in a process of their own, since wrong code can crash them.

mod opencl;
mod vulkan;

use std::convert::Infallible;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fmt, fs, io};

use inkwell::context::Context;
use kernelsmith_interpreter::{Accuracy, Reference, Run, Settings, run_spirv};
use kernelsmith_model::{Comparison, Contents, Data, Failure, Image, Launch, Outcome, Skip, SkipReason};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use spirv::{AddressingModel, ExecutionModel};
use tempfile::TempDir;

use crate::compiler::linked_layout;
use crate::llvm::Case;
use crate::oracle::binary;
use crate::sandbox::channel::Channel;
use crate::sandbox::{Helper, HelperRole};
use crate::system::Watched;

/// This is enough to build and run one kernel, even on a machine that is busy.
const PATIENCE: Duration = Duration::from_secs(60);
/// Where `make test` installs PoCL.
const POCL_FROM_SETUP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../.tools/pocl");
/// This names a conda prefix whose OpenCL drivers are used in place of any others.
const PREFIX_VARIABLE: &str = "KERNELSMITH_OPENCL";

/// The runtimes of this machine. Each is started when it is first needed.
pub struct Device {
    executable: PathBuf,
    /// A part of the device's name, in lower case.
    wanted: String,
    /// The session of each [`Api`].
    sessions: [Option<Session>; 2],
}

/// What a device computed.
#[derive(Clone, Debug)]
pub struct DeviceRun {
    /// The device's name.
    pub device: String,
    /// The final bytes of each argument of the launch; empty for those that aren't buffers or images.
    pub buffers: Vec<Vec<u8>>,
}

/// What a device says about wrong code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Confirmation {
    /// It computes something that the IR rules out, and that our run of the SPIR-V gave or left undefined.
    Confirmed {
        /// The device's name.
        device: String,
        /// The expected and the actual value.
        difference: String,
    },
    /// It computes what the IR says, as it may by luck where the SPIR-V is undefined.
    NotShown {
        /// The device's name.
        device: String,
    },
    /// It computes something that neither the IR nor our run of the SPIR-V allows, which may be its own fault.
    Differs {
        /// The device's name.
        device: String,
        /// What our run of the SPIR-V gave, and what the device did.
        difference: String,
    },
    /// There is no device for this module, or it can't build or run it.
    Unable {
        /// What went wrong.
        reason: String,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Api {
    OpenCl,
    Vulkan,
}

/// A helper process with a device open.
struct Session {
    helper: Helper,
    name: String,
    /// The driver's stderr and its cache of built kernels.
    scratch: TempDir,
}

type Fallible<T> = Result<T, Box<dyn Error>>;

/// One open device, in the helper process.
trait Runtime {
    fn name(&self) -> String;
    fn run(&self, words: &[u32], launch: &Launch) -> Fallible<Vec<Vec<u8>>>;
}

impl Device {
    /// Uses the first device of each API whose name holds `wanted`, which may be empty. `main`
    /// has to call [`serve_if_worker`](crate::serve_if_worker).
    pub fn new(wanted: &str) -> Self {
        Self::with_executable(Helper::THIS_EXECUTABLE, wanted)
    }

    /// The same, with helper processes from another executable.
    pub fn with_executable(executable: impl AsRef<Path>, wanted: &str) -> Self {
        Self { executable: executable.as_ref().into(), wanted: wanted.to_lowercase(), sessions: [None, None] }
    }

    /// The name of the OpenCL device, or why there is none.
    pub fn opencl(&mut self) -> Result<String, String> {
        self.session(Api::OpenCl).map(|session| session.name.clone())
    }

    /// The name of the Vulkan device, or why there is none.
    pub fn vulkan(&mut self) -> Result<String, String> {
        self.session(Api::Vulkan).map(|session| session.name.clone())
    }

    /// Runs the launch that showed a wrong-code failure. The outcome must have its artefacts.
    pub fn confirm(&mut self, outcome: &Outcome, failure: &Failure) -> Confirmation {
        let confirmed = self.try_to_confirm(outcome, failure);
        confirmed.unwrap_or_else(|reason| Confirmation::Unable { reason })
    }

    fn try_to_confirm(&mut self, outcome: &Outcome, failure: &Failure) -> Result<Confirmation, String> {
        let wrong_code = failure.wrong_code.as_ref().ok_or("this is not wrong code")?;
        if failure.signature.loss().is_some() {
            return Err("one run can't show a lost guarantee".into());
        }
        let output = failure.level.and_then(|level| outcome.output(level));
        let code = output.and_then(|output| output.code.as_ref());
        let (original, code) = outcome.original.as_ref().zip(code).ok_or("no artefacts were kept")?;
        if original.target.is_amd() {
            return Err("only AMD's runtime takes the SPIR-V of its triple".into());
        }
        let launch = &wrong_code.mismatch.launch;
        let DeviceRun { device, buffers } = self.run(code, launch)?;

        let context = Context::create();
        let case = Case::read(&original.clone().into(), Some(&linked_layout(&original.target)), &context)?;
        let settings = Settings { accuracy: Accuracy::Device, layout: outcome.layout.as_ref(), ..Settings::default() };
        let reference = Reference::run_with(&case.module, std::slice::from_ref(launch), settings);
        let run = reference.runs().first().ok_or("the result depends on the device's accuracy")?;
        judge_device(device, run, run_spirv(&binary::words(code), launch, Accuracy::Device), &buffers)
    }

    /// Runs a pinned launch of a valid SPIR-V module.
    pub fn run(&mut self, code: &[u8], launch: &Launch) -> Result<DeviceRun, String> {
        let words = binary::words(code);
        let computes = |model| matches!(model, ExecutionModel::Kernel | ExecutionModel::GLCompute);
        if !binary::execution_models(&words).all(computes) {
            return Err("only kernels and compute shaders are run on a device".into());
        }
        let api = match binary::addressing_model(&words) {
            Some(AddressingModel::Logical) => Api::Vulkan,
            _ => Api::OpenCl,
        };
        let session = self.session(api)?;
        let device = session.name.clone();
        let answer = session.ask(&(words, launch));
        if answer.is_err() {
            self.sessions[api as usize] = None;
        }
        let buffers = answer.flatten().map_err(|reason| format!("{device}: {reason}"))?;
        Ok(DeviceRun { device, buffers })
    }

    fn session(&mut self, api: Api) -> Result<&mut Session, String> {
        let session = match (self.sessions[api as usize].take(), api) {
            (Some(session), _) => session,
            (None, Api::Vulkan) => self.start(api, None)?,
            (None, Api::OpenCl) => self.start_opencl()?,
        };
        Ok(self.sessions[api as usize].insert(session))
    }

    fn start_opencl(&self) -> Result<Session, String> {
        if let Some(prefix) = env::var_os(PREFIX_VARIABLE) {
            return self.start(Api::OpenCl, Some(prefix.as_ref()));
        }
        // If neither has a device, the reason to give is that of the system's drivers.
        let from_setup = |reason| self.start(Api::OpenCl, Some(POCL_FROM_SETUP.as_ref())).or(Err(reason));
        self.start(Api::OpenCl, None).or_else(from_setup)
    }

    /// Opens a device with the system's drivers, or with those of a conda prefix.
    fn start(&self, api: Api, prefix: Option<&Path>) -> Result<Session, String> {
        let start = || -> io::Result<Session> {
            let (scratch, mut command) = (tempfile::tempdir()?, Command::new(&self.executable));
            command.stderr(fs::File::create(scratch.path().join("stderr"))?);
            command.env("POCL_CACHE_DIR", scratch.path());
            command.env("MESA_SHADER_CACHE_DISABLE", "true");
            if let Some(prefix) = prefix {
                // This would make `opencl3` take another loader than the prefix's.
                command.env_remove("OPENCL_DYLIB_PATH");
                // The prefix's drivers need its own, newer C++ library.
                command.env("LD_LIBRARY_PATH", prefix.join("lib"));
                command.env("OCL_ICD_VENDORS", prefix.join("etc/OpenCL/vendors"));
            }
            let helper = Helper::start(command, HelperRole::Device)?;
            Ok(Session { helper, name: String::new(), scratch })
        };
        let mut session = start().map_err(|error| error.to_string())?;
        session.name = session.ask(&(api, &self.wanted)).flatten()?;
        Ok(session)
    }
}

impl Session {
    /// The outer error means that the process is lost, and the inner one that the driver refused.
    fn ask<T: DeserializeOwned>(&mut self, question: &impl Serialize) -> Result<Result<T, String>, String> {
        let watched =
            Watched { pid: self.helper.pid(), name: "the driver", patience: PATIENCE, time_limit: Some(PATIENCE) };
        let channel = &mut self.helper.channel;
        // If the driver is dead, the answer that we wait for shows it.
        drop(channel.send(question));
        channel.wait(watched, None).map_err(|error| error.to_string())?;
        channel.receive().map_err(|_| {
            let said = fs::read(self.scratch.path().join("stderr")).unwrap_or_default();
            let said = String::from_utf8_lossy(&said);
            let last_words = said.lines().next_back().unwrap_or("no message");
            format!("the driver crashed: {last_words}")
        })
    }
}

/// Serves as the helper process, which opens one device and then runs launches.
pub(crate) fn serve(mut channel: Channel) -> io::Result<Infallible> {
    let (api, wanted): (Api, String) = channel.receive()?;
    let is_wanted = |name: &str| name.to_lowercase().contains(&wanted);
    let runtime: Fallible<Box<dyn Runtime>> = match api {
        Api::OpenCl => opencl::OpenCl::open(is_wanted).map(|runtime| Box::new(runtime) as _),
        Api::Vulkan => vulkan::Vulkan::open(is_wanted).map(|runtime| Box::new(runtime) as _),
    };
    let runtime = runtime.map_err(|error| error.to_string());
    channel.send(&runtime.as_ref().map(|runtime| runtime.name()))?;
    loop {
        let (words, launch): (Vec<u32>, Launch) = channel.receive()?;
        let runtime = runtime.as_ref().map_err(String::clone);
        let ran = runtime.and_then(|runtime| runtime.run(&words, &launch).map_err(|error| error.to_string()));
        channel.send(&ran)?;
    }
}

/// The bytes that a buffer, an image or a value starts with.
fn pinned(data: &Data) -> Fallible<&[u8]> {
    match data {
        Data::Buffer(Contents::Pinned(bytes)) | Data::Value(Some(bytes)) => Ok(bytes),
        Data::Image(Image { pinned: Some(texels), .. }) => Ok(texels),
        Data::Output(_) => Err("a device doesn't record calls, results or a stage's outputs".into()),
        _ => Err("the launch has an argument without contents".into()),
    }
}

/// What the `buffers` that a device left say about wrong code, given our runs of the IR and of the SPIR-V.
fn judge_device(
    device: String,
    ir: &Run,
    spirv: Result<Run, Skip>,
    buffers: &[Vec<u8>],
) -> Result<Confirmation, String> {
    let difference = match ir.compare_bytes(buffers) {
        Comparison::Agree { .. } => return Ok(Confirmation::NotShown { device }),
        Comparison::Skip(skip) => return Err(skip.to_string()),
        Comparison::Mismatch(mismatch) => mismatch.to_string(),
    };
    match spirv.map_or_else(Comparison::Skip, |run| run.compare_bytes(buffers)) {
        Comparison::Mismatch(mismatch) => Ok(Confirmation::Differs { device, difference: mismatch.to_string() }),
        Comparison::Skip(skip) if !matches!(skip.reason, SkipReason::UndefinedBehaviour | SkipReason::DataRace) => {
            Err(format!("our own run of the SPIR-V gives nothing to hold it to: {skip}"))
        }
        _ => Ok(Confirmation::Confirmed { device, difference }),
    }
}

impl fmt::Display for Confirmation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Confirmed { device, difference } => {
                write!(f, "confirmed on {device}: {difference}")
            }
            Self::NotShown { device } => {
                write!(f, "not shown by {device}, which gives the expected result")
            }
            Self::Differs { device, difference } => {
                write!(f, "not confirmed: {device} agrees with neither the IR nor our run of the SPIR-V: {difference}")
            }
            Self::Unable { reason } => write!(f, "not run on a device: {reason}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use kernelsmith_model::IrFile;

    use super::*;

    fn storing(value: &str) -> Run {
        let text = format!(
            "define spir_kernel void @k(ptr addrspace(1) %p) {{ store i8 {value}, ptr addrspace(1) %p ret void }}"
        );
        let context = Context::create();
        let case = Case::read(&IrFile::new("k.ll", text.as_bytes()).unwrap(), None, &context).unwrap();
        Reference::run(&case.module, &["kernel=k args=buffer:0x00".parse().unwrap()]).runs()[0].clone()
    }

    #[test]
    fn a_device_confirms_only_what_the_spirv_gives_or_leaves_undefined() {
        let judge = |spirv, on_device| judge_device(String::new(), &storing("1"), spirv, &[vec![on_device]]);
        let skipped = |reason| Err(Skip::new(reason, ""));
        assert!(matches!(judge(Ok(storing("2")), 1), Ok(Confirmation::NotShown { .. })));
        assert!(matches!(judge(Ok(storing("2")), 3), Ok(Confirmation::Differs { .. })));
        assert!(judge(skipped(SkipReason::UnsupportedSpirv), 3).is_err());
        for spirv in [Ok(storing("3")), Ok(storing("undef")), skipped(SkipReason::UndefinedBehaviour)] {
            assert!(matches!(judge(spirv, 3), Ok(Confirmation::Confirmed { .. })));
        }
    }
}
