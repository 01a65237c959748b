//! Helper functions. A helper is a region: what its steps use from outside becomes its parameters.

use super::Builder;
use super::control::{MAX_REPEATS, Shape};
use crate::ir::{Attribute, Convention, Function, FunctionId, Linkage, Operation, Value};
use crate::ops::Op;
use crate::types::{Space, Type};

const LINKAGES: [(&str, Linkage); 4] = [
    ("external", Linkage::External),
    ("linkonce_odr", Linkage::LinkOnceOdr),
    ("weak", Linkage::Weak),
    ("private", Linkage::Private),
];

/// The attributes that a row's name stands for.
const ATTRIBUTES: [(&str, &[&str]); 7] = [
    ("noinline", &["noinline"]),
    ("alwaysinline", &["alwaysinline"]),
    ("optnone", &["noinline", "optnone"]),
    ("sret", &["noinline"]),
    ("byval", &["noinline"]),
    ("attributes", &["noinline", "nounwind", "mustprogress", "norecurse"]),
    ("indirect", &["noinline"]),
];

/// A complete helper that `call` steps may use.
#[derive(Clone, Copy)]
pub(super) struct Helper {
    function: FunctionId,
    op: &'static Op,
    /// The function that it was first called from, whose values its fixed parameters are.
    parent: FunctionId,
    synchronized: bool,
}

impl Builder<'_> {
    fn begin_helper(&mut self, flags: &[&'static str], linkage: Linkage) -> FunctionId {
        let mut attributes: Vec<Attribute> = flags.iter().copied().map(Attribute::Flag).collect();
        attributes.extend(self.is_shader().then_some(Attribute::Flag("convergent")));
        let name = format!("f{}", self.module.functions.len());
        self.begin_function(Function {
            name,
            convention: Convention::Helper,
            linkage,
            attributes,
            ..Function::default()
        })
    }

    /// Builds a value in a new helper, and calls that.
    pub(super) fn outline(&mut self, flags: &[&'static str], build: impl FnOnce(&mut Self) -> Value) -> Value {
        let (caller, scope) = (self.block, self.pool.len());
        let function = self.begin_helper(flags, Linkage::Internal);
        let result = build(self);
        self.leave_scope(scope);
        self.module[function].result = self.ty(result);
        self.terminate(Operation::Return, &[result]);
        self.block = caller;
        self.call(function, &self.module[function].captures.clone())
    }

    pub(super) fn open_function(&mut self, op: &'static Op, ty: &Type) {
        if !self.can_nest() || ty.may_point_to_stack() {
            return;
        }
        let by_pointer = match op.variant {
            "sret" => Some(self.alloca(ty)),
            "byval" => Some(self.operand(&ty.pointer(Space::Private))),
            _ => None,
        };
        let flags = ATTRIBUTES.iter().find(|row| op.has(row.0)).map_or(&[][..], |row| row.1);
        let linkage = LINKAGES.iter().find(|row| op.has(row.0)).map_or(Linkage::Internal, |row| row.1);
        let caller = self.block;
        let function = self.begin_helper(flags, linkage);
        self.module[function].result = if op.has("sret") { Type::Void } else { ty.clone() };
        self.push_region(Shape::Function { caller, op: Some(op) }, self.block, ty, 1, false);
        if let Some(pointer) = by_pointer {
            self.module[pointer].fixed |= op.has("sret");
            let parameter = self.capture(pointer);
            self.add_attribute(parameter, Attribute::Typed(op.variant, ty.clone()));
            self.add_attribute(parameter, Attribute::Integer("align", self.align_of(ty).into()));
            if op.has("byval") {
                self.add_entry(parameter, false);
            }
        }
    }

    /// Ends the scopes down to `scope`, and returns from the function that is this region.
    pub(super) fn return_from(&mut self, region: usize, scope: usize) {
        let mut value = self.leaving_value(region);
        self.leave_scope(scope);
        let function = self.function();
        if let Some(result) = value.take_if(|_| self.module[function].result == Type::Void) {
            self.store(self.module[function].parameters[0], result);
        }
        self.terminate(Operation::Return, value.as_slice());
    }

    pub(super) fn close_function(&mut self) {
        let (function, scope) = (self.function(), self.region().scope);
        self.return_from(self.regions.len() - 1, scope);
        let region = self.regions.pop().expect("the helper is a region");
        let Shape::Function { caller, op: Some(op) } = region.shape else { panic!("not a helper") };
        if region.synchronized && !self.is_shader() {
            self.module[function].attributes.push(Attribute::Flag("convergent"));
        }
        if op.has("attributes") {
            self.describe_parameters(function);
        }
        (self.block, self.dice) = (caller, region.dice);
        let helper = Helper { function, op, parent: self.function(), synchronized: region.synchronized };
        self.call_helper(helper, self.module[function].captures.clone());
        self.helpers.retain(|inner| inner.parent != function);
        self.helpers.extend((!region.calls_again).then_some(helper));
    }

    /// Says what holds of every value in the pool, as a front end would.
    fn describe_parameters(&mut self, function: FunctionId) {
        for parameter in self.module[function].parameters.clone() {
            let attributes = match self.module[parameter].ty {
                Type::Int(..32) => {
                    vec![Attribute::Flag("noundef"), Attribute::Flag(self.dice.choose(&["signext", "zeroext"]))]
                }
                Type::Pointer(_, ref pointee) => {
                    let (size, align) = (self.size_of(pointee).into(), self.align_of(pointee).into());
                    let extent = (size > 0).then_some(Attribute::Integer("dereferenceable", size));
                    [Attribute::Flag("noundef"), Attribute::Integer("align", align)].into_iter().chain(extent).collect()
                }
                _ => Vec::new(),
            };
            attributes.into_iter().for_each(|attribute| self.add_attribute(parameter, attribute));
        }
    }

    fn call_helper(&mut self, helper: Helper, arguments: Vec<Value>) {
        let mut callee = self.address_of(helper.function);
        if helper.op.has("indirect") {
            let slot = self.alloca(&self.ty(callee));
            self.store(slot, callee);
            callee = self.load(slot);
            self.edit(callee).flags.push("volatile");
        }
        let call = self.call_through(callee, helper.function, &arguments);
        let result = if helper.op.has("sret") { self.load(arguments[0]) } else { call };
        self.add_entry(result, false);
    }

    /// Calls an earlier helper with new operands.
    pub(super) fn call_again(&mut self) {
        let back = self.dice.below(4);
        let Some(&helper) = self.helpers.iter().rev().take(back + 1).next_back() else { return };
        if self.region().repeats > MAX_REPEATS / 8 || (helper.synchronized && !self.synchronize()) {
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
