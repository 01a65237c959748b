//! What identifies a failure, and the one line that stands for it in files and reports.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::IntoEnumIterator;

use crate::{Message, MismatchKind, Verdict, pattern};

/// What stays the same between programs that provoke one bug. It holds no ids, names or addresses.
///
/// It displays as one line that starts with the verdict, which is also its form in JSON. The
/// alternate form, `{:#}`, leaves the verdict out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub enum Signature {
    /// The backend refused the module on purpose.
    Unsupported(Message),
    /// The compiler died without an error message.
    Crash(Crash),
    /// The compiler gave up on valid IR.
    Fatal(Message),
    /// The backend refused something that only the O2 passes had put into the module.
    RefusedAfterO2(Message),
    /// A pass left IR behind that the verifier rejects.
    BrokenIr(Message),
    /// The time or the memory ran out.
    Hang {
        /// The pass that was running.
        pass: Option<String>,
    },
    /// The validator rejects the output.
    Invalid(Message),
    /// The SPIR-V is wrong, though the IR that went into the backend was right.
    WrongCode {
        /// In what way it is wrong.
        kind: MismatchKind,
        /// The opcode or the broken rule, if one is to blame.
        hint: Option<String>,
    },
    /// The builtin of this name stays an import.
    MissingBuiltin(String),
    /// The IR is already wrong after the O2 passes.
    Misoptimized(MismatchKind),
    /// The LLVM in use can't read the IR or its flags.
    BadInput(String),
    /// kernelsmith itself failed.
    OurFault(String),
    /// The machine failed. A runner turns this into an error, so it is never stored.
    MachineTrouble,
}

/// How a compiler died.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Crash {
    /// An assertion failed.
    Assertion {
        /// Its text, or else its condition.
        condition: Message,
        /// Where it stands, if the build has symbols.
        site: Option<CrashSite>,
    },
    /// `llvm_unreachable` was reached.
    Unreachable {
        /// Its text.
        reason: Message,
        /// The name of its source file.
        file: String,
    },
    /// The stack overflowed in a recursion that has this function in it.
    StackOverflow(String),
    /// A build without symbols names only the pass that was running.
    InPass(String),
    /// A signal arrived in a known function.
    At(CrashSite),
    /// Nothing is known but how the process ended, such as `SIGSEGV`.
    Unlocated(String),
}

/// The functions on a stack that tell one crash from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CrashSite {
    /// The innermost function.
    pub function: String,
    /// The innermost function of the backend, if that is another.
    pub backend_caller: Option<String>,
}

/// Why a stored line is no signature.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a signature")]
pub struct SignatureError(String);

impl Signature {
    /// The class of the failure.
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Unsupported(_) => Verdict::Unsupported,
            Self::Crash(_) => Verdict::Crash,
            Self::Fatal(_) | Self::RefusedAfterO2(_) | Self::BrokenIr(_) => Verdict::Fatal,
            Self::Hang { .. } => Verdict::Hang,
            Self::Invalid(_) => Verdict::Invalid,
            Self::WrongCode { .. } | Self::Misoptimized(_) => Verdict::WrongCode,
            Self::MissingBuiltin(_) => Verdict::MissingBuiltin,
            Self::BadInput(_) => Verdict::BadInput,
            Self::OurFault(_) | Self::MachineTrouble => Verdict::OurFault,
        }
    }

    /// What the compiler or the validator said, if it said anything.
    pub fn message(&self) -> Option<&Message> {
        match self {
            Self::Unsupported(message)
            | Self::Fatal(message)
            | Self::RefusedAfterO2(message)
            | Self::BrokenIr(message)
            | Self::Invalid(message)
            | Self::Crash(Crash::Assertion { condition: message, .. } | Crash::Unreachable { reason: message, .. }) => {
                Some(message)
            }
            _ => None,
        }
    }

    /// The name that the output wrongly imports. Older folders call a missing builtin wrong code, and this is how a
    /// finding of theirs is recognised.
    pub fn import(&self) -> Option<&str> {
        match self {
            Self::MissingBuiltin(name) | Self::WrongCode { kind: MismatchKind::UnexpectedImport, hint: Some(name) } => {
                Some(name)
            }
            _ => None,
        }
    }

    /// Which guarantee is lost, if that is all that is wrong.
    pub fn loss(&self) -> Option<&str> {
        match self {
            Self::WrongCode { kind, hint } if kind.is_loss() => hint.as_deref(),
            _ => None,
        }
    }

    /// Whether the backend merely has no code for an operation, a builtin, or one of them on some type.
    pub fn is_not_implemented(&self) -> bool {
        self.import().is_some() || matches!(self, Self::Fatal(message) if message.is_gap())
    }

    /// For a crash by a signal, the innermost function of the backend, or else the innermost of all.
    pub fn crashed_function(&self) -> Option<&str> {
        match self {
            Self::Crash(Crash::At(site)) => Some(site.backend_caller.as_ref().unwrap_or(&site.function)),
            _ => None,
        }
    }

    /// The signature that this one shares with those that name other opcodes or imports.
    pub fn without_opcodes(&self) -> Self {
        let mut general = self.clone();
        match &mut general {
            Self::WrongCode { kind: MismatchKind::UnexpectedImport, hint } => *hint = None,
            Self::MissingBuiltin(name) => name.clear(),
            Self::Unsupported(message)
            | Self::Fatal(message)
            | Self::RefusedAfterO2(message)
            | Self::BrokenIr(message)
            | Self::Invalid(message)
            | Self::Crash(Crash::Assertion { condition: message, .. } | Crash::Unreachable { reason: message, .. }) => {
                *message = message.without_opcodes();
            }
            _ => {}
        }
        general
    }
}

