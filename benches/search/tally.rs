//! What one contender achieved in one run.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use kernelsmith_model::{Outcome, Signature, Verdict};
use serde::{Deserialize, Serialize};

/// Totals since the start, as in a campaign's `stats.json`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Point {
    pub seconds: f64,
    pub blocks: usize,
    pub findings: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Score {
    pub inputs: u64,
    /// The inputs that were valid IR.
    pub reached_backend: u64,
    /// Counted alike for every contender: unreduced, and without names.
    pub signatures: usize,
    pub timeline: Vec<Point>,
}

impl Score {
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.join("score.json"))?)?)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        Ok(fs::write(path, serde_json::to_vec(self)?)?)
    }

    pub fn last(&self) -> Point {
        self.timeline.last().copied().unwrap_or_default()
    }
}

/// Signatures end in a name after these words. A mutated name gives one failure hundreds of spellings.
const BEFORE_A_NAME: [&str; 3] =
    ["record for builtin type", "unable to translate instruction: llvm", "unexpected import"];

pub fn without_name(signature: &Signature) -> String {
    let signature = signature.to_string();
    let end = BEFORE_A_NAME.iter().find_map(|words| Some(signature.find(words)? + words.len()));
    signature[..end.unwrap_or(signature.len())].into()
}

pub fn signatures(outcome: &Outcome) -> Vec<String> {
    let bugs = outcome.failures.iter().filter(|failure| failure.verdict().is_bug());
    bugs.map(|failure| without_name(&failure.signature)).collect()
}

/// Scores a source of programs that has no reducer, and so counts each signature as a finding.
pub struct Tally {
    start: Instant,
    blocks: HashSet<u32>,
    signatures: HashSet<String>,
    pub score: Score,
}

impl Tally {
    pub fn new() -> Self {
        Self { start: Instant::now(), blocks: HashSet::new(), signatures: HashSet::new(), score: Score::default() }
    }

    /// Says whether the timeline has a new point, which it gets about once a second.
    pub fn record(&mut self, outcome: &Outcome) -> bool {
        self.score.inputs += 1;
        self.score.reached_backend += u64::from(outcome.verdict() != Verdict::BadInput);
        self.blocks.extend(&outcome.coverage);
        self.signatures.extend(signatures(outcome));
        self.score.signatures = self.signatures.len();

        let seconds = self.start.elapsed().as_secs_f64();
        let due = seconds >= self.score.last().seconds + 1.0;
        if due {
            self.score.timeline.push(Point { seconds, blocks: self.blocks.len(), findings: self.signatures.len() });
        }
        due
    }
}
