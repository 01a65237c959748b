//! Instructions of vendors' extensions.

use crate::Skip;
use crate::program::{Access, Builder, Collective, Op, Query, Reg};
use crate::value::{Format, Scalar};

const BFLOAT: Scalar = Scalar::Float(Format::Bfloat);

impl Builder {
    /// `name` is without its vendor.
    pub(super) fn vendor_instruction(&mut self, name: &str, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        match (name, args) {
            ("ConvertFToBF16", _) => self.map("FConvert", dest.typed(BFLOAT), args),
            ("ConvertBF16ToF", &[value]) => self.map("FConvert", dest, &[value.typed(BFLOAT)]),
            ("PtrCastToCrossWorkgroup" | "CrossWorkgroupCastToPtr", _) => self.copy(dest, args),
            // Waiting for the others to wait, and not just to arrive, is one allowed schedule.
            ("ControlBarrierArrive", _) => Ok(()),
            ("ControlBarrierWait", &[_, _, semantics]) => self.barrier(semantics),
            ("PredicatedLoad", &[pointer, condition, otherwise, ..]) => {
                self.copy(dest, &[otherwise])?;
                self.emitted(Op::Load(Access::dense(dest)), dest, &[pointer, condition])
            }
            ("PredicatedStore", &[pointer, value, condition, ..]) => {
                self.emitted(Op::Store(Access::dense(value)), Reg::NONE, &[pointer, value, condition])
            }
            ("SubgroupShuffle" | "SubgroupShuffleXor", _) => self.group_instruction(name, dest, args),
            ("SubgroupShuffleDown", &[current, next, delta]) => {
                self.shuffle_across("IAdd", dest, [current, next], delta)
            }
            ("SubgroupShuffleUp", &[previous, current, delta]) => {
                self.shuffle_across("ISub", dest, [current, previous], delta)
            }
            ("SubgroupBlockRead", &[block]) => {
                let pointers = self.block_pointers(block, dest)?;
                dest.lanes().zip(pointers.lanes()).for_each(|(lane, pointer)| self.load(lane, pointer));
                Ok(())
            }
            ("SubgroupBlockWrite", &[block, value]) => {
                let pointers = self.block_pointers(block, value)?;
                value.lanes().zip(pointers.lanes()).for_each(|(lane, pointer)| self.store(pointer, lane));
                Ok(())
            }
            _ => self.map(name, dest, args),
        }
    }

    /// A shuffle that goes on into a second value past the end of the sub-group.
    fn shuffle_across(&mut self, step: &str, dest: Reg, [near, far]: [Reg; 2], delta: Reg) -> Result<(), Skip> {
        let (id, size) = (self.work_item()?, self.query(Query::SubgroupSize, Scalar::I32, 1)?);
        let source = self.compute(step, id.ty, &[id, delta])?;
        let wrapped = self.compute(if step == "IAdd" { "ISub" } else { "IAdd" }, id.ty, &[source, size])?;
        let [from_near, from_far] = [self.register(dest.ty, dest.len)?, self.register(dest.ty, dest.len)?];
        self.emit(Op::Collective(Collective::Shuffle), from_near, &[near, source]);
        self.emit(Op::Collective(Collective::Shuffle), from_far, &[far, wrapped]);
        let is_near = self.compute("ULessThan", Scalar::BOOL, &[source, size])?;
        self.emitted(Op::Select, dest, &[is_near, from_near, from_far])
    }

    /// Where a work-item's lanes of `value` lie in a block: the sub-group's are interleaved.
    fn block_pointers(&mut self, block: Reg, value: Reg) -> Result<Reg, Skip> {
        let (id, size) = (self.work_item()?, self.query(Query::SubgroupSize, Scalar::I32, 1)?);
        let rows = self.lane_numbers(id.ty, value.len)?;
        let starts = self.compute("IMul", id.ty, &[rows, size])?;
        let indices = self.compute("IAdd", id.ty, &[starts, id])?;
        self.offset(block, indices, value.ty.bytes())
    }
}
