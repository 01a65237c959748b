//! A shader's resources beyond its plain buffers: other register spaces, arrays, counters and typed buffers.

use std::sync::Arc;

use kernelsmith_model::{Argument, Binding, Data};
use spirv::{Dim, ImageFormat, StorageClass};

use super::shader::{buffer_type, constant_block};
use super::{ProgramBuilder, made_up_buffer};
use crate::input::Step;
use crate::ir::ValueId;
use crate::keywords::{Linkage, PlainOpcode};
use crate::ops::{BuildRule, OpRow, RowAttribute};
use crate::types::{AddrSpace, BOOL, I8, I32, IrType, Opaque, OpaqueName, OpaqueOrigin, Sign};

/// Every Vulkan device has so many descriptor sets beside the first.
const REGISTER_SPACES: usize = 3;

/// The bindings below this are left to the resources whose numbers the backend assigns.
const FIRST_OWN_BINDING: u32 = 8;

/// An array of resources has so many, and so many elements of a buffer are read.
const ARRAY_LENGTH: u32 = 2;

/// The count that clang gives an array of resources with no bound.
const UNBOUNDED: u32 = u32::MAX;

const IMPLICIT_HANDLE: &str = "llvm.spv.resource.handlefromimplicitbinding";

/// So many buffers has a small shader, and a large one. Both exceed the register spaces that their set skips.
const RESOURCE_COUNTS: [u32; 2] = [5, 24];

/// One of several buffers in so many has an explicit register.
const EXPLICIT_PERIOD: u32 = 4;

/// An implicit binding's place in the order of declarations is unique in the module. This keeps those of several
/// buffers above those of single ones, of which no input has as many.
const FIRST_SHARED_ORDER: u32 = 1 << 20;

/// The formats that clang gives a writable typed buffer of 1, 2 and 4 channels. Any other has none.
const FORMATS: [(u8, Option<Sign>, [ImageFormat; 3]); 5] = {
    use ImageFormat::*;
    [
        (32, None, [R32f, Rg32f, Rgba32f]),
        (32, Some(Sign::Signed), [R32i, Rg32i, Rgba32i]),
        (32, Some(Sign::Unsigned), [R32ui, Rg32ui, Rgba32ui]),
        (64, Some(Sign::Signed), [R64i, Unknown, Unknown]),
        (64, Some(Sign::Unsigned), [R64ui, Unknown, Unknown]),
    ]
};

/// Where a resource is bound, and the string that names it.
pub(super) struct ResourcePlace {
    set: u32,
    binding: u32,
    name: ValueId,
}

fn typed_buffer(texel: &IrType, sign: Sign, is_writable: bool) -> IrType {
    let sign = (!texel.is_float()).then_some(sign);
    let formats = FORMATS.iter().find(|(bits, of, _)| (*bits, *of) == (texel.bits(), sign));
    let column = [None, Some(2), Some(4)].iter().position(|&lanes| lanes == texel.lanes());
    let format = formats.zip(column).filter(|_| is_writable).map_or(ImageFormat::Unknown, |(row, at)| row.2[at]);
    // The depth is unknown, it is neither arrayed nor multisampled, and 2 marks an image that is used with no sampler.
    let integers = vec![Dim::DimBuffer as u32, 2, 0, 0, 1 + u32::from(is_writable), format as u32];
    let name = if sign == Some(Sign::Signed) { OpaqueName::SignedImage } else { OpaqueName::Image };
    let types = vec![texel.element().clone()];
    IrType::Opaque(Arc::new(Opaque { name, types, integers, origin: OpaqueOrigin::Binding }))
}

