//! Gives a whole module plainer types or a plainer target.
//!
//! LLVM can't change the type of a value or the address space of a function. So the module decides what is allowed,
//! the change is made in its text, and the parser and the verifier drop what doesn't fit.

use std::collections::{BTreeSet, HashSet};

use inkwell::context::Context;
use kernelsmith_interpreter::raw::{Module, Opcode, TargetType, Ty, TypeKind, Value, ValueKind, attribute_kind};
use kernelsmith_model::regex::Captures;
use kernelsmith_model::{Reproducer, Target, pattern};

use super::Keep;
use super::uses::{self, accessed_pointer, calls_builtin, is_kernel_parameter, is_plain_data};
use crate::draft::Draft;
use crate::tables;

const PLAIN_TRIPLE: &str = "spirv64-unknown-unknown";
/// The vendors' triples default to later versions than the plain one, and this is the latest.
const LATEST_MINOR_VERSION: u8 = 6;
/// The scopes that have one name and one meaning on all targets.
const COMMON_SCOPES: [&str; 2] = ["singlethread", "workgroup"];
/// A longer vector in a shader is a matrix.
const LONGEST_SHADER_VECTOR: u64 = 4;
const SMALLEST_MATRIX: u64 = 6;

/// The module for the plain kernel triple, if it is for a vendor's and has nothing that only the vendor allows.
pub fn plainer_targets(reproducer: &Reproducer, _: Keep) -> Vec<Reproducer> {
    let context = Context::create();
    let draft = reproducer.target.is_for_offloading().then(|| Draft::read(reproducer, &context)).flatten();
    let Some(draft) = draft.filter(|draft| suits_opencl(draft.view()) && has_only_common_scopes(&reproducer.ir)) else {
        return Vec::new();
    };
    let space = draft.view().functions().next().and_then(|function| function.ty().address_space());
    let of_functions = format!(" addrspace({})", space.unwrap_or(0));
    let without_space = |found: &Captures| if found[0] == of_functions { String::new() } else { found[0].into() };
    let ir =
        respelt(&reproducer.ir, |line| pattern!(r"(ptr)? addrspace\(\d+\)").replace_all(line, without_space).into());
    let plain = Target::new(PLAIN_TRIPLE);
    let with_target = |target| Draft::reprint(&Reproducer { target, ..reproducer.with_ir(ir.clone()) });
    [plain.clone(), plain.with_version(LATEST_MINOR_VERSION)].into_iter().filter_map(with_target).collect()
}

/// Each target has its own names for the others.
fn has_only_common_scopes(ir: &str) -> bool {
    pattern!(r#"syncscope\("(.*?)"\)"#).captures_iter(ir).all(|found| COMMON_SCOPES.contains(&&found[1]))
}

fn suits_opencl(module: Module) -> bool {
    let is_by_reference = |function: Value, index| function.attribute(index, attribute_kind("byref")).is_some();
    let suits_function = |function: Value| match function.intrinsic() {
        Some(name) => !name.starts_with("amdgcn."),
        None if function.is_declaration() => tables::has_rows(function),
        None => function.parameters().into_iter().zip(1..).all(|(parameter, index)| {
            !is_by_reference(function, index) && (!function.is_entry_point() || is_kernel_parameter(parameter.ty()))
        }),
    };
    // Each target has its own assembly.
    let suits_instruction =
        |it: Value| it.callee().is_none_or(|callee| callee.kind() == ValueKind::LLVMFunctionValueKind);
    module.functions().all(suits_function)
        && instructions(module).all(suits_instruction)
        && !module.variables().any(Value::is_declaration)
        && !may_have_debug_info(module)
}

/// The module with one type plainer throughout, if all that it does is to compute.
pub fn plainer_types(reproducer: &Reproducer, keep: Keep) -> Vec<Reproducer> {
    let context = Context::create();
    // The input that shows wrong code is of the old types.
    let draft = (!keep.guards).then(|| Draft::read(reproducer, &context)).flatten();
    let Some(draft) = draft.filter(|draft| only_computes(draft.view())) else { return Vec::new() };
    let module = draft.view();

    // An intrinsic may need its types to differ, which the verifier doesn't always check.
    let intrinsics = || instructions(module).filter(|it| it.callee().is_some_and(tables::only_computes));
    let (mut texts, types): (_, Vec<Ty>) = (Vec::new(), instructions(module).flat_map(types_of).collect());
    if intrinsics().all(|call| types_of(call).filter_map(lanes).collect::<BTreeSet<_>>().len() <= 1) {
        for length in types.iter().copied().filter_map(lanes).collect::<BTreeSet<_>>().into_iter().rev() {
            let is_matrix = reproducer.target.is_logical() && length > LONGEST_SHADER_VECTOR;
            let fewer = [1, 2].into_iter().chain(is_matrix.then_some(SMALLEST_MATRIX)).filter(|&it| it < length);
            texts.extend(fewer.map(|fewer| respelt(&reproducer.ir, |line| with_lanes(line, length, fewer))));
        }
    }
    let numbers = |call| types_of(call).map(lane).filter(|ty| is_plain_data(*ty) && ty.integer_width() != Some(1));
    if intrinsics().all(|call| numbers(call).collect::<HashSet<_>>().len() <= 1) {
        let changes =
            types.into_iter().map(lane).flat_map(|ty| plainer_numbers(ty).iter().map(move |&new| (ty.printed(), new)));
        for (old, new) in changes.collect::<BTreeSet<_>>() {
            texts.push(respelt(&reproducer.ir, |line| with_number(line, &old, new)));
        }
    }
    texts.into_iter().filter_map(|text| Draft::reprint(&reproducer.with_ir(text))).collect()
}

/// An unusual width may have to stay one.
fn plainer_numbers(ty: Ty) -> &'static [&'static str] {
    match (ty.kind(), ty.integer_width()) {
        (TypeKind::LLVMHalfTypeKind | TypeKind::LLVMBFloatTypeKind | TypeKind::LLVMDoubleTypeKind, _) => &["float"],
        (_, None | Some(1 | 32)) => &[],
        (_, Some(8 | 16 | 24 | 64 | 128)) => &["i32"],
        (_, Some(..64)) => &["i32", "i24"],
        _ => &["i32", "i128"],
    }
}

