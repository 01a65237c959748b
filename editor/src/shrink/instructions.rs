//! Cuts that delete an instruction, or put a simpler value in its place.

use std::collections::HashSet;

use kernelsmith_interpreter::raw::{Opcode, Ty, TypeKind, Value, ValueKind};

use super::editor::Editor;
use super::uses::{self, accesses, calls_builtin, is_plain_data, is_undefined, reaches_builtin};
use super::{Cut, Keep, cuts_at};
use crate::pointers::{base_of, derives_pointer};
use crate::{llvm, tables};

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
            editor.replace(value, operand);
        }
    })
}

fn is_variable(pointer: Value) -> bool {
    base_of(pointer).allocated_type().is_some() || base_of(pointer).initializer().is_some()
}

fn operand_for<'m>(editor: &Editor<'m>, value: Value<'m>, index: u32) -> Option<Value<'m>> {
    let operand = value.operand(index).filter(|&it| it != value && it.ty() == value.ty() && !is_undefined(it))?;
    let chooses = matches!(value.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMSelect));
    let fits = if is_plain_data(value.ty()) {
        // Without its last step, a guard such as `2 + (a & 3)` gives a builtin values that it doesn't take.
        let splits_guard = tables::computes(operand)
            && [value, operand].iter().all(|step| step.operands().any(Value::is_constant))
            && reaches_builtin(editor, value);
        !splits_guard && (!operand.is_constant() || may_be_constant(editor, value))
    } else if chooses {
        !operand.is_zero()
    } else {
        // The start of a variable need not have the type of its part, and only a run can tell whether that does harm.
        let is_buffer = base_of(operand).kind() == ValueKind::LLVMArgumentValueKind;
        let is_variable = is_variable(operand);
        let may_move = is_variable && editor.has_launches() && !reaches_builtin(editor, base_of(operand));
        let stays_in_place = value.operands().skip(1).all(Value::is_zero) && !editor.view().target().is_logical();
        let is_offset = value.indexing().is_some() && (is_buffer || may_move || (is_variable && stays_in_place));
        is_offset && !reaches_builtin(editor, value)
    };
    fits.then_some(operand)
}

/// Uses an earlier instruction that does the same, or else the nearest of its type that the value is computed from.
pub fn replace_by_earlier<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    let source = |value: Value<'m>| {
        let is_free = is_plain_data(value.ty()) && !is_divisor(editor, value) && !reaches_builtin(editor, value);
        uses::sources(value).into_iter().find(|source| is_free && source.ty() == value.ty())
    };
    let with_earlier = |value: Value<'m>| Some((value, twin(editor, value).or_else(|| source(value))?));
    cuts_at(replaceable(editor, keep).filter_map(with_earlier), |editor, (value, earlier)| {
        if editor.is_live(value) && editor.is_live(earlier) {
            editor.replace(value, earlier);
        }
    })
}

/// An instruction that is sure to have run, and gives the same address or loads from the same one.
fn twin<'m>(editor: &Editor<'m>, value: Value<'m>) -> Option<Value<'m>> {
    let reaches_buffer = value.callee().and_then(Value::intrinsic).is_some_and(|it| uses::BUFFER_ACCESS.contains(&it));
    let loads_input =
        value.opcode() == Some(Opcode::LLVMLoad) && is_plain_data(value.ty()) && !is_variable(value.operand(0)?);
    if !(derives_pointer(value) || reaches_buffer || loads_input) {
        return None;
    }
    let shape =
        |it: Value<'m>| (it.opcode(), it.ty(), it.indexing().map(|it| it.ty), it.operands().collect::<Vec<_>>());
    let blocks = [editor.function_of(value).blocks()[0], editor.parent(value)];
    let mut earlier = blocks.into_iter().flat_map(Value::instructions).take_while(|&it| it != value);
    earlier.find(|&it| shape(it) == shape(value))
}

