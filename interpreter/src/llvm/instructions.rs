//! LLVM's instructions.

use smallvec::SmallVec;

use super::raw::{Opcode, RETURN_VALUE, TypeKind, Value};
use super::{Translator, malformed, space_of};
use crate::Skip;
use crate::program::{Access, Op, Reg, Shape, Space, Stride};
use crate::value::{Cause, Kind, Lane, Scalar};

/// The instructions that are one named operation on their operands, as LLVM and SPIR-V call them.
pub(super) const SIMPLE: &[(Opcode, &str, &str)] = &[
    (Opcode::LLVMAdd, "add", "IAdd"),
    (Opcode::LLVMSub, "sub", "ISub"),
    (Opcode::LLVMMul, "mul", "IMul"),
    (Opcode::LLVMUDiv, "udiv", "UDiv"),
    (Opcode::LLVMSDiv, "sdiv", "SDiv"),
    (Opcode::LLVMURem, "urem", "UMod"),
    (Opcode::LLVMSRem, "srem", "SRem"),
    (Opcode::LLVMShl, "shl", "ShiftLeftLogical"),
    (Opcode::LLVMLShr, "lshr", "ShiftRightLogical"),
    (Opcode::LLVMAShr, "ashr", "ShiftRightArithmetic"),
    (Opcode::LLVMAnd, "and", "BitwiseAnd"),
    (Opcode::LLVMOr, "or", "BitwiseOr"),
    (Opcode::LLVMXor, "xor", "BitwiseXor"),
    (Opcode::LLVMFNeg, "fneg", "FNegate"),
    (Opcode::LLVMFAdd, "fadd", "FAdd"),
    (Opcode::LLVMFSub, "fsub", "FSub"),
    (Opcode::LLVMFMul, "fmul", "FMul"),
    (Opcode::LLVMFDiv, "fdiv", "FDiv"),
    (Opcode::LLVMFRem, "frem", "fmod"),
    (Opcode::LLVMTrunc, "trunc", "UConvert"),
    (Opcode::LLVMZExt, "zext", "UConvert"),
    (Opcode::LLVMSExt, "sext", "SConvert"),
    (Opcode::LLVMFPToUI, "fptoui", "ConvertFToU"),
    (Opcode::LLVMFPToSI, "fptosi", "ConvertFToS"),
    (Opcode::LLVMUIToFP, "uitofp", "ConvertUToF"),
    (Opcode::LLVMSIToFP, "sitofp", "ConvertSToF"),
    (Opcode::LLVMFPTrunc, "fptrunc", "FConvert"),
    (Opcode::LLVMFPExt, "fpext", "FConvert"),
    (Opcode::LLVMPtrToInt, "ptrtoint", "UConvert"),
    #[cfg(not(feature = "llvm21"))]
    (Opcode::LLVMPtrToAddr, "ptrtoaddr", "UConvert"),
    (Opcode::LLVMIntToPtr, "inttoptr", "UConvert"),
    (Opcode::LLVMBitCast, "bitcast", "Bitcast"),
    (Opcode::LLVMSelect, "select", "Select"),
    (Opcode::LLVMFreeze, "freeze", "FreezeKHR"),
    (Opcode::LLVMExtractElement, "extractelement", "VectorExtractDynamic"),
    (Opcode::LLVMInsertElement, "insertelement", "VectorInsertDynamic"),
];

const INTEGER_PREDICATES: [&str; 10] = [
    "IEqual",
    "INotEqual",
    "UGreaterThan",
    "UGreaterThanEqual",
    "ULessThan",
    "ULessThanEqual",
    "SGreaterThan",
    "SGreaterThanEqual",
    "SLessThan",
    "SLessThanEqual",
];

