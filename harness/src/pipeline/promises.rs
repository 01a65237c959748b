//! Tells wrong code from the effect of a promise that the run breaks.
//!
//! The reference can't check every promise, and a later LLVM will have new ones. So wrong code in anyone's IR counts
//! only if the same run also goes wrong without them.

use kernelsmith_model::{
    Depth, Failure, Launch, Level, Outcome, Reproducer, Request, Skip, SkipReason, Stage, Subject, Verdict,
};

use super::refusal::Experiment;
use crate::compiler::new_context;
use crate::llvm::{Case, strip_unchecked_promises};

/// The failure to report in place of `failure`, or why there is none.
pub(super) fn reconsider<E>(
    request: &Request,
    level: Level,
    failure: &Failure,
    run: &mut Experiment<E>,
) -> Result<Result<Failure, Skip>, E> {
    let (Some(shown_on), Subject::Ir(file), false) = (launch_of(failure), &request.subject, request.keeps_promises)
    else {
        return Ok(Ok(failure.clone()));
    };
    let reading = run(Request { depth: Depth::Read, artefacts: true, ..request.clone() }, Level::O0)?;
    let Some(stripped) = without_unchecked_promises(&reading) else {
        return Ok(Ok(failure.clone()));
    };
    let mut failure_of = |file| {
        let request = Request { subject: Subject::Ir(file), artefacts: false, ..request.clone() };
        run(request, level).map(|mut outcome| outcome.failures.pop())
    };
    let skip = |detail| Ok(Err(Skip::new(SkipReason::UncheckedPromise, detail)));
    let Some(control) = failure_of(stripped.into())? else {
        return skip("the output is right without promises such as noalias, which the input may break");
    };
    let confirmed = match launch_of(&control) {
        _ if control.verdict() == Verdict::OurFault => return Ok(Ok(control)),
        Some(launch) if launch == shown_on => Some(failure.clone()),
        // The first mismatch may have been a promise's, and have hidden this one.
        Some(launch) => {
            let mut pinned = file.clone();
            pinned.launches = vec![launch.clone()];
            failure_of(pinned)?.filter(|again| launch_of(again) == Some(launch))
        }
        None => None,
    };
    match confirmed {
        // The passes are blamed only for what they get wrong with no promise to go by.
        Some(confirmed) if confirmed.stage == Some(Stage::Passes) => {
            let Failure { signature, stage, .. } = control;
            Ok(Ok(Failure { signature, stage, ..confirmed }))
        }
        Some(confirmed) => Ok(Ok(confirmed)),
        None => skip("without promises such as noalias, which the input may break, the module fails in another way"),
    }
}

/// The pinned launch of the run that showed wrong code.
fn launch_of(failure: &Failure) -> Option<&Launch> {
    let mismatch = &failure.wrong_code.as_ref()?.mismatch;
    mismatch.kind.is_of_a_run().then_some(&mismatch.launch)
}

/// The program that was read, unless it has no such promise.
fn without_unchecked_promises(reading: &Outcome) -> Option<Reproducer> {
    let (written, context) = (reading.original.clone()?, new_context());
    let case = Case::read(&written.into(), reading.layout.as_ref().map(|layout| &*layout.text), &context).ok()?;
    strip_unchecked_promises(&case.module).then(|| case.reproducer())
}
