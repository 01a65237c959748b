//! Translates LLVM IR, by the Language Reference.

mod calls;
mod constants;
mod instructions;
mod intrinsics;
mod launches;
mod mangling;
mod opencl;
mod raw;
mod shader;
mod symbols;

use std::rc::Rc;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub use launches::made_up_launches;
use raw::{Module, Ty, TypeKind, Value};
pub use symbols::Symbols;

use crate::Skip;
use crate::functions::{Modifiers, licence};
use crate::program::{Builder, Label, Language, Op, Parameter, Program, Reg, Routine, Shape, Space, Type};
use crate::value::{Format, MAX_WIDTH, Scalar};

const SPIR_KERNEL: u32 = 76;
const PUSH_CONSTANT_SPACE: u32 = 13;

/// The numbers of the attributes that matter here.
struct AttributeKinds {
    align: u32,
    byval: u32,
    nofpclass: u32,
    noundef: u32,
    range: u32,
    sret: u32,
}

static KINDS: LazyLock<AttributeKinds> = LazyLock::new(|| {
    let [align, byval, nofpclass, noundef, range, sret] =
        ["align", "byval", "nofpclass", "noundef", "range", "sret"].map(raw::attribute_kind);
    AttributeKinds { align, byval, nofpclass, noundef, range, sret }
});

/// Function attributes that act like a flag on every instruction, unless they have this value.
const FUNCTION_LICENCES: [(&str, &str, u16); 5] = [
    ("no-nans-fp-math", "false", licence::NO_NANS),
    ("no-infs-fp-math", "false", licence::NO_INFINITIES),
    ("no-signed-zeros-fp-math", "false", licence::NO_SIGNED_ZEROS),
    ("denormal-fp-math", "ieee,ieee", licence::FLUSH),
    ("denormal-fp-math-f32", "ieee,ieee", licence::FLUSH),
];

struct Translator<'m> {
    module: Module<'m>,
    out: Builder,
    symbols: Symbols,
    types: FxHashMap<Ty<'m>, Rc<Type>>,
    values: FxHashMap<Value<'m>, Reg>,
    labels: FxHashMap<Value<'m>, Label>,
    routines: FxHashMap<Value<'m>, u32>,
    /// Variables whose initialisers are still to be translated.
    pending: Vec<Value<'m>>,
}

/// What can't be translated becomes an instruction that ends any run that reaches it.
pub fn translate(module: &inkwell::module::Module) -> (Program, Symbols) {
    let module = Module::new(module);
    let definitions: Vec<Value> = module.functions().filter(|function| !function.is_declaration()).collect();
    let is_shader = definitions.iter().any(|&function| is_shader(function));
    let pointer = Scalar::Int(module.pointer_bytes().min(8) as u8 * 8);
    let mut translator = Translator {
        module,
        out: Builder::new(Language::Llvm, is_shader, pointer),
        symbols: Symbols::of(module),
        types: FxHashMap::default(),
        values: FxHashMap::with_capacity_and_hasher(512, Default::default()),
        labels: FxHashMap::default(),
        routines: definitions.iter().copied().zip(0..).collect(),
        pending: Vec::new(),
    };
    for function in definitions {
        translator.function(function);
    }
    translator.initialise_variables();
    (translator.out.finish(), translator.symbols)
}

fn is_shader(function: Value) -> bool {
    function.string_attribute("hlsl.shader").is_some()
}

fn is_entry_point(function: Value) -> bool {
    !function.is_declaration() && (function.calling_convention() == SPIR_KERNEL || is_shader(function))
}

/// Where a pointer of this type points, by the SPIR-V target's numbering.
fn space_of(ty: Ty) -> Option<Space> {
    Some(match ty.address_space()? {
        0 | 7 | 8 | 10 => Space::Private,
        2 | 9 | 12 | 13 => Space::Constant,
        3 => Space::Local,
        4 => Space::Generic,
        _ => Space::Global,
    })
}

/// For what the verifier has made sure of.
fn malformed() -> Skip {
    Skip::unsupported("malformed IR")
}

