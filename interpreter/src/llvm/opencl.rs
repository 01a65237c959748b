//! OpenCL C's builtin functions.

mod guarantees;

use kernelsmith_model::Skip;
use rspirv::spirv::{BuiltIn, GroupOperation, MemorySemantics, Op as SpirvOp, OpenclStd100Op as OpenClOp, Scope};

use super::calls::Call;
use super::mangling::BuiltinName;
use super::{Translator, grammar};
use crate::functions::LaneOp;
use crate::library::{AtomicOp, Reduction, SignedFactors};
use crate::program::{AddressSpace, Reg, Scan};
use crate::value::{Lane, LaneKind, Scalar};

/// Shifting OpenCL's flags for local and global memory by this gives SPIR-V's memory semantics for them.
const FENCE_FLAGS_SHIFT: u32 = MemorySemantics::WORKGROUP_MEMORY.bits().trailing_zeros();

/// The built-in variable behind `get_NAME`.
fn built_in(name: &str) -> Option<BuiltIn> {
    Some(match name.strip_prefix("get_")? {
        "global_id" => BuiltIn::GlobalInvocationId,
        "local_id" => BuiltIn::LocalInvocationId,
        "group_id" => BuiltIn::WorkgroupId,
        "global_size" => BuiltIn::GlobalSize,
        "local_size" | "enqueued_local_size" => BuiltIn::WorkgroupSize,
        "num_groups" => BuiltIn::NumWorkgroups,
        "global_offset" => BuiltIn::GlobalOffset,
        "work_dim" => BuiltIn::WorkDim,
        "global_linear_id" => BuiltIn::GlobalLinearId,
        "local_linear_id" => BuiltIn::LocalInvocationIndex,
        "sub_group_local_id" => BuiltIn::SubgroupLocalInvocationId,
        "sub_group_size" => BuiltIn::SubgroupSize,
        "max_sub_group_size" => BuiltIn::SubgroupMaxSize,
        "num_sub_groups" | "enqueued_num_sub_groups" => BuiltIn::NumSubgroups,
        "sub_group_id" => BuiltIn::SubgroupId,
        "sub_group_eq_mask" => BuiltIn::SubgroupEqMask,
        "sub_group_ge_mask" => BuiltIn::SubgroupGeMask,
        "sub_group_gt_mask" => BuiltIn::SubgroupGtMask,
        "sub_group_le_mask" => BuiltIn::SubgroupLeMask,
        "sub_group_lt_mask" => BuiltIn::SubgroupLtMask,
        _ => return None,
    })
}

fn relation(name: &str) -> Option<LaneOp> {
    Some(match name {
        "isequal" => LaneOp::FOrdEqual,
        "isnotequal" => LaneOp::FUnordNotEqual,
        "isgreater" => LaneOp::FOrdGreaterThan,
        "isgreaterequal" => LaneOp::FOrdGreaterThanEqual,
        "isless" => LaneOp::FOrdLessThan,
        "islessequal" => LaneOp::FOrdLessThanEqual,
        "islessgreater" => LaneOp::FOrdNotEqual,
        "isordered" => LaneOp::Ordered,
        "isunordered" => LaneOp::Unordered,
        "isfinite" => LaneOp::IsFinite,
        "isinf" => LaneOp::IsInf,
        "isnan" => LaneOp::IsNan,
        "isnormal" => LaneOp::IsNormal,
        "signbit" => LaneOp::SignBitSet,
        _ => return None,
    })
}

/// Which overload of a builtin a value selects.
#[derive(Clone, Copy, PartialEq, Eq)]
enum NumberClass {
    Float,
    Signed,
    Unsigned,
}

use NumberClass::{Float, Signed, Unsigned};

impl NumberClass {
    fn of(value: Reg, is_signed: bool) -> Self {
        match value.ty {
            Scalar::Float(_) => Float,
            Scalar::Int(_) if is_signed => Signed,
            Scalar::Int(_) => Unsigned,
        }
    }
}

