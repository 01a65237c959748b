//! The pool of values: where operands come from, and how results that nothing uses become outputs.

use super::ProgramBuilder;
use super::choices::mix;
use crate::input::operand::{CONSTANT, CONSTANT_UNLESS_POINTER, EARLIER, LATEST, LOAD, REPEAT};
use crate::ir::{BlockId, ValueId};
use crate::keywords::{IntCondition, PlainOpcode};
use crate::types::{I32, I64, IrType, MAX_SHADER_LANES};

/// How far back a step looks for an operand. It keeps large programs linear, and helpers' parameters few.
const REACH: usize = 48;

/// How far back a store looks for its pointer. The step's own operands have joined the pool since it was picked.
const WRITE_REACH: usize = 2 * REACH;

/// How many leaves of an aggregate become outputs. Each costs an extraction and a store.
const OBSERVED_LEAVES: usize = 4;

pub(super) struct PoolEntry {
    value: ValueId,
    key: u64,
    block: BlockId,
    /// Whether an output depends on the value or, for a pointer, on what it now points to.
    used: bool,
}

impl ProgramBuilder<'_> {
    /// Offers a step's result to later steps. If none takes it, it becomes an output.
    pub(super) fn define(&mut self, value: ValueId) {
        let value = self.rewrite(value);
        self.add_entry(value, false);
    }

    pub(super) fn add_entry(&mut self, value: ValueId, used: bool) {
        if self.module[value].ty != IrType::Void {
            self.module[value].is_result = true;
            self.pool.push(PoolEntry { value, key: self.choices.key(), block: self.block, used });
        }
    }

    /// Makes what was just written through a pointer an output, unless a later step reads it.
    pub(super) fn mark_written(&mut self, pointer: ValueId) {
        if let Some(entry) = self.pool.iter_mut().rev().take(WRITE_REACH).find(|entry| entry.value == pointer) {
            entry.used = false;
        }
    }

    /// The step's next operand.
    pub(super) fn operand(&mut self, ty: &IrType) -> ValueId {
        let code = self.choices.operand();
        self.operand_by_code(ty, code)
    }

    pub(super) fn operand_by_code(&mut self, ty: &IrType, code: u8) -> ValueId {
        let salt = mix(self.choices.key(), code.into());
        let is_reference = matches!(ty, IrType::Pointer(..) | IrType::Opaque(_));
        let code = if is_reference && CONSTANT_UNLESS_POINTER.contains(&code) { EARLIER } else { code };
        if (CONSTANT..LATEST).contains(&code) && self.has_constants(ty) {
            return self.constant(ty, (code - CONSTANT).into());
        }
        let candidates = self.pool.iter().enumerate().rev().take(REACH).filter(|(_, entry)| {
            let node = &self.module[entry.value];
            // Logical addressing cannot pass most pointers to a function.
            let out_of_reach = || {
                self.is_shader() && node.ty.bits() == 0 && self.module[entry.block].function != self.function()
                    || ty.stays_in_its_block() && entry.block != self.block
            };
            node.ty == *ty && (code >= REPEAT || !self.choices.picked.contains(&entry.value)) && !out_of_reach()
        });
        let found = match code {
            ..LATEST => None,
            LATEST..EARLIER => candidates.into_iter().next(),
            EARLIER.. => candidates.max_by_key(|(_, entry)| mix(salt, entry.key)),
        };
        let value = match found.map(|(index, _)| index) {
            Some(index) => {
                self.pool[index].used = true;
                self.pool[index].value
            }
            None => {
                let value = self.fresh(ty, code == LOAD);
                self.add_entry(value, true);
                value
            }
        };
        self.choices.picked.push(value);
        value
    }

    /// A value that depends on the kernel's inputs and on no other step.
    fn fresh(&mut self, ty: &IrType, from_buffer: bool) -> ValueId {
        match (ty.element(), ty.lanes()) {
            (IrType::Pointer(space, pointee), _) => self.object(*space, pointee),
            (IrType::Opaque(opaque), _) => self.opaque(ty, opaque.origin),
            (_, Some(lanes)) if self.goes_by_lanes(lanes) => (0..lanes).fold(self.poison(ty), |vector, lane| {
                let scalar = self.fresh(ty.element(), from_buffer);
                self.insert(vector, lane.into(), scalar)
            }),
            (_, Some(lanes)) if self.is_matrix(ty) => {
                let column = ty.with_lanes(Some(MAX_SHADER_LANES));
                let [left, right] = [(); 2].map(|()| self.fresh(&column, from_buffer));
                let sources = 2 * usize::from(MAX_SHADER_LANES);
                let mask: Vec<_> =
                    (0..lanes.into()).map(|lane: usize| Some((lane + lane / sources) % sources)).collect();
                self.shuffle_by(left, right, &mask)
            }
            _ if ty.is_plain() && (!ty.is_aggregate() || (from_buffer && !self.is_shader())) => {
                self.input(ty, from_buffer)
            }
            (IrType::Int(1), lanes) => {
                let number = self.fresh(&I32.with_lanes(lanes), from_buffer);
                self.binary_with(PlainOpcode::ICmp(IntCondition::Slt), number, 0)
            }
            (&IrType::Int(bits), lanes) => {
                let number = self.fresh(&if bits < 32 { I32 } else { I64 }.with_lanes(lanes), from_buffer);
                self.plain(if bits < 64 { PlainOpcode::Trunc } else { PlainOpcode::SExt }, ty.clone(), &[number])
            }
            _ => self.fresh_aggregate(ty, from_buffer),
        }
    }

    /// A constant with fresh values in its first member, and in those that cannot be constants.
    fn fresh_aggregate(&mut self, ty: &IrType, from_buffer: bool) -> ValueId {
        let (variable, members): (Vec<bool>, Vec<ValueId>) = (0..ty.member_count())
            .map(|index| match ty.member(index) {
                member if index == 0 || !self.has_constants(member) => (true, self.poison(member)),
                member => (false, self.constant(member, index.into())),
            })
            .unzip();
        let start = self.composite(ty, members);
        (0..ty.member_count()).filter(|&index| variable[index as usize]).fold(start, |aggregate, index| {
            let member = self.fresh(ty.member(index), from_buffer);
            self.insert(aggregate, index, member)
        })
    }

    /// Whether buffers hold such a vector as scalars. Vulkan's layout rules leave no room for three lanes.
    fn goes_by_lanes(&self, lanes: u8) -> bool {
        lanes == 1 || (lanes == 3 && self.is_shader())
    }

    /// Whether buffers hold such a vector as several short ones.
    fn is_matrix(&self, ty: &IrType) -> bool {
        self.is_shader() && ty.lanes() > Some(MAX_SHADER_LANES) && ty.is_plain()
    }

    /// Writes a value to output slots of its own, in the plainest way there is.
    pub(super) fn observe(&mut self, value: ValueId) {
        let ty = self.ty(value);
        match (ty.element(), ty.lanes()) {
            _ if self.is_fragment => {}
            (IrType::Void | IrType::Opaque(_) | IrType::Token, _) => {}
            (IrType::Pointer(..), _) if self.module[value].is_output => {}
            (IrType::Pointer(_, pointee), _) => {
                for path in observed_leaves(pointee) {
                    let (pointer, align) = self.leaf_address(value, &path);
                    let leaf = self.load_aligned(pointer, align);
                    self.observe(leaf);
                }
            }
            _ if ty.is_aggregate() => {
                for path in observed_leaves(&ty) {
                    let leaf = path.into_iter().fold(value, |aggregate, index| self.extract(aggregate, index));
                    self.observe(leaf);
                }
            }
            (_, Some(lanes)) if self.goes_by_lanes(lanes) => {
                for lane in 0..lanes {
                    let scalar = self.extract(value, lane.into());
                    self.observe(scalar);
                }
            }
            (_, Some(lanes)) if self.is_matrix(&ty) => {
                let (all, nothing): (Vec<_>, _) = ((0..lanes.into()).map(Some).collect(), self.poison(&ty));
                for column in all.chunks(MAX_SHADER_LANES.into()) {
                    let part = match *column {
                        [Some(lane)] => self.extract(value, lane as u32),
                        _ => self.shuffle_by(value, nothing, column),
                    };
                    self.observe(part);
                }
            }
            _ if ty.is_plain() => {
                let slot = self.output_slot(&ty);
                self.store(slot, value);
            }
            _ => {
                let high = (ty.bits() > 64).then(|| self.binary_with(PlainOpcode::LShr, value, 64));
                for part in [value].into_iter().chain(high) {
                    let number = self.resize(part, if ty.bits() < 32 { 32 } else { 64 });
                    self.observe(number);
                }
            }
        }
    }

    /// Takes the entries after the first `keep` out of the pool, and makes outputs of the unused ones.
    pub(super) fn leave_scope(&mut self, keep: usize) {
        for entry in self.pool.split_off(keep).into_iter().filter(|entry| !entry.used) {
            // A value is written where it is made, before any jump. Memory is read as late as can be.
            let is_pointer = matches!(self.module[entry.value].ty, IrType::Pointer(..));
            self.in_block(if is_pointer { self.block } else { entry.block }, |this| this.observe(entry.value));
        }
    }
}

/// The first and last few leaves.
fn observed_leaves(ty: &IrType) -> Vec<Vec<u32>> {
    let mut leaves = ty.leaves();
    if leaves.len() > OBSERVED_LEAVES {
        leaves.drain(OBSERVED_LEAVES / 2..leaves.len() - OBSERVED_LEAVES / 2);
    }
    leaves
}
