//! Calls of intrinsics, builtins and plain functions.

use kernelsmith_interpreter::raw::{TargetType, Ty, TypeKind, Value, ValueKind};
use kernelsmith_model::pattern;

use super::memory::global_array;
use super::part::{ACCESS, BUILTIN, CALL, COMPUTATION, GLUE, Part, RESOURCE, flags};
use super::types::{
    applied, in_words, is_aggregate, is_numeric, is_pointer, is_unusual, plural, resource_noun, scalar,
};

/// The builtins through which every program finds its place and its data.
const PLUMBING: &str = r"\.handlefrom|\.getpointer|\.thread\.id|\.convergence\.|^get_(global|local)_id";

/// The count of resources that stands for no array.
const SINGLE: u128 = 1;
/// The counts that stand for an array of any length: zero, and -1 as an `i32`.
const UNBOUNDED: [u128; 2] = [0, u32::MAX as u128];

pub(super) fn call_part(call: Value) -> Option<Part> {
    let Some(name) = builtin_name(call) else {
        return Some(plain_call(call, call.callee()?));
    };
    if is_plumbing(call) {
        return resource_part(call).or(Some(Part::new(call, &name, &name, ACCESS)));
    }
    let ty = value_type(call, &name);
    let phrase = ty.map_or(name.clone(), |ty| applied(&name, ty)) + &odd_argument(call, &name).unwrap_or_default();
    Some(Part::new(call, &name, phrase, BUILTIN).unusual_if(ty.is_some_and(is_unusual)))
}

pub(super) fn is_plumbing(value: Value) -> bool {
    builtin_name(value).is_some_and(|name| pattern!(PLUMBING).is_match(&name))
}

/// The intrinsic or the builtin that a value is a call of, without its mangled types.
pub(super) fn builtin_name(call: Value) -> Option<String> {
    let callee = call.callee().filter(|callee| callee.is_declaration())?;
    if let Some(intrinsic) = callee.intrinsic() {
        return Some(format!("llvm.{intrinsic}"));
    }
    let symbol = callee.name();
    match pattern!(r"^_Z(\d+)(\w+)").captures(&symbol) {
        Some(mangled) => {
            let name = mangled[2].get(..mangled[1].parse().ok()?)?;
            // One word could be taken for an instruction, or for English.
            Some(if name.contains('_') { name.into() } else { format!("OpenCL {name}") })
        }
        None => pattern!(r"^(__\w+|printf)$").is_match(&symbol).then(|| symbol.to_string()),
    }
}

/// The type that a builtin computes on. Beside a pointer or a handle, a number is mostly a size or an index.
fn value_type<'m>(call: Value<'m>, name: &str) -> Option<Ty<'m>> {
    let types: Vec<Ty> = call.arguments().into_iter().map(Value::ty).collect();
    let mut numbers = types.iter().copied().filter(|&ty| is_numeric(ty));
    if pattern!("^atom|interlocked").is_match(name) {
        return numbers.next().filter(|ty| ty.integer_width() != Some(32));
    }
    let has_only_values = types.iter().all(|&ty| !is_pointer(ty) && ty.target_type().is_none());
    numbers.next().filter(|_| has_only_values && call.ty().kind() != TypeKind::LLVMVoidTypeKind)
}

/// What sets a call apart from most calls of its builtin, with a space before it.
fn odd_argument(call: Value, name: &str) -> Option<String> {
    let (arguments, symbol) = (call.arguments(), call.callee()?.name());
    let is_variable = |argument: &Value| !argument.is_constant();
    let is_null_event = |it: &Value| it.is_zero() && it.ty().target_name() == Some(b"spirv.Event");
    let image = pattern!(r"ocl_(image(?:[13]d|2d_[a-z_]+?)[a-z_]*?)_(?:ro|wo|rw)").captures(&symbol);
    let orders_and_scopes = 1 + ["compare_exchange", "memory_scope"].iter().filter(|it| symbol.contains(**it)).count();
    match &arguments[..] {
        [_, _, size, ..] if name.starts_with("llvm.mem") && size.is_zero() => Some(" of 0 bytes".into()),
        [_image, _place, _level, _texel] if name.starts_with("write_image") => Some(" with a lod".into()),
        [_, _, _, ..] if name.starts_with("__spirv_ImageRead") => Some(" with image operands".into()),
        [_, _, _, _, ..] if name == "__spirv_ImageWrite" => Some(" with image operands".into()),
        all if pattern!("barrier$|fence$").is_match(name)
            && all.iter().any(is_variable)
            && !is_pointer(all[0].ty()) =>
        {
            Some(" with a variable argument".into())
        }
        all if name.ends_with("_explicit") && all.iter().rev().take(orders_and_scopes).any(is_variable) => {
            Some(" with a variable order or scope".into())
        }
        all => image
            .map(|image| format!(" on an {}_t", &image[1]))
            .or_else(|| all.iter().copied().find_map(global_array).map(|array| format!(" with {array}")))
            .or_else(|| all.iter().any(is_null_event).then(|| " with a null event".into()))
            .or_else(|| Some(format!(" with{}", flags(call))).filter(|_| !flags(call).is_empty())),
    }
}

