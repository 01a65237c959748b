//! Cuts of whole functions and variables, and of parameters.

use kernelsmith_interpreter::raw::{AttributeKey, Ty, TypeKind, Value, attribute_kind};

use super::editor::{Editor, is_private};
use super::uses::{self, is_plain_data, is_undefined, reaches_builtin};
use super::{Cut, Keep, cuts_at};
use crate::pointers::{base_of, derivation};
use crate::{llvm, tables};

/// Deletes what nothing uses, entry points too. A variable that metadata lists stays until that has gone.
pub fn delete_unused<'m>(editor: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    let may_go =
        |&global: &Value<'m>| !editor.is_used(global) && (global.initializer().is_none() || !editor.is_listed(global));
    cuts_at(editor.globals().into_iter().filter(may_go), Editor::delete)
}

/// Has functions return at once. A declaration in their place would be an import, or even a builtin.
pub fn empty_bodies<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    let mut needed = if keep.guards { uses::guards(editor) } else { Default::default() };
    needed.extend(uses::initializations(editor).into_iter().filter_map(Value::callee));
    let can_return = |function: Value| {
        result_type(function).is_some_and(|ty| ty.kind() == TypeKind::LLVMVoidTypeKind || is_plain_data(ty))
    };
    let has_code = |function: Value| function.blocks().into_iter().flat_map(Value::instructions).count() > 1;
    let functions =
        editor.definitions().into_iter().filter(|&it| can_return(it) && has_code(it) && !needed.contains(&it));
    cuts_at(functions, |editor, function| {
        let Some(&entry) = editor.blocks_of(function).first() else { return };
        let old = editor.instructions_of(entry);
        let result = result_type(function).filter(|&ty| is_plain_data(ty));
        editor.append(entry, |build| build.ret(result.map(|ty| build.zero(ty))));
        old.into_iter().chain(function.blocks().into_iter().skip(1)).for_each(|part| editor.delete(part));
    })
}

fn result_type(function: Value) -> Option<Ty> {
    function.value_type()?.parts().first().copied()
}

/// The calls of a function, if it has no other users and they agree with its signature.
fn only_calls<'m>(editor: &Editor<'m>, function: Value<'m>) -> Option<Vec<Value<'m>>> {
    let is_call = |user: &Value<'m>| {
        (user.callee(), user.called_type()) == (Some(function), function.value_type())
            && !user.arguments().contains(&function)
    };
    let is_variadic = function.value_type().is_some_and(|ty| ty.is_variadic());
    Some(editor.users(function)).filter(|users| users.iter().all(is_call) && !is_variadic)
}

/// Inlines the helpers that are called once, which can't make the module grow.
pub fn inline_helpers<'m>(editor: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    let with_call = |function: Value<'m>| match only_calls(editor, function)?[..] {
        [call] if editor.function_of(call) != function && !function.is_entry_point() => Some((function, call)),
        _ => None,
    };
    cuts_at(editor.definitions().into_iter().filter_map(with_call), |editor, (function, call)| {
        for key in ["noinline", "optnone"].map(attribute_kind).map(AttributeKey::Keyword) {
            [function, call].into_iter().for_each(|owner| llvm::drop_attribute(owner, &key));
        }
        editor.build.add_attribute(function, "alwaysinline");
        editor.build.make_internal(function);
        editor.passes = Some("always-inline");
    })
}

pub fn drop_parameters<'m>(editor: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    // Whatever takes a function's address, only an indirect call, a builtin or an alias relies on its signature.
    let is_indirect = |call: Value| call.callee().is_some_and(|callee| callee.linkage().is_none());
    let has_indirect_use = editor.instructions().into_iter().any(|it| is_indirect(it) || uses::calls_builtin(it))
        || editor.view().aliases().chain(editor.view().indirect_functions()).next().is_some();
    let is_never_called = |function: Value<'m>| {
        !has_indirect_use && is_private(function) && editor.users(function).iter().all(|it| it.callee().is_none())
    };
    let functions =
        editor.definitions().into_iter().filter(|&it| only_calls(editor, it).is_some() || is_never_called(it));
    let unused = functions.flat_map(Value::parameters).filter(|&parameter| !editor.is_used(parameter));
    cuts_at(unused, Editor::drop_parameter)
}

