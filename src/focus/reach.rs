//! How often, and how far, a campaign got into the functions that it aims at.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Focus;

#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// By the number of the function.
    programs: Vec<u64>,
    blocks: BTreeSet<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ReachSummary {
    pub functions: Vec<FunctionReach>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionReach {
    pub name: String,
    pub programs: u64,
    pub blocks_reached: usize,
    pub blocks: usize,
}

impl Reach {
    /// Counts a program by its sorted blocks. Says whether it is the first to reach some block of the functions.
    pub fn add(&mut self, focus: &Focus, blocks: &[u32]) -> bool {
        self.programs.resize(focus.len(), 0);
        for function in focus.reached_by(blocks) {
            self.programs[function] += 1;
        }
        let before = self.blocks.len();
        self.blocks.extend(focus.blocks_among(blocks));
        self.blocks.len() > before
    }

    /// How many programs reached the function with this number.
    pub fn programs(&self, function: usize) -> u64 {
        self.programs.get(function).copied().unwrap_or(0)
    }

    pub fn summary(&self, focus: &Focus) -> ReachSummary {
        let of_function = |(function, name): (usize, &String)| FunctionReach {
            name: name.clone(),
            programs: self.programs(function),
            blocks_reached: focus.blocks_of(function).filter(|block| self.blocks.contains(block)).count(),
            blocks: focus.blocks_of(function).count(),
        };
        ReachSummary { functions: focus.names().iter().enumerate().map(of_function).collect() }
    }
}

/// The closing text of a campaign, in whole lines. It is empty if nothing was aimed at.
impl fmt::Display for ReachSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (reached, missed): (Vec<_>, Vec<_>) = self.functions.iter().partition(|function| function.programs > 0);
        if !reached.is_empty() {
            writeln!(f, "{:>9}  {:>18}  function aimed at", "programs", "blocks reached")?;
        }
        for FunctionReach { name, programs, blocks_reached, blocks } in reached {
            let share = format!("{blocks_reached} of {blocks} ({}%)", 100 * blocks_reached / blocks.max(&1));
            writeln!(f, "{programs:>9}  {share:>18}  {name}")?;
        }
        for function in &missed {
            writeln!(f, "WARNING: NO PROGRAM REACHED {}", function.name)?;
        }
        if !missed.is_empty() {
            writeln!(f, "Code that never ran was not tested. Give --from a test that reaches it, or if the compiler")?;
            writeln!(f, "has inlined it into its callers, give --focus one of those.")?;
        }
        Ok(())
    }
}
