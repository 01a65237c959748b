//! The extended instruction sets OpenCL.std and GLSL.std.450.

use crate::Skip;
use crate::program::{Access, Builder, Op, Reg};
use crate::value::{Format, Rounding, Scalar};

const HALF: Scalar = Scalar::Float(Format::Half);

impl Builder {
    pub fn opencl_std(&mut self, name: &str, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        match (name, args) {
            ("fract" | "modf" | "sincos" | "frexp" | "lgamma_r" | "remquo", &[ref args @ .., pointer]) => {
                let (functions, ty) = match name {
                    "fract" => (["fract", "floor"], dest.ty),
                    "modf" => (["modf", "trunc"], dest.ty),
                    "sincos" => (["sin", "cos"], dest.ty),
                    "frexp" => (["frexp", "frexp exponent"], Scalar::I32),
                    "lgamma_r" => (["lgamma", "lgamma_r sign"], Scalar::I32),
                    _ => (["remainder", "remquo quotient"], Scalar::I32),
                };
                let second = self.register(ty, dest.len)?;
                self.pair(functions, [dest, second], args)?;
                self.store(pointer, second);
                Ok(())
            }
            ("fclamp", &[value, low, high]) => self.clamp(["fmax", "fmin"], dest, [value, low, high]),
            ("select", &[no, yes, condition]) => {
                let test = if condition.len == 1 { "nonzero" } else { "negative" };
                let condition = self.compute(test, Scalar::BOOL, &[condition])?;
                self.emitted(Op::Select, dest, &[condition, yes, no])
            }
            ("shuffle" | "shuffle2", &[ref vectors @ .., mask]) => {
                let lanes = self.concatenate(dest.ty, vectors)?;
                let last = self.literal(mask.ty, lanes.len.saturating_sub(1));
                let indices = self.compute("BitwiseAnd", mask.ty, &[mask, last])?;
                self.emitted(Op::Pick, dest, &[lanes, indices])
            }
            (_, &[offset, pointer, ref count @ ..]) if name.starts_with("vload") => {
                if count.first().is_some_and(|&count| self.known(count) != Some(dest.len.into())) {
                    return Err(Skip::unsupported("a vload whose count is not its result's"));
                }
                let stored = if name.contains("half") { self.register(HALF, dest.len)? } else { dest };
                let (pointer, access) = self.vector_access(name, stored, pointer, offset)?;
                self.emit(Op::Load(access), stored, &[pointer]);
                if name.contains("half") { self.map("FConvert", dest, &[stored]) } else { Ok(()) }
            }
            (_, &[mut value, offset, pointer, ref mode @ ..]) if name.starts_with("vstore") => {
                if let Some(&mode) = mode.first() {
                    self.modifiers.rounding = Rounding::from_spirv(self.immediate(mode)?);
                }
                if name.contains("half") {
                    value = self.compute("FConvert", HALF, &[value])?;
                }
                let (pointer, access) = self.vector_access(name, value, pointer, offset)?;
                self.emitted(Op::Store(access), Reg::NONE, &[pointer, value])
            }
            ("prefetch", _) => Ok(()),
            _ => self.geometric_or_map(name, dest, args),
        }
    }

    /// Vulkan promises neither NaNs nor infinities, so where GLSL leaves a function undefined
    /// outside its domain, it is given OpenCL's result and is no finding.
    pub fn glsl_std(&mut self, name: &str, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let same_in_opencl = match (name, args) {
            ("FClamp", &[value, low, high]) => {
                return self.clamp(["FMax", "FMin"], dest, [value, low, high]);
            }
            ("ModfStruct", _) => {
                return self.pair(["modf", "trunc"], dest.split(dest.len / 2).into(), args);
            }
            ("FrexpStruct", _) => {
                let (fraction, exponent) = dest.split(dest.len / 2);
                return self.pair(["frexp", "frexp exponent"], [fraction, exponent.typed(Scalar::I32)], args);
            }
            ("UnpackHalf2x16", [_]) => {
                let halves = self.register(HALF, 2u8)?;
                self.emit(Op::Bitcast, halves, args);
                return self.map("FConvert", dest, &[halves]);
            }
            ("PackHalf2x16", _) => {
                let halves = self.compute("FConvert", HALF, args)?;
                return self.emitted(Op::Bitcast, dest, &[halves]);
            }
            ("PackDouble2x32" | "UnpackDouble2x32", [_]) => {
                return self.emitted(Op::Bitcast, dest, args);
            }
            (
                "Round" | "Fract" | "FSign" | "SSign" | "FMin" | "FMax" | "FMix" | "FaceForward" | "Reflect"
                | "Refract" | "FindILsb" | "FindSMsb" | "FindUMsb",
                _,
            ) => return self.geometric_or_map(name, dest, args),
            ("RoundEven", _) => "rint",
            ("InverseSqrt", _) => "rsqrt",
            ("NMin", _) => "fmin",
            ("NMax", _) => "fmax",
            ("NClamp", _) => "fclamp",
            ("SAbs" | "SMin" | "SMax" | "SClamp" | "UMin" | "UMax" | "UClamp", _) => {
                &format!("{}_{}", &name[..1], &name[1..]).to_lowercase()
            }
            _ => &name.to_lowercase(),
        };
        self.opencl_std(same_in_opencl, dest, args)
    }

    fn clamp(&mut self, [max, min]: [&str; 2], dest: Reg, [value, low, high]: [Reg; 3]) -> Result<(), Skip> {
        let raised = self.compute(max, dest.ty, &[value, low])?;
        self.map(min, dest, &[raised, high])?;
        self.guard("FUnordLessThanEqual", dest, &[low, high])
    }

    /// Where a `vload` or `vstore` of `value` goes. The aligned forms pad three lanes to four.
    fn vector_access(&mut self, name: &str, value: Reg, pointer: Reg, offset: Reg) -> Result<(Reg, Access), Skip> {
        let mut access = Access::dense(value);
        if name.contains("a_half") {
            access.align = access.size.next_power_of_two();
        }
        Ok((self.offset(pointer, offset, access.size.next_multiple_of(access.align))?, access))
    }
}
