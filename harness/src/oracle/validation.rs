//! The oracle that holds the output to SPIR-V's own rules.

use kernelsmith_model::{Depth, Failure, Message, Signature, Skip, SkipReason, Target, generalize, pattern};

use super::validator::{self, Validation};
use super::{Compiled, Judgement, Oracle, binary};

pub(super) struct ValidityOracle;

impl Oracle for ValidityOracle {
    fn depth(&self) -> Depth {
        Depth::Validate
    }

    fn judge(&self, compiled: &Compiled) -> Judgement {
        let skipped = |reason| Judgement::Skipped(Skip::new(SkipReason::NotValidated, reason));
        if compiled.flags.assembly {
            return skipped("assembly output".into());
        }
        match validator::validate(&binary::words(compiled.code), compiled.target) {
            Validation::Valid => Judgement::Passed,
            Validation::Invalid(message) => Judgement::Failed(invalid(&message).into()),
            Validation::Unknown(reason) => skipped(reason),
        }
    }
}

/// What `spirv-val` must be given to validate as this oracle does.
pub fn validator_arguments(target: &Target) -> Vec<String> {
    let environment = target.vulkan_environment().into_iter();
    environment.flat_map(|name| ["--target-env", name, "--scalar-block-layout"]).map(String::from).collect()
}

/// The failure for what `spirv-val` wrote about `code`, unless it can't be believed.
pub(crate) fn rejection(code: &[u8], log: &str) -> Option<Failure> {
    let error = &log[log.find("error: ").unwrap_or(0)..];
    match validator::judge_rejection(&binary::words(code), error.into()) {
        Validation::Invalid(message) => Some(invalid(&message)),
        _ => None,
    }
}

pub(super) fn invalid(message: &str) -> Failure {
    let reason = pattern!(r"^error: (line )?\d+: ").replace(message, "");
    Failure::new(Signature::Invalid(Message::of_validator(generalize(&reason))), reason.trim())
}
