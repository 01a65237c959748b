//! Makes a failure of a mismatch.

use kernelsmith_interpreter::made_up_launches;
use kernelsmith_model::{Failure, Launch, Level, Mismatch, MismatchKind, Signature, Stage, WrongCode};

use super::{Compiled, Judgement};
use crate::llvm::Case;

/// A launch that fits the module, for the reproducer of a mismatch that needs no run.
pub(super) fn any_launch(case: &Case) -> Option<Launch> {
    case.launches.first().cloned().or_else(|| made_up_launches(&case.module).pop())
}

impl Compiled<'_> {
    pub(super) fn changed_by_backend(&self, cause: &str, launch: &Launch) -> Judgement {
        let (kind, launch) = (MismatchKind::ChangedInterface, launch.clone());
        let mismatch = Mismatch { kind, cause: cause.into(), launch, difference: None };
        Judgement::Failed(self.wrong_code(mismatch, Some(Stage::Backend)).into())
    }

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
