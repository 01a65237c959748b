//! From steps to a program. A step that does not fit where it stands is skipped, so this never fails.
//!
//! What keeps a program defined and deterministic:
//! - a value in the pool is never poison, and has the same bits on every correct implementation, NaNs aside;
//! - a pointer in the pool leads to an initialised, aligned object that no other work-item writes;
//! - work-items meet only in uniform control flow, and shared atomics commute;
//! - loops are counted, and a helper can call only helpers that are complete.

mod array_loop;
mod calls;
mod cbuffer;
mod checks;
mod choices;
mod composites;
mod constants;
mod control;
mod emit;
mod fragment;
mod functions;
mod guards;
mod jumps;
mod kernel;
mod library;
mod memory;
mod metadata;
mod objects;
mod offload;
mod pool;
mod region;
mod reinterpreted;
mod resources;
mod rewrites;
mod rows;
mod shader;
mod stages;
mod symbols;
mod unoptimized;

use std::collections::BTreeSet;

use kernelsmith_model::{Contents, Data, Dialect, Launch, Layout};
use rustc_hash::FxHashMap;

use self::choices::StepChoices;
pub(crate) use self::fragment::fragment;
use self::functions::HelperFunction;
use self::kernel::KernelInterface;
use self::pool::PoolEntry;
use self::region::Region;
use crate::feature::{OutputSwitch, SpirvExtension};
use crate::input::{Input, Step};
use crate::ir::{BlockId, FunctionId, IrModule, ValueId};
use crate::ops::{BuildRule, OpId, RowAction, RowAttribute};
use crate::options::Options;
use crate::target::TargetFamily;
use crate::types::{Element, IrType};

/// A bound on an address's alignment that says nothing, so that the type's own alignment applies.
const NATURAL_ALIGN: u32 = u32::MAX;

/// A module, and what it must be compiled and launched with.
pub(crate) struct BuiltProgram {
    pub module: IrModule,
    pub extensions: BTreeSet<SpirvExtension>,
    pub launches: Vec<Launch>,
}

/// The program so far, and the place in it where the next step goes.
struct ProgramBuilder<'a> {
    options: &'a Options,
    /// The build's layout for the triple, if it was measured.
    layout: Option<&'a Layout>,
    module: IrModule,
    extensions: BTreeSet<SpirvExtension>,
    launches: Vec<Launch>,
    /// External functions and variables, by name.
    declared: FxHashMap<String, ValueId>,
    /// The metadata rows already applied to each kernel, or to the module.
    described: Vec<(Option<FunctionId>, OpId)>,
    kernel: KernelInterface,
    /// Where instructions go.
    block: BlockId,
    /// The values that steps can use here, the oldest first.
    pool: Vec<PoolEntry>,
    /// The open regions, the kernel first.
    regions: Vec<Region>,
    /// The complete helpers that can be called again from here.
    helpers: Vec<HelperFunction>,
    /// The rewrites that wait for the next step's result.
    rewrites: Vec<Step>,
    /// The decisions of the current step.
    choices: StepChoices,
    /// Whether there is no kernel, so that inputs are parameters and nothing is an output.
    is_fragment: bool,
}

pub(crate) fn program(input: &Input, dialect: &Dialect) -> BuiltProgram {
    let options = &input.options;
    let mut builder = ProgramBuilder::new(options, dialect);
    if options.has_debug_info() {
        builder.extensions.insert(SpirvExtension::SPV_KHR_non_semantic_info);
    }
    builder.begin_kernel();
    input.fitting_steps().filter(|step| !step.is_too_new_for(dialect)).for_each(|step| builder.step(step));
    builder.end_kernel();
    if options.has(OutputSwitch::Unoptimized) || options.has(OutputSwitch::Optnone) {
        builder.unoptimize();
    }
    builder.finish()
}

/// A buffer of `size` bytes, whose contents are left to whoever runs the kernel.
fn made_up_buffer(size: u32) -> Data {
    Data::Buffer(Contents::MadeUp(size as usize))
}

/// The extensions without which the backend refuses a type.
const TYPE_EXTENSIONS: [(Element, SpirvExtension); 3] = [
    (Element::WideInt, SpirvExtension::SPV_ALTERA_arbitrary_precision_integers),
    (Element::Bfloat, SpirvExtension::SPV_KHR_bfloat16),
    (Element::Bfloat, SpirvExtension::SPV_INTEL_bfloat16_arithmetic),
];

impl SpirvExtension {
    /// Whether a module has no use for it unless it calls one of its builtins.
    pub fn serves_only_builtins(self) -> bool {
        let mut rows = OpId::all().map(OpId::op).filter(|row| row.properties.extensions.contains(&self)).peekable();
        let serves_type = TYPE_EXTENSIONS.iter().any(|&(_, extension)| extension == self);
        !serves_type && rows.peek().is_some() && rows.all(|row| matches!(row.action, RowAction::Builtin { .. }))
    }
}

impl<'a> ProgramBuilder<'a> {
    fn new(options: &'a Options, dialect: &'a Dialect) -> Self {
        Self {
            options,
            layout: dialect.layouts.get(&options.triple.family().to_string()),
            module: IrModule {
                spellings: dialect.spellings.clone(),
                convergent: dialect.convergent.clone(),
                ..IrModule::default()
            },
            extensions: options.switches.iter().filter_map(|switch| switch.extension()).collect(),
            launches: Vec::new(),
            declared: FxHashMap::default(),
            described: Vec::new(),
            kernel: KernelInterface::default(),
            block: BlockId(0),
            pool: Vec::new(),
            regions: Vec::new(),
            helpers: Vec::new(),
            rewrites: Vec::new(),
            choices: StepChoices::default(),
            is_fragment: false,
        }
    }

