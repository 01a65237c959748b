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
#[derive(Clone, Debug, Default)]
pub struct Clock {
    now: u32,
    /// Accesses before this are another work-group's.
    group_start: u32,
    /// The time of the work-group's last barrier.
    group_barrier: u32,
    /// The time of each sub-group's last barrier, if it has had one of its own.
    subgroup_barriers: Vec<u32>,
}

impl Clock {
    /// Orders the accesses of one sub-group, or else those of the work-group.
    pub fn tick(&mut self, subgroup: Option<u32>) {
        self.now += 1;
        let Some(subgroup) = subgroup.map(|index| index as usize) else {
            return self.group_barrier = self.now;
        };
        self.subgroup_barriers.resize(self.subgroup_barriers.len().max(subgroup + 1), 0);
        self.subgroup_barriers[subgroup] = self.now;
    }

    /// Local memory is new for each work-group, so only `is_shared` memory remembers the last.
    pub fn start_group(&mut self, is_shared: bool) {
        self.tick(None);
        if is_shared {
            self.group_start = self.now;
        }
    }

    fn is_concurrent(&self, Stamp { time, by: other }: Stamp, by: Accessor) -> bool {
        let own_barrier = || self.subgroup_barriers.get(usize::from(by.subgroup)).copied().unwrap_or(0);
        time >= self.group_barrier && other != by && (other.subgroup != by.subgroup || time >= own_barrier())
    }
}

/// A work-item, by its sub-group and its place in that. No launch has enough work-items for either to be [`SEVERAL`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accessor {
    pub subgroup: u16,
    pub item: u16,
}

/// When and by whom a byte was last used. Time 0 is never.
#[derive(Clone, Copy, Debug, Default)]
struct Stamp {
    time: u32,
    by: Accessor,
}

/// Stands for the work-item or the sub-group when more than one made the last use.
const SEVERAL: u16 = u16::MAX;

/// The last of each [`AccessKind`] of one byte.
#[derive(Clone, Copy, Debug, Default)]
pub struct History([Stamp; 4]);

impl History {
    /// Records a use, and returns an earlier one that it races with, a write if there is one.
    pub fn record(&mut self, access: AccessKind, by: Accessor, clock: &Clock) -> Option<AccessKind> {
        let is_foreign = |stamp: Stamp| (1..clock.group_start).contains(&stamp.time);
        let races = |stamp: Stamp| is_foreign(stamp) || clock.is_concurrent(stamp, by);
        let race = access.conflicts().iter().copied().find(|&other| races(self.0[other as usize]));
        let stamp = &mut self.0[access as usize];
        if !is_foreign(*stamp) {
            let subgroup = if stamp.by.subgroup == by.subgroup { by.subgroup } else { SEVERAL };
            let by = if clock.is_concurrent(*stamp, by) { Accessor { subgroup, item: SEVERAL } } else { by };
            *stamp = Stamp { time: clock.now, by };
        }
        race
    }
}
