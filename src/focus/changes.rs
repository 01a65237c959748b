//! Finds the functions of a build that hold a patch's changes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use kernelsmith_harness::Abilities;

use super::outline::{Function, Outline};
use super::patch::{ChangedFile, Edit, Hunk, Patch, read_lines};
use crate::files::files_under;

const CPP_EXTENSIONS: [&str; 2] = ["cpp", "h"];
/// Changes to documents, lists of files and tests leave the compiler as it was.
const INERT_EXTENSIONS: [&str; 5] = ["md", "rst", "txt", "ll", "cl"];
const INERT_FOLDERS: [&str; 3] = ["docs", "test", "unittests"];

#[derive(Default)]
pub(super) struct Mapping {
    /// Names as the build has them.
    pub functions: BTreeSet<String>,
    pub notes: Vec<String>,
    /// Whether some change to code is in none of the functions.
    pub has_gaps: bool,
}

/// Changed lines that are in one function, or next to each other outside any.
struct Change {
    function: Option<Function>,
    /// Numbers in the new file, which for a function are those of all its lines that are known.
    lines: Range<usize>,
    /// Whether the function is gone, so that its callers have changed too.
    is_removal: bool,
}

/// What the patch and the source tree show of one file.
struct Source<'a> {
    path: &'a Path,
    outline: Outline,
}

pub(super) fn map(patch: &Patch, abilities: &Abilities) -> Mapping {
    let mut mapping = Mapping::default();
    for test in patch.last_versions_of_tests().filter(|test| test.whole.is_none()) {
        mapping.notes.push(format!("{} is not run, as the diff has only a part of it", test.path.display()));
    }
    let code = patch.files.iter().filter(|file| !file.hunks.is_empty() && !is_inert(file));
    let (backend, others): (Vec<_>, Vec<_>) = code.partition(|file| is_backend_source(file));
    for file in others {
        mapping.add_gap(format!("{} is not C++ of the SPIR-V backend, so nothing aims at it", file.path.display()));
    }
    let neighbours = neighbours(&backend);
    let mut sources: Vec<Source> = backend.iter().flat_map(|file| sources_in(file)).collect();
    sources.extend(neighbours.iter().map(|(path, lines)| Source { path, outline: Outline::new(None, lines.iter()) }));
    let changes: Vec<_> = backend.iter().map(|file| (file.path.as_path(), changes_in(file))).collect();
    let changed_functions = changes.iter().flat_map(|(_, changes)| changes).filter_map(|it| it.function.as_ref());
    let defined: BTreeSet<_> = changed_functions.filter(|it| it.has_body).map(Function::unqualified_name).collect();
    let build = Build { abilities, blocks_by_line: abilities.lines.blocks_by_line(), sources };
    for (path, changes) in &changes {
        for change in changes.iter().filter(|change| !change.is_removal) {
            let declares = |function: &Function| !function.has_body && defined.contains(function.unqualified_name());
            if !change.function.as_ref().is_some_and(declares) {
                mapping.add(&build, path, change);
            }
        }
    }
    mapping
}

impl Mapping {
    fn add(&mut self, build: &Build, path: &Path, change: &Change) {
        let mut found = build.functions_with_lines(path, &change.lines);
        match change.function.as_ref().filter(|function| function.has_body) {
            Some(function) => {
                found.extend(build.functions_named(function, path));
                if found.is_empty() {
                    found = self.add_callers(build, function);
                }
            }
            None if found.is_empty() => {
                let place = format!("{}:{}", path.display(), change.lines.start);
                self.add_gap(format!(
                    "the change at {place} is in no function that can be seen, so nothing aims at it"
                ));
            }
            None => {}
        }
        for name in found.iter().filter(|name| build.runs_at_start_up(name)) {
            self.add_gap(format!("{name} runs at start-up, so its change may bear on any program"));
        }
        self.functions.extend(found);
    }

    fn add_callers(&mut self, build: &Build, function: &Function) -> BTreeSet<String> {
        let (name, callers) = (&function.name, build.callers(function));
        if callers.is_empty() {
            self.add_gap(format!(
                "{name} is not in this build, and no caller of it was found: it is inlined, or the build is older than \
                 the patch. Run this in the source tree, or name a caller with --focus"
            ));
        } else {
            let names = callers.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            self.add_note(format!("{name} has no symbol in this build, so the aim is at its callers: {names}"));
        }
        callers
    }

    fn add_gap(&mut self, note: String) {
        self.has_gaps = true;
        self.add_note(note);
    }

    fn add_note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

fn is_inert(file: &ChangedFile) -> bool {
    // A path that has the backend in it is code, whatever folder the checkout is in.
    let is_in_inert_folder = file.path.iter().any(|part| INERT_FOLDERS.iter().any(|folder| part == *folder));
    file.has_extension(&INERT_EXTENSIONS) || is_in_inert_folder && !is_in_backend_folder(&file.path)
}

fn is_in_backend_folder(path: &Path) -> bool {
    path.ancestors().any(|folder| folder.ends_with("lib/Target/SPIRV"))
}

fn is_backend_source(file: &ChangedFile) -> bool {
    let has_backend_name = file.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"SPIRV"));
    file.has_extension(&CPP_EXTENSIONS) && (has_backend_name || is_in_backend_folder(&file.path))
}

