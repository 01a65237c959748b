//! AMD's intrinsics, which the backend passes on for `spirv64-amd-amdhsa`.

use kernelsmith_model::Skip;
use rspirv::spirv::{BuiltIn, MemorySemantics, Op as SpirvOp, Scope};

use crate::functions::{FastMath, LaneOp};
use crate::library::Reduction;
use crate::program::{CodeBuilder, Reg, Scan};
use crate::value::{Lane, LaneKind, Scalar};

/// These only steer the scheduler, or wait for what has always happened here.
const WITHOUT_EFFECT: [&str; 7] =
    ["wave.barrier", "sched.barrier", "sched.group.barrier", "s.sleep", "s.nop", "s.waitcnt", "s.setprio"];

/// The built-in and the axis that an intrinsic asks for.
fn position(name: &str) -> Option<(BuiltIn, u8)> {
    let (built_in, axis) = match name.rsplit_once('.')? {
        ("workitem.id", axis) => (BuiltIn::LocalInvocationId, axis),
        ("workgroup.id", axis) => (BuiltIn::WorkgroupId, axis),
        _ => return None,
    };
    Some((built_in, ["x", "y", "z"].iter().position(|&known| known == axis)? as u8))
}

/// `name` is without `llvm.amdgcn.` and the types.
pub(super) fn amd_intrinsic(out: &mut CodeBuilder, name: &str, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
    let wavefront = out.literal(Scalar::I32, Scope::Subgroup as u32);
    match (name, args) {
        _ if let Some((built_in, axis)) = position(name) => {
            let axis = out.literal(Scalar::I32, axis);
            out.built_in_along(built_in, dest, axis)
        }
        _ if WITHOUT_EFFECT.contains(&name) => Ok(()),
        // The fences around it say what it orders, and no run tells those apart.
        ("s.barrier", []) => {
            out.set_scope(Scope::Workgroup);
            let memory = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
            let semantics = out.literal(Scalar::I32, memory.bits());
            out.barrier(semantics)
        }
        ("wavefrontsize", []) => out.set_lanes(dest, Lane::partly(dest.ty, 64, 64 | 32, LaneKind::Unspecified)),
        ("readfirstlane", &[value]) => {
            out.instruction(SpirvOp::GroupNonUniformBroadcastFirst, dest, &[wavefront, value])
        }
        ("readlane", &[value, lane]) => {
            out.instruction(SpirvOp::GroupNonUniformBroadcast, dest, &[wavefront, value, lane])
        }
        ("ds.bpermute", &[address, value]) => {
            let bytes_per_lane = out.literal(address.ty, 4u8);
            let lane = out.compute(LaneOp::UDiv, address.ty, &[address, bytes_per_lane])?;
            out.instruction(SpirvOp::GroupNonUniformShuffle, dest, &[wavefront, value, lane])
        }
        ("ballot", &[holds]) => {
            let (vote, lane) = (out.compute(LaneOp::UConvert, dest.ty, &[holds])?, own_lane(out, dest.ty)?);
            let bit = out.compute(LaneOp::ShiftLeftLogical, dest.ty, &[vote, lane])?;
            out.combine(Reduction::Or, Scan::All, dest, bit, None)
        }
        ("mbcnt.lo", &[mask, base]) => count_lower_lanes(out, 0, dest, mask, base),
        ("mbcnt.hi", &[mask, base]) => count_lower_lanes(out, 32, dest, mask, base),
        ("s.memtime" | "s.memrealtime", []) => out.instruction(SpirvOp::ReadClockKHR, dest, &[]),
        ("rcp", _) => out.map(LaneOp::native_recip, dest, args),
        ("rsq", _) => out.map(LaneOp::native_rsqrt, dest, args),
        ("exp2", _) => out.map(LaneOp::native_exp2, dest, args),
        // The angle is in turns.
        ("sin", &[turns]) => {
            let half_turns = out.compute(LaneOp::FAdd, dest.ty, &[turns, turns])?;
            out.modifiers.fast_math |= FastMath::NO_SIGNED_ZEROS;
            out.map(LaneOp::sinpi, dest, &[half_turns])
        }
        ("fract", &[value]) if let Some(format) = dest.ty.format() => {
            let below_one = out.literal(dest.ty, format.encode(1.0) - 1);
            let whole = out.compute(LaneOp::floor, dest.ty, args)?;
            let fraction = out.compute(LaneOp::FSub, dest.ty, &[value, whole])?;
            out.map(LaneOp::Minimum, dest, &[fraction, below_one])
        }
        ("fmed3", &[a, b, c]) => {
            let (low, high) =
                (out.compute(LaneOp::fmin, dest.ty, &[a, b])?, out.compute(LaneOp::fmax, dest.ty, &[a, b])?);
            let capped = out.compute(LaneOp::fmin, dest.ty, &[high, c])?;
            out.map(LaneOp::fmax, dest, &[low, capped])
        }
        _ => Err(Skip::unsupported(name)),
    }
}

fn own_lane(out: &mut CodeBuilder, ty: Scalar) -> Result<Reg, Skip> {
    let lane = out.register(ty, 1u8)?;
    out.built_in(BuiltIn::SubgroupLocalInvocationId, lane)?;
    Ok(lane)
}

/// Adds to `base` the set bits of `mask` that stand for lanes below this one. Its lowest bit stands for `first_lane`.
fn count_lower_lanes(out: &mut CodeBuilder, first_lane: u8, dest: Reg, mask: Reg, base: Reg) -> Result<(), Skip> {
    let (lane, one, first_lane) =
        (own_lane(out, Scalar::I64)?, out.literal(Scalar::I64, 1u8), out.literal(Scalar::I64, first_lane));
    let own_bit = out.compute(LaneOp::ShiftLeftLogical, Scalar::I64, &[one, lane])?;
    let lower = out.compute(LaneOp::ISub, Scalar::I64, &[own_bit, one])?;
    let lower = out.compute(LaneOp::ShiftRightLogical, Scalar::I64, &[lower, first_lane])?;
    let lower = out.compute(LaneOp::UConvert, mask.ty, &[lower])?;
    let counted = out.compute(LaneOp::BitwiseAnd, mask.ty, &[lower, mask])?;
    let count = out.compute(LaneOp::BitCount, dest.ty, &[counted])?;
    out.map(LaneOp::IAdd, dest, &[base, count])
}
