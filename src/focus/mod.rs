//! What a campaign aims at: backend functions that the user names, or that a patch changes.

mod changes;
mod outline;
mod patch;
mod reach;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use kernelsmith_harness::Abilities;
use kernelsmith_model::{CoverageLayout, near_names};

pub use patch::Patch;
pub use reach::{FunctionReach, Reach, ReachSummary};

/// Functions are numbered in the order of their names. Overloads and lambdas of one name are one function.
#[derive(Clone, Debug, Default)]
pub struct Focus {
    names: Vec<String>,
    /// Each run of blocks with the number of its function, in the order of the blocks.
    runs: Vec<(Range<u32>, usize)>,
    notes: Vec<String>,
    is_complete: bool,
}

impl Focus {
    /// A name stands for every function that has it as a part of its own, in any case of letters.
    pub fn new(names: &[String], patch: Option<&Patch>, abilities: &Abilities) -> Result<Self> {
        let layout = &abilities.coverage;
        if names.is_empty() && patch.is_none() {
            return Ok(Self::default());
        }
        ensure!(layout.blocks() > 0, "aiming at functions needs coverage, which this build doesn't give; use --llvm");
        let mut mapping = patch.map(|patch| changes::map(patch, abilities)).unwrap_or_default();
        for name in names {
            mapping.functions.extend(functions_matching(name, layout)?);
        }
        if mapping.functions.is_empty() {
            mapping.notes.push("the patch changes no function of this build's backend, so nothing is aimed at".into());
        }
        let names: Vec<String> = mapping.functions.into_iter().collect();
        let runs =
            layout.functions.iter().filter_map(|it| Some((it.blocks.clone(), names.binary_search(&it.name).ok()?)));
        let is_complete = !mapping.has_gaps && !names.is_empty();
        Ok(Self { runs: runs.collect(), names, notes: mapping.notes, is_complete })
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// For the user: each change that is not aimed at, or only through its callers.
    pub fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    /// Whether there are functions to aim at, and they hold every change that the patch makes to code.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The numbers of the functions that sorted `blocks` reach, in order.
    pub fn reached_by(&self, blocks: &[u32]) -> Vec<usize> {
        let reached = self.runs.iter().filter(|(run, _)| !within(run, blocks).is_empty());
        let mut functions: Vec<usize> = reached.map(|&(_, function)| function).collect();
        functions.sort_unstable();
        functions.dedup();
        functions
    }

    /// Those of sorted `blocks` that are in the functions.
    pub fn blocks_among<'a>(&'a self, blocks: &'a [u32]) -> impl Iterator<Item = u32> + 'a {
        self.runs.iter().flat_map(|(run, _)| within(run, blocks)).copied()
    }

    fn blocks_of(&self, function: usize) -> impl Iterator<Item = u32> {
        self.runs.iter().filter(move |(_, owner)| *owner == function).flat_map(|(run, _)| run.clone())
    }
}

fn within<'a>(run: &Range<u32>, sorted: &'a [u32]) -> &'a [u32] {
    let rest = &sorted[sorted.partition_point(|&block| block < run.start)..];
    &rest[..rest.partition_point(|&block| block < run.end)]
}

fn functions_matching(part: &str, layout: &CoverageLayout) -> Result<Vec<String>> {
    let wanted = part.trim().trim_end_matches("()").to_lowercase();
    ensure!(!wanted.is_empty(), "the name of a function to aim at is empty");
    let names: BTreeSet<&str> = layout.functions.iter().map(|function| function.name.as_str()).collect();
    let matching: Vec<String> =
        names.iter().filter(|name| name.to_lowercase().contains(&wanted)).map(|name| name.to_string()).collect();
    if matching.is_empty() {
        let unqualified = |name| str::rsplit(name, "::").next().unwrap_or(name);
        let suggestion = near_names(unqualified(part), names.into_iter().map(unqualified));
        bail!("no function of the backend has `{part}` in its name, and one that is inlined has no name{suggestion}");
    }
    Ok(matching)
}