impl CrashSite {
    /// Whether all that is known is a pass's own entry point, into which much has been inlined.
    pub fn is_pass_entry(&self) -> bool {
        let method = self.function.rsplit_once("::").map(|(_, method)| method);
        self.backend_caller.is_none() && method.is_some_and(|method| method.starts_with("runOn"))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !f.alternate() {
            write!(f, "{}: ", self.verdict())?;
        }
        match self {
            Self::Unsupported(message) | Self::Fatal(message) | Self::Invalid(message) => write!(f, "{message}"),
            Self::RefusedAfterO2(message) => write!(f, "refused only after O2: {message}"),
            Self::BrokenIr(message) => write!(f, "broken IR: {message}"),
            Self::Crash(crash) => write!(f, "{crash}"),
            Self::Hang { pass } => write!(f, "in {}", pass.as_deref().unwrap_or("an unknown pass")),
            Self::WrongCode { kind, hint: None } => write!(f, "{kind}"),
            Self::WrongCode { kind, hint: Some(hint) } => write!(f, "{kind} ({hint})"),
            Self::Misoptimized(kind) => write!(f, "{kind} after the O2 passes"),
            Self::MissingBuiltin(text) | Self::BadInput(text) | Self::OurFault(text) => f.write_str(text),
            Self::MachineTrouble => f.write_str("trouble with the machine"),
        }
    }
}

impl fmt::Display for Crash {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Assertion { condition, site: None } => write!(f, "assertion `{condition}`"),
            Self::Assertion { condition, site: Some(site) } => write!(f, "assertion `{condition}` in {site}"),
            Self::Unreachable { reason, file } => write!(f, "unreachable `{reason}` in {file}"),
            Self::StackOverflow(function) => write!(f, "stack overflow in {function}"),
            Self::InPass(pass) => write!(f, "in pass {pass}"),
            Self::At(site) => write!(f, "{site}"),
            Self::Unlocated(ending) => f.write_str(ending),
        }
    }
}

impl fmt::Display for CrashSite {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.function)?;
        self.backend_caller.iter().try_for_each(|caller| write!(f, " < {caller}"))
    }
}

/// Reads a signature from a stored file.
impl FromStr for Signature {
    type Err = SignatureError;

    fn from_str(line: &str) -> Result<Self, SignatureError> {
        parse_signature(line).ok_or_else(|| SignatureError(line.into()))
    }
}

fn parse_signature(line: &str) -> Option<Signature> {
    let (verdict, rest) = line.split_once(": ")?;
    let message_after = |prefix| rest.strip_prefix(prefix).map(Message::of_compiler);
    Some(match verdict.parse().ok()? {
        Verdict::Ok => return None,
        Verdict::Unsupported => Signature::Unsupported(Message::of_compiler(rest)),
        Verdict::Crash => Signature::Crash(parse_crash(rest)),
        Verdict::Fatal => (message_after("refused only after O2: ").map(Signature::RefusedAfterO2))
            .or_else(|| message_after("broken IR: ").map(Signature::BrokenIr))
            .unwrap_or_else(|| Signature::Fatal(Message::of_compiler(rest))),
        Verdict::Hang => {
            let pass = Some(rest.strip_prefix("in ")?).filter(|pass| *pass != "an unknown pass");
            Signature::Hang { pass: pass.map(Into::into) }
        }
        Verdict::Invalid => Signature::Invalid(Message::of_validator(rest)),
        Verdict::WrongCode => parse_wrong_code(rest)?,
        Verdict::MissingBuiltin => Signature::MissingBuiltin(rest.into()),
        Verdict::BadInput => Signature::BadInput(rest.into()),
        Verdict::OurFault => Signature::OurFault(rest.into()),
    })
}