/// The instruction for a function whose name in OpenCL.std tells its overloads apart, or leaves out a length.
fn overload(name: &str, class: NumberClass) -> Option<OpenClOp> {
    let by_sign = |signed, unsigned| if class == Signed { signed } else { unsigned };
    Some(match name {
        "clamp" if class == Float => OpenClOp::fclamp,
        "min" if class == Float => OpenClOp::fmin_common,
        "max" if class == Float => OpenClOp::fmax_common,
        "abs" => by_sign(OpenClOp::s_abs, OpenClOp::u_abs),
        "abs_diff" => by_sign(OpenClOp::s_abs_diff, OpenClOp::u_abs_diff),
        "add_sat" => by_sign(OpenClOp::s_add_sat, OpenClOp::u_add_sat),
        "sub_sat" => by_sign(OpenClOp::s_sub_sat, OpenClOp::u_sub_sat),
        "hadd" => by_sign(OpenClOp::s_hadd, OpenClOp::u_hadd),
        "rhadd" => by_sign(OpenClOp::s_rhadd, OpenClOp::u_rhadd),
        "clamp" => by_sign(OpenClOp::s_clamp, OpenClOp::u_clamp),
        "min" => by_sign(OpenClOp::s_min, OpenClOp::u_min),
        "max" => by_sign(OpenClOp::s_max, OpenClOp::u_max),
        "mul_hi" => by_sign(OpenClOp::s_mul_hi, OpenClOp::u_mul_hi),
        "mad_hi" => by_sign(OpenClOp::s_mad_hi, OpenClOp::u_mad_hi),
        "mad_sat" => by_sign(OpenClOp::s_mad_sat, OpenClOp::u_mad_sat),
        "mul24" => by_sign(OpenClOp::s_mul24, OpenClOp::u_mul24),
        "mad24" => by_sign(OpenClOp::s_mad24, OpenClOp::u_mad24),
        "upsample" => by_sign(OpenClOp::s_upsample, OpenClOp::u_upsample),
        _ if name.starts_with("vloada_half") => OpenClOp::vloada_halfn,
        _ if name.starts_with("vload_half") => OpenClOp::vload_halfn,
        _ if name.starts_with("vload") => OpenClOp::vloadn,
        _ if name.starts_with("vstorea_half") => OpenClOp::vstorea_halfn,
        _ if name.starts_with("vstore_half") => OpenClOp::vstore_halfn,
        _ if name.starts_with("vstore") => OpenClOp::vstoren,
        _ => return None,
    })
}

/// What `atomic_NAME` does, for the functions that take the pointer and at most one value.
fn atomic_op(name: &str, class: NumberClass) -> Option<AtomicOp> {
    Some(match (name, class) {
        ("load", _) => AtomicOp::Load,
        ("store", _) => AtomicOp::Store,
        ("xchg" | "exchange", _) => AtomicOp::Exchange,
        ("flag_test_and_set", _) => AtomicOp::FlagTestAndSet,
        ("flag_clear", _) => AtomicOp::FlagClear,
        ("inc", _) => AtomicOp::UpdateByOne(LaneOp::IAdd),
        ("dec", _) => AtomicOp::UpdateByOne(LaneOp::ISub),
        ("add", Float) => AtomicOp::Update(LaneOp::FAdd),
        ("add", _) => AtomicOp::Update(LaneOp::IAdd),
        ("sub", Float) => AtomicOp::Update(LaneOp::FSub),
        ("sub", _) => AtomicOp::Update(LaneOp::ISub),
        ("min", Float) => AtomicOp::Update(LaneOp::fmin),
        ("min", Signed) => AtomicOp::Update(LaneOp::s_min),
        ("min", Unsigned) => AtomicOp::Update(LaneOp::u_min),
        ("max", Float) => AtomicOp::Update(LaneOp::fmax),
        ("max", Signed) => AtomicOp::Update(LaneOp::s_max),
        ("max", Unsigned) => AtomicOp::Update(LaneOp::u_max),
        ("and", _) => AtomicOp::Update(LaneOp::BitwiseAnd),
        ("or", _) => AtomicOp::Update(LaneOp::BitwiseOr),
        ("xor", _) => AtomicOp::Update(LaneOp::BitwiseXor),
        _ => return None,
    })
}

/// What the name of a reduction or scan ends in.
fn reduction(name: &str, class: NumberClass) -> Option<Reduction> {
    Some(match (name, class) {
        ("add", Float) => Reduction::FAdd,
        ("add", _) => Reduction::IAdd,
        ("mul", Float) => Reduction::FMul,
        ("mul", _) => Reduction::IMul,
        ("min", Float) => Reduction::FMin,
        ("min", Signed) => Reduction::SMin,
        ("min", Unsigned) => Reduction::UMin,
        ("max", Float) => Reduction::FMax,
        ("max", Signed) => Reduction::SMax,
        ("max", Unsigned) => Reduction::UMax,
        ("and", _) => Reduction::And,
        ("or", _) => Reduction::Or,
        ("xor", _) => Reduction::Xor,
        _ => return None,
    })
}

