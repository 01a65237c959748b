//! The instructions that read and write memory.

use super::cells::{self, Cell};
use super::memory::{Life, Place};
use super::races::Use;
use super::{Fault, Machine, Role};
use crate::program::{Access, Field, Language};
use crate::value::{Cause, Kind, Lane};

impl Machine<'_> {
    /// The object that a pointer is about to be used on.
    pub(super) fn object_at(&mut self, pointer: Lane) -> Result<usize, Fault> {
        if !matches!(pointer.kind, Kind::Address(_)) {
            self.decide(pointer, "an address")?;
            if pointer.bits == 0 {
                return Err(Fault::Undefined("null pointer"));
            } else if self.role == Role::Reference {
                return Err(Fault::Undefined("pointer to no object"));
            }
        }
        self.memory.target(pointer).ok_or(Fault::Undefined("out-of-bounds access"))
    }

    /// Checks an access. A race makes a read by compiled code give undefined bits and no fault,
    /// since an optimizer may add loads whose results it doesn't use.
    fn reach(&mut self, pointer: Lane, size: u64, align: u64, access: Use) -> Result<(Place, bool), Fault> {
        let index = self.object_at(pointer)?;
        let (object, is_reference) = (&self.memory.objects[index], self.role == Role::Reference);
        let problem = match object.life {
            Life::Freed => Some("use after free"),
            Life::Dormant if access.writes() && is_reference => Some("store outside a lifetime"),
            _ if !object.contains(pointer, size) => Some("out-of-bounds access"),
            _ if !(pointer.bits as u64).is_multiple_of(align) => Some("misaligned access"),
            _ if is_reference && align > object.align => Some("misaligned access"),
            _ if access.writes() && object.read_only && !self.in_prologue => Some("store to constant memory"),
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(Fault::Undefined(problem));
        }
        let copy = if object.per_item { u64::from(self.position.local_index) * object.size } else { 0 };
        let place = Place { object: index, start: (pointer.bits as u64 - object.base + copy) as usize };
        self.spend(size / 8)?;
        if !self.is_concurrent || self.in_prologue {
            return Ok((place, false));
        }
        match self.memory.record(place, size as usize, access, self.position.local_index) {
            Some(other) if is_reference || (access.writes() && other.writes()) => Err(Fault::Race),
            race => Ok((place, race.is_some())),
        }
    }

    /// The cells of an access, whose contents are settled from now on.
    fn cells(&mut self, place: Place, size: u64) -> &mut [Cell] {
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
                let value = lazy.inputs.value(lazy.argument, offset, field.ty, &self.program.landmarks);
                for (at, byte) in span.zip(value.to_le_bytes()) {
                    (lazy.initial[at], object.cells[at]) = (byte, Cell::input(byte));
                }
            }
        }
    }

    pub(super) fn load(&mut self, access: &Access, pointer: Lane, dest: &mut [Lane]) -> Result<(), Fault> {
        if access.size == 0 {
            return Ok(());
        }
        let (place, races) = self.reach(pointer, access.size, access.align, Use::new(false, access.atomic))?;
        self.make_up(place, &access.fields);
        let is_strict = self.role == Role::Reference && self.program.language == Language::Llvm;
        let cells = self.cells(place, access.size);
        for (lane, &Field { offset, ty }) in dest.iter_mut().zip(&*access.fields) {
            *lane = cells::read(cells, offset, ty);
            let is_narrow = !ty.width().is_multiple_of(8);
            if races {
                *lane = Lane::wholly(ty, lane.bits, Kind::Undefined(Cause::RACE));
            } else if is_strict && is_narrow && !cells::holds_narrow(cells, offset, ty, access.fields.len() == 1) {
                *lane = Lane::wholly(ty, lane.bits, Kind::Unknown);
            }
        }
        Ok(())
    }

    pub(super) fn store(&mut self, access: &Access, pointer: Lane, value: &[Lane]) -> Result<(), Fault> {
        if access.size == 0 {
            return Ok(());
        }
        let (place, _) = self.reach(pointer, access.size, access.align, Use::new(true, access.atomic))?;
        let on_device = self.on_device;
        let cells = self.cells(place, access.size);
        cells.fill(Cell::BLANK);
        for (&lane, &Field { offset, ty }) in value.iter().zip(&*access.fields) {
            // Merely moving a NaN may change its bits on a device.
            let format = ty.format().filter(|_| on_device && lane.is_exact());
            cells::write(cells, offset, ty, format.map_or(lane, |format| Lane::number(format, lane.bits)));
        }
        Ok(())
    }

    pub(super) fn copy_memory(&mut self, [to, from]: [Lane; 2], size: u64, aligns: [u64; 2]) -> Result<(), Fault> {
        if size == 0 {
            return Ok(());
        }
        let (source, races) = self.reach(from, size, aligns[1], Use::Read)?;
        let (target, _) = self.reach(to, size, aligns[0], Use::Write)?;
        let copied = self.cells(source, size).to_vec();
        for (cell, copied) in self.cells(target, size).iter_mut().zip(copied) {
            *cell = match copied {
                _ if races => Cell::void(Kind::Undefined(Cause::RACE)),
                Cell { width: 0, .. } => Cell { width: 8, ..copied },
                _ => copied,
            };
        }
        Ok(())
    }

    pub(super) fn fill(&mut self, to: Lane, byte: Lane, size: u64, align: u64) -> Result<(), Fault> {
        if size > 0 {
            let (place, _) = self.reach(to, size, align, Use::Write)?;
            self.cells(place, size).fill(Cell::of(byte));
        }
        Ok(())
    }
}
