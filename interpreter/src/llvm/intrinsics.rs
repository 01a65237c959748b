//! LLVM's target-independent intrinsics.

use super::calls::Call;
use super::instructions::{FLOAT_PREDICATES, SIMPLE};
use super::{KINDS, Translator};
use crate::Skip;
use crate::functions::licence;
use crate::program::{Access, Op, Reg};
use crate::value::{Kind, Lane, Rounding, Scalar};

/// The function of an intrinsic that applies one to each lane.
fn lane_function(name: &str) -> Option<&str> {
    Some(match name {
        "smin" => "s_min",
        "smax" => "s_max",
        "umin" => "u_min",
        "umax" => "u_max",
        "add" => "IAdd",
        "mul" => "IMul",
        "and" => "BitwiseAnd",
        "or" => "BitwiseOr",
        "xor" => "BitwiseXor",
        "fadd" => "FAdd",
        "fmul" => "FMul",
        "ctpop" => "popcount",
        "bitreverse" => "BitReverse",
        "sadd.sat" => "s_add_sat",
        "uadd.sat" => "u_add_sat",
        "ssub.sat" => "s_sub_sat",
        "usub.sat" => "u_sub_sat",
        "minnum" | "fmin" => "fmin",
        "maxnum" | "fmax" => "fmax",
        "fminimum" => "minimum",
        "fmaximum" => "maximum",
        "roundeven" | "nearbyint" => "rint",
        "fmuladd" => "mad",
        "bswap" | "fshl" | "fshr" | "scmp" | "ucmp" | "clmul" | "sshl.sat" | "ushl.sat" | "smul.fix" | "umul.fix"
        | "smul.fix.sat" | "umul.fix.sat" | "sdiv.fix" | "udiv.fix" | "sdiv.fix.sat" | "udiv.fix.sat" | "fabs"
        | "copysign" | "floor" | "ceil" | "trunc" | "rint" | "round" | "fma" | "minimum" | "maximum" | "minimumnum"
        | "maximumnum" | "canonicalize" | "is.fpclass" | "ldexp" | "sqrt" | "sin" | "cos" | "tan" | "asin" | "acos"
        | "atan" | "atan2" | "sinh" | "cosh" | "tanh" | "exp" | "exp2" | "exp10" | "log" | "log2" | "log10" | "pow"
        | "powi" => name,
        _ => return None,
    })
}

impl<'m> Translator<'m> {
    pub(super) fn intrinsic(&mut self, name: &str, call: Call<'_, 'm>) -> Result<(), Skip> {
        self.out.modifiers.licence |= licence::ANY_LIBRARY;
        match name.trim_start_matches("experimental.").split_once('.').unwrap_or((name, "")) {
            ("spv", name) => self.spirv_intrinsic(name, call),
            ("constrained", name) => self.constrained(name, call),
            ("vector" | "matrix" | "stepvector", _) => self.vector_intrinsic(name.trim_start_matches("vector."), call),
            ("masked", name) => self.masked(name, call),
            ("memcpy" | "memmove" | "memset" | "lifetime" | "stacksave" | "stackrestore", _) => {
                self.memory_intrinsic(name, call)
            }
            (
                "dbg" | "convergence" | "noalias" | "invariant" | "var" | "fake" | "codeview" | "donothing"
                | "sideeffect" | "prefetch" | "pseudoprobe",
                _,
            ) => Ok(()),
            ("expect" | "annotation" | "ptr" | "ssa" | "launder" | "strip" | "arithmetic" | "threadlocal", _) => {
                self.out.copy(call.dest, &call.args[..1])
            }
            _ => self.numeric_intrinsic(name, call),
        }
    }