impl<'m> Translator<'m> {
    pub(super) fn opencl_builtin(&mut self, builtin: &BuiltinName, call: Call<'_, 'm>) -> Result<(), Skip> {
        let (Call { dest, args, .. }, name, out) = (call, builtin.name, &mut self.out);
        let is_signed = builtin.is_signed(0);
        guarantees::note_guarantees(out, name, args);
        match (name.trim_start_matches("__"), args) {
            ("to_global" | "to_local" | "to_private", &[pointer]) => self.cast_from_generic(call, pointer, true),
            ("hlsl_wave_get_lane_index", []) => out.built_in(BuiltIn::SubgroupLocalInvocationId, dest),
            // Any other name that isn't mangled is the user's own, however it looks.
            _ if !builtin.is_mangled => Err(Skip::unsupported(name)),
            (_, []) if let Some(built_in) = built_in(name) => out.built_in(built_in, dest),
            (_, &[dimension]) if let Some(built_in) = built_in(name) => out.built_in_along(built_in, dest, dimension),
            ("barrier" | "work_group_barrier" | "sub_group_barrier", &[flags, ..]) => self.barrier(flags),
            ("mem_fence" | "read_mem_fence" | "write_mem_fence" | "atomic_work_item_fence", _) => Ok(()),
            // Any flags that are valid for the pointer are right.
            ("get_fence", [_]) => out.set_lanes(dest, Lane::wholly(dest.ty, 0, LaneKind::Unspecified)),
            ("async_work_group_copy" | "async_work_group_strided_copy", &[to, from, count, ref stride @ .., _]) => {
                let stride = stride.first().copied().unwrap_or_else(|| out.literal(Scalar::I32, 1u8));
                out.async_copy([to, from, count, stride], call.space(0) == Some(AddressSpace::Local), builtin.size(0)?)
            }
            _ if let Some(name) = name.strip_prefix("intel_") => self.intel_builtin(name, dest, args, is_signed),
            _ if name.starts_with("clock_read_") => out.instruction(SpirvOp::ReadClockKHR, dest, args),
            ("wait_group_events", _) => out.instruction(SpirvOp::GroupWaitEvents, dest, args),
            (_, &[value]) if let Some(target) = name.strip_prefix("convert_") => {
                self.convert(target, dest, value, is_signed)
            }
            (_, [pointer, values @ ..])
                if let Some(operation) = name.strip_prefix("atomic_").or(name.strip_prefix("atom_")) =>
            {
                let operation = operation.trim_start_matches("fetch_").trim_end_matches("_explicit");
                self.atomic(operation, dest, *pointer, values, is_signed)
            }
            _ if let Some(operation) =
                ["work_group_", "sub_group_"].iter().find_map(|group| name.strip_prefix(group)) =>
            {
                self.collective(operation.trim_start_matches("non_uniform_"), dest, args, is_signed)
            }
            _ if let Some(test) = relation(name) => {
                let holds = out.compute(test, Scalar::BOOL, args)?;
                out.map(if dest.len == 1 { LaneOp::UConvert } else { LaneOp::SConvert }, dest, &[holds])
            }
            ("any" | "all", [_]) => {
                let signs = out.compute(LaneOp::IsNegative, Scalar::BOOL, args)?;
                out.instruction(if name == "any" { SpirvOp::Any } else { SpirvOp::All }, dest, &[signs])
            }
            _ => self.library_function(builtin, dest, args),
        }
    }

    fn barrier(&mut self, flags: Reg) -> Result<(), Skip> {
        let shift = self.out.literal(flags.ty, FENCE_FLAGS_SHIFT);
        let semantics = self.out.compute(LaneOp::ShiftLeftLogical, flags.ty, &[flags, shift])?;
        self.out.barrier(semantics)
    }

    fn intel_builtin(&mut self, name: &str, dest: Reg, args: &[Reg], is_signed: bool) -> Result<(), Skip> {
        let op = match (name, args) {
            ("work_group_barrier_wait", &[flags, ..]) => return self.barrier(flags),
            ("work_group_barrier_arrive", _) => SpirvOp::ControlBarrierArriveINTEL,
            ("sub_group_shuffle", _) => SpirvOp::SubgroupShuffleINTEL,
            ("sub_group_shuffle_xor", _) => SpirvOp::SubgroupShuffleXorINTEL,
            ("sub_group_shuffle_up", _) => SpirvOp::SubgroupShuffleUpINTEL,
            ("sub_group_shuffle_down", _) => SpirvOp::SubgroupShuffleDownINTEL,
            _ if name.starts_with("convert_bfloat16") => SpirvOp::ConvertFToBF16INTEL,
            _ if name.starts_with("convert_as_bfloat16") => SpirvOp::ConvertBF16ToFINTEL,
            _ if name.starts_with("sub_group_block_read") => SpirvOp::SubgroupBlockReadINTEL,
            _ if name.starts_with("sub_group_block_write") => SpirvOp::SubgroupBlockWriteINTEL,
            _ if let Some(name) = name.strip_prefix("sub_group_") => {
                return self.collective(name, dest, args, is_signed);
            }
            _ => return Err(Skip::unsupported(name)),
        };
        self.out.instruction(op, dest, args)
    }