/// In LLVM's order.
pub(super) const FLOAT_PREDICATES: [(&str, &str); 16] = [
    ("false", "false"),
    ("oeq", "FOrdEqual"),
    ("ogt", "FOrdGreaterThan"),
    ("oge", "FOrdGreaterThanEqual"),
    ("olt", "FOrdLessThan"),
    ("ole", "FOrdLessThanEqual"),
    ("one", "FOrdNotEqual"),
    ("ord", "Ordered"),
    ("uno", "Unordered"),
    ("ueq", "FUnordEqual"),
    ("ugt", "FUnordGreaterThan"),
    ("uge", "FUnordGreaterThanEqual"),
    ("ult", "FUnordLessThan"),
    ("ule", "FUnordLessThanEqual"),
    ("une", "FUnordNotEqual"),
    ("true", "true"),
];

/// The function of each `atomicrmw`, in the order of LLVM's C API.
const ATOMIC_FUNCTIONS: &str = "second IAdd ISub BitwiseAnd nand BitwiseOr BitwiseXor s_max s_min u_max u_min FAdd FSub \
    fmax fmin uinc_wrap udec_wrap usub_cond u_sub_sat maximum minimum maximumnum minimumnum";

impl<'m> Translator<'m> {
    pub(super) fn instruction(&mut self, block: Value<'m>, instruction: Value<'m>) -> Result<(), Skip> {
        let (opcode, dest) = (instruction.opcode().ok_or_else(malformed)?, self.value(instruction)?);
        match opcode {
            _ if instruction.is_branch() => self.branch(block, instruction)?,
            Opcode::LLVMRet => {
                self.out.origin = "ret";
                let value = instruction.operand(0).map_or(Ok(Reg::NONE), |value| self.value(value))?;
                self.out.emit(Op::Return, Reg::NONE, &[value]);
            }
            Opcode::LLVMUnreachable => {
                self.out.origin = "unreachable";
                self.out.forbid("unreachable code");
            }
            Opcode::LLVMPHI => self.out.phi(dest)?,
            Opcode::LLVMCall => {
                self.out.origin = "call";
                self.call(instruction, dest)?;
                self.hold_to_attributes(dest, instruction, RETURN_VALUE)?;
                self.hold_to_metadata(instruction, dest)?;
            }
            Opcode::LLVMAlloca => {
                self.out.origin = "alloca";
                let (ty, count) =
                    (self.ty(instruction.allocated_type().ok_or_else(malformed)?)?, self.operand(instruction, 0)?);
                self.out.emit(Op::Allocate { size: ty.size, align: instruction.alignment() }, dest, &[count]);
            }
            Opcode::LLVMLoad => {
                self.out.origin = "load";
                let (access, pointer) = (self.access(instruction, instruction)?, self.operand(instruction, 0)?);
                self.out.emit(Op::Load(access), dest, &[pointer]);
                self.hold_to_metadata(instruction, dest)?;
            }
            Opcode::LLVMStore => {
                self.out.origin = "store";
                let args = [self.operand(instruction, 1)?, self.operand(instruction, 0)?];
                let access = self.access(instruction, instruction.operand(0).ok_or_else(malformed)?)?;
                self.out.emit(Op::Store(access), Reg::NONE, &args);
            }
            Opcode::LLVMFence => {}
            _ => self.operation(instruction, dest)?,
        }
        // These only pass a value on, so nothing has applied their fast-math flags yet.
        if matches!(opcode, Opcode::LLVMPHI | Opcode::LLVMSelect | Opcode::LLVMCall) && instruction.fast_math() != 0 {
            self.out.map("identity", dest, &[dest])?;
        }
        Ok(())
    }

