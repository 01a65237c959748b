//! OpenCL C's builtin functions.

use super::Translator;
use super::calls::Call;
use super::mangling::Signature;
use crate::Skip;
use crate::program::{Reg, Scan, Space};
use crate::value::Scalar;

/// SPIR-V's scope for a work-group. Every scope is that here.
const WORKGROUP: u8 = 2;

/// The built-in variable behind `get_NAME`.
fn built_in(name: &str) -> Option<&'static str> {
    Some(match name.strip_prefix("get_")? {
        "global_id" => "GlobalInvocationId",
        "local_id" => "LocalInvocationId",
        "group_id" => "WorkgroupId",
        "global_size" => "GlobalSize",
        "local_size" | "enqueued_local_size" => "WorkgroupSize",
        "num_groups" => "NumWorkgroups",
        "global_offset" => "GlobalOffset",
        "work_dim" => "WorkDim",
        "global_linear_id" => "GlobalLinearId",
        "local_linear_id" | "sub_group_local_id" => "LocalInvocationIndex",
        "sub_group_size" | "max_sub_group_size" => "SubgroupSize",
        "num_sub_groups" | "enqueued_num_sub_groups" => "NumSubgroups",
        "sub_group_id" => "SubgroupId",
        "sub_group_eq_mask" => "SubgroupEqMask",
        "sub_group_ge_mask" => "SubgroupGeMask",
        "sub_group_gt_mask" => "SubgroupGtMask",
        "sub_group_le_mask" => "SubgroupLeMask",
        "sub_group_lt_mask" => "SubgroupLtMask",
        _ => return None,
    })
}

fn relation(name: &str) -> Option<&'static str> {
    Some(match name {
        "isequal" => "FOrdEqual",
        "isnotequal" => "FUnordNotEqual",
        "isgreater" => "FOrdGreaterThan",
        "isgreaterequal" => "FOrdGreaterThanEqual",
        "isless" => "FOrdLessThan",
        "islessequal" => "FOrdLessThanEqual",
        "islessgreater" => "FOrdNotEqual",
        "isordered" => "Ordered",
        "isunordered" => "Unordered",
        "isfinite" => "IsFinite",
        "isinf" => "IsInf",
        "isnan" => "IsNan",
        "isnormal" => "IsNormal",
        "signbit" => "SignBitSet",
        _ => return None,
    })
}

/// How SPIR-V spells a value's class in the name of an instruction.
fn class(value: Reg, is_signed: bool) -> char {
    match value.ty {
        Scalar::Float(_) => 'F',
        Scalar::Int(_) if is_signed => 'S',
        Scalar::Int(_) => 'U',
    }
}

impl<'m> Translator<'m> {
    pub(super) fn opencl_builtin(&mut self, signature: &Signature, call: Call<'_, 'm>) -> Result<(), Skip> {
        let (Call { dest, args, .. }, name, out) = (call, signature.name, &mut self.out);
        let is_signed = signature.is_signed(0);
        match (name.trim_start_matches("__"), args) {
            ("to_global" | "to_local" | "to_private", &[pointer]) => self.narrow(call, pointer, true),
            ("hlsl_wave_get_lane_index", []) => out.built_in("SubgroupLocalInvocationId", dest),
            // Any other name that isn't mangled is the user's own, however it looks.
            _ if !signature.is_mangled => Err(Skip::unsupported(name)),
            (_, []) if let Some(name) = built_in(name) => out.built_in(name, dest),
            (_, &[dimension]) if let Some(name) = built_in(name) => out.built_in_along(name, dest, dimension),
            ("barrier" | "work_group_barrier" | "sub_group_barrier", &[flags, ..]) => self.barrier(flags),
            ("mem_fence" | "read_mem_fence" | "write_mem_fence" | "atomic_work_item_fence", _) => Ok(()),
            ("async_work_group_copy" | "async_work_group_strided_copy", &[to, from, count, ref stride @ .., _]) => {
                let stride = stride.first().copied().unwrap_or_else(|| out.literal(Scalar::I32, 1u8));
                out.async_copy([to, from, count, stride], call.space(0) == Some(Space::Local), signature.size(0)?)
            }
            _ if let Some(name) = name.strip_prefix("intel_") => self.intel_builtin(name, dest, args),
            _ if name.starts_with("clock_read_") => out.instruction("ReadClockKHR", dest, args),
            ("wait_group_events", _) => out.instruction("GroupWaitEvents", dest, args),
            (_, &[value]) if let Some(target) = name.strip_prefix("convert_") => {
                self.convert(target, dest, value, is_signed)
            }
            (_, [pointer, values @ ..])
                if let Some(operation) = name.strip_prefix("atomic_").or(name.strip_prefix("atom_")) =>
            {
                self.atomic(
                    operation.trim_start_matches("fetch_").trim_end_matches("_explicit"),
                    dest,
                    *pointer,
                    values,
                    is_signed,
                )
            }
            _ if let Some(operation) =
                ["work_group_", "sub_group_"].iter().find_map(|group| name.strip_prefix(group)) =>
            {
                self.collective(operation.trim_start_matches("non_uniform_"), dest, args, is_signed)
            }
            _ if let Some(test) = relation(name) => {
                let holds = out.compute(test, Scalar::BOOL, args)?;
                out.map(if dest.len == 1 { "UConvert" } else { "SConvert" }, dest, &[holds])
            }
            ("any" | "all", [_]) => {
                let signs = out.compute("negative", Scalar::BOOL, args)?;
                out.instruction(if name == "any" { "Any" } else { "All" }, dest, &[signs])
            }
            _ => self.library_function(signature, dest, args),
        }
    }

