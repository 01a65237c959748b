//! What the harness concludes about a program.

use std::fmt;
use std::ops::{AddAssign, Index};
use std::time::Duration;

use kernelsmith_model::{Comparison, Mismatch, Skip};
use serde::{Deserialize, Serialize};

use crate::Level;

/// Everything that one request showed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// At most one for each level, O0 first.
    pub failures: Vec<Failure>,
    /// One for each level that was started, O0 first.
    pub outputs: Vec<Output>,
    /// Undefined behaviour or a race in some run of the reference. The other runs were compared.
    pub reference_fault: Option<Skip>,
    /// The module's instruction count before any pass.
    pub instructions: usize,
    /// The backend's blocks that were reached, failure or not, in ascending order.
    pub coverage: Vec<u32>,
    /// Where the CPU time went.
    pub times: Times,
    /// Artefact: the module before any pass, with the triple and layout that it was compiled for.
    pub original: Option<String>,
}

/// What one level produced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    /// The pipeline.
    pub level: Level,
    /// Whether code generation ran to its end.
    pub compiled: bool,
    /// Why the validator could not judge the output.
    pub not_validated: Option<String>,
    /// How the output compared with the reference, if it was valid and that was asked for.
    pub comparison: Option<Comparison>,
    /// Artefact: the IR after this level's passes.
    pub optimized: Option<String>,
    /// Artefact: the SPIR-V module, or its text under `-filetype=asm`.
    pub code: Option<Vec<u8>>,
}

/// One way in which a program did not pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// Its class; never [`Verdict::Ok`].
    pub verdict: Verdict,
    /// One line without ids, names, types or addresses, which starts with the verdict.
    pub signature: String,
    /// The pipeline that failed; none if the fault is the input's or ours.
    pub level: Option<Level>,
    /// The part of that pipeline which is at fault.
    pub stage: Option<Stage>,
    /// What the compiler, the validator or the comparison said.
    pub message: String,
    /// Function names, innermost first.
    pub stack: Vec<String>,
    /// The evidence for [`Verdict::WrongCode`].
    pub wrong_code: Option<WrongCode>,
}

/// Code that is valid and computes something else than the IR.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WrongCode {
    /// The input, with the expected and the actual value.
    pub mismatch: Mismatch,
    /// The SPIR-V, as `spirv-dis` prints it.
    pub disassembly: String,
}

/// The classes of outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// Nothing wrong was seen.
    Ok,
    /// The backend refused the module on purpose.
    Unsupported,
    /// A signal, a failed assertion or a stack overflow.
    Crash,
    /// An error that valid IR should not provoke.
    Fatal,
    /// The time or the memory limit was reached.
    Hang,
    /// The validator rejects the output.
    Invalid,
    /// The output computes something else than the IR.
    WrongCode,
    /// The LLVM in use can't read the IR or its flags.
    BadInput,
    /// A generated module is invalid or has undefined behaviour, or our own code failed.
    OurFault,
}

/// The part of a pipeline that is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// The target-independent passes that `opt` runs.
    Passes,
    /// What `llc` runs.
    Backend,
}

/// What a worker is busy with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// Generating and lowering a module, or parsing it.
    Build,
    /// Creating LLVM's context and target machine, and freeing them and the module.
    Setup,
    /// Verifying IR, and the harness's own bookkeeping.
    Verify,
    /// Running the IR.
    Reference,
    /// `default<O0>`
    PassesO0,
    /// Code generation at O0.
    CodegenO0,
    /// `default<O2>`
    PassesO2,
    /// Code generation at O2.
    CodegenO2,
    /// Validating SPIR-V.
    Validate,
    /// Running SPIR-V and comparing.
    Compare,
}

/// CPU time of the worker in each phase. That of `opt` and `llc` executables isn't counted.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Times(pub(crate) [Duration; Phase::ALL.len()]);

impl Outcome {
    /// The failure that decides the verdict: one of ours, or else the first.
    pub fn failure(&self) -> Option<&Failure> {
        let ours = |failure: &&Failure| failure.verdict == Verdict::OurFault;
        self.failures.iter().find(ours).or(self.failures.first())
    }

    /// The failure of one pipeline.
    pub fn failure_at(&self, level: Level) -> Option<&Failure> {
        self.failures.iter().find(|it| it.level == Some(level))
    }

