//! Which names a module's SPIR-V may import.

use rustc_hash::FxHashMap;

use super::mangling::Signature;
use super::raw::Module;

#[derive(Clone, Copy)]
enum Symbol {
    Defined,
    /// Declared, and left to another module.
    External,
    /// Declared, and left to the backend.
    Builtin,
}

pub struct Symbols(FxHashMap<String, Symbol>);

impl Symbols {
    pub(super) fn of(module: Module) -> Self {
        let symbols = module.functions().chain(module.variables()).map(|global| {
            (
                global.name().into(),
                if global.is_external() {
                    Symbol::External
                } else {
                    Symbol::Defined
                },
            )
        });
        Self(symbols.collect())
    }

    pub(super) fn mark_builtin(&mut self, name: &str) {
        if let Some(symbol) = self.0.get_mut(name) {
            *symbol = Symbol::Builtin;
        }
    }

    /// What to call an import that no other module could be expected to define.
    pub fn unexpected(&self, name: &str) -> Option<String> {
        match self.0.get(name) {
            Some(Symbol::External) => None,
            Some(Symbol::Defined) => Some("a definition".into()),
            // The backend wraps an intrinsic in `spirv.llvm_NAME_TYPES`.
            _ if let Some(intrinsic) = name.strip_prefix("spirv.llvm_") => Some(format!(
                "llvm.{}",
                intrinsic.split('_').next().unwrap_or_default()
            )),
            Some(Symbol::Builtin) | None => Some(Signature::parse(name).name.into()),
        }
    }
}
