//! What a module's SPIR-V is read by: which names it may import, and what its resources and exports stand for.

use kernelsmith_model::{Binding, MismatchKind, Resource, Skip};
use rustc_hash::FxHashMap;

use super::address_space;
use super::mangling::BuiltinName;
use super::outside::{Outside, outside};
use super::raw::{Module, Value, starts_with_type};
use crate::program::{AddressSpace, Parameter, Type};
use crate::value::{Rounding, Scalar};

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

/// How a parameter or a result lies in memory, and where it points.
#[derive(PartialEq, Eq)]
struct Shape {
    size: u64,
    lanes: u64,
    first: Scalar,
    space: Option<AddressSpace>,
    is_by_value: bool,
}

/// The shapes of a function's parameters, and then that of its result.
fn signature(parameters: &[Parameter], result: &Type) -> Vec<Shape> {
    let shape = |ty: &Type, space, is_by_value| Shape {
        size: ty.size,
        lanes: ty.lanes,
        first: ty.scalar(),
        space,
        is_by_value,
    };
    let of_parameter = |it: &Parameter| shape(it.by_value.as_ref().unwrap_or(&it.ty), it.space, it.by_value.is_some());
    parameters.iter().map(of_parameter).chain([shape(result, None, false)]).collect()
}

#[derive(Default)]
pub struct Symbols {
    by_name: FxHashMap<String, Symbol>,
    /// AMD's runtime turns SPIR-V back into LLVM IR, so for its triple the backend passes intrinsics on by design.
    passes_intrinsics_on: bool,
    outside: FxHashMap<String, Outside>,
    /// Each resource, or the first of its array, with the name of its variable.
    resources: Vec<(String, Resource)>,
    /// The variables of a stage that launches provide.
    stage: Vec<Binding>,
    /// The functions that are launched though they are no kernels.
    functions: FxHashMap<String, Vec<Shape>>,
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
            outside: module.functions().filter_map(|it| outside(it).map(|kind| (it.name().into(), kind))).collect(),
            ..Self::default()
        }
    }

    pub fn outside(&self, name: &str) -> Option<Outside> {
        self.outside.get(name).copied()
    }

    pub(super) fn add_function(&mut self, name: &str, parameters: &[Parameter], result: &Type) {
        self.functions.insert(name.into(), signature(parameters, result));
    }

    /// Whether the IR's launches of a function fit an export. The backend may rightly have rewritten its types.
    pub fn launches_fit(&self, name: &str, parameters: &[Parameter], result: &Type) -> bool {
        self.functions.get(name).is_some_and(|shapes| *shapes == signature(parameters, result))
    }

    pub(super) fn provide(&mut self, variable: Binding) {
        self.stage.push(variable);
    }

    pub fn is_provided(&self, variable: Binding) -> bool {
        self.stage.contains(&variable)
    }

    pub(super) fn add_resource(&mut self, name: String, resource: Resource) {
        let entry = (name, resource);
        if !self.resources.contains(&entry) {
            self.resources.push(entry);
        }
    }

    /// The resource that a variable stands for. The backend numbers counters and implicit bindings as it likes, so
    /// only their names tell them.
    pub fn resource(&self, name: &str, decorated: Resource) -> Result<Resource, Skip> {
        let is_chosen = |resource: Resource| resource.is_implicit || resource.is_counter;
        let all = || self.resources.iter().map(|&(_, resource)| resource);
        let named: Vec<Resource> = self.resources.iter().filter(|it| it.0 == name).map(|it| it.1).collect();
        match named[..] {
            _ if !all().any(is_chosen) => Ok(decorated),
            [resource] if is_chosen(resource) => Ok(resource),
            [_, ..] if !named.iter().copied().any(is_chosen) => Ok(decorated),
            _ => Err(Skip::unsupported("a resource that its name doesn't tell")),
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
