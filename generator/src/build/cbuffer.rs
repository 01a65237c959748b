//! HLSL's `cbuffer`, as clang writes it: a packed struct with explicit padding, and a global for each member.

use std::sync::Arc;

use spirv::StorageClass;

use super::shader::buffer_type;
use super::{ProgramBuilder, made_up_buffer};
use crate::input::Step;
use crate::ir::{IrGlobal, Metadata, ValueId};
use crate::keywords::{InstructionFlags, Linkage, Symbol};
use crate::ops::RowAttribute;
use crate::types::{AddrSpace, I32, IrType, Opaque, OpaqueName, OpaqueOrigin};

/// An aggregate starts a row, and so does each element of an array. Nothing else straddles two rows.
const ROW_BYTES: u32 = 16;

/// The last element of an array is laid out apart from the others, which are thus one or several.
const ARRAY_LENGTHS: [u32; 3] = [2, 3, 4];

fn packed(fields: impl IntoIterator<Item = IrType>) -> IrType {
    IrType::Struct { packed: true, fields: fields.into_iter().collect() }
}

fn padding(bytes: u32) -> Option<IrType> {
    let ty = Opaque { name: OpaqueName::Padding, types: Vec::new(), integers: vec![bytes], origin: OpaqueOrigin::Null };
    (bytes > 0).then(|| IrType::Opaque(Arc::new(ty)))
}

/// The positions of the fields that are not padding.
fn members(laid_out: &IrType) -> Vec<u32> {
    (0..laid_out.member_count()).filter(|&index| !matches!(laid_out.member(index), IrType::Opaque(_))).collect()
}

/// An aggregate is aligned to a row, and anything else to its lane.
fn hlsl_align(ty: &IrType) -> u32 {
    if ty.is_aggregate() { ROW_BYTES } else { u32::from(ty.bits() / 8) }
}

impl ProgramBuilder<'_> {
    /// Declares a buffer whose members have the types `U`, `T` and `U`, or whose one member is an array of `T`, and
    /// reads a scalar or a vector from it.
    pub(super) fn read_cbuffer(&mut self, step: &Step) {
        let [main, other] = &step.types;
        let declared = match step.op.op().has(RowAttribute::Array) {
            true => vec![main.array(self.choices.choose(&ARRAY_LENGTHS))],
            false => vec![other.clone(), main.clone(), other.clone()],
        };
        let layout = self.laid_out(&IrType::structure(declared.clone()));
        let place = self.new_place(made_up_buffer(self.size_of(&layout).next_multiple_of(ROW_BYTES)));
        let handle_type = buffer_type(layout.clone(), StorageClass::Uniform, false);
        let types: Vec<IrType> = members(&layout).into_iter().map(|index| layout.member(index).clone()).collect();
        // HLSL binds a cbuffer before the shader's first statement.
        let mut globals = Vec::new();
        self.fixed(|this| {
            let handle = this.bound_handle(&handle_type, &place, None);
            globals = this.named_constants(handle, &types, hlsl_align);
            handle
        });
        let chosen = self.choices.choose(&[1, 1, 2, 0]) % declared.len();
        let pointer = self.leaf_in(globals[chosen], &declared[chosen]);
        let value = self.load_aligned(pointer, hlsl_align(&self.pointee(pointer)));
        self.define(value);
    }

    /// The members of a `cbuffer`: globals that metadata ties to the variable that holds the handle.
    pub(super) fn named_constants(
        &mut self,
        handle: ValueId,
        types: &[IrType],
        align: impl Fn(&IrType) -> u32,
    ) -> Vec<ValueId> {
        let initializer = Some(self.poison(&self.ty(handle)));
        let holder =
            IrGlobal { name: "cb".into(), symbol: Linkage::External.into(), initializer, ..IrGlobal::default() };
        let holder = self.add_global(&self.ty(handle), AddrSpace::Private, holder);
        self.store(holder, handle);
        let member =
            |ty| IrGlobal { name: "member".into(), symbol: Symbol::HIDDEN, align: align(ty), ..IrGlobal::default() };
        let globals: Vec<ValueId> =
            types.iter().map(|ty| self.add_global(ty, AddrSpace::Uniform, member(ty))).collect();
        let operands = [holder].into_iter().chain(globals.iter().copied()).map(Metadata::Constant);
        self.module.metadata.push(("hlsl.cbs", Metadata::Node(operands.collect())));
        globals
    }

    /// The type that stands for `ty` in a constant buffer.
    fn laid_out(&self, ty: &IrType) -> IrType {
        match ty {
            IrType::Array(length, element) => {
                let element = self.laid_out(element);
                match self.padded_element(&element).filter(|_| *length > 1) {
                    // The last element has no padding.
                    Some(padded) => packed([padded.array(length - 1), element]),
                    None => element.array(*length),
                }
            }
            IrType::Struct { fields, .. } => {
                let (mut laid_out, mut end) = (Vec::new(), 0u32);
                for field in fields.iter().map(|field| self.laid_out(field)) {
                    let (size, start) = (self.size_of(&field), end.next_multiple_of(hlsl_align(&field)));
                    let straddles = start % ROW_BYTES + size > ROW_BYTES;
                    let start = if straddles { start.next_multiple_of(ROW_BYTES) } else { start };
                    laid_out.extend(padding(start - end).into_iter().chain([field]));
                    end = start + size;
                }
                packed(laid_out)
            }
            _ => ty.clone(),
        }
    }

    /// An element with the padding that fills its last row, if it needs any. To HLSL, three lanes take no fourth.
    fn padded_element(&self, element: &IrType) -> Option<IrType> {
        let size = element.lanes().map_or(self.size_of(element), |lanes| u32::from(lanes) * hlsl_align(element));
        Some(packed([element.clone(), padding(size.next_multiple_of(ROW_BYTES) - size)?]))
    }

    /// The address of a scalar or a vector in the laid-out form of `ty`.
    fn leaf_in(&mut self, pointer: ValueId, ty: &IrType) -> ValueId {
        if !ty.is_aggregate() {
            return pointer;
        }
        let (laid_out, chosen) = (self.pointee(pointer), self.choices.below(ty.member_count() as usize));
        let member = self.laid_out(ty.member(chosen as u32));
        let address = if let IrType::Array(length, _) = *ty {
            let index = if self.choices.flip() { self.integer(&I32, chosen as u128) } else { self.index_below(length) };
            match self.padded_element(&member).filter(|_| laid_out.is_packed()) {
                Some(padded) => {
                    let element = self.gep(padded, pointer, &[index], &member);
                    self.edit(element).flags = InstructionFlags::empty();
                    element
                }
                None => self.element_at(pointer, index),
            }
        } else {
            self.leaf_address(pointer, &[members(&laid_out)[chosen]]).0
        };
        self.leaf_in(address, ty.member(chosen as u32))
    }
}
