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
        let Compiled { code, target, flags, .. } = compiled;
        let validation = if flags.assembly {
            validate_text(code, target)
        } else {
            validator::validate(&binary::words(code), target)
        };
        match validation {
            Validation::Valid => Judgement::Passed,
            Validation::Invalid(message) => Judgement::Failed(invalid(&message).into()),
            Validation::Unknown(reason) => Judgement::Skipped(Skip::new(SkipReason::NotValidated, reason)),
        }
    }
}

/// Text states no version of SPIR-V, so it is invalid only if it is so in each that the triple allows.
fn validate_text(text: &[u8], target: &Target) -> Validation {
    let mut results = target.minor_versions().into_iter().map(|minor| match validator::assemble(text, minor) {
        Ok(words) => validator::validate(&words, target),
        Err(complaint) => Validation::Unknown(format!("spirv-as: {}", generalize(&complaint))),
    });
    match results.next().expect("a triple allows some version") {
        Validation::Invalid(_) if results.any(|result| result == Validation::Valid) => Validation::Valid,
        likeliest => likeliest,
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
