//! Instructions of vendors' extensions.

use kernelsmith_model::Skip;
use rspirv::spirv::Op as SpirvOp;

use super::{GroupOp, unmodelled};
use crate::functions::LaneOp;
use crate::program::{Access, CodeBuilder, Collective, MachineOp, Query, Reg};
use crate::value::{FloatFormat, Scalar};

const BFLOAT: Scalar = Scalar::Float(FloatFormat::Bfloat);

impl CodeBuilder {
    pub(super) fn vendor_instruction(&mut self, op: SpirvOp, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        match (op, args) {
            (SpirvOp::FmaKHR, [_, _, _]) => self.map(LaneOp::fma, dest, args),
            (SpirvOp::ConvertFToBF16INTEL, _) => self.map(LaneOp::FConvert, dest.typed(BFLOAT), args),
            (SpirvOp::ConvertBF16ToFINTEL, &[value]) => self.map(LaneOp::FConvert, dest, &[value.typed(BFLOAT)]),
            (SpirvOp::PtrCastToCrossWorkgroupALTERA | SpirvOp::CrossWorkgroupCastToPtrALTERA, _) => {
                self.copy(dest, args)
            }
            // Waiting for the others to wait, and not just to arrive, is one allowed schedule.
            (SpirvOp::ControlBarrierArriveINTEL, _) => Ok(()),
            (SpirvOp::ControlBarrierWaitINTEL, &[_, _, semantics]) => self.barrier(semantics),
            (SpirvOp::SubgroupShuffleINTEL, _) => self.group_operation(GroupOp::Shuffle, dest, args),
            (SpirvOp::SubgroupShuffleXorINTEL, _) => {
                self.group_operation(GroupOp::ShuffleBy(LaneOp::BitwiseXor), dest, args)
            }
            (SpirvOp::SubgroupShuffleDownINTEL, &[current, next, delta]) => {
                self.shuffle_across(LaneOp::IAdd, dest, [current, next], delta)
            }
            (SpirvOp::SubgroupShuffleUpINTEL, &[previous, current, delta]) => {
                self.shuffle_across(LaneOp::ISub, dest, [current, previous], delta)
            }
            (SpirvOp::SubgroupBlockReadINTEL, &[block]) => {
                let pointers = self.block_pointers(block, dest)?;
                dest.lanes().zip(pointers.lanes()).for_each(|(lane, pointer)| self.load(lane, pointer));
                Ok(())
            }
            (SpirvOp::SubgroupBlockWriteINTEL, &[block, value]) => {
                let pointers = self.block_pointers(block, value)?;
                value.lanes().zip(pointers.lanes()).for_each(|(lane, pointer)| self.store(pointer, lane));
                Ok(())
            }
            _ => Err(unmodelled(op)),
        }
    }

    /// Loads if `condition` holds, and gives `otherwise` if not.
    pub fn predicated_load(&mut self, dest: Reg, pointer: Reg, condition: Reg, otherwise: Reg) -> Result<(), Skip> {
        self.copy(dest, &[otherwise])?;
        self.emitted(MachineOp::Load(Access::dense(dest)), dest, &[pointer, condition])
    }

    pub fn predicated_store(&mut self, pointer: Reg, value: Reg, condition: Reg) -> Result<(), Skip> {
        self.emitted(MachineOp::Store(Access::dense(value)), Reg::NONE, &[pointer, value, condition])
    }

    /// A shuffle that goes on into a second value past the end of the sub-group.
    fn shuffle_across(&mut self, movement: LaneOp, dest: Reg, [near, far]: [Reg; 2], delta: Reg) -> Result<(), Skip> {
        let (id, size) = (self.work_item()?, self.query(Query::SubgroupSize, Scalar::I32, 1)?);
        let source = self.compute(movement, id.ty, &[id, delta])?;
        let wrapped =
            self.compute(if movement == LaneOp::IAdd { LaneOp::ISub } else { LaneOp::IAdd }, id.ty, &[source, size])?;
        let [from_near, from_far] = [self.register(dest.ty, dest.len)?, self.register(dest.ty, dest.len)?];
        self.emit(MachineOp::Collective(Collective::Shuffle), from_near, &[near, source]);
        self.emit(MachineOp::Collective(Collective::Shuffle), from_far, &[far, wrapped]);
        let is_near = self.compute(LaneOp::ULessThan, Scalar::BOOL, &[source, size])?;
        self.emitted(MachineOp::Select, dest, &[is_near, from_near, from_far])
    }

    /// Where a work-item's lanes of `value` lie in a block: the sub-group's are interleaved.
    fn block_pointers(&mut self, block: Reg, value: Reg) -> Result<Reg, Skip> {
        let (id, size) = (self.work_item()?, self.query(Query::SubgroupSize, Scalar::I32, 1)?);
        let rows = self.lane_numbers(id.ty, value.len)?;
        let starts = self.compute(LaneOp::IMul, id.ty, &[rows, size])?;
        let indices = self.compute(LaneOp::IAdd, id.ty, &[starts, id])?;
        self.offset(block, indices, value.ty.bytes())
    }
}
