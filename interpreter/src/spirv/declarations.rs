//! Types, constants and global variables.
//!
//! A type without `Offset` or `ArrayStride` decorations lies as the build under test has it, and by default as in
//! OpenCL C. SPIR-V gives booleans and integers of odd widths no layout, so they get LLVM's, which can never make a finding.

use std::rc::Rc;

use kernelsmith_model::{Binding, Resource, Skip};
use rspirv::spirv::{FPEncoding, Op as SpirvOp, StorageClass};

use super::binary::{Instruction, grammar_of, malformed, number, string};
use super::{IdMeaning, Translator};
use crate::handles::{addressing_bits, filter_bits};
use crate::library::slot_of;
use crate::program::{Access, AddressSpace, CodeSection, Global, MachineOp, Reg, Type, TypeStructure};
use crate::value::{FloatFormat, Lane, LaneKind, MAX_WIDTH, Scalar, UndefOrigin};

const BFLOAT: u32 = FPEncoding::BFloat16KHR as u32;

/// The target's data layout aligns wider integers as it does `i64`.
const MAX_SCALAR_ALIGN: u64 = 8;

pub fn space_of(class: u32) -> Option<AddressSpace> {
    Some(match StorageClass::from_u32(class)? {
        StorageClass::Function | StorageClass::Private | StorageClass::Input | StorageClass::Output => {
            AddressSpace::Private
        }
        StorageClass::UniformConstant | StorageClass::PushConstant | StorageClass::CodeSectionINTEL => {
            AddressSpace::Constant
        }
        StorageClass::Workgroup => AddressSpace::Local,
        StorageClass::Generic => AddressSpace::Generic,
        _ => AddressSpace::Global,
    })
}