    fn library_function(&mut self, builtin: &BuiltinName, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let (name, class) = (builtin.name, NumberClass::of(dest, builtin.is_signed(0)));
        if name.starts_with("vstore") {
            self.take_modifiers(name);
        }
        match (name, args) {
            ("dot", _) if class == Float => self.out.dot(dest, args),
            (_, &[left, right, ref sum @ ..]) if name.starts_with("dot") => {
                self.integer_dot(builtin, dest, [left, right], sum.first().copied())
            }
            ("bitfield_insert", _) => self.out.map(LaneOp::BitFieldInsert, dest, args),
            ("bitfield_extract_signed", _) => self.out.map(LaneOp::BitFieldSExtract, dest, args),
            ("bitfield_extract_unsigned", _) => self.out.map(LaneOp::BitFieldUExtract, dest, args),
            ("bit_reverse", _) => self.out.map(LaneOp::BitReverse, dest, args),
            _ if let Some(op) = overload(name, class) => self.out.opencl_std(op, dest, args),
            _ => self.out.opencl_std(grammar::opencl_op(name)?, dest, args),
        }
    }

    /// The packed forms have their factors' signs in their names, as `dot_4x8packed_su_int` has.
    fn integer_dot(
        &mut self,
        builtin: &BuiltinName,
        dest: Reg,
        [left, right]: [Reg; 2],
        sum: Option<Reg>,
    ) -> Result<(), Skip> {
        let named_signs = builtin.name.split('_').find(|part| matches!(*part, "uu" | "ss" | "us" | "su"));
        let is_signed = |index: usize| match named_signs {
            Some(signs) => signs.as_bytes()[index] == b's',
            None => builtin.is_signed(index),
        };
        let (signed, factors) = match (is_signed(0), is_signed(1)) {
            (true, true) => (SignedFactors::Both, [left, right]),
            (false, false) => (SignedFactors::Neither, [left, right]),
            (true, false) => (SignedFactors::First, [left, right]),
            (false, true) => (SignedFactors::First, [right, left]),
        };
        self.out.integer_dot(signed, dest, factors, sum)
    }

    fn convert(&mut self, target: &str, dest: Reg, value: Reg, is_signed: bool) -> Result<(), Skip> {
        let target = self.take_modifiers(target);
        let saturates = self.out.modifiers.saturate;
        let op = match (NumberClass::of(value, is_signed), NumberClass::of(dest, !target.starts_with('u'))) {
            (Float, Float) => LaneOp::FConvert,
            (Float, Signed) => LaneOp::ConvertFToS,
            (Float, Unsigned) => LaneOp::ConvertFToU,
            (Signed, Float) => LaneOp::ConvertSToF,
            (Unsigned, Float) => LaneOp::ConvertUToF,
            (Signed, Signed) if saturates => LaneOp::SatConvertSToS,
            (Signed, Unsigned) if saturates => LaneOp::SatConvertSToU,
            (Unsigned, Signed) if saturates => LaneOp::SatConvertUToS,
            (Unsigned, Unsigned) if saturates => LaneOp::SatConvertUToU,
            (Signed, _) => LaneOp::SConvert,
            (Unsigned, _) => LaneOp::UConvert,
        };
        self.out.map(op, dest, &[value])
    }

    /// `values` may go on with orderings and a scope, which have been noted.
    fn atomic(
        &mut self,
        operation: &str,
        dest: Reg,
        pointer: Reg,
        values: &[Reg],
        is_signed: bool,
    ) -> Result<(), Skip> {
        let out = &mut self.out;
        match (operation, values) {
            ("init", &[value]) => {
                out.store(pointer, value);
                Ok(())
            }
            ("cmpxchg", &[expected, value]) => out.compare_exchange(dest, pointer, expected, value).map(drop),
            ("compare_exchange_strong" | "compare_exchange_weak", &[expectation, value, ..]) => {
                let (expected, old) = (out.register(value.ty, 1u8)?, out.register(value.ty, 1u8)?);
                out.load(expected, expectation);
                let is_equal = out.compare_exchange(old, pointer, expected, value)?;
                out.store(expectation, old);
                out.map(LaneOp::UConvert, dest, &[is_equal])
            }
            _ => match (atomic_op(operation, NumberClass::of(dest, is_signed)), values) {
                (Some(op @ (AtomicOp::Store | AtomicOp::Exchange | AtomicOp::Update(_))), &[value, ..]) => {
                    out.atomic(op, dest, pointer, &[value])
                }
                (Some(op), _) => out.atomic(op, dest, pointer, &[]),
                (None, _) => Err(Skip::unsupported(operation)),
            },
        }
    }

