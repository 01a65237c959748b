//! `runs.json`: the counts of each run apart, so that merging adds none twice and loses none.

use serde::{Deserialize, Serialize};

use super::stats::{Counts, Run, Stats};

/// No two of them have an id in common.
#[derive(Default, Serialize, Deserialize)]
pub struct Runs(Vec<Run>);

impl Runs {
    /// All the runs that the totals of `stats` stand for, given the earlier ones that its folder lists.
    pub(super) fn completed_from(mut self, stats: Stats) -> Self {
        self.add(stats.latest_run);
        // The first writers of format 1 kept only totals.
        if programs(&self.0) < stats.counts.programs {
            self.add(Run { campaigns: stats.campaigns, counts: stats.counts });
        }
        self
    }

    /// Joins the runs of another folder in. False if some counts are left out, since they can't be told apart.
    pub fn absorb(&mut self, other: Self) -> bool {
        let lossy = other.0.into_iter().map(|run| self.add(run)).filter(|is_exact| !is_exact);
        lossy.count() == 0
    }

    pub fn total(&self) -> serde_json::Result<Counts> {
        Counts::sum(self.0.iter().map(|run| &run.counts))
    }

    /// Of two accounts of the same runs, the one that has come further stays. Says whether that covers the other.
    fn add(&mut self, run: Run) -> bool {
        if run.campaigns.is_empty() {
            return true;
        }
        let same: Vec<Run> = self.0.extract_if(.., |own| !own.campaigns.is_disjoint(&run.campaigns)).collect();
        let seconds: f64 = same.iter().map(|own| own.counts.seconds).sum();
        let (kept, dropped) = match (run.counts.programs, run.counts.seconds) >= (programs(&same), seconds) {
            true => (vec![run], same),
            false => (same, vec![run]),
        };
        let is_kept = |id| kept.iter().any(|run| run.campaigns.contains(id));
        let is_exact = dropped.iter().flat_map(|run| &run.campaigns).all(is_kept);
        self.0.extend(kept);
        is_exact
    }
}

fn programs(runs: &[Run]) -> u64 {
    runs.iter().map(|run| run.counts.programs).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The runs of a folder that has only totals.
    fn totals(campaigns: &[u64], programs: u64) -> Runs {
        let counts = Counts { programs, ..Counts::default() };
        Runs::default().completed_from(Stats {
            campaigns: campaigns.iter().copied().collect(),
            counts,
            ..Stats::default()
        })
    }

    #[test]
    fn totals_are_joined_as_far_as_they_can_be_told_apart() {
        let mut all = totals(&[1], 3);
        for (campaigns, programs, is_exact, sum) in [
            (&[1, 2][..], 7, true, 7),
            (&[1], 3, true, 7),
            (&[3], 1, true, 8),
            (&[3], 2, true, 9),
            (&[2, 4], 5, false, 9),
        ] {
            assert_eq!((all.absorb(totals(campaigns, programs)), all.total().unwrap().programs), (is_exact, sum));
        }
    }
}
