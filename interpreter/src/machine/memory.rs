//! Objects, their addresses, and the checks on each access.

use super::cells::MemoryCell;
use super::races::{AccessKind, Accessor, Clock, History};
use super::{InputMaker, RunFault};
use crate::program::AddressSpace;
use crate::value::{Lane, LaneKind, Scalar, UndefOrigin, low_bits};

/// The most bytes that may be allocated at once. Each costs a cell, and perhaps a history for finding races.
const MAX_BYTES: u64 = 1 << 20;

/// Where the first object lies, well away from null.
const FIRST_ADDRESS: u64 = 0x1_0000;

/// Below this an address is positive in either pointer width.
const END_OF_ADDRESSES: u64 = 1 << 31;

/// The alignment of a buffer: that of OpenCL's largest type.
pub const BUFFER_ALIGN: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Live,
    /// Between the end of a lifetime and its next start.
    Dormant,
    Freed,
}

/// Contents that are made up when they are first loaded, by the type that loads them.
pub struct LazyContents {
    pub inputs: InputMaker,
    pub argument: usize,
    pub initial: Vec<u8>,
    pub untouched: Vec<bool>,
}

pub struct Object {
    pub base: u64,
    pub size: u64,
    pub align: u64,
    pub space: AddressSpace,
    pub liveness: Liveness,
    pub read_only: bool,
    /// Whether `cells` has a copy for each work-item of a group.
    pub per_item: bool,
    /// The routine whose address it is.
    pub routine: Option<u32>,
    pub lazy: Option<Box<LazyContents>>,
    pub cells: Vec<MemoryCell>,
    histories: Vec<History>,
}

/// Bytes that an access has been allowed.
#[derive(Clone, Copy)]
pub struct Place {
    pub object: usize,
    /// Into the object's cells.
    pub start: usize,
}

#[derive(Default)]
pub struct Memory {
    pub objects: Vec<Object>,
    pub global_clock: Clock,
    pub local_clock: Clock,
    /// Bytes of all objects that aren't freed.
    pub allocated: u64,
}

impl Memory {
    /// Adds an object of uninitialised bytes, `copies` times over, and returns its index.
    pub fn allocate(&mut self, size: u64, align: u64, space: AddressSpace, copies: u32) -> Result<usize, RunFault> {
        let end = self.objects.last().map_or(FIRST_ADDRESS, |last| last.base + last.size + 1);
        let base = end.next_multiple_of(align.max(BUFFER_ALIGN));
        let bytes = size.saturating_mul(copies.into());
        self.allocated = self.allocated.saturating_add(bytes);
        if self.allocated > MAX_BYTES || base + size >= END_OF_ADDRESSES {
            return Err(RunFault::TooMuchMemory);
        }
        self.objects.push(Object {
            base,
            size,
            align,
            space,
            liveness: Liveness::Live,
            read_only: false,
            per_item: copies > 1,
            routine: None,
            lazy: None,
            cells: vec![MemoryCell::arbitrary(LaneKind::Undefined(UndefOrigin::UNINITIALISED)); bytes as usize],
            histories: Vec::new(),
        });
        Ok(self.objects.len() - 1)
    }

    pub fn free(&mut self, object: usize) {
        let object = &mut self.objects[object];
        self.allocated -= std::mem::take(&mut object.cells).len() as u64;
        object.liveness = Liveness::Freed;
    }

    /// A pointer to an object. Only the bits below its alignment are the same everywhere.
    pub fn address(&self, index: usize, pointer: Scalar) -> Lane {
        let Object { base, align, .. } = self.objects[index];
        Lane::partly(pointer, base.into(), !low_bits(align.trailing_zeros()), LaneKind::Address(index as u32))
    }

    /// The object that a pointer came from or, if it has lost track, the one that it lies in.
    pub fn target(&self, pointer: Lane) -> Option<usize> {
        if let LaneKind::Address(object) = pointer.kind {
            return Some(object as usize);
        }
        let index = self.objects.partition_point(|object| u128::from(object.base) <= pointer.bits).checked_sub(1)?;
        self.objects[index].contains(pointer, 0).then_some(index)
    }

    /// Records a use of shared bytes, and returns an earlier one that it races with.
    pub fn record(&mut self, place: Place, size: usize, access: AccessKind, by: Accessor) -> Option<AccessKind> {
        let object = &mut self.objects[place.object];
        let clock = match object.space {
            AddressSpace::Private | AddressSpace::Constant => return None,
            AddressSpace::Local => &self.local_clock,
            AddressSpace::Global | AddressSpace::Generic => &self.global_clock,
        };
        let end = place.start + size;
        if object.histories.len() < end {
            object.histories.resize(end, History::default());
        }
        let races = object.histories[place.start..end].iter_mut().filter_map(|byte| byte.record(access, by, clock));
        races.max_by_key(|other| other.writes())
    }

    /// Whether a comparison of two pointers has one result wherever their objects lie.
    pub fn has_fixed_comparison(&self, a: Lane, b: Lane, is_equality: bool) -> bool {
        let inside = |lane: Lane, bytes| match lane.kind {
            LaneKind::Address(index) => {
                Some(&self.objects[index as usize]).filter(|object| object.contains(lane, bytes))
            }
            _ => None,
        };
        match (a.kind, b.kind) {
            (LaneKind::Address(x), LaneKind::Address(y)) if x == y => {
                is_equality || inside(a, 0).and(inside(b, 0)).is_some()
            }
            (LaneKind::Address(_), LaneKind::Address(_)) => {
                inside(a, 1).zip(inside(b, 1)).is_some_and(|(x, y)| {
                    // Equal constants may be merged, and stack slots reused.
                    let is_constant = |object: &Object| object.read_only && object.routine.is_none();
                    let may_overlap = (is_constant(x) && is_constant(y))
                        || x.liveness != Liveness::Live
                        || y.liveness != Liveness::Live;
                    is_equality && !may_overlap
                })
            }
            // Null may be a valid address in a named space, but no object of a kernel is put there.
            _ => {
                is_equality
                    && ((b == Lane::ZERO && inside(a, 1).is_some()) || (a == Lane::ZERO && inside(b, 1).is_some()))
            }
        }
    }
}

impl Object {
    /// Whether it has `bytes` bytes at `pointer`.
    pub fn contains(&self, pointer: Lane, bytes: u64) -> bool {
        pointer.bits >= self.base.into() && pointer.bits + u128::from(bytes) <= (self.base + self.size).into()
    }
}
