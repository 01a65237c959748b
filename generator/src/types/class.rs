//! Type classes: the differences between types that a compiler bug is likely to care about.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{AddrSpace, Float, I32, IrType, MAX_SHADER_LANES};
use crate::feature::{Feature, TypeFeature};

/// What a type is made of. An aggregate counts as the latest of its leaves in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Element {
    None,
    Int32,
    Float,
    Int64,
    Int8,
    Int16,
    Double,
    Half,
    Bool,
    Bfloat,
    OddInt,
    WideInt,
    GlobalPointer,
    PrivatePointer,
    LocalPointer,
    GenericPointer,
    ConstantPointer,
}

/// Each element, its name in the tables, and its feature.
pub(super) const ELEMENTS: [(Element, &str, Option<TypeFeature>); 16] = [
    (Element::Int32, "i32", None),
    (Element::Float, "f32", Some(TypeFeature::Float)),
    (Element::Int64, "i64", Some(TypeFeature::I64)),
    (Element::Int8, "i8", Some(TypeFeature::I8)),
    (Element::Int16, "i16", Some(TypeFeature::I16)),
    (Element::Double, "f64", Some(TypeFeature::Double)),
    (Element::Half, "f16", Some(TypeFeature::Half)),
    (Element::Bool, "bool", Some(TypeFeature::I1)),
    (Element::Bfloat, "bf16", Some(TypeFeature::Bfloat)),
    (Element::OddInt, "odd", Some(TypeFeature::OddInt)),
    (Element::WideInt, "wide", Some(TypeFeature::WideInt)),
    (Element::GlobalPointer, "global", Some(TypeFeature::PointerValues)),
    (Element::PrivatePointer, "private", Some(TypeFeature::PointerValues)),
    (Element::LocalPointer, "local", Some(TypeFeature::PointerValues)),
    (Element::GenericPointer, "generic", Some(TypeFeature::PointerValues)),
    (Element::ConstantPointer, "constant", Some(TypeFeature::PointerValues)),
];

impl Element {
    /// The simplest type of this element.
    pub(crate) fn example(self) -> IrType {
        match self {
            Self::None => IrType::Void,
            Self::Int32 => I32,
            Self::Float => IrType::Float(Float::Single),
            Self::Int64 => IrType::Int(64),
            Self::Int8 => IrType::Int(8),
            Self::Int16 => IrType::Int(16),
            Self::Double => IrType::Float(Float::Double),
            Self::Half => IrType::Float(Float::Half),
            Self::Bool => IrType::Int(1),
            Self::Bfloat => IrType::Float(Float::Bfloat),
            Self::OddInt => IrType::Int(24),
            Self::WideInt => IrType::Int(128),
            Self::GlobalPointer => I32.pointer(AddrSpace::Global),
            Self::PrivatePointer => I32.pointer(AddrSpace::Private),
            Self::LocalPointer => I32.pointer(AddrSpace::Local),
            Self::GenericPointer => I32.pointer(AddrSpace::Generic),
            Self::ConstantPointer => I32.pointer(AddrSpace::Constant),
        }
    }

    pub(crate) fn of(ty: &IrType) -> Self {
        match ty {
            IrType::Int(1) => Self::Bool,
            IrType::Int(8) => Self::Int8,
            IrType::Int(16) => Self::Int16,
            IrType::Int(32) => Self::Int32,
            IrType::Int(64) => Self::Int64,
            IrType::Int(65..) => Self::WideInt,
            IrType::Int(_) => Self::OddInt,
            IrType::Float(Float::Half) => Self::Half,
            IrType::Float(Float::Bfloat) => Self::Bfloat,
            IrType::Float(Float::Single) => Self::Float,
            IrType::Float(Float::Double) => Self::Double,
            IrType::Pointer(AddrSpace::Private, _) => Self::PrivatePointer,
            IrType::Pointer(AddrSpace::Local, _) => Self::LocalPointer,
            IrType::Pointer(AddrSpace::Generic, _) => Self::GenericPointer,
            IrType::Pointer(AddrSpace::Constant, _) => Self::ConstantPointer,
            IrType::Pointer(..) => Self::GlobalPointer,
            _ => ty.parts().iter().map(Self::of).max().unwrap_or(Self::None),
        }
    }