/// Makes a comparison a test for equality, and any other operation within one type a sum. Wrong code is spared, since
/// its signature doesn't tell one bug from another.
pub fn use_plain_operations<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    use Opcode::*;
    let steering = uses::steering(editor);
    let free = replaceable(editor, keep).filter(|it| !keep.guards && !steering.contains(it));
    let is_comparison = |value: Value| matches!(value.opcode(), Some(LLVMICmp | LLVMFCmp));
    let is_update = |value: Value| value.opcode() == Some(LLVMAtomicRMW) && value.ty().integer_width().is_some();
    let operands = |value: Value<'m>| {
        let first = value.operand(0).filter(|it| is_plain_data(it.ty()) && !uses::is_aggregate(it.ty()))?;
        Some([first, value.operand(1).filter(|second| second.ty() == first.ty()).unwrap_or(first)])
    };
    let is_arithmetic = |value: Value<'m>| {
        let moves_lanes = matches!(value.opcode(), Some(LLVMInsertElement | LLVMShuffleVector | LLVMSelect));
        let is_within_type = operands(value).is_some_and(|[first, _]| is_comparison(value) || first.ty() == value.ty());
        tables::computes(value) && is_within_type && !moves_lanes && !calls_builtin(value)
    };
    cuts_at(free.filter(|&it| is_arithmetic(it) || is_update(it)), move |editor, value| match operands(value) {
        _ if !editor.is_live(value) => {}
        None => llvm::make_atomic_sum(value),
        Some(operands) => {
            editor.build.move_before(value);
            let plain = editor.build.plain_operation(is_comparison(value), operands);
            editor.build.take_name(value, plain);
            editor.add(plain, editor.parent(value));
            editor.replace(value, plain);
        }
    })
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
        Some(parameter) => editor.replace(value, parameter),
    })
}

fn may_gain_parameter<'m>(editor: &Editor<'m>, function: Value<'m>, ty: Ty) -> bool {
    let is_allowed = if editor.view().target().vulkan_environment().is_some() {
        !function.is_entry_point() && is_plain_data(ty)
    } else {
        !function.is_entry_point() || uses::is_kernel_parameter(ty)
    };
    is_allowed && editor.users(function).is_empty()
}

/// The constant is zero, or one for a divisor.
pub fn replace_by_constant<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    let with_constant = |value: Value<'m>| match is_divisor(editor, value) {
        true => (!reaches_builtin(editor, value)).then(|| (value, editor.build.one(value.ty()))),
        // A mask that keeps a builtin's argument in range lets zero through.
        false => (is_mask(value) || may_be_constant(editor, value)).then(|| (value, editor.build.zero(value.ty()))),
    };
    let places = replaceable(editor, keep).filter(|value| is_plain_data(value.ty())).filter_map(with_constant);
    cuts_at(places, |editor, (value, constant)| editor.replace(value, constant))
}

/// Whether it takes some bits of a parameter.
fn is_mask(value: Value) -> bool {
    let is_of_parameter = value.operand(0).is_some_and(|it| it.kind() == ValueKind::LLVMArgumentValueKind);
    value.opcode() == Some(Opcode::LLVMAnd) && is_of_parameter && value.operand(1).is_some_and(Value::is_constant)
}

fn is_divisor<'m>(editor: &Editor<'m>, value: Value<'m>) -> bool {
    editor.users(value).into_iter().any(|user| uses::divisor(user) == Some(value))
}

/// A divisor could become zero, and a builtin's argument something that it doesn't take. But a shader has no
/// parameter to pass to a builtin in a constant's place, and a flag has no value that a builtin doesn't take.
fn may_be_constant<'m>(editor: &Editor<'m>, value: Value<'m>) -> bool {
    let is_in_shader = editor.view().target().vulkan_environment().is_some();
    let suits_builtins = is_in_shader || value.ty().integer_width() == Some(1);
    !is_divisor(editor, value) && (suits_builtins || !reaches_builtin(editor, value))
}
