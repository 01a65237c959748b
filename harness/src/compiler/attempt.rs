//! One run of a compiler, as the compiler sees it.

use std::time::Duration;

use kernelsmith_model::{Level, Phase};

use crate::monitor::Monitor;

type ShowText<'a> = &'a dyn Fn(&[u8]);

/// What a compiler is asked to do with a module, and its way to say how far it has come.
pub struct Attempt<'a> {
    /// The pipeline to run.
    pub level: Level,
    /// The CPU time after which it counts as hung.
    pub time_limit: Duration,
    pub(crate) show_optimized: Option<ShowText<'a>>,
    pub(crate) monitor: &'a dyn Monitor,
}

impl Attempt<'_> {
    /// Books the time from now on to `phase`. A crash is laid at that phase's stage.
    pub fn enter(&self, phase: Phase) {
        self.monitor.enter(phase);
    }

    /// Hands over the IR after the passes, if that is wanted, before the backend can crash on it.
    pub fn show_optimized(&self, text: impl FnOnce() -> Option<Vec<u8>>) {
        if let Some(show) = self.show_optimized
            && let Some(text) = text()
        {
            show(&text);
        }
    }
}
