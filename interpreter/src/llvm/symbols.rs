//! Which names a module's SPIR-V may import.

use kernelsmith_model::MismatchKind;
use rustc_hash::FxHashMap;

use super::address_space;
use super::mangling::BuiltinName;
use super::raw::{Module, Value, starts_with_type};
use crate::value::Rounding;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Symbol {
    Defined,
    /// Another name for a definition.
    Alias,
    /// Declared, and left to another module.
    External,
    /// Declared, and left to the backend.
    Builtin,
    /// An array in local memory whose size the launch decides.
    DynamicLocal,
}

#[derive(Default)]
pub struct Symbols {
    by_name: FxHashMap<String, Symbol>,
    /// AMD's runtime turns SPIR-V back into LLVM IR, so for its triple the backend passes intrinsics on by design.
    passes_intrinsics_on: bool,
}

impl Symbols {
    pub(super) fn of(module: Module) -> Self {
        let is_dynamic = |global: Value| {
            let is_empty = global.value_type().and_then(|ty| module.extent(ty)).is_some_and(|extent| extent.size == 0);
            is_empty && global.ty().address_space() == Some(address_space::WORKGROUP)
        };
        let symbol = |global: Value| match global.is_external() {
            true if is_dynamic(global) => Symbol::DynamicLocal,
            true => Symbol::External,
            false => Symbol::Defined,
        };
        let globals = module.functions().chain(module.variables());
        let aliases = module.aliases().map(|alias| (alias.name().into(), Symbol::Alias));
        Self {
            by_name: globals.map(|global| (global.name().into(), symbol(global))).chain(aliases).collect(),
            passes_intrinsics_on: module.target().is_amd(),
        }
    }

    pub(super) fn mark_builtin(&mut self, name: &str) {
        if let Some(symbol) = self.by_name.get_mut(name) {
            *symbol = Symbol::Builtin;
        }
    }

    pub fn is_dynamic_local(&self, name: &str) -> bool {
        self.by_name.get(name) == Some(&Symbol::DynamicLocal)
    }

    /// What is wrong with an import that no other module could be expected to define, and what to call it.
    pub fn objection_to(&self, name: &str) -> Option<(MismatchKind, String)> {
        let family = || family(BuiltinName::parse(name).name);
        match (self.by_name.get(name), imported_intrinsic(name)) {
            (Some(Symbol::Defined), _) => Some((MismatchKind::UnexpectedImport, "a definition".into())),
            (Some(Symbol::Alias), _) => Some((MismatchKind::UnexpectedImport, "an alias".into())),
            (_, Some(_)) if self.passes_intrinsics_on => None,
            (Some(Symbol::External | Symbol::DynamicLocal), _) => None,
            (_, Some(intrinsic)) => {
                let first_word = intrinsic.split('.').next().unwrap_or_default();
                Some((MismatchKind::MissingBuiltin, format!("llvm.{first_word}")))
            }
            (Some(Symbol::Builtin), _) => Some((MismatchKind::MissingBuiltin, family())),
            (None, _) => Some((MismatchKind::UnexpectedImport, family())),
        }
    }
}

/// The intrinsic, without `llvm.` and its types, that the backend has wrapped in an import `spirv.llvm_NAME_TYPES`.
pub fn imported_intrinsic(import: &str) -> Option<String> {
    let words = import.strip_prefix("spirv.llvm_")?.split('_');
    Some(words.take_while(|word| !starts_with_type(word)).collect::<Vec<_>>().join("."))
}

/// A builtin's name without its vector length, result type, rounding mode and the like.
fn family(name: &str) -> String {
    let is_suffix = |part: &str| matches!(part, "sat" | "explicit") || Rounding::from_suffix(part).is_some();
    let parts =
        name.rsplit_once("_R").filter(|(start, _)| *start != "__spirv").map_or(name, |(start, _)| start).split('_');
    let name = parts.filter(|part| !is_suffix(part)).collect::<Vec<_>>().join("_");
    let has_length = ["convert_", "vload", "vstore"].iter().any(|start| name.starts_with(start));
    if has_length { name.trim_end_matches(char::is_numeric).into() } else { name }
}

#[cfg(test)]
mod tests {
    #[test]
    fn variants_of_a_builtin_are_one_family() {
        let names = ["convert_half4_sat_rtz", "__spirv_ocl_vloadn_Rint2", "__spirv_ReadClockKHR_Rulong", "exp10"];
        assert_eq!(names.map(super::family), ["convert_half", "__spirv_ocl_vloadn", "__spirv_ReadClockKHR", "exp10"]);
    }
}
