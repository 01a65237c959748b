//! Compiles with the `opt` and `llc` of any build.

use kernelsmith_model::{Failure, IrFile, Phase, Signature, Stage, Target};

use super::attempt::Attempt;
use super::stock::{StockCommand, StockRun};
use super::tools::Tools;
use super::{Compiler, linked};
use crate::Judged;
use crate::llvm::{self, Case, portable_text};

pub(super) struct Executables(pub Tools);

impl Executables {
    fn run(&self, case: &Case, attempt: &Attempt, last: Stage) -> Judged<StockRun> {
        attempt.enter(Phase::Setup);
        let command = StockCommand::new(&case.reproducer(), attempt.level).up_to(last);
        let cant_run = |error| Failure::new(Signature::OurFault("can't run LLVM".into()), format!("{error}"));
        Ok(command.run(&self.0, attempt.time_limit).map_err(cant_run)?)
    }
}

impl Compiler for Executables {
    fn data_layout(&self, target: &Target) -> Result<String, String> {
        linked::data_layout(target)
    }

    fn compile(&self, case: &Case, attempt: &Attempt) -> Judged<Vec<u8>> {
        let run = self.run(case, attempt, Stage::Backend)?;
        attempt.show_optimized(|| {
            let file = IrFile::new("optimized", run.optimized.as_ref()?).ok()?;
            Some(portable_text(&Case::read(&file, None, &llvm::new_context()).ok()?.module))
        });
        run.failure.map_or(Ok(run.code.unwrap_or_default()), |failure| Err(failure.into()))
    }

    fn optimize(&self, case: &Case, attempt: &Attempt) -> Judged<Vec<u8>> {
        let run = self.run(case, attempt, Stage::Passes)?;
        let unchanged = || portable_text(&case.module).into();
        run.failure.map_or_else(|| Ok(run.optimized.unwrap_or_else(unchanged)), |failure| Err(failure.into()))
    }

    /// Another build may have assertions and no optimization.
    fn slowness(&self) -> u32 {
        4
    }
}
