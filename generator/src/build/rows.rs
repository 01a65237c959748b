//! Builds a step from its row alone: operands and guards by the signature, then an instruction or a call.

use super::Builder;
use super::dice::Dice;
use super::operand_codes::RECENT;
use crate::ir::{Access, Atomic, Attribute, Definition, Metadata, Operation, Value};
use crate::ops::Op;
use crate::ops::mangle::{CType, mangle};
use crate::ops::signature::{Binding, Parameter, Source, Typed};
use crate::types::{F32, I32, Space, Type};
use crate::{OpId, Step};

/// What clang says of a builtin that touches no memory.
pub(super) const PURE: [Attribute; 3] =
    [Attribute::Flag("nounwind"), Attribute::Flag("willreturn"), Attribute::Integer("memory", 0)];
pub(super) const CONVERGENT: [Attribute; 2] = [Attribute::Flag("nounwind"), Attribute::Flag("convergent")];

const FLAGS: [&str; 8] = ["nsw", "nuw", "exact", "disjoint", "nneg", "samesign", "volatile", "weak"];
const FAST_MATH: [&str; 7] = ["nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"];

/// The arguments of one call.
#[derive(Default)]
struct Arguments {
    values: Vec<Value>,
    c_types: Vec<CType>,
    /// The objects that the call may write.
    written: Vec<Value>,
}

