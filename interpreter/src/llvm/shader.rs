//! The SPIR-V target's own intrinsics, which HLSL is lowered to.

use super::calls::Call;
use super::raw::Value;
use super::{Translator, malformed};
use crate::program::{Global, Reg, Scan, Shape};
use crate::value::Scalar;
use crate::{Binding, Skip};

/// SPIR-V's scope for a sub-group, and its memory semantics for local memory.
const SUBGROUP: u8 = 3;
const LOCAL_MEMORY: u16 = 0x100;

fn built_in(name: &str) -> Option<&'static str> {
    Some(match name {
        "thread.id" => "GlobalInvocationId",
        "group.id" => "WorkgroupId",
        "thread.id.in.group" => "LocalInvocationId",
        "flattened.thread.id.in.group" => "LocalInvocationIndex",
        "workgroup.size" => "WorkgroupSize",
        "global.size" => "GlobalSize",
        "global.offset" => "GlobalOffset",
        "num.workgroups" => "NumWorkgroups",
        "subgroup.size" | "wave.get.lane.count" => "SubgroupSize",
        "subgroup.max.size" => "SubgroupMaxSize",
        "num.subgroups" => "NumSubgroups",
        "subgroup.id" => "SubgroupId",
        "subgroup.local.invocation.id" => "SubgroupLocalInvocationId",
        _ => return None,
    })
}

fn glsl_function(name: &str) -> Option<&'static str> {
    Some(match name {
        "cross" => "Cross",
        "degrees" => "Degrees",
        "distance" => "Distance",
        "faceforward" => "FaceForward",
        "firstbitlow" => "FindILsb",
        "firstbitshigh" => "FindSMsb",
        "firstbituhigh" => "FindUMsb",
        "frac" => "Fract",
        "length" => "Length",
        "lerp" => "FMix",
        "nclamp" => "NClamp",
        "normalize" => "Normalize",
        "radians" => "Radians",
        "reflect" => "Reflect",
        "refract" => "Refract",
        "rsqrt" => "InverseSqrt",
        "sclamp" => "SClamp",
        "smoothstep" => "SmoothStep",
        "step" => "Step",
        "uclamp" => "UClamp",
        "unpackhalf2x16" => "UnpackHalf2x16",
        _ => return None,
    })
}

/// The binding of the buffer that a call makes a handle for, unless it is one of an array.
pub(super) fn binding_of(call: Value) -> Option<Binding> {
    let [set, binding, count] = [0, 1, 2].map(|index| Some(call.operand(index)?.integer_bits()? as u32));
    let is_handle = call.callee()?.intrinsic()? == "spv.resource.handlefrombinding";
    (is_handle && count? == 1).then_some(Binding::Descriptor { set: set?, binding: binding? })
}

