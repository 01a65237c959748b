//! A decoded program, ready to be lowered and launched.

use inkwell::context::Context;
use inkwell::module::Module;
use kernelsmith_model::{Flags, Launch, Switch};

use crate::build::{self, BuiltProgram};
use crate::feature::OutputSwitch;
use crate::input::Input;
use crate::lower;
use crate::options::{Options, Triple};

/// A valid, terminating program with no undefined behaviour, and what it is compiled and launched with.
pub struct Program {
    options: Options,
    built: BuiltProgram,
}

impl Program {
    /// Builds the program that an input stands for.
    pub fn new(input: &Input) -> Self {
        Self { options: input.options.clone(), built: build::program(input) }
    }

    /// Builds the LLVM module.
    pub fn lower<'ctx>(&self, context: &'ctx Context) -> Module<'ctx> {
        lower::module(&self.built.module, &self.options, context)
    }

    /// The target.
    pub fn triple(&self) -> Triple {
        self.options.triple
    }

    /// What `llc` must be given beside the triple and the level.
    pub fn flags(&self) -> Flags {
        let mut extensions = Vec::from_iter(self.built.extensions.iter().copied());
        extensions.sort_by_key(|&extension| <&str>::from(extension));
        let switches = [
            (OutputSwitch::VerifyMachineinstrs, Switch::VerifyMachineCode),
            (OutputSwitch::DebugInfo, Switch::DebugInfo),
        ];
        Flags {
            extensions: extensions.into_iter().map(|extension| format!("+{}", extension.llvm_name())).collect(),
            switches: switches.into_iter().filter(|&(ours, _)| self.options.has(ours)).map(|(_, flag)| flag).collect(),
            assembly: self.options.has(OutputSwitch::Assembly),
        }
    }

    /// The work sizes and arguments of each entry point.
    pub fn launches(&self) -> &[Launch] {
        &self.built.launches
    }
}
