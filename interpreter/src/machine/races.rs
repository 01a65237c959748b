//! Finds accesses to one byte by two work-items with no barrier between them.
//!
//! Only barriers order accesses here. A kernel that synchronises through atomics is taken to race,
//! and so is skipped.

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl AccessKind {
    pub fn new(writes: bool, atomic: bool) -> Self {
        match (writes, atomic) {
            (false, false) => Self::Read,
            (true, false) => Self::Write,
            (false, true) => Self::AtomicRead,
            (true, true) => Self::AtomicWrite,
        }
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    fn conflicts(self) -> &'static [Self] {
        match self {
            Self::Read => &[Self::Write, Self::AtomicWrite],
            Self::Write => &[Self::Write, Self::AtomicWrite, Self::Read, Self::AtomicRead],
            Self::AtomicRead => &[Self::Write],
            Self::AtomicWrite => &[Self::Write, Self::Read],
        }
    }
}

/// Counts the barriers that order one address space.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    now: u32,
    /// Accesses before this are another work-group's.
    group_start: u32,
}

impl Clock {
    pub fn tick(&mut self) {
        self.now += 1;
    }

    /// Local memory is new for each work-group, so only `is_shared` memory remembers the last.
    pub fn start_group(&mut self, is_shared: bool) {
        self.tick();
        if is_shared {
            self.group_start = self.now;
        }
    }
}

/// When, and by which work-item of its group, a byte was last used. Time 0 is never.
#[derive(Clone, Copy, Debug, Default)]
struct Stamp {
    time: u32,
    item: u32,
}

/// Stands for the work-item when more than one made the last use.
const SEVERAL: u32 = u32::MAX;

/// The last of each [`AccessKind`] of one byte.
#[derive(Clone, Copy, Debug, Default)]
pub struct History([Stamp; 4]);

impl History {
    /// Records a use, and returns an earlier one that it races with, a write if there is one.
    pub fn record(&mut self, access: AccessKind, item: u32, clock: Clock) -> Option<AccessKind> {
        let is_foreign = |stamp: Stamp| (1..clock.group_start).contains(&stamp.time);
        let is_concurrent = |stamp: Stamp| stamp.time == clock.now && stamp.item != item;
        let races = |&other: &AccessKind| is_foreign(self.0[other as usize]) || is_concurrent(self.0[other as usize]);
        let race = access.conflicts().iter().copied().find(races);
        let stamp = &mut self.0[access as usize];
        if !is_foreign(*stamp) {
            *stamp = Stamp { time: clock.now, item: if is_concurrent(*stamp) { SEVERAL } else { item } };
        }
        race
    }
}
