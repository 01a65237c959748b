//! How many experiments triage may make for failures that have no new signature. Counts, unlike times, hold under load.

/// While a campaign has run fewer programs than this, known bugs are reduced again for the rules that they teach.
/// Two cores reach it within five minutes. Going on makes programs a little cleaner, and finds no more.
const LEARNING_PROGRAMS: u64 = 13_000;

/// Up to so many programs, each earns so many experiments. The rows add up. An experiment costs a third of a program.
const EARNINGS: [(u64, f64); 3] = [
    // Among the first programs most fail, and nothing pays like learning.
    (600, 40.0),
    // This gives triage half of the time. Twice as much made programs no cleaner, and found less.
    (LEARNING_PROGRAMS, 2.85),
    // This leaves nine tenths of the time to fuzzing.
    (u64::MAX, 0.15),
];

pub fn experiments_for(programs: u64) -> u64 {
    EARNINGS.iter().map(|&(limit, each)| each * programs.min(limit) as f64).sum::<f64>() as u64
}

pub fn is_learning(programs: u64) -> bool {
    programs < LEARNING_PROGRAMS
}