impl Translator<'_> {
    /// What fails here is only remembered, and stops the instructions that use it.
    pub(super) fn declare(&mut self, instruction: Instruction) -> Result<IdMeaning, Skip> {
        // Of the declarations that code can use, only a type has no type of its own.
        if instruction.ty == 0 {
            return self.declare_type(instruction).map(IdMeaning::Type);
        }
        let ty = self.ty(instruction.ty)?;
        let reg = match (instruction.op(), instruction.operands) {
            (SpirvOp::ConstantTrue | SpirvOp::SpecConstantTrue, _) => self.out.literal(Scalar::BOOL, true),
            (SpirvOp::ConstantFalse | SpirvOp::SpecConstantFalse | SpirvOp::ConstantNull, _) => {
                self.out.zero_or_undefined(&ty, LaneKind::Exact)?
            }
            (SpirvOp::Constant | SpirvOp::SpecConstant, words) => self.out.literal(ty.scalar(), number(words)),
            (SpirvOp::Undef, _) => self.out.zero_or_undefined(&ty, LaneKind::Undefined(UndefOrigin::CONSTANT))?,
            (SpirvOp::ConstantComposite | SpirvOp::SpecConstantComposite, parts) => {
                let parts = self.values(parts)?;
                self.out.composite(&ty, &parts)?
            }
            (SpirvOp::SpecConstantOp, &[opcode, ref operands @ ..]) => {
                let dest = self.out.register_for(&ty)?;
                self.out.section = CodeSection::Launch;
                self.operation(Instruction { grammar: grammar_of(opcode)?, operands, ..instruction }, dest)?;
                dest
            }
            (SpirvOp::ConstantFunctionPointerINTEL, &[function]) => {
                let routine = self.routine(function)?;
                *self.routine_addresses.entry(routine).or_insert_with(|| self.out.global(Global::Routine(routine)))
            }
            (SpirvOp::ConstantSampler, &[addressing, is_normalized, filter]) => self.out.literal(
                ty.scalar(),
                addressing_bits(addressing) | u32::from(is_normalized != 0) | filter_bits(filter),
            ),
            (SpirvOp::Variable, &[class, ref initializer @ ..]) => {
                self.variable(instruction, class, initializer.first().copied())?
            }
            _ => return Err(Skip::unsupported(instruction.grammar.opname)),
        };
        Ok(IdMeaning::Value(reg))
    }

    fn scalar(&self, scalar: Scalar, is_pointer: bool) -> Rc<Type> {
        let align = scalar.bytes().next_power_of_two().min(MAX_SCALAR_ALIGN);
        self.leaf(TypeStructure::Scalar(scalar), is_pointer, scalar.bytes().next_multiple_of(align), align)
    }

    /// A scalar or a vector, which has this size and alignment unless the build's layout tells.
    fn leaf(&self, structure: TypeStructure, is_pointer: bool, size: u64, align: u64) -> Rc<Type> {
        let measured = self.layout.and_then(|layout| Type::measured(structure.clone(), is_pointer, layout));
        measured.unwrap_or_else(|| Type::new(structure, size, align))
    }

    fn declare_type(&mut self, instruction: Instruction) -> Result<Rc<Type>, Skip> {
        let decorations = self.decorations(instruction.id);
        let scalar = |scalar| self.scalar(scalar, false);
        Ok(match (instruction.op(), instruction.operands) {
            (SpirvOp::TypeVoid | SpirvOp::TypeFunction | SpirvOp::TypeOpaque, _) => Type::empty(),
            (SpirvOp::TypeBool, _) => scalar(Scalar::BOOL),
            (SpirvOp::TypeInt, &[width @ 1..=MAX_WIDTH, _]) => scalar(Scalar::Int(width as u8)),
            (SpirvOp::TypeFloat, [16]) => scalar(Scalar::Float(FloatFormat::Half)),
            (SpirvOp::TypeFloat, [16, BFLOAT]) => scalar(Scalar::Float(FloatFormat::Bfloat)),
            (SpirvOp::TypeFloat, [32]) => scalar(Scalar::Float(FloatFormat::Single)),
            (SpirvOp::TypeFloat, [64]) => scalar(Scalar::Float(FloatFormat::Double)),
            (SpirvOp::TypeVector, &[element, count]) => {
                let (element, count) = (self.ty(element)?, u64::from(count));
                let stride = u64::from(element.scalar().width());
                let size = (stride * count).div_ceil(8).next_power_of_two();
                self.leaf(TypeStructure::Sequence { element, count, stride }, false, size, size)
            }
            (SpirvOp::TypeArray | SpirvOp::TypeRuntimeArray, &[element, ref length @ ..]) => {
                let (element, length) = (self.ty(element)?, self.values(length)?);
                let count = length.first().map_or(Ok(0), |&length| self.out.immediate(length))?.into();
                let stride = decorations.array_stride.map_or(element.size, u64::from);
                Type::array(element, count, stride)
            }
            (SpirvOp::TypeStruct, members) => {
                let members = members.iter().map(|&member| self.ty(member)).collect::<Result<_, _>>()?;
                Type::of_members(members, decorations.is_packed, |index| decorations.offset_of(index))
            }
            (
                SpirvOp::TypePointer
                | SpirvOp::TypeForwardPointer
                | SpirvOp::TypeImage
                | SpirvOp::TypeSampler
                | SpirvOp::TypeSampledImage
                | SpirvOp::TypeEvent
                | SpirvOp::TypeDeviceEvent
                | SpirvOp::TypeQueue
                | SpirvOp::TypePipe
                | SpirvOp::TypeCooperativeMatrixKHR
                | SpirvOp::TypeReserveId,
                _,
            ) => self.scalar(self.out.program.pointer, true),
            _ => return Err(Skip::unsupported(instruction.grammar.opname)),
        })
    }

    fn stage_binding(&self, variable: u32, class: u32) -> Option<Binding> {
        let is_output = class == StorageClass::Output as u32;
        if !self.out.program.is_shader || !(is_output || class == StorageClass::Input as u32) {
            return None;
        }
        let decorations = self.annotations(SpirvOp::Decorate, variable);
        let slot = slot_of(decorations.filter_map(|words| words.first_chunk::<2>().map(|&pair| pair.into())))?;
        Some(Binding::Stage { is_output, slot }).filter(|&binding| self.symbols.is_provided(binding))
    }

    fn variable(&mut self, instruction: Instruction, class: u32, initializer: Option<u32>) -> Result<Reg, Skip> {
        let (decorations, pointee) = (self.decorations(instruction.id), self.pointer_type(instruction.ty)?.pointee);
        let (ty, space) = (self.ty(pointee)?, space_of(class).ok_or_else(malformed)?);
        if let Some(binding) = self.stage_binding(instruction.id, class) {
            return Ok(self.out.global(Global::Resource(binding)));
        } else if let Some(built_in) = decorations.built_in {
            return self.out.built_in_variable(built_in, &ty);
        } else if class == StorageClass::PushConstant as u32 {
            return Ok(self.out.global(Global::Resource(Binding::PushConstants)));
        } else if let (Some(set), Some(binding)) = (decorations.set, decorations.binding) {
            let name = self.annotations(SpirvOp::Name, instruction.id).next().map(string).unwrap_or_default();
            let resource = self.symbols.resource(&name, Resource { set, number: binding, ..Resource::default() })?;
            match ty.structure {
                TypeStructure::Sequence { .. } => _ = self.resource_arrays.insert(instruction.id, resource),
                TypeStructure::Scalar(_) if !self.is_handle(pointee) => {}
                _ => return Ok(self.out.global(Global::Resource(resource.into()))),
            }
            return Err(Skip::unsupported("a resource that is not one buffer, image or sampler"));
        }
        let initializer = initializer.map(|id| self.value(id)).transpose()?;
        let align = decorations.alignment_of(&ty);
        // SPIR-V has no such array, so the backend gives it a type that only holds its place.
        let is_imported_as_dynamic =
            decorations.import.as_ref().is_some_and(|name| self.symbols.is_dynamic_local(name));
        if space == AddressSpace::Local && (is_imported_as_dynamic || self.dynamic_locals.contains(&instruction.id)) {
            return Ok(self.out.dynamic_local_memory(align));
        }
        let read_only = space == AddressSpace::Constant || decorations.is_constant;
        let address = self.out.global(Global::Variable { size: ty.size, align, space, read_only });
        self.out.section = CodeSection::initialising(space);
        match (initializer, &decorations.import) {
            (Some(value), _) => self.out.emit(MachineOp::Store(Access::of(&ty, 1)), Reg::NONE, &[address, value]),
            (None, None) => self.out.fill(
                address,
                Lane::arbitrary(Scalar::I8, LaneKind::Undefined(UndefOrigin::UNINITIALISED)),
                ty.size,
            ),
            (None, Some(name)) => {
                self.imports.push(name.clone());
                self.out.fill(address, Lane::arbitrary(Scalar::I8, LaneKind::Unknown), ty.size);
            }
        }
        Ok(address)
    }
}
