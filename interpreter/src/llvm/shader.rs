//! The SPIR-V target's own intrinsics, which HLSL is lowered to.

use kernelsmith_model::{Binding, Skip};
use rspirv::spirv::{BuiltIn, GlslStd450Op as GlslOp, MemorySemantics, Op as SpirvOp, Scope};

use super::calls::Call;
use super::image_types::image_type;
use super::raw::{AtomicBinOp, TargetType, Value};
use super::resources::Handle;
use super::{Translator, malformed, opcodes};
use crate::functions::LaneOp;
use crate::library::{Reduction, SignedFactors};
use crate::program::{Reg, Scan, TypeStructure};
use crate::value::{Lane, LaneKind, Scalar};

fn built_in(name: &str) -> Option<BuiltIn> {
    Some(match name {
        "thread.id" => BuiltIn::GlobalInvocationId,
        "group.id" => BuiltIn::WorkgroupId,
        "thread.id.in.group" => BuiltIn::LocalInvocationId,
        "flattened.thread.id.in.group" => BuiltIn::LocalInvocationIndex,
        "workgroup.size" => BuiltIn::WorkgroupSize,
        "global.size" => BuiltIn::GlobalSize,
        "global.offset" => BuiltIn::GlobalOffset,
        "num.workgroups" => BuiltIn::NumWorkgroups,
        "subgroup.size" | "wave.get.lane.count" => BuiltIn::SubgroupSize,
        "subgroup.max.size" => BuiltIn::SubgroupMaxSize,
        "num.subgroups" => BuiltIn::NumSubgroups,
        "subgroup.id" => BuiltIn::SubgroupId,
        "subgroup.local.invocation.id" => BuiltIn::SubgroupLocalInvocationId,
        _ => return None,
    })
}

fn glsl_function(name: &str) -> Option<GlslOp> {
    Some(match name {
        "cross" => GlslOp::Cross,
        "degrees" => GlslOp::Degrees,
        "distance" => GlslOp::Distance,
        "faceforward" => GlslOp::FaceForward,
        "firstbitlow" => GlslOp::FindILsb,
        "firstbitshigh" => GlslOp::FindSMsb,
        "firstbituhigh" => GlslOp::FindUMsb,
        "frac" => GlslOp::Fract,
        "length" => GlslOp::Length,
        "lerp" => GlslOp::FMix,
        "nclamp" => GlslOp::NClamp,
        "normalize" => GlslOp::Normalize,
        "packhalf2x16" => GlslOp::PackHalf2x16,
        "radians" => GlslOp::Radians,
        "reflect" => GlslOp::Reflect,
        "refract" => GlslOp::Refract,
        "rsqrt" => GlslOp::InverseSqrt,
        "sclamp" => GlslOp::SClamp,
        "smoothstep" => GlslOp::SmoothStep,
        "uclamp" => GlslOp::UClamp,
        "unpackhalf2x16" => GlslOp::UnpackHalf2x16,
        _ => return None,
    })
}

/// The memory that one of HLSL's barriers orders.
fn fenced_memory(name: &str) -> Option<MemorySemantics> {
    Some(match name {
        "group.memory.barrier" => MemorySemantics::WORKGROUP_MEMORY,
        "device.memory.barrier" => MemorySemantics::UNIFORM_MEMORY,
        "all.memory.barrier" => MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::UNIFORM_MEMORY,
        _ => return None,
    })
}

/// The binding of the buffer that a call makes a handle for, unless it is one of an array.
pub(super) fn binding_of(call: Value) -> Option<Binding> {
    Handle::of(call).filter(|handle| handle.in_array.is_none()).map(|handle| handle.first.into())
}

