//! How a pipeline tells of its progress. It may die at any point, so it says each thing as soon as it knows it.

use std::time::Duration;

use kernelsmith_model::{BytesCompared, Failure, Layout, Outcome, Phase, Reproducer, Skip, Target};
use serde::{Deserialize, Serialize};

/// Whoever watches over a pipeline.
pub(crate) trait Monitor {
    /// Books the time from now on, and a death, to `phase`.
    fn enter(&self, phase: Phase);
    /// Ends the pipeline once it has used so much more CPU time.
    fn limit_cpu_time(&self, limit: Duration);
    /// What LLVM has written to stderr since the last call.
    fn take_log(&self) -> String;
    fn tell(&self, event: Event);
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    Instructions(usize),
    Original(Reproducer, Layout),
    /// The compiler's data layout for a target, and the linked LLVM's. Later workers need not ask again.
    Measured {
        target: Target,
        layout: Layout,
        linked: String,
    },
    ReferenceFault(Skip),
    Optimized(String),
    Compiled(Option<Vec<u8>>),
    Skipped(Skip),
    Agreed(BytesCompared),
    Failed(Box<Failure>),
}

impl Event {
    /// Whether only a fault of ours could end the worker before the next event.
    pub(crate) fn can_wait(&self) -> bool {
        matches!(self, Self::Compiled(None) | Self::Skipped(_) | Self::Agreed(_) | Self::Failed(_))
    }

    /// Adds the event to an outcome whose last output is that of the running pipeline.
    pub(crate) fn record(self, outcome: &mut Outcome) {
        let output = outcome.outputs.last_mut().expect("a pipeline has started");
        match self {
            Self::Instructions(count) => outcome.instructions = count,
            Self::Original(reproducer, layout) => (outcome.original, outcome.layout) = (Some(reproducer), Some(layout)),
            Self::Measured { .. } => {}
            Self::ReferenceFault(fault) => outcome.reference_fault = Some(fault),
            Self::Optimized(text) => output.optimized = Some(text),
            Self::Compiled(code) => (output.compiled, output.code) = (true, code),
            Self::Skipped(skip) => output.skip = Some(skip),
            Self::Agreed(bytes) => output.agreed = Some(bytes),
            Self::Failed(failure) => outcome.failures.push(*failure),
        }
    }
}
