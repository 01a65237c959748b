//! What makes a module unfit for a bug report, though it verifies. No cut may add to it.

use std::collections::HashSet;

use inkwell::context::Context;
use kernelsmith_interpreter::raw::{Module, Opcode, Value, WHOLE_FUNCTION, attribute_kind};
use kernelsmith_model::Reproducer;

use super::uses::{calls_builtin, divisor, is_plain_data, is_undefined};
use crate::draft::Draft;
use crate::pointers::base_of;
use crate::tables;

/// How often a module has each flaw.
pub struct Flaws([usize; 9]);

impl Flaws {
    /// None unless the linked LLVM reads and verifies the text.
    pub fn of_text(reproducer: &Reproducer) -> Option<Self> {
        let context = Context::create();
        let draft = Draft::read(reproducer, &context)?;
        draft.module.verify().ok().map(|()| Self::of(&draft))
    }

    pub fn of(draft: &Draft) -> Self {
        let functions: Vec<Value> = draft.view().functions().filter(|function| !function.is_declaration()).collect();
        let instructions: Vec<Value> =
            functions.iter().flat_map(|it| it.blocks()).flat_map(Value::instructions).collect();
        Self([
            functions.is_empty().into(),
            (!functions.iter().any(|function| function.is_entry_point())).into(),
            // A launch lets the judge see undefined behaviour.
            draft.launches.is_empty().into(),
            functions.iter().filter(|&&function| never_returns(function)).count(),
            functions.iter().filter(|&&function| has_endless_loop(function)).count(),
            instructions.iter().copied().map(missing_operands).sum(),
            // The same flaw is worse where it is sure to run.
            functions.iter().copied().flat_map(sure_blocks).flat_map(Value::instructions).map(missing_operands).sum(),
            instructions.iter().copied().map(undefined_operands).sum(),
            functions.iter().filter(|&&function| lacks_strictfp(function)).count(),
        ])
    }

    /// The operands that are undefined, null where they must not be, or hidden from a builtin.
    /// A phi's own are chosen only on some paths.
    pub fn of_operands(module: Module) -> usize {
        let instructions = module.functions().flat_map(Value::blocks).flat_map(Value::instructions);
        let used = instructions.filter(|instruction| instruction.opcode() != Some(Opcode::LLVMPHI));
        used.map(|instruction| {
            missing_operands(instruction) + undefined_operands(instruction) + hidden_arguments(instruction)
        })
        .sum()
    }

    pub fn are_within(&self, allowed: &Self) -> bool {
        self.0.iter().zip(allowed.0).all(|(&count, most)| count <= most)
    }
}

/// By how many values that are null or undefined it accesses memory, calls, divides or branches.
fn missing_operands(instruction: Value) -> usize {
    use Opcode::*;
    let is_nothing =
        |value: Value| is_undefined(base_of(value)) || (base_of(value).is_zero() && !is_plain_data(value.ty()));
    let is_missing = |value: Value| match base_of(value).opcode() {
        Some(LLVMPHI) => base_of(value).operands().all(is_nothing),
        _ => is_nothing(value),
    };
    let is_missing_at = |index| instruction.operand(index).is_some_and(is_missing);
    if calls_builtin(instruction) {
        return instruction.arguments().into_iter().filter(|&argument| is_missing(argument)).count();
    }
    usize::from(match instruction.opcode() {
        Some(LLVMLoad | LLVMAtomicRMW | LLVMAtomicCmpXchg) => is_missing_at(0),
        Some(LLVMStore) => is_missing_at(1),
        _ if instruction.is_branch() => is_missing_at(0),
        _ => divisor(instruction).is_some_and(|it| is_missing(it) || it.is_zero()),
    })
}

/// How many arguments of a builtin come from a phi or a select, though the tables don't say that they can vary.
fn hidden_arguments(instruction: Value) -> usize {
    let is_chosen = |argument: Value| matches!(argument.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMSelect));
    let arguments = instruction.arguments().into_iter().enumerate().filter(|_| calls_builtin(instruction));
    arguments.filter(|&(index, argument)| is_chosen(argument) && !tables::may_vary(instruction, index)).count()
}

/// Vectors and aggregates are built from poison, so that is no flaw.
fn undefined_operands(instruction: Value) -> usize {
    use Opcode::*;
    let builds = matches!(instruction.opcode(), Some(LLVMInsertElement | LLVMInsertValue | LLVMShuffleVector));
    instruction.operands().filter(|&operand| !builds && is_undefined(operand)).count()
}

/// A function with a constrained intrinsic has to be `strictfp`. Inlining can take that away.
fn lacks_strictfp(function: Value) -> bool {
    let is_strict = |owner: Value| owner.attribute(WHOLE_FUNCTION, attribute_kind("strictfp")).is_some();
    let is_constrained =
        |callee: Value| callee.intrinsic().is_some_and(|it| it.starts_with("experimental.constrained."));
    let mut callees = function.blocks().into_iter().flat_map(Value::instructions).filter_map(Value::callee);
    callees.any(is_constrained) && !is_strict(function)
}

fn terminator(block: Value) -> Option<Value> {
    block.instructions().last()
}

/// The successors of a block that its branch can take.
fn next_blocks(block: Value) -> Vec<Value> {
    let Some(branch) = terminator(block) else { return Vec::new() };
    let successors = branch.successors();
    let Some(condition) = branch.operand(0).filter(|it| branch.is_branch() && it.integer_bits().is_some()) else {
        return successors;
    };
    let taken = match branch.opcode() {
        Some(Opcode::LLVMSwitch) => branch.cases().iter().position(|&case| case == condition).map_or(0, |at| at + 1),
        _ => condition.is_zero().into(),
    };
    vec![successors[taken]]
}

/// The blocks that may run, with their possible successors, each after one that leads to it.
fn paths(function: Value) -> Vec<(Value, Vec<Value>)> {
    let (mut pending, mut seen, mut found) = (function.blocks()[..1].to_vec(), HashSet::new(), Vec::new());
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            let next = next_blocks(block);
            pending.extend(&next);
            found.push((block, next));
        }
    }
    found
}

/// The blocks that every call of a function starts with.
fn sure_blocks(function: Value) -> Vec<Value> {
    let paths = paths(function);
    let first_choice = paths.iter().position(|(_, next)| next.len() != 1).unwrap_or(paths.len());
    paths.into_iter().take(first_choice + 1).map(|(block, _)| block).collect()
}

fn never_returns(function: Value) -> bool {
    !paths(function).into_iter().any(|(block, _)| terminator(block).and_then(Value::opcode) == Some(Opcode::LLVMRet))
}

fn has_endless_loop(function: Value) -> bool {
    let (mut undecided, mut ending) = (paths(function), HashSet::new());
    undecided.reverse();
    loop {
        let before = undecided.len();
        undecided.retain(|(block, next)| {
            let can_end = next.is_empty() || next.iter().any(|successor| ending.contains(successor));
            !(can_end && ending.insert(*block))
        });
        if undecided.len() == before {
            return before > 0;
        }
    }
}