fn parse_wrong_code(text: &str) -> Option<Signature> {
    let (kind, rest) = MismatchKind::iter().find_map(|kind| Some((kind, text.strip_prefix(&kind.to_string())?)))?;
    Some(match rest {
        "" => Signature::WrongCode { kind, hint: None },
        " after the O2 passes" => Signature::Misoptimized(kind),
        _ => Signature::WrongCode { kind, hint: Some(rest.strip_prefix(" (")?.strip_suffix(')')?.into()) },
    })
}

fn parse_crash(text: &str) -> Crash {
    let site = |text: &str| match text.split_once(" < ") {
        Some((function, caller)) => CrashSite { function: function.into(), backend_caller: Some(caller.into()) },
        None => CrashSite { function: text.into(), backend_caller: None },
    };
    if let Some(found) = pattern!(r"^assertion `(.*)`(?: in (.*))?$").captures(text) {
        let condition = Message::of_compiler(&found[1]);
        Crash::Assertion { condition, site: found.get(2).map(|place| site(place.as_str())) }
    } else if let Some(found) = pattern!(r"^unreachable `(.*)` in (.*)$").captures(text) {
        Crash::Unreachable { reason: Message::of_compiler(&found[1]), file: found[2].into() }
    } else if let Some(function) = text.strip_prefix("stack overflow in ") {
        Crash::StackOverflow(function.into())
    } else if let Some(pass) = text.strip_prefix("in pass ") {
        Crash::InPass(pass.into())
    } else if pattern!(r"^(SIG[A-Z]+|signal \d+|exit without a message)$").is_match(text) {
        Crash::Unlocated(text.into())
    } else {
        Crash::At(site(text))
    }
}

impl Serialize for Signature {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            true => serializer.collect_str(self),
            false => Self::serialize(self, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Signature {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.is_human_readable() {
            true => String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom),
            false => Self::deserialize(deserializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_signature_reads_back_as_it_was_stored() {
        let message = || Message::of_compiler("cannot select: G_SADDO");
        let site = |caller: Option<&str>| CrashSite { function: "cast".into(), backend_caller: caller.map(Into::into) };
        let kind = MismatchKind::UndefinedBehaviour;
        let crashes = [
            Crash::Assertion { condition: Message::of_compiler("a < b in `c`"), site: None },
            Crash::Assertion { condition: message(), site: Some(site(Some("SPIRVTypes::find"))) },
            Crash::Unreachable { reason: message(), file: String::new() },
            Crash::StackOverflow("visit".into()),
            Crash::InPass("SPIRV emit intrinsics".into()),
            Crash::At(site(None)),
            Crash::Unlocated("SIGSEGV".into()),
        ];
        let others = [
            Signature::Unsupported(message()),
            Signature::Fatal(message()),
            Signature::RefusedAfterO2(message()),
            Signature::BrokenIr(message()),
            Signature::Hang { pass: None },
            Signature::Hang { pass: Some("Legalizer".into()) },
            Signature::Invalid(Message::of_validator("AtomicExchange: expected a scalar")),
            Signature::WrongCode { kind, hint: None },
            Signature::WrongCode { kind, hint: Some("a race (in Store)".into()) },
            Signature::WrongCode { kind: MismatchKind::LostGuarantee, hint: Some("fence is missing".into()) },
            Signature::Misoptimized(kind),
            Signature::MissingBuiltin("atom_min".into()),
            Signature::BadInput("unreadable".into()),
            Signature::OurFault("panic at a.rs:1:2".into()),
        ];
        for signature in crashes.map(Signature::Crash).into_iter().chain(others) {
            assert_eq!(signature.to_string().parse::<Signature>().unwrap(), signature);
        }
        assert!("wrong-code: nonsense".parse::<Signature>().is_err());
    }

    #[test]
    fn opcodes_can_be_left_out() {
        let general = |line: &str| line.parse::<Signature>().unwrap().without_opcodes().to_string();
        assert_eq!(general("fatal: cannot select: G_SADDO"), "fatal: cannot select: _");
        assert_eq!(general("invalid: Expected int as Result Type: IMul"), "invalid: Expected int as Result Type: _");
        assert_eq!(general("wrong-code: unexpected import (atom_min)"), "wrong-code: unexpected import");
        assert_eq!(general("wrong-code: undefined value (FRem)"), "wrong-code: undefined value (FRem)");
    }
}