fn plain_call<'m>(call: Value<'m>, callee: Value) -> Part<'m> {
    let (noun, kind) = match callee.kind() {
        ValueKind::LLVMInlineAsmValueKind => ("inline assembly", BUILTIN),
        ValueKind::LLVMFunctionValueKind if callee.is_declaration() => ("an external call", GLUE),
        ValueKind::LLVMFunctionValueKind | ValueKind::LLVMGlobalAliasValueKind => ("a call", GLUE),
        _ => ("an indirect call", COMPUTATION),
    };
    let is_notable = |ty: &Ty| {
        is_aggregate(*ty) || ty.target_type().is_some() || (is_numeric(*ty) && (is_unusual(*ty) || kind == BUILTIN))
    };
    let arguments = call.arguments();
    let passes_function = arguments.iter().any(|argument| argument.kind() == ValueKind::LLVMFunctionValueKind);
    let returned = Some(call.ty()).filter(|ty| is_notable(ty) || is_pointer(*ty));
    let from_builtin = arguments.iter().filter(|it| is_aggregate(it.ty())).find_map(|&it| builtin_name(it));
    let notable = match (arguments.into_iter().map(Value::ty).find(is_notable), returned) {
        _ if from_builtin.is_some() => from_builtin.map(|builtin| format!("passes the result of {builtin}")),
        (Some(passed), Some(ty)) if passed == ty && kind != BUILTIN => {
            Some(format!("passes and returns {}", in_words(ty)))
        }
        (_, Some(ty)) => Some(format!("returns {}", in_words(ty))),
        (Some(ty), None) => Some(format!("passes {}", in_words(ty))),
        (None, None) => passes_function.then(|| "passes a function pointer".into()),
    };
    match notable {
        // The backend rewrites such signatures, so the call is more than glue.
        Some(notable) => Part::new(call, CALL, format!("{noun} that {notable}"), kind.max(COMPUTATION)).unusual(),
        None => Part::new(call, CALL, noun, kind),
    }
}

/// A call that gives a handle, unless that is of a single buffer of numbers.
fn resource_part(call: Value) -> Option<Part> {
    let (ty, noun) = (call.ty(), resource_noun(call.ty()));
    let contents = match ty.target_type()? {
        TargetType::VulkanBuffer { contents } => contents,
        _ => ty.target_parameter(),
    };
    if let Some(count) = call.arguments().get(2).and_then(|count| count.integer_bits()).filter(|&it| it != SINGLE) {
        let array = if UNBOUNDED.contains(&count) { "an unbounded array" } else { "an array" };
        let phrase = format!("{array} of {}s", noun.unwrap_or("buffer"));
        // It outweighs what computes its index, and not what is done with its handles.
        return Some(Part { weight: COMPUTATION + 1, ..Part::new(call, RESOURCE, phrase, COMPUTATION) });
    }
    let element = contents.and_then(Ty::sequence).map(|(element, _)| element);
    let phrase = match (noun, contents) {
        (None, _) => format!("a buffer of {}", plural(element.filter(|&element| is_aggregate(element))?)?),
        (Some("cbuffer"), Some(members)) if members.printed().contains('[') => "a cbuffer with an array".into(),
        (Some(noun), Some(texel)) if is_numeric(texel) => format!("a {noun} of {}", scalar(texel).printed()),
        (Some(noun), _) => format!("a {noun}"),
    };
    Some(Part::new(call, RESOURCE, phrase, GLUE))
}
