//! The shape of a reproducer's control flow.

use kernelsmith_interpreter::raw::{Module, Opcode, Value};

use super::part::{COMPUTATION, FLOW, GLUE, Part, instructions};

/// What the module's control flow consists of, such as `a loop` and `2 branches`.
pub(super) fn features(module: Module) -> Vec<String> {
    let (switches, branches): (Vec<_>, Vec<_>) = forks(module).partition(|&fork| is_switch(fork));
    let loops = module.functions().map(loop_count).sum();
    // One branch ends each loop.
    let branches = branches.len().saturating_sub(loops);
    let counts = [("loop", "loops", loops), ("switch", "switches", switches.len()), ("branch", "branches", branches)];
    let counted = counts.into_iter().filter_map(|(one, many, count)| match count {
        0 => None,
        1 => Some(format!("a {one}")),
        _ => Some(format!("{count} {many}")),
    });
    let features: Vec<String> =
        counted.chain(instructions(module).find_map(loop_hint).map(|hint| format!("the hint {hint}"))).collect();
    let blocks = module.functions().map(|function| function.blocks().len()).max().unwrap_or_default();
    if features.is_empty() && blocks > 1 { vec![format!("{blocks} blocks")] } else { features }
}

/// Whether there is just one branch or switch, which a `phi` or a `switch` implies.
pub(super) fn is_single_fork(module: Module) -> bool {
    forks(module).count() == 1 && !has_loop(module)
}

/// The control flow as a whole, whose words are its [`features`].
pub(super) fn part(module: Module) -> Option<Part> {
    let forks: Vec<Value> = forks(module).collect();
    let first = *forks.first()?;
    if forks.len() == 1 && !is_switch(first) && first.successors()[0] == first.successors()[1] {
        return Some(Part::new(first, "br", "a conditional branch with equal targets", COMPUTATION).unusual());
    }
    let is_notable = forks.len() > 1 || is_switch(first) || has_loop(module);
    Some(Part::new(first, FLOW, "", GLUE).unusual_if(is_notable))
}

fn forks(module: Module) -> impl Iterator<Item = Value> {
    instructions(module).filter(|&exit| exit.successors().len() > 1 || is_switch(exit))
}

fn has_loop(module: Module) -> bool {
    module.functions().any(|function| loop_count(function) > 0)
}

fn is_switch(exit: Value) -> bool {
    exit.opcode() == Some(Opcode::LLVMSwitch)
}

fn loop_hint(exit: Value<'_>) -> Option<&str> {
    exit.metadata("llvm.loop")?.operand(1)?.operand(0)?.metadata_string()
}

fn successors(block: Value) -> Vec<Value> {
    block.instructions().last().map(Value::successors).unwrap_or_default()
}

/// The number of blocks to which a later block leads back.
fn loop_count(function: Value) -> usize {
    let blocks = function.blocks();
    let is_header = |&place: &usize| {
        let reached = reached_from(blocks[place]);
        blocks[place..].iter().any(|later| reached.contains(later) && successors(*later).contains(&blocks[place]))
    };
    (0..blocks.len()).filter(is_header).count()
}

fn reached_from(start: Value) -> Vec<Value> {
    let (mut reached, mut visited) = (vec![start], 0);
    while let Some(&block) = reached.get(visited) {
        for next in successors(block) {
            if !reached.contains(&next) {
                reached.push(next);
            }
        }
        visited += 1;
    }
    reached
}
