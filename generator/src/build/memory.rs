//! Steps that compute addresses, or treat memory as bytes.

use super::Builder;
use crate::ir::{Attribute, Linkage, Operation, Value};
use crate::ops::Op;
use crate::types::{BOOL, I8, I32, I64, Space, Type};
use crate::{LLVM_21, Step};

fn space_of(op: &Op) -> Space {
    Space::named(op.variant).expect("the row names an address space")
}

impl Builder<'_> {
    /// A GEP into an aggregate. Its result joins the pool, or is loaded from or stored to at once.
    pub(super) fn address_member(&mut self, op: &Op, whole: &Type) {
        let space = space_of(op);
        let base = self.operand(&whole.pointer(space));
        let (mut ty, mut align, mut indices) = (whole, u32::MAX, vec![self.integer(&I32, 0)]);
        // Pointers in the pool are aligned, so theirs stop short of a packed struct.
        while ty.member_count() > 0 && !(op.stem == "gep" && ty.is_packed()) {
            let index = self.dice.below(ty.member_count() as usize) as u32;
            let variable = matches!(ty, Type::Array(..)) && self.dice.flip();
            indices.push(if variable { self.index_below(ty.member_count()) } else { self.integer(&I32, index.into()) });
            align = if ty.is_packed() { 1 } else { align };
            ty = ty.member(index);
            if self.dice.below(4) == 3 {
                break;
            }
        }
        if let Some(lanes) = ty.lanes().filter(|_| ty.is_plain() && self.dice.below(4) == 3) {
            indices.push(self.index_below(lanes.into()));
            ty = ty.element();
        }
        let pointer = self.gep(whole.clone(), base, &indices, ty);
        self.edit(pointer).flags = self.dice.choose(&[&["inbounds"][..], &[], &["inbounds", "nuw"]]).to_vec();
        match op.stem {
            "gep" => self.define(pointer),
            "gep-store" if self.is_writable(space) && !self.would_escape(ty) => {
                let value = self.operand(ty);
                self.store_aligned(pointer, value, align);
                self.mark_written(base);
            }
            _ => {
                let value = self.load_aligned(pointer, align);
                self.define(value);
            }
        }
    }

    fn is_writable(&self, space: Space) -> bool {
        !matches!(space, Space::Constant | Space::Uniform | Space::Push)
    }

    pub(super) fn generic_round_trip(&mut self, op: &Op, ty: &Type) {
        let space = space_of(op);
        let pointers = [(); 2].map(|()| {
            let specific = self.operand(&ty.pointer(space));
            self.cast_to(specific, Space::Generic)
        });
        let condition = self.operand(&BOOL);
        let generic = self.select(condition, pointers[0], pointers[1]);
        let specific = self.cast_to(generic, space);
        self.define(specific);
    }

    /// Arithmetic on pointers into one array of two elements, whose results do not depend on its address.
    pub(super) fn pointer_arithmetic(&mut self, op: &Op, ty: &Type) {
        let (space, size_type) = (space_of(op), self.size_type());
        let array = self.operand(&ty.array(2).pointer(space));
        let index = self.operand(&size_type);
        let index = self.below(index, 2);
        let result = match op.stem {
            "byte-offset" => {
                let offset = self.binary_with("mul", index, self.size_of(ty).into());
                self.gep(I8, array, &[offset], ty)
            }
            "integer-round-trip" => {
                let address = self.plain("ptrtoint", size_type, &[array]);
                let offset = self.binary_with("mul", index, self.size_of(ty).into());
                let sum = self.binary("add", address, offset);
                self.plain("inttoptr", ty.pointer(space), &[sum])
            }
            "pointer-vector" => {
                let lanes = [0, 1].map(|lane| self.size(lane)).to_vec();
                let indices = self.composite(&size_type.with_lanes(Some(2)), lanes);
                let pointers =
                    self.emit(ty.pointer(space).with_lanes(Some(2)), Operation::Gep(ty.clone()), &[array, indices]);
                self.plain("extractelement", ty.pointer(space), &[pointers, index])
            }
            stem => {
                let other = self.index_below(2);
                let pair = [index, other].map(|index| self.gep(ty.clone(), array, &[index], ty));
                if stem == "pointer-order" {
                    let predicate = self.dice.choose(&["icmp.eq", "icmp.ne", "icmp.ult", "icmp.uge"]);
                    self.binary(predicate, pair[0], pair[1])
                } else {
                    let [left, right] = pair.map(|pointer| self.plain("ptrtoint", size_type.clone(), &[pointer]));
                    self.binary("sub", left, right)
                }
            }
        };
        self.define(result);
    }

    /// Reads or writes part of an array of integers as another type.
    pub(super) fn pun(&mut self, step: &Step) {
        let (op, [stored, punned]) = (step.op.op(), &step.types);
        let (size, punned_size) = (self.size_of(stored), self.size_of(punned));
        let length = punned_size.div_ceil(size);
        if length > 4 {
            return;
        }
        let whole = if length == 1 { stored.clone() } else { stored.array(length) };
        let base = self.operand(&whole.pointer(space_of(op)));
        let pointer = match self.dice.below((size / punned_size).max(1) as usize) {
            0 => self.retype(base, punned),
            index => {
                let index = self.size(index as u32);
                self.gep(punned.clone(), base, &[index], punned)
            }
        };
        if op.stem == "pun-load" {
            let value = self.load_aligned(pointer, size);
            return self.define(value);
        }
        let value = self.operand(punned);
        let value = self.guard(value, "number", &step.binding(0));
        self.store_aligned(pointer, value, size);
        self.mark_written(base);
    }

    pub(super) fn memory_intrinsic(&mut self, op: &Op, ty: &Type) {
        let (space, size) = (space_of(op), self.size_of(ty));
        // Part of a computed NaN would be a number with bits that are not unique.
        let partial = op.has("variable") && !ty.contains(&Type::is_float);
        if self.would_escape(ty) || (op.stem == "memset" && !ty.is_plain()) {
            return;
        }
        let source = match op.stem {
            "memset" => self.operand(&I8),
            _ if self.is_shader() => self.operand(&ty.pointer(space)),
            _ => {
                let from =
                    self.dice.choose(&[Space::Global, Space::Private, Space::Local, Space::Generic, Space::Constant]);
                let can_be_constant = from != Space::Constant || ty.with_constant_pointers() == *ty;
                self.operand(&ty.pointer(if can_be_constant { from } else { space }))
            }
        };
        // Only memmove's operands may overlap.
        let target = if op.stem == "memmove" { self.operand(&ty.pointer(space)) } else { self.object(space, ty) };
        let length_type = self.dice.choose(&[self.size_type(), I32]);
        let length = match op.has("variable") {
            true => {
                let count = self.operand(&length_type);
                let count = self.below(count, if partial { u128::from(size) + 1 } else { 2 });
                if partial { count } else { self.binary_with("mul", count, size.into()) }
            }
            false => self.integer(&length_type, size.into()),
        };
        let name = match (op.stem, op.has("inline")) {
            ("memcpy", false) => "llvm.memcpy",
            ("memcpy", true) => "llvm.memcpy.inline",
            ("memset", false) => "llvm.memset",
            ("memset", true) => "llvm.memset.inline",
            _ => "llvm.memmove",
        };
        let mut overloads = vec![self.ty(target), self.ty(source), length_type];
        overloads.retain(|ty| *ty != I8);
        let volatile = self.dice.below(8) == 7;
        let volatile = self.integer(&BOOL, volatile.into());
        let call = self.intrinsic(name, &overloads, Type::Void, &[target, source, length, volatile]);
        if !self.dice.flip() {
            let align = Attribute::Integer("align", self.align_of(ty).into());
            self.edit(call).attributes = (0..overloads.len() as u32 - 1).map(|index| (index, align.clone())).collect();
        }
        if op.stem == "memmove" { self.mark_written(target) } else { self.define(target) }
    }

    /// Reads or writes an aggregate's first leaf, or a vector's first lanes, with no GEP.
    pub(super) fn first_member(&mut self, op: &Op, whole: &Type) {
        let base = self.operand(&whole.pointer(space_of(op)));
        let mut ty = whole.clone();
        while ty.member_count() > 0 {
            ty = ty.member(0).clone();
        }
        if ty.is_plain() && ty.lanes().is_some() {
            ty = ty.with_lanes(self.dice.choose(&[None, Some(2), ty.lanes()]));
        }
        let (pointer, align) = (self.retype(base, &ty), self.align_of(whole));
        if op.has("store") && !self.would_escape(&ty) {
            let value = self.operand(&ty);
            self.store_aligned(pointer, value, align);
            self.mark_written(base);
        } else {
            let value = self.load_aligned(pointer, align);
            self.define(value);
        }
    }

    /// Loads from the output buffer by way of a narrower address space.
    pub(super) fn load_through(&mut self, op: &Op, ty: &Type) {
        let global = self.output_slot(ty);
        let narrow = self.cast_to(global, space_of(op));
        let pointer = if self.dice.flip() { self.cast_to(narrow, Space::Global) } else { narrow };
        let value = self.load(pointer);
        self.define(value);
    }

    /// Moves an array of no elements around. One inside an alloca's struct would be refused.
    pub(super) fn zero_length(&mut self, op: &Op, element: &Type) {
        let empty = element.array(0);
        let whole = match op.variant {
            "nested" => empty.array(2),
            "member" => Type::structure([element.clone(), empty.clone()]),
            _ => empty.clone(),
        };
        let [initializer, nothing] = [&whole, &empty].map(|ty| self.zero(ty));
        let pointer = if op.has("private") {
            self.alloca(&whole)
        } else {
            self.global(Space::Global, initializer, Linkage::Internal)
        };
        if op.has("member") {
            let first = self.retype(pointer, element);
            let value = self.load(first);
            return self.define(value);
        }
        let (mut value, condition) = (self.load(pointer), self.operand(&BOOL));
        if op.has("nested") {
            value = self.extract(value, 1);
        }
        let (value, slot) = (self.select(condition, value, nothing), self.alloca(&empty));
        self.store(slot, value);
    }

    /// An alloca of one to four elements, of which the last is written and read.
    pub(super) fn variable_array(&mut self, op: &Op, ty: &Type) {
        let stack = [I8.pointer(Space::Private)];
        let saved = op.has("saved").then(|| self.intrinsic("llvm.stacksave", &stack, stack[0].clone(), &[]));
        let last = self.index_below(4);
        let count = self.binary_with("add", last, 1);
        let array = self.emit(ty.pointer(Space::Private), Operation::Alloca(self.align_of(ty)), &[count]);
        let element = self.gep(ty.clone(), array, &[last], ty);
        self.initialise(element);
        let value = self.load(element);
        saved.into_iter().for_each(|saved| _ = self.intrinsic("llvm.stackrestore", &stack, Type::Void, &[saved]));
        self.define(value);
    }

    /// An alloca that lives for one step, between markers of its lifetime, of invariance or of an annotation.
    pub(super) fn marked_object(&mut self, op: &Op, ty: &Type) {
        let mut pointer = self.alloca(ty);
        let (overloads, size) = ([self.ty(pointer)], self.integer(&I64, self.size_of(ty).into()));
        let extent = &[size, pointer][usize::from(!LLVM_21)..];
        match op.stem {
            "lifetime" => _ = self.intrinsic("llvm.lifetime.start", &overloads, Type::Void, extent),
            "annotation" => pointer = self.annotate(pointer),
            _ => {}
        }
        self.initialise(pointer);
        let invariant = (op.stem == "invariant")
            .then(|| self.intrinsic("llvm.invariant.start", &overloads, I8.pointer(Space::Private), &[size, pointer]));
        let value = self.load(pointer);
        if let Some(marker) = invariant {
            self.intrinsic("llvm.invariant.end", &overloads, Type::Void, &[marker, size, pointer]);
        } else if op.stem == "lifetime" {
            self.intrinsic("llvm.lifetime.end", &overloads, Type::Void, extent);
        }
        self.define(value);
    }

    fn annotate(&mut self, pointer: Value) -> Value {
        let text = self.dice.choose(&["note", "{19}", "{44:16}", "{5635:\"text\"}"]);
        let (text, line) = (self.string(Space::Global, text), self.integer(&I32, 1));
        let (none, overloads) = (self.zero(&self.ty(text)), [self.ty(pointer), self.ty(text)]);
        self.intrinsic("llvm.ptr.annotation", &overloads, self.ty(pointer), &[pointer, text, text, line, none])
    }
}
