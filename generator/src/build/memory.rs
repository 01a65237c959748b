//! Steps that compute addresses, or treat memory as bytes.

use super::constants::CONSTANT_CODES;
use super::{NATURAL_ALIGN, ProgramBuilder};
use crate::LLVM_21;
use crate::input::Step;
use crate::ir::{IrAttribute, Operation, ValueId};
use crate::keywords::{InstructionFlags, IntCondition, Linkage, PlainOpcode};
use crate::ops::{BuildRule, OpRow, OperandGuard, RowAttribute};
use crate::types::{AddrSpace, BOOL, I8, I32, I64, IrType};

/// One GEP in this many stops at each level, so that some give an aggregate and most a leaf.
const EARLY_STOP_RARITY: usize = 4;

/// One GEP in this many goes on into a vector's lanes, which LLVM allows but front ends seldom do.
const LANE_ADDRESS_RARITY: usize = 4;

/// One memory intrinsic in this many is volatile, since the optimizer leaves those alone.
const VOLATILE_RARITY: usize = 8;

/// A punned value spans at most this many stored ones, each of which must be initialised and observed.
const MAX_PUNNED_ELEMENTS: u32 = 4;

/// A variable array has at most this many elements, which keeps the stack small when it stands in a loop.
const MAX_VARIABLE_LENGTH: u32 = 4;

