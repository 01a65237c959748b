//! Translates LLVM IR, by the Language Reference.

mod amd;
mod calls;
mod constant_buffers;
mod constants;
mod grammar;
mod image_types;
mod images;
mod instructions;
mod intrinsics;
mod launches;
mod mangling;
mod matrices;
mod needs;
mod opcodes;
mod opencl;
mod openmp;
mod outside;
mod promises;
pub mod raw;
mod resources;
mod shader;
mod symbols;
mod types;
mod variadic;

use std::rc::Rc;
use std::sync::LazyLock;

use kernelsmith_model::{Layout, Skip};
use rustc_hash::FxHashMap;

use constant_buffers::BufferMember;
pub use intrinsics::PlainCall;
pub use launches::{completed, made_up_launches, misfits};
pub use outside::Outside;
pub use promises::{CHECKED_ASSUMPTIONS, CHECKED_ATTRIBUTES, CHECKED_METADATA};
use raw::{Module, Opcode, Ty, Value, WHOLE_FUNCTION};
pub use symbols::{Symbols, imported_intrinsic};

use crate::functions::{FastMath, Modifiers};
use crate::library::Recorder;
use crate::program::{
    AddressSpace, ByValue, CodeBuilder, EntryPoint, Label, Language, MachineProgram, Parameter, Reg, Routine, Type,
};
use crate::value::Scalar;

/// The SPIR-V target's address spaces, by the storage class that each becomes. The others hold global memory.
mod address_space {
    pub const FUNCTION: u32 = 0;
    pub const UNIFORM_CONSTANT: u32 = 2;
    pub const WORKGROUP: u32 = 3;
    pub const GENERIC: u32 = 4;
    pub const INPUT: u32 = 7;
    pub const OUTPUT: u32 = 8;
    pub const CODE_SECTION: u32 = 9;
    pub const PRIVATE: u32 = 10;
    pub const UNIFORM: u32 = 12;
    pub const PUSH_CONSTANT: u32 = 13;
}

/// Room for the values of a typical generated program, which saves growing their map several times.
const TYPICAL_VALUES: usize = 512;

/// The numbers of the attributes that matter here.
struct AttributeKinds {
    align: u32,
    byref: u32,
    byval: u32,
    denormal_fpenv: u32,
    dereferenceable: u32,
    immarg: u32,
    memory: u32,
    noreturn: u32,
    returned: u32,
    sret: u32,
    /// Those that rule some values of a result out.
    of_results: [u32; 5],
}

static KINDS: LazyLock<AttributeKinds> = LazyLock::new(|| {
    let [align, byref, byval, denormal_fpenv, dereferenceable, immarg, sret] =
        ["align", "byref", "byval", "denormal_fpenv", "dereferenceable", "immarg", "sret"].map(raw::attribute_kind);
    let [memory, noreturn, returned] = ["memory", "noreturn", "returned"].map(raw::attribute_kind);
    let of_results = ["range", "nofpclass", "nonnull", "align", "dereferenceable"].map(raw::attribute_kind);
    AttributeKinds {
        align,
        byref,
        byval,
        denormal_fpenv,
        dereferenceable,
        immarg,
        memory,
        noreturn,
        returned,
        sret,
        of_results,
    }
});

/// A function attribute that acts like a fast-math flag on every instruction.
struct FastMathAttribute {
    key: &'static str,
    /// The value that turns it off, which may be cut short, as `ieee` is for `ieee,ieee`.
    off: &'static str,
    allows: FastMath,
}

const FAST_MATH_ATTRIBUTES: [FastMathAttribute; 5] = [
    FastMathAttribute { key: "no-nans-fp-math", off: "false", allows: FastMath::NO_NANS },
    FastMathAttribute { key: "no-infs-fp-math", off: "false", allows: FastMath::NO_INFINITIES },
    FastMathAttribute { key: "no-signed-zeros-fp-math", off: "false", allows: FastMath::NO_SIGNED_ZEROS },
    FastMathAttribute { key: "denormal-fp-math", off: "ieee,ieee", allows: FastMath::FLUSH },
    FastMathAttribute { key: "denormal-fp-math-f32", off: "ieee,ieee", allows: FastMath::FLUSH },
];

