//! Compiles in the worker itself: with the linked LLVM, or with another build's libraries.

mod reset;
mod shim;

use std::cell::RefCell;
use std::ptr;
use std::sync::atomic::Ordering;

use kernelsmith_model::{Failure, Flags, Level, Phase, Signature, Stage};

use super::Compiler;
use super::attempt::Attempt;
use super::diagnosis::{general_message, unknown_intrinsic, unreadable};
use super::unit::Unit;
use crate::Judged;
use crate::system::symbols::Symbols;
use reset::Reset;
pub use shim::linked_layout;
pub(crate) use shim::{Shim, new_context};
use shim::{ShimModule, TargetMachine};

pub(super) struct InProcess {
    shim: &'static Shim,
    reset: Option<Reset>,
    /// What LLVM's options are set to. Setting one goes through all of its thousands, so only changes are made.
    flags: RefCell<Flags>,
    /// The vendor in the last triple. A machine for AMD's overwrites the option for extensions with all of them.
    vendor: RefCell<String>,
    slowness: u32,
}

impl InProcess {
    pub(super) fn new(shim: &'static Shim, symbols: &Symbols, slowness: u32) -> Self {
        shim.initialize();
        Self { shim, reset: Reset::new(symbols), flags: RefCell::default(), vendor: RefCell::default(), slowness }
    }

    /// Puts the backend into the state that `llc` would start in, with the unit read and a machine for it.
    fn prepare<'a>(&self, unit: &Unit<'a, '_>, attempt: &Attempt) -> Judged<TargetMachine<'a>> {
        attempt.enter(Phase::Read);
        let module = match unit.module.filter(|_| ptr::eq(self.shim, Shim::linked())) {
            Some(module) => ShimModule::linked(module),
            None => {
                let module = self.shim.parse(&unit.text()).map_err(unreadable)?;
                module.verify().map_err(unreadable)?;
                module
            }
        };
        module.unknown_intrinsic().map_or(Ok(()), |name| Err(unknown_intrinsic(&name)))?;
        attempt.enter(Phase::Setup);
        self.reset.iter().for_each(Reset::apply);
        self.set_flags(unit).map_err(|complaint| unreadable(attempt.monitor.take_log() + &complaint))?;
        module.into_machine(attempt.level).map_err(unreadable)
    }

    fn set_flags(&self, unit: &Unit) -> Result<(), String> {
        let (current, wanted) = (&mut *self.flags.borrow_mut(), unit.flags);
        let vendor = unit.target.triple().split('-').nth(1).unwrap_or_default();
        let is_other_vendor = self.vendor.replace(vendor.into()) != vendor;
        let after_stray_machine = shim::MADE_STRAY_MACHINE.swap(false, Ordering::Relaxed);
        for switch in &current.switches ^ &wanted.switches {
            self.shim.set_option(&format!("{switch}={}", wanted.switches.contains(&switch)))?;
            current.switches = &current.switches ^ &[switch].into();
        }
        if is_other_vendor || after_stray_machine || current.extensions != wanted.extensions {
            // A list that is refused may have been taken in part, so the next one must be set whatever it is.
            current.extensions = vec![String::new()];
            self.shim.set_option(&format!("--spirv-ext={}", wanted.extensions.join(",")))?;
            current.extensions.clone_from(&wanted.extensions);
        }
        Ok(())
    }
}

impl Compiler for InProcess {
    fn read(&self, unit: &Unit, attempt: &Attempt) -> Judged<Vec<u8>> {
        Ok(self.prepare(unit, attempt)?.module.print())
    }

    fn compile(&self, unit: &Unit, attempt: &Attempt) -> Judged<Vec<u8>> {
        let (machine, level) = (self.prepare(unit, attempt)?, attempt.level);
        attempt.enter(Phase::of(level, Stage::Passes));
        if unit.flags.runs_passes(level) {
            machine.run_passes();
        }
        attempt.enter(Phase::Verify);
        // `opt` verifies its output too, so that the backend isn't blamed for what it was handed.
        if level == Level::O2
            && let Err(reason) = machine.module.verify()
        {
            let failure = Failure::new(Signature::BrokenIr(general_message(&reason)), reason);
            return Err(failure.at(level, Stage::Passes).into());
        }
        attempt.show_optimized(|| Some(machine.module.print()));
        attempt.enter(Phase::of(level, Stage::Backend));
        let code = machine.emit(unit.flags.assembly);
        // The machine is freed on return.
        attempt.enter(Phase::Setup);
        Ok(code)
    }

    fn optimize(&self, unit: &Unit, attempt: &Attempt) -> Judged<Vec<u8>> {
        let machine = self.prepare(unit, attempt)?;
        if unit.flags.runs_passes(attempt.level) {
            machine.run_passes();
        }
        Ok(machine.module.print())
    }

    fn disassemble(&self, bitcode: &[u8], attempt: &Attempt) -> Judged<Vec<u8>> {
        attempt.enter(Phase::Read);
        Ok(self.shim.parse(bitcode).map_err(unreadable)?.print())
    }

    fn slowness(&self) -> u32 {
        self.slowness
    }
}
