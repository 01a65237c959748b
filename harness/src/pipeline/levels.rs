//! Which levels of a request are run, and what their failures mean together.

use kernelsmith_model::{Depth, Level, Levels, Outcome, Output, Request, Signature};
use serde::{Deserialize, Serialize};

/// One pipeline of one program.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub request: Request,
    pub level: Level,
    /// Whether the job before was for the same program.
    pub continues: bool,
}

/// Has `run` record the events of each pipeline that the request calls for.
pub(crate) fn run_levels<E>(
    request: Request,
    mut run: impl FnMut(&Job, &mut Outcome) -> Result<(), E>,
) -> Result<Outcome, E> {
    let mut run = |job: &Job, outcome: &mut Outcome| {
        outcome.outputs.push(Output::new(job.level));
        run(job, outcome)
    };
    let (mut outcome, levels) = (Outcome::default(), request.levels);
    let mut job = Job { request, level: Level::O0, continues: false };
    for level in Level::ALL.into_iter().filter(|&level| levels.include(level)) {
        job.level = level;
        let earlier_failures = outcome.failures.len();
        run(&job, &mut outcome)?;
        job.continues = true;
        let compiled_at_o0 = outcome.output(Level::O0).map(|output| output.compiled);
        let Some(failure) = outcome.failures.get_mut(earlier_failures) else { continue };
        // If the module compiles at O0, a refusal at O2 is of something that LLVM itself made.
        if let (Level::O2, Signature::Unsupported(refusal)) = (level, &failure.signature)
            && compiled_at_o0.map_or_else(|| compiles_at_o0(&job.request, &mut run), Ok)?
        {
            failure.signature = Signature::RefusedAfterO2(refusal.clone());
        }
        if !failure.verdict().is_bug() || levels == Levels::UntilFailure {
            break;
        }
    }
    Ok(outcome)
}

fn compiles_at_o0<E>(request: &Request, run: &mut impl FnMut(&Job, &mut Outcome) -> Result<(), E>) -> Result<bool, E> {
    let request = Request { depth: Depth::Compile, ..request.clone() };
    let mut outcome = Outcome::default();
    run(&Job { request, level: Level::O0, continues: false }, &mut outcome)?;
    Ok(outcome.failures.is_empty())
}
