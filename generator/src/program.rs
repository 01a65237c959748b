//! A decoded program, ready to be lowered and launched.

use std::collections::BTreeSet;

use inkwell::context::Context;
use inkwell::module::Module;
use kernelsmith_model::{Flags, Launch, Switch};

use crate::{Input, LLVM_21, Options, Triple, build, ir, lower};

/// A valid, terminating program with no undefined behaviour, and what it is compiled and launched with.
pub struct Program {
    pub(crate) options: Options,
    pub(crate) module: ir::Module,
    pub(crate) extensions: BTreeSet<&'static str>,
    pub(crate) launches: Vec<Launch>,
}

impl Program {
    /// Builds the program that an input stands for.
    pub fn new(input: &Input) -> Self {
        build::program(input)
    }

    /// Builds the LLVM module.
    pub fn lower<'ctx>(&self, context: &'ctx Context) -> Module<'ctx> {
        lower::module(self, context)
    }

    /// The target.
    pub fn triple(&self) -> Triple {
        self.options.triple
    }

    /// What `llc` must be given beside the triple and the level.
    pub fn flags(&self) -> Flags {
        let vendor = if LLVM_21 { "INTEL" } else { "ALTERA" };
        let switches = [("verify-machineinstrs", Switch::VerifyMachineCode), ("debug-info", Switch::DebugInfo)];
        Flags {
            extensions: self.extensions.iter().map(|name| format!("+{}", name.replace("ALTERA", vendor))).collect(),
            switches: switches.into_iter().filter(|(name, _)| self.options.has(name)).map(|(_, flag)| flag).collect(),
            assembly: self.options.has("assembly"),
        }
    }

    /// The work sizes and arguments of each entry point.
    pub fn launches(&self) -> &[Launch] {
        &self.launches
    }
}