impl ProgramBuilder<'_> {
    /// A free binding in one of the later register spaces, for which the launch passes `data`.
    pub(super) fn new_place(&mut self, data: Data) -> ResourcePlace {
        let set = 1 + self.choices.below(REGISTER_SPACES) as u32;
        self.place_at(set, FIRST_OWN_BINDING + self.kernel.resources.special.len() as u32, data)
    }

    fn place_at(&mut self, set: u32, binding: u32, data: Data) -> ResourcePlace {
        let special = &mut self.kernel.resources.special;
        special.push(Argument { binding: Some(Binding::Descriptor { set, binding }), data });
        let name = format!("s{}", special.len());
        ResourcePlace { set, binding, name: self.string(AddrSpace::Private, &name) }
    }

    /// The handle of a resource, or with a count and an index, of one of an array.
    pub(super) fn bound_handle(&mut self, ty: &IrType, place: &ResourcePlace, of: Option<(u32, ValueId)>) -> ValueId {
        self.handle_by("llvm.spv.resource.handlefrombinding", [place.set, place.binding], ty, place, of)
    }

    fn handle_by(
        &mut self,
        intrinsic: &'static str,
        [first, second]: [u32; 2],
        ty: &IrType,
        place: &ResourcePlace,
        of: Option<(u32, ValueId)>,
    ) -> ValueId {
        let (count, index) = of.unwrap_or_else(|| (1, self.integer(&I32, 0)));
        let [first, second, count] = [first, second, count].map(|integer| self.integer(&I32, integer.into()));
        self.intrinsic(intrinsic, std::slice::from_ref(ty), ty.clone(), &[first, second, count, index, place.name])
    }

    /// A handle in the form that the row asks for, in a descriptor set of its own, whose number comes with it.
    fn special_handle(&mut self, op: &OpRow, ty: &IrType) -> (ValueId, u32) {
        let set = self.kernel.resources.special.len() as u32 + 1;
        let place = self.place_at(set, 0, Data::Opaque);
        let of = op.is_of_resource_array().then(|| {
            let mut index = self.index_below(ARRAY_LENGTH);
            if op.has(RowAttribute::NonUniform) {
                index = self.intrinsic("llvm.spv.resource.nonuniformindex", &[], I32, &[index]);
            }
            (if op.has(RowAttribute::Unbounded) { UNBOUNDED } else { ARRAY_LENGTH }, index)
        });
        let handle = match op.has(RowAttribute::Implicit) {
            true => self.handle_by(IMPLICIT_HANDLE, [2 * set, set], ty, &place, of),
            false => self.bound_handle(ty, &place, of),
        };
        (handle, set)
    }

    /// Reads from a resource that the launch cannot describe.
    pub(super) fn read_special_binding(&mut self, op: &OpRow, ty: &IrType) {
        let pointer = if op.has(RowAttribute::Cbuffer) {
            // HLSL binds a cbuffer before the shader's first statement.
            self.fixed(|this| {
                let handle = this.special_handle(op, &buffer_type(constant_block(ty), StorageClass::Uniform, false)).0;
                let align = this.align_of(ty);
                this.named_constants(handle, std::slice::from_ref(ty), |_| align)[0]
            })
        } else {
            let has_counter = op.has(RowAttribute::Counter);
            let (handle, set) =
                self.special_handle(op, &buffer_type(ty.array(0), StorageClass::StorageBuffer, has_counter));
            let element = if has_counter { self.count(op, handle, set) } else { self.integer(&I32, 0) };
            self.resource_pointer(handle, element, ty.pointer(AddrSpace::Storage))
        };
        let value = self.load(pointer);
        self.observe(value);
    }

    /// Declares many buffers in one register space, as a real shader does, and reads from one. Some have a register,
    /// and the backend gives the others those that are left, in order.
    pub(super) fn read_one_of_several(&mut self, ty: &IrType) {
        let declared = self.kernel.resources.special.len() as u32;
        let (set, first_order) = (declared + REGISTER_SPACES as u32 + 1, FIRST_SHARED_ORDER + declared);
        let handle_type = buffer_type(ty.array(0), StorageClass::StorageBuffer, false);
        let mut bindings: Vec<u32> = (0..self.choices.choose(&RESOURCE_COUNTS)).collect();
        // Handles are made where they are first used, which need not be in the order of their declarations.
        let first_used = self.choices.below(bindings.len());
        bindings.rotate_left(first_used);
        let handles = bindings.into_iter().map(|binding| {
            let place = self.place_at(set, binding, Data::Opaque);
            match binding % EXPLICIT_PERIOD == 1 {
                true => self.bound_handle(&handle_type, &place, None),
                false => self.handle_by(IMPLICIT_HANDLE, [first_order + binding, set], &handle_type, &place, None),
            }
        });
        let handles: Vec<ValueId> = handles.collect();
        let (handle, zero) = (self.choices.choose(&handles), self.integer(&I32, 0));
        let pointer = self.resource_pointer(handle, zero, ty.pointer(AddrSpace::Storage));
        let value = self.load(pointer);
        self.observe(value);
    }

    /// Steps a buffer's counter, as `Append` and `Consume` do.
    fn count(&mut self, op: &OpRow, buffer: ValueId, set: u32) -> ValueId {
        let (intrinsic, numbers) = match op.has(RowAttribute::Explicit) {
            true => ("llvm.spv.resource.counterhandlefrombinding", [set, 1]),
            false => ("llvm.spv.resource.counterhandlefromimplicitbinding", [2 * set + 1, set]),
        };
        let [first, second] = numbers.map(|integer| self.integer(&I32, integer.into()));
        let ty = buffer_type(I32, StorageClass::StorageBuffer, true);
        let overloads = [ty.clone(), self.ty(buffer)];
        let counter = self.intrinsic(intrinsic, &overloads, ty, &[buffer, first, second]);
        let step = self.choices.choose(&[1, u128::MAX]);
        let step = self.integer(&I8, step);
        self.intrinsic("llvm.spv.resource.updatecounter", &overloads[..1], I32, &[counter, step])
    }

    /// Reads from one of two buffers, whose handle takes a detour. They are bound apart, or are elements of one array.
    pub(super) fn pass_handle(&mut self, op: &OpRow, ty: &IrType) {
        let handle_type = buffer_type(ty.array(0), StorageClass::StorageBuffer, false);
        let array = op.is_of_resource_array().then(|| self.new_place(Data::Opaque));
        let [first, second] = [0, 1].map(|index| match &array {
            Some(place) => {
                let index = self.integer(&I32, index);
                self.bound_handle(&handle_type, place, Some((ARRAY_LENGTH, index)))
            }
            None => {
                let place = self.new_place(made_up_buffer(ARRAY_LENGTH * self.size_of(ty)));
                self.bound_handle(&handle_type, &place, None)
            }
        });
        let (condition, index) = (self.operand(&BOOL), self.index_below(ARRAY_LENGTH));
        let handle = match op.rule() {
            Some(BuildRule::HandleSelect) => self.select(condition, first, second),
            Some(BuildRule::HandlePhi) => self.if_else(condition, |_| first, second),
            Some(BuildRule::HandleVariable) => {
                let nothing = self.poison(&handle_type);
                let variable = match self.choices.flip() {
                    true => self.global(AddrSpace::Private, nothing, Linkage::Internal),
                    false => self.alloca(&handle_type),
                };
                self.store(variable, first);
                self.load(variable)
            }
            _ => second,
        };
        let read = |this: &mut Self| {
            let pointer = this.resource_pointer(handle, index, ty.pointer(AddrSpace::Storage));
            this.load(pointer)
        };
        let value = if op.is(BuildRule::HandleParameter) { self.outline(&["noinline"], read) } else { read(self) };
        self.define(value);
    }

    /// Reads or writes a typed buffer of the row's own type through a pointer, as HLSL's subscript does.
    pub(super) fn access_texel(&mut self, step: &Step) {
        let operands = self.row_operands(step);
        let texel = operands.get(2).map_or_else(|| step.result(32).expect("a fixed type"), |&value| self.ty(value));
        let pointer = self.resource_pointer(operands[0], operands[1], texel.pointer(AddrSpace::Storage));
        match operands.get(2) {
            Some(&value) => self.store(pointer, value),
            None => {
                let value = self.load(pointer);
                self.observe(value);
            }
        }
    }

    /// The same for the typed buffer that has texels of the type `T`.
    pub(super) fn access_typed_buffer(&mut self, step: &Step) {
        let (op, texel) = (step.op.op(), &step.types[0]);
        let is_writable = !op.has(RowAttribute::Load) || self.choices.flip();
        let ty = typed_buffer(texel, step.type_arguments(32).types[0].sign, is_writable);
        let handle = if op.is_of_resource_array() { self.special_handle(op, &ty).0 } else { self.image_handle(&ty) };
        let index = self.index_below(ARRAY_LENGTH);
        let index = self.binary_with(PlainOpcode::Add, index, 1);
        let pointer = self.resource_pointer(handle, index, texel.pointer(AddrSpace::Storage));
        if let Some(value) = self.access_as_row_says(op, pointer) {
            self.observe(value);
        }
    }
}
