//! The parts of a reproducer that are not computations: variables, symbols and signatures.

use inkwell::llvm_sys::LLVMLinkage::*;
use kernelsmith_interpreter::raw::{Module, Ty, TypeKind, Value, ValueKind, attribute_kind};
use kernelsmith_model::pattern;

use super::memory::{PUSH_CONSTANTS, WORK_GROUP_MEMORY};
use super::part::{BUILTIN, COMPUTATION, GLOBAL, GLUE, INITIALIZER, Part, RESOURCE, SIGNATURE, SYMBOL};
use super::types::{has_empty_array, in_words, is_aggregate, is_numeric, is_pointer, is_unusual, spelt};

/// The attributes of a parameter that the backend acts on, those that change most first.
const TELLING_ATTRIBUTES: [&str; 10] = [
    "byval",
    "byref",
    "sret",
    "dereferenceable",
    "dereferenceable_or_null",
    "noalias",
    "readonly",
    "writeonly",
    "signext",
    "zeroext",
];

/// Those of a shader's inputs, outputs and constants, whose variables are never defined.
const INTERFACE_SPACES: [u32; 4] = [7, 8, 12, PUSH_CONSTANTS];

pub(super) fn global_parts(module: Module) -> impl Iterator<Item = Part> {
    let aliases = module.aliases().map(alias_part);
    let symbols = module.variables().chain(module.functions()).filter_map(symbol_part);
    let signatures = module.functions().filter(|function| !function.is_declaration()).filter_map(signature_part);
    module.variables().filter_map(variable_part).chain(aliases).chain(symbols).chain(signatures)
}

fn alias_part(alias: Value) -> Part {
    let signature = alias.value_type().filter(|ty| ty.kind() == TypeKind::LLVMFunctionTypeKind);
    let phrase = match signature.map(|signature| signature.parts().into_iter().any(is_aggregate)) {
        Some(true) => "an alias of a function with an aggregate in its signature",
        Some(false) => "an alias of a function",
        None => "an alias",
    };
    Part::new(alias, "alias", phrase, BUILTIN).odd()
}

/// An attribute of a parameter, a result that is no number, or an entry point's parameter that is no number or pointer.
fn signature_part(function: Value) -> Option<Part> {
    // Index 0 holds the attributes of the result.
    let is_on_a_parameter = |name: &&str| {
        (1..=function.parameters().len() as u32).any(|index| function.attribute(index, attribute_kind(name)).is_some())
    };
    if let Some(attribute) = TELLING_ATTRIBUTES.into_iter().find(is_on_a_parameter) {
        let article = if attribute.starts_with("sret") { "an" } else { "a" };
        return Some(Part::new(function, SIGNATURE, format!("{article} {attribute} parameter"), COMPUTATION));
    }
    let result = *function.value_type()?.parts().first()?;
    let phrase = if is_aggregate(result) || is_pointer(result) {
        format!("a function that returns {}", in_words(result))
    } else {
        let mut types = function.parameters().into_iter().map(Value::ty).filter(|_| function.is_entry_point());
        format!("an entry point that takes {}", in_words(types.find(|&ty| is_unusual(ty) && !is_pointer(ty))?))
    };
    Some(Part::new(function, SIGNATURE, phrase, GLUE))
}

fn variable_part(value: Value) -> Option<Part> {
    let (name, ty, space) = (value.name(), value.value_type()?, value.ty().address_space());
    if name.starts_with("llvm.") {
        let phrase = if has_empty_array(ty) { format!("an empty {name}") } else { name.to_string() };
        return Some(Part::new(value, &name, phrase, BUILTIN));
    }
    if space == Some(PUSH_CONSTANTS) {
        return Some(Part::new(value, RESOURCE, format!("a push constant of {}", spelt(ty)), GLUE));
    }
    let initializer = value.initializer()?;
    let holding = Part::new(value, GLOBAL, format!("a global that holds {}", in_words(ty)), GLUE);
    let weighty = |part| Part { kind: COMPUTATION, weight: COMPUTATION, ..part }.unusual();
    let holds = |wanted: fn(Ty) -> bool| wanted(ty) || ty.parts().into_iter().any(wanted);
    let printed = initializer.printed();
    match pattern!(r"\b(getelementptr|addrspacecast|ptrtoint|inttoptr|bitcast)\b").find(&printed) {
        Some(opcode) => {
            Some(Part::new(value, INITIALIZER, format!("a global initialized with {}", opcode.as_str()), COMPUTATION))
        }
        None if space == Some(WORK_GROUP_MEMORY) && initializer.is_zero() => {
            Some(Part::new(value, GLOBAL, "an initialized work-group variable", COMPUTATION))
        }
        None if ty.target_type().is_some() => None,
        None if has_empty_array(ty) => Some(weighty(holding)),
        None if holds(|ty| is_numeric(ty) && ty.sequence().is_some() && is_unusual(ty)) => Some(weighty(holding)),
        None if ty.integer_width().is_some_and(|width| width > u64::BITS) => Some(holding),
        None if holds(is_pointer) => Some(holding.unusual()),
        None => (is_aggregate(ty) && !value.is_read_only() && !initializer.is_zero()).then_some(holding),
    }
}

/// A function or a variable whose name, linkage or visibility is not an everyday one.
fn symbol_part(value: Value) -> Option<Part> {
    let is_function = value.kind() == ValueKind::LLVMFunctionValueKind;
    let noun = if is_function { "function" } else { "variable" };
    let part = |adjective: &str, kind| Part::new(value, SYMBOL, format!("{adjective} {noun}"), kind);
    let is_interface = value.ty().address_space().is_some_and(|space| INTERFACE_SPACES.contains(&space));
    match value.linkage().filter(|_| !value.is_entry_point())? {
        _ if is_function && value.name().is_empty() => Some(part("an unnamed", BUILTIN).odd()),
        LLVMAvailableExternallyLinkage => Some(part("an available_externally", BUILTIN).odd()),
        LLVMCommonLinkage => Some(part("a common", BUILTIN)),
        LLVMWeakAnyLinkage | LLVMWeakODRLinkage => Some(part("a weak", GLUE)),
        _ if !value.is_declaration() || is_interface => None,
        // Hidden is what clang makes of every definition, so only a declaration's visibility tells anything.
        _ if value.is_hidden() => Some(part("a hidden external", BUILTIN)),
        _ => (!is_function).then(|| part("an external", GLUE)),
    }
}
