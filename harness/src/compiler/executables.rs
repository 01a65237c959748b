//! Compiles with the `opt` and `llc` of any build.

use std::cell::RefCell;
use std::io;

use kernelsmith_model::{Failure, Flags, Level, Phase, Signature, pattern, portable};

use super::Compiler;
use super::attempt::Attempt;
use super::diagnosis::{unknown_intrinsic, unreadable};
use super::stock::{StockCommand, StockRun};
use super::tools::Tools;
use super::unit::Unit;
use crate::Judged;

/// Another build may have assertions and no optimization.
const SLOWNESS: u32 = 4;

pub(super) struct Executables {
    tools: Tools,
    /// The flags that `llc` last took. Failures come in runs, while one is being reduced.
    taken: RefCell<Flags>,
}

impl Executables {
    pub(super) fn new(tools: Tools) -> Self {
        Self { tools, taken: RefCell::default() }
    }

    /// What the last of the commands wrote.
    fn run(&self, command: StockCommand, attempt: &Attempt) -> Judged<Vec<u8>> {
        attempt.enter(Phase::Setup);
        let cant_run = |error: io::Error| Failure::new(Signature::MachineTrouble, error.to_string());
        let StockRun { failure, output, .. } = command.run(&self.tools, attempt.time_limit).map_err(cant_run)?;
        failure.map_or(Ok(output), |failure| Err(failure.into()))
    }

    /// The same for commands that no readable module can fail.
    fn probe(&self, command: StockCommand, attempt: &Attempt) -> Judged<Vec<u8>> {
        self.run(command, attempt).map_err(|failure| match failure.signature {
            Signature::MachineTrouble | Signature::BadInput(_) => failure,
            _ => unreadable(failure.message),
        })
    }
}

impl Compiler for Executables {
    fn read(&self, unit: &Unit, attempt: &Attempt) -> Judged<Vec<u8>> {
        if !unit.flags.options().is_empty() && *self.taken.borrow() != *unit.flags {
            let empty = Unit { module: None, source: Some(b""), ..*unit };
            self.probe(StockCommand::compiling(empty.text(), unit.flags, Level::O0), attempt)?;
            self.taken.replace(unit.flags.clone());
        }
        // The parser gives attributes to each intrinsic that it knows, and the portable text has none.
        let printed = self.probe(StockCommand::printing(portable(&unit.text()), None), attempt)?;
        let bare = pattern!(r#"(?m)^declare [^@\n]*@"?(llvm\.[^"(]*)"?\(.*\)$"#);
        let unknown = bare.captures(&String::from_utf8_lossy(&printed)).map(|found| unknown_intrinsic(&found[1]));
        unknown.map_or(Ok(printed), Err)
    }

    fn compile(&self, unit: &Unit, attempt: &Attempt) -> Judged<Vec<u8>> {
        attempt.show_optimized(|| self.optimize(unit, attempt).ok());
        self.run(StockCommand::compiling(unit.text(), unit.flags, attempt.level), attempt)
    }

    fn optimize(&self, unit: &Unit, attempt: &Attempt) -> Judged<Vec<u8>> {
        let passes = Some(attempt.level).filter(|&level| unit.flags.runs_passes(level));
        self.run(StockCommand::printing(unit.text(), passes), attempt)
    }

    fn disassemble(&self, bitcode: &[u8], attempt: &Attempt) -> Judged<Vec<u8>> {
        self.probe(StockCommand::printing(bitcode.into(), None), attempt)
    }

    fn compiles_unread(&self) -> bool {
        true
    }

    fn slowness(&self) -> u32 {
        SLOWNESS
    }
}
