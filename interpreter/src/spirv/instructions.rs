//! The instructions of a function's body.

use rspirv::grammar::{GLSL_STD_450_INSTRUCTION_TABLE, LogicalOperand, OPENCL_STD_100_INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{MemoryAccess, Op as Opcode};
use smallvec::SmallVec;

use super::Translator;
use super::binary::{Instruction, malformed, number, string};
use crate::Skip;
use crate::program::{Access, Op, Reg, Shape, Space};
use crate::value::{Cause, Kind, Scalar};

/// The lane of an `OpVectorShuffle` that has no source.
const NO_LANE: u32 = u32::MAX;

impl Translator<'_> {
    pub(super) fn instruction(&mut self, block: u32, instruction: Instruction) -> Result<(), Skip> {
        let dest = if instruction.ty == 0 { Reg::NONE } else { self.value(instruction.id)? };
        match (instruction.op(), instruction.operands) {
            (
                Opcode::Nop
                | Opcode::Line
                | Opcode::NoLine
                | Opcode::LoopMerge
                | Opcode::SelectionMerge
                | Opcode::LoopControlINTEL
                | Opcode::FunctionEnd,
                _,
            ) => Ok(()),
            (Opcode::Branch, &[target]) => {
                let label = self.enter(block, target)?;
                self.out.emitted(Op::Jump(label), Reg::NONE, &[])
            }
            (Opcode::BranchConditional, &[condition, yes, no, ..]) => self.switch(block, condition, yes, &[0, no]),
            (Opcode::Switch, &[selector, default, ref cases @ ..]) => self.switch(block, selector, default, cases),
            (Opcode::Phi, _) => self.out.phi(dest),
            (Opcode::Return | Opcode::ReturnValue, value) => self.with_values(Op::Return, dest, value),
            (Opcode::Unreachable, _) => {
                self.out.forbid("unreachable code");
                Ok(())
            }
            (Opcode::FunctionCall, &[function, ref args @ ..]) => {
                self.imports.extend(self.decorations(function).import.clone());
                self.with_values(Op::Call(self.routine(function)?), dest, args)
            }
            (Opcode::FunctionPointerCallINTEL, args) => self.with_values(Op::CallIndirect, dest, args),
            (Opcode::Undef, _) => {
                let undefined = self.out.uniform(&*self.ty(instruction.ty)?, Kind::Undefined(Cause::CONSTANT))?;
                self.out.copy(dest, &[undefined])
            }
            _ => self.memory_instruction(instruction, dest),
        }
    }

    fn memory_instruction(&mut self, instruction: Instruction, dest: Reg) -> Result<(), Skip> {
        match (instruction.op(), instruction.operands) {
            (Opcode::Variable, &[_, ref initializer @ ..]) => {
                let (ty, given) = (self.target_of(instruction.id)?, self.decorations(instruction.id).alignment);
                if given.is_some_and(|align| !align.is_power_of_two()) {
                    self.out.forbid("impossible alignment");
                }
                self.out.allocate(dest, ty.size, ty.align.max(given.unwrap_or(1).into()));
                for value in self.values(initializer)? {
                    self.out.emit(Op::Store(Access::of(&ty, 1)), Reg::NONE, &[dest, value]);
                }
                Ok(())
            }
            (Opcode::VariableLengthArrayINTEL, length @ [_]) => {
                let ty = self.target_of(instruction.id)?;
                self.with_values(Op::Allocate { size: ty.size, align: ty.align }, dest, length)
            }
            (Opcode::SaveMemoryINTEL, _) => self.out.emitted(Op::SaveStack, dest, &[]),
            (Opcode::RestoreMemoryINTEL, saved @ [_]) => self.with_values(Op::RestoreStack, dest, saved),
            (op @ (Opcode::LifetimeStart | Opcode::LifetimeStop), &[pointer, _]) => {
                self.with_values(Op::Lifetime { start: op == Opcode::LifetimeStart }, dest, &[pointer])
            }
            (Opcode::Load, &[pointer, ref operands @ ..]) => {
                let access = self.access(instruction.id, operands)?;
                self.with_values(Op::Load(access), dest, &[pointer])
            }
            (Opcode::Store, &[pointer, value, ref operands @ ..]) => {
                let access = self.access(value, operands)?;
                self.with_values(Op::Store(access), dest, &[pointer, value])
            }
            (Opcode::CopyMemory, &[to, from, ref operands @ ..]) => {
                let size = self.out.literal(Scalar::I64, self.target_of(to)?.size);
                self.copy_memory([to, from], size, operands)
            }
            (Opcode::CopyMemorySized, &[to, from, size, ref operands @ ..]) => {
                let size = self.value(size)?;
                self.copy_memory([to, from], size, operands)
            }
            (Opcode::GroupAsyncCopy, &[_, to, from, count, stride, _]) => {
                let args = [self.value(to)?, self.value(from)?, self.value(count)?, self.value(stride)?];
                let to_local = self.pointee(self.definition(to)?.ty)?.0 == Space::Local;
                self.out.async_copy(args, to_local, self.target_of(to)?.size)
            }
            _ => self.operation(instruction, dest),
        }
    }

    /// An instruction that computes a value, as `OpSpecConstantOp` also can.
    pub(super) fn operation(&mut self, instruction: Instruction, dest: Reg) -> Result<(), Skip> {
        let (decorations, name) = (self.decorations(instruction.id), instruction.grammar.opname);
        self.out.modifiers = decorations.modifiers;
        match (instruction.op(), instruction.operands) {
            (Opcode::AccessChain | Opcode::InBoundsAccessChain, &[base, ref indices @ ..]) => {
                self.access_chain(dest, base, None, indices)
            }
            (Opcode::PtrAccessChain | Opcode::InBoundsPtrAccessChain, &[base, element, ref indices @ ..]) => {
                self.access_chain(dest, base, Some(element), indices)
            }
            (Opcode::PtrDiff, &[left, right]) => {
                let (args, size) = (self.values(&[left, right])?, self.target_of(left)?.size);
                let (bytes, size) = (self.out.compute("ISub", args[0].ty, &args)?, self.out.literal(args[0].ty, size));
                self.out.map("SDiv", dest, &[bytes, size])
            }
            (op @ (Opcode::GenericCastToPtr | Opcode::GenericCastToPtrExplicit), &[pointer, ..]) => {
                let (space, _) = self.pointee(instruction.ty)?;
                self.with_values(
                    Op::Narrow { space, or_null: op == Opcode::GenericCastToPtrExplicit },
                    dest,
                    &[pointer],
                )
            }
            (Opcode::CompositeExtract, &[whole, ref path @ ..]) => {
                let member = self.value(whole)?.member(&*self.type_of(whole)?, path)?;
                self.out.copy(dest, &[member])
            }
            (Opcode::CompositeInsert, &[part, whole, ref path @ ..]) => {
                let (ty, whole, part) = (self.type_of(whole)?, self.value(whole)?, self.value(part)?);
                self.out.replace(dest, whole, whole.member(&ty, path)?, part)
            }
            (Opcode::VectorShuffle, &[left, right, ref mask @ ..]) => {
                let (vectors, undefined) = ([self.value(left)?, self.value(right)?], self.out.undefined(dest.ty));
                self.out.shuffle(dest, vectors, mask.iter().map(|&lane| (lane != NO_LANE).then_some(lane)), undefined)
            }
            (Opcode::ExtInst | Opcode::ExtInstWithForwardRefsKHR, &[set, opcode, ref operands @ ..]) => {
                self.extended(&string(self.definition(set)?.operands), opcode, dest, operands)
            }
            // Vulkan doesn't promise the NaN that LLVM has for a zero divisor.
            (Opcode::FRem, operands) if self.out.program.is_shader => {
                let args = self.values(operands)?;
                self.out.map("fmod", dest, &args)
            }
            (_, operands) => {
                let skipped = usize::from(instruction.ty != 0) + usize::from(instruction.id != 0);
                let args = self.arguments(instruction.grammar.operands.get(skipped..).unwrap_or_default(), operands)?;
                self.out.instruction(name, dest, &args)?;
                decorations
                    .promises
                    .iter()
                    .try_for_each(|promise| self.out.guard(&format!("{promise} {name}"), dest, &args))
            }
        }
    }

    fn extended(&mut self, set: &str, opcode: u32, dest: Reg, operands: &[u32]) -> Result<(), Skip> {
        let table = match set {
            "OpenCL.std" => &OPENCL_STD_100_INSTRUCTION_TABLE,
            "GLSL.std.450" => &GLSL_STD_450_INSTRUCTION_TABLE,
            _ if set.starts_with("NonSemantic.") || set.contains("DebugInfo") => return Ok(()),
            _ => return Err(Skip::unsupported(set)),
        };
        let grammar = table.lookup_opcode(opcode).ok_or_else(malformed)?;
        let args = self.arguments(grammar.operands, operands)?;
        self.out.origin = grammar.opname;
        if set == "OpenCL.std" {
            self.out.opencl_std(grammar.opname, dest, &args)
        } else {
            self.out.glsl_std(grammar.opname, dest, &args)
        }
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

    fn with_values(&mut self, op: Op, dest: Reg, ids: &[u32]) -> Result<(), Skip> {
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
            (pointer, ty) = match &ty.shape {
                Shape::Sequence { element, stride, .. } if stride.is_multiple_of(8) => {
                    (self.advance(pointer, index, stride / 8)?, element.clone())
                }
                Shape::Struct(members) => {
                    let (offset, member) = members.get(self.out.immediate(index)? as usize).ok_or_else(malformed)?;
                    let offset = self.out.literal(Scalar::I64, *offset);
                    (self.advance(pointer, offset, 1)?, member.clone())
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
    fn access(&mut self, value: u32, operands: &[u32]) -> Result<Access, Skip> {
        let (_, ty) = (self.value(value)?, self.type_of(value)?);
        let align = if self.out.program.is_shader { 1 } else { alignment(operands).0.unwrap_or(ty.align) };
        Ok(Access::of(&ty, align))
    }

    /// A single set of memory operands applies to both pointers.
    fn copy_memory(&mut self, [to, from]: [u32; 2], size: Reg, operands: &[u32]) -> Result<(), Skip> {
        let (first, rest) = alignment(operands);
        let aligns = [first, if rest.is_empty() { first } else { alignment(rest).0 }].map(|align| align.unwrap_or(1));
        let args = [self.value(to)?, self.value(from)?, size];
        self.out.emitted(Op::CopyMemory { may_overlap: true, aligns }, Reg::NONE, &args)
    }

    /// Leaves the values that the phis of `target` take from `block`, and returns its label.
    fn enter(&mut self, block: u32, target: u32) -> Result<u32, Skip> {
        let (label, instructions) = (self.label(target)?, self.instructions);
        let start = instructions[self.definitions[target as usize] as usize + 1..].iter();
        let head =
            start.take_while(|next| matches!(next.op(), Opcode::Phi | Opcode::Line | Opcode::NoLine | Opcode::ExtInst));
        for phi in head.filter(|next| next.op() == Opcode::Phi) {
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
            Ok((number(literal) & selector.ty.mask(), self.enter(block, target)?))
        };
        let cases =
            cases.chunks(selector.ty.width().div_ceil(32) as usize + 1).map(case).collect::<Result<_, Skip>>()?;
        let default = self.enter(block, default)?;
        self.out.emitted(Op::Switch(default, cases), Reg::NONE, &[selector])
    }
}

/// The alignment in one set of memory operands, and the words after that set.
fn alignment(operands: &[u32]) -> (Option<u64>, &[u32]) {
    let Some((&mask, rest)) = operands.split_first() else {
        return (None, &[]);
    };
    let mask = MemoryAccess::from_bits_retain(mask);
    let align = rest.first().filter(|_| mask.contains(MemoryAccess::ALIGNED)).map(|&align| align.max(1).into());
    let without_operand = MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL | MemoryAccess::NON_PRIVATE_POINTER;
    (align, rest.get(mask.difference(without_operand).bits().count_ones() as usize..).unwrap_or_default())
}
