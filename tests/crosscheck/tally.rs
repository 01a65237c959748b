//! Walks seeds, counts what each showed, and cuts a disagreement down to what it needs.

use std::collections::BTreeMap;
use std::env;

use inkwell::context::Context;
use kernelsmith_generator::{Input, Program};
use regex::Regex;

/// What one seed showed.
pub enum Observation {
    Agrees,
    Disagrees(String),
    /// Nothing was compared, for this reason.
    Skipped(String),
}

pub fn skipped(reason: impl ToString) -> Observation {
    Observation::Skipped(reason.to_string())
}

/// The least that a check must really compare. Each allows somewhat more seeds than it needs today, so that it
/// fails when skips become much more common.
#[derive(Clone, Copy)]
pub struct Quota {
    pub programs: u64,
    pub within_seeds: u64,
}

impl Quota {
    /// This quota, or one with the same share of skips for as many programs as `KERNELSMITH_PROGRAMS` asks for.
    fn as_requested(self) -> Self {
        let programs = setting("KERNELSMITH_PROGRAMS").unwrap_or(self.programs);
        // A shorter run keeps all the seeds, since a few skips in a row are no sign of anything.
        Self { programs, within_seeds: (self.within_seeds * programs / self.programs).max(self.within_seeds) }
    }
}

fn setting(name: &str) -> Option<u64> {
    let value = env::var(name).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name} must be a number, and is {value:?}")))
}

#[derive(Default)]
pub struct Tally {
    pub agreements: u64,
    /// The seeds that disagreed.
    pub disagreements: Vec<u64>,
    /// The seeds that were skipped, by reason.
    skips: BTreeMap<String, Vec<u64>>,
}

impl Tally {
    fn compared(&self) -> u64 {
        self.agreements + self.disagreements.len() as u64
    }
}

/// Walks seeds until the quota's programs were compared, and fails if its seeds run out first.
pub fn tally(name: &str, quota: Quota, mut check: impl FnMut(u64) -> Observation) -> Tally {
    let Quota { programs, within_seeds } = quota.as_requested();
    let first = setting("KERNELSMITH_FIRST_SEED").unwrap_or(0);
    let mut tally = Tally::default();
    for seed in first..first + within_seeds {
        if tally.compared() == programs {
            break;
        }
        match check(seed) {
            Observation::Agrees => tally.agreements += 1,
            Observation::Skipped(reason) => tally.skips.entry(reason).or_default().push(seed),
            Observation::Disagrees(how) => {
                println!("{name}: seed {seed}: {how}");
                tally.disagreements.push(seed);
            }
        }
    }
    println!("{name}: {} agree, {} disagree", tally.agreements, tally.disagreements.len());
    for (reason, seeds) in &tally.skips {
        println!("{name}: {:5} skipped, from seed {}: {reason}", seeds.len(), seeds[0]);
    }
    let compared = tally.compared();
    assert!(
        compared == programs,
        "{name}: too many skips: {within_seeds} seeds gave {compared} of {programs} programs"
    );
    tally
}

/// A known way in which the other side differs.
#[derive(Clone, Copy)]
pub struct Excuse {
    /// A pattern for the kinds of the steps that a disagreement needs, joined by semicolons.
    pub steps: &'static str,
    pub reason: &'static str,
}

/// Checks a program. A disagreement is cut down to the steps that it needs, and is counted apart if one of the
/// excuses fits those. An error of `check` is a reason to skip.
pub fn explained(
    mut input: Input,
    excuses: &[Excuse],
    mut check: impl FnMut(&Input) -> Result<Observation, String>,
) -> Observation {
    let mut how = match check(&input) {
        Ok(Observation::Disagrees(how)) => how,
        other => return other.unwrap_or_else(skipped),
    };
    for index in (0..input.steps.len()).rev() {
        let mut smaller = input.clone();
        smaller.steps.remove(index);
        if let Ok(Observation::Disagrees(still)) = check(&smaller) {
            (input, how) = (smaller, still);
        }
    }
    let kinds: Vec<String> = input.steps.iter().map(|step| step.kind().to_string()).collect();
    let kinds = kinds.join("; ");
    if let Some(excuse) = excuses.iter().find(|excuse| Regex::new(excuse.steps).unwrap().is_match(&kinds)) {
        return skipped(format!("excused: {}", excuse.reason));
    }
    let text = Program::new(&input).lower(&Context::create()).to_string();
    Observation::Disagrees(format!("{how}, from {kinds}\n{text}"))
}

#[test]
#[should_panic(expected = "too many skips")]
fn a_check_that_only_skips_fails() {
    tally("only skips", Quota { programs: 10, within_seeds: 20 }, |_| skipped("on purpose"));
}
