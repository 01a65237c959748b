//! Reduction in the input format, where every candidate is a valid program.

use anyhow::Result;
use kernelsmith_generator::Input;

/// What a reduction arrives at.
pub struct Reduced {
    /// With every step that isn't needed deleted, and the rest as it was.
    pub needed_steps: Input,
    /// With types, operands, guards and options simplified as well.
    pub minimal: Input,
}

/// Shrinks `input` while `fails` holds, in at most `budget` tries.
pub fn reduce_steps(input: &Input, budget: usize, fails: impl FnMut(&Input) -> Result<bool>) -> Result<Reduced> {
    let mut reducer = Reducer { best: input.clone(), budget, fails };
    reducer.delete_steps()?;
    let needed_steps = reducer.best.clone();
    loop {
        let before = reducer.best.clone();
        reducer.simplify_options()?;
        reducer.simplify(Input::simpler_types)?;
        for index in 0..reducer.best.steps.len() {
            reducer.simplify(|input| with_simpler_step(input, index))?;
        }
        if reducer.best == before {
            break;
        }
        reducer.delete_steps()?;
    }
    Ok(Reduced { needed_steps, minimal: reducer.best })
}

struct Reducer<F> {
    best: Input,
    budget: usize,
    fails: F,
}

impl<F: FnMut(&Input) -> Result<bool>> Reducer<F> {
    /// Keeps `candidate` if it still fails.
    fn accept(&mut self, candidate: Input) -> Result<bool> {
        // What is stored and studied has to be what ran.
        let candidate = Input::from_bytes(&candidate.to_bytes());
        if self.budget == 0 || candidate == self.best {
            return Ok(false);
        }
        self.budget -= 1;
        let fails = (self.fails)(&candidate)?;
        if fails {
            self.best = candidate;
        }
        Ok(fails)
    }

    /// Deletes ever shorter runs of steps. Later ones go first, since none before them uses them.
    fn delete_steps(&mut self) -> Result<()> {
        let mut run = self.best.steps.len().div_ceil(2);
        while run > 0 && self.budget > 0 {
            let (mut end, mut deleted) = (self.best.steps.len(), 0);
            while end > 0 && self.budget > 0 {
                let start = end.saturating_sub(run);
                let mut candidate = self.best.clone();
                candidate.steps.drain(start..end);
                deleted += usize::from(self.accept(candidate)?);
                end = start.min(self.best.steps.len());
            }
            let left = self.best.steps.len();
            run = match run {
                1 => usize::from(deleted > 0 && left > 1),
                _ => run.min(left).div_ceil(2),
            };
        }
        self.delete_pairs()
    }

    /// The two ends of a region can often go only together.
    fn delete_pairs(&mut self) -> Result<()> {
        // Two steps have no pair to spare, and the pairs of more than eight cost too many tries.
        const WORTHWHILE: std::ops::RangeInclusive<usize> = 3..=8;
        self.simplify(|input| {
            let count = Some(input.steps.len()).filter(|it| WORTHWHILE.contains(it));
            let pairs = (0..count.unwrap_or(0)).flat_map(|b| (0..b).map(move |a| (a, b)));
            let without = |(first, second)| {
                let mut candidate = input.clone();
                candidate.steps.remove(second);
                candidate.steps.remove(first);
                candidate
            };
            pairs.map(without).collect()
        })
    }

    fn simplify_options(&mut self) -> Result<()> {
        let plainest = Input { options: Default::default(), steps: self.best.steps.clone() };
        self.accept(plainest)?;
        self.simplify(|input| {
            let with = |options| Input { options, steps: input.steps.clone() };
            input.options.simpler().into_iter().map(with).collect()
        })
    }

    /// Takes the first of `candidates` that still fails, until none does.
    fn simplify(&mut self, candidates: impl Fn(&Input) -> Vec<Input>) -> Result<()> {
        'simpler: while self.budget > 0 {
            for candidate in candidates(&self.best) {
                if self.accept(candidate)? {
                    continue 'simpler;
                }
            }
            break;
        }
        Ok(())
    }
}

fn with_simpler_step(input: &Input, index: usize) -> Vec<Input> {
    let simpler = input.steps.get(index).map(|step| step.simpler());
    let with = |step| {
        let mut candidate = input.clone();
        candidate.steps[index] = step;
        candidate
    };
    simpler.into_iter().flatten().map(with).collect()
}

#[cfg(test)]
mod tests {
    use kernelsmith_generator::{Config, OpId};

    use super::*;

    fn ops(input: &Input) -> Vec<OpId> {
        input.steps.iter().map(|step| step.kind().op).collect()
    }

    #[test]
    fn only_the_steps_that_matter_remain() {
        for seed in 0..20 {
            let input = Input::from_seed(seed, &Config::default());
            let all = ops(&input);
            let needed = [all[all.len() / 3], all[all.len() - 1]];
            let fails = |it: &Input| Ok(needed.iter().all(|op| ops(it).contains(op)));
            let left = ops(&reduce_steps(&input, 1000, fails).unwrap().minimal);
            assert!(needed.iter().all(|op| left.contains(op)), "seed {seed}");
            assert!(left.len() <= 2, "seed {seed} left {} steps", left.len());
        }
    }

    #[test]
    fn the_budget_bounds_the_tries() {
        let (input, mut tries) = (Input::from_seed(1, &Config::default()), 0);
        let never = |_: &Input| {
            tries += 1;
            Ok(false)
        };
        assert!(reduce_steps(&input, 7, never).unwrap().minimal == input);
        assert_eq!(tries, 7);
    }
}
