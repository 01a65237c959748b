//! The instructions of a function's body.

mod claims;

use kernelsmith_model::Skip;
use rspirv::grammar::{
    ExtendedInstruction, GLSL_STD_450_INSTRUCTION_TABLE, LogicalOperand, OPENCL_STD_100_INSTRUCTION_TABLE, OperandKind,
};
use rspirv::spirv::{GlslStd450Op as GlslOp, MemoryAccess, Op as SpirvOp, OpenclStd100Op as OpenClOp};
use smallvec::SmallVec;

use super::Translator;
use super::binary::{Instruction, malformed, number, string};
use crate::functions::{LaneOp, Latitude, Modifiers};
use crate::llvm::{PlainCall, imported_intrinsic};
use crate::program::{Access, AddressSpace, MachineOp, Reg, SwitchCase, TypeStructure, VolatileUse};
use crate::value::{LaneKind, Scalar, UndefOrigin};

/// The lane of an `OpVectorShuffle` that has no source.
const NO_LANE: u32 = u32::MAX;

/// An extended instruction set that a module may import.
#[derive(Clone, Copy)]
enum ExtendedSet {
    OpenCl,
    Glsl,
    /// Its instructions change nothing that a module computes.
    NonSemantic,
}

impl ExtendedSet {
    fn named(name: &str) -> Result<Self, Skip> {
        match name {
            "OpenCL.std" => Ok(Self::OpenCl),
            "GLSL.std.450" => Ok(Self::Glsl),
            _ if name.starts_with("NonSemantic.") || name.contains("DebugInfo") => Ok(Self::NonSemantic),
            _ => Err(Skip::unsupported(name)),
        }
    }
}