pub struct TranslatedIr {
    pub program: MachineProgram,
    pub symbols: Symbols,
}

struct Translator<'m> {
    module: Module<'m>,
    /// The layout of the build under test, unless that is the module's own.
    layout: Option<&'m Layout>,
    out: CodeBuilder,
    symbols: Symbols,
    types: FxHashMap<Ty<'m>, Rc<Type>>,
    values: FxHashMap<Value<'m>, Reg>,
    labels: FxHashMap<Value<'m>, Label>,
    routines: FxHashMap<Value<'m>, u32>,
    buffer_members: FxHashMap<Value<'m>, BufferMember<'m>>,
    /// Variables whose initialisers are still to be translated.
    pending: Vec<Value<'m>>,
    recorder: Option<Recorder>,
    /// The address of the further arguments, if the function being translated is variadic.
    further_arguments: Option<Reg>,
}

/// What can't be translated becomes an instruction that ends any run that reaches it.
pub fn translate(module: &inkwell::module::Module, layout: Option<&Layout>) -> TranslatedIr {
    let module = Module::new(module);
    let definitions: Vec<Value> = module.functions().filter(|function| !function.is_declaration()).collect();
    let is_shader = definitions.iter().any(|function| function.is_shader());
    let pointer = Scalar::Int(module.pointer_bytes().min(8) as u8 * 8);
    let mut translator = Translator {
        module,
        layout: layout.filter(|layout| !module.has_layout(&layout.text)),
        out: CodeBuilder::new(Language::Llvm, is_shader, pointer),
        symbols: Symbols::of(module),
        types: FxHashMap::default(),
        values: FxHashMap::with_capacity_and_hasher(TYPICAL_VALUES, Default::default()),
        labels: FxHashMap::default(),
        routines: definitions.iter().copied().zip(0..).collect(),
        buffer_members: constant_buffers::members(module),
        pending: Vec::new(),
        recorder: None,
        further_arguments: None,
    };
    let required_sizes = launches::required_sizes(module);
    for function in definitions {
        translator.function(function, required_sizes.get(&function).copied());
    }
    for function in launches::launched_functions(module) {
        translator.launch_function(function);
    }
    translator.initialise_variables();
    TranslatedIr { program: translator.out.finish(), symbols: translator.symbols }
}

/// Where a pointer of this type points, by the SPIR-V target's numbering.
fn space_of(ty: Ty) -> Option<AddressSpace> {
    use address_space::*;
    Some(match ty.address_space()? {
        FUNCTION | INPUT | OUTPUT | PRIVATE => AddressSpace::Private,
        UNIFORM_CONSTANT | CODE_SECTION | UNIFORM | PUSH_CONSTANT => AddressSpace::Constant,
        WORKGROUP => AddressSpace::Local,
        GENERIC => AddressSpace::Generic,
        _ => AddressSpace::Global,
    })
}

/// What the parameter with the attributes at `index` points to, if the function gets a copy of that. AMD's kernels
/// take their aggregates `byref`, from memory that the launch fills.
fn passed_by_value<'m>(module: Module, function: Value<'m>, index: u32) -> Option<Ty<'m>> {
    let by_reference =
        || function.attribute(index, KINDS.byref).filter(|_| function.is_entry_point() && module.target().is_amd());
    function.attribute(index, KINDS.byval).or_else(by_reference)?.ty()
}

fn result_of(function: Value) -> Option<Ty> {
    function.value_type()?.parts().first().copied()
}

/// What a function's attributes allow each of its instructions.
fn fast_math_of(function: Value) -> FastMath {
    let is_on = |attribute: &FastMathAttribute| {
        function.string_attribute(attribute.key).is_some_and(|value| !attribute.off.starts_with(value))
    };
    let mut allowed: FastMath = FAST_MATH_ATTRIBUTES.into_iter().filter(is_on).map(|it| it.allows).collect();
    // LLVM 23 has this in place of `denormal-fp-math`, with zero for IEEE 754's behaviour.
    if function.attribute(WHOLE_FUNCTION, KINDS.denormal_fpenv).is_some_and(|modes| modes.number() != 0) {
        allowed |= FastMath::FLUSH;
    }
    allowed
}

