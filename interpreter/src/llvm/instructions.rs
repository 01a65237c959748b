//! LLVM's instructions.

mod guarantees;

use kernelsmith_model::Skip;
use rspirv::spirv::Op as SpirvOp;
use smallvec::SmallVec;

use super::opcodes::{self, LANE_INSTRUCTIONS};
use super::raw::{Indexing, Opcode, RETURN_VALUE, TypeKind, Value};
use super::{Translator, malformed, space_of};
use crate::functions::{LaneOp, Promise};
use crate::program::{Access, AddressSpace, MachineOp, Reg, Stride, SwitchCase, TypeStructure};
use crate::value::{Lane, LaneKind, Scalar, UndefOrigin};

impl<'m> Translator<'m> {
    pub(super) fn instruction(
        &mut self,
        function: Value<'m>,
        block: Value<'m>,
        instruction: Value<'m>,
    ) -> Result<(), Skip> {
        let (opcode, dest) = (instruction.opcode().ok_or_else(malformed)?, self.value(instruction)?);
        self.note_guarantees(opcode, instruction)?;
        match opcode {
            _ if instruction.is_branch() => self.branch(block, instruction)?,
            Opcode::LLVMRet => {
                self.out.origin = "ret";
                let value = instruction.operand(0).map_or(Ok(Reg::NONE), |value| self.value(value))?;
                self.hold_to_noreturn(function);
                self.hold_to_returned(value, function, &function.parameters())?;
                let value = self.held_to_attributes(value, function, RETURN_VALUE)?;
                self.out.emit(MachineOp::Return, Reg::NONE, &[value]);
            }
            Opcode::LLVMUnreachable => {
                self.out.origin = "unreachable";
                self.out.undefined_behaviour("unreachable code");
            }
            Opcode::LLVMPHI => self.out.phi(dest)?,
            Opcode::LLVMCall => {
                self.out.origin = "call";
                self.call(instruction, dest)?;
                self.hold_call_to_promises(instruction, dest)?;
            }
            Opcode::LLVMAlloca => {
                self.out.origin = "alloca";
                let (ty, count) =
                    (self.ty(instruction.allocated_type().ok_or_else(malformed)?)?, self.operand(instruction, 0)?);
                self.out.emit(MachineOp::Allocate { size: ty.size, align: instruction.alignment() }, dest, &[count]);
            }
            Opcode::LLVMLoad => {
                self.out.origin = "load";
                let (access, pointer) = (self.access(instruction, instruction)?, self.operand(instruction, 0)?);
                self.out.emit(MachineOp::Load(access), dest, &[pointer]);
                self.hold_to_metadata(instruction, dest)?;
            }
            Opcode::LLVMStore => {
                self.out.origin = "store";
                let args = [self.operand(instruction, 1)?, self.operand(instruction, 0)?];
                let access = self.access(instruction, instruction.operand(0).ok_or_else(malformed)?)?;
                self.out.emit(MachineOp::Store(access), Reg::NONE, &args);
            }
            Opcode::LLVMFence => {}
            _ => self.operation(instruction, dest)?,
        }
        // These only pass a value on, so nothing has applied their fast-math flags yet.
        if matches!(opcode, Opcode::LLVMPHI | Opcode::LLVMSelect | Opcode::LLVMCall)
            && !instruction.fast_math().is_empty()
        {
            self.out.map(LaneOp::Identity, dest, &[dest])?;
        }
        Ok(())
    }

    /// An instruction or constant expression whose operands are all plain values.
    pub(super) fn operation(&mut self, value: Value<'m>, dest: Reg) -> Result<(), Skip> {
        let opcode = value.opcode().ok_or_else(malformed)?;
        let args = value.operands().map(|operand| self.value(operand)).collect::<Result<SmallVec<[Reg; 4]>, _>>()?;
        if matches!(opcode, Opcode::LLVMICmp | Opcode::LLVMFCmp) {
            args.iter().for_each(|&side| self.out.compare_with(side.ty, self.out.known(side)));
        }
        let (origin, op) = match opcode {
            Opcode::LLVMICmp => ("icmp", opcodes::integer_comparison(value.integer_predicate().ok_or_else(malformed)?)),
            Opcode::LLVMFCmp => {
                ("fcmp", value.float_predicate().and_then(opcodes::float_comparison).ok_or_else(malformed)?)
            }
            _ => match LANE_INSTRUCTIONS.iter().find(|&&(key, ..)| key == opcode) {
                Some(&(_, origin, op)) => (origin, op),
                None => return self.structured_operation(opcode, value, dest, &args),
            },
        };
        self.out.origin = origin;
        let promises = value.promises().into_iter().flatten();
        self.out.modifiers.latitude = promises.clone().map(Promise::latitude).collect();
        self.out.arithmetic(op, dest, &args)?;
        // LLVM folds these of `undef` to `undef`, even where they widen. A sum spreads undefined bits upwards.
        if matches!(opcode, Opcode::LLVMIntToPtr | Opcode::LLVMPtrToInt) && args[0].ty.width() < dest.ty.width() {
            let zero = self.out.literal(dest.ty, 0u8);
            self.out.map(LaneOp::IAdd, dest, &[dest, zero])?;
        }
        for promise in promises {
            match (promise, opcode) {
                (Promise::NoUnsignedWrap, Opcode::LLVMTrunc) => {
                    self.out.guard(LaneOp::IEqual, dest, &[dest, args[0]])?
                }
                (Promise::NoSignedWrap, Opcode::LLVMTrunc) => {
                    self.out.guard(LaneOp::EqualAsSigned, dest, &[dest, args[0]])?
                }
                _ => self.out.guard(promise.test(op).ok_or_else(malformed)?, dest, &args)?,
            }
        }
        Ok(())
    }