    /// OpenCL's fence flags are SPIR-V's memory semantics, eight bits lower.
    fn barrier(&mut self, flags: Reg) -> Result<(), Skip> {
        let shift = self.out.literal(flags.ty, 8u8);
        let semantics = self.out.compute("ShiftLeftLogical", flags.ty, &[flags, shift])?;
        self.out.barrier(semantics)
    }

    fn intel_builtin(&mut self, name: &str, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let instruction = match (name, args) {
            ("work_group_barrier_wait", &[flags, ..]) => return self.barrier(flags),
            ("work_group_barrier_arrive", _) => "ControlBarrierArrive",
            _ if name.starts_with("convert_bfloat16") => "ConvertFToBF16",
            _ if name.starts_with("convert_as_bfloat16") => "ConvertBF16ToF",
            _ if name.starts_with("sub_group_block_read") => "SubgroupBlockRead",
            _ if name.starts_with("sub_group_block_write") => "SubgroupBlockWrite",
            _ => &camel_case(&name.replace("sub_group", "subgroup")),
        };
        self.out.instruction(&format!("{instruction}INTEL"), dest, args)
    }

    fn library_function(&mut self, signature: &Signature, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let (name, is_float) = (signature.name, dest.ty.format().is_some());
        let name = match (name, args) {
            ("dot", _) if is_float => return self.out.instruction("Dot", dest, args),
            (_, &[left, right, ref sum @ ..]) if name.starts_with("dot") => {
                let by_name =
                    name.split('_').find(|part| matches!(*part, "uu" | "ss" | "us" | "su")).map(str::as_bytes);
                let signs =
                    [0, 1].map(|index| by_name.map_or(signature.is_signed(index), |signs| signs[index] == b's'));
                let (instruction, operands) = match signs {
                    [true, true] => ("SDot", [left, right]),
                    [false, false] => ("UDot", [left, right]),
                    [true, false] => ("SUDot", [left, right]),
                    [false, true] => ("SUDot", [right, left]),
                };
                return self.out.integer_dot(instruction, dest, operands, sum.first().copied());
            }
            ("bitfield_insert", _) => "BitFieldInsert",
            ("bitfield_extract_signed", _) => "BitFieldSExtract",
            ("bitfield_extract_unsigned", _) => "BitFieldUExtract",
            ("bit_reverse", _) => "BitReverse",
            ("clamp", _) if is_float => "fclamp",
            ("min", _) if is_float => "fmin_common",
            ("max", _) if is_float => "fmax_common",
            (
                "abs" | "abs_diff" | "add_sat" | "sub_sat" | "hadd" | "rhadd" | "clamp" | "min" | "max" | "mul_hi"
                | "mad_hi" | "mad_sat" | "mul24" | "mad24" | "upsample",
                _,
            ) => &format!("{}_{name}", if signature.is_signed(0) { 's' } else { 'u' }),
            _ if name.starts_with("vstore") => {
                self.take_modifiers(name);
                name
            }
            _ if name.starts_with("vload") || is_in_opencl_std(name) => name,
            _ => return Err(Skip::unsupported(name)),
        };
        self.out.opencl_std(name, dest, args)
    }

    fn convert(&mut self, target: &str, dest: Reg, value: Reg, is_signed: bool) -> Result<(), Skip> {
        let target = self.take_modifiers(target);
        let (from, to) = (class(value, is_signed), class(dest, !target.starts_with('u')));
        let name = match (from, to) {
            ('F', 'F') => "FConvert".into(),
            ('F', _) | (_, 'F') => format!("Convert{from}To{to}"),
            _ if self.out.modifiers.saturate => format!("SatConvert{from}To{to}"),
            _ => format!("{from}Convert"),
        };
        self.out.map(&name, dest, &[value])
    }