    fn collective(&mut self, name: &str, dest: Reg, args: &[Reg], is_signed: bool) -> Result<(), Skip> {
        let name = name.trim_start_matches("clustered_");
        let op = match name {
            _ if let Some(name) = name.strip_prefix("reduce_") => {
                return self.scan(Scan::All, name, dest, args, is_signed);
            }
            _ if let Some(name) = name.strip_prefix("scan_inclusive_") => {
                return self.scan(Scan::Inclusive, name, dest, args, is_signed);
            }
            _ if let Some(name) = name.strip_prefix("scan_exclusive_") => {
                return self.scan(Scan::Exclusive, name, dest, args, is_signed);
            }
            "ballot_bit_count" => return self.count_ballot(GroupOperation::Reduce, dest, args),
            "ballot_inclusive_scan" => return self.count_ballot(GroupOperation::InclusiveScan, dest, args),
            "ballot_exclusive_scan" => return self.count_ballot(GroupOperation::ExclusiveScan, dest, args),
            "elect" => SpirvOp::GroupNonUniformElect,
            "all" => SpirvOp::GroupNonUniformAll,
            "any" => SpirvOp::GroupNonUniformAny,
            "all_equal" => SpirvOp::GroupNonUniformAllEqual,
            "broadcast" => SpirvOp::GroupNonUniformBroadcast,
            "broadcast_first" => SpirvOp::GroupNonUniformBroadcastFirst,
            "ballot" => SpirvOp::GroupNonUniformBallot,
            "inverse_ballot" => SpirvOp::GroupNonUniformInverseBallot,
            "ballot_bit_extract" => SpirvOp::GroupNonUniformBallotBitExtract,
            "ballot_find_lsb" => SpirvOp::GroupNonUniformBallotFindLSB,
            "ballot_find_msb" => SpirvOp::GroupNonUniformBallotFindMSB,
            "shuffle" => SpirvOp::GroupNonUniformShuffle,
            "shuffle_xor" => SpirvOp::GroupNonUniformShuffleXor,
            "shuffle_up" => SpirvOp::GroupNonUniformShuffleUp,
            "shuffle_down" => SpirvOp::GroupNonUniformShuffleDown,
            "rotate" => SpirvOp::GroupNonUniformRotateKHR,
            _ => return Err(Skip::unsupported(name)),
        };
        self.group_builtin(op, dest, args)?;
        if !matches!(name, "elect" | "all" | "any" | "all_equal") {
            return Ok(());
        }
        // A vote is only said to give a non-zero value, so a sign-extended one is right too.
        let holds = self.out.compute(LaneOp::IsNonZero, Scalar::BOOL, &[dest])?;
        let all_ones = self.out.compute(LaneOp::SConvert, dest.ty, &[holds])?;
        let vote = self.out.either(dest, all_ones)?;
        self.out.copy(dest, &[vote])
    }

    /// The builtin's name has set its scope, so the operand only holds a place.
    fn group_builtin(&mut self, op: SpirvOp, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        self.group_instruction(op, Scope::Subgroup, dest, args)
    }

    fn count_ballot(&mut self, operation: GroupOperation, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let args = [&[self.out.literal(Scalar::I32, operation as u32)], args].concat();
        self.group_builtin(SpirvOp::GroupNonUniformBallotBitCount, dest, &args)
    }

    fn scan(&mut self, scan: Scan, name: &str, dest: Reg, args: &[Reg], is_signed: bool) -> Result<(), Skip> {
        let &[value, ref cluster @ ..] = args else {
            return Err(Skip::unsupported(name));
        };
        let (name, value) = match name.strip_prefix("logical_") {
            Some(name) => (name, self.out.compute(LaneOp::IsNonZero, Scalar::BOOL, &[value])?),
            None => (name, value),
        };
        let reduction = reduction(name, NumberClass::of(value, is_signed)).ok_or_else(|| Skip::unsupported(name))?;
        self.out.combine(reduction, scan, dest, value, cluster.first().copied())
    }
}
