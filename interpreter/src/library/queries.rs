//! SPIR-V's built-in variables.

use crate::Skip;
use crate::program::{Builder, Global, Op, Query, Reg, Scan, Section, Space, Type};
use crate::value::{Lane, Scalar};

impl Builder {
    pub(super) fn query(&mut self, query: Query, ty: Scalar, len: u32) -> Result<Reg, Skip> {
        let dest = self.register(ty, len)?;
        self.emit(Op::Query(query), dest, &[]);
        Ok(dest)
    }

    /// The whole value of the built-in `name`.
    pub fn built_in(&mut self, name: &str, dest: Reg) -> Result<(), Skip> {
        let query = match name {
            "GlobalInvocationId" => Query::GlobalId,
            "LocalInvocationId" => Query::LocalId,
            "WorkgroupId" => Query::GroupId,
            "GlobalSize" => Query::GlobalSize,
            "WorkgroupSize" | "EnqueuedWorkgroupSize" => Query::LocalSize,
            "NumWorkgroups" => Query::GroupCount,
            "GlobalLinearId" => Query::GlobalIndex,
            "LocalInvocationIndex" | "SubgroupLocalInvocationId" => Query::LocalIndex,
            "SubgroupSize" | "SubgroupMaxSize" => Query::SubgroupSize,
            "GlobalOffset" | "SubgroupId" => return self.yields(dest, Lane::exact(0)),
            "NumSubgroups" | "NumEnqueuedSubgroups" => return self.yields(dest, Lane::exact(1)),
            "WorkDim" => return self.yields(dest, Lane::exact(3)),
            _ => return self.subgroup_mask(name, dest),
        };
        self.emitted(Op::Query(query), dest, &[])
    }

    /// One dimension of the built-in `name`, as OpenCL C gives it: 1 for a size beyond the third,
    /// and 0 for anything else.
    pub fn built_in_along(&mut self, name: &str, dest: Reg, dimension: Reg) -> Result<(), Skip> {
        let all = self.register(dest.ty, 3u8)?;
        self.built_in(name, all)?;
        let beyond = self.literal(dest.ty, name.ends_with("Size") || name.starts_with("Num"));
        let (choices, last) = (self.concatenate(dest.ty, &[all, beyond])?, self.literal(dimension.ty, 3u8));
        let index = self.compute("u_min", dimension.ty, &[dimension, last])?;
        self.emitted(Op::Pick, dest, &[choices, index])
    }

    /// The address of a variable that holds the built-in `name`.
    pub fn built_in_variable(&mut self, name: &str, ty: &Type) -> Result<Reg, Skip> {
        let section = std::mem::replace(&mut self.section, Section::Item);
        let value = self.register_for(ty).and_then(|value| self.built_in(name, value).map(|()| value));
        let address = value.map(|value| {
            let align = ty.size.next_power_of_two();
            let address =
                self.global(Global::Variable { size: ty.size, align, space: Space::Private, read_only: true });
            self.store(address, value);
            address
        });
        self.section = section;
        address
    }

    fn subgroup_mask(&mut self, name: &str, dest: Reg) -> Result<(), Skip> {
        let (covered, left_out) = match name.trim_end_matches("KHR") {
            "SubgroupLtMask" => (Scan::Exclusive, None),
            "SubgroupLeMask" => (Scan::Inclusive, None),
            "SubgroupEqMask" => (Scan::Inclusive, Some(Scan::Exclusive)),
            "SubgroupGeMask" => (Scan::All, Some(Scan::Exclusive)),
            "SubgroupGtMask" => (Scan::All, Some(Scan::Inclusive)),
            _ => return Err(Skip::unsupported(format!("BuiltIn {name}"))),
        };
        let mut mask = self.scan_mask(covered)?;
        if let Some(scan) = left_out {
            let left_out = self.scan_mask(scan)?;
            mask = self.compute("BitwiseXor", mask.ty, &[mask, left_out])?;
        }
        self.emitted(Op::Bitcast, dest, &[mask])
    }
}