    fn finish(self) -> BuiltProgram {
        let Self { module, extensions, launches, .. } = self;
        BuiltProgram { module, extensions, launches }
    }

    fn step(&mut self, step: Step) {
        let op = step.op.op();
        if op.is_rewrite() {
            return self.rewrites.push(step);
        }
        self.choices = StepChoices::new(&step);
        let fits = op.space.is_none_or(|space| self.can_hold(space, &step.types[0]));
        if fits && (!op.has(RowAttribute::Uniform) || self.synchronize()) {
            self.extensions.extend(&op.properties.extensions);
            for (element, extension) in TYPE_EXTENSIONS {
                let is_element = |part: &IrType| part.parts().is_empty() && Element::of(part) == element;
                if step.types.iter().any(|ty| ty.contains(&is_element)) {
                    self.extensions.insert(extension);
                }
            }
            self.apply(&step);
        }
        self.rewrites.clear();
    }

    /// Builds a step by the rule that its stem names, or else from its signature.
    fn apply(&mut self, step: &Step) {
        use BuildRule::*;
        let (op, ty) = (step.op.op(), &step.types[0]);
        let Some(rule) = op.rule() else { return self.apply_row(step) };
        match rule {
            If => self.open_if(op, ty),
            Switch => self.open_switch(step),
            Loop | While => self.open_loop(op, ty),
            ArrayLoop => self.array_loop(op, ty),
            Else | Case => self.next_arm(op),
            End => self.close_region(),
            Break | Continue | Return | Goto => self.jump_out(op),
            Unreachable => self.unreachable(op, ty),
            SameTarget => self.branch_to_same_target(),
            Function => self.open_function(op, ty),
            Call => self.call_again(),
            Kernel => self.next_kernel(),

            Shufflevector => self.shuffle(step),
            Splat | Build | UnusedLanes => self.build_composite(op, ty),
            Extractvalue | Insertvalue => self.access_member(op, ty),

            Variable | LocalArgument | ByvalArgument | ConstantArgument | ByrefArgument | DynamicLocal => {
                self.declare_object(op, ty)
            }
            Initialiser => self.read_initialiser(ty),
            GenericRoundTrip => self.generic_round_trip(op, ty),
            Gep | GepLoad | GepStore => self.address_member(op, ty),
            ByteOffset | PointerDifference | PointerOrder | IntegerRoundTrip | PointerVector | FlexibleArray => {
                self.pointer_arithmetic(op, ty)
            }
            PunLoad | PunStore => self.pun(step),
            Memcpy | Memmove | Memset => self.memory_intrinsic(op, ty),
            Lifetime | Invariant | Annotation => self.marked_object(op, ty),
            Exchange => self.exchange(ty),

            Builtin => self.builtin_variable(step),
            Printf => self.printf(step),
            Enqueue => self.enqueue(op),
            SpecializationComposite => self.specialization_composite(ty),
            ExternalCall => self.external_call(step),
            ZeroLength => self.zero_length(op, ty),
            Faceforward => self.face_forward(step),
            Assembly => self.inline_assembly(step),
            VariableArray => self.variable_array(op, ty),
            LoadThrough => self.load_through(op, ty),
            FirstMember => self.first_member(op, ty),

            TexelLoad | TexelStore => self.access_texel(step),
            TypedBuffer => self.access_typed_buffer(step),
            Binding if op.has(RowAttribute::Several) => self.read_one_of_several(ty),
            Binding => self.read_special_binding(op, ty),
            HandleSelect | HandlePhi | HandleVariable | HandleParameter => self.pass_handle(op, ty),
            Cbuffer => self.read_cbuffer(step),
            Matrix => self.access_matrix(op, ty),
            ByteBuffer => self.access_bytes(op, ty),
            StoredBool => self.stored_bool(op, ty),
            StageInput => self.stage_input(step),
            StageOutput => self.stage_output(step),
            Discard => self.discard(),

            Symbol => self.variable_symbol(op, ty),
            ConstantInttoptr | ConstantPtrtoint | ConstantDifference | ConstantNull => self.constant_expression(op, ty),
            CallSelect | CallPhi | CallTable | CallVirtual | CallArgument => self.dispatch(op, ty),
            Variadic => self.variadic_call(step),
            NullPhi | NullSelect | NullReturn => self.nullable(op, ty),
            NullAccess => self.null_access(op, ty),
            WrongCast => self.wrong_cast(op, ty),
            Trap => self.trap(step),
            EmbeddedModule => self.embedded_module(),
            KernelEnvironment => self.kernel_environment(),

            KernelMetadata | ModuleMetadata | ModuleList | ArgumentMetadata | ExecutionMode | DecorateVariable
            | DecorateAddress | DecorateParameters | MaximalReconvergence => self.add_metadata(step),
        }
    }

    fn target(&self) -> &'static TargetFamily {
        self.options.triple.target()
    }

    fn is_shader(&self) -> bool {
        self.options.triple.is_vulkan()
    }

    /// The type of `size_t`, and of an index.
    fn size_type(&self) -> IrType {
        IrType::Int(self.options.triple.pointer_bits())
    }

    fn size_of(&self, ty: &IrType) -> u32 {
        ty.layout(self.options.triple.pointer_bits(), self.layout).0
    }

    fn align_of(&self, ty: &IrType) -> u32 {
        ty.layout(self.options.triple.pointer_bits(), self.layout).1
    }
}