impl<'m> Translator<'m> {
    pub(super) fn spirv_intrinsic(&mut self, name: &str, call: Call<'_, 'm>) -> Result<(), Skip> {
        let Call { instruction, dest, args } = call;
        let out = &mut self.out;
        match (name, args) {
            (_, []) if let Some(name) = built_in(name) => out.built_in(name, dest),
            (_, &[dimension]) if let Some(name) = built_in(name) => out.built_in_along(name, dest, dimension),
            _ if let Some(name) = glsl_function(name) => out.glsl_std(name, dest, args),
            _ if let Some(name) = name.strip_prefix("wave.") => self.wave(name, dest, args),
            ("all" | "any", &[value]) => {
                let zero = out.literal(value.ty, 0u8);
                // The backend takes a NaN for false, and HLSL doesn't say.
                let test = if value.ty.format().is_some() { "FOrdNotEqual" } else { "INotEqual" };
                let truths = out.compute(test, Scalar::BOOL, &[value, zero])?;
                out.instruction(if name == "all" { "All" } else { "Any" }, dest, &[truths])
            }
            ("isinf", _) => out.map("IsInf", dest, args),
            ("isnan", _) => out.map("IsNan", dest, args),
            ("fdot" | "sdot" | "udot", _) => out.dot(dest, args),
            ("dot4add.i8packed" | "dot4add.u8packed", &[sum, left, right]) => {
                let dot = out.register(dest.ty, 1u8)?;
                out.integer_dot(if name == "dot4add.i8packed" { "SDot" } else { "UDot" }, dot, [left, right], None)?;
                out.map("IAdd", dest, &[sum, dot])
            }
            ("saturate", &[value]) => {
                let args = [value, out.real(value.ty, 0.0), out.real(value.ty, 1.0)];
                out.glsl_std("FClamp", dest, &args)
            }
            ("sign", &[value]) if value.ty.format().is_some() => {
                let sign = out.compute("FSign", value.ty, args)?;
                out.map("ConvertFToS", dest, &[sign])
            }
            ("sign", _) => out.map("SSign", dest, args),
            ("group.memory.barrier.with.group.sync", []) => {
                let semantics = out.literal(Scalar::I32, LOCAL_MEMORY);
                out.barrier(semantics)
            }
            ("generic.cast.to.ptr.explicit", &[pointer]) => self.narrow(call, pointer, true),
            ("resource.nonuniformindex" | "pushconstant.getpointer", _) => out.copy(dest, args),
            ("resource.handlefrombinding", _)
                if matches!(instruction.ty().extension(), Some(("spirv.VulkanBuffer", ..))) =>
            {
                let buffer =
                    out.global(Global::Resource(binding_of(instruction).ok_or_else(|| Skip::unsupported(name))?));
                out.copy(dest, &[buffer])
            }
            ("resource.getpointer", &[buffer, index]) => self.buffer_element(call, buffer, index),
            _ => Err(Skip::unsupported(name)),
        }
    }

    /// A buffer's handle is its address here.
    fn buffer_element(&mut self, call: Call<'_, 'm>, buffer: Reg, index: Reg) -> Result<(), Skip> {
        let handle = call.instruction.operand(0).ok_or_else(malformed)?.ty();
        let Some(("spirv.VulkanBuffer", Some(contents), _)) = handle.extension() else {
            return Err(malformed());
        };
        let pointer = match &self.ty(contents)?.shape {
            Shape::Sequence { element, .. } => self.out.offset(buffer, index, element.size)?,
            Shape::Struct(members) => {
                let (offset, _) = members.get(self.out.immediate(index)? as usize).ok_or_else(malformed)?;
                let offset = self.out.literal(Scalar::I64, *offset);
                self.out.offset(buffer, offset, 1)?
            }
            Shape::Scalar(_) => return Err(malformed()),
        };
        self.out.copy(call.dest, &[pointer])
    }

    fn wave(&mut self, name: &str, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let is_float = dest.ty.format().is_some();
        let mut reduce =
            |integer, float| self.out.combine(if is_float { float } else { integer }, Scan::All, dest, args[0], None);
        let instruction = match name {
            "reduce.sum" => return reduce("IAdd", "FAdd"),
            "reduce.max" => return reduce("SMax", "FMax"),
            "reduce.min" => return reduce("SMin", "FMin"),
            "reduce.umax" => return reduce("UMax", "FMax"),
            "reduce.umin" => return reduce("UMin", "FMin"),
            "active.countbits" => {
                let count = self.out.compute("UConvert", dest.ty, args)?;
                return self.out.combine("IAdd", Scan::All, dest, count, None);
            }
            "all" => "GroupNonUniformAll",
            "any" => "GroupNonUniformAny",
            "ballot" => "GroupNonUniformBallot",
            "is.first.lane" => "GroupNonUniformElect",
            "readlane" => "GroupNonUniformShuffle",
            _ => return Err(Skip::unsupported(name)),
        };
        let args = [&[self.out.literal(Scalar::I32, SUBGROUP)], args].concat();
        self.out.instruction(instruction, dest, &args)
    }
}
