//! Cuts of whole functions and variables, and of parameters.

use kernelsmith_interpreter::raw::{Ty, TypeKind, Value, attribute_kind};

use super::editor::Editor;
use super::uses::{self, is_plain_data, is_undefined, reaches_builtin};
use super::{Cut, Keep, cuts_at};
use crate::llvm::{self, AttributeKey};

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
    let functions = editor.definitions().into_iter().filter(|&function| only_calls(editor, function).is_some());
    let unused = functions.flat_map(Value::parameters).filter(|&parameter| !editor.is_used(parameter));
    cuts_at(unused, Editor::drop_parameter)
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
