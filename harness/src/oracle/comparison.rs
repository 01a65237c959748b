//! The oracle that runs the output, and holds it to what the IR computes.

use kernelsmith_interpreter::{Reference, Settings};
use kernelsmith_model::{BytesCompared, Comparison, Depth, Layout, Phase, Request, Skip, Subject};

use super::{Compiled, Judgement, Oracle, binary};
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
        let every_kernel = matches!(request.subject, Subject::Ir(_));
        let settings = Settings { inputs: request.inputs, layout: Some(layout), every_kernel, ..Settings::default() };
        self.reference.insert(Reference::run_with(&case.module, &case.launches, settings)).fault().cloned()
    }

    fn judge(&self, compiled: &Compiled) -> Judgement {
        let reference = self.reference.as_ref().expect("the program was inspected");
        match reference.compare_spirv(&binary::words(compiled.code)) {
            Comparison::Agree { written, compared } => Judgement::Agreed(BytesCompared { written, compared }),
            Comparison::Skip(skip) => Judgement::Skipped(skip),
            Comparison::Mismatch(mismatch) => {
                let is_wrong = |optimized: &Case| {
                    mismatch.kind.is_of_a_run()
                        && matches!(reference.compare_ir(&optimized.module), Comparison::Mismatch(_))
                };
                let stage = compiled.stage_at_fault(is_wrong);
                Judgement::Failed(compiled.wrong_code(*mismatch, stage).into())
            }
        }
    }
}
