//! The status of `fuzz --fail-on-new`, which is 0 only if the run could have found something.

use anyhow::{Result, bail, ensure};
use kernelsmith_model::{Signature, Verdict};

use super::status::Status;
use crate::campaign::Ledger;
use crate::store::{Build, Counts, Finding, Writer};

/// The status of a run with these counts, which has found `new`, or seen `returned` come back.
/// It fails only once for each return, and so records that it has.
pub fn status(folder: &Writer, fuzzed: &Build, run: &Counts, new: &[Finding], returned: &[Finding]) -> Result<Status> {
    if new.is_empty() && returned.is_empty() {
        return ensure_conclusive(run).map(|()| Status::NoBug);
    }
    let mut ledger = Ledger::read(folder, Some(fuzzed))?;
    for finding in returned {
        ledger.update(folder, &finding.id, |finding| {
            finding.announce_returns();
            Ok(())
        })?;
    }
    Ok(Status::Bug)
}

/// Fails unless at least half of the programs were judged, and could be compared with the baseline.
fn ensure_conclusive(run: &Counts) -> Result<()> {
    const SILENCE: &str = "--fail-on-new can't tell whether anything is new";
    let is_judged = |verdict: Verdict| verdict == Verdict::Ok || verdict.is_bug();
    ensure!(run.programs > 0, "{SILENCE}: no program was run");

    let unjudged: u64 = run.verdicts.iter().filter(|(verdict, _)| !is_judged(**verdict)).map(|(_, count)| count).sum();
    if 2 * unjudged > run.programs {
        let causes = run.signatures.named().filter(|(signature, _)| !is_judged(signature.verdict()));
        bail!("{SILENCE}: {unjudged} of {} programs were not judged{}", run.programs, commonest(causes));
    }

    // An older build has many bugs of its own. Only one that strikes nearly everywhere makes it useless.
    let (sample, failures) = (run.triage.baseline_sample, || run.triage.baseline_failures.named());
    let (bugs, refusals): (Vec<_>, Vec<_>) = failures().partition(|(signature, _)| is_judged(signature.verdict()));
    let lost = refusals.iter().map(|(_, count)| count).sum::<u64>() + bugs.iter().map(|bug| bug.1).max().unwrap_or(0);
    ensure!(
        2 * lost <= sample,
        "{SILENCE}: the baseline failed on {lost} of {sample} programs{}",
        commonest(failures())
    );
    Ok(())
}

fn commonest<'a>(causes: impl Iterator<Item = (&'a Signature, u64)>) -> String {
    let cause = causes.max_by_key(|&(_, count)| count);
    cause.map(|(signature, _)| format!(", most often with {signature}")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_could_not_have_found_a_bug_is_trouble() {
        let run = |clean: u64, unreadable: u64, on_baseline: &[&str]| {
            let verdicts = [(Verdict::Ok, clean), (Verdict::BadInput, unreadable)].into();
            let mut run = Counts { programs: clean + unreadable, verdicts, ..Counts::default() };
            (0..unreadable).for_each(|_| run.signatures.count(Signature::BadInput("too new".into())));
            run.triage.baseline_sample = clean;
            on_baseline.iter().for_each(|failure| run.triage.baseline_failures.count(failure.parse().unwrap()));
            ensure_conclusive(&run).map_err(|error| error.to_string())
        };
        assert!(run(0, 0, &[]).unwrap_err().contains("no program"));
        assert!(
            run(1, 2, &[]).unwrap_err().contains("2 of 3 programs were not judged, most often with bad-input: too new")
        );
        assert!(run(3, 0, &["unsupported: a", "bad-input: b"]).unwrap_err().contains("baseline failed on 2 of 3"));
        assert!(run(3, 0, &["fatal: a", "fatal: a"]).unwrap_err().contains("with fatal: a"));
        assert_eq!(run(3, 1, &["fatal: a", "fatal: b"]), Ok(()));
    }
}
