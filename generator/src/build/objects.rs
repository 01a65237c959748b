//! New objects in each address space. Each is initialised, and no other work-item writes to it.

use kernelsmith_model::Data;

use super::constants::{CONSTANT_CODES, FIRST_MIXED_CODE};
use super::{NATURAL_ALIGN, ProgramBuilder, made_up_buffer};
use crate::input::operand::LOAD;
use crate::ir::{Definition, ValueId};
use crate::keywords::{Linkage, PlainOpcode};
use crate::ops::{BuildRule, KnownRow, OpRow};
use crate::target::Runtime;
use crate::types::{AddrSpace, I32, IrType};

/// An aggregate with more leaves than this is initialised by one store of a constant, to keep the step short.
const STORED_LEAVES: usize = 4;

impl ProgramBuilder<'_> {
    pub(super) fn object(&mut self, space: AddrSpace, ty: &IrType) -> ValueId {
        let pointer = match space {
            AddrSpace::Generic => {
                let space = self.choices.choose(&[AddrSpace::Global, AddrSpace::Private, AddrSpace::Local]);
                let specific = self.object(space, ty);
                return self.cast_to(specific, AddrSpace::Generic);
            }
            AddrSpace::Constant => {
                let code = self.choices.below(CONSTANT_CODES);
                return self.constant(&ty.pointer(space), code as u64);
            }
            // The launch fills the buffer, so a slot in it needs no store.
            AddrSpace::Global if ty.is_plain() => return self.output_slot(ty),
            AddrSpace::Global | AddrSpace::Device | AddrSpace::Host | AddrSpace::Static => {
                return self.variable(space, ty, Linkage::Internal);
            }
            AddrSpace::Storage | AddrSpace::Uniform | AddrSpace::Push => return self.shader_object(space, ty),
            AddrSpace::Local => {
                let undefined = self.add_value(self.one_each(ty), Definition::Undef);
                let array = self.global(space, undefined, Linkage::Internal);
                self.own_element(array)
            }
            AddrSpace::Private | AddrSpace::Input | AddrSpace::Output | AddrSpace::Code => self.alloca(ty),
        };
        self.initialise(pointer);
        pointer
    }

    /// A type with room for each work-item.
    pub(super) fn one_each(&self, ty: &IrType) -> IrType {
        if self.options.work_items() == 1 { ty.clone() } else { ty.array(self.options.work_items()) }
    }

    pub(super) fn own_element(&mut self, array: ValueId) -> ValueId {
        if self.options.work_items() == 1 {
            return array;
        }
        let id = self.work_item();
        self.element_at(array, id)
    }

    /// A global variable, with an initialiser where its type allows.
    pub(super) fn variable(&mut self, space: AddrSpace, ty: &IrType, linkage: Linkage) -> ValueId {
        // Each invocation of a shader has its own static variables.
        let whole = if space == AddrSpace::Static { ty.clone() } else { self.one_each(ty) };
        let code = self.choices.below(CONSTANT_CODES);
        let initializer = if self.has_constants(ty) { self.constant(&whole, code as u64) } else { self.zero(&whole) };
        let global = self.global(space, initializer, linkage);
        let pointer = if space == AddrSpace::Static { global } else { self.own_element(global) };
        if !self.has_constants(ty) {
            self.initialise(pointer);
        }
        pointer
    }

    pub(super) fn initialise(&mut self, pointer: ValueId) {
        let ty = self.pointee(pointer);
        let leaves = ty.leaves();
        if leaves.len() > STORED_LEAVES && self.has_constants(&ty) {
            let code = self.choices.below(CONSTANT_CODES);
            let value = self.constant(&ty, code as u64);
            return self.store(pointer, value);
        }
        for path in leaves {
            let (leaf, align) = self.leaf_address(pointer, &path);
            let value = self.operand(&self.pointee(leaf));
            self.store_aligned(leaf, value, align);
        }
    }

    /// The address of the member at the end of a path, and a bound on its alignment.
    pub(super) fn leaf_address(&mut self, pointer: ValueId, path: &[u32]) -> (ValueId, u32) {
        if path.is_empty() {
            return (pointer, NATURAL_ALIGN);
        }
        let whole = self.pointee(pointer);
        let (mut ty, mut align, mut indices) = (&whole, NATURAL_ALIGN, vec![self.integer(&I32, 0)]);
        for &index in path {
            align = if ty.is_packed() { 1 } else { align };
            indices.push(self.integer(&I32, index.into()));
            ty = ty.member(index);
        }
        (self.gep(whole.clone(), pointer, &indices, ty), align)
    }

    /// Whether storing such a value here could leave a dangling pointer once the helper returns.
    pub(super) fn would_escape(&self, ty: &IrType) -> bool {
        ty.may_point_to_stack() && self.function() != self.entry_point()
    }

    /// An object that comes from outside the function: a variable of some linkage, or a kernel argument.
    pub(super) fn declare_object(&mut self, op: &OpRow, ty: &IrType) {
        let size = self.size_of(ty);
        let pointer = match op.rule() {
            Some(BuildRule::Variable) if self.would_escape(ty) => None,
            Some(BuildRule::Variable) => {
                let linkage = self.choices.choose(&[
                    Linkage::Internal,
                    Linkage::External,
                    Linkage::Private,
                    Linkage::LinkOnceOdr,
                ]);
                Some(self.variable(AddrSpace::Global, ty, linkage))
            }
            _ if !ty.is_plain() => None,
            Some(BuildRule::ByvalArgument) => self.byval_argument(ty),
            Some(BuildRule::ByrefArgument) => self.byref_argument(ty),
            Some(BuildRule::DynamicLocal) => self.dynamic_local(ty),
            Some(BuildRule::ConstantArgument) => self.argument(&ty.pointer(AddrSpace::Constant), made_up_buffer(size)),
            _ => self.local_argument(ty),
        };
        if let Some(pointer) = pointer {
            self.define(pointer);
        }
    }

    /// This work-item's part of a new argument in local memory.
    fn local_argument(&mut self, ty: &IrType) -> Option<ValueId> {
        let size = self.size_of(ty) * self.options.work_items();
        let array = self.argument(&self.one_each(ty).pointer(AddrSpace::Local), Data::Local(size as usize))?;
        let pointer = self.own_element(array);
        self.initialise(pointer);
        Some(pointer)
    }

    /// Loads from a constant array at a variable index, which the optimizer cannot fold.
    pub(super) fn read_initialiser(&mut self, ty: &IrType) {
        if self.has_constants(ty) {
            let code = FIRST_MIXED_CODE + self.choices.below(CONSTANT_CODES - FIRST_MIXED_CODE);
            let table = self.constant(&ty.array(2), code as u64);
            let table = self.global(AddrSpace::Constant, table, Linkage::Internal);
            let index = self.index_below(2);
            let element = self.element_at(table, index);
            let value = self.load(element);
            self.define(value);
        }
    }

    /// An operand as an index below `bound`.
    pub(super) fn index_below(&mut self, bound: u32) -> ValueId {
        let ty = self.choices.choose(&[I32, self.size_type()]);
        let index = self.operand(&ty);
        self.below(index, bound.into())
    }

    /// Each work-item writes a value to local memory, and reads its neighbour's.
    pub(super) fn exchange(&mut self, ty: &IrType) {
        let undefined = self.add_value(ty.array(self.options.work_items()), Definition::Undef);
        let array = self.global(AddrSpace::Local, undefined, Linkage::Internal);
        let (id, value) = (self.work_item(), self.operand(ty));
        let own = self.element_at(array, id);
        self.store(own, value);
        self.barrier();
        let neighbour = if self.options.grid().local[0] > 1 { self.binary_with(PlainOpcode::Xor, id, 1) } else { id };
        let other = self.element_at(array, neighbour);
        let value = self.load(other);
        // In a loop, the next round's store must wait for this load.
        self.barrier();
        self.define(value);
    }

    fn barrier(&mut self) {
        match self.target().runtime {
            Runtime::OpenCl => _ = self.named_row(KnownRow::KernelBarrier.id(), LOAD),
            Runtime::Compute => _ = self.named_row(KnownRow::ShaderBarrier.id(), LOAD),
            Runtime::Amd => self.amd_barrier(),
            Runtime::Graphics => {}
        }
    }
}
