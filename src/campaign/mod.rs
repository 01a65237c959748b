//! A fuzzing campaign: jobs that run programs and triage their failures, over one folder.

mod afl;
mod aiming;
mod aliases;
mod backlog;
mod baseline;
mod breeding;
mod budget;
mod confirm;
mod filing;
mod job;
mod ledger;
mod marking;
mod merging;
mod modules;
mod observed;
mod progress;
mod runners;
mod splitting;
mod state;
mod supply;
#[cfg(test)]
mod tests;
mod trial;
mod user_files;

use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use kernelsmith_harness::{Device, LlvmBuild, interrupt_flag, is_ignored};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::focus::Focus;
use crate::store::{Build, Writer};
pub use afl::{Afl, Team};
pub use breeding::{Breeder, FilesFirst, Sequel};
use confirm::StockTools;
pub use confirm::{Stock, stock_result};
use job::Job;
pub use ledger::{Ledger, has_own_report};
pub use marking::mark;
pub use merging::carry_over;
pub use progress::LOG_EVERY;
pub use runners::Runners;
pub use splitting::Splitting;
pub use state::Summary;
use state::{Campaign, Stopped};
pub use supply::{InputFiles, Seeds, Shard, Supply};
pub use trial::Trial;
use user_files::is_interrupt;
pub use user_files::{Reader, UserFile};

/// How often the campaign looks whether it should stop; nobody notices so short a delay.
const TICK: Duration = Duration::from_millis(50);
/// A kill loses at most this much of the counts and rules.
const SAVE_EVERY: Duration = Duration::from_secs(5);

/// How to run a campaign, wherever its programs come from.
pub struct Plan {
    pub jobs: usize,
    pub time: Option<Duration>,
    pub build: LlvmBuild,
    /// What this build gets wrong too is not reported.
    pub baseline: Option<LlvmBuild>,
    /// Part of the name of the device that confirms wrong code.
    pub device: Option<String>,
    pub focus: Focus,
    /// Whether the command fails for what is new.
    pub fails_on_new: bool,
}

/// Fuzzes until the supply runs dry, the time is up or the user interrupts.
pub fn run(folder: &Writer, plan: &Plan, supply: &mut (dyn Supply + Send)) -> Result<Summary> {
    let stop = interrupt_flag();
    // A closed terminal may hang up twice, so a second one must not cut the last save short.
    if !is_ignored(SIGHUP) {
        signal_hook::flag::register(SIGHUP, stop.clone())?;
    }
    for signal in [SIGINT, SIGTERM] {
        // A second signal doesn't wait, which the folder survives as it does a kill.
        signal_hook::flag::register_conditional_default(signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let baseline = plan.baseline.as_ref().map(Build::of);
    let campaign = Campaign::resume(folder, Build::of(&plan.build), baseline, supply, stop.clone())?
        .in_dialect_of(&plan.build)
        .aimed_at(plan.focus.clone())
        .failing_on_new(plan.fails_on_new);
    match plan.build.tools().map(|tools| tools.clang()) {
        Err(error) => campaign.progress.say(&format!("note: findings will not be run under stock tools: {error}")),
        Ok(clang) if !clang.is_file() => {
            campaign.progress.say(&format!("note: findings get no source.cl, since there is no {}", clang.display()))
        }
        Ok(_) => {}
    }
    let work = || {
        let result = Runners::new(&plan.build, plan.baseline.as_ref()).and_then(|mut runners| {
            campaign.introduce(runners.abilities());
            let mut confirmer = StockTools { build: &plan.build, device: plan.device.as_deref().map(Device::new) };
            Job { campaign: &campaign, testbed: &mut runners, confirmer: &mut confirmer }.run()
        });
        let result = result.or_else(|error| if is_stop(&error) { Ok(()) } else { Err(error) });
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
    campaign.ledger().save_hits(folder)?;
    Ok(campaign.summary())
}

/// Whether a job only ended because the campaign is stopping.
fn is_stop(error: &anyhow::Error) -> bool {
    error.is::<Stopped>() || is_interrupt(error)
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
