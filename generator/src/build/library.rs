//! The parts of the OpenCL library that no signature can describe.

use super::ProgramBuilder;
use super::rows::{CONVERGENT, PURE};
use crate::input::Step;
use crate::input::operand::LATEST;
use crate::ir::{Convention, Definition, IrAttribute, IrFunction, IrGlobal, Operation, ValueId};
use crate::keywords::Linkage;
use crate::ops::{CType, FixedOperand, KnownRow, OpRow, OpenClType, RowAttribute, mangle};
use crate::types::{AddrSpace, I8, I32, IrType, Sign};

/// The lanes of a builtin variable that is a vector: x, y and z.
const DIMENSIONS: usize = 3;

/// `ndrange_1D` takes one, two or three sizes.
const NDRANGE_OVERLOADS: usize = 3;

/// The local memory that an enqueued block asks for. The block is empty, so any size but zero would do.
const BLOCK_LOCAL_BYTES: u32 = 16;

/// The text and the constraints of inline assembly, by the number of its operands. The second is a constant.
const ASSEMBLY: [(&str, &str); 3] = [("", "~{memory}"), ("mov $0, $1", "=r,r"), ("add $0, $1, $2", "=r,r,i")];

fn c_type(ty: &IrType, sign: Sign) -> CType {
    CType::of(&OpenClType { ty: ty.clone(), sign, c_name: None })
}

/// What stands for a value of this type in a format.
fn conversion(ty: &IrType) -> String {
    let lanes = ty.lanes().map_or(String::new(), |lanes| format!("v{lanes}"));
    let length = match (ty.bits(), ty.lanes()) {
        (8, _) => "hh",
        (16, _) => "h",
        (32, Some(_)) => "hl",
        (64, lanes) if lanes.is_some() || !ty.is_float() => "l",
        _ => "",
    };
    format!("%{lanes}{length}{}", if ty.is_float() { 'f' } else { 'd' })
}

