//! Helper functions. A helper is a region: what its steps use from outside becomes its parameters.

use super::ProgramBuilder;
use super::region::{MAX_REPEATS, RegionKind};
use crate::ir::{Convention, FunctionId, IrAttribute, IrFunction, Operation, ValueId};
use crate::keywords::{InstructionFlags, Linkage, Symbol};
use crate::ops::{OpRow, RowAttribute};
use crate::types::{AddrSpace, IrType};

/// The function attributes that each attribute of a row stands for. Most say `noinline`, or O2 would remove the call
/// that the row is there to test.
const FUNCTION_ATTRIBUTES: [(RowAttribute, &[&str]); 7] = [
    (RowAttribute::Noinline, &["noinline"]),
    (RowAttribute::Alwaysinline, &["alwaysinline"]),
    (RowAttribute::Optnone, &["noinline", "optnone"]),
    (RowAttribute::Sret, &["noinline"]),
    (RowAttribute::Byval, &["noinline"]),
    (RowAttribute::Attributes, &["noinline", "nounwind", "mustprogress", "norecurse"]),
    (RowAttribute::Indirect, &["noinline"]),
];

/// A `call` step chooses among this many of the latest helpers, whose types are the likeliest to be still in use.
const CALLABLE_HELPERS: usize = 4;

/// A `call` step is skipped where it would run more often than this, since the helper may have loops of its own.
const MAX_CALL_REPEATS: u32 = MAX_REPEATS / 8;

/// A complete helper that `call` steps may use.
#[derive(Clone, Copy)]
pub(super) struct HelperFunction {
    function: FunctionId,
    op: &'static OpRow,
    /// The function that it was first called from, whose values its fixed parameters are.
    parent: FunctionId,
    synchronized: bool,
}

