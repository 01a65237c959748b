//! Builds a step from its row alone: operands and guards by the signature, then an instruction or a call.

use spirv::AddressingModel;

use super::ProgramBuilder;
use super::choices::StepChoices;
use crate::input::Step;
use crate::input::operand::LATEST;
use crate::ir::{AtomicSemantics, Definition, IrAttribute, MemoryAccess, Metadata, Operation, ValueId};
use crate::keywords::{InstructionFlags, MemoryOrdering};
use crate::ops::{
    ArgumentSource, CType, NewObject, ObjectQualifier, OpId, OpRow, OpenClType, RowAction, RowAttribute,
    RowInstruction, RowLiteral, RowParameter, TypeArguments, mangle, mangle_template,
};
use crate::types::{AddrSpace, F32, I32, IrType, OpaqueOrigin};

/// What clang says of a builtin that touches no memory.
pub(super) const PURE: [IrAttribute; 3] =
    [IrAttribute::Flag("nounwind"), IrAttribute::Flag("willreturn"), IrAttribute::Integer("memory", 0)];
pub(super) const CONVERGENT: [IrAttribute; 2] = [IrAttribute::Flag("nounwind"), IrAttribute::Flag("convergent")];

/// The fast-math flags, in the order of the bits by which a step leaves them out.
const FAST_MATH: [InstructionFlags; 7] = [
    InstructionFlags::NNAN,
    InstructionFlags::NINF,
    InstructionFlags::NSZ,
    InstructionFlags::ARCP,
    InstructionFlags::CONTRACT,
    InstructionFlags::AFN,
    InstructionFlags::REASSOC,
];

/// The synchronization scopes, the widest first. The empty name is the whole system.
const SCOPES: [&str; 5] = ["", "device", "workgroup", "subgroup", "singlethread"];

/// Only the system and the device hold every work-item, as an atomic on a shared cell needs.
const SHARED_SCOPES: usize = 2;

/// The error that `max-error` allows, in units in the last place. It is what OpenCL allows `sin`.
const MAX_ERROR_ULPS: f64 = 4.0;

/// The arguments of one call.
#[derive(Default)]
struct CallArguments {
    values: Vec<ValueId>,
    c_types: Vec<CType>,
    /// The objects that the call may write.
    written: Vec<ValueId>,
}

/// What a row reads or writes, if its first parameter is an image: its result, or else its last operand.
fn texel_type(op: &OpRow, type_arguments: &TypeArguments) -> Option<OpenClType> {
    let is_operand = |parameter: &&RowParameter| matches!(parameter.source, ArgumentSource::Operand { .. });
    let written = || op.signature.parameters.iter().rfind(is_operand)?.ty.resolve(type_arguments);
    op.signature
        .results
        .first()
        .and_then(|ty| ty.resolve(type_arguments))
        .filter(|it| it.ty != IrType::Void)
        .or_else(written)
}