impl Translator<'_> {
    pub(super) fn instruction(&mut self, block: u32, instruction: Instruction) -> Result<(), Skip> {
        let dest = if instruction.ty == 0 { Reg::NONE } else { self.value(instruction.id)? };
        self.out.scope = None;
        match (instruction.op(), instruction.operands) {
            (
                SpirvOp::Nop
                | SpirvOp::Line
                | SpirvOp::NoLine
                | SpirvOp::LoopMerge
                | SpirvOp::SelectionMerge
                | SpirvOp::LoopControlINTEL
                | SpirvOp::FunctionEnd,
                _,
            ) => Ok(()),
            (SpirvOp::Branch, &[target]) => {
                let label = self.enter(block, target)?;
                self.out.emitted(MachineOp::Jump(label), Reg::NONE, &[])
            }
            (SpirvOp::BranchConditional, &[condition, yes, no, ..]) => self.switch(block, condition, yes, &[0, no]),
            (SpirvOp::Switch, &[selector, default, ref cases @ ..]) => self.switch(block, selector, default, cases),
            (SpirvOp::Phi, _) => self.out.phi(dest),
            (SpirvOp::Return | SpirvOp::ReturnValue, value) => self.with_values(MachineOp::Return, dest, value),
            (SpirvOp::Unreachable, _) => {
                self.out.undefined_behaviour("unreachable code");
                Ok(())
            }
            (SpirvOp::FunctionCall, &[function, ref args @ ..]) => {
                let import = self.decorations(function).import.clone();
                let intrinsic = import.as_deref().and_then(imported_intrinsic);
                let is_runtime = import.as_deref().is_some_and(|symbol| self.out.openmp_runtime(symbol, dest));
                self.imports.extend(import);
                match intrinsic {
                    None if is_runtime => Ok(()),
                    Some(name) => {
                        let (result, args) = (self.ty(instruction.ty)?, self.values(args)?);
                        self.out.modifiers = Modifiers::default();
                        let call = PlainCall { dest, result: &result, args: &args, aligns: [1, 1] };
                        let translation = self.out.plain_intrinsic(&name, call);
                        translation.map_err(|skip| Skip { detail: format!("llvm.{name}"), ..skip })
                    }
                    None => self.with_values(MachineOp::Call(self.routine(function)?), dest, args),
                }
            }
            (SpirvOp::FunctionPointerCallINTEL, args) => self.with_values(MachineOp::CallIndirect, dest, args),
            (_, value @ [_]) if instruction.freezes => self.with_values(MachineOp::Freeze, dest, value),
            (SpirvOp::Undef, _) => {
                let undefined = self
                    .out
                    .zero_or_undefined(&*self.ty(instruction.ty)?, LaneKind::Undefined(UndefOrigin::CONSTANT))?;
                self.out.copy(dest, &[undefined])
            }
            _ => self.memory_instruction(instruction, dest),
        }
    }

    fn memory_instruction(&mut self, instruction: Instruction, dest: Reg) -> Result<(), Skip> {
        match (instruction.op(), instruction.operands) {
            (SpirvOp::Variable, &[_, ref initializer @ ..]) => {
                let (ty, decorations) = (self.target_of(instruction.id)?, self.decorations(instruction.id));
                if decorations.alignment.is_some_and(|align| !align.is_power_of_two()) {
                    self.out.undefined_behaviour("impossible alignment");
                }
                self.out.allocate(dest, ty.size, decorations.alignment_of(&ty));
                for value in self.values(initializer)? {
                    self.out.emit(MachineOp::Store(Access::of(&ty, 1)), Reg::NONE, &[dest, value]);
                }
                Ok(())
            }
            (SpirvOp::VariableLengthArrayINTEL, length @ [_]) => {
                let ty = self.target_of(instruction.id)?;
                let align = self.decorations(instruction.id).alignment_of(&ty);
                self.with_values(MachineOp::Allocate { size: ty.size, align }, dest, length)
            }
            (SpirvOp::SaveMemoryINTEL, _) => self.out.emitted(MachineOp::SaveStack, dest, &[]),
            (SpirvOp::RestoreMemoryINTEL, saved @ [_]) => self.with_values(MachineOp::RestoreStack, dest, saved),
            (op @ (SpirvOp::LifetimeStart | SpirvOp::LifetimeStop), &[pointer, _]) => {
                self.with_values(MachineOp::Lifetime { start: op == SpirvOp::LifetimeStart }, dest, &[pointer])
            }
            (SpirvOp::Load, &[pointer, ref operands @ ..]) => {
                let access = self.access(pointer, false, instruction.id, operands)?;
                self.with_values(MachineOp::Load(access), dest, &[pointer])
            }
            (SpirvOp::Store, &[pointer, value, ref operands @ ..]) => {
                let access = self.access(pointer, true, value, operands)?;
                self.with_values(MachineOp::Store(access), dest, &[pointer, value])
            }
            (SpirvOp::CopyMemory, &[to, from, ref operands @ ..]) => {
                let size = self.out.literal(Scalar::I64, self.target_of(to)?.size);
                self.copy_memory([to, from], size, operands)
            }
            (SpirvOp::CopyMemorySized, &[to, from, size, ref operands @ ..]) => {
                let size = self.value(size)?;
                self.copy_memory([to, from], size, operands)
            }
            (SpirvOp::GroupAsyncCopy, &[_, to, from, count, stride, _]) => {
                let args = [self.value(to)?, self.value(from)?, self.value(count)?, self.value(stride)?];
                let to_local = self.pointer_type(self.definition(to)?.ty)?.space == AddressSpace::Local;
                self.out.async_copy(args, to_local, self.target_of(to)?.size)
            }
            _ => self.operation(instruction, dest),
        }
    }

    /// An instruction that computes a value, as `OpSpecConstantOp` also can.
    pub(super) fn operation(&mut self, instruction: Instruction, dest: Reg) -> Result<(), Skip> {
        let decorations = self.decorations(instruction.id);
        let mut latitude: Latitude = decorations.promises.iter().map(|promise| promise.latitude()).collect();
        latitude.set(Latitude::FUSIBLE, self.is_fusible(instruction));
        self.out.modifiers = Modifiers { latitude, ..decorations.modifiers };
        match (instruction.op(), instruction.operands) {
            (SpirvOp::AccessChain | SpirvOp::InBoundsAccessChain, &[base, ref indices @ ..]) => {
                self.access_chain(dest, base, None, indices)
            }
            (SpirvOp::PtrAccessChain | SpirvOp::InBoundsPtrAccessChain, &[base, element, ref indices @ ..]) => {
                self.access_chain(dest, base, Some(element), indices)
            }
            (SpirvOp::PtrDiff, &[left, right]) => {
                let (args, size) = (self.values(&[left, right])?, self.target_of(left)?.size);
                let (bytes, size) =
                    (self.out.compute(LaneOp::ISub, args[0].ty, &args)?, self.out.literal(args[0].ty, size));
                self.out.map(LaneOp::SDiv, dest, &[bytes, size])
            }
            (op @ (SpirvOp::GenericCastToPtr | SpirvOp::GenericCastToPtrExplicit), &[pointer, ..]) => {
                let space = self.pointer_type(instruction.ty)?.space;
                self.with_values(
                    MachineOp::CastFromGeneric { space, or_null: op == SpirvOp::GenericCastToPtrExplicit },
                    dest,
                    &[pointer],
                )
            }
            (SpirvOp::CompositeExtract, &[whole, ref path @ ..]) => {
                let member = self.value(whole)?.member(&*self.type_of(whole)?, path)?;
                self.out.copy(dest, &[member])
            }
            (SpirvOp::CompositeInsert, &[part, whole, ref path @ ..]) => {
                let (ty, whole, part) = (self.type_of(whole)?, self.value(whole)?, self.value(part)?);
                self.out.replace(dest, whole, whole.member(&ty, path)?, part)
            }
            (SpirvOp::VectorShuffle, &[left, right, ref mask @ ..]) => {
                let (vectors, undefined) = ([self.value(left)?, self.value(right)?], self.out.undefined(dest.ty));
                self.out.shuffle(dest, vectors, mask.iter().map(|&lane| (lane != NO_LANE).then_some(lane)), undefined)
            }
            (SpirvOp::ExtInst | SpirvOp::ExtInstWithForwardRefsKHR, &[set, opcode, ref operands @ ..]) => {
                let set = ExtendedSet::named(&string(self.definition(set)?.operands))?;
                self.extended(set, opcode, dest, operands)
            }
            // Vulkan doesn't promise the NaN that LLVM has for a zero divisor.
            (SpirvOp::FRem, operands) if self.out.program.is_shader => {
                let args = self.values(operands)?;
                self.out.map(LaneOp::fmod, dest, &args)
            }
            (op, operands) => {
                let skipped = usize::from(instruction.ty != 0) + usize::from(instruction.id != 0);
                let args = self.arguments(instruction.grammar.operands.get(skipped..).unwrap_or_default(), operands)?;
                let name = instruction.grammar.opname;
                if let Some(&pointer) = operands.first().filter(|_| name.starts_with("Atomic")) {
                    self.note_use(pointer, op != SpirvOp::AtomicLoad)?;
                }
                self.out.note_instruction(op, name, &args);
                self.out.instruction(op, dest, &args)?;
                for promise in &decorations.promises {
                    let Some(test) = LaneOp::from_spirv(op).and_then(|op| promise.test(op)) else {
                        return Err(Skip::unsupported(format!("{promise} {}", instruction.grammar.opname)));
                    };
                    self.out.guard(test, dest, &args)?;
                }
                Ok(())
            }
        }
    }

    fn extended(&mut self, set: ExtendedSet, opcode: u32, dest: Reg, operands: &[u32]) -> Result<(), Skip> {
        match set {
            ExtendedSet::OpenCl => {
                let args = self.extended_arguments(OPENCL_STD_100_INSTRUCTION_TABLE.lookup_opcode(opcode), operands)?;
                self.out.opencl_std(OpenClOp::from_u32(opcode).ok_or_else(malformed)?, dest, &args)
            }
            ExtendedSet::Glsl => {
                let args = self.extended_arguments(GLSL_STD_450_INSTRUCTION_TABLE.lookup_opcode(opcode), operands)?;
                self.out.glsl_std(GlslOp::from_u32(opcode).ok_or_else(malformed)?, dest, &args)
            }
            ExtendedSet::NonSemantic => Ok(()),
        }
    }

    /// Reads the operands of an extended instruction, and has messages name it in place of `ExtInst`.
    fn extended_arguments(
        &mut self,
        grammar: Option<&ExtendedInstruction<'static>>,
        operands: &[u32],
    ) -> Result<SmallVec<[Reg; 4]>, Skip> {
        let grammar = grammar.ok_or_else(malformed)?;
        let args = self.arguments(grammar.operands, operands)?;
        self.out.origin = grammar.opname;
        Ok(args)
    }

    /// The operands as the `__spirv_` builtins take them, with each literal a constant.
    fn arguments(&mut self, grammar: &[LogicalOperand], words: &[u32]) -> Result<SmallVec<[Reg; 4]>, Skip> {
        let argument =
            |(index, &word): (usize, &u32)| match grammar.get(index).or(grammar.last()).ok_or_else(malformed)?.kind {
                OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics => self.value(word),
                _ => Ok(self.out.literal(Scalar::I32, word)),
            };
        words.iter().enumerate().map(argument).collect()
    }

    fn with_values(&mut self, op: MachineOp, dest: Reg, ids: &[u32]) -> Result<(), Skip> {
        let args = ids.iter().map(|&id| self.value(id)).collect::<Result<SmallVec<[Reg; 4]>, _>>()?;
        self.out.emitted(op, dest, &args)
    }

    /// A pointer may leave its object here: only an access through it is checked.
    fn access_chain(&mut self, dest: Reg, base: u32, element: Option<u32>, indices: &[u32]) -> Result<(), Skip> {
        let (mut ty, mut pointer) = (self.target_of(base)?, self.value(base)?);
        if let Some(element) = element {
            let (stride, element) = (self.decorations(self.definition(base)?.ty).array_stride, self.value(element)?);
            pointer = self.advance(pointer, element, stride.map_or(ty.size, u64::from))?;
        }
        for index in self.values(indices)? {
            (pointer, ty) = match &ty.structure {
                TypeStructure::Sequence { element, stride, .. } if stride.is_multiple_of(8) => {
                    (self.advance(pointer, index, stride / 8)?, element.clone())
                }
                TypeStructure::Struct(members) => {
                    let member = members.get(self.out.immediate(index)? as usize).ok_or_else(malformed)?;
                    let offset = self.out.literal(Scalar::I64, member.offset);
                    (self.advance(pointer, offset, 1)?, member.ty.clone())
                }
                _ => return Err(Skip::unsupported("an access chain into a packed vector")),
            };
        }
        self.out.copy(dest, &[pointer])
    }

    fn advance(&mut self, pointer: Reg, index: Reg, scale: u64) -> Result<Reg, Skip> {
        if self.out.known(index) == Some(0) { Ok(pointer) } else { self.out.offset(pointer, index, scale) }
    }

    /// Without `Aligned`, a kernel's pointer must be aligned for its type. A shader's layout is
    /// the validator's to check.
    fn access(&mut self, pointer: u32, writes: bool, value: u32, operands: &[u32]) -> Result<Access, Skip> {
        let (_, ty) = (self.value(value)?, self.type_of(value)?);
        let MemoryOperands { align, is_volatile, .. } = memory_operands(operands);
        let access = Access::of(&ty, if self.out.program.is_shader { 1 } else { align.unwrap_or(ty.align) });
        if is_volatile {
            let (pointer, size) = (self.value(pointer)?, self.out.literal(Scalar::I64, access.size));
            self.out.note_volatile(VolatileUse { writes, is_single: true }, pointer, size);
        }
        self.note_use(pointer, writes)?;
        Ok(access)
    }

    /// A single set of memory operands applies to both pointers.
    fn copy_memory(&mut self, [to, from]: [u32; 2], size: Reg, operands: &[u32]) -> Result<(), Skip> {
        let first = memory_operands(operands);
        let second = if first.rest.is_empty() { first } else { memory_operands(first.rest) };
        let aligns = [first, second].map(|set| set.align.unwrap_or(1));
        for (pointer, writes, set) in [(from, false, second), (to, true, first)] {
            if set.is_volatile {
                let pointer = self.value(pointer)?;
                self.out.note_volatile(VolatileUse { writes, is_single: false }, pointer, size);
            }
            // A copy of no bytes uses neither pointer.
            if self.out.known(size).is_some_and(|size| size > 0) {
                self.note_use(pointer, writes)?;
            }
        }
        let args = [self.value(to)?, self.value(from)?, size];
        self.out.emitted(MachineOp::CopyMemory { may_overlap: true, aligns }, Reg::NONE, &args)
    }

    /// Leaves the values that the phis of `target` take from `block`, and returns its label.
    fn enter(&mut self, block: u32, target: u32) -> Result<u32, Skip> {
        let (label, instructions) = (self.label(target)?, self.instructions);
        let start = instructions[self.definitions[target as usize] as usize + 1..].iter();
        let head = start
            .take_while(|next| matches!(next.op(), SpirvOp::Phi | SpirvOp::Line | SpirvOp::NoLine | SpirvOp::ExtInst));
        for phi in head.filter(|next| next.op() == SpirvOp::Phi) {
            let &[value, _] =
                phi.operands.as_chunks().0.iter().find(|[_, parent]| *parent == block).ok_or_else(malformed)?;
            let (dest, value) = (self.value(phi.id)?, self.value(value)?);
            self.out.hand_to_phi(dest, value)?;
        }
        Ok(label)
    }

    fn switch(&mut self, block: u32, selector: u32, default: u32, cases: &[u32]) -> Result<(), Skip> {
        let selector = self.value(selector)?;
        let case = |words: &[u32]| {
            let (&target, literal) = words.split_last().ok_or_else(malformed)?;
            Ok(SwitchCase { value: number(literal) & selector.ty.mask(), target: self.enter(block, target)? })
        };
        let cases =
            cases.chunks(selector.ty.width().div_ceil(32) as usize + 1).map(case).collect::<Result<_, Skip>>()?;
        let default = self.enter(block, default)?;
        self.out.emitted(MachineOp::Switch(default, cases), Reg::NONE, &[selector])
    }
}

/// What matters of one set of memory operands.
#[derive(Clone, Copy)]
struct MemoryOperands<'a> {
    align: Option<u64>,
    is_volatile: bool,
    /// The words after the set.
    rest: &'a [u32],
}

fn memory_operands(operands: &[u32]) -> MemoryOperands<'_> {
    let Some((&mask, rest)) = operands.split_first() else {
        return MemoryOperands { align: None, is_volatile: false, rest: &[] };
    };
    let mask = MemoryAccess::from_bits_retain(mask);
    let align = rest.first().filter(|_| mask.contains(MemoryAccess::ALIGNED)).map(|&align| align.max(1).into());
    let without_operand = MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
    let operand_count = mask.difference(without_operand).bits().count_ones() as usize;
    MemoryOperands {
        align,
        is_volatile: mask.contains(MemoryAccess::VOLATILE),
        rest: rest.get(operand_count..).unwrap_or_default(),
    }
}
