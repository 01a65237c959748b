//! A fuzzing campaign: jobs that run programs and triage their failures, over one folder.

mod afl;
mod job;
mod progress;
mod source;
mod state;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use kernelsmith_harness::{Device, Tools};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::store::{Finding, Stats, Writer};
use crate::triage::{Confirmer, Lab};
pub use afl::{Afl, Team};
use job::Job;
use progress::Progress;
pub use source::{Files, Seeds, Shard, Source};
use state::{Campaign, Stopped};

const TICK: Duration = Duration::from_millis(50);
const SAVE_EVERY: Duration = Duration::from_secs(5);

/// How to run a campaign, wherever its programs come from.
pub struct Plan {
    pub jobs: usize,
    pub time: Option<Duration>,
    /// The build to fuzz instead of the linked LLVM.
    pub tools: Option<Tools>,
    /// What this build gets wrong too is not reported.
    pub baseline: Option<Tools>,
}

/// What a folder holds after a run.
pub struct Summary {
    pub stats: Stats,
    pub findings: Vec<Finding>,
    /// How many findings there were before; those after them are new.
    pub known: usize,
}

/// Fuzzes until the source runs dry, the time is up or the user interrupts.
pub fn run(folder: &Writer, plan: &Plan, device: Option<Device>, source: &mut (dyn Source + Send)) -> Result<Summary> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // A second signal doesn't wait, which the folder survives as it does a kill.
        signal_hook::flag::register_conditional_default(signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let confirmer = Confirmer::new(plan.tools.clone().map_or_else(Tools::linked, Ok)?, device)?;
    let campaign = Campaign::resume(folder, source, confirmer, stop.clone())?;
    let observer = |input: &_, outcome: &_| campaign.observe_experiment(input, outcome);
    let work = || {
        let lab = Lab::new(plan.tools.clone(), plan.baseline.clone(), &observer);
        let result = lab.and_then(|lab| Job::new(&campaign, lab).run());
        let result = result.or_else(|error| error.downcast::<Stopped>().map(drop));
        stop.fetch_or(result.is_err(), Ordering::Relaxed);
        result
    };

    let result = thread::scope(|scope| {
        let jobs: Vec<_> = (0..plan.jobs).map(|_| scope.spawn(work)).collect();
        let watched = watch(&campaign, plan, || jobs.iter().all(|job| job.is_finished()));
        stop.store(true, Ordering::Relaxed);
        let ends = jobs.into_iter().map(|job| job.join().expect("a job panicked"));
        ends.collect::<Vec<_>>().into_iter().chain([watched]).collect::<Result<()>>()
    });
    campaign.progress.finish();
    result.and(campaign.save())?;
    Ok(campaign.summary())
}

/// Shows progress and saves now and then, until it is time to stop.
fn watch(campaign: &Campaign, plan: &Plan, all_done: impl Fn() -> bool) -> Result<()> {
    let (start, mut saved) = (Instant::now(), Instant::now());
    let out_of_time = || plan.time.is_some_and(|time| start.elapsed() >= time);
    while !(all_done() || out_of_time() || campaign.is_stopping()) {
        thread::sleep(TICK);
        campaign.progress.update(|| campaign.stats());
        if saved.elapsed() >= SAVE_EVERY {
            campaign.save()?;
            saved = Instant::now();
        }
    }
    Ok(())
}