    /// An instruction or constant expression whose operands are all plain values.
    pub(super) fn operation(&mut self, value: Value<'m>, dest: Reg) -> Result<(), Skip> {
        let opcode = value.opcode().ok_or_else(malformed)?;
        let args = value.operands().map(|operand| self.value(operand)).collect::<Result<SmallVec<[Reg; 4]>, _>>()?;
        let (origin, name) = match (opcode, &args[..]) {
            (Opcode::LLVMICmp, &[_, right]) => {
                self.out.program.landmarks.extend(self.out.known(right));
                ("icmp", INTEGER_PREDICATES[value.integer_predicate()])
            }
            (Opcode::LLVMFCmp, _) => ("fcmp", FLOAT_PREDICATES[value.float_predicate()].1),
            _ => match SIMPLE.iter().find(|row| row.0 == opcode) {
                Some(&(_, origin, name)) => (origin, name),
                None => return self.structured_operation(opcode, value, dest, &args),
            },
        };
        self.out.origin = origin;
        self.out.instruction(name, dest, &args)?;
        value.promises().into_iter().flatten().try_for_each(|promise| match (promise, opcode) {
            ("nuw", Opcode::LLVMTrunc) => self.out.guard("IEqual", dest, &[dest, args[0]]),
            ("nsw", Opcode::LLVMTrunc) => self.out.guard("same signed value", dest, &[dest, args[0]]),
            ("nuw" | "nsw" | "exact", _) => self.out.guard(&format!("{promise} {name}"), dest, &args),
            _ => self.out.guard(promise, dest, &args),
        })
    }

    fn structured_operation(&mut self, opcode: Opcode, value: Value<'m>, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let first_type = value.operand(0).ok_or_else(|| Skip::unsupported(format!("{opcode:?}")))?.ty();
        match (opcode, args) {
            (Opcode::LLVMGetElementPtr, &[base, ref indices @ ..]) => self.element_pointer(value, dest, base, indices),
            (Opcode::LLVMAddrSpaceCast, _) => {
                self.out.origin = "addrspacecast";
                match space_of(value.ty()).ok_or_else(malformed)? {
                    space @ (Space::Private | Space::Global | Space::Local) => {
                        self.out.emitted(Op::Narrow { space, or_null: false }, dest, args)
                    }
                    Space::Constant | Space::Generic => self.out.copy(dest, args),
                }
            }
            (Opcode::LLVMExtractValue, &[whole]) => {
                let member = whole.member(&*self.ty(first_type)?, value.indices())?;
                self.out.copy(dest, &[member])
            }
            (Opcode::LLVMInsertValue, &[whole, part]) => {
                let hole = whole.member(&*self.ty(first_type)?, value.indices())?;
                self.out.replace(dest, whole, hole, part)
            }
            (Opcode::LLVMShuffleVector, &[left, right]) => {
                let poison = self.out.constant(dest.ty, Lane::void(dest.ty, Kind::Poison(Cause::CONSTANT)));
                self.out.shuffle(dest, [left, right], value.shuffle_mask(), poison)
            }
            (Opcode::LLVMAtomicRMW, &[pointer, operand]) => {
                self.out.origin = "atomicrmw";
                let function = ATOMIC_FUNCTIONS.split(' ').nth(value.atomic_operation()).ok_or_else(malformed)?;
                self.out.read_modify_write(function, dest, pointer, operand)
            }
            (Opcode::LLVMAtomicCmpXchg, &[pointer, expected, new]) => {
                self.out.origin = "cmpxchg";
                let [old, success] = self.members(value)?;
                let is_equal = self.out.compare_exchange(old, pointer, expected, new)?;
                self.out.copy(success, &[is_equal])
            }
            _ => Err(Skip::unsupported(format!("{opcode:?}"))),
        }
    }

