//! Holds the bytes of one buffer to what the reference allows for them.

use kernelsmith_model::Comparison;

use crate::machine::{MemoryCell, read};
use crate::value::{Lane, LaneKind, Scalar, UndefOrigin};

/// A buffer after a run, with what the specifications leave open about each byte.
#[derive(Clone)]
pub struct Buffer(pub(super) Vec<MemoryCell>);

/// A scalar that the reference rules out.
pub(super) struct Deviation {
    pub offset: usize,
    pub expected: String,
    pub actual: String,
    /// What made it undefined, if it is.
    pub undefined: Option<UndefOrigin>,
}

/// How many bytes a kernel wrote, and of how many of those anything can be said.
#[derive(Clone, Copy, Default)]
pub(super) struct ByteCounts {
    pub written: u64,
    pub compared: u64,
}

impl ByteCounts {
    pub fn plus(self, other: Self) -> Self {
        Self { written: self.written + other.written, compared: self.compared + other.compared }
    }

    pub fn agreement(self) -> Comparison {
        Comparison::Agree { written: self.written, compared: self.compared }
    }
}

impl Buffer {
    /// One allowed value of each byte.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.iter().map(|cell| cell.bits).collect()
    }

    /// The bits of the scalar at its start, unless that could just as well be any other number.
    pub fn first_scalar(&self, width: u8) -> Option<u128> {
        let lane = read(self.0.get(..usize::from(width).div_ceil(8))?, 0, Scalar::Int(width));
        matches!(lane.kind, LaneKind::Exact | LaneKind::Nan(_) | LaneKind::Near(..)).then_some(lane.bits)
    }

    /// The scalars that the kernel left, each with its offset. Other bytes come one by one.
    fn scalars(&self) -> impl Iterator<Item = (usize, Scalar)> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            let (start, rest) = (offset, &self.0[offset..]);
            let first = rest.first()?;
            let size = usize::from(first.width).div_ceil(8).max(1);
            let belongs =
                |(index, cell): (usize, &MemoryCell)| cell.width == first.width && usize::from(cell.index) == index;
            let is_whole = rest.len() >= size && rest[..size].iter().enumerate().all(belongs);
            let size = if is_whole { size } else { 1 };
            offset += size;
            Some((start, Scalar::Int(size as u8 * 8)))
        })
    }

    pub(super) fn byte_counts(&self) -> ByteCounts {
        let is_compared =
            |cell: &&MemoryCell| cell.open != 0xff || matches!(cell.kind, LaneKind::Nan(_) | LaneKind::Near(..));
        let written = || self.0.iter().filter(|cell| cell.width != 0 && !cell.is_padding());
        ByteCounts { written: written().count() as u64, compared: written().filter(is_compared).count() as u64 }
    }

    /// The first wrong value in `actual` or, failing that, the first undefined one.
    pub(super) fn deviation(&self, actual: &[MemoryCell]) -> Option<Deviation> {
        if self.0 == actual {
            return None;
        }
        let mut first_undefined = None;
        for (offset, ty) in self.scalars() {
            let (expected, actual) = (read_bits(&self.0, offset, ty), read_bits(actual, offset, ty));
            let undefined = actual.kind.undef_origin().filter(|_| actual.open & constrained(expected, ty) != 0);
            let deviation = |actual| Deviation { offset, expected: describe(expected, ty), actual, undefined };
            if undefined.is_some() {
                first_undefined.get_or_insert_with(|| deviation("an undefined value".into()));
            } else if !allows(expected, actual.bits) {
                return Some(deviation(hex(actual.bits, ty)));
            }
        }
        first_undefined
    }
}

/// Reads a scalar without letting one poisoned byte spread to the others.
fn read_bits(cells: &[MemoryCell], offset: usize, ty: Scalar) -> Lane {
    let cells = &cells[offset..offset + ty.bytes() as usize];
    let open = cells.iter().rev().fold(0, |open, cell| open << 8 | u128::from(cell.open));
    Lane { open, ..read(cells, 0, ty) }
}

/// The bits that the reference says something about.
fn constrained(expected: Lane, ty: Scalar) -> u128 {
    if matches!(expected.kind, LaneKind::Near(..)) { ty.mask() } else { ty.mask() & !expected.open }
}

fn allows(expected: Lane, actual: u128) -> bool {
    (expected.bits ^ actual) & !expected.open == 0
        && match expected.kind {
            LaneKind::Nan(format) => format.is_nan(actual),
            LaneKind::Near(format, ulps) => !format.is_nan(actual) && format.ulps(expected.bits, actual) <= ulps.into(),
            _ => true,
        }
}

fn hex(bits: u128, ty: Scalar) -> String {
    format!("0x{bits:0digits$x}", digits = ty.bytes() as usize * 2)
}

fn describe(expected: Lane, ty: Scalar) -> String {
    match expected.kind {
        LaneKind::Exact => hex(expected.bits, ty),
        LaneKind::Nan(_) => "any NaN".into(),
        LaneKind::Near(_, ulps) => format!("{} within {ulps} ulps", hex(expected.bits, ty)),
        _ => format!("{} in the bits {}", hex(expected.bits & !expected.open, ty), hex(constrained(expected, ty), ty)),
    }
}