    /// What one pipeline produced.
    pub fn output(&self, level: Level) -> Option<&Output> {
        self.outputs.iter().find(|output| output.level == level)
    }

    /// The verdict on the program as a whole.
    pub fn verdict(&self) -> Verdict {
        self.failure().map_or(Verdict::Ok, |it| it.verdict)
    }

    /// The signature of [`Outcome::failure`].
    pub fn signature(&self) -> Option<&str> {
        self.failure().map(|failure| failure.signature.as_str())
    }
}

impl Output {
    pub(crate) fn new(level: Level) -> Self {
        Self { level, compiled: false, not_validated: None, comparison: None, optimized: None, code: None }
    }
}

impl Failure {
    /// A failure of no pipeline in particular, whose signature is `cause` behind the verdict.
    pub(crate) fn new(verdict: Verdict, cause: &str, message: impl Into<String>) -> Self {
        Self {
            verdict,
            signature: format!("{verdict}: {cause}"),
            level: None,
            stage: None,
            message: message.into(),
            stack: Vec::new(),
            wrong_code: None,
        }
    }

    /// Lays the failure at one stage of one pipeline, unless it is the input's or ours.
    pub(crate) fn at(mut self, level: Level, stage: Stage) -> Self {
        if !matches!(self.verdict, Verdict::BadInput | Verdict::OurFault) {
            (self.level, self.stage) = (Some(level), Some(stage));
        }
        self
    }

    /// The signature without its verdict.
    pub fn cause(&self) -> &str {
        self.signature.split_once(": ").map_or("", |(_, it)| it)
    }
}

impl Verdict {
    /// Whether LLVM is at fault.
    pub fn is_bug(self) -> bool {
        use Verdict::*;
        matches!(self, Crash | Fatal | Hang | Invalid | WrongCode)
    }

    /// The name that JSON and signatures use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Unsupported => "unsupported",
            Self::Crash => "crash",
            Self::Fatal => "fatal",
            Self::Hang => "hang",
            Self::Invalid => "invalid",
            Self::WrongCode => "wrong-code",
            Self::BadInput => "bad-input",
            Self::OurFault => "our-fault",
        }
    }
}

impl Phase {
    /// Every phase, in the order of a run.
    pub const ALL: [Self; 10] = [
        Self::Build,
        Self::Setup,
        Self::Verify,
        Self::Reference,
        Self::PassesO0,
        Self::CodegenO0,
        Self::PassesO2,
        Self::CodegenO2,
        Self::Validate,
        Self::Compare,
    ];

    pub(crate) fn of(level: Level, stage: Stage) -> Self {
        match (level, stage) {
            (Level::O0, Stage::Passes) => Self::PassesO0,
            (Level::O0, Stage::Backend) => Self::CodegenO0,
            (Level::O2, Stage::Passes) => Self::PassesO2,
            (Level::O2, Stage::Backend) => Self::CodegenO2,
        }
    }

    /// The part of LLVM under test that runs in this phase, if any does.
    pub fn stage(self) -> Option<Stage> {
        match self {
            Self::PassesO0 | Self::PassesO2 => Some(Stage::Passes),
            Self::CodegenO0 | Self::CodegenO2 => Some(Stage::Backend),
            _ => None,
        }
    }
}

impl Times {
    /// The sum over all phases.
    pub fn total(&self) -> Duration {
        self.0.iter().sum()
    }
}

impl Index<Phase> for Times {
    type Output = Duration;

    fn index(&self, phase: Phase) -> &Duration {
        &self.0[phase as usize]
    }
}

impl AddAssign for Times {
    fn add_assign(&mut self, other: Self) {
        for (sum, time) in self.0.iter_mut().zip(other.0) {
            *sum += time;
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Passes => "optimizer passes",
            Self::Backend => "backend",
        })
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Build => "building the module",
            Self::Setup => "setting LLVM up",
            Self::Verify => "verifying",
            Self::Reference => "running the IR",
            Self::PassesO0 => "O0 passes",
            Self::CodegenO0 => "O0 codegen",
            Self::PassesO2 => "O2 passes",
            Self::CodegenO2 => "O2 codegen",
            Self::Validate => "validating",
            Self::Compare => "running the SPIR-V",
        })
    }
}
