//! Metadata on the module, the kernel, variables and addresses. None of it changes what a program computes.

use super::Builder;
use crate::Step;
use crate::ir::{Attribute, Convention, Definition, Function, Global, Linkage, Metadata, Operation, Value};
use crate::ops::Op;
use crate::ops::mangle::CType;
use crate::ops::signature::Typed;
use crate::types::{I8, I32, Sign, Space, Type};

fn list(operands: impl IntoIterator<Item = Metadata>) -> Metadata {
    Metadata::Node(operands.into_iter().collect())
}

impl Builder<'_> {
    pub(super) fn add_metadata(&mut self, step: &Step) {
        let (op, ty, kernel) = (step.op.op(), &step.types[0], self.entry_point());
        let operands = self.row_operands(step).into_iter().map(|value| match &self.module[value].definition {
            Definition::Metadata(text) => text.clone(),
            _ => Metadata::Constant(value),
        });
        let operands: Vec<Metadata> = operands.collect();
        // Saying a thing twice of one kernel, or of the module, would be an error.
        let subject = (!op.stem.starts_with("module-")).then_some(kernel);
        match op.stem {
            "decorate-variable" | "decorate-address" => self.decorate_object(op, ty, list([list(operands)])),
            _ if self.described.contains(&(subject, op.name)) => {}
            "kernel-metadata" => self.module[kernel].metadata.push((op.variant, list(operands))),
            "module-metadata" => self.module.metadata.push((op.variant, list(operands))),
            "module-list" => self.module_list(op.variant),
            "execution-mode" if self.conflicts_with_mode(op) => return,
            "execution-mode" => {
                let kernel = Metadata::Constant(self.address_of(kernel));
                self.module.metadata.push(("spirv.ExecutionMode", list([kernel].into_iter().chain(operands))));
            }
            "maximal-reconvergence" => {
                self.module[kernel].attributes.push(Attribute::Text("enable-maximal-reconvergence", "true".into()))
            }
            // The rest waits until the kernel has all its parameters.
            _ => {}
        }
        self.described.push((subject, op.name));
    }

    /// `FPFastMathDefault` replaces two older modes, and may not stand beside them.
    fn conflicts_with_mode(&self, op: &Op) -> bool {
        const OLD: [&str; 2] = ["execution-mode/ContractionOff", "execution-mode/SignedZeroInfNanPreserve"];
        const NEW: &str = "execution-mode/FPFastMathDefault";
        (op.name == NEW && OLD.iter().any(|old| self.is_described(old)))
            || (OLD.contains(&op.name) && self.is_described(NEW))
    }

    fn is_described(&self, row: &'static str) -> bool {
        self.described.contains(&(Some(self.entry_point()), row))
    }

    fn decorate_object(&mut self, op: &Op, ty: &Type, decorations: Metadata) {
        let (attachment, first_new) = (("spirv.Decorations", decorations), self.module.values.len());
        let pointer = if op.stem == "decorate-address" {
            let array = self.output_slot(&ty.array(2));
            let index = self.index_below(2);
            let element = self.element_at(array, index);
            self.edit(element).metadata.push(attachment);
            element
        } else {
            let pointer = self.variable(Space::Global, ty, Linkage::External);
            for node in &mut self.module.values[first_new..] {
                if let Definition::Global(global) = &mut node.definition {
                    global.metadata.push(attachment.clone());
                }
            }
            pointer
        };
        let value = self.operand(ty);
        self.store(pointer, value);
        self.define(pointer);
    }

    /// One of the arrays that LLVM gives a special name to.
    fn module_list(&mut self, name: &'static str) {
        let kernel = self.address_of(self.entry_point());
        let entry = match name {
            "llvm.global.annotations" => {
                let text = self.string(Space::Global, "note");
                vec![kernel, text, text, self.integer(&I32, 1), self.zero(&self.ty(text))]
            }
            "llvm.global_ctors" | "llvm.global_dtors" => {
                let (caller, name) = (self.block, name.replace("llvm.global_", "run_"));
                let function =
                    self.begin_function(Function { name, convention: Convention::Kernel, ..Function::default() });
                self.terminate(Operation::Return, &[]);
                self.block = caller;
                vec![self.integer(&I32, 65535), self.address_of(function), self.zero(&I8.pointer(Space::Private))]
            }
            _ => vec![kernel],
        };
        let entry = match entry[..] {
            [only] => only,
            _ => self.composite(&Type::structure(entry.iter().map(|&field| self.ty(field))), entry),
        };
        let ty = self.ty(entry).array(1);
        let initializer = Some(self.composite(&ty, vec![entry]));
        let section = (!name.ends_with("tors")).then_some("llvm.metadata");
        let global =
            Global { name: name.into(), linkage: Linkage::Appending, initializer, section, ..Global::default() };
        let global = self.add_global(&ty, Space::Global, global);
        self.module.roots.push(global);
    }

    /// Adds the metadata that has an operand for each of the kernel's parameters.
    pub(super) fn describe_arguments(&mut self) {
        let kernel = self.entry_point();
        let parameters = self.module[kernel].parameters.clone();
        // No two buffers of a launch overlap.
        let is_buffer =
            |this: &Self, parameter: Value| matches!(this.module[parameter].ty, Type::Pointer(Space::Global, _));
        if self.is_described("decorate-parameters/Restrict") {
            let restrict = list([Metadata::Constant(self.integer(&I32, 19))]);
            let each = parameters.iter().map(|&parameter| list(is_buffer(self, parameter).then(|| restrict.clone())));
            let decorations = list(each);
            self.module[kernel].metadata.push(("spirv.ParameterDecorations", decorations));
        }
        if self.is_described("decorate-parameters/attributes") {
            for &parameter in parameters.iter().filter(|&&parameter| is_buffer(self, parameter)).collect::<Vec<_>>() {
                let only_read =
                    matches!(&self.module[parameter].definition, Definition::Parameter { name, .. } if name == "in");
                let flags = ["noalias", "noundef"].into_iter().chain(only_read.then_some("readonly"));
                flags.for_each(|flag| self.add_attribute(parameter, Attribute::Flag(flag)));
                self.add_attribute(parameter, Attribute::Integer("align", 4));
                self.add_attribute(parameter, Attribute::Integer("dereferenceable", 1));
            }
            for &parameter in
                parameters.iter().filter(|&&it| matches!(self.module[it].ty, Type::Int(..32))).collect::<Vec<_>>()
            {
                let extension = self.dice.choose(&["signext", "zeroext"]);
                self.add_attribute(parameter, Attribute::Flag(extension));
            }
        }
        if self.is_described("argument-metadata") {
            let rows: Vec<[Metadata; 5]> = parameters.iter().map(|&parameter| self.argument_row(parameter)).collect();
            let kinds = [
                "kernel_arg_addr_space",
                "kernel_arg_access_qual",
                "kernel_arg_type",
                "kernel_arg_base_type",
                "kernel_arg_type_qual",
            ];
            for (column, kind) in kinds.into_iter().enumerate() {
                self.module[kernel].metadata.push((kind, list(rows.iter().map(|row| row[column].clone()))));
            }
        }
    }

    fn argument_row(&mut self, parameter: Value) -> [Metadata; 5] {
        let (space, access, name, qualifier) = match &self.ty(parameter) {
            Type::Pointer(Space::Global, _) => {
                (1, "none", "char*".into(), self.dice.choose(&["", "volatile", "restrict"]))
            }
            Type::Pointer(Space::Private, _) => (0, "none", "struct s".into(), ""),
            Type::Pointer(space, _) => (*space as u128, "none", "void*".into(), ""),
            Type::Opaque(opaque) => {
                let access = opaque
                    .integers
                    .last()
                    .map_or("none", |&code| ["read_only", "write_only", "read_write"][code as usize]);
                (
                    u128::from(access != "none"),
                    access,
                    "opaque_t".into(),
                    if opaque.name == "spirv.Pipe" { "pipe" } else { "" },
                )
            }
            ty => {
                let element = CType::of(&Typed { ty: ty.clone(), sign: Sign::Signed, c_name: None }).element_name();
                (0, "none", ty.lanes().map_or(element.into(), |lanes| format!("{element}{lanes}")), "")
            }
        };
        let [access, name, qualifier] = [access.into(), name, qualifier.into()].map(Metadata::Text);
        [Metadata::Constant(self.integer(&I32, space)), access, name.clone(), name, qualifier]
    }
}
