//! `coverage.json`: which of the backend's blocks a campaign has reached.

use std::collections::{BTreeMap, BTreeSet};

use kernelsmith_harness::Abilities;
use kernelsmith_model::CoverageLayout;
use serde::{Deserialize, Serialize};

use super::build::Build;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// Whose blocks these are. The first folders of format 1 don't say, and had only the linked LLVM's.
    #[serde(default)]
    build: Option<Build>,
    layout: CoverageLayout,
    /// 1 or 0 for each block.
    reached: Vec<u8>,
    /// The functions that ran before the first program.
    #[serde(default)]
    start_up: BTreeSet<String>,
}

impl Coverage {
    pub fn new(build: Build, Abilities { coverage: layout, start_up, .. }: &Abilities) -> Self {
        let ran =
            layout.functions.iter().filter(|function| start_up.iter().any(|block| function.blocks.contains(block)));
        let start_up = ran.map(|function| function.name.clone()).collect();
        Self { build: Some(build), layout: layout.clone(), reached: vec![0; layout.blocks()], start_up }
    }

    pub fn build(&self) -> Option<&Build> {
        self.build.as_ref()
    }

    /// Whether any of `blocks` is new.
    pub fn add(&mut self, blocks: &[u32]) -> bool {
        let mut new = false;
        for &block in blocks {
            new |= std::mem::replace(&mut self.reached[block as usize], 1) == 0;
        }
        new
    }

    /// Joins `other` in, unless it is of another build. Says whether it did.
    pub fn absorb(&mut self, other: Self) -> bool {
        if self.reached.is_empty() {
            *self = other;
        } else if self.is_of_same_code(&other) {
            let pairs = self.reached.iter_mut().zip(other.reached);
            pairs.for_each(|(ours, theirs)| *ours |= theirs);
            self.start_up.extend(other.start_up);
        } else {
            return other.reached.is_empty();
        }
        true
    }

    /// Equal layouts don't prove it, since a patch can leave every function with as many blocks as it had.
    fn is_of_same_code(&self, other: &Self) -> bool {
        let same_build = match (&self.build, &other.build) {
            (Some(ours), Some(theirs)) => ours.has_code_of(theirs),
            (Some(known), None) | (None, Some(known)) => known.linked,
            (None, None) => true,
        };
        same_build && self.layout == other.layout
    }

    pub fn blocks(&self) -> usize {
        self.reached.len()
    }

    pub fn reached(&self) -> usize {
        count(&self.reached)
    }

    /// For each function name, the blocks reached and the blocks in all. Start-up code and destructors are no gap
    /// in what programs test, so they are left out unless a program reached them.
    pub fn by_function(&self) -> BTreeMap<&str, (usize, usize)> {
        let mut functions = BTreeMap::<&str, (usize, usize)>::new();
        for function in &self.layout.functions {
            let range = function.blocks.start as usize..function.blocks.end as usize;
            let blocks = self.reached.get(range).unwrap_or_default();
            let (reached, all) = functions.entry(&function.name).or_default();
            *reached += count(blocks);
            *all += blocks.len();
        }
        functions.retain(|name, (reached, _)| *reached > 0 || !(self.start_up.contains(*name) || name.contains("::~")));
        functions
    }
}

fn count(blocks: &[u8]) -> usize {
    blocks.iter().filter(|&&reached| reached != 0).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builds_with_equal_layouts_stay_apart() {
        let coverage = |id: &str, reached: [u8; 2]| {
            let place = Some("/llvm".into());
            let build = Build { version: "23.0.0git".into(), linked: false, place, build_id: Some(id.into()) };
            Coverage { build: Some(build), reached: reached.into(), ..Coverage::default() }
        };
        let mut sum = coverage("before", [1, 0]);
        assert_eq!((sum.absorb(coverage("after", [0, 1])), sum.reached()), (false, 1));
        assert_eq!((sum.absorb(coverage("before", [0, 1])), sum.reached()), (true, 2));
    }
}
