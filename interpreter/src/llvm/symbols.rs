//! Which names a module's SPIR-V may import.

use rustc_hash::FxHashMap;

use super::mangling::BuiltinName;
use super::raw::Module;
use crate::value::Rounding;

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
            (global.name().into(), if global.is_external() { Symbol::External } else { Symbol::Defined })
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
            _ if let Some(intrinsic) = name.strip_prefix("spirv.llvm_") => {
                Some(format!("llvm.{}", intrinsic.split('_').next().unwrap_or_default()))
            }
            Some(Symbol::Builtin) | None => Some(family(BuiltinName::parse(name).name)),
        }
    }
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