impl ProgramBuilder<'_> {
    /// Loads a builtin variable and, from a vector, takes one lane at once.
    pub(super) fn builtin_variable(&mut self, step: &Step) {
        let ty = step.result(self.options.triple.pointer_bits()).expect("repair checked it");
        let builtin = step.op.op().properties.builtin.expect("the loader checked it");
        let name = format!("__spirv_BuiltIn{builtin:?}");
        let variable = self.declared.get(&name).copied().unwrap_or_else(|| {
            let global = IrGlobal { name: name.clone(), constant: true, ..IrGlobal::default() };
            self.add_global(&ty, AddrSpace::Input, global)
        });
        self.declared.insert(name, variable);
        let (value, lane) = (self.load(variable), self.choices.below(DIMENSIONS));
        let value = if ty.lanes().is_some() { self.extract(value, lane as u32) } else { value };
        self.define(value);
    }

    /// Prints a `T`, and if the row asks for several, a string and a `U` after it.
    pub(super) fn printf(&mut self, step: &Step) {
        let has_several = step.op.op().has(RowAttribute::Several);
        let types: Vec<IrType> = step.types.iter().take(1 + usize::from(has_several)).map(IrType::promoted).collect();
        let conversions: Vec<String> = types.iter().map(conversion).collect();
        let format = self.string(AddrSpace::Constant, &(conversions.join(" %s ") + "\n"));
        let mut arguments = vec![format];
        arguments.extend(types.iter().map(|ty| self.operand(ty)));
        if has_several {
            let text = self.choices.choose(&["and", ""]);
            arguments.insert(2, self.string(AddrSpace::Constant, text));
        }
        let function = self.declare("printf".into(), I32, &[format], &CONVERGENT);
        self.module[function].variadic = true;
        self.call(function, &arguments);
    }

    pub(super) fn specialization_composite(&mut self, ty: &IrType) {
        let element = c_type(ty.element(), Sign::Signed);
        let lanes: Vec<ValueId> = (0..ty.lanes().expect("a vector"))
            .map(|_| {
                let arguments = [(&I32, FixedOperand::Unique), (ty.element(), FixedOperand::Constant)]
                    .map(|(ty, fixed)| self.fixed_operand(ty, fixed));
                let name = mangle("__spirv_SpecConstant", &[c_type(&I32, Sign::Signed), element.clone()]);
                let function = self.declare(name, ty.element().clone(), &arguments, &PURE);
                self.call(function, &arguments)
            })
            .collect();
        let name = mangle("__spirv_SpecConstantComposite", &vec![element; lanes.len()]);
        let function = self.declare(name, ty.clone(), &lanes, &PURE);
        let vector = self.call(function, &lanes);
        self.define(vector);
    }

    /// Nothing is known of the result, so it goes straight to an output.
    pub(super) fn external_call(&mut self, step: &Step) {
        let (name, operands) = (format!("external{}", self.module.functions.len()), self.row_operands(step));
        let function = self.declare(name, step.types[0].clone(), &operands, &[]);
        self.module[function].symbol = step.op.op().symbol(Linkage::External);
        let result = self.call(function, &operands);
        self.observe(result);
    }

    pub(super) fn inline_assembly(&mut self, step: &Step) {
        let (ty, operands) = (&step.types[0], self.row_operands(step));
        let parameters = operands.clone();
        let like = self.add_function(IrFunction {
            result: ty.clone(),
            parameters,
            is_only_a_type: true,
            ..IrFunction::default()
        });
        let (text, constraints) = ASSEMBLY[operands.len()];
        let assembly = self.add_value(IrType::Void, Definition::Assembly(text, constraints, like));
        let result = self.call_through(assembly, like, &operands);
        self.observe(result);
    }

    /// Enqueues an empty block, in the form that clang gives `enqueue_kernel`.
    pub(super) fn enqueue(&mut self, op: &OpRow) {
        let queue = self.named_row(KnownRow::DefaultQueue.id(), LATEST);
        let mut arguments = vec![queue, self.integer(&I32, 0), self.ndrange()];
        if op.has(RowAttribute::Events) {
            let event = self.named_row(KnownRow::UserEvent.id(), LATEST);
            let slots = [(); 2].map(|()| self.alloca(&self.ty(event)));
            self.store(slots[0], event);
            arguments.push(self.integer(&I32, 1));
            arguments.extend(slots.map(|slot| self.cast_to(slot, AddrSpace::Generic)));
        }
        let (invoke, literal) = self.block_literal(op.has(RowAttribute::Local));
        arguments.extend([invoke, literal]);
        if op.has(RowAttribute::Local) {
            let (sizes, size) = (self.alloca(&self.size_type().array(1)), self.size(BLOCK_LOCAL_BYTES));
            let first = self.leaf_address(sizes, &[0]).0;
            self.store(first, size);
            arguments.extend([self.integer(&I32, 1), first]);
        }
        let name = match (op.has(RowAttribute::Events), op.has(RowAttribute::Local)) {
            (true, _) => "__enqueue_kernel_basic_events",
            (_, true) => "__enqueue_kernel_varargs",
            _ => "__enqueue_kernel_basic",
        };
        let function = self.declare(name.into(), I32, &arguments, &CONVERGENT);
        let status = self.call(function, &arguments);
        self.observe(status);
    }

    fn ndrange(&mut self) -> ValueId {
        let sizes = self.size_type().array(3);
        let ty = IrType::structure([I32, sizes.clone(), sizes.clone(), sizes]);
        let count = 1 + self.choices.below(NDRANGE_OVERLOADS);
        let mut arguments = vec![self.alloca(&ty)];
        arguments.extend((0..count).map(|_| self.size(2)));
        let name = mangle("ndrange_1D", &vec![c_type(&self.size_type(), Sign::Unsigned); count]);
        let function = self.declare(name, IrType::Void, &arguments, &CONVERGENT);
        self.add_attribute(self.module[function].parameters[0], IrAttribute::Typed("sret", ty));
        self.call(function, &arguments);
        arguments[0]
    }

    /// Generic pointers to a block's kernel and to its literal.
    fn block_literal(&mut self, takes_local: bool) -> (ValueId, ValueId) {
        let (caller, generic) = (self.block, I8.pointer(AddrSpace::Generic));
        let name = format!("__block_invoke_{}_kernel", self.module.functions.len());
        let invoke =
            self.begin_function(IrFunction { name, convention: Convention::SpirKernel, ..IrFunction::default() });
        for ty in [generic.clone()].into_iter().chain(takes_local.then(|| I8.pointer(AddrSpace::Local))) {
            self.add_parameter(invoke, ty, String::new());
        }
        self.terminate(Operation::Return, &[]);
        self.block = caller;

        let ty = IrType::structure([I32, I32, generic.clone()]);
        let fields = vec![
            self.integer(&I32, self.size_of(&ty).into()),
            self.integer(&I32, self.align_of(&ty).into()),
            self.zero(&generic),
        ];
        let literal = self.composite(&ty, fields);
        let literal = self.global(AddrSpace::Global, literal, Linkage::Internal);
        let invoke = self.address_of(invoke);
        (self.cast_to(invoke, AddrSpace::Generic), self.cast_to(literal, AddrSpace::Generic))
    }
}
