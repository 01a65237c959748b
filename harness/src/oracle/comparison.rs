//! The oracle that runs the output, and holds it to what the IR computes and guarantees.

use kernelsmith_interpreter::{Reference, Settings};
use kernelsmith_model::{
    BytesCompared, Comparison, Depth, Failure, Guarantees, Layout, Phase, Request, Skip, Stage, Subject,
};

use super::{Compiled, Judgement, Oracle};
use crate::llvm::Case;

#[derive(Default)]
pub(super) struct WrongCodeOracle {
    /// The reference of the program that was last inspected, and the losses that count for it.
    inspected: Option<(Reference, Guarantees)>,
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
        let reference = Reference::run_with(&case.module, &case.launches, settings);
        self.inspected.insert((reference, request.guarantees.clone())).0.fault().cloned()
    }

    fn judge(&self, compiled: &Compiled) -> Judgement {
        let (reference, guarantees) = self.inspected.as_ref().expect("the program was inspected");
        let words = match compiled.runnable() {
            Ok(words) => words,
            Err(skip) => return Judgement::Skipped(skip),
        };
        let (comparison, mut suspicions) = reference.examine_spirv(&words);
        suspicions.retain(|cause| guarantees.include(cause));
        // Running the passes again is dear, so only a program that seems to have lost something pays for it.
        if !matches!(comparison, Comparison::Mismatch(_))
            && !suspicions.is_empty()
            && let Some(input) = (compiled.optimized)()
        {
            let lost = input
                .with_dependent(|_, case| reference.lost_guarantees(&words, &suspicions, &case.module, compiled.level));
            if let Some(lost) = lost.into_iter().find(|lost| guarantees.include(&lost.mismatch.cause)) {
                let message =
                    format!("{}\nIn the IR: {}\nIn the SPIR-V: {}", lost.mismatch, lost.promised, lost.actual);
                let failure = compiled.wrong_code(lost.mismatch, Some(Stage::Backend));
                return Judgement::Failed(Failure { message, ..failure }.into());
            }
        }
        match comparison {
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