    pub(crate) fn feature(self) -> Option<Feature> {
        let (_, _, feature) = ELEMENTS.iter().find(|(element, ..)| *element == self)?;
        feature.map(Feature::of_type)
    }
}

/// How a type's elements are arranged. A pointer has the form of what it points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Form {
    Scalar,
    Vector,
    LongVector,
    SingleLane,
    Array,
    Struct,
    Nested,
    PackedStruct,
    ZeroSize,
}

const FORMS: [(Form, TypeFeature); 8] = [
    (Form::Vector, TypeFeature::Vector),
    (Form::LongVector, TypeFeature::LongVector),
    (Form::SingleLane, TypeFeature::SingleLane),
    (Form::Array, TypeFeature::Array),
    (Form::Struct, TypeFeature::Struct),
    (Form::Nested, TypeFeature::Nested),
    (Form::PackedStruct, TypeFeature::PackedStruct),
    (Form::ZeroSize, TypeFeature::ZeroSize),
];

impl Form {
    /// The form of a type's outermost constructor.
    pub(crate) fn outermost(ty: &IrType) -> Self {
        match ty {
            IrType::Vector(1, _) => Self::SingleLane,
            IrType::Vector(lanes, _) if *lanes > MAX_SHADER_LANES => Self::LongVector,
            IrType::Vector(..) => Self::Vector,
            _ if !ty.is_aggregate() => Self::Scalar,
            _ if ty.member_count() == 0 => Self::ZeroSize,
            IrType::Array(..) => Self::Array,
            _ if ty.is_packed() => Self::PackedStruct,
            _ => Self::Struct,
        }
    }

    fn of(ty: &IrType) -> Self {
        let nested = if is_nested(ty) { Self::Nested } else { Self::Scalar };
        ty.parts().iter().map(Self::of).fold(Self::outermost(ty).max(nested), Self::max)
    }

    pub(crate) fn feature(self) -> Option<Feature> {
        FORMS.iter().find(|(form, _)| *form == self).map(|&(_, feature)| Feature::of_type(feature))
    }
}

fn is_nested(ty: &IrType) -> bool {
    ty.is_aggregate() && ty.parts().iter().any(IrType::is_aggregate)
}

/// An element and a form. A step that has no type has [`TypeClass::NONE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TypeClass {
    /// What the type is made of.
    pub element: Element,
    /// How it is arranged.
    pub form: Form,
}

impl TypeClass {
    /// The class of no type.
    pub const NONE: Self = Self { element: Element::None, form: Form::Scalar };

    pub(crate) fn of(ty: &IrType) -> Self {
        Self { element: Element::of(ty), form: Form::of(ty) }
    }

    /// Simple types that together cover every class.
    pub(crate) fn examples() -> impl Iterator<Item = IrType> {
        let forms = |leaf: IrType| {
            let pair = || [leaf.clone(), I32];
            let mut types = vec![
                leaf.clone(),
                leaf.array(2),
                IrType::structure(pair()),
                IrType::structure([leaf.array(2)]),
                IrType::Struct { packed: true, fields: pair().into() },
                IrType::structure([leaf.clone(), IrType::structure([])]),
            ];
            if leaf.bits() > 0 {
                types.extend([2, 4, 3, 8, 1].map(|lanes| leaf.with_lanes(Some(lanes))));
            }
            types
        };
        ELEMENTS.iter().flat_map(move |(element, ..)| forms(element.example()))
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ELEMENTS.iter().find(|(element, ..)| element == self) {
            Some((_, space, Some(TypeFeature::PointerValues))) => write!(f, "{space}-pointer"),
            Some((_, name, feature)) => f.write_str(feature.map_or(*name, Into::into)),
            None => f.write_str("none"),
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.feature().map_or("scalar", Feature::name))
    }
}

impl fmt::Display for TypeClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.form {
            Form::Scalar => write!(f, "{}", self.element),
            form => write!(f, "{} {form}", self.element),
        }
    }
}

impl IrType {
    /// Adds the features that this type uses.
    pub(crate) fn add_features(&self, features: &mut BTreeSet<Feature>) {
        features.extend(Form::outermost(self).feature());
        if is_nested(self) {
            features.extend(Form::Nested.feature());
        }
        if matches!(self, Self::Int(_) | Self::Float(_) | Self::Pointer(..)) {
            features.extend(Element::of(self).feature());
        }
        self.parts().iter().for_each(|part| part.add_features(features));
    }
}