/// The skip for IR that the verifier would have refused.
fn malformed() -> Skip {
    Skip::unsupported("malformed IR")
}

impl<'m> Translator<'m> {
    fn function(&mut self, function: Value<'m>, group_size: Option<[u32; 3]>) {
        let mut routine = Routine { entry: self.out.label(), parameters: Vec::new(), group_size };
        self.out.place(routine.entry);
        self.out.origin = "a parameter";
        self.out.modifiers = Modifiers::default();
        for (parameter, index) in function.parameters().into_iter().zip(1..) {
            let translated = self.parameter(function, parameter, index).unwrap_or_else(|skip| {
                self.out.stop_unless(Err(skip));
                Parameter::unusable(space_of(parameter.ty()))
            });
            routine.parameters.push(translated);
        }
        self.further_arguments = None;
        if function.value_type().is_some_and(Ty::is_variadic) && !function.is_entry_point() {
            routine.parameters.push(self.further_parameter());
        }
        if function.is_entry_point() {
            self.out
                .program
                .entry_points
                .push(EntryPoint { name: function.name().into(), routine: self.routines[&function] });
        }
        self.out.program.routines.push(routine);

        let fast_math = fast_math_of(function);
        for block in function.blocks() {
            let label = self.label(block);
            self.out.place(label);
            for instruction in block.instructions() {
                self.out.modifiers =
                    Modifiers { fast_math: fast_math | instruction.fast_math(), ..Modifiers::default() };
                let translation = match image_types::texel_pointer(instruction) {
                    Some(subscript) => self.access_texel(instruction, subscript),
                    None if instruction.opcode() == Some(Opcode::LLVMVAArg) => self.va_arg(instruction),
                    None => self.instruction(function, block, instruction),
                };
                self.out.stop_unless(translation);
            }
        }
    }

    fn launch_function(&mut self, function: Value<'m>) {
        let (name, routine) = (function.name(), self.routines[&function]);
        let result = result_of(function).ok_or_else(malformed).and_then(|ty| self.ty(ty));
        if let Ok(result) = &result {
            self.symbols.add_function(&name, &self.out.program.routines[routine as usize].parameters, result);
        }
        self.out.launch_function(&name, routine, result);
    }

    fn parameter(&mut self, function: Value<'m>, parameter: Value<'m>, index: u32) -> Result<Parameter, Skip> {
        let pointee = passed_by_value(self.module, function, index);
        let align = function.attribute(index, KINDS.align).map(|attribute| attribute.number());
        let pointee = pointee.map(|ty| self.ty(ty)).transpose()?;
        let by_value = pointee.map(|pointee| ByValue { align: align.unwrap_or(pointee.align), pointee });
        let (reg, ty) = (self.value(parameter)?, self.ty(parameter.ty())?);
        let translated = self.out.parameter(reg, ty, space_of(parameter.ty()), by_value)?;
        let held = self.held_to_attributes(reg, function, index)?;
        self.values.insert(parameter, held);
        Ok(translated)
    }

    fn label(&mut self, block: Value<'m>) -> Label {
        *self.labels.entry(block).or_insert_with(|| self.out.label())
    }

    fn value(&mut self, value: Value<'m>) -> Result<Reg, Skip> {
        if let Some(&reg) = self.values.get(&value) {
            return Ok(reg);
        }
        let ty = self.ty(value.ty())?;
        let reg = if value.is_constant() { self.constant(value, &ty)? } else { self.out.register_for(&ty)? };
        self.values.insert(value, reg);
        Ok(reg)
    }

    fn operand(&mut self, user: Value<'m>, index: u32) -> Result<Reg, Skip> {
        self.value(user.operand(index).ok_or_else(malformed)?)
    }

    /// The first two members of a struct value.
    fn members(&mut self, value: Value<'m>) -> Result<[Reg; 2], Skip> {
        let (reg, ty) = (self.value(value)?, self.ty(value.ty())?);
        Ok([reg.member(&ty, &[0])?, reg.member(&ty, &[1])?])
    }
}
