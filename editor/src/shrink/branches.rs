//! Cuts that simplify control flow.

use kernelsmith_interpreter::raw::{Opcode, Value};

use super::editor::Editor;
use super::uses::{leads_to_guarded_call, reachable};
use super::{Cut, Keep, cuts_at};

/// Has each branch go to its last successor, which tends to be the way out of a loop or past an `if`.
pub fn take_last<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    take(editor, keep, |successors| &successors[successors.len() - 1..])
}

pub fn take_others<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    take(editor, keep, |successors| &successors[..successors.len() - 1])
}

fn take<'m>(editor: &Editor<'m>, keep: Keep, pick: for<'a> fn(&'a [Value<'m>]) -> &'a [Value<'m>]) -> Vec<Cut<'m>> {
    let mut edges = Vec::new();
    for branch in editor.instructions().into_iter().filter(|&it| it.is_branch() && !is_jump(it)) {
        edges.extend(pick(&branch.successors()).iter().map(|&target| (branch, target)));
    }
    edges.retain(|&(branch, target)| !(keep.guards && leads_to_guarded_call(editor, branch, target)));
    cuts_at(edges, |editor, (branch, target)| {
        if editor.is_live(branch) {
            editor.append(editor.parent(branch), |build| build.branch(target));
            editor.delete(branch);
        }
    })
}

pub fn drop_cases<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    let is_guard = |switch: Value<'m>| keep.guards && leads_to_guarded_call(editor, switch, switch.successors()[0]);
    let switches = editor.instructions().into_iter().filter(|&it| !it.cases().is_empty() && !is_guard(it));
    let cases = switches.flat_map(|switch| switch.cases().into_iter().map(move |case| (editor.parent(switch), case)));
    cuts_at(cases, |editor, (block, case)| {
        let switch = editor.terminator(block);
        let (number, targets) = (switch.operand(0).expect("a switch has a condition"), switch.successors());
        let mut cases: Vec<_> = switch.cases().into_iter().zip(targets[1..].iter().copied()).collect();
        cases.retain(|&(other, _)| other != case);
        editor.append(block, |build| build.switch(number, targets[0], &cases));
        editor.delete(switch);
    })
}

/// Makes a branch of a switch that has one case.
pub fn replace_switches<'m>(editor: &Editor<'m>, keep: Keep) -> Vec<Cut<'m>> {
    let switches = editor.instructions().into_iter().filter(|it| it.cases().len() == 1 && !keep.guards);
    cuts_at(switches, |editor, switch| {
        let (targets, never) = (switch.successors(), editor.build.zero(editor.build.int_type(1)));
        editor.append(editor.parent(switch), |build| build.branch_if(never, targets[1], targets[0]));
        editor.delete(switch);
    })
}

fn is_jump(terminator: Value) -> bool {
    terminator.is_branch() && terminator.operands().count() == 1
}

fn phis<'m>(editor: &Editor<'m>, block: Value<'m>) -> Vec<Value<'m>> {
    editor.instructions_of(block).into_iter().filter(|it| it.opcode() == Some(Opcode::LLVMPHI)).collect()
}

/// Appends each block to the only one that goes to it, if that goes nowhere else.
pub fn merge_blocks<'m>(editor: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    let only_jump_to = |editor: &Editor<'m>, block| match editor.users(block)[..] {
        [jump] if is_jump(jump) && editor.parent(jump) != block && phis(editor, block).is_empty() => Some(jump),
        _ => None,
    };
    let blocks = editor.blocks().into_iter().filter(|&block| only_jump_to(editor, block).is_some());
    cuts_at(blocks, move |editor, block| {
        let Some(jump) = only_jump_to(editor, block) else { return };
        let before = editor.parent(jump);
        // This also renames the block in the phis of its successors.
        editor.replace_uses(block, before);
        editor.instructions_of(block).into_iter().for_each(|instruction| editor.move_to_end(instruction, before));
        editor.delete(jump);
        editor.delete(block);
    })
}

/// Sends the branches to a block that only jumps straight to where it jumps.
pub fn bypass_blocks<'m>(editor: &Editor<'m>, _: Keep) -> Vec<Cut<'m>> {
    let target_of = |editor: &Editor<'m>, block| match editor.instructions_of(block)[..] {
        [jump] if is_jump(jump) && editor.is_used(block) && editor.users(block).into_iter().all(Value::is_branch) => {
            jump.successors().pop().filter(|&target| target != block && phis(editor, target).is_empty())
        }
        _ => None,
    };
    let blocks = editor.blocks().into_iter().filter(|&block| target_of(editor, block).is_some());
    cuts_at(blocks, move |editor, block| {
        if let Some(target) = target_of(editor, block) {
            editor.replace_uses(block, target);
            editor.delete(block);
        }
    })
}

/// Follows any cuts: deletes the blocks that they have cut off, and fits each phi to the branches that are left.
pub fn delete_unreachable_blocks(editor: &mut Editor) {
    if !editor.has_cut_branches() {
        return;
    }
    for function in editor.definitions() {
        let blocks = editor.blocks_of(function);
        let Some(&entry) = blocks.first() else { continue };
        let reached = reachable(editor, entry, None);
        for &block in blocks.iter().filter(|block| reached.contains(block)) {
            let branches = editor.users(block).into_iter().filter(|user| !user.successors().is_empty());
            let predecessors: Vec<_> = branches.map(|it| editor.parent(it)).filter(|it| reached.contains(it)).collect();
            phis(editor, block).into_iter().for_each(|phi| fit_phi(editor, phi, &predecessors));
        }
        blocks.into_iter().filter(|block| !reached.contains(block)).for_each(|block| editor.delete(block));
    }
}

fn fit_phi<'m>(editor: &mut Editor<'m>, phi: Value<'m>, predecessors: &[Value<'m>]) {
    if !editor.is_live(phi) || phi.operands().count() == predecessors.len() {
        return;
    }
    let only_value = if let [only] = predecessors { phi.incoming(*only).filter(|&it| it != phi) } else { None };
    let fitted = only_value.unwrap_or_else(|| {
        let block = editor.parent(phi);
        let incoming: Vec<_> = predecessors.iter().filter_map(|&from| Some((from, phi.incoming(from)?))).collect();
        editor.build.move_to_start(block);
        let copy = editor.build.phi(phi.ty(), &incoming);
        editor.build.take_name(phi, copy);
        editor.add(copy, block);
        copy
    });
    editor.replace(phi, fitted);
}
