//! The parts of a reproducer that are not computations: variables, symbols and a shader's resources.

use inkwell::llvm_sys::LLVMLinkage::*;
use kernelsmith_interpreter::raw::{Module, TargetType, Value, ValueKind, attribute_kind};
use kernelsmith_model::pattern;

use super::part::{BUILTIN, COMPUTATION, GLUE, INITIALIZER, Part, UNUSUAL, UNUSUAL_GLUE};
use super::types::{in_words, is_aggregate, is_pointer, is_unusual};

const LOCAL_MEMORY: u32 = 3;

/// The count of resources that stands for no array.
const SINGLE: u128 = 1;

/// The attributes of a parameter that the backend acts on, those that change most first.
const TELLING_ATTRIBUTES: [&str; 8] =
    ["byval", "byref", "sret", "dereferenceable", "dereferenceable_or_null", "noalias", "signext", "zeroext"];

pub(super) fn global_parts(module: Module) -> impl Iterator<Item = Part> {
    let aliases = module.aliases().map(|value| Part::plain(value, "alias", "an alias".into(), BUILTIN));
    let symbols = module.variables().chain(module.functions()).filter_map(symbol_part);
    let signatures = module.functions().filter(|function| !function.is_declaration()).filter_map(signature_part);
    module.variables().filter_map(variable_part).chain(aliases).chain(symbols).chain(signatures)
}

/// An entry point with a parameter that is not a plain number or pointer, or a function with an attribute on one.
pub(super) fn signature_part(function: Value) -> Option<Part> {
    let noun = if function.is_entry_point() { "an entry point" } else { "a function" };
    let mut types = function.parameters().into_iter().map(Value::ty).filter(|_| function.is_entry_point());
    if let Some(unusual) = types.find(|&ty| is_unusual(ty) && !is_pointer(ty)) {
        return Some(Part::plain(function, "signature", format!("{noun} that takes {}", in_words(unusual)), GLUE));
    }
    // Index 0 holds the attributes of the result.
    let is_on_a_parameter = |name: &&str| {
        (1..=function.parameters().len() as u32).any(|index| function.attribute(index, attribute_kind(name)).is_some())
    };
    let phrase = format!("{noun} with a parameter that is {}", TELLING_ATTRIBUTES.into_iter().find(is_on_a_parameter)?);
    Some(Part::plain(function, "signature", phrase, GLUE + UNUSUAL_GLUE))
}

fn variable_part(value: Value) -> Option<Part> {
    let part = |name: &str, phrase, kind| Some(Part::plain(value, name, phrase, kind));
    let (name, ty) = (value.name(), value.value_type()?);
    if name.starts_with("llvm.") {
        return part(&name, name.to_string(), BUILTIN);
    }
    let initializer = value.initializer()?;
    let holding = || format!("a global that holds {}", in_words(ty));
    let printed = initializer.printed();
    match pattern!(r"\b(getelementptr|addrspacecast|ptrtoint|inttoptr|bitcast)\b").find(&printed) {
        Some(opcode) => part(INITIALIZER, format!("a global initialized with {}", opcode.as_str()), COMPUTATION),
        None if value.ty().address_space() == Some(LOCAL_MEMORY) && initializer.is_zero() => {
            part("global", "an initialized variable in work-group memory".into(), COMPUTATION)
        }
        None if is_pointer(ty) || ty.parts().into_iter().any(is_pointer) => {
            part("global", holding(), GLUE + UNUSUAL_GLUE)
        }
        None if is_aggregate(ty) && !value.is_read_only() && !initializer.is_zero() => part("global", holding(), GLUE),
        None => None,
    }
}

/// A function or a variable whose linkage or visibility is not an everyday one.
fn symbol_part(value: Value) -> Option<Part> {
    let is_function = value.kind() == ValueKind::LLVMFunctionValueKind;
    let (adjective, weight) = match value.linkage().filter(|_| !value.is_entry_point())? {
        LLVMAvailableExternallyLinkage => ("an available_externally", BUILTIN),
        LLVMCommonLinkage => ("a common", BUILTIN),
        LLVMWeakAnyLinkage | LLVMWeakODRLinkage => ("a weak", GLUE + UNUSUAL_GLUE),
        // Hidden is what clang makes of every definition, and of every variable of a shader.
        _ if is_function && value.is_declaration() && value.is_hidden() => ("a hidden", BUILTIN),
        _ => return None,
    };
    let phrase = format!("{adjective} {}", if is_function { "function" } else { "variable" });
    Some(Part::plain(value, "symbol", phrase, weight))
}

/// A call that gives a handle, unless that is of a plain buffer.
pub(super) fn resource_part(call: Value) -> Option<Part> {
    let noun = match call.ty().target_type()? {
        TargetType::VulkanBuffer { contents } => match contents?.sequence() {
            None => Some("constant buffer"),
            Some((element, _)) => (element.integer_width() == Some(8)).then_some("byte-address buffer"),
        },
        _ => Some(if call.ty().target_numbers().is_empty() { "sampler" } else { "image" }),
    };
    let is_array = call.arguments().get(2).and_then(|count| count.integer_bits()).is_some_and(|count| count != SINGLE);
    let phrase = match (noun, is_array) {
        (noun, true) => format!("an array of {}s", noun.unwrap_or("buffer")),
        (noun, false) => noun.map(|noun| format!("{} {noun}", if noun == "image" { "an" } else { "a" }))?,
    };
    Some(Part::plain(call, "resource", phrase, GLUE + if is_array { UNUSUAL } else { UNUSUAL_GLUE }))
}
