//! From steps to a program. A step that does not fit where it stands is skipped, so this never fails.
//!
//! What keeps a program defined and deterministic:
//! - a value in the pool is never poison, and has the same bits on every correct implementation, NaNs aside;
//! - a pointer in the pool leads to an initialised, aligned object that no other work-item writes;
//! - work-items meet only in uniform control flow, and shared atomics commute;
//! - loops are counted, and a helper can call only helpers that are complete.

mod composites;
mod constants;
mod control;
mod dice;
mod emit;
mod functions;
mod guards;
mod kernel;
mod library;
mod memory;
mod metadata;
mod objects;
mod pool;
mod rewrites;
mod rows;
mod shader;

use std::collections::BTreeSet;

use kernelsmith_model::Launch;
use rustc_hash::FxHashMap;

use self::control::Region;
use self::dice::Dice;
pub(crate) use self::dice::operand_codes;
use self::functions::Helper;
use self::kernel::Kernel;
use self::pool::Entry;
use crate::ir::{BlockId, FunctionId, Module, Value};
use crate::types::{Element, Space, Type};
use crate::{Input, Options, Program, Step};

struct Builder<'a> {
    options: &'a Options,
    module: Module,
    extensions: BTreeSet<&'static str>,
    launches: Vec<Launch>,
    /// External functions and variables, by name.
    declared: FxHashMap<String, Value>,
    /// The metadata rows already applied to each kernel, or to the module.
    described: Vec<(Option<FunctionId>, &'static str)>,
    kernel: Kernel,
    /// Where instructions go.
    block: BlockId,
    /// The values that steps can use here, the oldest first.
    pool: Vec<Entry>,
    /// The open regions, the kernel first.
    regions: Vec<Region>,
    /// The complete helpers that can be called again from here.
    helpers: Vec<Helper>,
    /// The rewrites that wait for the next step's result.
    rewrites: Vec<Step>,
    dice: Dice,
}

pub(crate) fn program(input: &Input) -> Program {
    let options = &input.options;
    let mut builder = Builder {
        options,
        module: Module::default(),
        extensions: options
            .switches
            .iter()
            .map(|switch| switch.name())
            .filter(|name| name.starts_with("SPV_"))
            .collect(),
        launches: Vec::new(),
        declared: FxHashMap::default(),
        described: Vec::new(),
        kernel: Kernel::default(),
        block: BlockId(0),
        pool: Vec::new(),
        regions: Vec::new(),
        helpers: Vec::new(),
        rewrites: Vec::new(),
        dice: Dice::default(),
    };
    if options.has("debug-info") {
        builder.extensions.insert("SPV_KHR_non_semantic_info");
    }
    builder.begin_kernel();
    input.fitting_steps().for_each(|step| builder.step(step));
    builder.end_kernel();
    let Builder { module, extensions, launches, .. } = builder;
    Program { options: options.clone(), module, extensions, launches }
}

/// The extensions without which the backend refuses a type.
const TYPE_EXTENSIONS: [(Element, &str); 3] = [
    (Element::WideInt, "SPV_ALTERA_arbitrary_precision_integers"),
    (Element::Bfloat, "SPV_KHR_bfloat16"),
    (Element::Bfloat, "SPV_INTEL_bfloat16_arithmetic"),
];

impl Builder<'_> {
    fn step(&mut self, step: Step) {
        let op = step.op.op();
        if op.has("rewrite") {
            return self.rewrites.push(step);
        }
        self.dice = Dice::new(&step);
        let fits = Space::named(op.variant).is_none_or(|space| self.can_hold(space, &step.types[0]));
        if fits && (!op.has("uniform") || self.synchronize()) {
            self.extensions.extend(op.values("ext"));
            for (element, extension) in TYPE_EXTENSIONS {
                if step
                    .types
                    .iter()
                    .any(|ty| ty.contains(&|part| part.parts().is_empty() && Element::of(part) == element))
                {
                    self.extensions.insert(extension);
                }
            }
            self.apply(&step);
        }
        self.rewrites.clear();
    }

    /// Builds a step by the rule that its stem names, or else from its signature.
    fn apply(&mut self, step: &Step) {
        let (op, ty) = (step.op.op(), &step.types[0]);
        match op.stem {
            "if" => self.open_if(op, ty),
            "switch" => self.open_switch(step),
            "loop" | "while" => self.open_loop(op, ty),
            "else" | "case" => self.next_arm(op),
            "end" => self.close_region(),
            "break" | "continue" | "return" | "goto" => self.jump_out(op),
            "unreachable" => self.unreachable(op, ty),
            "same-target" => self.branch_to_same_target(),
            "function" => self.open_function(op, ty),
            "call" => self.call_again(),
            "kernel" => self.next_kernel(),

            "shufflevector" => self.shuffle(step),
            "splat" | "build" | "unused-lanes" => self.build_composite(op, ty),
            "extractvalue" | "insertvalue" => self.access_member(op, ty),

            "variable" | "local-argument" | "byval-argument" | "constant-argument" => self.declare_object(op, ty),
            "initialiser" => self.read_initialiser(ty),
            "generic-round-trip" => self.generic_round_trip(op, ty),
            "gep" | "gep-load" | "gep-store" => self.address_member(op, ty),
            "byte-offset" | "pointer-difference" | "pointer-order" | "integer-round-trip" | "pointer-vector" => {
                self.pointer_arithmetic(op, ty)
            }
            "pun-load" | "pun-store" => self.pun(step),
            "memcpy" | "memmove" | "memset" => self.memory_intrinsic(op, ty),
            "lifetime" | "invariant" | "annotation" => self.marked_object(op, ty),
            "exchange" => self.exchange(ty),

            "builtin" => self.builtin_variable(step),
            "printf" => self.printf(ty),
            "enqueue" => self.enqueue(op),
            "specialization-composite" => self.specialization_composite(ty),
            "external-call" => self.external_call(step),
            "zero-length" => self.zero_length(op, ty),
            "faceforward" => self.face_forward(step),
            "assembly" => self.inline_assembly(step),
            "variable-array" => self.variable_array(op, ty),
            "load-through" => self.load_through(op, ty),
            "first-member" => self.first_member(op, ty),

            "texel-load" | "texel-store" => self.access_texel(step),
            "binding" => self.read_special_binding(op, ty),

            "kernel-metadata"
            | "module-metadata"
            | "module-list"
            | "argument-metadata"
            | "execution-mode"
            | "decorate-variable"
            | "decorate-address"
            | "decorate-parameters"
            | "maximal-reconvergence" => self.add_metadata(step),
            _ => self.apply_row(step),
        }
    }

    fn is_shader(&self) -> bool {
        self.options.triple.is_vulkan()
    }

    /// The type of `size_t`, and of an index.
    fn size_type(&self) -> Type {
        Type::Int(self.options.triple.pointer_bits())
    }

    fn size_of(&self, ty: &Type) -> u32 {
        ty.layout(self.options.triple.pointer_bits()).0
    }

    fn align_of(&self, ty: &Type) -> u32 {
        ty.layout(self.options.triple.pointer_bits()).1
    }
}
