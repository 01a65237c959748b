//! A decoded program, ready to be lowered and launched.

use std::collections::BTreeSet;

use inkwell::context::Context;
use inkwell::module::Module;

use crate::{Input, LLVM_21, Options, Triple, build, ir, lower};

/// A valid, terminating program with no undefined behaviour, and what it is compiled and launched with.
pub struct Program {
    pub(crate) options: Options,
    pub(crate) module: ir::Module,
    pub(crate) extensions: BTreeSet<&'static str>,
    pub(crate) launches: Vec<String>,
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
    pub fn llc_flags(&self) -> Vec<String> {
        let vendor = if LLVM_21 { "INTEL" } else { "ALTERA" };
        let extensions: Vec<String> =
            self.extensions.iter().map(|name| format!("+{}", name.replace("ALTERA", vendor))).collect();
        let flags = [
            (!extensions.is_empty()).then(|| format!("--spirv-ext={}", extensions.join(","))),
            self.options.has("verify-machineinstrs").then(|| "-verify-machineinstrs".into()),
            self.options.has("debug-info").then(|| "--spv-emit-nonsemantic-debug-info".into()),
            Some(if self.options.has("assembly") { "-filetype=asm" } else { "-filetype=obj" }.into()),
        ];
        flags.into_iter().flatten().collect()
    }

    /// For each entry point, its work sizes and arguments: the text of its `; LAUNCH:` line.
    pub fn launches(&self) -> Vec<String> {
        self.launches.clone()
    }
}
