//! A module as a compiler is given it.

use inkwell::module::Module;
use kernelsmith_model::{Flags, Target, without_target};

use crate::llvm::portable_text;

/// A module with what it is compiled for. At least one of `module` and `source` is there.
#[derive(Clone, Copy)]
pub struct Unit<'a, 'ctx> {
    pub target: &'a Target,
    pub flags: &'a Flags,
    /// The compiler's own data layout for the target, once that is known.
    pub(crate) layout: Option<&'a str>,
    /// The module, verified, unless the linked LLVM can't read it.
    pub(crate) module: Option<&'a Module<'ctx>>,
    /// The text that it was read from. Another LLVM gets that, since the linked one may have upgraded what it read.
    pub(crate) source: Option<&'a [u8]>,
}

impl Unit<'_, '_> {
    /// The module's text, with the target and the compiler's layout in place of any that it had.
    pub fn text(&self) -> Vec<u8> {
        // These go on the first line, so that every line keeps its number.
        let layout = self.layout.map(|layout| format!("target datalayout = \"{layout}\" ")).unwrap_or_default();
        let header = format!("{layout}target triple = \"{}\" ", self.target);
        let body = match (self.source, self.module) {
            (Some(source), _) => without_target(source),
            (None, module) => without_target(portable_text(module.expect("a unit has IR")).as_bytes()),
        };
        [header.into_bytes(), body].concat()
    }
}