/// SYCL's annotations for `CacheControlLoadINTEL` and `CacheControlStoreINTEL`, each with a level and a policy.
const CACHE_HINTS: [&str; 3] = [r#"{6442:"0,1"}"#, r#"{6443:"1,2"}"#, r#"{6442:"0,0"}{6443:"0,1"}"#];

fn space_of(op: &OpRow) -> AddrSpace {
    op.space.expect("the loader checked that the row names an address space")
}

impl ProgramBuilder<'_> {
    /// A GEP into an aggregate. Its result joins the pool, or is loaded from or stored to at once.
    pub(super) fn address_member(&mut self, op: &OpRow, whole: &IrType) {
        let space = space_of(op);
        let base = self.operand(&whole.pointer(space));
        let (mut ty, mut align, mut indices) = (whole, NATURAL_ALIGN, vec![self.integer(&I32, 0)]);
        // Pointers in the pool are aligned, so theirs stop short of a packed struct.
        while ty.member_count() > 0 && !(op.is(BuildRule::Gep) && ty.is_packed()) {
            let index = self.choices.below(ty.member_count() as usize) as u32;
            let variable = matches!(ty, IrType::Array(..)) && self.choices.flip();
            indices.push(if variable { self.index_below(ty.member_count()) } else { self.integer(&I32, index.into()) });
            align = if ty.is_packed() { 1 } else { align };
            ty = ty.member(index);
            if self.choices.one_in(EARLY_STOP_RARITY) {
                break;
            }
        }
        if let Some(lanes) = ty.lanes().filter(|_| ty.is_plain() && self.choices.one_in(LANE_ADDRESS_RARITY)) {
            indices.push(self.index_below(lanes.into()));
            ty = ty.element();
        }
        let pointer = self.gep(whole.clone(), base, &indices, ty);
        let inbounds = InstructionFlags::INBOUNDS;
        self.edit(pointer).flags =
            self.choices.choose(&[inbounds, InstructionFlags::empty(), inbounds | InstructionFlags::NUW]);
        match op.rule() {
            Some(BuildRule::Gep) => self.define(pointer),
            Some(BuildRule::GepStore) if self.is_writable(space) && !self.would_escape(ty) => {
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

    fn is_writable(&self, space: AddrSpace) -> bool {
        !matches!(space, AddrSpace::Constant | AddrSpace::Uniform | AddrSpace::Push)
    }

    pub(super) fn generic_round_trip(&mut self, op: &OpRow, ty: &IrType) {
        let space = space_of(op);
        let pointers = [(); 2].map(|()| {
            let specific = self.operand(&ty.pointer(space));
            self.cast_to(specific, AddrSpace::Generic)
        });
        let condition = self.operand(&BOOL);
        let generic = self.select(condition, pointers[0], pointers[1]);
        let specific = self.cast_to(generic, space);
        self.define(specific);
    }

    /// Arithmetic on pointers into one array of two elements, whose results do not depend on its address.
    pub(super) fn pointer_arithmetic(&mut self, op: &OpRow, ty: &IrType) {
        let (space, size_type) = (space_of(op), self.size_type());
        let array = self.operand(&ty.array(2).pointer(space));
        let index = self.operand(&size_type);
        let index = self.below(index, 2);
        let result = match op.rule() {
            Some(BuildRule::ByteOffset) => {
                let offset = self.binary_with(PlainOpcode::Mul, index, self.size_of(ty).into());
                self.gep(I8, array, &[offset], ty)
            }
            Some(BuildRule::FlexibleArray) => {
                let unbounded = self.retype(array, &ty.array(0));
                self.element_at(unbounded, index)
            }
            Some(BuildRule::IntegerRoundTrip) => {
                let address = self.plain(PlainOpcode::PtrToInt, size_type, &[array]);
                let offset = self.binary_with(PlainOpcode::Mul, index, self.size_of(ty).into());
                let sum = self.binary(PlainOpcode::Add, address, offset);
                self.plain(PlainOpcode::IntToPtr, ty.pointer(space), &[sum])
            }
            Some(BuildRule::PointerVector) => {
                let lanes = [0, 1].map(|lane| self.size(lane)).to_vec();
                let indices = self.composite(&size_type.with_lanes(Some(2)), lanes);
                let pointers =
                    self.emit(ty.pointer(space).with_lanes(Some(2)), Operation::Gep(ty.clone()), &[array, indices]);
                let pointer = ty.pointer(if op.has(RowAttribute::Cast) { AddrSpace::Generic } else { space });
                let pointers = self.plain(PlainOpcode::AddrSpaceCast, pointer.with_lanes(Some(2)), &[pointers]);
                self.plain(PlainOpcode::ExtractElement, pointer, &[pointers, index])
            }
            _ => {
                let other = self.index_below(2);
                let pair = [index, other].map(|index| self.gep(ty.clone(), array, &[index], ty));
                if op.is(BuildRule::PointerOrder) {
                    let predicate = self.choices.choose(&[
                        PlainOpcode::ICmp(IntCondition::Eq),
                        PlainOpcode::ICmp(IntCondition::Ne),
                        PlainOpcode::ICmp(IntCondition::Ult),
                        PlainOpcode::ICmp(IntCondition::Uge),
                    ]);
                    self.binary(predicate, pair[0], pair[1])
                } else {
                    let [left, right] =
                        pair.map(|pointer| self.plain(PlainOpcode::PtrToInt, size_type.clone(), &[pointer]));
                    self.binary(PlainOpcode::Sub, left, right)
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
        if length > MAX_PUNNED_ELEMENTS {
            return;
        }
        let whole = if length == 1 { stored.clone() } else { stored.array(length) };
        let base = self.operand(&whole.pointer(space_of(op)));
        let pointer = match self.choices.below((size / punned_size).max(1) as usize) {
            0 => self.retype(base, punned),
            index => {
                let index = self.size(index as u32);
                self.gep(punned.clone(), base, &[index], punned)
            }
        };
        if op.is(BuildRule::PunLoad) {
            let value = self.load_aligned(pointer, size);
            return self.define(value);
        }
        let value = self.operand(punned);
        let value = self.guard(value, OperandGuard::Number, &step.type_arguments(0));
        self.store_aligned(pointer, value, size);
        self.mark_written(base);
    }

    pub(super) fn memory_intrinsic(&mut self, op: &OpRow, ty: &IrType) {
        let (space, size) = (space_of(op), self.size_of(ty));
        // Part of a computed NaN would be a number with bits that are not unique.
        let partial = op.has(RowAttribute::Variable) && !ty.contains(&IrType::is_float);
        if self.would_escape(ty) || (op.is(BuildRule::Memset) && !ty.is_plain()) {
            return;
        }
        let source = match op.rule() {
            Some(BuildRule::Memset) => self.operand(&I8),
            _ if self.is_shader() => self.operand(&ty.pointer(space)),
            _ => {
                let from = self.choices.choose(&[
                    AddrSpace::Global,
                    AddrSpace::Private,
                    AddrSpace::Local,
                    AddrSpace::Generic,
                    AddrSpace::Constant,
                ]);
                let can_be_constant = from != AddrSpace::Constant || ty.with_constant_pointers() == *ty;
                self.operand(&ty.pointer(if can_be_constant { from } else { space }))
            }
        };
        // Only memmove's operands may overlap.
        let target = if op.is(BuildRule::Memmove) { self.operand(&ty.pointer(space)) } else { self.object(space, ty) };
        let length_type = self.choices.choose(&[self.size_type(), I32]);
        let length = match op.has(RowAttribute::Variable) {
            true => {
                let count = self.operand(&length_type);
                let count = self.below(count, if partial { u128::from(size) + 1 } else { 2 });
                if partial { count } else { self.binary_with(PlainOpcode::Mul, count, size.into()) }
            }
            false => self.integer(&length_type, size.into()),
        };
        let name = match (op.rule(), op.has(RowAttribute::Inline)) {
            (Some(BuildRule::Memcpy), false) => "llvm.memcpy",
            (Some(BuildRule::Memcpy), true) => "llvm.memcpy.inline",
            (Some(BuildRule::Memset), false) => "llvm.memset",
            (Some(BuildRule::Memset), true) => "llvm.memset.inline",
            _ => "llvm.memmove",
        };
        let mut overloads = vec![self.ty(target), self.ty(source), length_type];
        overloads.retain(|ty| *ty != I8);
        let volatile = self.choices.one_in(VOLATILE_RARITY);
        let volatile = self.integer(&BOOL, volatile.into());
        let call = self.intrinsic(name, &overloads, IrType::Void, &[target, source, length, volatile]);
        self.add_alias_scopes(op, call);
        if !self.choices.flip() {
            let align = IrAttribute::Integer("align", self.align_of(ty).into());
            self.edit(call).attributes = (0..overloads.len() as u32 - 1).map(|index| (index, align.clone())).collect();
        }
        if op.is(BuildRule::Memmove) { self.mark_written(target) } else { self.define(target) }
    }

    /// Reads or writes an aggregate's first leaf, or a vector's first lanes, with no GEP.
    pub(super) fn first_member(&mut self, op: &OpRow, whole: &IrType) {
        let base = self.operand(&whole.pointer(space_of(op)));
        let mut ty = whole.clone();
        while ty.member_count() > 0 {
            ty = ty.member(0).clone();
        }
        if ty.is_plain() && ty.lanes().is_some() {
            ty = ty.with_lanes(self.choices.choose(&[None, Some(2), ty.lanes()]));
        }
        let (pointer, align) = (self.retype(base, &ty), self.align_of(whole));
        if op.has(RowAttribute::Store) && !self.would_escape(&ty) {
            let value = self.operand(&ty);
            self.store_aligned(pointer, value, align);
            self.mark_written(base);
        } else {
            let value = self.load_aligned(pointer, align);
            self.define(value);
        }
    }

    /// Loads from the output buffer by way of a narrower address space.
    pub(super) fn load_through(&mut self, op: &OpRow, ty: &IrType) {
        let global = self.output_slot(ty);
        let narrow = self.cast_to(global, space_of(op));
        let pointer = if self.choices.flip() { self.cast_to(narrow, AddrSpace::Global) } else { narrow };
        let value = self.load(pointer);
        self.define(value);
    }

    /// Moves an array of no elements around. One inside an alloca's struct would be refused.
    pub(super) fn zero_length(&mut self, op: &OpRow, element: &IrType) {
        let empty = element.array(0);
        let whole = match (op.has(RowAttribute::Nested), op.has(RowAttribute::Member)) {
            (true, _) => empty.array(2),
            (_, true) => IrType::structure([element.clone(), empty.clone()]),
            _ => empty.clone(),
        };
        let [mut initializer, nothing] = [&whole, &empty].map(|ty| self.zero(ty));
        if op.has(RowAttribute::Initialised) {
            let (code, whole) =
                (self.choices.below(CONSTANT_CODES), self.choices.choose(&[whole.clone(), whole.array(2)]));
            initializer = self.constant(&whole, code as u64);
        }
        let pointer = if space_of(op) == AddrSpace::Private {
            self.alloca(&whole)
        } else {
            self.global(space_of(op), initializer, Linkage::Internal)
        };
        if op.has(RowAttribute::Member) {
            let first = self.retype(pointer, element);
            let value = self.load(first);
            return self.define(value);
        }
        let (mut value, condition) = (self.load(pointer), self.operand(&BOOL));
        if op.has(RowAttribute::Nested) {
            value = self.extract(value, 1);
        }
        let (value, slot) = (self.select(condition, value, nothing), self.alloca(&empty));
        self.store(slot, value);
    }

    /// An alloca of one to four elements, of which the last is written and read.
    pub(super) fn variable_array(&mut self, op: &OpRow, ty: &IrType) {
        let stack = [I8.pointer(AddrSpace::Private)];
        let saved =
            op.has(RowAttribute::Saved).then(|| self.intrinsic("llvm.stacksave", &stack, stack[0].clone(), &[]));
        let last = self.index_below(MAX_VARIABLE_LENGTH);
        let count = self.binary_with(PlainOpcode::Add, last, 1);
        let array = self.emit(ty.pointer(AddrSpace::Private), Operation::Alloca(self.align_of(ty)), &[count]);
        let element = self.gep(ty.clone(), array, &[last], ty);
        self.initialise(element);
        let value = self.load(element);
        if let Some(saved) = saved {
            self.intrinsic("llvm.stackrestore", &stack, IrType::Void, &[saved]);
        }
        self.define(value);
    }

    /// An alloca that lives for one step, between markers of its lifetime, of invariance or of an annotation.
    pub(super) fn marked_object(&mut self, op: &OpRow, ty: &IrType) {
        let mut pointer = if op.has(RowAttribute::Member) {
            let whole = self.alloca(&IrType::structure([I32, ty.clone()]));
            self.leaf_address(whole, &[1]).0
        } else {
            self.alloca(ty)
        };
        let (overloads, size) = ([self.ty(pointer)], self.integer(&I64, self.size_of(ty).into()));
        // The lifetime markers of LLVM 21 still take a size.
        let extent = &[size, pointer][usize::from(!LLVM_21)..];
        match op.rule() {
            Some(BuildRule::Lifetime) => _ = self.intrinsic("llvm.lifetime.start", &overloads, IrType::Void, extent),
            Some(BuildRule::Annotation) => pointer = self.annotate(op, pointer),
            _ => {}
        }
        self.initialise(pointer);
        let invariant = (op.is(BuildRule::Invariant)).then(|| {
            self.intrinsic("llvm.invariant.start", &overloads, I8.pointer(AddrSpace::Private), &[size, pointer])
        });
        let value = self.load(pointer);
        if let Some(marker) = invariant {
            self.intrinsic("llvm.invariant.end", &overloads, IrType::Void, &[marker, size, pointer]);
        } else if op.is(BuildRule::Lifetime) {
            self.intrinsic("llvm.lifetime.end", &overloads, IrType::Void, extent);
        }
        self.define(value);
    }

    fn annotate(&mut self, op: &OpRow, pointer: ValueId) -> ValueId {
        // The backend reads braces as decorations: 19 is Restrict, 44 is Alignment and 5635 is UserSemantic.
        let texts: &[&str] = match (op.has(RowAttribute::Hinted), op.has(RowAttribute::Several)) {
            (true, true) => &[r#"{6442:0,1}{5635:"a buffer that is read often"}{19}"#],
            (true, false) => &CACHE_HINTS,
            (false, _) => &["note", "{19}", "{44:16}", "{5635:\"text\"}"],
        };
        let text = self.choices.choose(texts);
        let (text, line) = (self.string(AddrSpace::Global, text), self.integer(&I32, 1));
        let (mut arguments, overloads) = (self.zero(&self.ty(text)), [self.ty(pointer), self.ty(text)]);
        if op.has(RowAttribute::Member) {
            let code = self.choices.below(CONSTANT_CODES);
            let numbers = self.constant(&IrType::structure([I32, I32, I32]), code as u64);
            arguments = self.global(AddrSpace::Global, numbers, Linkage::Private);
        }
        self.intrinsic("llvm.ptr.annotation", &overloads, self.ty(pointer), &[pointer, text, text, line, arguments])
    }
}