fn sources_in(file: &ChangedFile) -> Vec<Source<'_>> {
    let outline = |hunk: &Hunk| Outline::new(hunk.heading.as_deref(), hunk.without(Edit::Removed));
    file.widest_hunks().iter().map(|hunk| Source { path: &file.path, outline: outline(hunk) }).collect()
}

/// The files beside a changed header, which is where its inline functions are called.
fn neighbours(files: &[&ChangedFile]) -> BTreeMap<PathBuf, Vec<String>> {
    let headers = files.iter().filter(|file| file.has_extension(&["h"]));
    let folders =
        headers.filter_map(|header| Some(header.found_at.as_ref()?.canonicalize().ok()?.parent()?.to_owned()));
    let is_cpp = |path: &Path| CPP_EXTENSIONS.iter().any(|wanted| path.extension().is_some_and(|it| it == *wanted));
    let paths = folders.collect::<BTreeSet<_>>().into_iter().flat_map(|folder| files_under(&folder, is_cpp)).flatten();
    paths.filter_map(|path| read_lines(&path).map(|lines| (path, lines))).collect()
}

fn changes_in(file: &ChangedFile) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    for hunk in file.widest_hunks() {
        let [old, new] = [Edit::Added, Edit::Removed].map(|it| Outline::new(hunk.heading.as_deref(), hunk.without(it)));
        let number = |index: usize| hunk.new_offset + index + 1;
        let (mut old_index, mut new_index) = (0, 0);
        for (edit, _) in &hunk.lines {
            let (side, index) = if *edit == Edit::Removed { (&old, old_index) } else { (&new, new_index) };
            if *edit != Edit::Kept && side.has_effect(index) {
                let function = side.function_with(index);
                let now = match edit {
                    Edit::Removed => function.and_then(|old| new.functions.iter().find(|new| new.name == old.name)),
                    _ => function,
                };
                let lines = now.map_or(new_index..new_index + 1, |function| function.lines.clone());
                let is_removal = function.is_some_and(|function| function.has_body) && now.is_none();
                let lines = number(lines.start)..number(lines.end);
                join(&mut changes, Change { function: function.cloned(), lines, is_removal });
            }
            old_index += usize::from(*edit != Edit::Added);
            new_index += usize::from(*edit != Edit::Removed);
        }
    }
    changes
}

/// Adds a change to the last one if it continues that.
fn join(changes: &mut Vec<Change>, next: Change) {
    let name = |change: &Change| change.function.as_ref().map(|it| (it.name.clone(), it.has_body));
    match changes.last_mut() {
        Some(last) if name(last) == name(&next) && next.lines.start <= last.lines.end => {
            last.lines.end = last.lines.end.max(next.lines.end);
        }
        _ => changes.push(next),
    }
}

/// The build, with what is known of its source.
struct Build<'a> {
    abilities: &'a Abilities,
    blocks_by_line: BTreeMap<(String, usize), Vec<u32>>,
    sources: Vec<Source<'a>>,
}

impl Build<'_> {
    /// Debug information finds code wherever it was inlined.
    fn functions_with_lines(&self, path: &Path, lines: &Range<usize>) -> BTreeSet<String> {
        let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let blocks = self.blocks_by_line.range((file.clone(), lines.start)..(file, lines.end)).flat_map(|(_, it)| it);
        blocks.filter_map(|&block| Some(self.abilities.coverage.function_of(block)?.name.clone())).collect()
    }

    /// Symbols have namespaces that the source leaves out, and a hunk may not show a member's class.
    fn functions_named(&self, function: &Function, path: &Path) -> BTreeSet<String> {
        let is_namespace = |scope: &str| ["", "llvm", "SPIRV"].contains(&scope);
        let fits = |symbol: &&String| {
            let scopes = symbol.strip_suffix(&function.name).filter(|it| it.is_empty() || it.ends_with("::"));
            scopes.is_some_and(|scopes| !function.is_free || scopes.split("::").all(is_namespace))
        };
        let symbols = self.abilities.coverage.functions.iter().map(|function| &function.name);
        let named: BTreeSet<String> = symbols.filter(fits).cloned().collect();
        // Every pass has a `runOnFunction`, and the class is usually named as its file is.
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let of_this_file: BTreeSet<String> = named.iter().filter(|name| name.contains(&*stem)).cloned().collect();
        if of_this_file.is_empty() { named } else { of_this_file }
    }

    /// The nearest functions that call `function` and have a symbol.
    fn callers(&self, function: &Function) -> BTreeSet<String> {
        let (mut callers, mut seen) = (BTreeSet::new(), BTreeSet::new());
        let mut inlined = vec![function.unqualified_name()];
        while let Some(name) = inlined.pop() {
            for source in &self.sources {
                for caller in source.outline.users_of(name) {
                    let symbols = self.functions_named(caller, source.path);
                    if symbols.is_empty() && seen.insert(caller.unqualified_name()) {
                        inlined.push(caller.unqualified_name());
                    }
                    callers.extend(symbols);
                }
            }
        }
        callers
    }

    fn runs_at_start_up(&self, name: &str) -> bool {
        let Abilities { start_up, coverage, .. } = self.abilities;
        start_up.iter().any(|&block| coverage.function_of(block).is_some_and(|function| function.name == name))
    }
}
