//! The persistent, patched loop against a fresh process for each pipeline.

use std::process::Command;

use kernelsmith_generator::{Config, Input};
use kernelsmith_harness::Isolation;
use kernelsmith_model::{Outcome, Request, Verdict};

use crate::tally::{Observation, Quota, skipped, tally};
use crate::{COMMAND, runner};

/// What has to be the same: each level's verdict and code.
fn essence(outcome: Outcome) -> (Vec<Verdict>, Vec<Option<Vec<u8>>>) {
    let verdicts = outcome.failures.iter().map(|failure| failure.verdict()).collect();
    (verdicts, outcome.outputs.into_iter().map(|output| output.code).collect())
}

/// Whether LLVM reads memory that it didn't write, which glibc can be told to fill.
fn depends_on_the_heap(seed: u64) -> bool {
    let replay = |filler| {
        let mut command = Command::new(COMMAND);
        command.args(["replay", &seed.to_string()]).env("MALLOC_PERTURB_", filler).output().unwrap().stdout
    };
    let plain = replay("0");
    ["1", "165", "255"].into_iter().any(|filler| replay(filler) != plain)
}

#[test]
fn the_persistent_loop_gives_the_verdict_and_the_code_of_a_fresh_process() {
    /// New supervisors to ask, each with its own addresses, before a difference counts.
    const RETRIES: usize = 12;
    let (mut persistent, mut fresh) = (runner(Isolation::PERSISTENT).unaudited(), runner(Isolation::Fresh));
    assert!(persistent.abilities().persistent);
    let tally = tally("persistent", Quota { programs: 150, within_seeds: 153 }, |seed| {
        let bytes = Input::from_seed(seed, &Config::default()).to_bytes();
        let request = Request { artefacts: true, ..Request::generated(bytes) };
        let (ours, theirs) = (persistent.run(&request).unwrap(), fresh.run(&request).unwrap());
        let said = format!("{:?} against {:?}", ours.signature(), theirs.signature());
        let expected = essence(theirs);
        if essence(ours) == expected {
            Observation::Agrees
        } else if depends_on_the_heap(seed) {
            skipped(format!("a fresh process differs with the contents of its heap: {said}"))
        } else if (0..RETRIES).any(|_| essence(runner(Isolation::Fresh).run(&request).unwrap()) != expected) {
            skipped(format!("fresh processes differ among themselves: {said}"))
        } else {
            Observation::Disagrees(said)
        }
    });
    assert_eq!(tally.disagreements, [0; 0]);
}
