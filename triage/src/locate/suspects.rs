//! Names the functions of the backend to look at first.

use std::collections::HashSet;

use kernelsmith_model::{CoverageLayout, Failure, Stage, Verdict};

use super::spectrum::ScoredBlock;

/// A maintainer reads no more than these.
const MAX_SUSPECTS: usize = 5;
/// A function counts for its best few blocks, so that a large one doesn't win by its size.
const BLOCKS_PER_FUNCTION: usize = 3;
/// The innermost frames are evidence of their own, and the frames around them are only the way there.
const FRAMES: usize = 2;

/// Where GlobalISel's own passes give up, the gap is in the target's class that they consult. Its tables are built
/// for every module, so coverage can't point at them.
const TARGET_HOOKS: [(&str, &str); 3] = [
    ("Legalizer::", "SPIRVLegalizerInfo::SPIRVLegalizerInfo"),
    ("InstructionSelect::", "SPIRVInstructionSelector::select"),
    ("IRTranslator::", "SPIRVPrepareFunctions::runOnModule"),
];

/// A builtin stays an import because this function doesn't find it.
const BUILTIN_LOOKUP: &str = "lookupBuiltin";

/// Bookkeeping, which takes a new path for every new type or opcode, whichever pass has got that wrong.
const BOOKKEEPING: [&str; 9] = [
    "GlobalRegistry::",
    "IRMapping::",
    "Subtarget::",
    "ModuleAnalysis::",
    "getSymbolicOperand",
    "instrToSignature",
    "SmallSet",
    "SmallVector",
    "DenseMap",
];
/// Collecting capabilities can make a module invalid, but can't change what it computes.
const REQUIREMENTS: &str = "Requirement";
/// It still wins where no pass has a path of its own.
const BOOKKEEPING_WEIGHT: f64 = 0.35;

/// A function of the backend that may be at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspect {
    pub function: String,
    /// Its most suspect block, if coverage pointed at it.
    pub block: Option<u32>,
}

/// The likeliest first: where the compiler died, and then what coverage points at. `scores` are in descending order.
pub(crate) fn suspects(failure: &Failure, scores: &[ScoredBlock], layout: &CoverageLayout) -> Vec<Suspect> {
    if failure.stage == Some(Stage::Passes) {
        return Vec::new();
    }
    let direct = named_by(failure, layout);
    // A weak hint is better than none, and worse than nothing beside a strong one.
    let has_evidence = !direct.is_empty() || scores.first().is_some_and(|best| best.is_telling());
    let worth_naming = scores.partition_point(|scored| !has_evidence || scored.is_telling());
    let mut by_coverage = by_coverage(&scores[..worth_naming], layout);
    by_coverage.retain(|suspect| failure.verdict() != Verdict::WrongCode || !suspect.function.contains(REQUIREMENTS));
    let with_block = |function: &str| {
        let block = by_coverage.iter().find(|suspect| suspect.function == function).and_then(|suspect| suspect.block);
        Suspect { function: function.into(), block }
    };
    let mut candidates: Vec<Suspect> = direct.into_iter().map(with_block).collect();
    // One function for each class comes first, since which pass is at fault matters most.
    let (mut classes, mut others) = (HashSet::new(), Vec::new());
    for suspect in &by_coverage {
        if !candidates.contains(suspect) {
            let list = if classes.insert(class(suspect)) { &mut candidates } else { &mut others };
            list.push(suspect.clone());
        }
    }
    candidates.into_iter().chain(others).take(MAX_SUSPECTS).collect()
}

fn class(suspect: &Suspect) -> &str {
    suspect.function.rsplit_once("::").map_or(&suspect.function, |(class, _)| class)
}

