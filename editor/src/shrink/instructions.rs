//! Cuts that delete an instruction, or put a simpler value in its place.

use std::collections::HashSet;

use kernelsmith_interpreter::raw::{Opcode, Ty, TypeKind, Value, ValueKind};

use super::editor::Editor;
use super::uses::{self, accesses, calls_builtin, is_plain_data, is_undefined, reaches_builtin};
use super::{Cut, Keep, cuts_at};
use crate::pointers::base_of;
use crate::tables;

/// What OpenCL lets a kernel take, besides numbers.
const KERNEL_ADDRESS_SPACES: [u32; 3] = [1, 2, 3];
const KERNEL_HANDLES: [&[u8]; 4] = [b"spirv.Image", b"spirv.Sampler", b"spirv.Pipe", b"spirv.Queue"];

/// The instructions that may go, provided that their users get something else.
fn removable<'m>(editor: &Editor<'m>, keep: Keep) -> impl Iterator<Item = Value<'m>> + use<'m> {
    let mut staying: HashSet<Value> = editor.blocks().into_iter().map(|block| editor.terminator(block)).collect();
    staying.extend(uses::initializations(editor));
    if keep.guards {
        staying.extend(uses::guards(editor));
    }
    editor.instructions().into_iter().filter(move |instruction| !staying.contains(instruction))
}

fn replaceable<'m>(editor: &Editor<'m>, keep: Keep) -> impl Iterator<Item = Value<'m>> {
    let is_token = |value: Value| value.ty().kind() == TypeKind::LLVMTokenTypeKind;
    removable(editor, keep).filter(move |&it| editor.is_used(it) && !is_token(it) && !may_be_special(editor, it))
}

/// Whether a number goes from one builtin to another that may take no ordinary one, as a specialization constant does.
fn may_be_special<'m>(editor: &Editor<'m>, value: Value<'m>) -> bool {
    let is_picky = |user: Value<'m>| {
        let mut arguments = user.arguments().into_iter().enumerate();
        calls_builtin(user) && arguments.any(|(index, it)| it == value && !tables::may_vary(user, index))
    };
    calls_builtin(value) && is_plain_data(value.ty()) && editor.users(value).into_iter().any(is_picky)
}

/// Unoptimized code keeps every value in a variable, which hides where the value comes from.
pub fn promote_variables<'m>(editor: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    let variable = editor.instructions().into_iter().find(|instruction| instruction.allocated_type().is_some());
    cuts_at(variable, |editor, _| editor.passes = Some("mem2reg"))
}

pub fn delete_unused<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    cuts_at(removable(editor, keep).filter(|&instruction| !editor.is_used(instruction)), Editor::delete)
}

pub fn replace_by_operand<'m, const INDEX: u32>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    let places = replaceable(editor, keep).filter(|&value| operand_for(editor, value, INDEX).is_some());
    cuts_at(places, |editor, value| {
        // Another cut may have changed the operand.
        if let Some(operand) = operand_for(editor, value, INDEX).filter(|_| editor.is_live(value)) {
            editor.replace_uses(value, operand);
            editor.delete(value);
        }
    })
}

fn operand_for<'m>(editor: &Editor<'m>, value: Value<'m>, index: u32) -> Option<Value<'m>> {
    let operand = value.operand(index).filter(|&it| it != value && it.ty() == value.ty() && !is_undefined(it))?;
    let chooses = matches!(value.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMSelect));
    let fits = if is_plain_data(value.ty()) {
        !operand.is_constant() || may_be_constant(editor, value)
    } else if chooses {
        !operand.is_zero()
    } else {
        // The start of a variable need not have the type of its part, and only a run can tell whether that does harm.
        let is_buffer = base_of(operand).kind() == ValueKind::LLVMArgumentValueKind;
        let is_variable = base_of(operand).allocated_type().is_some() || base_of(operand).initializer().is_some();
        let is_offset = value.indexing().is_some() && (is_buffer || (is_variable && editor.has_launches()));
        is_offset && !reaches_builtin(editor, value)
    };
    fits.then_some(operand)
}

/// Makes the value a new parameter, or else uses one that its function has.
pub fn replace_by_argument<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    let initializations = uses::initializations(editor);
    let stand_in = |value: Value<'m>| {
        let (function, base) = (editor.function_of(value), base_of(value));
        let is_for_builtin = reaches_builtin(editor, value);
        // The backend looks into the variables that builtins are given, such as formats and block literals.
        if is_for_builtin && (base.is_constant() || base.allocated_type().is_some()) {
            return None;
        }
        let is_initialized_through_it = || accesses(editor, value).iter().any(|user| initializations.contains(user));
        if value.ty().address_space().is_some() && is_initialized_through_it() {
            return None;
        }
        if may_gain_parameter(editor, function, value.ty()) {
            return Some((value, None));
        }
        let fits =
            |&parameter: &Value<'m>| parameter.ty() == value.ty() && !(is_for_builtin && editor.is_used(parameter));
        Some((value, Some(function.parameters().into_iter().find(fits)?)))
    };
    cuts_at(replaceable(editor, keep).filter_map(stand_in), |editor, (value, parameter)| match parameter {
        _ if !editor.is_live(value) => {}
        None => editor.replace_by_parameter(value),
        Some(parameter) => {
            editor.replace_uses(value, parameter);
            editor.delete(value);
        }
    })
}

fn may_gain_parameter<'m>(editor: &Editor<'m>, function: Value<'m>, ty: Ty) -> bool {
    let is_allowed = if editor.view().target().vulkan_environment().is_some() {
        !function.is_entry_point() && is_plain_data(ty)
    } else {
        !function.is_entry_point() || is_kernel_parameter(ty)
    };
    is_allowed && editor.users(function).is_empty()
}

fn is_kernel_parameter(ty: Ty) -> bool {
    let is_number = |ty: Ty| match ty.kind() {
        TypeKind::LLVMHalfTypeKind | TypeKind::LLVMFloatTypeKind | TypeKind::LLVMDoubleTypeKind => true,
        _ => matches!(ty.integer_width(), Some(8 | 16 | 32 | 64)),
    };
    match ty.kind() {
        TypeKind::LLVMVectorTypeKind => matches!(ty.sequence(), Some((lane, 2 | 3 | 4 | 8 | 16)) if is_number(lane)),
        TypeKind::LLVMPointerTypeKind => ty.address_space().is_some_and(|it| KERNEL_ADDRESS_SPACES.contains(&it)),
        _ => is_number(ty) || ty.target_name().is_some_and(|name| KERNEL_HANDLES.contains(&name)),
    }
}

pub fn replace_by_zero<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    let places = replaceable(editor, keep).filter(|&value| is_plain_data(value.ty()) && may_be_constant(editor, value));
    cuts_at(places, Editor::replace_by_zero)
}

/// A divisor could become zero, and a builtin's argument something that it doesn't take. But a shader has no
/// parameter to pass to a builtin in a constant's place, and a flag has no value that a builtin doesn't take.
fn may_be_constant<'m>(editor: &Editor<'m>, value: Value<'m>) -> bool {
    use Opcode::*;
    let divides_by_it = |user: Value<'m>| {
        matches!(user.opcode(), Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem)) && user.operand(1) == Some(value)
    };
    let is_in_shader = editor.view().target().vulkan_environment().is_some();
    let suits_builtins = is_in_shader || value.ty().integer_width() == Some(1);
    !editor.users(value).into_iter().any(divides_by_it) && (suits_builtins || !reaches_builtin(editor, value))
}
