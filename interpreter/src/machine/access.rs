//! The instructions that read and write memory.

use super::cells::{self, MemoryCell};
use super::memory::{Liveness, Place};
use super::races::AccessKind;
use super::trace::Claim;
use super::{BYTES_PER_STEP, Machine, RunFault, RunMode};
use crate::program::{Access, Field, Language};
use crate::value::{Lane, LaneKind, UndefOrigin};

/// An access that may go ahead.
struct CheckedAccess {
    place: Place,
    /// Whether it races with another work-item's, which makes what it reads undefined.
    races: bool,
}

impl Machine<'_> {
    /// The object that a pointer is about to be used on.
    pub(super) fn object_at(&mut self, pointer: Lane) -> Result<usize, RunFault> {
        if !matches!(pointer.kind, LaneKind::Address(_)) {
            self.decide(pointer, "an address")?;
            if pointer.bits == 0 {
                return Err(RunFault::Undefined("null pointer"));
            } else if self.mode == RunMode::Reference {
                return Err(RunFault::Undefined("pointer to no object"));
            }
        }
        self.memory.target(pointer).ok_or(RunFault::Undefined("out-of-bounds access"))
    }

    /// Checks an access. A race makes a read by compiled code give undefined bits and no fault,
    /// since an optimizer may add loads whose results it doesn't use.
    fn check_access(
        &mut self,
        pointer: Lane,
        size: u64,
        align: u64,
        access: AccessKind,
    ) -> Result<CheckedAccess, RunFault> {
        let index = self.object_at(pointer)?;
        let (object, is_reference) = (&self.memory.objects[index], self.mode == RunMode::Reference);
        let problem = match object.liveness {
            Liveness::Freed => Some("use after free"),
            Liveness::Dormant if access.writes() && is_reference => Some("store outside a lifetime"),
            _ if !object.contains(pointer, size) => Some("out-of-bounds access"),
            _ if !(pointer.bits as u64).is_multiple_of(align) => Some("misaligned access"),
            _ if is_reference && align > object.align => Some("misaligned access"),
            _ if access.writes() && object.read_only && !self.in_prologue => Some("store to constant memory"),
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(RunFault::Undefined(problem));
        }
        let copy = if object.per_item { u64::from(self.position.local_index) * object.size } else { 0 };
        let (offset, owed) = (pointer.bits as u64 - object.base, object.align);
        let place = Place { object: index, start: (offset + copy) as usize };
        // The object could lie at any multiple of its own alignment.
        if align > owed {
            self.note_false_claim(Claim::Access { claimed: align, owed });
        }
        if matches!(access, AccessKind::Read | AccessKind::Write) {
            self.note_plain_access(offset, access.writes());
        }
        self.spend(size / BYTES_PER_STEP)?;
        if !self.is_concurrent || self.in_prologue {
            return Ok(CheckedAccess { place, races: false });
        }
        match self.memory.record(place, size as usize, access, self.accessor()) {
            Some(other) if is_reference || (access.writes() && other.writes()) => Err(RunFault::Race),
            race => Ok(CheckedAccess { place, races: race.is_some() }),
        }
    }

    /// The cells of an access, whose contents are settled from now on.
    fn cells(&mut self, place: Place, size: u64) -> &mut [MemoryCell] {
        let (object, range) = (&mut self.memory.objects[place.object], place.start..place.start + size as usize);
        if let Some(lazy) = &mut object.lazy {
            lazy.untouched[range.clone()].fill(false);
        }
        &mut object.cells[range]
    }

    /// Gives the fields that nothing has touched yet values that suit their types.
    fn make_up(&mut self, place: Place, fields: &[Field]) {
        let object = &mut self.memory.objects[place.object];
        let Some(lazy) = &mut object.lazy else { return };
        for field in fields.iter().filter(|field| field.offset.is_multiple_of(8)) {
            let offset = place.start as u64 * 8 + field.offset;
            let span = cells::span(offset, field.ty);
            if lazy.untouched[span.clone()].iter().all(|&untouched| untouched) {
                let value = lazy.inputs.value(lazy.argument, offset, field.ty, &self.program.compared_constants);
                for (at, byte) in span.zip(value.to_le_bytes()) {
                    (lazy.initial[at], object.cells[at]) = (byte, MemoryCell::input(byte));
                }
            }
        }
    }

    pub(super) fn load(&mut self, access: &Access, pointer: Lane, dest: &mut [Lane]) -> Result<(), RunFault> {
        if access.size == 0 {
            return Ok(());
        }
        let CheckedAccess { place, races } =
            self.check_access(pointer, access.size, access.align, AccessKind::new(false, access.atomic))?;
        self.make_up(place, &access.fields);
        let is_strict = self.mode == RunMode::Reference && self.program.language == Language::Llvm;
        let cells = self.cells(place, access.size);
        for (lane, &Field { offset, ty }) in dest.iter_mut().zip(&*access.fields) {
            *lane = cells::read(cells, offset, ty);
            let is_narrow = !ty.width().is_multiple_of(8);
            if races {
                *lane = Lane::wholly(ty, lane.bits, LaneKind::Undefined(UndefOrigin::RACE));
            } else if is_strict && is_narrow && !cells::was_stored_as(cells, offset, ty, access.fields.len() == 1) {
                *lane = Lane::wholly(ty, lane.bits, LaneKind::Unknown);
            }
        }
        Ok(())
    }

    pub(super) fn store(&mut self, access: &Access, pointer: Lane, value: &[Lane]) -> Result<(), RunFault> {
        if access.size == 0 {
            return Ok(());
        }
        let place = self.check_access(pointer, access.size, access.align, AccessKind::new(true, access.atomic))?.place;
        let on_device = self.on_device;
        let cells = self.cells(place, access.size);
        cells.fill(MemoryCell::BLANK);
        for (&lane, &Field { offset, ty }) in value.iter().zip(&*access.fields) {
            // Merely moving a NaN may change its bits on a device.
            let format = ty.format().filter(|_| on_device && lane.is_exact());
            cells::write(cells, offset, ty, format.map_or(lane, |format| Lane::number(format, lane.bits)));
        }
        Ok(())
    }

    pub(super) fn copy_memory(&mut self, [to, from]: [Lane; 2], size: u64, aligns: [u64; 2]) -> Result<(), RunFault> {
        if size == 0 {
            return Ok(());
        }
        let CheckedAccess { place: source, races } = self.check_access(from, size, aligns[1], AccessKind::Read)?;
        let target = self.check_access(to, size, aligns[0], AccessKind::Write)?.place;
        let copied = self.cells(source, size).to_vec();
        for (cell, copied) in self.cells(target, size).iter_mut().zip(copied) {
            *cell = match copied {
                _ if races => MemoryCell::arbitrary(LaneKind::Undefined(UndefOrigin::RACE)),
                MemoryCell { width: 0, .. } => MemoryCell { width: 8, ..copied },
                _ => copied,
            };
        }
        Ok(())
    }

    pub(super) fn fill(&mut self, to: Lane, byte: Lane, size: u64, align: u64) -> Result<(), RunFault> {
        if size > 0 {
            let place = self.check_access(to, size, align, AccessKind::Write)?.place;
            self.cells(place, size).fill(MemoryCell::of(byte));
        }
        Ok(())
    }
}
