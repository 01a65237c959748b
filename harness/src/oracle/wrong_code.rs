//! Makes a failure of a mismatch.

use kernelsmith_model::{Failure, Level, Mismatch, MismatchKind, Signature, Stage, WrongCode};

use super::Compiled;
use crate::llvm::Case;

impl Compiled<'_> {
    /// The passes are at fault if their output is already wrong. There is no telling if that can't be read.
    pub(super) fn stage_at_fault(&self, is_wrong: impl FnOnce(&Case) -> bool) -> Option<Stage> {
        let blames_passes = self.level != Level::O0 && (self.optimized)()?.with_dependent(|_, case| is_wrong(case));
        Some(if blames_passes { Stage::Passes } else { Stage::Backend })
    }

    pub(super) fn wrong_code(&self, mismatch: Mismatch, stage: Option<Stage>) -> Failure {
        let (passes_unchecked, stage) = (stage.is_none(), stage.unwrap_or(Stage::Backend));
        let hint = Some(mismatch.cause.clone()).filter(|hint| !hint.is_empty());
        let signature = match stage {
            _ if mismatch.kind == MismatchKind::MissingBuiltin => Signature::MissingBuiltin(mismatch.cause.clone()),
            Stage::Passes => Signature::Misoptimized(mismatch.kind),
            Stage::Backend => Signature::WrongCode { kind: mismatch.kind, hint },
        };
        let failure = Failure::new(signature, mismatch.to_string()).at(self.level, stage);
        let disassembly = self.listing();
        Failure { wrong_code: Some(WrongCode { mismatch, disassembly, passes_unchecked }), ..failure }
    }
}
