//! Values that a front end keeps in memory as another type: matrices, booleans, and anything in a buffer of bytes.

use super::ProgramBuilder;
use crate::ir::{AtomicSemantics, MemoryAccess, Metadata, Operation, ValueId};
use crate::keywords::{InstructionFlags, MemoryOrdering, RmwOperation};
use crate::ops::{OpRow, RowAttribute};
use crate::types::{AddrSpace, BOOL, IrType};

/// What HLSL's `Interlocked` functions do.
const INTERLOCKED: [RmwOperation; 9] = {
    use RmwOperation::*;
    [Add, And, Or, Xor, Min, Max, UMin, UMax, Xchg]
};

impl ProgramBuilder<'_> {
    /// Stores to `pointer`, loads from it or updates it atomically, with the alignment of one lane.
    pub(super) fn access_as_row_says(&mut self, op: &OpRow, pointer: ValueId) -> Option<ValueId> {
        let ty = self.pointee(pointer);
        let align = self.size_of(ty.element());
        if op.has(RowAttribute::Load) {
            return Some(self.load_aligned(pointer, align));
        }
        let value = self.operand(&ty);
        if op.has(RowAttribute::Store) {
            self.store_aligned(pointer, value, align);
            return None;
        }
        let atomic = Some(AtomicSemantics { ordering: MemoryOrdering::Monotonic, scope: "device" });
        let operation = Operation::ReadModifyWrite(self.choices.choose(&INTERLOCKED), MemoryAccess { align, atomic });
        Some(self.emit(ty, operation, &[pointer, value]))
    }

    /// A matrix is a long vector in registers. In memory it is an array of its elements, or of its columns.
    pub(super) fn access_matrix(&mut self, op: &OpRow, ty: &IrType) {
        let (lanes, space) = (ty.lanes().expect("a matrix"), op.space.expect("the loader checked it"));
        let column = ty.with_lanes(self.choices.choose(&[None, Some(2), Some(4), Some(3)]));
        let rows = column.lanes().unwrap_or(1);
        let is_dense = self.size_of(&column) == u32::from(rows) * self.size_of(ty.element());
        let stored = match lanes.is_multiple_of(rows) && is_dense && self.can_hold(space, &column) {
            true => column.array((lanes / rows).into()),
            false => ty.element().array(lanes.into()),
        };
        let base = self.operand(&stored.pointer(space));
        let pointer = self.retype(base, ty);
        match self.access_as_row_says(op, pointer) {
            Some(value) => self.define(value),
            None => self.mark_written(base),
        }
    }

    /// HLSL's `ByteAddressBuffer` and `RWByteAddressBuffer`.
    pub(super) fn access_bytes(&mut self, op: &OpRow, ty: &IrType) {
        let pointer = self.byte_address(ty, !op.has(RowAttribute::Load));
        if let Some(value) = self.access_as_row_says(op, pointer) {
            self.define(value);
        }
    }

    /// Keeps booleans in memory as integers of the type `stored`, and reads them back.
    pub(super) fn stored_bool(&mut self, op: &OpRow, stored: &IrType) {
        let booleans = self.operand(&BOOL.with_lanes(stored.lanes()));
        let (wide, pointer) =
            (self.resize(booleans, stored.bits()), self.object(op.space.unwrap_or(AddrSpace::Private), stored));
        self.store(pointer, wide);
        let loaded = self.load(pointer);
        let narrow = self.resize(loaded, 1);
        if stored.lanes().is_none() && self.choices.flip() {
            let range = [0, 2].map(|bound| Metadata::Constant(self.integer(stored, bound)));
            self.edit(loaded).metadata.push(("range", Metadata::Node(range.into())));
            self.edit(narrow).flags = InstructionFlags::NUW;
        }
        self.define(narrow);
    }
}
