//! Watches that `--baseline` works. One that fails on everything would make every failure look old.

use anyhow::{Result, bail};
use kernelsmith_generator::Input;
use kernelsmith_model::{Outcome, Request, Verdict};
use kernelsmith_triage::Testbed;

use super::state::Campaign;

/// The baseline gets the first so many programs and then one in so many, since each costs it a fresh process.
const SAMPLE_STRIDE: u64 = 32;

/// Fails if there is a baseline, and it gets even the empty program wrong.
pub fn ensure_it_works(testbed: &mut dyn Testbed) -> Result<()> {
    let outcome = testbed.run_baseline(&Request::generated(Vec::new()))?;
    match outcome.as_ref().and_then(Outcome::failure) {
        Some(failure) => bail!("the baseline fails even on an empty kernel: {}", failure.signature),
        None => Ok(()),
    }
}

/// Gives the baseline some of the programs that the fuzzed build has judged, and counts how it fails where that doesn't.
pub fn sample(campaign: &Campaign, testbed: &mut dyn Testbed, input: &Input, ours: Verdict) -> Result<()> {
    let number = campaign.programs_in_this_run();
    let is_sampled = number < SAMPLE_STRIDE || number.is_multiple_of(SAMPLE_STRIDE);
    if !(is_sampled && (ours == Verdict::Ok || ours.is_bug())) {
        return Ok(());
    }
    if let Some(outcome) = testbed.run_baseline(&Request::generated(input.to_bytes()))? {
        let only_there = outcome.failure().filter(|failure| !(ours.is_bug() && failure.verdict() == ours));
        campaign.count(|counts| {
            counts.baseline_sample += 1;
            only_there.inspect(|failure| counts.baseline_failures.count(failure.signature.clone()));
        });
    }
    Ok(())
}