    /// `values` may go on with orderings and a scope, which change nothing here.
    fn atomic(
        &mut self,
        operation: &str,
        dest: Reg,
        pointer: Reg,
        values: &[Reg],
        is_signed: bool,
    ) -> Result<(), Skip> {
        let out = &mut self.out;
        let (instruction, values) = match (operation, class(dest, is_signed), values) {
            ("init", _, &[value]) => {
                out.store(pointer, value);
                return Ok(());
            }
            ("cmpxchg", _, &[expected, value]) => {
                return out.compare_exchange(dest, pointer, expected, value).map(drop);
            }
            ("compare_exchange_strong" | "compare_exchange_weak", _, &[expectation, value, ..]) => {
                let (expected, old) = (out.register(value.ty, 1u8)?, out.register(value.ty, 1u8)?);
                out.load(expected, expectation);
                let is_equal = out.compare_exchange(old, pointer, expected, value)?;
                out.store(expectation, old);
                return out.map("UConvert", dest, &[is_equal]);
            }
            ("sub", 'F', &[value, ..]) => {
                return out.read_modify_write("FSub", dest, pointer, value);
            }
            ("load", ..) => ("Load", &[][..]),
            ("inc", ..) => ("IIncrement", &[][..]),
            ("dec", ..) => ("IDecrement", &[][..]),
            ("flag_test_and_set", ..) => ("FlagTestAndSet", &[][..]),
            ("flag_clear", ..) => ("FlagClear", &[][..]),
            (operation, class, [_, ..]) => {
                let instruction = match (operation, class) {
                    ("store", _) => "Store",
                    ("xchg" | "exchange", _) => "Exchange",
                    ("add", 'F') => "FAddEXT",
                    ("min", 'F') => "FMinEXT",
                    ("max", 'F') => "FMaxEXT",
                    ("add", _) => "IAdd",
                    ("sub", _) => "ISub",
                    ("min", 'S') => "SMin",
                    ("max", 'S') => "SMax",
                    ("min", _) => "UMin",
                    ("max", _) => "UMax",
                    ("and", _) => "And",
                    ("or", _) => "Or",
                    ("xor", _) => "Xor",
                    _ => return Err(Skip::unsupported(operation)),
                };
                (instruction, &values[..1])
            }
            _ => return Err(Skip::unsupported(operation)),
        };
        out.instruction(&format!("Atomic{instruction}"), dest, &[&[pointer, Reg::NONE, Reg::NONE], values].concat())
    }

    fn collective(&mut self, name: &str, dest: Reg, args: &[Reg], is_signed: bool) -> Result<(), Skip> {
        let scans =
            [("reduce_", Scan::All), ("scan_inclusive_", Scan::Inclusive), ("scan_exclusive_", Scan::Exclusive)];
        let unclustered = name.trim_start_matches("clustered_");
        let scan = scans.iter().find_map(|&(prefix, scan)| Some((unclustered.strip_prefix(prefix)?, scan)));
        if let (Some((operation, scan)), &[mut value, ref cluster @ ..]) = (scan, args) {
            let class = class(value, is_signed);
            let prefix = match operation {
                "add" | "mul" if class != 'F' => "I".into(),
                "add" | "mul" | "min" | "max" => class.to_string(),
                "and" | "or" | "xor" => "Bitwise".into(),
                _ => String::new(),
            };
            if prefix.is_empty() {
                value = self.out.compute("nonzero", Scalar::BOOL, &[value])?;
            }
            return self.out.combine(&(prefix + &camel_case(operation)), scan, dest, value, cluster.first().copied());
        }
        let (instruction, scan) = match unclustered {
            "ballot_bit_count" => ("BallotBitCount".into(), Some(0u8)),
            "ballot_inclusive_scan" => ("BallotBitCount".into(), Some(1)),
            "ballot_exclusive_scan" => ("BallotBitCount".into(), Some(2)),
            "ballot_find_lsb" => ("BallotFindLSB".into(), None),
            "ballot_find_msb" => ("BallotFindMSB".into(), None),
            name => (camel_case(name), None),
        };
        let leading =
            [Some(WORKGROUP), scan].into_iter().flatten().map(|literal| self.out.literal(Scalar::I32, literal));
        let args: Vec<Reg> = leading.chain(args.iter().copied()).collect();
        self.out.instruction(&format!("Group{instruction}"), dest, &args)
    }
}

fn camel_case(name: &str) -> String {
    let capitalised = |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
    name.split('_').filter_map(capitalised).collect()
}

fn is_in_opencl_std(name: &str) -> bool {
    rspirv::grammar::OPENCL_STD_100_INSTRUCTION_TABLE.iter().any(|instruction| instruction.opname == name)
}
