//! Scores the blocks that a reproducer reaches, by which other programs reach them too.
//!
//! It sees only outcomes, so it serves a module from any source, whatever made the neighbours.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use kernelsmith_model::{CoverageLayout, Outcome, Request, Signature, Subject};

use crate::testbed::Testbed;

/// A neighbour has at most twice the reproducer's instructions and so many more, which leaves room for another
/// operation's guards. Larger programs reach too much else to tell anything.
const EXTRA_INSTRUCTIONS: usize = 10;
/// A block that scores less only stands by. If the best one does, the faulty code has no branch of its own.
const LEAST_TELLING_SCORE: f64 = 0.05;

/// How many of a campaign's clean programs have reached each block.
#[derive(Default)]
pub(crate) struct CleanReach {
    programs: u32,
    by_block: Vec<u32>,
}

/// A testbed that keeps the coverage of each experiment which passes, or fails as the goal does.
pub(crate) struct Recording<'a> {
    testbed: &'a mut dyn Testbed,
    goal: Signature,
    passing: Vec<Sample>,
    failing: Vec<Sample>,
    /// The other failures of experiments on IR, each with the size of its module.
    others: Vec<(Signature, usize)>,
}

struct Sample {
    instructions: usize,
    blocks: Vec<u32>,
}

/// A block of the backend, and how strongly the evidence points at it, from 0 to 1.
#[derive(Clone, Copy)]
pub(crate) struct ScoredBlock {
    pub block: u32,
    pub score: f64,
}

impl ScoredBlock {
    pub(crate) fn is_telling(self) -> bool {
        self.score >= LEAST_TELLING_SCORE
    }
}

impl CleanReach {
    pub(crate) fn add(&mut self, blocks: &[u32]) {
        self.programs = self.programs.saturating_add(1);
        let needed = blocks.last().map_or(0, |&last| last as usize + 1);
        self.by_block.resize(self.by_block.len().max(needed), 0);
        for &block in blocks {
            self.by_block[block as usize] = self.by_block[block as usize].saturating_add(1);
        }
    }

    /// It is 1 for a block that no clean program reaches, and next to 0 for one that they all do.
    fn rarity(&self, block: u32) -> f64 {
        let (all, reached) =
            (f64::from(self.programs), self.by_block.get(block as usize).map_or(0.0, |&n| f64::from(n)));
        ((all + 2.0) / (reached + 1.0)).ln() / (all + 2.0).ln()
    }
}

impl<'a> Recording<'a> {
    pub(crate) fn new(testbed: &'a mut dyn Testbed, goal: &Signature) -> Self {
        Self { testbed, goal: goal.without_opcodes(), passing: Vec::new(), failing: Vec::new(), others: Vec::new() }
    }

    /// The other failures of modules that have at most so many instructions.
    pub(crate) fn other_failures(&self, instructions: usize) -> BTreeSet<Signature> {
        self.others.iter().filter(|(_, size)| *size <= instructions).map(|(signature, _)| signature.clone()).collect()
    }

    /// The blocks of `reproducer`, the most suspect first. A block is suspect if the failing neighbours reach it too,
    /// the passing ones don't, and few clean programs do.
    pub(crate) fn scores(&self, reproducer: &Outcome, clean: &CleanReach) -> Vec<ScoredBlock> {
        let largest = 2 * reproducer.instructions + EXTRA_INSTRUCTIONS;
        let (failing, passing) = (shares(&self.failing, largest), shares(&self.passing, largest));
        let score = |&block: &u32| {
            let [fails, passes] = [&failing, &passing].map(|shares| shares.get(&block).copied().unwrap_or(0.0));
            ScoredBlock { block, score: (fails * (1.0 - passes)).powi(2) * clean.rarity(block) }
        };
        let mut scores: Vec<ScoredBlock> = reproducer.coverage.iter().map(score).filter(|it| it.score > 0.0).collect();
        scores.sort_by(|a, b| b.score.total_cmp(&a.score));
        scores
    }
}

/// For each block, the share of the small enough samples that reach it.
fn shares(samples: &[Sample], largest: usize) -> HashMap<u32, f64> {
    let near: Vec<&Sample> = samples.iter().filter(|sample| sample.instructions <= largest).collect();
    let mut counts = Vec::<u32>::new();
    for &block in near.iter().flat_map(|sample| &sample.blocks) {
        counts.resize(counts.len().max(block as usize + 1), 0);
        counts[block as usize] += 1;
    }
    let reached = (0..).zip(counts).filter(|&(_, count)| count > 0);
    reached.map(|(block, count)| (block, f64::from(count) / near.len() as f64)).collect()
}

impl Testbed for Recording<'_> {
    fn run(&mut self, request: &Request) -> Result<Outcome> {
        let outcome = self.testbed.run(request)?;
        let samples = match outcome.signature() {
            Some(signature) if signature.without_opcodes() == self.goal => Some(&mut self.failing),
            None if outcome.skip().is_none() => Some(&mut self.passing),
            _ => None,
        };
        if let Some(samples) = samples {
            samples.push(Sample { instructions: outcome.instructions, blocks: outcome.coverage.clone() });
        }
        // Cutting steps can leave a program with any of the original's other bugs.
        let is_part = matches!(request.subject, Subject::Ir(_)) && outcome.reference_fault.is_none();
        let other =
            outcome.signature().filter(|it| is_part && it.verdict().is_bug() && it.without_opcodes() != self.goal);
        self.others.extend(other.map(|signature| (signature.clone(), outcome.instructions)));
        Ok(outcome)
    }

    fn run_fresh(&mut self, request: &Request) -> Result<Outcome> {
        self.testbed.run_fresh(request)
    }

    fn run_baseline(&mut self, request: &Request) -> Result<Option<Outcome>> {
        self.testbed.run_baseline(request)
    }

    fn is_fast(&self) -> bool {
        self.testbed.is_fast()
    }

    fn has_budget(&self) -> bool {
        self.testbed.has_budget()
    }

    fn blocks(&self) -> &CoverageLayout {
        self.testbed.blocks()
    }
}

#[cfg(test)]
mod tests {
    use kernelsmith_model::Crash;

    use super::*;
    use crate::fake::FakeCompiler;

    #[test]
    fn the_block_that_only_failing_neighbours_reach_scores_best() {
        let (compiler, mut clean) = (&mut FakeCompiler::default(), CleanReach::default());
        let mut recording = Recording::new(compiler, &Signature::Crash(Crash::Unlocated("SIGSEGV".into())));
        let sample = |instructions, blocks: &[u32]| Sample { instructions, blocks: blocks.into() };
        recording.failing = vec![sample(3, &[0, 1, 2, 3]), sample(4, &[0, 1, 2])];
        // The large program is no neighbour.
        recording.passing = vec![sample(3, &[0]), sample(500, &[0, 2])];
        (0..10).for_each(|_| clean.add(&[0, 1]));
        let scores =
            recording.scores(&Outcome { instructions: 3, coverage: vec![0, 1, 2, 3], ..Outcome::default() }, &clean);
        assert_eq!(scores.iter().map(|scored| scored.block).collect::<Vec<_>>(), [2, 3, 1]);
    }
}