/// A function that is only declared, and is no builtin, can be declared with any parameters.
pub fn drop_parameters_of_imports<'m>(editor: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    // The backend looks for its builtins among the names that are mangled or reserved.
    let is_import = |&it: &Value<'m>| {
        it.is_declaration() && it.intrinsic().is_none() && !it.name().starts_with('_') && !tables::has_rows(it)
    };
    let mut places = Vec::new();
    for import in editor.view().functions().filter(is_import) {
        let Some(calls) = only_calls(editor, import) else { continue };
        places.extend(import.parameters().into_iter().zip(0..).map(|(it, index)| (it, index, calls.clone())));
    }
    cuts_at(places, |editor, (parameter, index, calls)| {
        for call in calls {
            // What only this argument has used goes with it.
            editor.set_operand(call, index, editor.build.undefined(parameter.ty()));
        }
        editor.drop_parameter(parameter);
    })
}

/// Puts a variable of one member's type in place of an aggregate of which only that member is loaded and stored.
pub fn narrow_variables<'m>(editor: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    let is_blank = |global: &Value<'m>| {
        let has_no_value = global.initializer().is_some_and(|it| it.is_zero() || is_undefined(it));
        has_no_value && is_private(*global) && !global.is_read_only() && !editor.is_listed(*global)
    };
    let on_stack = editor.instructions().into_iter().filter(|it| it.allocated_type().is_some());
    let with_accesses = |variable: Value<'m>| {
        let accesses = uses::accesses(editor, variable);
        let place = |&access: &Value<'m>| Some((uses::accessed_pointer(access)?.1, uses::accessed_type(access)?));
        let (pointer, ty) = place(accesses.first()?)?;
        let stores_address =
            |access: &Value<'m>| uses::is_store(*access) && access.operand(0).map(base_of) == Some(variable);
        let is_only_place =
            accesses.iter().all(|access| place(access) == Some((pointer, ty)) && !stores_address(access))
                && derivation(pointer).flat_map(|it| it.operands().skip(1)).all(Value::is_constant);
        let is_member = base_of(pointer) == variable && variable.allocated_type().or(variable.value_type()) != Some(ty);
        (is_only_place && is_member && pointer.ty() == variable.ty()).then_some((variable, ty, accesses))
    };
    let places = editor.globals().into_iter().filter(is_blank).chain(on_stack).filter_map(with_accesses);
    cuts_at(places, |editor, (variable, ty, accesses)| {
        let (build, alignment) = (&editor.build, accesses.iter().map(|it| it.alignment()).max().unwrap_or(1));
        let narrow = match (variable.initializer(), variable.ty().address_space()) {
            (Some(old), Some(space)) => {
                build.global(if old.is_zero() { build.zero(ty) } else { build.undefined(ty) }, space, alignment)
            }
            _ => {
                build.move_before(variable);
                let narrow = build.variable(ty);
                llvm::set_alignment(narrow, alignment);
                editor.add(narrow, editor.build.block_of(narrow));
                narrow
            }
        };
        accesses.into_iter().for_each(|access| editor.set_operand(access, uses::is_store(access).into(), narrow));
    })
}

/// Spares what a builtin reads, such as a format or a resource's name.
pub fn zero_initializers<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    let guards = if keep.guards { uses::guards(editor) } else { Default::default() };
    let has_numbers = |variable: Value| {
        variable.initializer().is_some_and(|it| is_plain_data(it.ty()) && !it.is_zero() && !is_undefined(it))
    };
    let is_free = |variable: Value<'m>| {
        let is_in_other_variable = editor.users(variable).into_iter().any(Value::is_constant);
        !(is_in_other_variable || reaches_builtin(editor, variable) || guards.contains(&variable))
    };
    cuts_at(editor.globals().into_iter().filter(|&it| has_numbers(it) && is_free(it)), |_, it| {
        llvm::zero_initializer(it)
    })
}
