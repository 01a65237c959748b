//! The classes of outcome.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// What became of a program. It displays as the name that JSON and signatures use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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
    /// A builtin stays an import, which only some runtimes resolve.
    MissingBuiltin,
    /// The validator rejects the output.
    Invalid,
    /// The output computes something else than the IR.
    WrongCode,
    /// The LLVM in use can't read the IR or its flags.
    BadInput,
    /// A generated module is invalid or has undefined behaviour, or our own code failed.
    OurFault,
}

impl Verdict {
    /// Whether LLVM is at fault.
    pub fn is_bug(self) -> bool {
        use Verdict::*;
        matches!(self, Crash | Fatal | Hang | MissingBuiltin | Invalid | WrongCode)
    }

    /// Whether the output is valid, so that only comparing it with the IR shows the bug.
    pub fn needs_comparison(self) -> bool {
        matches!(self, Self::MissingBuiltin | Self::WrongCode)
    }
}
