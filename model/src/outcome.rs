//! What the harness concludes about a program.

use serde::{Deserialize, Serialize};

use crate::{Layout, Level, Mismatch, Reproducer, Signature, Skip, Stage, Times, Verdict};

/// Everything that one request showed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// At most one for each level, O0 first.
    pub failures: Vec<Failure>,
    /// One for each level that was started, O0 first.
    pub outputs: Vec<Output>,
    /// Undefined behaviour or a race in some run of a launch that the program gives. The other runs were compared.
    pub reference_fault: Option<Skip>,
    /// The module's instruction count before any pass.
    pub instructions: usize,
    /// The backend's blocks that were reached, failure or not, in ascending order.
    pub coverage: Vec<u32>,
    /// Where the CPU time went.
    pub times: Times,
    /// An artefact: the module before any pass, with the triple that it was compiled for.
    pub original: Option<Reproducer>,
    /// An artefact: the compiler's data layout for that triple.
    pub layout: Option<Layout>,
    /// Whether this program showed that LLVM keeps state between modules. Each later one gets fresh processes.
    pub left_the_loop: bool,
}

/// What one level produced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    /// The pipeline.
    pub level: Level,
    /// Whether code generation ran to its end.
    pub compiled: bool,
    /// Why an oracle could not judge the output. Those after it that need valid output were not asked.
    pub skip: Option<Skip>,
    /// How much of the output's results was compared, if all of that agreed with the reference.
    pub agreed: Option<BytesCompared>,
    /// An artefact: the IR after this level's passes, if the linked LLVM can read it.
    pub optimized: Option<String>,
    /// An artefact: the SPIR-V module, or its text under `-filetype=asm`.
    pub code: Option<Vec<u8>>,
}

/// The extent of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BytesCompared {
    /// Bytes of buffers that the reference wrote, over all compared runs.
    pub written: u64,
    /// Those of them whose value the specifications pin down.
    pub compared: u64,
}

/// One way in which a program did not pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// What identifies it.
    pub signature: Signature,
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
    /// Whether the passes could be at fault unseen, since the linked LLVM can't read what they wrote.
    pub passes_unchecked: bool,
}

impl Outcome {
    /// The failure that decides the verdict: one of ours, or else the first, unless that is only a lost guarantee.
    pub fn failure(&self) -> Option<&Failure> {
        self.failures.iter().min_by_key(|it| (it.verdict() != Verdict::OurFault, it.signature.loss().is_some()))
    }

    /// The failure of one pipeline.
    pub fn failure_at(&self, level: Level) -> Option<&Failure> {
        self.failures.iter().find(|failure| failure.level == Some(level))
    }

    /// What one pipeline produced.
    pub fn output(&self, level: Level) -> Option<&Output> {
        self.outputs.iter().find(|output| output.level == level)
    }

    /// The verdict on the program as a whole.
    pub fn verdict(&self) -> Verdict {
        self.failure().map_or(Verdict::Ok, Failure::verdict)
    }

    /// The signature of [`Outcome::failure`].
    pub fn signature(&self) -> Option<&Signature> {
        self.failure().map(|failure| &failure.signature)
    }

    /// The first reason why some output was not judged in full.
    pub fn skip(&self) -> Option<&Skip> {
        self.outputs.iter().find_map(|output| output.skip.as_ref())
    }

    /// The blocks that a guided fuzzer is told of. An output that passes unjudged earns none, or it would breed more.
    pub fn rewarded_coverage(&self) -> &[u32] {
        if self.failures.is_empty() && self.skip().is_some() { &[] } else { &self.coverage }
    }
}

impl Output {
    /// The output of a pipeline that has only just started.
    pub fn new(level: Level) -> Self {
        Self { level, compiled: false, skip: None, agreed: None, optimized: None, code: None }
    }
}

impl Failure {
    /// A failure of no pipeline in particular.
    pub fn new(signature: Signature, message: impl Into<String>) -> Self {
        Self { signature, level: None, stage: None, message: message.into(), stack: Vec::new(), wrong_code: None }
    }

    /// Lays the failure at one stage of one pipeline, unless it is the input's or ours.
    pub fn at(mut self, level: Level, stage: Stage) -> Self {
        if !matches!(self.verdict(), Verdict::BadInput | Verdict::OurFault) {
            (self.level, self.stage) = (Some(level), Some(stage));
        }
        self
    }

    /// Its class, which is never [`Verdict::Ok`].
    pub fn verdict(&self) -> Verdict {
        self.signature.verdict()
    }
}
