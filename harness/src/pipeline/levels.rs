//! Which levels of a request are run, and what their failures mean together.

use kernelsmith_model::{Level, Levels, Outcome, Output, Request};
use serde::{Deserialize, Serialize};

use super::promises;
use super::refusal::Refusals;

/// One pipeline of one program.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub request: Request,
    pub level: Level,
    /// Whether the job before was for the same program.
    pub continues: bool,
    /// Whether it only serves to explain an error, so that what it reaches is not the program's coverage.
    pub is_experiment: bool,
}

/// Has `run` record the events of each pipeline that the request calls for.
pub(crate) fn run_levels<E>(
    request: Request,
    refusals: &mut Refusals,
    mut run: impl FnMut(&Job, &mut Outcome) -> Result<(), E>,
) -> Result<Outcome, E> {
    let mut run = |job: &Job, outcome: &mut Outcome| {
        outcome.outputs.push(Output::new(job.level));
        run(job, outcome)
    };
    let (mut outcome, levels) = (Outcome::default(), request.levels);
    let mut job = Job { request, level: Level::O0, continues: false, is_experiment: false };
    for level in Level::ALL.into_iter().filter(|&level| levels.include(level)) {
        job.level = level;
        let earlier_failures = outcome.failures.len();
        run(&job, &mut outcome)?;
        job.continues = true;
        let Some(failure) = outcome.failures.get_mut(earlier_failures) else { continue };
        let experiment = &mut |request, level| {
            job.continues = false;
            let (request, mut outcome) = (Request { levels: Levels::Only(level), ..request }, Outcome::default());
            run(&Job { request, level, continues: false, is_experiment: true }, &mut outcome).map(|()| outcome)
        };
        failure.signature = refusals.judge(&job.request, level, failure, experiment)?;
        match promises::reconsider(&job.request, level, failure, experiment)? {
            Ok(confirmed) => *failure = confirmed,
            Err(skip) => {
                outcome.failures.truncate(earlier_failures);
                outcome.outputs.last_mut().expect("the level was started").skip = Some(skip);
                continue;
            }
        }
        if !failure.verdict().is_bug() || levels == Levels::UntilFailure {
            break;
        }
    }
    Ok(outcome)
}
