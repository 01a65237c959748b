//! The intrinsics and extensions that a build has and the generator doesn't write.

use std::collections::BTreeSet;

use anyhow::Result;
use kernelsmith_generator::{GrammarPart, OpId, Program, Triple, other_spellings};
use kernelsmith_harness::{Isolation, LlvmBuild, Runner};
use kernelsmith_model::{Depth, Dialect, IrFile, Level, Levels, Request};

/// The `llvm.spv.*` intrinsics that the backend's own passes make, by the reason. A front end writes what they stand for.
const INTERNAL: [(&str, &[&str]); 4] = [
    (
        "it carries a type, a name or a decoration through instruction selection",
        &[
            "assign.aliasing.decoration",
            "assign.decoration",
            "assign.fpmaxerror.decoration",
            "assign.name",
            "assign.ptr.type",
            "assign.type",
            "ptrcast",
            "value.md",
        ],
    ),
    (
        "it stands for a constant or a variable",
        &["const.composite", "init.global", "poison", "track.constant", "undef", "unref.global"],
    ),
    (
        "it stands for one of LLVM's instructions or intrinsics",
        &[
            "abort",
            "alloca",
            "alloca.array",
            "assume",
            "atomic.load",
            "atomic.store",
            "bitcast",
            "cmpxchg",
            "expect",
            "extractelt",
            "extractv",
            "freeze",
            "gep",
            "inline.asm",
            "insertelt",
            "insertv",
            "lifetime.end",
            "lifetime.start",
            "load",
            "masked.gather",
            "masked.scatter",
            "pushconstant.getpointer",
            "store",
            "switch",
            "unreachable",
        ],
    ),
    ("it marks the structure of control flow", &["loop.control.intel", "loop.merge", "selection.merge"]),
];

/// The names of a build that no row uses.
#[derive(Default)]
pub struct Unused {
    pub intrinsics: Vec<String>,
    pub extensions: Vec<String>,
    /// The intrinsics that no front end may write, each with the reason.
    pub internal: Vec<(String, &'static str)>,
}

impl Unused {
    /// There are none to be had if the build's code can't be found.
    pub fn of(build: &LlvmBuild) -> Result<Option<Self>> {
        let Some(vocabulary) = build.vocabulary()? else { return Ok(None) };
        let (ours, mut unused) = (generated_names(&build.dialect), Self::default());
        for name in vocabulary.intrinsics.into_iter().filter(|name| !ours.contains(name.as_str())) {
            match why_internal(&name) {
                Some(reason) => unused.internal.push((name, reason)),
                None => unused.intrinsics.push(name),
            }
        }
        let mut runner = Runner::new(build, Isolation::Forking)?;
        for name in vocabulary.extensions.into_iter().filter(|name| !ours.contains(name.as_str())) {
            if takes_extension(&mut runner, &name)? {
                unused.extensions.push(name);
            }
        }
        Ok(Some(unused))
    }
}

fn why_internal(intrinsic: &str) -> Option<&'static str> {
    let name = intrinsic.strip_prefix("llvm.spv.")?;
    INTERNAL.iter().find(|(_, names)| names.contains(&name)).map(|(reason, _)| *reason)
}

/// The intrinsics and extensions that the generator can write, in all their spellings. A rule's are seen in its example.
fn generated_names(dialect: &Dialect) -> BTreeSet<&'static str> {
    let mut names = BTreeSet::new();
    names.extend(OpId::all().filter_map(|row| row.name().split('/').next()));
    for family in Triple::families() {
        let triple = family.versions().pop().unwrap_or(family);
        names.extend(Program::example(triple, &GrammarPart::extensions(), dialect).names());
        for row in GrammarPart::rows(triple) {
            names.extend(Program::example(triple, &[row], dialect).names());
        }
    }
    let spellings = names.iter().flat_map(|name| other_spellings(name)).copied().collect();
    &names | &spellings
}

/// Whether `--spirv-ext` takes a name.
fn takes_extension(runner: &mut Runner, name: &str) -> Result<bool> {
    let mut file = IrFile::new("empty.ll", b"target triple = \"spirv64\"\n")?;
    file.flags.extensions.push(format!("+{name}"));
    let request = Request { depth: Depth::Read, levels: Levels::Only(Level::O0), ..Request::ir(file) };
    Ok(runner.run(&request)?.failure().is_none())
}
