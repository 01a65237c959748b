//! The oracle that runs the output, and holds it to what the IR computes.

use kernelsmith_interpreter::{Reference, Settings};
use kernelsmith_model::{BytesCompared, Comparison, Depth, Failure, Level, Mismatch, Phase, Request};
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

    fn inspect(&mut self, case: &Case, request: &Request) -> Option<Skip> {
        let settings = Settings { inputs: request.inputs, ..Settings::default() };
        self.reference.insert(Reference::run_with(&case.module, &case.launches, settings)).fault().cloned()
    }

    fn judge(&self, compiled: &Compiled) -> Judgement {
        let reference = self.reference.as_ref().expect("the program was inspected");
        match reference.compare_spirv(&binary::words(compiled.code)) {
            Comparison::Agree { written, compared } => Judgement::Agreed(BytesCompared { written, compared }),
            Comparison::Skip(skip) => Judgement::Skipped(skip),
            Comparison::Mismatch(mismatch) => {
                let stage = stage_at_fault(reference, compiled);
                Judgement::Failed(wrong_code(*mismatch, compiled.code, stage).at(compiled.level, stage).into())
            }
        }
    }
}

/// The passes are at fault if their output is already wrong.
fn stage_at_fault(reference: &Reference, compiled: &Compiled) -> Stage {
    let optimized = (compiled.level == Level::O2).then(compiled.optimized).flatten();
    match optimized.map(|owned| owned.with_dependent(|_, case| reference.compare_ir(&case.module))) {
        Some(Comparison::Mismatch(_)) => Stage::Passes,
        _ => Stage::Backend,
    }
}

fn wrong_code(mismatch: Mismatch, code: &[u8], stage: Stage) -> Failure {
    let hint = Some(mismatch.cause.clone()).filter(|hint| !hint.is_empty());
    let signature = match stage {
        Stage::Passes => Signature::Misoptimized(mismatch.kind),
        Stage::Backend => Signature::WrongCode { kind: mismatch.kind, hint },
    };
    let failure = Failure::new(signature, mismatch.to_string());
    let disassembly = validator::disassemble(code).unwrap_or_default();
    Failure { wrong_code: Some(WrongCode { mismatch, disassembly }), ..failure }
}
