//! `coverage.json`: which of the backend's blocks a campaign has reached.

use std::collections::BTreeMap;

use kernelsmith_harness::CoverageLayout;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Coverage {
    layout: CoverageLayout,
    /// 1 or 0 for each block.
    reached: Vec<u8>,
}

impl Coverage {
    pub fn new(layout: CoverageLayout) -> Self {
        let reached = vec![0; layout.blocks()];
        Self { layout, reached }
    }

    /// Whether any of `blocks` is new.
    pub fn add(&mut self, blocks: &[u32]) -> bool {
        let mut new = false;
        for &block in blocks {
            new |= std::mem::replace(&mut self.reached[block as usize], 1) == 0;
        }
        new
    }

    /// Joins `other` in, unless its block numbers are those of another build.
    pub fn absorb(&mut self, other: Self) {
        if self.reached.is_empty() {
            *self = other;
        } else if self.layout == other.layout {
            let pairs = self.reached.iter_mut().zip(other.reached);
            pairs.for_each(|(ours, theirs)| *ours |= theirs);
        }
    }

    pub fn blocks(&self) -> usize {
        self.reached.len()
    }

    pub fn reached(&self) -> usize {
        count(&self.reached)
    }

    /// For each function name, the blocks reached and the blocks in all.
    pub fn by_function(&self) -> BTreeMap<&str, (usize, usize)> {
        let mut functions = BTreeMap::<&str, (usize, usize)>::new();
        for function in &self.layout.functions {
            let range = function.blocks.start as usize..function.blocks.end as usize;
            let blocks = self.reached.get(range).unwrap_or_default();
            let (reached, all) = functions.entry(&function.name).or_default();
            *reached += count(blocks);
            *all += blocks.len();
        }
        functions
    }
}

fn count(blocks: &[u8]) -> usize {
    blocks.iter().filter(|&&reached| reached != 0).count()
}
