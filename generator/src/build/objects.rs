//! New objects in each address space. Each is initialised, and no other work-item writes to it.

use kernelsmith_model::Data;

use super::Builder;
use super::kernel::made_up_buffer;
use super::operand_codes::LOAD;
use crate::ir::{Definition, Linkage, Value};
use crate::ops::Op;
use crate::types::{I32, Space, Type};

/// An aggregate with more leaves than this is initialised by one store of a constant.
const STORED_LEAVES: usize = 4;

impl Builder<'_> {
    pub(super) fn object(&mut self, space: Space, ty: &Type) -> Value {
        let pointer = match space {
            Space::Generic => {
                let space = self.dice.choose(&[Space::Global, Space::Private, Space::Local]);
                let specific = self.object(space, ty);
                return self.cast_to(specific, Space::Generic);
            }
            Space::Constant => {
                let code = self.dice.below(128);
                return self.constant(&ty.pointer(space), code as u64);
            }
            // The launch fills the buffer, so a slot in it needs no store.
            Space::Global if ty.is_plain() => return self.output_slot(ty),
            Space::Global | Space::Device | Space::Host | Space::Static => {
                return self.variable(space, ty, Linkage::Internal);
            }
            Space::Storage | Space::Uniform | Space::Push => return self.shader_object(space, ty),
            Space::Local => {
                let undefined = self.add_value(self.one_each(ty), Definition::Undef);
                let array = self.global(space, undefined, Linkage::Internal);
                self.own_element(array)
            }
            Space::Private | Space::Input => self.alloca(ty),
        };
        self.initialise(pointer);
        pointer
    }

    /// A type with room for each work-item.
    fn one_each(&self, ty: &Type) -> Type {
        if self.options.work_items() == 1 { ty.clone() } else { ty.array(self.options.work_items()) }
    }

    fn own_element(&mut self, array: Value) -> Value {
        if self.options.work_items() == 1 {
            return array;
        }
        let id = self.work_item();
        self.element_at(array, id)
    }

    /// A global variable, with an initialiser where its type allows.
    pub(super) fn variable(&mut self, space: Space, ty: &Type, linkage: Linkage) -> Value {
        // Each invocation of a shader has its own static variables.
        let whole = if space == Space::Static { ty.clone() } else { self.one_each(ty) };
        let code = self.dice.below(128);
        let initializer = if self.has_constants(ty) { self.constant(&whole, code as u64) } else { self.zero(&whole) };
        let global = self.global(space, initializer, linkage);
        let pointer = if space == Space::Static { global } else { self.own_element(global) };
        if !self.has_constants(ty) {
            self.initialise(pointer);
        }
        pointer
    }

    pub(super) fn initialise(&mut self, pointer: Value) {
        let ty = self.pointee(pointer);
        let leaves = ty.leaves();
        if leaves.len() > STORED_LEAVES && self.has_constants(&ty) {
            let code = self.dice.below(128);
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
    pub(super) fn leaf_address(&mut self, pointer: Value, path: &[u32]) -> (Value, u32) {
        if path.is_empty() {
            return (pointer, u32::MAX);
        }
        let whole = self.pointee(pointer);
        let (mut ty, mut align, mut indices) = (&whole, u32::MAX, vec![self.integer(&I32, 0)]);
        for &index in path {
            align = if ty.is_packed() { 1 } else { align };
            indices.push(self.integer(&I32, index.into()));
            ty = ty.member(index);
        }
        (self.gep(whole.clone(), pointer, &indices, ty), align)
    }

    /// Whether storing such a value here could leave a dangling pointer once the helper returns.
    pub(super) fn would_escape(&self, ty: &Type) -> bool {
        ty.may_point_to_stack() && self.function() != self.entry_point()
    }

    /// An object that comes from outside the function: a variable of some linkage, or a kernel argument.
    pub(super) fn declare_object(&mut self, op: &Op, ty: &Type) {
        let (size, items) = (self.size_of(ty), self.options.work_items());
        let pointer = match op.stem {
            "variable" if self.would_escape(ty) => None,
            "variable" => {
                let linkage =
                    self.dice.choose(&[Linkage::Internal, Linkage::External, Linkage::Private, Linkage::LinkOnceOdr]);
                Some(self.variable(Space::Global, ty, linkage))
            }
            _ if !ty.is_plain() => None,
            "byval-argument" => self.byval_argument(ty),
            "constant-argument" => self.argument(&ty.pointer(Space::Constant), made_up_buffer(size)),
            _ => self.argument(&self.one_each(ty).pointer(Space::Local), Data::Local((size * items) as usize)).map(
                |array| {
                    let pointer = self.own_element(array);
                    self.initialise(pointer);
                    pointer
                },
            ),
        };
        pointer.into_iter().for_each(|pointer| self.define(pointer));
    }

    /// Loads from a constant array at a variable index, which the optimizer cannot fold.
    pub(super) fn read_initialiser(&mut self, ty: &Type) {
        if self.has_constants(ty) {
            let code = 48 + self.dice.below(80);
            let table = self.constant(&ty.array(2), code as u64);
            let table = self.global(Space::Constant, table, Linkage::Internal);
            let index = self.index_below(2);
            let element = self.element_at(table, index);
            let value = self.load(element);
            self.define(value);
        }
    }

    /// An operand as an index below `bound`.
    pub(super) fn index_below(&mut self, bound: u32) -> Value {
        let ty = self.dice.choose(&[I32, self.size_type()]);
        let index = self.operand(&ty);
        self.below(index, bound.into())
    }

    /// Each work-item writes a value to local memory, and reads its neighbour's.
    pub(super) fn exchange(&mut self, ty: &Type) {
        let undefined = self.add_value(ty.array(self.options.work_items()), Definition::Undef);
        let array = self.global(Space::Local, undefined, Linkage::Internal);
        let (id, value) = (self.work_item(), self.operand(ty));
        let own = self.element_at(array, id);
        self.store(own, value);
        self.barrier();
        let neighbour = if self.options.grid().local[0] > 1 { self.binary_with("xor", id, 1) } else { id };
        let other = self.element_at(array, neighbour);
        let value = self.load(other);
        // In a loop, the next round's store must wait for this load.
        self.barrier();
        self.define(value);
    }

    fn barrier(&mut self) {
        let name = if self.is_shader() { "llvm.spv.group.memory.barrier.with.group.sync" } else { "cl.barrier" };
        self.named_row(name, LOAD);
    }
}
