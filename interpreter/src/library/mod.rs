//! Expands named operations into instructions of the machine.
//!
//! The names are those of SPIR-V and its extended instruction sets. LLVM's intrinsics and OpenCL C's
//! functions are mapped onto them, and the `__spirv_` builtins have them already.

mod atomics;
mod extended;
mod groups;
mod queries;
mod vendor;

use crate::Skip;
use crate::functions::Geometric;
use crate::program::{Builder, Op, Reg};
use crate::value::{Kind, Lane, Scalar};

impl Builder {
    /// A core instruction that needs no more of its operands' types than their registers tell.
    pub fn instruction(&mut self, name: &str, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        if let Some(name) = name.strip_suffix("INTEL").or(name.strip_suffix("ALTERA")) {
            return self.vendor_instruction(name, dest, args);
        }
        let name = name.trim_end_matches("KHR");
        match (name, args) {
            ("UDiv" | "UMod" | "SDiv" | "SRem" | "SMod", &[dividend, divisor]) => {
                self.demand_divisible(dividend, divisor, name.starts_with('S'))?;
                self.map(name, dest, args)
            }
            ("UConvert", _) if self.modifiers.saturate => self.map("SatConvertUToU", dest, args),
            ("SConvert", _) if self.modifiers.saturate => self.map("SatConvertSToS", dest, args),
            ("ConvertPtrToU" | "ConvertUToPtr", _) => self.map("UConvert", dest, args),
            ("Bitcast", &[value]) if value.len != dest.len => self.emitted(Op::Bitcast, dest, args),
            (
                "Bitcast" | "CopyObject" | "CopyLogical" | "Expect" | "ArithmeticFenceEXT" | "PtrCastToGeneric",
                &[value, ..],
            ) => self.copy(dest, &[value]),
            ("CompositeConstruct", _) => self.copy(dest, args),
            ("Select", [_, _, _]) => self.emitted(Op::Select, dest, args),
            ("Freeze", [_]) => self.emitted(Op::Freeze, dest, args),
            ("VectorExtractDynamic", [_, _]) => self.emitted(Op::Pick, dest, args),
            ("VectorInsertDynamic", &[vector, value, index]) => self.insert_lane(dest, vector, value, index),
            ("Any", &[vector]) if vector.ty == Scalar::BOOL => self.reduce("LogicalOr", dest, vector.lanes()),
            ("All", &[vector]) if vector.ty == Scalar::BOOL => self.reduce("LogicalAnd", dest, vector.lanes()),
            ("Dot", _) => self.dot(dest, args),
            ("SDot" | "UDot" | "SUDot", &[a, b, ..]) => self.integer_dot(name, dest, [a, b], None),
            ("SDotAccSat" | "UDotAccSat" | "SUDotAccSat", &[a, b, sum, ..]) => {
                self.integer_dot(name, dest, [a, b], Some(sum))
            }
            ("IAddCarry" | "ISubBorrow", _) => {
                let (operation, (value, carry)) = (&name[..4], dest.split(dest.len / 2));
                self.with_overflow(operation, "nuw", [value, carry], args)
            }
            ("UMulExtended", _) => self.pair(["IMul", "u_mul_hi"], dest.split(dest.len / 2).into(), args),
            ("SMulExtended", _) => self.pair(["IMul", "s_mul_hi"], dest.split(dest.len / 2).into(), args),
            ("AssumeTrue", [_]) => self.emitted(Op::Demand("false assumption"), Reg::NONE, args),
            ("MemoryBarrier", _) => Ok(()),
            ("ReadClock", _) => self.yields(dest, Lane::wholly(dest.ty, 0, Kind::Unspecified)),
            _ if name.starts_with("Atomic") => self.atomic_instruction(name, dest, args),
            _ if name.starts_with("Group") || name == "ControlBarrier" => self.group_instruction(name, dest, args),
            _ => self.map(name, dest, args),
        }
    }

    /// [`Builder::emit`], for where a result is wanted.
    pub fn emitted(&mut self, op: Op, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        self.emit(op, dest, args);
        Ok(())
    }

    /// Sets each lane of `dest` to a constant.
    pub fn yields(&mut self, dest: Reg, lane: Lane) -> Result<(), Skip> {
        let value = self.constant(dest.ty, lane);
        self.copy(dest, &vec![value; dest.len as usize])
    }

    fn geometric_or_map(&mut self, name: &str, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        match Geometric::named(name) {
            Some(function) if dest.ty.format().is_some() => self.emitted(Op::Geometric(function), dest, args),
            _ => self.map(name, dest, args),
        }
    }

    /// A sum of products, in any order, of the operands' own type.
    pub fn dot(&mut self, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        if dest.ty.format().is_some() {
            return self.geometric_or_map("Dot", dest, args);
        }
        let products = self.compute("IMul", dest.ty, args)?;
        self.reduce("IAdd", dest, products.lanes())
    }