impl ProgramBuilder<'_> {
    pub(super) fn apply_row(&mut self, step: &Step) {
        let op = step.op.op();
        if op.action == RowAction::Instruction(RowInstruction::Store) && self.would_escape(&step.types[0]) {
            return;
        }
        let (result, written) = match op.has(RowAttribute::Strict) {
            // A function's floating point is all constrained or not at all.
            true => (self.outline(&["noinline", "strictfp"], |this| this.evaluate(step).0), Vec::new()),
            false => self.evaluate(step),
        };
        if let Some(follower) = op.properties.then {
            self.add_entry(result, true);
            let follower = OpId::named(follower);
            let completed = self.named_row(follower, LATEST);
            if follower.op().has(RowAttribute::Inexact) {
                self.observe(completed);
            }
        }
        if op.has(RowAttribute::Twice) {
            self.observe(result);
        }
        let results = (!op.has(RowAttribute::Shared) && op.properties.then.is_none()).then_some(result).into_iter();
        for value in results.chain(written) {
            match self.module[value].ty {
                _ if op.has(RowAttribute::Inexact) => self.observe(value),
                // A later step could overwrite what the call wrote before anything has read it.
                IrType::Pointer(..) if value != result => self.observe(value),
                _ => self.define(value),
            }
        }
    }

    /// The result of a row that has no types, with all its operands by one code.
    pub(super) fn named_row(&mut self, op: OpId, operands: u8) -> ValueId {
        let step = Step { operands: [operands; 4], ..Step::of(op) };
        let choices = std::mem::replace(&mut self.choices, StepChoices::new(&step));
        self.extensions.extend(&op.op().properties.extensions);
        let result = self.evaluate(&step).0;
        self.choices = choices;
        result
    }

    pub(super) fn opaque(&mut self, ty: &IrType, origin: OpaqueOrigin) -> ValueId {
        match origin {
            OpaqueOrigin::Argument => self.opaque_argument(ty),
            OpaqueOrigin::Binding => self.image_handle(ty),
            OpaqueOrigin::Null => self.zero(ty),
            OpaqueOrigin::Poison => self.poison(ty),
            OpaqueOrigin::Row(name) => self.named_row(OpId::named(name), LATEST),
        }
    }

    /// The row's result, and the objects that it may have written.
    fn evaluate(&mut self, step: &Step) -> (ValueId, Vec<ValueId>) {
        let (op, type_arguments) = (step.op.op(), step.type_arguments(self.options.triple.pointer_bits()));
        let arguments = self.arguments(op, &type_arguments);
        let result = match self.lanes_of_rewrite(op, &type_arguments) {
            Some((lanes, lane)) => self.in_lane(op, &type_arguments, &arguments, lanes, lane),
            None => self.perform(op, &type_arguments, &arguments),
        };
        (result, arguments.written)
    }

    fn arguments(&mut self, op: &OpRow, type_arguments: &TypeArguments) -> CallArguments {
        let mut arguments = CallArguments::default();
        op.signature
            .parameters
            .iter()
            .for_each(|parameter| self.add_argument(op, parameter, type_arguments, &mut arguments));
        if let Some(first) = arguments.values.first_mut()
            && self.is_image_parameter(*first)
            && let Some(texel) = texel_type(op, type_arguments)
        {
            *first = self.image_with(*first, OpenClType { ty: texel.ty.element().clone(), ..texel });
        }
        arguments
    }

    /// The values of a row's parameters, for a rule that does something else with them than call.
    pub(super) fn row_operands(&mut self, step: &Step) -> Vec<ValueId> {
        self.arguments(step.op.op(), &step.type_arguments(self.options.triple.pointer_bits())).values
    }

    /// Performs a scalar operation on vectors, and takes one lane of the result.
    fn in_lane(
        &mut self,
        op: &'static OpRow,
        type_arguments: &TypeArguments,
        arguments: &CallArguments,
        lanes: u8,
        lane: u32,
    ) -> ValueId {
        let mut wide = type_arguments.clone();
        wide.types[0].ty = type_arguments.types[0].ty.with_lanes(Some(lanes));
        let values = op.signature.parameters.iter().zip(&arguments.values).map(|(parameter, &value)| {
            let widens = parameter.ty.resolve(&wide).is_some_and(|typed| typed.ty != self.module[value].ty);
            if widens { self.splat(value, lanes) } else { value }
        });
        let arguments = CallArguments { values: values.collect(), ..CallArguments::default() };
        let vector = self.perform(op, &wide, &arguments);
        self.extract(vector, lane)
    }

    fn add_argument(
        &mut self,
        op: &OpRow,
        parameter: &RowParameter,
        type_arguments: &TypeArguments,
        arguments: &mut CallArguments,
    ) {
        let typed = parameter.ty.resolve(type_arguments).expect("a parameter's type exists");
        let ty = &typed.ty;
        let value = match &parameter.source {
            ArgumentSource::Operand { fixed, guards } => {
                let value = match *fixed {
                    Some(fixed) => self.fixed_operand(ty, fixed),
                    None => self.operand(ty),
                };
                guards.iter().fold(value, |value, &guard| self.guard(value, guard, type_arguments))
            }
            ArgumentSource::Literal(literals) => {
                let main = &type_arguments.types[0].ty;
                let number: i64 = match self.choices.choose(literals) {
                    RowLiteral::Number(number) => number,
                    RowLiteral::Lanes => main.lanes().unwrap_or(1).into(),
                    RowLiteral::SizeInBytes => self.size_of(main).into(),
                    RowLiteral::GroupWidth => self.options.grid().local[0].into(),
                    RowLiteral::GroupHeight => self.options.grid().local[1].into(),
                    RowLiteral::AddressingModel if type_arguments.pointer_bits == 32 => {
                        AddressingModel::Physical32 as i64
                    }
                    RowLiteral::AddressingModel => AddressingModel::Physical64 as i64,
                };
                if ty.is_float() { self.real(ty, number as f64) } else { self.integer(ty, number as u128) }
            }
            ArgumentSource::Metadata(strings) => {
                let text = Metadata::Text(self.choices.choose(strings).into());
                self.add_value(IrType::Void, Definition::Metadata(text))
            }
            ArgumentSource::Object(object) => return self.add_object_argument(op, object, &typed, arguments),
        };
        arguments.values.push(value);
        arguments.c_types.push(CType::of(&typed));
    }

    fn add_object_argument(
        &mut self,
        op: &OpRow,
        wanted: &NewObject,
        typed: &OpenClType,
        arguments: &mut CallArguments,
    ) {
        let space = self.choices.choose(&wanted.spaces);
        let stored = match typed.ty.lanes() {
            // This leaves room for an offset of one, with none of the padding that three lanes have.
            Some(3) if wanted.is(ObjectQualifier::Elements) => typed.ty.with_lanes(Some(4)).array(2),
            _ if wanted.is(ObjectQualifier::Elements) || wanted.is(ObjectQualifier::Pair) => typed.ty.array(2),
            _ => typed.ty.clone(),
        };
        let home = match wanted.home {
            Some(home) => home,
            None if space != AddrSpace::Generic => space,
            None if op.has(RowAttribute::NoPrivate) => self.choices.choose(&[AddrSpace::Global, AddrSpace::Local]),
            None => self.choices.choose(&[AddrSpace::Private, AddrSpace::Global, AddrSpace::Local]),
        };
        let (home, object) = match wanted.is(ObjectQualifier::Shared) {
            true => (AddrSpace::Global, self.shared_slot(&stored)),
            false => (home, self.object(home, &stored)),
        };
        if wanted.is(ObjectQualifier::Flag) {
            let clear = self.integer(&I32, 0);
            self.store(object, clear);
        } else if !wanted.is(ObjectQualifier::Const) {
            arguments.written.push(object);
        }
        arguments.values.push(if home == space { object } else { self.cast_to(object, space) });

        let mut pointee = if wanted.is(ObjectQualifier::Void) { CType::Builtin("v", "void") } else { CType::of(typed) };
        if wanted.is(ObjectQualifier::Elements) {
            pointee = pointee.element();
        }
        if wanted.is(ObjectQualifier::Atomic) {
            pointee = CType::Atomic(Box::new(pointee));
        }
        let qualified = CType::Qualified(
            space,
            wanted.is(ObjectQualifier::Volatile),
            wanted.is(ObjectQualifier::Const),
            Box::new(pointee),
        );
        arguments.c_types.push(CType::Pointer(Box::new(qualified)));
    }

    fn perform(&mut self, op: &'static OpRow, type_arguments: &TypeArguments, arguments: &CallArguments) -> ValueId {
        let (result, values) = (op.signature.result(type_arguments).expect("repair checked it"), &arguments.values);
        let value = match op.action {
            RowAction::Intrinsic(name) => {
                let overloads = self.overloads(op, type_arguments, values);
                let call = self.intrinsic(name, &overloads, result, values);
                if op.has(RowAttribute::Uniform) {
                    self.add_token(call);
                }
                call
            }
            RowAction::Builtin { name, .. } if op.has(RowAttribute::Template) => {
                let returned = op.signature.results[0].resolve(type_arguments).expect("repair checked it");
                let [argument, returned] = [&type_arguments.types[0], &returned].map(CType::of);
                let name = mangle_template(name, &argument, &returned, &arguments.c_types);
                return self.call_builtin(op, name, result, arguments);
            }
            RowAction::Builtin { name, mangled } => {
                let name = fill_placeholders(name, type_arguments);
                let name = if mangled { mangle(&name, &arguments.c_types) } else { name };
                return self.call_builtin(op, name, result, arguments);
            }
            RowAction::Instruction(instruction) => {
                let operation = self.operation(op, instruction, &type_arguments.types[0].ty, values);
                self.emit(result, operation, values)
            }
            RowAction::Rule(_) | RowAction::Rewrite(_) => panic!("{} is not built from its signature", op.name),
        };
        self.decorate(op, value);
        value
    }

    /// The types that an intrinsic is overloaded on: those marked `^`, or else `T`.
    fn overloads(&self, op: &OpRow, type_arguments: &TypeArguments, values: &[ValueId]) -> Vec<IrType> {
        let results =
            op.signature.results.iter().filter(|ty| ty.overloaded).filter_map(|ty| ty.resolve(type_arguments));
        let mut overloads: Vec<IrType> = results.map(|typed| typed.ty).collect();
        let parameters = op.signature.parameters.iter().zip(values).filter(|(parameter, _)| parameter.ty.overloaded);
        overloads.extend(parameters.map(|(_, &value)| self.ty(value)));
        if overloads.is_empty() {
            overloads.push(type_arguments.types[0].ty.clone());
        }
        overloads
    }

    fn call_builtin(&mut self, op: &OpRow, name: String, result: IrType, arguments: &CallArguments) -> ValueId {
        let only_numbers = arguments.values.iter().all(|&value| self.module[value].ty.bits() > 0) && result.bits() > 0;
        let attributes: &[IrAttribute] =
            if only_numbers && !op.has(RowAttribute::Uniform) && !op.has(RowAttribute::Effects) {
                &PURE
            } else {
                &CONVERGENT
            };
        if !op.has(RowAttribute::Sret) {
            let function = self.declare(name, result.clone(), &arguments.values, attributes);
            let call = self.call(function, &arguments.values);
            // One declaration may serve pointers to several types.
            self.module[call].ty = result;
            self.decorate(op, call);
            return call;
        }
        let slot = self.alloca(&result);
        let values = [&[slot], &arguments.values[..]].concat();
        let function = self.declare(name, IrType::Void, &values, attributes);
        self.add_attribute(self.module[function].parameters[0], IrAttribute::Typed("sret", result));
        self.call(function, &values);
        self.load(slot)
    }

    fn operation(&mut self, op: &OpRow, instruction: RowInstruction, ty: &IrType, operands: &[ValueId]) -> Operation {
        use MemoryOrdering::{AcqRel, Acquire, Monotonic, Release, SeqCst, Unordered};
        let is_relaxed = op.has(RowAttribute::Relaxed);
        let orderings: &[MemoryOrdering] = match instruction {
            _ if is_relaxed => &[Monotonic],
            RowInstruction::Load if op.has(RowAttribute::Atomic) => &[Monotonic, Acquire, SeqCst, Unordered],
            RowInstruction::Store if op.has(RowAttribute::Atomic) => &[Monotonic, Release, SeqCst, Unordered],
            RowInstruction::Fence => &[SeqCst, Acquire, Release, AcqRel],
            RowInstruction::CmpXchg | RowInstruction::AtomicRmw(_) => &[Monotonic, Acquire, Release, AcqRel, SeqCst],
            RowInstruction::Load | RowInstruction::Store | RowInstruction::Plain(_) => &[],
        };
        let scopes: &[&str] = match is_relaxed {
            true if self.space(operands[0]) == AddrSpace::Local => &["workgroup"],
            true => &["device"],
            false if op.has(RowAttribute::Shared) => &SCOPES[..SHARED_SCOPES],
            false => &SCOPES,
        };
        let atomic = (!orderings.is_empty())
            .then(|| AtomicSemantics { ordering: self.choices.choose(orderings), scope: self.choices.choose(scopes) });
        let access =
            MemoryAccess { align: if op.has(RowAttribute::Unaligned) { 1 } else { self.align_of(ty) }, atomic };
        match instruction {
            RowInstruction::Load => Operation::Load(access),
            RowInstruction::Store => Operation::Store(access),
            RowInstruction::CmpXchg if is_relaxed => Operation::CompareExchange(access, Monotonic),
            RowInstruction::CmpXchg => {
                Operation::CompareExchange(access, self.choices.choose(&[Monotonic, Acquire, SeqCst]))
            }
            RowInstruction::Fence => Operation::Fence(atomic.expect("a fence is atomic")),
            RowInstruction::AtomicRmw(operation) => Operation::ReadModifyWrite(operation, access),
            RowInstruction::Plain(opcode) => Operation::Plain(opcode),
        }
    }

    /// If the row is `scoped`, puts the instruction in some alias scopes and outside others, which no access is in.
    pub(super) fn add_alias_scopes(&mut self, op: &OpRow, instruction: ValueId) {
        if op.has(RowAttribute::Scoped) {
            let domain = Metadata::Node(vec![Metadata::Text("domain".into())]);
            let scope = |name: &&str| Metadata::Node(vec![Metadata::Text((*name).into()), domain.clone()]);
            let count = if op.has(RowAttribute::Several) { 2 + self.choices.below(2) } else { 1 };
            let [inside, outside] = [["all", "outer", "inner"], ["none", "second", "third"]]
                .map(|names| Metadata::Node(names[..count].iter().map(scope).collect()));
            self.edit(instruction).metadata.extend([("alias.scope", inside), ("noalias", outside)]);
        }
    }

    /// Adds the flags and metadata that the row asks for.
    fn decorate(&mut self, op: &OpRow, value: ValueId) {
        let mut flags = op.properties.flags;
        if op.has(RowAttribute::Fast) {
            let omitted = self.choices.below(1 << FAST_MATH.len());
            for (bit, flag) in FAST_MATH.into_iter().enumerate() {
                flags.set(flag, omitted >> bit & 1 == 0);
            }
        }
        self.edit(value).flags = flags;
        if op.has(RowAttribute::Nontemporal) {
            let one = Metadata::Constant(self.integer(&I32, 1));
            self.edit(value).metadata.push(("nontemporal", Metadata::Node(vec![one])));
        }
        if op.has(RowAttribute::MaxError) {
            let ulps = Metadata::Constant(self.real(&F32, MAX_ERROR_ULPS));
            self.edit(value).metadata.push(("fpmath", Metadata::Node(vec![ulps])));
        }
        self.add_alias_scopes(op, value);
        if op.action == RowAction::Instruction(RowInstruction::Store) {
            let pointer = self
                .choices
                .picked
                .iter()
                .copied()
                .find(|&picked| matches!(self.module[picked].ty, IrType::Pointer(..)));
            if let Some(pointer) = pointer {
                self.mark_written(pointer);
            }
        }
    }
}

/// A builtin's name with `%T`, `%U` and `%n` filled in.
fn fill_placeholders(name: &str, type_arguments: &TypeArguments) -> String {
    if !name.contains('%') {
        return name.into();
    }
    let [first, second] = type_arguments.types.each_ref().map(|typed| CType::of(typed).element_name());
    let lanes = type_arguments.types[0].ty.lanes().map_or(String::new(), |lanes| lanes.to_string());
    name.replace("%T", first).replace("%U", second).replace("%n", &lanes)
}