    fn numeric_intrinsic(&mut self, name: &str, call: Call<'_, 'm>) -> Result<(), Skip> {
        let Call { instruction, dest, args } = call;
        match (name, args) {
            ("abs", &[value, is_poison]) => self.with_poison_flag("s_abs", "nsw SNegate", dest, [value, is_poison]),
            ("ctlz", &[value, is_poison]) => self.with_poison_flag("clz", "nonzero", dest, [value, is_poison]),
            ("cttz", &[value, is_poison]) => self.with_poison_flag("ctz", "nonzero", dest, [value, is_poison]),
            ("fptosi.sat" | "fptoui.sat", _) => {
                self.out.modifiers.saturate = true;
                self.out.map(if name == "fptosi.sat" { "ConvertFToS" } else { "ConvertFToU" }, dest, args)
            }
            ("lround" | "llround" | "lrint" | "llrint", &[value]) => {
                let rounded = self.out.compute(name.trim_start_matches('l'), value.ty, args)?;
                self.out.map("ConvertFToS", dest, &[rounded])
            }
            ("fptrunc.round", _) => {
                let modes = ["round.tonearest", "round.towardzero", "round.upward", "round.downward"];
                let mode = modes.iter().position(|&mode| call.strings().any(|given| given == mode));
                self.out.modifiers.rounding = Rounding::from_spirv(mode.ok_or_else(|| Skip::unsupported(name))? as u32);
                self.out.map("FConvert", dest, args)
            }
            ("frexp" | "modf" | "sincos" | "sincospi", _) => {
                let functions = match name {
                    "frexp" => ["frexp", "frexp exponent"],
                    "modf" => ["modf", "trunc"],
                    "sincos" => ["sin", "cos"],
                    _ => ["sinpi", "cospi"],
                };
                let members = self.members(instruction)?;
                self.out.pair(functions, members, args)
            }
            (_, [_, _]) if name.ends_with(".with.overflow") => {
                let operation = match &name[1..4] {
                    "add" => "IAdd",
                    "sub" => "ISub",
                    _ => "IMul",
                };
                let members = self.members(instruction)?;
                self.out.with_overflow(operation, if name.starts_with('s') { "nsw" } else { "nuw" }, members, args)
            }
            ("assume", _) => self.out.instruction("AssumeTrueKHR", dest, args),
            ("ptrmask", &[pointer, mask]) => {
                // Subtracting the cleared bits keeps track of the object.
                let cleared = self.out.compute("Not", mask.ty, &[mask])?;
                let excess = self.out.compute("BitwiseAnd", mask.ty, &[pointer, cleared])?;
                self.out.map("ISub", dest, &[pointer, excess])
            }
            ("is.constant", &[value]) if value.len == 1 && self.out.known(value).is_some() => {
                self.out.yields(dest, Lane::exact(1))
            }
            ("is.constant" | "objectsize" | "readcyclecounter" | "readsteadycounter", _) => {
                self.out.yields(dest, Lane::wholly(dest.ty, 0, Kind::Unspecified))
            }
            _ => self.out.map(lane_function(name).ok_or_else(|| Skip::unsupported(name))?, dest, args),
        }
    }

    fn with_poison_flag(
        &mut self,
        function: &str,
        promise: &str,
        dest: Reg,
        [value, flag]: [Reg; 2],
    ) -> Result<(), Skip> {
        self.out.map(function, dest, &[value])?;
        if self.out.immediate(flag)? == 0 { Ok(()) } else { self.out.guard(promise, dest, &[value]) }
    }

    fn constrained(&mut self, name: &str, call: Call<'_, 'm>) -> Result<(), Skip> {
        let predicate = FLOAT_PREDICATES.iter().find(|(predicate, _)| call.strings().any(|given| given == *predicate));
        let instruction = SIMPLE.iter().find(|row| row.1 == name && name != "trunc");
        match predicate.map(|row| row.1).or(instruction.map(|row| row.2)) {
            Some(function) => self.out.map(function, call.dest, call.args)?,
            None => self.numeric_intrinsic(name, call)?,
        }
        // A rounding mode here only asserts what the environment's is, and nothing sets that.
        let is_directed =
            |mode: &str| mode.starts_with("round.") && !matches!(mode, "round.tonearest" | "round.dynamic");
        if call.strings().any(is_directed) {
            self.out.yields(call.dest, Lane::void(call.dest.ty, Kind::Unknown))
        } else {
            Ok(())
        }
    }

