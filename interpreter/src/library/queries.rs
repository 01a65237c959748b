//! SPIR-V's built-in variables.

use kernelsmith_model::Skip;
use rspirv::spirv::BuiltIn;

use crate::functions::LaneOp;
use crate::program::{AddressSpace, CodeBuilder, CodeSection, Global, MachineOp, Query, Reg, Scan, Type};
use crate::value::{Lane, Scalar};

/// Every launch has three dimensions here.
const DIMENSIONS: u8 = 3;

/// Whether a built-in counts work-items or groups, as opposed to numbering them.
fn is_size(built_in: BuiltIn) -> bool {
    use BuiltIn::*;
    matches!(
        built_in,
        GlobalSize
            | WorkgroupSize
            | EnqueuedWorkgroupSize
            | NumWorkgroups
            | SubgroupSize
            | SubgroupMaxSize
            | NumSubgroups
            | NumEnqueuedSubgroups
    )
}

impl CodeBuilder {
    pub(super) fn query(&mut self, query: Query, ty: Scalar, len: u32) -> Result<Reg, Skip> {
        let dest = self.register(ty, len)?;
        self.emit(MachineOp::Query(query), dest, &[]);
        Ok(dest)
    }

    /// The whole value of a built-in.
    pub fn built_in(&mut self, built_in: BuiltIn, dest: Reg) -> Result<(), Skip> {
        let query = match built_in {
            BuiltIn::GlobalInvocationId => Query::GlobalId,
            BuiltIn::LocalInvocationId => Query::LocalId,
            BuiltIn::WorkgroupId => Query::GroupId,
            BuiltIn::GlobalSize => Query::GlobalSize,
            BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize => Query::LocalSize,
            BuiltIn::NumWorkgroups => Query::GroupCount,
            BuiltIn::GlobalLinearId => Query::GlobalIndex,
            BuiltIn::LocalInvocationIndex => Query::LocalIndex,
            BuiltIn::SubgroupLocalInvocationId => Query::SubgroupLocalId,
            // In Vulkan it counts the inactive invocations too.
            BuiltIn::SubgroupSize if !self.program.is_shader => Query::SubgroupSize,
            BuiltIn::SubgroupSize | BuiltIn::SubgroupMaxSize => Query::SubgroupMaxSize,
            BuiltIn::SubgroupId => Query::SubgroupId,
            BuiltIn::NumSubgroups | BuiltIn::NumEnqueuedSubgroups => Query::SubgroupCount,
            BuiltIn::GlobalOffset => return self.set_lanes(dest, Lane::exact(0)),
            BuiltIn::WorkDim => return self.set_lanes(dest, Lane::exact(DIMENSIONS.into())),
            _ => return self.subgroup_mask(built_in, dest),
        };
        self.emitted(MachineOp::Query(query), dest, &[])
    }

    /// One dimension of a built-in, as OpenCL C gives it: 1 for a size beyond the third,
    /// and 0 for anything else.
    pub fn built_in_along(&mut self, built_in: BuiltIn, dest: Reg, dimension: Reg) -> Result<(), Skip> {
        let all = self.register(dest.ty, DIMENSIONS)?;
        self.built_in(built_in, all)?;
        let beyond = self.literal(dest.ty, is_size(built_in));
        let (choices, last) = (self.concatenate(dest.ty, &[all, beyond])?, self.literal(dimension.ty, DIMENSIONS));
        let index = self.compute(LaneOp::u_min, dimension.ty, &[dimension, last])?;
        self.emitted(MachineOp::ExtractLanes, dest, &[choices, index])
    }

    /// The address of a variable that holds a built-in.
    pub fn built_in_variable(&mut self, built_in: BuiltIn, ty: &Type) -> Result<Reg, Skip> {
        let section = std::mem::replace(&mut self.section, CodeSection::Item);
        let address = self.initialised_variable(built_in, ty);
        self.section = section;
        address
    }

    fn initialised_variable(&mut self, built_in: BuiltIn, ty: &Type) -> Result<Reg, Skip> {
        let value = self.register_for(ty)?;
        self.built_in(built_in, value)?;
        let align = ty.size.next_power_of_two();
        let address =
            self.global(Global::Variable { size: ty.size, align, space: AddressSpace::Private, read_only: true });
        self.store(address, value);
        Ok(address)
    }

    fn subgroup_mask(&mut self, built_in: BuiltIn, dest: Reg) -> Result<(), Skip> {
        let (covered, left_out) = match built_in {
            BuiltIn::SubgroupLtMask => (Scan::Exclusive, None),
            BuiltIn::SubgroupLeMask => (Scan::Inclusive, None),
            BuiltIn::SubgroupEqMask => (Scan::Inclusive, Some(Scan::Exclusive)),
            BuiltIn::SubgroupGeMask => (Scan::All, Some(Scan::Exclusive)),
            BuiltIn::SubgroupGtMask => (Scan::All, Some(Scan::Inclusive)),
            _ => return Err(Skip::unsupported(format!("BuiltIn {built_in:?}"))),
        };
        let mut mask = self.scan_mask(covered)?;
        if let Some(scan) = left_out {
            let left_out = self.scan_mask(scan)?;
            mask = self.compute(LaneOp::BitwiseXor, mask.ty, &[mask, left_out])?;
        }
        self.emitted(MachineOp::Bitcast, dest, &[mask])
    }
}
