//! The arrows between modules run one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_model::pattern;

const CRATES: [&str; 7] = ["", "editor", "generator", "harness", "interpreter", "model", "triage"];

/// For each module in a folder, the others there that it uses.
type Arrows = BTreeMap<String, BTreeSet<String>>;

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// A file's code, without its comments and its tests.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap_or_default();
    pattern!(r"//.*|(?s:#\[cfg\(test\)\]\nmod tests \{.*)").replace_all(&text, "").into()
}

/// The first names of the paths that start with `prefix`, in or out of braces.
fn names_after(prefix: &str, code: &str) -> Vec<String> {
    let paths = regex::Regex::new(&format!(r"(?:^|[^:\w]){prefix}::(\w+|\{{[^;]*\}})")).unwrap();
    let lists =
        paths.captures_iter(code).map(|found| pattern!(r"::(\{[^}]*\}|\w+)").replace_all(&found[1], "").into_owned());
    lists
        .flat_map(|list| list.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from).collect::<Vec<_>>())
        .collect()
}

/// The crate's names that a module uses: through `crate::`, or if it is one file, through `super::` too.
fn names_used(module: &Path, at_root: bool) -> Vec<String> {
    let own_file = if module.is_dir() { module.join("mod.rs") } else { module.into() };
    let mut names = names_after("super", &code(&own_file));
    if at_root {
        let mut pending = vec![module.to_owned()];
        while let Some(path) = pending.pop() {
            match path.is_dir() {
                true => pending.extend(entries(&path)),
                false => names.extend(names_after("crate", &code(&path))),
            }
        }
    }
    names
}

fn arrows(folder: &Path, at_root: bool) -> Arrows {
    let parent = code(&folder.join(if at_root { "lib.rs" } else { "mod.rs" }));
    let modules: Vec<(String, PathBuf)> =
        entries(folder).into_iter().map(|path| (path.file_stem().unwrap().to_str().unwrap().into(), path)).collect();
    let mut owners = BTreeMap::new();
    for (module, _) in &modules {
        let exported = names_after(&format!("use (?:self::)?{module}"), &parent);
        owners.extend(exported.into_iter().chain([module.clone()]).map(|name| (name, module.clone())));
    }
    owners.remove("");
    let used_by = |module: &String, path| {
        let used = names_used(path, at_root).into_iter().filter_map(|name| owners.get(&name).cloned());
        used.filter(|other| other != module).collect()
    };
    modules.iter().map(|(module, path)| (module.clone(), used_by(module, path))).collect()
}

/// What is left once every module that uses none of the others, or that none of them uses, is gone.
fn cycles(mut arrows: Arrows) -> Arrows {
    loop {
        let before = arrows.clone();
        arrows.retain(|module, used| {
            used.retain(|other| before.contains_key(other));
            !used.is_empty() && before.values().any(|others| others.contains(module))
        });
        if arrows == before {
            return arrows;
        }
    }
}

#[test]
fn no_modules_use_each_other_in_a_circle() {
    let roots = CRATES.map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).join(name).join("src"));
    let (mut pending, mut found) = (roots.to_vec(), Vec::new());
    while let Some(folder) = pending.pop() {
        let circle = cycles(arrows(&folder, roots.contains(&folder)));
        found.extend((!circle.is_empty()).then(|| format!("{}: {circle:?}", folder.display())));
        pending.extend(entries(&folder).into_iter().filter(|path| path.is_dir()));
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_circle_is_seen_through_a_re_export() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("lib.rs", "pub use a::{A, Z};"), ("a.rs", "use crate::b::B;"), ("b.rs", "use crate::{X, A};")]
    {
        fs::write(folder.path().join(name), text).unwrap();
    }
    assert_eq!(cycles(arrows(folder.path(), true)).len(), 2);
}