impl ProgramBuilder<'_> {
    pub(super) fn begin_helper(&mut self, flags: &[&'static str], symbol: Symbol) -> FunctionId {
        let mut attributes: Vec<IrAttribute> = flags.iter().copied().map(IrAttribute::Flag).collect();
        attributes.extend(self.is_shader().then_some(IrAttribute::Flag("convergent")));
        let name = format!("f{}", self.module.functions.len());
        self.begin_function(IrFunction {
            name,
            convention: Convention::SpirFunc,
            symbol,
            attributes,
            ..IrFunction::default()
        })
    }

    /// Builds a value in a new helper, and calls that.
    pub(super) fn outline(&mut self, flags: &[&'static str], build: impl FnOnce(&mut Self) -> ValueId) -> ValueId {
        let (caller, scope) = (self.block, self.pool.len());
        let function = self.begin_helper(flags, Linkage::Internal.into());
        let result = build(self);
        self.leave_scope(scope);
        self.module[function].result = self.ty(result);
        self.terminate(Operation::Return, &[result]);
        self.block = caller;
        self.call(function, &self.module[function].captures.clone())
    }

    pub(super) fn open_function(&mut self, op: &'static OpRow, ty: &IrType) {
        if !self.can_nest() || ty.may_point_to_stack() {
            return;
        }
        let by_pointer = if op.has(RowAttribute::Sret) {
            Some(("sret", self.alloca(ty)))
        } else if op.has(RowAttribute::Byval) {
            Some(("byval", self.operand(&ty.pointer(AddrSpace::Private))))
        } else {
            None
        };
        let flags = FUNCTION_ATTRIBUTES.iter().find(|(word, _)| op.has(*word)).map_or(&[][..], |(_, flags)| flags);
        let caller = self.block;
        let function = self.begin_helper(flags, op.symbol(Linkage::Internal));
        self.module[function].result = if op.has(RowAttribute::Sret) { IrType::Void } else { ty.clone() };
        if op.has(RowAttribute::Unnamed) {
            self.module[function].name.clear();
        }
        self.push_region(RegionKind::Function { caller, op: Some(op) }, self.block, ty, 1, false);
        if let Some((attribute, pointer)) = by_pointer {
            self.module[pointer].fixed |= op.has(RowAttribute::Sret);
            let parameter = self.capture(pointer);
            self.add_attribute(parameter, IrAttribute::Typed(attribute, ty.clone()));
            self.add_attribute(parameter, IrAttribute::Integer("align", self.align_of(ty).into()));
            if op.has(RowAttribute::Byval) {
                self.add_entry(parameter, false);
            }
        }
    }

    /// Ends the scopes down to `scope`, and returns from the function that is this region.
    pub(super) fn return_from(&mut self, region: usize, scope: usize) {
        let mut value = self.leaving_value(region);
        self.leave_scope(scope);
        let function = self.function();
        if let Some(result) = value.take_if(|_| self.module[function].result == IrType::Void) {
            self.store(self.module[function].parameters[0], result);
        }
        self.terminate(Operation::Return, value.as_slice());
    }

    pub(super) fn close_function(&mut self) {
        let (function, scope) = (self.function(), self.region().scope);
        self.return_from(self.regions.len() - 1, scope);
        let region = self.regions.pop().expect("the helper is a region");
        let RegionKind::Function { caller, op: Some(op) } = region.kind else { panic!("not a helper") };
        if region.synchronized && !self.is_shader() {
            self.module[function].attributes.push(IrAttribute::Flag("convergent"));
        }
        if op.has(RowAttribute::Attributes) {
            self.describe_parameters(function);
        }
        (self.block, self.choices) = (caller, region.choices);
        let helper = HelperFunction { function, op, parent: self.function(), synchronized: region.synchronized };
        self.helpers.retain(|inner| inner.parent != function);
        if !op.has(RowAttribute::Unused) {
            self.call_helper(helper, self.module[function].captures.clone());
            self.helpers.extend((!region.calls_again).then_some(helper));
        }
    }

    /// Says what holds of every value in the pool, as a front end would.
    fn describe_parameters(&mut self, function: FunctionId) {
        for parameter in self.module[function].parameters.clone() {
            let attributes = match self.module[parameter].ty {
                IrType::Int(..32) => {
                    vec![IrAttribute::Flag("noundef"), IrAttribute::Flag(self.choices.choose(&["signext", "zeroext"]))]
                }
                IrType::Pointer(_, ref pointee) => {
                    let (size, align) = (self.size_of(pointee).into(), self.align_of(pointee).into());
                    let extent = (size > 0).then_some(IrAttribute::Integer("dereferenceable", size));
                    [IrAttribute::Flag("noundef"), IrAttribute::Integer("align", align)]
                        .into_iter()
                        .chain(extent)
                        .collect()
                }
                _ => Vec::new(),
            };
            attributes.into_iter().for_each(|attribute| self.add_attribute(parameter, attribute));
        }
    }

    fn call_helper(&mut self, helper: HelperFunction, arguments: Vec<ValueId>) {
        let mut callee = self.address_of(helper.function);
        if helper.op.has(RowAttribute::Alias) {
            callee = self.alias(callee);
        }
        if helper.op.has(RowAttribute::Indirect) {
            let slot = self.alloca(&self.ty(callee));
            self.store(slot, callee);
            callee = self.load(slot);
            self.edit(callee).flags = InstructionFlags::VOLATILE;
        }
        let call = self.call_through(callee, helper.function, &arguments);
        self.add_alias_scopes(helper.op, call);
        let result = if helper.op.has(RowAttribute::Sret) { self.load(arguments[0]) } else { call };
        self.add_entry(result, false);
    }

    /// Calls an earlier helper with new operands.
    pub(super) fn call_again(&mut self) {
        let back = self.choices.below(CALLABLE_HELPERS);
        let Some(&helper) = self.helpers.iter().rev().take(back + 1).next_back() else { return };
        if self.region().repeats > MAX_CALL_REPEATS || (helper.synchronized && !self.synchronize()) {
            return;
        }
        let captures = self.module[helper.function].captures.clone();
        let arguments = captures.into_iter().map(|captured| match self.module[captured].fixed {
            true => captured,
            false => self.operand(&self.ty(captured)),
        });
        let arguments = arguments.collect();
        self.call_helper(helper, arguments);
        self.regions.iter_mut().for_each(|region| region.calls_again = true);
    }
}
