//! Block coverage of the backend in a stock LLVM, by patching its machine code at start-up.

mod backend;
mod blocks;
mod lines;
mod patch;

use kernelsmith_model::{BackendFunction, CoverageLayout};

use crate::system::symbols::Symbols;
pub use lines::SourceLines;
pub(crate) use patch::Patches;

/// Patches this process's copy of the backend, which must not have run yet. An error says why it
/// can't be done, and leaves the code as it was.
pub(crate) fn instrument(symbols: &Symbols) -> Result<(Patches, CoverageLayout, SourceLines), String> {
    let (mut layout, mut sites_by_object) = (CoverageLayout::default(), Vec::new());
    let mut lines = SourceLines::default();
    for object in symbols.llvm_objects().iter().filter(|object| !object.is_stripped()) {
        let backend = backend::functions(object.functions());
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