    /// One offset for each index, as `inbounds` must hold after each.
    fn element_pointer(&mut self, value: Value<'m>, dest: Reg, base: Reg, indices: &[Reg]) -> Result<(), Skip> {
        self.out.origin = "getelementptr";
        let (ty, in_bounds, no_unsigned_wrap) = value.indexing().ok_or_else(malformed)?;
        let (mut ty, mut pointer) = (self.ty(ty)?, base);
        for (depth, &index) in indices.iter().enumerate() {
            let (index, scale, inner) = match &ty.shape {
                _ if depth == 0 => (index, ty.size, ty.clone()),
                Shape::Sequence { element, stride, .. } if *stride == element.size * 8 => {
                    (index, element.size, element.clone())
                }
                Shape::Struct(members) => {
                    let (offset, member) = members.get(self.out.immediate(index)? as usize).ok_or_else(malformed)?;
                    (self.out.literal(Scalar::I64, *offset), 1, member.clone())
                }
                _ => return Err(Skip::unsupported("getelementptr into a packed vector")),
            };
            if index.len > 1 || self.out.known(index) != Some(0) {
                self.out.emit(Op::Offset(Stride { scale, in_bounds, no_unsigned_wrap }), dest, &[pointer, index]);
                pointer = dest;
            }
            ty = inner;
        }
        if pointer.at == dest.at { Ok(()) } else { self.out.copy(dest, &vec![base; (dest.len / base.len) as usize]) }
    }

    fn access(&mut self, instruction: Value<'m>, value: Value<'m>) -> Result<Access, Skip> {
        let ty = self.ty(value.ty())?;
        let mut access = Access { atomic: instruction.is_atomic(), ..Access::of(&ty, instruction.alignment()) };
        if matches!(value.ty().kind(), TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind) {
            // Storing an aggregate overwrites its padding too.
            access.size = ty.size;
        }
        Ok(access)
    }

    fn hold_to_metadata(&mut self, instruction: Value<'m>, dest: Reg) -> Result<(), Skip> {
        if let Some(ranges) = instruction.metadata("range") {
            let bounds: Vec<u128> = ranges.operands().filter_map(Value::integer_bits).collect();
            let mut is_inside = self.out.literal(Scalar::BOOL, false);
            for &[start, end] in bounds.as_chunks().0 {
                let (first, len) =
                    (self.out.literal(dest.ty, start), self.out.literal(dest.ty, end.wrapping_sub(start)));
                let distance = self.out.compute("ISub", dest.ty, &[dest, first])?;
                let is_here = self.out.compute("ULessThan", Scalar::BOOL, &[distance, len])?;
                is_inside = self.out.compute("LogicalOr", Scalar::BOOL, &[is_inside, is_here])?;
            }
            self.out.guard("nonzero", dest, &[is_inside])?;
        }
        if instruction.metadata("nonnull").is_some() {
            self.out.guard("nonzero", dest, &[dest])?;
        }
        if instruction.metadata("noundef").is_some() {
            self.out.emit(Op::DemandDefined, Reg::NONE, &[dest]);
        }
        Ok(())
    }

    fn branch(&mut self, block: Value<'m>, branch: Value<'m>) -> Result<(), Skip> {
        self.out.origin = "br";
        let successors = branch.successors();
        for phi in successors
            .iter()
            .flat_map(|next| next.instructions().take_while(|phi| phi.opcode() == Some(Opcode::LLVMPHI)))
        {
            let (dest, value) = (self.value(phi)?, self.value(phi.incoming(block).ok_or_else(malformed)?)?);
            self.out.hand_to_phi(dest, value)?;
        }
        let labels: Vec<_> = successors.into_iter().map(|next| self.label(next)).collect();
        let values = match branch.opcode() {
            Some(Opcode::LLVMSwitch) => branch
                .cases()
                .into_iter()
                .map(|case| case.integer_bits().ok_or_else(malformed))
                .collect::<Result<_, _>>()?,
            _ if labels.len() == 1 => return self.out.emitted(Op::Jump(labels[0]), Reg::NONE, &[]),
            _ => vec![0],
        };
        let selector = self.operand(branch, 0)?;
        let cases: Box<[_]> =
            values.iter().map(|value| value & selector.ty.mask()).zip(labels[1..].iter().copied()).collect();
        if selector.ty != Scalar::BOOL {
            self.out.program.landmarks.extend(values);
        }
        self.out.emitted(Op::Switch(labels[0], cases), Reg::NONE, &[selector])
    }
}