/// Changes each line but those of variables. The parser gives an access the alignment of its new type.
fn respelt(ir: &str, change: impl Fn(&str) -> String) -> String {
    let respell = |line: &str| match change(line) {
        changed if changed != line && !line.starts_with('@') => pattern!(r", align \d+").replace(&changed, "").into(),
        _ => line.to_owned(),
    };
    ir.split_inclusive('\n').map(respell).collect()
}

/// Whether no value decides an address, a branch or a division, and memory is only the start of each buffer. Then
/// a module is as well defined with other types.
fn only_computes(module: Module) -> bool {
    use Opcode::*;
    let is_harmless = |it: Value| match (it.opcode(), it.callee()) {
        (_, Some(callee)) if calls_builtin(it) => {
            callee.intrinsic().is_some_and(|name| uses::BUFFER_ACCESS.contains(&name))
        }
        (_, Some(callee)) if !callee.blocks().is_empty() || it.ty().kind() == TypeKind::LLVMTokenTypeKind => true,
        (Some(LLVMLoad | LLVMStore), _) => is_at_start_of_buffer(module, it),
        (Some(LLVMRet | LLVMPHI | LLVMFreeze), _) => true,
        _ if it.is_branch() => it.successors().len() == 1 || it.operand(0).is_some_and(Value::is_constant),
        _ => tables::computes(it) && uses::divisor(it).is_none(),
    };
    let has_fixed_resource = |it: Value| {
        !calls_builtin(it) || it.arguments().into_iter().all(|it| it.is_constant() || it.ty().target_name().is_some())
    };
    instructions(module).all(|it| is_harmless(it) && has_fixed_resource(it)) && module.metadata_names().is_empty()
}

/// A shader's buffer also has to have elements of the type that is accessed.
fn is_at_start_of_buffer(module: Module, access: Value) -> bool {
    let Some((_, pointer)) = accessed_pointer(access).filter(|_| !access.is_atomic()) else { return false };
    match pointer.arguments()[..] {
        [handle, index] => {
            let Some(TargetType::VulkanBuffer { contents }) = handle.ty().target_type() else { return false };
            let element = contents.and_then(Ty::sequence).map(|(element, _)| element);
            index.is_zero() && element == uses::accessed_type(access)
        }
        _ => uses::is_buffer_of_kernel(module, pointer),
    }
}

/// One lane stands for a scalar.
fn with_lanes(line: &str, old: u64, new: u64) -> String {
    let respell = |found: &Captures| match new {
        _ if found[1] != old.to_string() => found[0].to_owned(),
        1 => found[2].to_owned(),
        _ => format!("<{new} x {}>", &found[2]),
    };
    pattern!(r"<(\d+) x (\w+)>").replace_all(line, respell).into()
}

/// The parser puts the names of intrinsics right.
fn with_number(line: &str, old: &str, new: &str) -> String {
    let respell = |found: &Captures| if found[0] == *old { new.to_owned() } else { found[0].to_owned() };
    pattern!(r#""[^"]*"|[%@]?[\w.$-]+"#).replace_all(line, respell).into()
}

/// LLVM's parser aborts on a module that has debug information and doesn't verify.
fn may_have_debug_info(module: Module) -> bool {
    !module.named_metadata(c"llvm.module.flags").is_empty()
}

fn instructions(module: Module<'_>) -> impl Iterator<Item = Value<'_>> {
    module.functions().flat_map(Value::blocks).flat_map(Value::instructions)
}

fn types_of(instruction: Value<'_>) -> impl Iterator<Item = Ty<'_>> {
    instruction.operands().chain([instruction]).map(Value::ty)
}

fn lanes(ty: Ty) -> Option<u64> {
    ty.sequence().filter(|_| ty.kind() == TypeKind::LLVMVectorTypeKind).map(|(_, lanes)| lanes)
}

fn lane(ty: Ty) -> Ty {
    ty.sequence().map_or(ty, |(lane, _)| lane)
}