impl Builder<'_> {
    pub(super) fn apply_row(&mut self, step: &Step) {
        let op = step.op.op();
        if op.stem == "store" && self.would_escape(&step.types[0]) {
            return;
        }
        let (result, written) = match op.has("strict") {
            // A function's floating point is all constrained or not at all.
            true => (self.outline(&["noinline", "strictfp"], |this| this.evaluate(step).0), Vec::new()),
            false => self.evaluate(step),
        };
        if let Some(follower) = op.values("then").next() {
            self.add_entry(result, true);
            self.named_row(follower, RECENT);
        }
        let results = [result].into_iter().filter(|_| !op.has("shared") && op.values("then").next().is_none());
        for value in results.chain(written) {
            match self.module[value].ty {
                _ if op.has("inexact") => self.observe(value),
                // A later step could overwrite what the call wrote before anything has read it.
                Type::Pointer(..) if value != result => self.observe(value),
                _ => self.define(value),
            }
        }
    }

    /// The result of a row that has no types, with all its operands by one code.
    pub(super) fn named_row(&mut self, name: &str, operands: u8) -> Value {
        let step = Step { operands: [operands; 4], ..Step::of(OpId::named(name)) };
        let dice = std::mem::replace(&mut self.dice, Dice::new(&step));
        self.extensions.extend(step.op.op().values("ext"));
        let result = self.evaluate(&step).0;
        self.dice = dice;
        result
    }

    pub(super) fn opaque(&mut self, ty: &Type, source: &str) -> Value {
        match source {
            "argument" => self.opaque_argument(ty),
            "binding" => self.image_handle(ty),
            "null" => self.zero(ty),
            row => self.named_row(row, RECENT),
        }
    }

    /// The row's result, and the objects that it may have written.
    fn evaluate(&mut self, step: &Step) -> (Value, Vec<Value>) {
        let (op, binding) = (step.op.op(), step.binding(self.options.triple.pointer_bits()));
        let arguments = self.arguments(op, &binding);
        let result = match self.lanes_of_rewrite(op, &binding) {
            Some((lanes, lane)) => self.in_lane(op, &binding, &arguments, lanes, lane),
            None => self.perform(op, &binding, &arguments),
        };
        (result, arguments.written)
    }

    fn arguments(&mut self, op: &Op, binding: &Binding) -> Arguments {
        let mut arguments = Arguments::default();
        op.signature.parameters.iter().for_each(|parameter| self.add_argument(op, parameter, binding, &mut arguments));
        arguments
    }

    /// The values of a row's parameters, for a rule that does something else with them than call.
    pub(super) fn row_operands(&mut self, step: &Step) -> Vec<Value> {
        self.arguments(step.op.op(), &step.binding(self.options.triple.pointer_bits())).values
    }

    /// Performs a scalar operation on vectors, and takes one lane of the result.
    fn in_lane(&mut self, op: &'static Op, binding: &Binding, arguments: &Arguments, lanes: u8, lane: u32) -> Value {
        let mut wide = binding.clone();
        wide.types[0].ty = binding.types[0].ty.with_lanes(Some(lanes));
        let values = op.signature.parameters.iter().zip(&arguments.values).map(|(parameter, &value)| {
            let widens = parameter.ty.resolve(&wide).is_some_and(|typed| typed.ty != self.module[value].ty);
            if widens { self.splat(value, lanes) } else { value }
        });
        let arguments = Arguments { values: values.collect(), ..Arguments::default() };
        let vector = self.perform(op, &wide, &arguments);
        self.extract(vector, lane)
    }

    fn add_argument(&mut self, op: &Op, parameter: &Parameter, binding: &Binding, arguments: &mut Arguments) {
        let typed = parameter.ty.resolve(binding).expect("a parameter's type exists");
        let ty = &typed.ty;
        let value = match &parameter.source {
            Source::Operand => {
                let fixed = parameter.words.iter().find_map(|guard| self.fixed_operand(ty, guard));
                let value = fixed.unwrap_or_else(|| self.operand(ty));
                parameter.words.iter().fold(value, |value, guard| self.guard(value, guard, binding))
            }
            Source::Literal(literals) => {
                let main = &binding.types[0].ty;
                let number: i64 = match self.dice.choose(literals) {
                    "%n" => main.lanes().unwrap_or(1).into(),
                    "%x" => self.options.grid().local[0].into(),
                    "%y" => self.options.grid().local[1].into(),
                    "%a" => (binding.pointer_bits / 32).into(),
                    "%s" => self.size_of(main).into(),
                    literal => literal.parse().expect("a number"),
                };
                if ty.is_float() { self.real(ty, number as f64) } else { self.integer(ty, number as u128) }
            }
            Source::Metadata(strings) => {
                let text = Metadata::Text(self.dice.choose(strings).into());
                self.add_value(Type::Void, Definition::Metadata(text))
            }
            Source::Object(spaces) => {
                let space = self.dice.choose(spaces);
                return self.add_object_argument(op, parameter, &typed, space, arguments);
            }
        };
        arguments.values.push(value);
        arguments.c_types.push(CType::of(&typed));
    }

    fn add_object_argument(
        &mut self,
        op: &Op,
        parameter: &Parameter,
        typed: &Typed,
        space: Space,
        arguments: &mut Arguments,
    ) {
        let stored = match typed.ty.lanes() {
            // Room for an offset of one, with none of the padding that three lanes have.
            Some(3) if parameter.has("elements") => typed.ty.with_lanes(Some(4)).array(2),
            _ if parameter.has("elements") || parameter.has("pair") => typed.ty.array(2),
            _ => typed.ty.clone(),
        };
        let home = match parameter.words.iter().find_map(|word| Space::named(word.strip_prefix("in-")?)) {
            Some(home) => home,
            None if space != Space::Generic => space,
            None if op.has("no-private") => self.dice.choose(&[Space::Global, Space::Local]),
            None => self.dice.choose(&[Space::Private, Space::Global, Space::Local]),
        };
        let (home, object) = match parameter.has("shared") {
            true => (Space::Global, self.shared_slot(&stored)),
            false => (home, self.object(home, &stored)),
        };
        if parameter.has("flag") {
            let clear = self.integer(&I32, 0);
            self.store(object, clear);
        } else if !parameter.has("const") {
            arguments.written.push(object);
        }
        arguments.values.push(if home == space { object } else { self.cast_to(object, space) });

        let mut pointee = if parameter.has("void") { CType::Builtin("v", "void") } else { CType::of(typed) };
        if parameter.has("elements") {
            pointee = pointee.element();
        }
        if parameter.has("atomic") {
            pointee = CType::Atomic(Box::new(pointee));
        }
        let qualified = CType::Qualified(space, parameter.has("volatile"), parameter.has("const"), Box::new(pointee));
        arguments.c_types.push(CType::Pointer(Box::new(qualified)));
    }

    fn perform(&mut self, op: &'static Op, binding: &Binding, arguments: &Arguments) -> Value {
        let (result, values) = (op.signature.result(binding).expect("repair checked it"), &arguments.values);
        let value = if op.stem.starts_with("llvm.") {
            let results = op.signature.results.iter().filter(|ty| ty.overloaded).filter_map(|ty| ty.resolve(binding));
            let mut overloads: Vec<Type> = results.map(|typed| typed.ty).collect();
            let parameters =
                op.signature.parameters.iter().zip(values).filter(|(parameter, _)| parameter.ty.overloaded);
            overloads.extend(parameters.map(|(_, &value)| self.ty(value)));
            if overloads.is_empty() {
                overloads.push(binding.types[0].ty.clone());
            }
            let call = self.intrinsic(op.stem, &overloads, result, values);
            if op.has("uniform") {
                self.add_token(call);
            }
            call
        } else if op.stem.starts_with("cl.") || op.stem.starts_with("__") {
            return self.call_builtin(op, binding, result, arguments);
        } else {
            let operation = self.operation(op, &binding.types[0].ty);
            self.emit(result, operation, values)
        };
        self.decorate(op, value);
        value
    }

    fn call_builtin(&mut self, op: &Op, binding: &Binding, result: Type, arguments: &Arguments) -> Value {
        let name = builtin_name(op, binding, &arguments.c_types);
        let only_numbers = arguments.values.iter().all(|&value| self.module[value].ty.bits() > 0) && result.bits() > 0;
        let attributes: &[Attribute] =
            if only_numbers && !op.has("uniform") && !op.has("effects") { &PURE } else { &CONVERGENT };
        if !op.has("sret") {
            let function = self.declare(name, result.clone(), &arguments.values, attributes);
            let call = self.call(function, &arguments.values);
            // One declaration may serve pointers to several types.
            self.module[call].ty = result;
            self.decorate(op, call);
            return call;
        }
        let slot = self.alloca(&result);
        let values = [&[slot], &arguments.values[..]].concat();
        let function = self.declare(name, Type::Void, &values, attributes);
        self.add_attribute(self.module[function].parameters[0], Attribute::Typed("sret", result));
        self.call(function, &values);
        self.load(slot)
    }

    fn operation(&mut self, op: &'static Op, ty: &Type) -> Operation {
        let is_atomic = op.has("atomic") || matches!(op.stem, "cmpxchg" | "fence") || op.stem.starts_with("atomicrmw.");
        let atomic = is_atomic.then(|| {
            let orderings: &[&str] = match op.stem {
                "load" => &["monotonic", "acquire", "seq_cst", "unordered"],
                "store" => &["monotonic", "release", "seq_cst", "unordered"],
                "fence" => &["seq_cst", "acquire", "release", "acq_rel"],
                _ => &["monotonic", "acquire", "release", "acq_rel", "seq_cst"],
            };
            let scopes = ["", "device", "workgroup", "subgroup", "singlethread"];
            Atomic {
                ordering: self.dice.choose(orderings),
                scope: self.dice.choose(&scopes[..if op.has("shared") { 2 } else { 5 }]),
            }
        });
        let access = Access { align: if op.has("unaligned") { 1 } else { self.align_of(ty) }, atomic };
        match op.stem {
            "load" => Operation::Load(access),
            "store" => Operation::Store(access),
            "cmpxchg" => Operation::CompareExchange(access, self.dice.choose(&["monotonic", "acquire", "seq_cst"])),
            "fence" => Operation::Fence(atomic.expect("a fence is atomic")),
            stem => stem
                .strip_prefix("atomicrmw.")
                .map_or(Operation::Plain(stem), |name| Operation::ReadModifyWrite(name, access)),
        }
    }

    /// Adds the flags and metadata that the row asks for.
    fn decorate(&mut self, op: &Op, value: Value) {
        let mut flags: Vec<&str> = FLAGS.into_iter().filter(|flag| op.has(flag)).collect();
        if op.has("fast") {
            let omitted = self.dice.below(1 << FAST_MATH.len());
            flags.extend(FAST_MATH.into_iter().enumerate().filter(|(bit, _)| omitted >> bit & 1 == 0).map(|row| row.1));
        }
        self.edit(value).flags = flags;
        if op.has("nontemporal") {
            let one = Metadata::Constant(self.integer(&I32, 1));
            self.edit(value).metadata.push(("nontemporal", Metadata::Node(vec![one])));
        }
        if op.has("max-error") {
            let ulps = Metadata::Constant(self.real(&F32, 4.0));
            self.edit(value).metadata.push(("fpmath", Metadata::Node(vec![ulps])));
        }
        if op.has("scoped") {
            // No access is in the second scope, so every access may promise not to alias it.
            let domain = Metadata::Node(vec![Metadata::Text("domain".into())]);
            let list =
                |name: &str| Metadata::Node(vec![Metadata::Node(vec![Metadata::Text(name.into()), domain.clone()])]);
            self.edit(value).metadata.extend([("alias.scope", list("all")), ("noalias", list("none"))]);
        }
        if op.stem == "store" {
            let pointer =
                self.dice.picked.iter().copied().find(|&picked| matches!(self.module[picked].ty, Type::Pointer(..)));
            pointer.into_iter().for_each(|pointer| self.mark_written(pointer));
        }
    }
}

/// The linker's name for a builtin: `%T`, `%U` and `%n` filled in, then mangled unless C++ has no say in it.
fn builtin_name(op: &Op, binding: &Binding, parameters: &[CType]) -> String {
    let mut name = op.stem.trim_start_matches("cl.").to_owned();
    if name.contains('%') {
        let [first, second] = binding.types.each_ref().map(|typed| CType::of(typed).element_name());
        let lanes = binding.types[0].ty.lanes().map_or(String::new(), |lanes| lanes.to_string());
        name = name.replace("%T", first).replace("%U", second).replace("%n", &lanes);
    }
    if name.starts_with("__") && !name.starts_with("__spirv_") { name } else { mangle(&name, parameters) }
}
