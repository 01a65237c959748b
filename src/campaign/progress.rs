//! Progress on stderr: one live line on a terminal, and plain lines in a log.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::store::Stats;

/// A live line should look alive, and a log should stay readable over hours.
const REDRAW_EVERY: Duration = Duration::from_millis(500);
pub const LOG_EVERY: Duration = Duration::from_secs(15);

pub struct Progress {
    /// Hidden unless stderr is a terminal.
    live: ProgressBar,
    shown: Mutex<Instant>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {wide_msg}");
        Self {
            live: ProgressBar::new_spinner().with_style(style.expect("the template is valid")),
            shown: Mutex::new(Instant::now()),
        }
    }

    /// A line that stays. Nobody listening is no reason to stop a campaign.
    pub fn say(&self, line: &str) {
        self.live.suspend(|| drop(writeln!(io::stderr(), "{line}")));
    }

    /// Shows the statistics, if it is time to.
    pub fn update(&self, stats: impl FnOnce() -> Stats) {
        let is_live = io::stderr().is_terminal();
        let mut shown = self.shown.lock().unwrap();
        if shown.elapsed() < if is_live { REDRAW_EVERY } else { LOG_EVERY } {
            return;
        }
        *shown = Instant::now();
        match is_live {
            true => self.live.set_message(status_line(&stats())),
            false => self.say(&status_line(&stats())),
        }
        self.live.tick();
    }

    pub fn finish(&self) {
        self.live.finish_and_clear();
    }
}

/// The totals, with the rate and the clean share since a few points of the timeline ago.
fn status_line(stats: &Stats) -> String {
    let counts = &stats.counts;
    let earlier = stats.timeline.iter().rev().nth(2).copied().unwrap_or_default();
    let programs = counts.programs - earlier.programs;
    let clean = 100 * counts.clean().saturating_sub(earlier.clean) / programs.max(1);
    let rate = programs as f64 / (counts.seconds - earlier.seconds);
    let time = humantime::format_duration(Duration::from_secs(counts.seconds as u64));
    let mut parts = vec![format!("{} programs ({rate:.0}/s, {clean}% clean)", counts.programs)];
    if stats.blocks > 0 {
        parts.push(format!("{}/{} blocks", stats.blocks_reached, stats.blocks));
    }
    parts.push(format!("{} findings", stats.findings));
    parts.push(format!("{} restrictions", stats.restrictions));
    format!("[{time}] {}", parts.join(", "))
}
