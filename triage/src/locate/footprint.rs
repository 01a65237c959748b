//! The blocks that set one failure apart, kept so that later failures can be compared with it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::spectrum::ScoredBlock;

/// A path through a few functions has about so many blocks of its own.
const MAX_BLOCKS: usize = 48;
/// A program that reaches so much of a footprint takes its path. The rest is blocks that depend on the context.
const SHARE_TO_RECOGNISE: f64 = 0.8;

/// The most suspect blocks of a failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    /// The numbering of blocks that it is in, which differs from build to build.
    numbering: u32,
    /// For each block, its score in percent of the best one's.
    blocks: BTreeMap<u32, u8>,
}

impl Footprint {
    pub(crate) fn new(scores: &[ScoredBlock], numbering: u32) -> Option<Self> {
        let best = scores.first().filter(|best| best.is_telling())?.score;
        let weighed = scores.iter().take(MAX_BLOCKS).map(|scored| (scored.block, (100.0 * scored.score / best) as u8));
        Some(Self { numbering, blocks: weighed.filter(|&(_, weight)| weight > 0).collect() })
    }

    #[cfg(test)]
    pub(crate) fn of_blocks(blocks: &[u32]) -> Self {
        Self { numbering: 0, blocks: blocks.iter().map(|&block| (block, 100)).collect() }
    }

    /// How alike two footprints are, from 0 to 1. Those of different builds can't be compared.
    pub(crate) fn overlap(&self, other: &Self) -> Option<f64> {
        let product = |a: &Self, b: &Self| -> f64 {
            let both = a.blocks.iter().filter_map(|(block, &weight)| Some((weight, *b.blocks.get(block)?)));
            both.map(|(ours, theirs)| f64::from(ours) * f64::from(theirs)).sum()
        };
        let cosine = || product(self, other) / (product(self, self) * product(other, other)).sqrt();
        (self.numbering == other.numbering).then(cosine)
    }

    /// Whether a program that reached `blocks`, which are in ascending order, took this path.
    pub(crate) fn is_within(&self, blocks: &[u32], numbering: u32) -> Option<bool> {
        let weight = |(_, &weight): (&u32, &u8)| f64::from(weight);
        let reached: f64 =
            self.blocks.iter().filter(|(block, _)| blocks.binary_search(block).is_ok()).map(weight).sum();
        let all: f64 = self.blocks.iter().map(weight).sum();
        (self.numbering == numbering).then_some(reached >= SHARE_TO_RECOGNISE * all)
    }
}