    /// Two functions of the same operands.
    pub fn pair(&mut self, names: [&str; 2], dests: [Reg; 2], args: &[Reg]) -> Result<(), Skip> {
        self.map(names[0], dests[0], args)?;
        self.map(names[1], dests[1], args)
    }

    /// An operation, and whether it breaks the promise `nsw` or `nuw`.
    pub fn with_overflow(
        &mut self,
        name: &str,
        promise: &str,
        [value, overflow]: [Reg; 2],
        args: &[Reg],
    ) -> Result<(), Skip> {
        self.map(name, value, args)?;
        let fits = self.compute(&format!("{promise} {name}"), Scalar::BOOL, args)?;
        let overflows = self.compute("LogicalNot", Scalar::BOOL, &[fits])?;
        self.map("UConvert", overflow, &[overflows])
    }

    /// Combines scalars from left to right.
    pub fn reduce(&mut self, name: &str, dest: Reg, values: impl IntoIterator<Item = Reg>) -> Result<(), Skip> {
        let mut values = values.into_iter();
        let first = values.next().ok_or_else(|| Skip::unsupported("a reduction of nothing"))?;
        let result = values.try_fold(first, |sum, value| self.compute(name, first.ty, &[sum, value]))?;
        self.map("identity", dest, &[result])
    }

    /// The vector 0, 1, 2...
    pub fn lane_numbers(&mut self, ty: Scalar, len: u32) -> Result<Reg, Skip> {
        let numbers: Vec<Reg> = (0..len).map(|index| self.literal(ty, index)).collect();
        Ok(Reg { len, ..numbers.first().copied().unwrap_or(Reg::NONE) })
    }

    fn demand_divisible(&mut self, dividend: Reg, divisor: Reg, signed: bool) -> Result<(), Skip> {
        let nonzero = self.compute("nonzero", Scalar::BOOL, &[divisor])?;
        self.emit(Op::Demand("division by zero"), Reg::NONE, &[nonzero]);
        if signed {
            let (minus_one, always) = (self.literal(divisor.ty, u128::MAX), self.literal(Scalar::BOOL, true));
            let negates = self.compute("IEqual", Scalar::BOOL, &[divisor, minus_one])?;
            let can_negate = self.compute("nsw SNegate", Scalar::BOOL, &[dividend])?;
            let fits = self.select(negates, can_negate, always)?;
            self.emit(Op::Demand("overflowing division"), Reg::NONE, &[fits]);
        }
        Ok(())
    }

    fn insert_lane(&mut self, dest: Reg, vector: Reg, value: Reg, index: Reg) -> Result<(), Skip> {
        if let Some(index) = self.known(index).filter(|&index| index < vector.len.into()) {
            return self.replace(dest, vector, vector.lane(index as u32), value);
        }
        // These compare as plain numbers, whatever the width of the index.
        let (numbers, len) = (self.lane_numbers(Scalar::I32, vector.len)?, self.literal(Scalar::I32, vector.len));
        let is_here = self.compute("IEqual", Scalar::BOOL, &[numbers, index])?;
        self.emit(Op::Select, dest, &[is_here, value, vector]);
        self.guard("ULessThan", dest, &[index, len])
    }

    /// `name` starts with the signedness of the operands, which are four bytes each if scalar.
    pub fn integer_dot(&mut self, name: &str, dest: Reg, operands: [Reg; 2], sum: Option<Reg>) -> Result<(), Skip> {
        const WIDE: Scalar = Scalar::Int(128);
        let is_signed = name.starts_with('S');
        let mut factors = Vec::new();
        for (mut operand, signed) in operands.into_iter().zip([is_signed, name.starts_with("SD")]) {
            if operand.len == 1 {
                let packed = std::mem::replace(&mut operand, self.register(Scalar::I8, 4u8)?);
                self.emit(Op::Bitcast, operand, &[packed]);
            }
            factors.push(self.compute(if signed { "SConvert" } else { "UConvert" }, WIDE, &[operand])?);
        }
        let (products, exact) = (self.compute("IMul", WIDE, &factors)?, self.register(WIDE, 1u8)?);
        self.reduce("IAdd", exact, products.lanes())?;
        let dot = self.compute("UConvert", dest.ty, &[exact])?;
        let Some(sum) = sum else {
            return self.copy(dest, &[dot]);
        };
        // Only the final addition may overflow.
        self.guard(if is_signed { "same signed value" } else { "IEqual" }, dot, &[dot, exact])?;
        self.map(if is_signed { "s_add_sat" } else { "u_add_sat" }, dest, &[dot, sum])
    }
}
