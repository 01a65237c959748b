//! Block coverage of the backend in a stock LLVM, by patching its machine code at start-up.

mod blocks;
mod lines;
mod patch;

use kernelsmith_model::{BackendFunction, CoverageLayout};

use crate::system::symbols::{Function, Symbols};
pub use lines::SourceLines;
pub(crate) use patch::Patches;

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

fn is_backend(function: &Function) -> bool {
    let name = function.mangled;
    (name.contains("SPIRV") || function.file.starts_with("SPIRV"))
        && !function.is_rust()
        && !NOT_BACKEND.iter().any(|prefix| name.starts_with(prefix))
}

/// Patches this process's copy of the backend, which must not have run yet. An error says why it
/// can't be done, and leaves the code as it was.
pub(crate) fn instrument(symbols: &Symbols) -> Result<(Patches, CoverageLayout, SourceLines), String> {
    let (mut layout, mut sites_by_object) = (CoverageLayout::default(), Vec::new());
    let mut lines = SourceLines::default();
    for object in symbols.llvm_objects().iter().filter(|object| !object.is_stripped()) {
        let backend: Vec<Function> = object.functions().iter().copied().filter(is_backend).collect();
        let (mut sites, first_of_object) = (Vec::new(), layout.blocks() as u32);
        for (function, found) in
            backend.iter().zip(blocks::sites(object, &backend)).filter(|(_, found)| !found.is_empty())
        {
            let first = layout.blocks() as u32;
            layout.functions.push(BackendFunction { name: function.name(), blocks: first..first + found.len() as u32 });
            sites.extend(found);
        }
        if object.section(".debug_line").is_some() {
            let addresses = sites.iter().map(|site| object.address_in_file(site[0].ip()));
            lines.add(object.path(), first_of_object, addresses.collect());
        }
        sites_by_object.push((object, sites));
    }
    if !layout.functions.iter().any(|function| function.name.contains("SPIRVTargetMachine")) {
        return Err("LLVM's code is stripped of its symbols".into());
    }
    let patches = Patches::apply(&sites_by_object).map_err(|error| format!("LLVM's code can't be patched: {error}"))?;
    Ok((patches, layout, lines))
}