    /// Translates an instruction, which messages call `origin`, as the SPIR-V instruction that means the same.
    fn as_spirv(&mut self, origin: &'static str, op: SpirvOp, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        self.out.origin = origin;
        self.out.instruction(op, dest, args)
    }

    fn structured_operation(&mut self, opcode: Opcode, value: Value<'m>, dest: Reg, args: &[Reg]) -> Result<(), Skip> {
        let first_type = value.operand(0).ok_or_else(|| Skip::unsupported(format!("{opcode:?}")))?.ty();
        match (opcode, args) {
            (Opcode::LLVMBitCast, _) => self.as_spirv("bitcast", SpirvOp::Bitcast, dest, args),
            (Opcode::LLVMSelect, _) => self.as_spirv("select", SpirvOp::Select, dest, args),
            (Opcode::LLVMExtractElement, _) => {
                self.as_spirv("extractelement", SpirvOp::VectorExtractDynamic, dest, args)
            }
            (Opcode::LLVMInsertElement, _) => self.as_spirv("insertelement", SpirvOp::VectorInsertDynamic, dest, args),
            (Opcode::LLVMFreeze, _) => {
                self.out.origin = "freeze";
                self.out.emitted(MachineOp::Freeze, dest, args)
            }
            (Opcode::LLVMGetElementPtr, &[base, ref indices @ ..]) => self.element_pointer(value, dest, base, indices),
            (Opcode::LLVMAddrSpaceCast, _) => {
                self.out.origin = "addrspacecast";
                match space_of(value.ty()).ok_or_else(malformed)? {
                    space @ (AddressSpace::Private | AddressSpace::Global | AddressSpace::Local) => {
                        self.out.emitted(MachineOp::CastFromGeneric { space, or_null: false }, dest, args)
                    }
                    AddressSpace::Constant | AddressSpace::Generic => self.out.copy(dest, args),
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
                let poison =
                    self.out.constant(dest.ty, Lane::arbitrary(dest.ty, LaneKind::Poison(UndefOrigin::CONSTANT)));
                self.out.shuffle(dest, [left, right], value.shuffle_mask(), poison)
            }
            (Opcode::LLVMAtomicRMW, &[pointer, operand]) => {
                self.out.origin = "atomicrmw";
                let op = opcodes::read_modify_write(value.atomic_operation().ok_or_else(malformed)?);
                self.out.atomic(op, dest, pointer, &[operand])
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

    /// Emits one offset for each index, as `inbounds` must hold after each.
    fn element_pointer(&mut self, value: Value<'m>, dest: Reg, base: Reg, indices: &[Reg]) -> Result<(), Skip> {
        self.out.origin = "getelementptr";
        let Indexing { ty, in_bounds, no_unsigned_wrap } = value.indexing().ok_or_else(malformed)?;
        let (mut ty, mut pointer) = (self.ty(ty)?, base);
        for (depth, &index) in indices.iter().enumerate() {
            let (index, scale, inner) = match &ty.structure {
                _ if depth == 0 => (index, ty.size, ty.clone()),
                TypeStructure::Sequence { element, stride, .. } if *stride == element.size * 8 => {
                    (index, element.size, element.clone())
                }
                TypeStructure::Struct(members) => {
                    let member = members.get(self.out.immediate(index)? as usize).ok_or_else(malformed)?;
                    (self.out.literal(Scalar::I64, member.offset), 1, member.ty.clone())
                }
                _ => return Err(Skip::unsupported("getelementptr into a packed vector")),
            };
            if index.len > 1 || self.out.known(index) != Some(0) {
                self.out.emit(
                    MachineOp::Offset(Stride { scale, in_bounds, no_unsigned_wrap }),
                    dest,
                    &[pointer, index],
                );
                pointer = dest;
            }
            ty = inner;
        }
        if pointer.at == dest.at { Ok(()) } else { self.out.copy(dest, &vec![base; (dest.len / base.len) as usize]) }
    }

    fn access(&mut self, instruction: Value<'m>, value: Value<'m>) -> Result<Access, Skip> {
        self.refuse_matrix_with_gaps(instruction, value.ty())?;
        let ty = self.ty(value.ty())?;
        let mut access = Access { atomic: instruction.is_atomic(), ..Access::of(&ty, instruction.alignment()) };
        if matches!(value.ty().kind(), TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind) {
            // Storing an aggregate overwrites its padding too.
            access.size = ty.size;
        }
        Ok(access)
    }

    fn branch(&mut self, block: Value<'m>, branch: Value<'m>) -> Result<(), Skip> {
        self.out.origin = "br";
        let successors = branch.successors();
        let is_phi = |instruction: &Value| instruction.opcode() == Some(Opcode::LLVMPHI);
        for phi in successors.iter().flat_map(|next| next.instructions().take_while(is_phi)) {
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
            _ if labels.len() == 1 => return self.out.emitted(MachineOp::Jump(labels[0]), Reg::NONE, &[]),
            _ => vec![0],
        };
        let selector = self.operand(branch, 0)?;
        let case = |(value, &target): (&u128, _)| SwitchCase { value: value & selector.ty.mask(), target };
        let cases = values.iter().zip(&labels[1..]).map(case).collect();
        if selector.ty != Scalar::BOOL {
            self.out.compare_with(selector.ty, values);
        }
        self.out.emitted(MachineOp::Switch(labels[0], cases), Reg::NONE, &[selector])
    }
}
