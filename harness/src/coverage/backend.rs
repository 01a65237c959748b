//! Tells which functions are the backend's, from symbols that seldom say which file a function came from.
//!
//! Most have SPIRV in their name. Helpers such as `llvm::sortBlocks` don't, but a linker keeps a library's code
//! together, so they lie among those that do. So do copies of LLVM's inline functions and templates, which all of LLVM
//! shares. Those are known by the other members, overloads or instances that lie elsewhere.

use std::collections::HashSet;

use crate::system::symbols::Function;

/// Generic containers, whose paths depend on addresses and say nothing about the backend, and code
/// that runs at start-up.
const NOT_BACKEND: [&str; 12] = [
    "_ZSt",
    "_ZNSt",
    "_ZNKSt",
    "_ZN9__gnu_cxx",
    "_ZN4llvm8DenseMap",
    "_ZN4llvm12DenseMapBase",
    "_ZNK4llvm12DenseMapBase",
    "_ZN4llvm15SmallVectorImpl",
    "_ZN4llvm23SmallVectorTemplateBase",
    "_ZN4llvm2cl",
    "_ZNK4llvm2cl",
    "_GLOBAL__",
];

/// Up to so many helpers and inline functions stand between two named ones. A library in between has far more.
const MAX_GAP: usize = 100;

/// A stretch with fewer named functions is part of another library, such as the object writer in LLVM's MC.
const MIN_STRETCH: usize = 50;

/// The backend's among `functions`, which are in the order of their addresses.
pub(super) fn functions(functions: &[Function]) -> Vec<Function> {
    let named: Vec<usize> = (0..functions.len()).filter(|&at| is_named(&functions[at])).collect();
    let mut is_amid = vec![false; functions.len()];
    for stretch in named.chunk_by(|before, after| after - before <= MAX_GAP).filter(|it| it.len() >= MIN_STRETCH) {
        is_amid[stretch[0]..stretch[stretch.len() - 1]].fill(true);
    }
    let placed = || functions.iter().copied().zip(is_amid.iter().copied());
    let mut owners: HashSet<&str> = placed().filter(|&(_, is_amid)| is_amid).filter_map(|(it, _)| owner(&it)).collect();
    for shared in placed().filter(|&(_, is_amid)| !is_amid).filter_map(|(it, _)| owner(&it)) {
        owners.remove(shared);
    }
    let is_backend = |it: &Function| is_named(it) || owner(it).is_some_and(|owner| owners.contains(owner));
    let is_generic = |it: &Function| NOT_BACKEND.iter().any(|prefix| it.mangled.starts_with(prefix));
    functions.iter().copied().filter(|it| is_backend(it) && !is_generic(it)).collect()
}

fn is_named(function: &Function) -> bool {
    (function.mangled.contains("SPIRV") || function.file.starts_with("SPIRV")) && !function.is_rust()
}

/// The name of a function's class, or else its own, without `llvm::`. A template has none.
fn owner(function: &Function) -> Option<&'static str> {
    let nested = function.mangled.strip_prefix("_Z")?.trim_start_matches(['N', 'K']);
    let inner = ["4llvm", "12_GLOBAL__N_1"].iter().find_map(|namespace| nested.strip_prefix(namespace));
    let name = inner.unwrap_or(nested).trim_start_matches('L');
    let (length, rest) = name.split_at(name.find(|c: char| !c.is_ascii_digit())?);
    let (owner, rest) = rest.split_at_checked(length.parse().ok()?)?;
    (!rest.starts_with('I')).then_some(owner)
}