impl<'m> Translator<'m> {
    fn function(&mut self, function: Value<'m>) {
        let group_size = launches::required_size(function);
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
        if is_entry_point(function) {
            self.out.program.entry_points.push((function.name().into(), self.routines[&function]));
        }
        self.out.program.routines.push(routine);

        let applies = |&(key, off, _): &(&str, &str, u16)| {
            function.string_attribute(key).is_some_and(|value| !off.starts_with(value))
        };
        let licence = FUNCTION_LICENCES.into_iter().filter(applies).fold(0, |all, (.., licence)| all | licence);
        for block in function.blocks() {
            let label = self.label(block);
            self.out.place(label);
            for instruction in block.instructions() {
                self.out.modifiers = Modifiers { licence: licence | instruction.fast_math(), ..Modifiers::default() };
                let translation = self.instruction(block, instruction);
                self.out.stop_unless(translation);
            }
        }
    }

    fn parameter(&mut self, function: Value<'m>, parameter: Value<'m>, index: u32) -> Result<Parameter, Skip> {
        if is_entry_point(function) && function.attribute(index, KINDS.range).is_some() {
            return Err(Skip::unsupported("a kernel parameter with a range"));
        }
        let pointee = function.attribute(index, KINDS.byval).and_then(|attribute| attribute.ty());
        let align = function.attribute(index, KINDS.align).map(|attribute| attribute.number());
        let by_value = pointee.map(|ty| self.ty(ty)).transpose()?.map(|ty| (ty.clone(), align.unwrap_or(ty.align)));
        let (reg, ty) = (self.value(parameter)?, self.ty(parameter.ty())?);
        self.hold_to_attributes(reg, function, index)?;
        self.out.parameter(reg, ty, space_of(parameter.ty()), by_value)
    }

    /// Enforces what the attributes at `index` of a function or call say about a value.
    fn hold_to_attributes(&mut self, reg: Reg, owner: Value<'m>, index: u32) -> Result<(), Skip> {
        if let Some(excluded) = owner.attribute(index, KINDS.nofpclass) {
            let allowed = self.out.literal(Scalar::I32, !excluded.number());
            self.out.guard("is.fpclass", reg, &[reg, allowed])?;
        }
        if owner.attribute(index, KINDS.noundef).is_some() {
            self.out.emit(Op::DemandDefined, Reg::NONE, &[reg]);
        }
        Ok(())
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

    fn ty(&mut self, ty: Ty<'m>) -> Result<Rc<Type>, Skip> {
        if let Some(known) = self.types.get(&ty) {
            return Ok(known.clone());
        }
        let translated = match self.module.layout(ty) {
            Some((size, align)) => Type::new(self.shape(ty)?, size, align),
            None => Type::empty(),
        };
        self.types.insert(ty, translated.clone());
        Ok(translated)
    }

    fn shape(&mut self, ty: Ty<'m>) -> Result<Shape, Skip> {
        if let Some((element, count)) = ty.sequence() {
            let element = self.ty(element)?;
            let is_vector = ty.kind() == TypeKind::LLVMVectorTypeKind;
            let stride = if is_vector { element.scalar().width().into() } else { element.size.saturating_mul(8) };
            return Ok(Shape::Sequence { element, count, stride });
        }
        Ok(Shape::Scalar(match (ty.kind(), ty.integer_width()) {
            (TypeKind::LLVMStructTypeKind, _) => {
                let members = self.module.members(ty).map(|(offset, member)| Ok((offset, self.ty(member)?)));
                return members.collect::<Result<_, _>>().map(Shape::Struct);
            }
            (_, Some(width @ ..=MAX_WIDTH)) => Scalar::Int(width as u8),
            (TypeKind::LLVMHalfTypeKind, _) => Scalar::Float(Format::Half),
            (TypeKind::LLVMBFloatTypeKind, _) => Scalar::Float(Format::Bfloat),
            (TypeKind::LLVMFloatTypeKind, _) => Scalar::Float(Format::Single),
            (TypeKind::LLVMDoubleTypeKind, _) => Scalar::Float(Format::Double),
            (TypeKind::LLVMTargetExtTypeKind, _) if matches!(ty.extension(), Some(("spirv.Padding", ..))) => {
                return Ok(Shape::Struct(Vec::new()));
            }
            (TypeKind::LLVMPointerTypeKind | TypeKind::LLVMTargetExtTypeKind, _) => self.out.program.pointer,
            (kind, _) => return Err(Skip::unsupported(format!("{kind:?}"))),
        }))
    }
}
