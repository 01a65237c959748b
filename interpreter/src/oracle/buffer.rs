//! Holds the bytes of one buffer to what the reference allows for them.

use crate::machine::{Cell, read};
use crate::value::{Cause, Kind, Lane, Scalar};

/// A buffer after a run, with what the specifications leave open about each byte.
pub struct Buffer(pub(super) Vec<Cell>);

/// A scalar that the reference rules out.
pub(super) struct Deviation {
    pub offset: usize,
    pub expected: String,
    pub actual: String,
    /// What made it undefined, if it is.
    pub undefined: Option<Cause>,
}

impl Buffer {
    /// One allowed value of each byte.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.iter().map(|cell| cell.bits).collect()
    }

    /// The scalars that the kernel left, each with its offset. Other bytes come one by one.
    fn scalars(&self) -> impl Iterator<Item = (usize, Scalar)> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            let (start, rest) = (offset, &self.0[offset..]);
            let first = rest.first()?;
            let size = usize::from(first.width).div_ceil(8).max(1);
            let belongs = |(index, cell): (usize, &Cell)| cell.width == first.width && usize::from(cell.index) == index;
            let size = if rest.iter().enumerate().take(size).take_while(|&cell| belongs(cell)).count() == size {
                size
            } else {
                1
            };
            offset += size;
            Some((start, Scalar::Int(size as u8 * 8)))
        })
    }

    /// How many bytes the kernel wrote, and of how many of those anything can be said.
    pub(super) fn written_and_compared(&self) -> (u64, u64) {
        let is_compared = |cell: &&Cell| cell.open != 0xff || matches!(cell.kind, Kind::Nan(_) | Kind::Near(..));
        let written = || self.0.iter().filter(|cell| cell.width != 0 && !cell.is_padding());
        (written().count() as u64, written().filter(is_compared).count() as u64)
    }

    /// The first wrong value in `actual` or, failing that, the first undefined one.
    pub(super) fn deviation(&self, actual: &[Cell]) -> Option<Deviation> {
        if self.0 == actual {
            return None;
        }
        let deviations = self.scalars().filter_map(|(offset, ty)| {
            let [expected, actual] = [&self.0[..], actual].map(|cells| read_bits(cells, offset, ty));
            let undefined = actual.kind.cause().filter(|_| actual.open & constrained(expected, ty) != 0);
            (undefined.is_some() || !allows(expected, actual.bits)).then_some((offset, ty, expected, actual, undefined))
        });
        let (offset, ty, expected, actual, undefined) = deviations.min_by_key(|deviation| deviation.4.is_some())?;
        let actual = if undefined.is_some() { "an undefined value".into() } else { hex(actual.bits, ty) };
        Some(Deviation { offset, expected: describe(expected, ty), actual, undefined })
    }
}

/// Reads a scalar without letting one poisoned byte spread to the others.
fn read_bits(cells: &[Cell], offset: usize, ty: Scalar) -> Lane {
    let cells = &cells[offset..offset + ty.bytes() as usize];
    let open = cells.iter().rev().fold(0, |open, cell| open << 8 | u128::from(cell.open));
    Lane { open, ..read(cells, 0, ty) }
}

/// The bits that can't be anything whatever.
fn constrained(expected: Lane, ty: Scalar) -> u128 {
    if matches!(expected.kind, Kind::Near(..)) { ty.mask() } else { ty.mask() & !expected.open }
}

fn allows(expected: Lane, actual: u128) -> bool {
    (expected.bits ^ actual) & !expected.open == 0
        && match expected.kind {
            Kind::Nan(format) => format.is_nan(actual),
            Kind::Near(format, ulps) => !format.is_nan(actual) && format.ulps(expected.bits, actual) <= ulps.into(),
            _ => true,
        }
}

fn hex(bits: u128, ty: Scalar) -> String {
    format!("0x{bits:0digits$x}", digits = ty.bytes() as usize * 2)
}

fn describe(expected: Lane, ty: Scalar) -> String {
    match expected.kind {
        Kind::Exact => hex(expected.bits, ty),
        Kind::Nan(_) => "any NaN".into(),
        Kind::Near(_, ulps) => format!("{} within {ulps} ulps", hex(expected.bits, ty)),
        _ => format!("{} in the bits {}", hex(expected.bits & !expected.open, ty), hex(constrained(expected, ty), ty)),
    }
}
