//! Types, constants and global variables.
//!
//! A type without `Offset` or `ArrayStride` decorations lies as in OpenCL C. SPIR-V gives booleans
//! and integers of odd widths no layout, so they get LLVM's, which can never make a finding.

use std::rc::Rc;

use rspirv::spirv::{Op as Opcode, StorageClass};

use super::binary::{Instruction, grammar_of, malformed, number};
use super::{Entity, Translator};
use crate::program::{Access, Global, Op, Reg, Section, Shape, Space, Type};
use crate::value::{Cause, Format, Kind, Lane, MAX_WIDTH, Scalar};
use crate::{Binding, Skip};

/// `FPEncoding`'s `BFloat16KHR`.
const BFLOAT: u32 = 0;

fn scalar(scalar: Scalar) -> Rc<Type> {
    let align = scalar.bytes().next_power_of_two().min(8);
    Type::new(Shape::Scalar(scalar), scalar.bytes().next_multiple_of(align), align)
}

pub fn space_of(class: u32) -> Option<Space> {
    Some(match StorageClass::from_u32(class)? {
        StorageClass::Function | StorageClass::Private | StorageClass::Input | StorageClass::Output => Space::Private,
        StorageClass::UniformConstant | StorageClass::PushConstant | StorageClass::CodeSectionINTEL => Space::Constant,
        StorageClass::Workgroup => Space::Local,
        StorageClass::Generic => Space::Generic,
        _ => Space::Global,
    })
}

