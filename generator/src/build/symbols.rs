//! Variables as a linker sees them: their linkage, visibility and aliases, and constant expressions in their initialisers.

use super::ProgramBuilder;
use super::constants::{CONSTANT_CODES, FIRST_MIXED_CODE};
use crate::ir::{Definition, IrGlobal, ValueId};
use crate::keywords::{IntCondition, Linkage, PlainOpcode};
use crate::ops::{BuildRule, OpRow, RowAttribute};
use crate::types::{AddrSpace, I32, IrType};

/// Addresses that programs write as numbers: a small tag, a page, and the sentinel with all bits set.
const NUMBERED_ADDRESSES: [u128; 3] = [1, 4096, u128::MAX];

impl ProgramBuilder<'_> {
    pub(super) fn variable_symbol(&mut self, op: &OpRow, ty: &IrType) {
        let (space, symbol) = (op.space.expect("the loader checked it"), op.symbol(Linkage::External));
        let is_shared = matches!(space, AddrSpace::Global | AddrSpace::Local);
        let whole = if is_shared { self.one_each(ty) } else { ty.clone() };
        let code = self.choices.below(CONSTANT_CODES) as u64;
        let initializer = match space == AddrSpace::Local || symbol.linkage == Linkage::Common {
            true => self.zero(&whole),
            false => self.constant(&whole, code),
        };
        let global = IrGlobal {
            name: "v".into(),
            symbol,
            constant: space == AddrSpace::Constant,
            externally_initialized: op.has(RowAttribute::Registered),
            initializer: (!op.has(RowAttribute::Declared)).then_some(initializer),
            ..IrGlobal::default()
        };
        let mut address = self.add_global(&whole, space, global);
        if op.has(RowAttribute::Alias) {
            address = self.alias(address);
        }
        if op.has(RowAttribute::Unused) {
            return self.module.roots.push(address);
        }
        let pointer = if is_shared { self.own_element(address) } else { address };
        // Local memory starts with no known contents, whatever its initialiser says.
        if space == AddrSpace::Local {
            self.initialise(pointer);
        } else if op.has(RowAttribute::Declared) || symbol.linkage == Linkage::AvailableExternally {
            let value = self.load(pointer);
            return self.observe(value);
        }
        self.define(pointer);
    }

    /// Another name for a function or a variable.
    pub(super) fn alias(&mut self, of: ValueId) -> ValueId {
        self.add_value(self.ty(of), Definition::Alias(of))
    }

    pub(super) fn constant_operation(&mut self, opcode: PlainOpcode, ty: IrType, operands: &[ValueId]) -> ValueId {
        self.add_value(ty, Definition::ConstantOperation(opcode, operands.to_vec()))
    }

    /// Puts a constant expression into a variable's initialiser, and computes a number from what that holds.
    pub(super) fn constant_expression(&mut self, op: &OpRow, ty: &IrType) {
        let size_type = self.size_type();
        let pointer_type = ty.pointer(self.choices.choose(&[AddrSpace::Global, AddrSpace::Generic]));
        let code = FIRST_MIXED_CODE + self.choices.below(CONSTANT_CODES - FIRST_MIXED_CODE);
        let contents = self.constant(&ty.array(2), code as u64);
        let array = self.global(AddrSpace::Global, contents, Linkage::Internal);
        let second = self.add_value(ty.pointer(AddrSpace::Global), Definition::ConstantMember(array, 1));
        let [start, end] = [array, second]
            .map(|address| self.constant_operation(PlainOpcode::PtrToInt, size_type.clone(), &[address]));
        let result = match op.rule() {
            Some(BuildRule::ConstantInttoptr) => {
                let number = self.choices.choose(&NUMBERED_ADDRESSES);
                let number = self.integer(&size_type, number);
                let address = self.constant_operation(PlainOpcode::IntToPtr, pointer_type, &[number]);
                let address = self.through_initialiser(address);
                self.plain(PlainOpcode::PtrToInt, size_type, &[address])
            }
            Some(BuildRule::ConstantNull) => {
                let null = self.zero(&pointer_type);
                let address = self.through_initialiser(null);
                self.binary(PlainOpcode::ICmp(IntCondition::Eq), address, null)
            }
            Some(BuildRule::ConstantPtrtoint) => {
                let number = self.through_initialiser(end);
                let address = self.plain(PlainOpcode::IntToPtr, ty.pointer(AddrSpace::Global), &[number]);
                self.load(address)
            }
            _ => {
                let distance = self.constant_operation(PlainOpcode::Sub, size_type, &[end, start]);
                self.through_initialiser(distance)
            }
        };
        self.define(result);
    }

    /// Loads a constant from a variable that holds it, alone or in a struct. Being external, the variable stays at O2.
    fn through_initialiser(&mut self, constant: ValueId) -> ValueId {
        let (initializer, path): (ValueId, &[u32]) = match self.choices.flip() {
            true => {
                let fields = vec![self.integer(&I32, 1), constant];
                (self.composite(&IrType::structure([I32, self.ty(constant)]), fields), &[1])
            }
            false => (constant, &[]),
        };
        let variable = self.global(AddrSpace::Global, initializer, Linkage::External);
        let pointer = self.leaf_address(variable, path).0;
        self.load(pointer)
    }
}
