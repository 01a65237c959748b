//! The types in a signature, which are written in terms of the step's types, `T` and `U`.

use strum::{EnumIter, EnumString, IntoStaticStr};

use super::names::{OpenClType, TypeNames};
use crate::table::{Parsed, TableWord};
use crate::types::{AddrSpace, I32, IrType, Sign};

/// What the variables of a signature stand for in one step.
#[derive(Clone)]
pub(crate) struct TypeArguments {
    pub types: [OpenClType; 2],
    pub pointer_bits: u8,
}

enum BaseType {
    /// `T` or `U`, by its position among the step's types.
    Variable(usize),
    Size,
    /// OpenCL's `ndrange_t`.
    NdRange,
    Fixed(OpenClType),
}

/// What follows a dot in a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
pub(super) enum TypeModifier {
    #[strum(to_string = "e")]
    Element,
    #[strum(to_string = "n")]
    LanesOfT,
    #[strum(to_string = "i")]
    Signed,
    #[strum(to_string = "u")]
    Unsigned,
    #[strum(to_string = "w")]
    Wide,
    #[strum(to_string = "r")]
    Relational,
    #[strum(to_string = "b")]
    BitsOfT,
    #[strum(disabled)]
    Lanes(u8),
}

/// A base type and its modifiers, as in `T.e`, `i1.n` or `T*global`.
pub(crate) struct TypeExpr {
    base: BaseType,
    modifiers: Vec<TypeModifier>,
    /// The address space, if the type is a pointer.
    pub pointer: Option<AddrSpace>,
    /// Whether an intrinsic's name depends on this type.
    pub overloaded: bool,
}

impl TypeExpr {
    pub(super) fn parse(text: &str, names: &TypeNames) -> Parsed<Self> {
        let overloaded = text.starts_with('^');
        let text = text.trim_start_matches('^');
        let (text, pointer) = match text.split_once('*') {
            Some((pointee, space)) => (pointee, Some(AddrSpace::read("address space", space)?)),
            None => (text, None),
        };
        let mut parts = text.split('.');
        let base = match parts.next().expect("split gives a part") {
            "T" => BaseType::Variable(0),
            "U" => BaseType::Variable(1),
            "size" => BaseType::Size,
            "ndrange" => BaseType::NdRange,
            name => BaseType::Fixed(names.fixed(name)?),
        };
        let modifier =
            |word: &str| word.parse().map(TypeModifier::Lanes).or_else(|_| TypeModifier::read("modifier", word));
        Ok(Self { base, modifiers: parts.map(modifier).collect::<Parsed<_>>()?, pointer, overloaded })
    }

    /// Whether this is `T` and no more.
    pub(super) fn is_main_type(&self) -> bool {
        matches!(self.base, BaseType::Variable(0)) && self.modifiers.is_empty() && self.pointer.is_none()
    }

    /// The type in one step. There may be none, as for a bitcast between sizes that do not divide.
    pub fn resolve(&self, type_arguments: &TypeArguments) -> Option<OpenClType> {
        let main = &type_arguments.types[0].ty;
        let size = IrType::Int(type_arguments.pointer_bits);
        let unsigned = |ty| OpenClType { ty, sign: Sign::Unsigned, c_name: None };
        let OpenClType { mut ty, mut sign, c_name } = match &self.base {
            BaseType::Variable(index) => type_arguments.types[*index].clone(),
            BaseType::Size => unsigned(size),
            BaseType::NdRange => unsigned(IrType::structure([I32, size.array(3), size.array(3), size.array(3)])),
            BaseType::Fixed(typed) => typed.clone(),
        };
        for &modifier in &self.modifiers {
            let integer = |bits| IrType::Int(bits).with_lanes(ty.lanes());
            (ty, sign) = match modifier {
                TypeModifier::Element => (ty.element().clone(), sign),
                TypeModifier::LanesOfT => (ty.with_lanes(main.lanes()), sign),
                TypeModifier::Signed => (integer(ty.bits()), Sign::Signed),
                TypeModifier::Unsigned => (integer(ty.bits()), Sign::Unsigned),
                TypeModifier::Wide => (integer(ty.bits() * 2), sign),
                TypeModifier::Relational => (integer(if ty.lanes().is_some() { ty.bits() } else { 32 }), Sign::Signed),
                TypeModifier::BitsOfT => {
                    let total = u32::from(main.bits()) * u32::from(main.lanes().unwrap_or(1));
                    let lanes =
                        [1, 2, 3, 4, 8, 16].into_iter().find(|&n| u32::from(n) * u32::from(ty.bits()) == total)?;
                    (Some(ty.with_lanes((lanes > 1).then_some(lanes))).filter(|ty| ty != main)?, sign)
                }
                TypeModifier::Lanes(lanes) => (ty.with_lanes(Some(lanes)), sign),
            };
        }
        let ty = match self.pointer {
            Some(space) => ty.pointer(space),
            None => ty,
        };
        Some(OpenClType { ty, sign, c_name })
    }
}
