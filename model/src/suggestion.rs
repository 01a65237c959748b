//! What the user may have meant by a name that we don't know.

use std::collections::BTreeSet;

/// Jaro-Winkler similarity, from 0 to 1. Below this, names have little more in common than some letters.
const LEAST_SIMILARITY: f64 = 0.8;
/// More are a list to search, and no longer a hint.
const MOST_SUGGESTIONS: usize = 3;

/// The end of an error's sentence, such as `; did you mean llvm.fshl or llvm.fshr?`, or nothing if no name is near.
pub fn near_names<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let similarity = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), &name.to_lowercase());
    let distinct: BTreeSet<&str> = known.into_iter().collect();
    let mut near: Vec<&str> = distinct.into_iter().filter(|name| similarity(name) >= LEAST_SIMILARITY).collect();
    near.sort_by(|a, b| similarity(b).total_cmp(&similarity(a)));
    near.truncate(MOST_SUGGESTIONS);
    if near.is_empty() { String::new() } else { format!("; did you mean {}?", near.join(" or ")) }
}
