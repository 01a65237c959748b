//! Metadata on the module, the kernel, variables and addresses. None of it changes what a program computes.

use spirv::{AccessQualifier, Decoration, LoadCacheControl};

use super::ProgramBuilder;
use crate::input::Step;
use crate::ir::{Convention, Definition, IrAttribute, IrFunction, IrGlobal, Metadata, Operation, ValueId};
use crate::keywords::Linkage;
use crate::ops::{BuildRule, CType, ModuleList, OpRow, OpenClType, RowAttribute};
use crate::types::{AddrSpace, I8, I32, IrType, OpaqueName, Sign};

/// The priority that clang gives a constructor or destructor that names none.
const DEFAULT_PRIORITY: u128 = 65535;

/// The decoration, with its operands, that each attribute of a row gives the kernel's buffers.
const PARAMETER_DECORATIONS: [(RowAttribute, &[u32]); 2] = [
    (RowAttribute::Restrict, &[Decoration::Restrict as u32]),
    (RowAttribute::Hinted, &[Decoration::CacheControlLoadINTEL as u32, 0, LoadCacheControl::CachedINTEL as u32]),
];

fn list(operands: impl IntoIterator<Item = Metadata>) -> Metadata {
    Metadata::Node(operands.into_iter().collect())
}

impl ProgramBuilder<'_> {
    pub(super) fn add_metadata(&mut self, step: &Step) {
        let (op, ty, kernel) = (step.op.op(), &step.types[0], self.entry_point());
        let operands = self.row_operands(step).into_iter().map(|value| match &self.module[value].definition {
            Definition::Metadata(text) => text.clone(),
            _ => Metadata::Constant(value),
        });
        let operands: Vec<Metadata> = operands.collect();
        // Saying a thing twice of one kernel, or of the module, would be an error.
        let is_of_module = op.is(BuildRule::ModuleMetadata) || op.is(BuildRule::ModuleList);
        let subject = (!is_of_module).then_some(kernel);
        let node_name = || op.properties.node.expect("the loader checked it").into();
        match op.rule() {
            Some(BuildRule::DecorateVariable | BuildRule::DecorateAddress) => {
                self.decorate_object(op, ty, list([list(operands)]))
            }
            _ if self.described.contains(&(subject, step.op)) => {}
            Some(BuildRule::KernelMetadata) => self.module[kernel].metadata.push((node_name(), list(operands))),
            Some(BuildRule::ModuleMetadata) => self.module.metadata.push((node_name(), list(operands))),
            Some(BuildRule::ModuleList) => self.module_list(op),
            Some(BuildRule::ExecutionMode) if self.is_described(|other| op.conflicts_with(other)) => return,
            Some(BuildRule::ExecutionMode) => {
                let kernel = Metadata::Constant(self.address_of(kernel));
                self.module.metadata.push(("spirv.ExecutionMode", list([kernel].into_iter().chain(operands))));
            }
            Some(BuildRule::MaximalReconvergence) => {
                self.module[kernel].attributes.push(IrAttribute::Text("enable-maximal-reconvergence", "true".into()))
            }
            // The rest waits until the kernel has all its parameters.
            _ => {}
        }
        self.described.push((subject, step.op));
    }

    /// Whether a row that passes the test has been applied to the current kernel.
    fn is_described(&self, test: impl Fn(&OpRow) -> bool) -> bool {
        let kernel = Some(self.entry_point());
        self.described.iter().any(|&(subject, row)| subject == kernel && test(row.op()))
    }

    fn decorate_object(&mut self, op: &OpRow, ty: &IrType, decorations: Metadata) {
        let (attachment, first_new) = (("spirv.Decorations", decorations), self.module.values.len());
        let pointer = if op.is(BuildRule::DecorateAddress) {
            let array = self.output_slot(&ty.array(2));
            let index = self.index_below(2);
            let element = self.element_at(array, index);
            self.edit(element).metadata.push(attachment);
            element
        } else {
            let pointer = self.variable(AddrSpace::Global, ty, Linkage::External);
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
    fn module_list(&mut self, op: &OpRow) {
        let which = op.properties.list.expect("the loader checked it");
        let name: &str = which.into();
        if self.declared.contains_key(name) {
            return;
        }
        let listed = if op.has(RowAttribute::Variable) {
            let initializer = self.integer(&I32, 1);
            self.global(AddrSpace::Global, initializer, Linkage::Internal)
        } else {
            self.address_of(self.entry_point())
        };
        let entry = match which {
            ModuleList::Annotations => {
                let text = self.string(AddrSpace::Global, "note");
                vec![listed, text, text, self.integer(&I32, 1), self.zero(&self.ty(text))]
            }
            ModuleList::Constructors | ModuleList::Destructors => {
                let name = if which == ModuleList::Constructors { "run_ctors" } else { "run_dtors" };
                let (caller, name) = (self.block, name.into());
                let function = self.begin_function(IrFunction {
                    name,
                    convention: Convention::SpirKernel,
                    ..IrFunction::default()
                });
                self.terminate(Operation::Return, &[]);
                self.block = caller;
                vec![
                    self.integer(&I32, DEFAULT_PRIORITY),
                    self.address_of(function),
                    self.zero(&I8.pointer(AddrSpace::Private)),
                ]
            }
            ModuleList::Used | ModuleList::CompilerUsed => vec![listed],
        };
        let entry = match entry[..] {
            [only] => only,
            _ => self.composite(&IrType::structure(entry.iter().map(|&field| self.ty(field))), entry),
        };
        let ty = self.ty(entry).array(1);
        let initializer = Some(self.composite(&ty, vec![entry]));
        let section = (!matches!(which, ModuleList::Constructors | ModuleList::Destructors)).then_some("llvm.metadata");
        let global = IrGlobal {
            name: name.into(),
            symbol: Linkage::Appending.into(),
            initializer,
            section,
            ..IrGlobal::default()
        };
        let global = self.add_global(&ty, AddrSpace::Global, global);
        self.module.roots.push(global);
        self.declared.insert(name.into(), global);
    }

    /// Adds the metadata that has an operand for each of the kernel's parameters.
    pub(super) fn describe_arguments(&mut self) {
        let kernel = self.entry_point();
        let parameters = self.module[kernel].parameters.clone();
        // No two buffers of a launch overlap.
        let is_buffer = |this: &Self, parameter: ValueId| {
            matches!(this.module[parameter].ty, IrType::Pointer(AddrSpace::Global, _))
        };
        let mut decorations = Vec::new();
        for (attribute, words) in PARAMETER_DECORATIONS {
            if self.is_described(|op| op.has(attribute)) {
                decorations.push(list(words.iter().map(|&word| Metadata::Constant(self.integer(&I32, word.into())))));
            }
        }
        if !decorations.is_empty() {
            let each =
                parameters.iter().map(|&it| list(if is_buffer(self, it) { decorations.clone() } else { Vec::new() }));
            let decorations = list(each);
            self.module[kernel].metadata.push(("spirv.ParameterDecorations", decorations));
        }
        if self.is_described(|op| op.has(RowAttribute::Attributes)) {
            for &parameter in parameters.iter().filter(|&&parameter| is_buffer(self, parameter)).collect::<Vec<_>>() {
                let only_read = self.is_input_buffer(parameter);
                let flags = ["noalias", "noundef"].into_iter().chain(only_read.then_some("readonly"));
                flags.for_each(|flag| self.add_attribute(parameter, IrAttribute::Flag(flag)));
                self.add_attribute(parameter, IrAttribute::Integer("align", 4));
                self.add_attribute(parameter, IrAttribute::Integer("dereferenceable", 1));
            }
            for &parameter in parameters
                .iter()
                .filter(|&&parameter| matches!(self.module[parameter].ty, IrType::Int(..32)))
                .collect::<Vec<_>>()
            {
                let extension = self.choices.choose(&["signext", "zeroext"]);
                self.add_attribute(parameter, IrAttribute::Flag(extension));
            }
        }
        if self.is_described(|op| op.is(BuildRule::ArgumentMetadata)) {
            let rows: Vec<[Metadata; 5]> = parameters.iter().map(|&parameter| self.argument_row(parameter)).collect();
            let kinds = [
                "kernel_arg_addr_space",
                "kernel_arg_access_qual",
                "kernel_arg_type",
                "kernel_arg_base_type",
                "kernel_arg_type_qual",
            ];
            let columns = (0..).zip(kinds).map(|(at, kind)| (kind, rows.iter().map(move |row| row[at].clone())));
            if self.is_described(|op| op.has(RowAttribute::Listed)) {
                let named = columns.map(|(kind, cells)| list([Metadata::Text(kind.into())].into_iter().chain(cells)));
                let entry = list([Metadata::Constant(self.address_of(kernel))].into_iter().chain(named));
                self.module.metadata.push(("opencl.kernels", entry));
            } else {
                self.module[kernel].metadata.extend(columns.map(|(kind, cells)| (kind, list(cells))));
            }
        }
    }

    fn argument_row(&mut self, parameter: ValueId) -> [Metadata; 5] {
        let (space, access, name, qualifier) = match &self.ty(parameter) {
            IrType::Pointer(AddrSpace::Global, _) => {
                (AddrSpace::Global as u128, "none", "char*".into(), self.choices.choose(&["", "volatile", "restrict"]))
            }
            IrType::Pointer(AddrSpace::Private, _) => (0, "none", "struct s".into(), ""),
            IrType::Pointer(space, _) => (*space as u128, "none", "void*".into(), ""),
            IrType::Opaque(opaque) => {
                let access = match opaque.integers.last().copied().and_then(AccessQualifier::from_u32) {
                    Some(AccessQualifier::ReadOnly) => Some("read_only"),
                    Some(AccessQualifier::WriteOnly) => Some("write_only"),
                    Some(AccessQualifier::ReadWrite) => Some("read_write"),
                    None => None,
                };
                (
                    u128::from(access.is_some()),
                    access.unwrap_or("none"),
                    "opaque_t".into(),
                    if opaque.name == OpaqueName::Pipe { "pipe" } else { "" },
                )
            }
            ty => {
                let element =
                    CType::of(&OpenClType { ty: ty.clone(), sign: Sign::Signed, c_name: None }).element_name();
                (0, "none", ty.lanes().map_or(element.into(), |lanes| format!("{element}{lanes}")), "")
            }
        };
        let [access, name, qualifier] = [access.into(), name, qualifier.into()].map(Metadata::Text);
        [Metadata::Constant(self.integer(&I32, space)), access, name.clone(), name, qualifier]
    }
}