/// The backend's innermost frames, or if it has none on the stack, its hook into what gave up.
fn named_by<'a>(failure: &'a Failure, layout: &CoverageLayout) -> Vec<&'a str> {
    let is_watched = |name: &str| layout.functions.iter().any(|function| short(&function.name) == name);
    let mut frames: Vec<&str> = failure.stack.iter().map(|frame| short(frame)).collect();
    frames.dedup();
    let hooks = TARGET_HOOKS.into_iter().filter(|(pass, _)| frames.iter().any(|frame| frame.starts_with(pass)));
    let lookup = failure.signature.import().map(|_| BUILTIN_LOOKUP);
    let hooks: Vec<&str> = hooks.map(|(_, hook)| hook).chain(lookup).filter(|hook| is_watched(hook)).collect();
    frames.retain(|frame| frame.contains("SPIRV") || is_watched(frame));
    frames.truncate(FRAMES);
    if frames.is_empty() { hooks } else { frames }
}

fn by_coverage(scores: &[ScoredBlock], layout: &CoverageLayout) -> Vec<Suspect> {
    let mut functions: Vec<(&str, Vec<ScoredBlock>)> = Vec::new();
    for &scored in scores {
        let Some(name) = layout.function_of(scored.block).map(|function| short(&function.name)) else { continue };
        match functions.iter_mut().find(|(known, _)| *known == name) {
            Some((_, blocks)) => blocks.push(scored),
            None => functions.push((name, vec![scored])),
        }
    }
    let score = |(name, blocks): &(&str, Vec<ScoredBlock>)| {
        let weight = if BOOKKEEPING.iter().any(|part| name.contains(part)) { BOOKKEEPING_WEIGHT } else { 1.0 };
        weight * blocks.iter().take(BLOCKS_PER_FUNCTION).map(|block| block.score).sum::<f64>()
    };
    functions.sort_by(|a, b| score(b).total_cmp(&score(a)));
    functions
        .into_iter()
        .map(|(name, blocks)| Suspect { function: name.into(), block: Some(blocks[0].block) })
        .collect()
}

fn short(function: &str) -> &str {
    function.trim_start_matches("llvm::")
}

#[cfg(test)]
mod tests {
    use kernelsmith_model::{BackendFunction, Crash, Signature};

    use super::*;

    fn names(stack: &[&str], scores: &[(u32, f64)]) -> Vec<String> {
        let functions = ["SPIRVA::one", "SPIRVA::two", "SPIRVB::one", "SPIRVGlobalRegistry::find", TARGET_HOOKS[0].1];
        let function = |(name, at): (&str, u32)| BackendFunction { name: format!("llvm::{name}"), blocks: at..at + 1 };
        let layout = CoverageLayout { functions: functions.into_iter().zip(0..).map(function).collect() };
        let mut failure = Failure::new(Signature::Crash(Crash::Unlocated("SIGSEGV".into())), "");
        failure.stack = stack.iter().map(|frame| format!("llvm::{frame}")).collect();
        let scores: Vec<_> = scores.iter().map(|&(block, score)| ScoredBlock { block, score }).collect();
        suspects(&failure, &scores, &layout).into_iter().map(|suspect| suspect.function).collect()
    }

    #[test]
    fn each_class_is_named_once_before_any_twice_and_bookkeeping_counts_less() {
        let found = names(&[], &[(3, 1.0), (1, 0.9), (0, 0.8), (2, 0.5)]);
        assert_eq!(found, ["SPIRVA::two", "SPIRVB::one", "SPIRVGlobalRegistry::find", "SPIRVA::one"]);
    }

    #[test]
    fn the_stack_comes_before_coverage() {
        assert_eq!(names(&["cast", "SPIRVB::one"], &[(0, 1.0), (2, 0.5)]), ["SPIRVB::one", "SPIRVA::one"]);
        assert_eq!(names(&["Legalizer::runOnMachineFunction"], &[]), [TARGET_HOOKS[0].1]);
    }

    #[test]
    fn a_weak_hint_is_given_only_if_there_is_no_other() {
        assert_eq!(names(&[], &[(0, 0.01)]), ["SPIRVA::one"]);
        assert_eq!(names(&[], &[(2, 0.5), (0, 0.01)]), ["SPIRVB::one"]);
        assert_eq!(names(&["SPIRVB::one"], &[(0, 0.01)]), ["SPIRVB::one"]);
    }
}