    fn vector_intrinsic(&mut self, name: &str, Call { dest, args, .. }: Call<'_, 'm>) -> Result<(), Skip> {
        let out = &mut self.out;
        let all: Vec<Reg> = args.iter().flat_map(|arg| arg.lanes()).collect();
        if let Some(function) = name.strip_prefix("reduce.").and_then(lane_function) {
            return out.reduce(function, dest, all);
        }
        // Reads the lanes of the first operands as columns of this height, and writes them by rows.
        let transposed = |height: u32| {
            let width = dest.len / height.max(1);
            (0..dest.len).map(|lane| all[(lane % width * height + lane / width) as usize]).collect::<Vec<_>>()
        };
        let parts = match (name.trim_end_matches(char::is_numeric), args) {
            ("reverse", _) => all.iter().rev().copied().collect(),
            ("interleave", [first, ..]) => transposed(first.len),
            ("deinterleave", _) => transposed(name["deinterleave".len()..].parse().unwrap_or(1)),
            ("matrix.transpose", &[_, rows, _]) => transposed(out.immediate(rows)?),
            ("stepvector", _) => vec![out.lane_numbers(dest.ty, dest.len)?],
            ("extract", &[vector, start]) => {
                vec![vector.split(out.immediate(start)?).1.split(dest.len).0]
            }
            ("insert", &[vector, part, start]) => {
                let hole = vector.split(out.immediate(start)?).1.split(part.len).0;
                return out.replace(dest, vector, hole, part);
            }
            ("splice", &[left, right, start]) => {
                let start = (out.immediate(start)? as i32).rem_euclid(left.len as i32) as u32;
                vec![left.split(start).1, right.split(start).0]
            }
            ("matrix.multiply", &[left, right, rows, inner, _]) => {
                let (rows, inner) = (out.immediate(rows)?, out.immediate(inner)?);
                return (0..dest.len).try_for_each(|lane| {
                    let row: Vec<Reg> = (0..inner).map(|at| left.lane(at * rows + lane % rows)).collect();
                    let column = right.split(lane / rows * inner).1.split(inner).0;
                    let row = out.concatenate(dest.ty, &row)?;
                    out.dot(dest.lane(lane), &[row, column])
                });
            }
            _ => return Err(Skip::unsupported(name)),
        };
        out.copy(dest, &parts)
    }

    /// Some versions of LLVM have an alignment among the operands, before the mask.
    fn masked(&mut self, name: &str, Call { dest, args, .. }: Call<'_, 'm>) -> Result<(), Skip> {
        let (value, pointers, mask, loads) = match (name, args) {
            ("load" | "gather", &[pointers, .., mask, otherwise]) => {
                self.out.copy(dest, &[otherwise])?;
                (dest, pointers, mask, true)
            }
            ("store" | "scatter", &[value, pointers, .., mask]) => (value, pointers, mask, false),
            _ => return Err(Skip::unsupported(name)),
        };
        let access = Access { align: 1, ..Access::dense(value.lane(0)) };
        if u64::from(value.ty.width()) != access.size * 8 {
            return Err(Skip::unsupported(name));
        }
        let numbers = self.out.lane_numbers(Scalar::I32, value.len)?;
        let pointers = if pointers.len == 1 { self.out.offset(pointers, numbers, access.size)? } else { pointers };
        for ((lane, pointer), is_on) in value.lanes().zip(pointers.lanes()).zip(mask.lanes()) {
            if loads {
                self.out.emit(Op::Load(access.clone()), lane, &[pointer, is_on]);
            } else {
                self.out.emit(Op::Store(access.clone()), Reg::NONE, &[pointer, lane, is_on]);
            }
        }
        Ok(())
    }

    fn memory_intrinsic(&mut self, name: &str, Call { instruction, dest, args }: Call<'_, 'm>) -> Result<(), Skip> {
        let aligns = [1, 2].map(|index| instruction.attribute(index, KINDS.align).map_or(1, |align| align.number()));
        let (op, args) = match name.trim_end_matches(".inline") {
            "memcpy" | "memmove" => (Op::CopyMemory { may_overlap: name == "memmove", aligns }, args),
            "memset" => (Op::Fill { align: aligns[0] }, args),
            "lifetime.start" | "lifetime.end" => {
                (Op::Lifetime { start: name == "lifetime.start" }, &args[args.len() - 1..])
            }
            "stacksave" => (Op::SaveStack, args),
            "stackrestore" => (Op::RestoreStack, args),
            _ => return Err(Skip::unsupported(name)),
        };
        self.out.emitted(op, dest, args)
    }
}
