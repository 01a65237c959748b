//! How far two signatures say the same thing, and how much one says at all.

use std::collections::BTreeSet;

use kernelsmith_model::{Crash, Message, Signature, Verdict, pattern};

/// Two messages that share so many of their words come from one check, or from its twin.
const SHARED_WORDS: f64 = 0.6;

/// How far two signatures agree. The closest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Agreement {
    Equal,
    /// They differ in an opcode or a builtin, or in where under one function of the backend a signal arrived. Code
    /// that reads what it should not dies wherever the stray value leads, and that differs between processes.
    ButForOneName,
    /// They are in much the same words, or both are crashes, or both are wrong code.
    Similar,
    Different,
    /// They are never one finding. Wrong code must not vanish among the witnesses of a crash, and a lost guarantee
    /// says just what is wrong.
    Incompatible,
}

impl Agreement {
    pub(super) fn between(ours: &Signature, theirs: &Signature) -> Self {
        let is_wrong_code = |signature: &Signature| signature.verdict() == Verdict::WrongCode;
        let both_are = |verdict| ours.verdict() == verdict && theirs.verdict() == verdict;
        let in_one_function = ours.crashed_function().is_some_and(|it| Some(it) == theirs.crashed_function());
        if ours == theirs || ours.import().is_some_and(|name| Some(name) == theirs.import()) {
            Self::Equal
        } else if ours.loss().or(theirs.loss()).is_some() || is_wrong_code(ours) != is_wrong_code(theirs) {
            Self::Incompatible
        } else if ours.without_opcodes() == theirs.without_opcodes() || in_one_function {
            Self::ButForOneName
        } else if both_are(Verdict::WrongCode) || both_are(Verdict::Crash) || shared_words(ours, theirs) >= SHARED_WORDS
        {
            Self::Similar
        } else {
            Self::Different
        }
    }
}

/// Whether a signature says where the trouble is: in which function, opcode or rule, and not just in which pass.
pub(super) fn is_specific(signature: &Signature) -> bool {
    match signature {
        Signature::Crash(Crash::At(site) | Crash::Assertion { site: Some(site), .. }) => !site.is_pass_entry(),
        Signature::Crash(crash) => !matches!(crash, Crash::InPass(_) | Crash::Unlocated(_)),
        Signature::WrongCode { hint, .. } => hint.is_some(),
        _ => signature.message().is_some() || signature.import().is_some(),
    }
}

/// Whether all failures with this signature are one bug. One fix of a lost guarantee may concern a hundred operations,
/// and the passes can make what is refused from any of them.
pub(super) fn says_it_all(signature: &Signature) -> bool {
    signature.loss().is_some() || matches!(signature, Signature::RefusedAfterO2(_))
}

/// The share of the shorter message's words that the other has too. Opcodes don't count.
fn shared_words(ours: &Signature, theirs: &Signature) -> f64 {
    let [ours, theirs] = [ours, theirs].map(|signature| -> BTreeSet<String> {
        let text = signature.without_opcodes().message().map(Message::to_string).unwrap_or_default();
        pattern!("[A-Za-z]+").find_iter(&text).map(|word| word.as_str().to_lowercase()).collect()
    });
    ours.intersection(&theirs).count() as f64 / ours.len().min(theirs.len()).max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::Agreement::*;
    use super::*;

    #[test]
    fn signatures_agree_by_degrees() {
        let integer = "invalid: Expected int scalar or vector type as Result Type: IAdd";
        for (ours, theirs, expected) in [
            ("wrong-code: unexpected import (atom_min)", "missing-builtin: atom_min", Equal),
            (integer, "invalid: Expected int scalar or vector type as Result Type: IMul", ButForOneName),
            ("crash: foldImm < SPIRV::lowerBuiltin", "crash: SPIRV::lowerBuiltin", ButForOneName),
            (integer, "invalid: Expected unsigned int scalar or vector type as Result Type: UDiv", Similar),
            ("wrong-code: wrong value", "wrong-code: undefined value (FRem)", Similar),
            (integer, "invalid: Type Id _ is not a scalar numeric type", Different),
            ("crash: SPIRVTypes::find", "crash: SIGSEGV", Similar),
            (integer, "wrong-code: wrong value", Incompatible),
            ("wrong-code: lost guarantee (fence is missing)", "wrong-code: wrong value", Incompatible),
        ] {
            let [first, second] = [ours, theirs].map(|text| text.parse().unwrap());
            assert_eq!(
                [Agreement::between(&first, &second), Agreement::between(&second, &first)],
                [expected; 2],
                "{theirs}"
            );
        }
    }
}