impl Translator<'_> {
    /// What fails here is only remembered, and stops the instructions that use it.
    pub(super) fn declare(&mut self, instruction: Instruction) -> Result<Entity, Skip> {
        if instruction.grammar.opname.starts_with("Type") {
            return self.declare_type(instruction).map(Entity::Type);
        }
        let ty = self.ty(instruction.ty)?;
        let reg = match (instruction.op(), instruction.operands) {
            (Opcode::ConstantTrue | Opcode::SpecConstantTrue, _) => self.out.literal(Scalar::BOOL, true),
            (Opcode::ConstantFalse | Opcode::SpecConstantFalse | Opcode::ConstantNull, _) => {
                self.out.uniform(&ty, Kind::Exact)?
            }
            (Opcode::Constant | Opcode::SpecConstant, words) => self.out.literal(ty.scalar(), number(words)),
            (Opcode::Undef, _) => self.out.uniform(&ty, Kind::Undefined(Cause::CONSTANT))?,
            (Opcode::ConstantComposite | Opcode::SpecConstantComposite, parts) => {
                let parts = self.values(parts)?;
                self.out.composite(&ty, &parts)?
            }
            (Opcode::SpecConstantOp, &[opcode, ref operands @ ..]) => {
                let dest = self.out.register_for(&ty)?;
                self.out.section = Section::Launch;
                self.operation(Instruction { grammar: grammar_of(opcode)?, operands, ..instruction }, dest)?;
                dest
            }
            (Opcode::ConstantFunctionPointerINTEL, &[function]) => {
                let routine = self.routine(function)?;
                self.out.global(Global::Routine(routine))
            }
            (Opcode::Variable, &[class, ref initializer @ ..]) => {
                self.variable(instruction, class, initializer.first().copied())?
            }
            _ => return Err(Skip::unsupported(instruction.grammar.opname)),
        };
        Ok(Entity::Value(reg))
    }

    fn declare_type(&mut self, instruction: Instruction) -> Result<Rc<Type>, Skip> {
        let decorations = self.decorations(instruction.id);
        Ok(match (instruction.op(), instruction.operands) {
            (Opcode::TypeVoid | Opcode::TypeFunction | Opcode::TypeOpaque, _) => Type::empty(),
            (Opcode::TypeBool, _) => scalar(Scalar::BOOL),
            (Opcode::TypeInt, &[width @ 1..=MAX_WIDTH, _]) => scalar(Scalar::Int(width as u8)),
            (Opcode::TypeFloat, [16]) => scalar(Scalar::Float(Format::Half)),
            (Opcode::TypeFloat, [16, BFLOAT]) => scalar(Scalar::Float(Format::Bfloat)),
            (Opcode::TypeFloat, [32]) => scalar(Scalar::Float(Format::Single)),
            (Opcode::TypeFloat, [64]) => scalar(Scalar::Float(Format::Double)),
            (Opcode::TypeVector, &[element, count]) => {
                let (element, count) = (self.ty(element)?, u64::from(count));
                let stride = u64::from(element.scalar().width());
                let size = (stride * count).div_ceil(8).next_power_of_two();
                Type::new(Shape::Sequence { element, count, stride }, size, size)
            }
            (Opcode::TypeArray | Opcode::TypeRuntimeArray, &[element, ref length @ ..]) => {
                let (element, length) = (self.ty(element)?, self.values(length)?);
                let count = length.first().map_or(Ok(0), |&length| self.out.immediate(length))?.into();
                let (stride, align) = (decorations.array_stride.map_or(element.size, u64::from), element.align);
                Type::new(
                    Shape::Sequence { element, count, stride: stride.saturating_mul(8) },
                    stride.saturating_mul(count),
                    align,
                )
            }
            (Opcode::TypeStruct, member_types) => {
                let (mut members, mut end, mut align) = (Vec::new(), 0u64, 1);
                let aligned = |offset: u64, align| offset.checked_next_multiple_of(align).unwrap_or(u64::MAX);
                for (index, &member) in (0..).zip(member_types) {
                    let member = self.ty(member)?;
                    let member_align = if decorations.is_packed { 1 } else { member.align };
                    let given = decorations.offsets.iter().find(|(member, _)| *member == index);
                    let offset = given.map_or(aligned(end, member_align), |&(_, offset)| offset.into());
                    (end, align) = (end.max(offset.saturating_add(member.size)), align.max(member_align));
                    members.push((offset, member));
                }
                Type::new(Shape::Struct(members), aligned(end, align), align)
            }
            (
                Opcode::TypePointer
                | Opcode::TypeForwardPointer
                | Opcode::TypeImage
                | Opcode::TypeSampler
                | Opcode::TypeSampledImage
                | Opcode::TypeEvent
                | Opcode::TypeDeviceEvent
                | Opcode::TypeQueue
                | Opcode::TypePipe
                | Opcode::TypeReserveId,
                _,
            ) => scalar(self.out.program.pointer),
            _ => return Err(Skip::unsupported(instruction.grammar.opname)),
        })
    }

    fn variable(&mut self, instruction: Instruction, class: u32, initializer: Option<u32>) -> Result<Reg, Skip> {
        let (decorations, pointee) = (self.decorations(instruction.id), self.pointee(instruction.ty)?.1);
        let (ty, space) = (self.ty(pointee)?, space_of(class).ok_or_else(malformed)?);
        if let Some(built_in) = decorations.built_in {
            return self.out.built_in_variable(&format!("{built_in:?}"), &ty);
        } else if class == StorageClass::PushConstant as u32 {
            return Ok(self.out.global(Global::Resource(Binding::PushConstants)));
        } else if let (Some(set), Some(binding)) = (decorations.set, decorations.binding) {
            if !matches!(ty.shape, Shape::Struct(_)) {
                return Err(Skip::unsupported("a resource that is not one buffer"));
            }
            return Ok(self.out.global(Global::Resource(Binding::Descriptor { set, binding })));
        }
        let initializer = initializer.map(|id| self.value(id)).transpose()?;
        let align = ty.align.max(decorations.alignment.unwrap_or(1).into());
        let read_only = space == Space::Constant || decorations.is_constant;
        let address = self.out.global(Global::Variable { size: ty.size, align, space, read_only });
        self.out.section = Section::initialising(space);
        match (initializer, &decorations.import) {
            (Some(value), _) => self.out.emit(Op::Store(Access::of(&ty, 1)), Reg::NONE, &[address, value]),
            (None, None) => {
                self.out.fill(address, Lane::void(Scalar::I8, Kind::Undefined(Cause::UNINITIALISED)), ty.size)
            }
            (None, Some(name)) => {
                self.imports.push(name.clone());
                self.out.fill(address, Lane::void(Scalar::I8, Kind::Unknown), ty.size);
            }
        }
        Ok(address)
    }
}