impl<'m> Translator<'m> {
    pub(super) fn spirv_intrinsic(&mut self, name: &str, call: Call<'_, 'm>) -> Result<(), Skip> {
        let Call { instruction, dest, args } = call;
        let out = &mut self.out;
        match (name, args) {
            (_, []) if let Some(built_in) = built_in(name) => out.built_in(built_in, dest),
            (_, &[dimension]) if let Some(built_in) = built_in(name) => out.built_in_along(built_in, dest, dimension),
            _ if let Some(op) = glsl_function(name) => out.glsl_std(op, dest, args),
            _ if let Some(name) = name.strip_prefix("wave.") => self.wave(name, dest, args),
            ("subgroup.ballot", _) => self.wave("ballot", dest, args),
            ("subgroup.prefix.bit.count", _) => {
                let count = out.compute(LaneOp::UConvert, dest.ty, args)?;
                out.combine(Reduction::IAdd, Scan::Exclusive, dest, count, None)
            }
            ("all" | "any", &[value]) => {
                let zero = out.literal(value.ty, 0u8);
                let truths = if value.ty.format().is_some() {
                    // HLSL doesn't say whether a NaN is true, and LLVM's backends differ.
                    let ordered = out.compute(LaneOp::FOrdNotEqual, Scalar::BOOL, &[value, zero])?;
                    let unordered = out.compute(LaneOp::FUnordNotEqual, Scalar::BOOL, &[value, zero])?;
                    out.either(ordered, unordered)?
                } else {
                    out.compute(LaneOp::INotEqual, Scalar::BOOL, &[value, zero])?
                };
                out.instruction(if name == "all" { SpirvOp::All } else { SpirvOp::Any }, dest, &[truths])
            }
            ("step", &[edge, value]) => {
                // HLSL asks whether the value is at least the edge, and GLSL whether it is less. A NaN is neither.
                let as_glsl = out.compute(LaneOp::step, dest.ty, args)?;
                let is_at_least = out.compute(LaneOp::FOrdGreaterThanEqual, Scalar::BOOL, &[value, edge])?;
                let as_hlsl = out.compute(LaneOp::ConvertUToF, dest.ty, &[is_at_least])?;
                let step = out.either(as_glsl, as_hlsl)?;
                out.copy(dest, &[step])
            }
            ("isinf", _) => out.map(LaneOp::IsInf, dest, args),
            ("isnan", _) => out.map(LaneOp::IsNan, dest, args),
            ("isfinite", _) => out.instruction(SpirvOp::IsFinite, dest, args),
            ("isnormal", _) => out.instruction(SpirvOp::IsNormal, dest, args),
            ("fdot" | "sdot" | "udot", _) => out.dot(dest, args),
            ("dot4add.i8packed" | "dot4add.u8packed", &[sum, left, right]) => {
                let dot = out.register(dest.ty, 1u8)?;
                let signed = if name == "dot4add.i8packed" { SignedFactors::Both } else { SignedFactors::Neither };
                out.integer_dot(signed, dot, [left, right], None)?;
                out.map(LaneOp::IAdd, dest, &[sum, dot])
            }
            ("saturate", &[value]) => {
                let args = [value, out.real(value.ty, 0.0), out.real(value.ty, 1.0)];
                out.glsl_std(GlslOp::FClamp, dest, &args)
            }
            ("sign", &[value]) if value.ty.format().is_some() => {
                let sign = out.compute(LaneOp::FSign, value.ty, args)?;
                out.map(LaneOp::ConvertFToS, dest, &[sign])
            }
            ("sign", _) => out.map(LaneOp::SSign, dest, args),
            (_, []) if let Some(memory) = name.strip_suffix(".with.group.sync").and_then(fenced_memory) => {
                let semantics = out.literal(Scalar::I32, memory.bits());
                out.barrier(semantics)
            }
            // As with `fence`, nobody waits here.
            (_, []) if fenced_memory(name).is_some() => Ok(()),
            ("interlocked.add", &[pointer, value]) => {
                out.atomic(opcodes::read_modify_write(AtomicBinOp::Add), dest, pointer, &[value])
            }
            ("interlocked.or", &[pointer, value]) => {
                out.atomic(opcodes::read_modify_write(AtomicBinOp::Or), dest, pointer, &[value])
            }
            ("generic.cast.to.ptr.explicit", &[pointer]) => self.cast_from_generic(call, pointer, true),
            ("resource.nonuniformindex" | "pushconstant.getpointer", _) => out.copy(dest, args),
            _ if let Some(handle) = Handle::of(instruction) => {
                image_type(instruction.ty()).transpose()?;
                self.make_handle(dest, handle)
            }
            ("resource.updatecounter", _) => self.update_counter(call),
            // This is the counter of a buffer whose handle has gone through memory. Only updating it can't be run.
            ("resource.counterhandlefrombinding" | "resource.counterhandlefromimplicitbinding", _) => {
                out.set_lanes(dest, Lane::wholly(dest.ty, 0, LaneKind::Unspecified))
            }
            ("discard", []) => out.instruction(SpirvOp::Kill, dest, args),
            _ if name.starts_with("quad.read.") => out.instruction(SpirvOp::GroupNonUniformQuadSwap, dest, args),
            ("fwidth", _) => out.instruction(SpirvOp::Fwidth, dest, args),
            ("ddx" | "ddx.coarse" | "ddx.fine", _) => out.instruction(SpirvOp::DPdx, dest, args),
            ("ddy" | "ddy.coarse" | "ddy.fine", _) => out.instruction(SpirvOp::DPdy, dest, args),
            ("resource.getpointer", &[buffer, index]) => self.buffer_element(call, buffer, index),
            _ => Err(Skip::unsupported(name)),
        }
    }

