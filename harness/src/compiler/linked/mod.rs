//! Compiles with the LLVM that this executable was linked with.

mod machine;
mod reset;

use std::cell::Cell;

use kernelsmith_model::{Failure, Flags, Level, Phase, Signature, Stage, Target, generalize};

use super::Compiler;
use super::attempt::Attempt;
use super::diagnosis::general_message;
use crate::Judged;
use crate::llvm::{Case, portable_text};
use machine::Machine;
pub(crate) use machine::{data_layout, die_on_fatal_errors};
pub(super) use reset::Reset;

pub(super) struct Linked {
    /// Without one, the backend can run only once in a process.
    reset: Option<Reset>,
    /// What LLVM's options are set to. Setting them goes through all of its thousands, so that is done only on a change.
    flags: Cell<Option<Flags>>,
}

impl Linked {
    pub(super) fn new(reset: Option<Reset>) -> Self {
        machine::initialize();
        Self { reset, flags: Cell::default() }
    }

    /// Puts the backend into the state that `llc` would start in, and makes a machine for the case.
    fn prepare(&self, case: &Case, attempt: &Attempt) -> Judged<Machine> {
        let bad_input = |reason: &str| Failure::new(Signature::BadInput(generalize(reason)), reason.trim());
        attempt.enter(Phase::Setup);
        self.reset.iter().for_each(Reset::apply);
        if self.flags.take().as_ref() != Some(&case.flags) {
            machine::set_options(&case.flags);
            if let Some((_, complaint)) = attempt.monitor.take_log().split_once("--spirv-ext option: ") {
                return Err(bad_input(complaint).into());
            }
        }
        self.flags.set(Some(case.flags.clone()));
        Ok(Machine::new(&case.target(), attempt.level).map_err(|reason| bad_input(&reason))?)
    }
}

impl Compiler for Linked {
    fn data_layout(&self, target: &Target) -> Result<String, String> {
        data_layout(target)
    }

    fn compile(&self, case: &Case, attempt: &Attempt) -> Judged<Vec<u8>> {
        let (machine, level) = (self.prepare(case, attempt)?, attempt.level);
        attempt.enter(Phase::of(level, Stage::Passes));
        machine.run_passes(&case.module);
        attempt.enter(Phase::Verify);
        // `opt` verifies its output too, so that the backend isn't blamed for what it was handed.
        if level == Level::O2
            && let Err(reason) = case.module.verify()
        {
            let reason = reason.to_string_lossy();
            let failure = Failure::new(Signature::BrokenIr(general_message(&reason)), reason);
            return Err(failure.at(level, Stage::Passes).into());
        }
        attempt.show_optimized(|| Some(portable_text(&case.module)));
        attempt.enter(Phase::of(level, Stage::Backend));
        let code = machine.emit(&case.module, &case.flags);
        // The machine is freed on return.
        attempt.enter(Phase::Setup);
        Ok(code)
    }

    fn optimize(&self, case: &Case, attempt: &Attempt) -> Judged<Vec<u8>> {
        self.prepare(case, attempt)?.run_passes(&case.module);
        Ok(portable_text(&case.module).into())
    }

    fn is_reusable(&self) -> bool {
        self.reset.is_some()
    }
}
