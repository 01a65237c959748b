//! Bytes of memory, and how lanes are laid into them.

use crate::value::{Lane, LaneKind, Scalar, low_bits};

/// One byte, which remembers the lane that it is part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryCell {
    pub bits: u8,
    pub open: u8,
    /// The bits of the lane that was stored here, or 0 if the kernel hasn't written it.
    pub width: u8,
    /// Which byte of that lane it is.
    pub index: u8,
    pub kind: LaneKind,
}

impl MemoryCell {
    /// Padding, and the spare bits beside a narrow integer.
    pub const BLANK: Self = Self { bits: 0, open: 0xff, width: 8, index: u8::MAX, kind: LaneKind::Unspecified };

    /// A byte that the host provides.
    pub fn input(bits: u8) -> Self {
        Self { bits, open: 0, width: 0, index: 0, kind: LaneKind::Exact }
    }

    pub fn of(byte: Lane) -> Self {
        let kind = byte.kind.mix(LaneKind::Exact);
        Self { bits: byte.bits as u8, open: byte.open as u8, width: 8, index: 0, kind }
    }

    /// Whether it lies between the lanes of an aggregate that was stored.
    pub fn is_padding(self) -> bool {
        self == Self::BLANK
    }

    pub fn arbitrary(kind: LaneKind) -> Self {
        Self::of(Lane::arbitrary(Scalar::I8, kind))
    }
}

/// The cells that a lane at `offset` bits touches.
#[inline]
pub fn span(offset: u64, ty: Scalar) -> std::ops::Range<usize> {
    (offset / 8) as usize..(offset + u64::from(ty.width())).div_ceil(8) as usize
}

#[inline]
fn is_whole_bytes(offset: u64, ty: Scalar) -> bool {
    offset.is_multiple_of(8) && ty.width().is_multiple_of(8)
}

/// Reads the lane at `offset` bits. It keeps its kind if it is read just as it was stored.
pub fn read(cells: &[MemoryCell], offset: u64, ty: Scalar) -> Lane {
    let cells = &cells[span(offset, ty)];
    let skipped = (offset % 8) as u32;
    let (mut bits, mut open) = (u128::from(cells[0].bits >> skipped), u128::from(cells[0].open >> skipped));
    for (cell, at) in cells[1..].iter().zip((8 - skipped..).step_by(8)) {
        bits |= u128::from(cell.bits) << at;
        open |= u128::from(cell.open) << at;
    }
    if open & ty.mask() == 0 {
        return Lane::exact(bits & ty.mask());
    }
    let first = cells[0].kind;
    let in_place = |(index, cell): (usize, &MemoryCell)| {
        cell.kind == first && u32::from(cell.width) == ty.width() && usize::from(cell.index) == index
    };
    let kind = if cells.iter().enumerate().all(in_place) {
        first
    } else {
        cells.iter().filter(|cell| cell.open != 0).fold(LaneKind::Exact, |kind, cell| kind.mix(cell.kind))
    };
    Lane::partly(ty, bits, open, kind)
}

/// Writes a lane at `offset` bits, and leaves the bits beside it alone.
pub fn write(cells: &mut [MemoryCell], offset: u64, ty: Scalar, lane: Lane) {
    let width = ty.width() as u8;
    let cells = &mut cells[span(offset, ty)];
    if is_whole_bytes(offset, ty) {
        let (bits, open) = (lane.bits.to_le_bytes(), lane.open.to_le_bytes());
        for (index, cell) in cells.iter_mut().enumerate() {
            *cell = MemoryCell { bits: bits[index], open: open[index], width, index: index as u8, kind: lane.kind };
        }
        return;
    }
    let skipped = (offset % 8) as u32;
    for (index, cell) in (0u32..).zip(cells) {
        let byte = |all: u128| if index == 0 { all << skipped } else { all >> (index * 8 - skipped) } as u8;
        let mask = byte(low_bits(ty.width()));
        *cell = MemoryCell {
            bits: cell.bits & !mask | byte(lane.bits),
            open: cell.open & !mask | byte(lane.open) & mask,
            width,
            index: index as u8,
            kind: cell.kind.mix(lane.kind),
        };
    }
}

/// Whether LLVM defines a load of a type that isn't whole bytes: it must have been stored as that
/// type. The host is taken to do so by leaving the spare bits zero.
pub fn was_stored_as(cells: &[MemoryCell], offset: u64, ty: Scalar, is_scalar: bool) -> bool {
    let cells = &cells[span(offset, ty)];
    let spare_is_zero = !is_scalar || cells[cells.len() - 1].bits >> (ty.width() % 8) == 0;
    cells.iter().all(|cell| u32::from(cell.width) == ty.width() || (cell.width == 0 && spare_is_zero))
}