    /// A buffer's handle is its address here.
    fn buffer_element(&mut self, call: Call<'_, 'm>, buffer: Reg, index: Reg) -> Result<(), Skip> {
        let handle = call.instruction.operand(0).ok_or_else(malformed)?.ty();
        let Some(TargetType::VulkanBuffer { contents: Some(contents) }) = handle.target_type() else {
            return Err(malformed());
        };
        let pointer = match &self.ty(contents)?.structure {
            TypeStructure::Sequence { element, .. } => self.out.offset(buffer, index, element.size)?,
            TypeStructure::Struct(members) => {
                let member = members.get(self.out.immediate(index)? as usize).ok_or_else(malformed)?;
                let offset = self.out.literal(Scalar::I64, member.offset);
                self.out.offset(buffer, offset, 1)?
            }
            TypeStructure::Scalar(_) => return Err(malformed()),
        };
        self.out.copy(call.dest, &[pointer])
    }

    fn wave(&mut self, name: &str, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let is_float = dest.ty.format().is_some();
        let scan = if name.starts_with("prefix.") { Scan::Exclusive } else { Scan::All };
        let mut reduce =
            |integer, float| self.out.combine(if is_float { float } else { integer }, scan, dest, args[0], None);
        let op = match name {
            "reduce.sum" | "prefix.sum" => return reduce(Reduction::IAdd, Reduction::FAdd),
            "product" | "prefix.product" => return reduce(Reduction::IMul, Reduction::FMul),
            "reduce.and" => return reduce(Reduction::And, Reduction::And),
            "reduce.or" => return reduce(Reduction::Or, Reduction::Or),
            "reduce.xor" => return reduce(Reduction::Xor, Reduction::Xor),
            "reduce.max" => return reduce(Reduction::SMax, Reduction::FMax),
            "reduce.min" => return reduce(Reduction::SMin, Reduction::FMin),
            "reduce.umax" => return reduce(Reduction::UMax, Reduction::FMax),
            "reduce.umin" => return reduce(Reduction::UMin, Reduction::FMin),
            "active.countbits" => {
                let count = self.out.compute(LaneOp::UConvert, dest.ty, args)?;
                return self.out.combine(Reduction::IAdd, Scan::All, dest, count, None);
            }
            "all.equal" => {
                return dest.lanes().zip(args[0].lanes()).try_for_each(|(dest, lane)| {
                    self.group_instruction(SpirvOp::GroupNonUniformAllEqual, Scope::Subgroup, dest, &[lane])
                });
            }
            "all" => SpirvOp::GroupNonUniformAll,
            "any" => SpirvOp::GroupNonUniformAny,
            "ballot" => SpirvOp::GroupNonUniformBallot,
            "is.first.lane" => SpirvOp::GroupNonUniformElect,
            "readlane" => SpirvOp::GroupNonUniformShuffle,
            _ => return Err(Skip::unsupported(name)),
        };
        self.group_instruction(op, Scope::Subgroup, dest, args)
    }
}
