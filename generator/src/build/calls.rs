//! The calls of C++ that OpenCL C lacks: through function pointers, and to variadic functions.

use super::ProgramBuilder;
use crate::input::Step;
use crate::ir::{Definition, FunctionId, IrGlobal, Operation, ValueId};
use crate::keywords::{Linkage, Symbol};
use crate::ops::{BuildRule, OpRow, RowAttribute};
use crate::types::{AddrSpace, BOOL, I8, I32, IrType};

/// In a virtual table, the offset to the top of the object and the type's description come before the functions.
const FIRST_VIRTUAL_SLOT: u32 = 2;

impl ProgramBuilder<'_> {
    /// Calls one of two functions. Each returns another of its two arguments, so the result shows which it was.
    pub(super) fn dispatch(&mut self, op: &OpRow, ty: &IrType) {
        let (arguments, condition) = ([(); 2].map(|()| self.operand(ty)), self.operand(&BOOL));
        let functions = [0, 1].map(|returned| self.picker(ty, returned));
        let [first, second] = functions.map(|function| self.address_of(function));
        let pure_virtual = op.has(RowAttribute::Declared).then(|| {
            let function = self.declare("__cxa_pure_virtual".into(), IrType::Void, &[], &[]);
            self.address_of(function)
        });
        let callee = match op.rule() {
            Some(BuildRule::CallPhi) => self.if_else(condition, |_| first, second),
            Some(BuildRule::CallTable) => {
                let table =
                    self.table_of([first, second].into_iter().chain(pure_virtual).collect(), Linkage::Internal.into());
                let index = self.resize(condition, I32.bits());
                let entry = self.element_at(table, index);
                self.load(entry)
            }
            Some(BuildRule::CallVirtual) => self.virtual_function(condition, [first, second], pure_virtual),
            _ => self.select(condition, first, second),
        };
        let call = |this: &mut Self| this.call_through(callee, functions[0], &arguments);
        let result = if op.is(BuildRule::CallArgument) { self.outline(&["noinline"], call) } else { call(self) };
        self.define(result);
    }

    fn picker(&mut self, ty: &IrType, returned: usize) -> FunctionId {
        let caller = self.block;
        let function = self.begin_helper(&["noinline"], Linkage::Internal.into());
        let parameters = ["a", "b"].map(|name| self.add_parameter(function, ty.clone(), name.into()));
        self.module[function].result = ty.clone();
        self.terminate(Operation::Return, &[parameters[returned]]);
        self.block = caller;
        function
    }

    fn table_of(&mut self, entries: Vec<ValueId>, symbol: Symbol) -> ValueId {
        let ty = self.ty(entries[0]).array(entries.len() as u32);
        let initializer = Some(self.composite(&ty, entries));
        let table = IrGlobal { name: "table".into(), symbol, constant: true, initializer, ..IrGlobal::default() };
        self.add_global(&ty, AddrSpace::Global, table)
    }

    /// Constructs an object of one of two classes, and looks its function up. Both tables end with `last`.
    fn virtual_function(&mut self, condition: ValueId, functions: [ValueId; 2], last: Option<ValueId>) -> ValueId {
        let [first, second] = functions.map(|function| {
            let mut entries = vec![self.zero(&self.ty(function)); FIRST_VIRTUAL_SLOT as usize];
            entries.extend([function].into_iter().chain(last));
            let table = self.table_of(entries, Symbol::INLINE);
            self.add_value(
                self.ty(function).pointer(AddrSpace::Global),
                Definition::ConstantMember(table, FIRST_VIRTUAL_SLOT),
            )
        });
        let object = self.alloca(&self.ty(first));
        self.store(object, second);
        self.when(condition, |this| this.store(object, first));
        let slot = self.load(object);
        self.load(slot)
    }

    /// Defines a variadic function that reads all its arguments and returns one, and calls it.
    pub(super) fn variadic_call(&mut self, step: &Step) {
        let (operands, caller) = (self.row_operands(step), self.block);
        let function = self.begin_helper(&["noinline"], Linkage::Internal.into());
        self.add_parameter(function, I32, "count".into());
        let list = self.alloca(&I8.pointer(AddrSpace::Private));
        let overloads = [self.ty(list)];
        self.intrinsic("llvm.va_start", &overloads, IrType::Void, &[list]);
        let read: Vec<ValueId> =
            operands.iter().map(|&operand| self.emit(self.ty(operand), Operation::VaArg, &[list])).collect();
        self.intrinsic("llvm.va_end", &overloads, IrType::Void, &[list]);
        let returned = self.choices.choose(&read);
        (self.module[function].result, self.module[function].variadic) = (self.ty(returned), true);
        self.terminate(Operation::Return, &[returned]);
        self.block = caller;
        let count = self.integer(&I32, operands.len() as u128);
        let result = self.call(function, &[&[count], &operands[..]].concat());
        self.define(result);
    }
}
