//! The oracle that runs the output, and holds it to what the IR computes.

use kernelsmith_interpreter::{Reference, Settings};
use kernelsmith_model::{
    BytesCompared, Comparison, Depth, Failure, Layout, Level, Mismatch, MismatchKind, Phase, Request,
};
use kernelsmith_model::{Signature, Skip, Stage, WrongCode};

use super::{Compiled, Judgement, Oracle, binary, validator};
use crate::llvm::Case;

#[derive(Default)]
pub(super) struct WrongCodeOracle {
    reference: Option<Reference>,
}

impl Oracle for WrongCodeOracle {
    fn depth(&self) -> Depth {
        Depth::Run
    }

    fn phase(&self) -> Phase {
        Phase::Compare
    }

    fn inspect(&mut self, case: &Case, layout: &Layout, request: &Request) -> Option<Skip> {
        let settings = Settings { inputs: request.inputs, layout: Some(layout), ..Settings::default() };
        self.reference.insert(Reference::run_with(&case.module, &case.launches, settings)).fault().cloned()
    }

    fn judge(&self, compiled: &Compiled) -> Judgement {
        let reference = self.reference.as_ref().expect("the program was inspected");
        match reference.compare_spirv(&binary::words(compiled.code)) {
            Comparison::Agree { written, compared } => Judgement::Agreed(BytesCompared { written, compared }),
            Comparison::Skip(skip) => Judgement::Skipped(skip),
            Comparison::Mismatch(mismatch) => {
                Judgement::Failed(wrong_code(*mismatch, compiled, stage_at_fault(reference, compiled)).into())
            }
        }
    }
}

/// The passes are at fault if their output is already wrong. There is no telling if that can't be read.
fn stage_at_fault(reference: &Reference, compiled: &Compiled) -> Option<Stage> {
    if compiled.level == Level::O0 {
        return Some(Stage::Backend);
    }
    Some(match (compiled.optimized)()?.with_dependent(|_, case| reference.compare_ir(&case.module)) {
        Comparison::Mismatch(_) => Stage::Passes,
        _ => Stage::Backend,
    })
}

fn wrong_code(mismatch: Mismatch, compiled: &Compiled, stage: Option<Stage>) -> Failure {
    let (passes_unchecked, stage) = (stage.is_none(), stage.unwrap_or(Stage::Backend));
    let hint = Some(mismatch.cause.clone()).filter(|hint| !hint.is_empty());
    let signature = match stage {
        _ if mismatch.kind == MismatchKind::MissingBuiltin => Signature::MissingBuiltin(mismatch.cause.clone()),
        Stage::Passes => Signature::Misoptimized(mismatch.kind),
        Stage::Backend => Signature::WrongCode { kind: mismatch.kind, hint },
    };
    let failure = Failure::new(signature, mismatch.to_string()).at(compiled.level, stage);
    let disassembly = validator::disassemble(compiled.code).unwrap_or_default();
    Failure { wrong_code: Some(WrongCode { mismatch, disassembly, passes_unchecked }), ..failure }
}
