//! What a comparison concludes.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use crate::Launch;

/// The outcome of holding compiled code to the reference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Comparison {
    /// At least one run was compared, and none differed.
    Agree {
        /// Bytes of buffers that the reference wrote, over all compared runs.
        written: u64,
        /// Those of them whose value the specifications pin down.
        compared: u64,
    },
    /// No run could be judged.
    Skip(Skip),
    /// The compiled code does what the reference rules out.
    Mismatch(Box<Mismatch>),
}

/// Why a run could not be judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}: {detail}")]
pub struct Skip {
    /// The class to count it under.
    pub reason: SkipReason,
    /// The instruction, builtin or limit that was met.
    pub detail: String,
}

impl Skip {
    /// A skip for `reason`, met at `detail`.
    pub fn new(reason: SkipReason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into() }
    }

    /// Code that both front ends share doesn't know the language, so the oracle corrects that.
    pub fn unsupported(detail: impl Into<String>) -> Self {
        Self::new(SkipReason::UnsupportedIr, detail)
    }
}

/// The classes of [`Skip`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SkipReason {
    /// The validator can't judge the output, so that is not run either.
    NotValidated,
    /// The compiler under test reads the IR, and the linked LLVM, through which it is run, does not.
    NewerIr,
    /// The reference has undefined behaviour.
    UndefinedBehaviour,
    /// The reference has a data race.
    DataRace,
    /// The module has no entry point.
    NoKernel,
    /// The launch does not fit the entry point.
    BadLaunch,
    /// An image, sampler, pipe, event or queue is needed.
    OpaqueType,
    /// The IR uses something that the interpreter doesn't model.
    UnsupportedIr,
    /// The SPIR-V uses something that the interpreter doesn't model.
    UnsupportedSpirv,
    /// A branch or an address depends on a value that the specifications leave open.
    OpenValue,
    /// The run needs too many steps or too much memory.
    Limit,
    /// The output is wrong only with a promise of the IR that the reference can't check, and that the run may break.
    UncheckedPromise,
}

impl SkipReason {
    /// Whether the program itself is at fault, which a generated one never should be.
    pub fn is_faulty_program(self) -> bool {
        matches!(self, Self::UndefinedBehaviour | Self::DataRace | Self::BadLaunch)
    }
}

/// Wrong code, with the input that shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mismatch {
    /// In what way the code is wrong.
    pub kind: MismatchKind,
    /// A short hint without ids or values, such as the opcode that made an undefined value.
    /// It is empty for a plain wrong value.
    pub cause: String,
    /// The launch, with its contents pinned.
    pub launch: Launch,
    /// The first output that differs, if the code ran to its end.
    pub difference: Option<Difference>,
}

/// The classes of [`Mismatch`], the most convincing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, EnumIter)]
#[serde(rename_all = "kebab-case")]
pub enum MismatchKind {
    /// An output has a value that the reference rules out.
    #[strum(to_string = "wrong value")]
    WrongValue,
    /// An entry point is gone, or takes other parameters.
    #[strum(to_string = "changed interface")]
    ChangedInterface,
    /// The compiled code has undefined behaviour, or doesn't end.
    #[strum(to_string = "undefined behaviour")]
    UndefinedBehaviour,
    /// An output is defined in the IR and undefined in the compiled code.
    #[strum(to_string = "undefined value")]
    UndefinedValue,
    /// The SPIR-V imports something that the IR defines or never mentions.
    #[strum(to_string = "unexpected import")]
    UnexpectedImport,
    /// The SPIR-V imports a builtin that the backend should have translated.
    #[strum(to_string = "missing builtin")]
    MissingBuiltin,
    /// The SPIR-V asserts something that doesn't hold in the run, such as an alignment.
    #[strum(to_string = "false claim")]
    FalseClaim,
    /// The SPIR-V's arithmetic may be less exact than the IR allows.
    #[strum(to_string = "lost precision")]
    LostPrecision,
    /// An atomic, a fence, a barrier, a volatile access or a `freeze` does less in the SPIR-V than in the IR.
    #[strum(to_string = "lost guarantee")]
    LostGuarantee,
}

impl MismatchKind {
    /// Whether it takes a run to show it, so that it depends on the input.
    pub fn is_of_a_run(self) -> bool {
        matches!(self, Self::WrongValue | Self::UndefinedBehaviour | Self::UndefinedValue) || self.is_loss()
    }

    /// Whether the values of the run are right, and the SPIR-V lacks something else that the IR guarantees.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::FalseClaim | Self::LostPrecision | Self::LostGuarantee)
    }
}

/// One scalar of one buffer that differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// Index into the launch's arguments.
    pub argument: usize,
    /// Byte offset in that buffer.
    pub offset: usize,
    /// What the reference allows, such as `0x3f800000` or `any NaN`.
    pub expected: String,
    /// What the compiled code gave.
    pub actual: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { argument, offset, expected, actual } = self;
        write!(f, "argument {argument}, byte {offset}: expected {expected}, got {actual}")
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if !self.cause.is_empty() {
            write!(f, " ({})", self.cause)?;
        }
        self.difference.iter().try_for_each(|difference| write!(f, ": {difference}"))
    }
}
