//! Chooses the inputs on which a launch is run.

use kernelsmith_model::Skip;

use super::{Attempt, MAX_STEPS, Reference, Run, STEPS_PER_INPUT, Trial};
use crate::machine::InputMaker;
use crate::program::Branches;

/// Someone's own kernel is checked once and not in a loop, so it gets this many times the inputs.
const MADE_UP_EFFORT: u64 = 16;

/// What any run is charged besides its steps, so that a tiny kernel gets at most eight times the inputs.
const STEPS_PER_RUN: u64 = STEPS_PER_INPUT / 8;

/// A kernel that doesn't end must not take the steps of a whole run for every input.
const MAX_STEPS_PER_LAUNCH: u64 = 3 * MAX_STEPS;

/// The most inputs that are tried for the sake of a branch that no run has taken. With these, a campaign's inputs are
/// still among those that triage asks for.
const SEARCHED_INPUTS: u64 = 8;

impl Reference {
    /// The runs of a launch that end, and why the others don't.
    pub(super) fn run_inputs(&self, &Trial { ref launch, is_made_up, .. }: &Trial) -> (Vec<Run>, Vec<Skip>) {
        let (settings, mut runs, mut skips) = (self.settings, Vec::new(), Vec::new());
        let program = self.program.kernel(&launch.kernel).expect("the launch fits the module");
        let subgroup_size = self.subgroups.size(launch, program.is_shader, settings.accuracy);
        let mut attempts = (0..).map(|index| {
            let inputs =
                InputMaker { seed: settings.seed.rotate_left(32) ^ index, only_small: is_made_up && index % 2 == 1 };
            Run::attempt(&program, launch, settings.accuracy, subgroup_size, inputs)
        });
        let wanted = u64::from(settings.inputs) * if is_made_up { MADE_UP_EFFORT } else { 1 };
        let mut spent = 0;
        for (count, Attempt { run, steps }) in (1..).zip(&mut attempts) {
            match run {
                Ok(run) => runs.push(run),
                Err(skip) => skips.push(skip),
            }
            spent += steps + STEPS_PER_RUN;
            if launch.is_pinned() || spent >= MAX_STEPS_PER_LAUNCH {
                break;
            } else if count >= wanted && spent >= u64::from(settings.inputs) * STEPS_PER_INPUT {
                let affordable = SEARCHED_INPUTS.min(SEARCHED_INPUTS * STEPS_PER_INPUT * count / spent);
                add_other_branches(&mut runs, program.branches(), attempts.take(affordable as usize));
                break;
            }
        }
        (runs, skips)
    }
}

/// Adds the runs that take a branch which none before them took. The others cost no run of the compiled code.
fn add_other_branches(runs: &mut Vec<Run>, all: Branches, mut attempts: impl Iterator<Item = Attempt>) {
    let mut taken = runs.iter().fold(Branches::default(), |taken, run| taken.union(run.trace.branches));
    while taken != all
        && let Some(attempt) = attempts.next()
    {
        if let Some(run) = attempt.run.ok().filter(|run| taken.union(run.trace.branches) != taken) {
            taken = taken.union(run.trace.branches);
            runs.push(run);
        }
    }
}
