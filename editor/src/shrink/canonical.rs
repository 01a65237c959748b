//! Gives what is left one order and one set of names, so that reproducers which are alike become equal.

use std::collections::HashMap;

use kernelsmith_interpreter::raw::{Opcode, TypeKind, Value};
use kernelsmith_model::{Binding, Resource};

use super::editor::{Editor, is_private};
use super::uses::{self, accesses};
use super::{Cut, Keep, cuts_at};
use crate::llvm;

/// A failure seldom needs its order or its names, so these take one try together.
pub fn tidy<'m>(_: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    cuts_at([rename_locals, rename_globals, order_by_use, renumber_resources, order_preambles], |editor, cut| {
        cut(editor)
    })
}

/// Starts each function with its convergence token, its variables and its resources.
fn order_preambles(editor: &mut Editor) {
    let rank = |instruction: &Value| match instruction.callee().and_then(Value::intrinsic) {
        _ if !instruction.operands().all(Value::is_constant) => None,
        Some("experimental.convergence.entry") => Some(0),
        None => instruction.allocated_type().map(|_| 1),
        Some(name) => (name == uses::HANDLE_FROM_BINDING).then_some(2),
    };
    for function in editor.definitions() {
        let instructions = editor.instructions_of(function.blocks()[0]);
        let (mut preamble, rest): (Vec<Value>, Vec<Value>) =
            instructions.into_iter().partition(|it| rank(it).is_some());
        preamble.sort_by_key(rank);
        for instruction in preamble {
            editor.build.move_before(rest[0]);
            editor.build.move_here(instruction);
        }
    }
}

/// Numbers a shader's bindings from zero in one set, and names each resource after its number.
fn renumber_resources(editor: &mut Editor) {
    let is_binding = |call: &Value| call.callee().and_then(Value::intrinsic).is_some_and(|it| it.ends_with("binding"));
    let calls: Vec<Value> = editor.instructions().into_iter().filter(is_binding).collect();
    // An implicit binding or a counter depends on the numbers of the others.
    let Some(places) = calls.iter().map(|&call| explicit_binding(call)).collect::<Option<Vec<_>>>() else { return };
    let mut renumbered = HashMap::new();
    for (call, place) in calls.into_iter().zip(places) {
        let next = renumbered.len() as u32;
        let (number, name) =
            *renumbered.entry(place).or_insert_with(|| (next, editor.build.string(&format!("r{next}"))));
        for (index, operand) in [(0, editor.build.number(0)), (1, editor.build.number(number)), (4, name)] {
            editor.set_operand(call, index, operand);
        }
    }
    // The new strings have no names yet.
    rename_globals(editor);
    for launch in &mut editor.launches {
        launch.args.retain_mut(|argument| match &mut argument.binding {
            Some(Binding::Descriptor { set, binding: number } | Binding::Resource(Resource { set, number, .. })) => {
                renumbered.get(&(*set, *number)).map(|&(new, _)| (*set, *number) = (0, new)).is_some()
            }
            _ => true,
        });
    }
}

/// The set and the binding of a call that gives a handle.
fn explicit_binding(call: Value) -> Option<(u32, u32)> {
    let [set, binding, _, _, name] = call.arguments()[..] else { return None };
    let is_explicit = call.callee()?.intrinsic() == Some(uses::HANDLE_FROM_BINDING) && name.initializer().is_some();
    Some((set.integer_bits()? as u32, binding.integer_bits()? as u32)).filter(|_| is_explicit)
}

/// Orders declarations by their first use, and so the parameters of entry points, after those that are written to.
fn order_by_use(editor: &mut Editor) {
    let is_movable = |value: &Value| value.is_declaration() && value.initializer().is_none();
    let mut order: Vec<Value> =
        editor.instructions().into_iter().filter_map(Value::callee).filter(is_movable).collect();
    for function in editor.definitions().into_iter().filter(|&it| it.is_entry_point() && !editor.is_used(it)) {
        let used: Vec<Value> =
            function.blocks().into_iter().flat_map(Value::instructions).flat_map(Value::operands).collect();
        let mut parameters = function.parameters();
        parameters.sort_by_key(|&it| (stem(editor, it), used.iter().position(|&operand| operand == it)));
        order.extend(parameters);
    }
    editor.order = order;
}

/// The names of parameters, in the order that they get.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum Stem {
    Out,
    In,
    A,
}

fn stem<'m>(editor: &Editor<'m>, parameter: Value<'m>) -> Stem {
    match parameter.ty().kind() {
        TypeKind::LLVMPointerTypeKind => {
            let is_only_read = accesses(editor, parameter).iter().all(|it| it.opcode() == Some(Opcode::LLVMLoad));
            if is_only_read { Stem::In } else { Stem::Out }
        }
        _ => Stem::A,
    }
}

/// Renames all that no other module can see. The backend looks for names that start with `_` or `llvm.`.
fn rename_globals(editor: &mut Editor) {
    // A variable that is about to go would still hold its name.
    editor.view().variables().filter(|&it| !editor.is_live(it)).for_each(|deleted| llvm::set_name(deleted, ""));
    let is_own = |global: &Value| {
        is_private(*global) && !global.is_entry_point() && !global.name().starts_with('_') && !global.has_comdat()
    };
    let global_stem = |global: Value| match global.initializer() {
        Some(_) if global.is_read_only() => "c",
        Some(_) => "g",
        None => "f",
    };
    name_in_order(editor.globals().into_iter().filter(is_own).map(|global| (global, global_stem(global))).collect());
}

/// Parameters are numbered in the order that they are going to have.
fn rename_locals(editor: &mut Editor) {
    for function in editor.definitions() {
        let mut parameters = function.parameters();
        parameters.sort_by_key(|parameter| editor.order.iter().position(|it| it == parameter));
        let mut names: Vec<(Value, &str)> = parameters.into_iter().map(|it| (it, stem(editor, it).into())).collect();
        for (position, block) in function.blocks().into_iter().enumerate() {
            names.push((block, if position == 0 { "entry" } else { "bb" }));
            block.instructions().for_each(|instruction| llvm::set_name(instruction, ""));
        }
        name_in_order(names);
    }
}

/// Values that share a stem get numbers too.
fn name_in_order(names: Vec<(Value, &str)>) {
    names.iter().for_each(|&(value, _)| llvm::set_name(value, ""));
    for (position, &(value, stem)) in names.iter().enumerate() {
        let count = |names: &[(Value, &str)]| names.iter().filter(|(_, other)| *other == stem).count();
        let number = if count(&names) > 1 { count(&names[..position]).to_string() } else { String::new() };
        llvm::set_name(value, &format!("{stem}{number}"));
    }
}
