//! Types as bytes. Zeros, and so missing bytes, read as `i32`; shorter encodings are simpler types.

use arbitrary::Unstructured;

use super::{AddrSpace, Element, F32, I32, IrType};
use crate::record::byte;

pub(super) const LANES: [u8; 9] = [2, 4, 3, 8, 16, 1, 6, 9, 12];
pub(super) const LENGTHS: [u32; 6] = [2, 1, 3, 4, 5, 8];
const SPACES: [AddrSpace; 5] =
    [AddrSpace::Global, AddrSpace::Private, AddrSpace::Local, AddrSpace::Generic, AddrSpace::Constant];
const FIELD_COUNTS: [u32; 5] = [1, 2, 3, 4, 0];
const NUMBERS: [Element; 9] = [
    Element::Int32,
    Element::Float,
    Element::Int64,
    Element::Int8,
    Element::Int16,
    Element::Double,
    Element::Half,
    Element::Bool,
    Element::Bfloat,
];

// The tags that follow those of `NUMBERS`.
const INT: u8 = 9;
const VECTOR: u8 = 10;
const ARRAY: u8 = 11;
const STRUCT: u8 = 12;
const PACKED: u8 = 13;
const POINTER: u8 = 14;

// The widths that the tag `INT` spells. `i1` has a tag of its own, and constants are held in 128 bits.
const MIN_INT_BITS: u8 = 2;
const MAX_INT_BITS: u8 = 128;

/// How deep types nest, which bounds the length of their encoding.
pub(super) const MAX_DEPTH: u32 = 3;
/// The most values in one type. It keeps one step from turning into hundreds of instructions.
pub(super) const MAX_WEIGHT: u32 = 16;

fn read<T: Copy>(bytes: &mut Unstructured, list: &[T]) -> T {
    list[usize::from(byte(bytes)) % list.len()]
}

fn code<T: PartialEq>(list: &[T], item: &T) -> Option<u8> {
    list.iter().position(|other| other == item).map(|index| index as u8)
}

impl IrType {
    pub(crate) fn decode(bytes: &mut Unstructured) -> Self {
        Self::decode_within(bytes, MAX_DEPTH)
    }

    fn decode_within(bytes: &mut Unstructured, depth: u32) -> Self {
        let tag = byte(bytes) % if depth == 0 { ARRAY } else { POINTER + 1 };
        let part = |bytes: &mut Unstructured| Self::decode_within(bytes, depth - 1);
        let ty = match tag {
            VECTOR => {
                let lanes = read(bytes, &LANES);
                Self::number(byte(bytes) % VECTOR, bytes).with_lanes(Some(lanes))
            }
            ARRAY => {
                let length = read(bytes, &LENGTHS);
                part(bytes).array(length)
            }
            STRUCT | PACKED => {
                let fields = (0..read(bytes, &FIELD_COUNTS)).map(|_| part(bytes)).collect();
                Self::Struct { packed: tag == PACKED, fields }
            }
            POINTER => {
                let space = read(bytes, &SPACES);
                part(bytes).pointer(space)
            }
            _ => Self::number(tag, bytes),
        };
        if ty.weight() > MAX_WEIGHT { ty.parts()[0].clone() } else { ty }
    }

    fn number(tag: u8, bytes: &mut Unstructured) -> Self {
        match NUMBERS.get(usize::from(tag)) {
            Some(element) => element.example(),
            None => Self::Int(MIN_INT_BITS + byte(bytes) % (MAX_INT_BITS - MIN_INT_BITS + 1)),
        }
    }

    pub(crate) fn encode(&self, bytes: &mut Vec<u8>) {
        let (tag, detail) = match self {
            Self::Vector(lanes, _) => (VECTOR, code(&LANES, lanes)),
            Self::Array(length, _) => (ARRAY, code(&LENGTHS, length)),
            Self::Struct { packed, .. } => (STRUCT + u8::from(*packed), code(&FIELD_COUNTS, &self.member_count())),
            Self::Pointer(space, _) => (POINTER, code(&SPACES, space)),
            Self::Void => (0, None),
            _ => code(&NUMBERS, &Element::of(self))
                .map_or_else(|| (INT, Some(self.bits() - MIN_INT_BITS)), |tag| (tag, None)),
        };
        bytes.push(tag);
        bytes.extend(detail);
        self.parts().iter().for_each(|part| part.encode(bytes));
    }

    /// Types that are one edit simpler, the boldest first.
    pub(crate) fn simpler(&self) -> Vec<Self> {
        let mut types = vec![I32];
        types.extend_from_slice(self.parts());
        match self {
            Self::Float(_) => types.push(F32),
            Self::Int(_) => types.extend([Self::Int(64), Self::Int(8), Self::Int(24)]),
            Self::Vector(..) => types.extend([2, 4, 8].map(|lanes| self.with_lanes(Some(lanes)))),
            Self::Array(_, element) => types.push(element.array(2)),
            Self::Pointer(_, pointee) => types.push(pointee.pointer(AddrSpace::Global)),
            Self::Struct { packed, fields } => {
                types.push(Self::structure(fields.iter().cloned()));
                for gone in (0..fields.len()).filter(|_| fields.len() > 1) {
                    let fields = [&fields[..gone], &fields[gone + 1..]].concat().into();
                    types.push(Self::Struct { packed: *packed, fields });
                }
            }
            _ => {}
        }
        for (index, part) in self.parts().iter().enumerate() {
            for simpler in part.simpler() {
                let mut positions = 0..;
                let replace = |old: &Self| if positions.next() == Some(index) { &simpler } else { old }.clone();
                types.push(self.map_parts(replace));
            }
        }
        types.retain(|ty| ty.rank() < self.rank());
        types
    }

    /// Orders types by simplicity, so that simplifying comes to an end.
    pub(crate) fn rank(&self) -> (usize, Vec<u8>) {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        (bytes.len(), bytes)
    }
}
