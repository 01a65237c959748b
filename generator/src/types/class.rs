//! Type classes: the differences between types that a compiler bug is likely to care about.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Float, I32, Space, Type};
use crate::Feature;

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
pub(super) const ELEMENTS: [(Element, &str, Option<&str>); 16] = [
    (Element::Int32, "i32", None),
    (Element::Float, "f32", Some("float")),
    (Element::Int64, "i64", Some("i64")),
    (Element::Int8, "i8", Some("i8")),
    (Element::Int16, "i16", Some("i16")),
    (Element::Double, "f64", Some("double")),
    (Element::Half, "f16", Some("half")),
    (Element::Bool, "bool", Some("i1")),
    (Element::Bfloat, "bf16", Some("bfloat")),
    (Element::OddInt, "odd", Some("odd-int")),
    (Element::WideInt, "wide", Some("wide-int")),
    (Element::GlobalPointer, "global", Some("pointer-values")),
    (Element::PrivatePointer, "private", Some("pointer-values")),
    (Element::LocalPointer, "local", Some("pointer-values")),
    (Element::GenericPointer, "generic", Some("pointer-values")),
    (Element::ConstantPointer, "constant", Some("pointer-values")),
];

impl Element {
    /// The simplest type of this element.
    pub(crate) fn example(self) -> Type {
        match self {
            Self::None => Type::Void,
            Self::Int32 => I32,
            Self::Float => Type::Float(Float::Single),
            Self::Int64 => Type::Int(64),
            Self::Int8 => Type::Int(8),
            Self::Int16 => Type::Int(16),
            Self::Double => Type::Float(Float::Double),
            Self::Half => Type::Float(Float::Half),
            Self::Bool => Type::Int(1),
            Self::Bfloat => Type::Float(Float::Brain),
            Self::OddInt => Type::Int(24),
            Self::WideInt => Type::Int(128),
            Self::GlobalPointer => I32.pointer(Space::Global),
            Self::PrivatePointer => I32.pointer(Space::Private),
            Self::LocalPointer => I32.pointer(Space::Local),
            Self::GenericPointer => I32.pointer(Space::Generic),
            Self::ConstantPointer => I32.pointer(Space::Constant),
        }
    }

    pub(crate) fn of(ty: &Type) -> Self {
        match ty {
            Type::Int(1) => Self::Bool,
            Type::Int(8) => Self::Int8,
            Type::Int(16) => Self::Int16,
            Type::Int(32) => Self::Int32,
            Type::Int(64) => Self::Int64,
            Type::Int(65..) => Self::WideInt,
            Type::Int(_) => Self::OddInt,
            Type::Float(Float::Half) => Self::Half,
            Type::Float(Float::Brain) => Self::Bfloat,
            Type::Float(Float::Single) => Self::Float,
            Type::Float(Float::Double) => Self::Double,
            Type::Pointer(Space::Private, _) => Self::PrivatePointer,
            Type::Pointer(Space::Local, _) => Self::LocalPointer,
            Type::Pointer(Space::Generic, _) => Self::GenericPointer,
            Type::Pointer(Space::Constant, _) => Self::ConstantPointer,
            Type::Pointer(..) => Self::GlobalPointer,
            _ => ty.parts().iter().map(Self::of).max().unwrap_or(Self::None),
        }
    }

    pub(crate) fn feature(self) -> Option<Feature> {
        ELEMENTS.iter().find(|row| row.0 == self)?.2.map(Feature::named)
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

const FORMS: [(Form, &str); 8] = [
    (Form::Vector, "vector"),
    (Form::LongVector, "long-vector"),
    (Form::SingleLane, "single-lane"),
    (Form::Array, "array"),
    (Form::Struct, "struct"),
    (Form::Nested, "nested"),
    (Form::PackedStruct, "packed-struct"),
    (Form::ZeroSize, "zero-size"),
];

impl Form {
    /// The form of a type's outermost constructor.
    pub(crate) fn outermost(ty: &Type) -> Self {
        match ty {
            Type::Vector(1, _) => Self::SingleLane,
            Type::Vector(8.., _) => Self::LongVector,
            Type::Vector(..) => Self::Vector,
            _ if !ty.is_aggregate() => Self::Scalar,
            _ if ty.member_count() == 0 => Self::ZeroSize,
            Type::Array(..) => Self::Array,
            _ if ty.is_packed() => Self::PackedStruct,
            _ => Self::Struct,
        }
    }

    fn of(ty: &Type) -> Self {
        let nested = if is_nested(ty) { Self::Nested } else { Self::Scalar };
        ty.parts().iter().map(Self::of).fold(Self::outermost(ty).max(nested), Self::max)
    }

    pub(crate) fn feature(self) -> Option<Feature> {
        FORMS.iter().find(|row| row.0 == self).map(|row| Feature::named(row.1))
    }
}

fn is_nested(ty: &Type) -> bool {
    ty.is_aggregate() && ty.parts().iter().any(Type::is_aggregate)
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

    pub(crate) fn of(ty: &Type) -> Self {
        Self { element: Element::of(ty), form: Form::of(ty) }
    }

    /// Simple types that together cover every class.
    pub(crate) fn examples() -> impl Iterator<Item = Type> {
        let forms = |leaf: Type| {
            let pair = || [leaf.clone(), I32];
            let mut types = vec![
                leaf.clone(),
                leaf.array(2),
                Type::structure(pair()),
                Type::structure([leaf.array(2)]),
                Type::Struct { packed: true, fields: pair().into() },
                Type::structure([leaf.clone(), Type::structure([])]),
            ];
            if leaf.bits() > 0 {
                types.extend([2, 4, 3, 8, 1].map(|lanes| leaf.with_lanes(Some(lanes))));
            }
            types
        };
        ELEMENTS.iter().flat_map(move |row| forms(row.0.example()))
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ELEMENTS.iter().find(|row| row.0 == *self) {
            Some((_, space, Some("pointer-values"))) => write!(f, "{space}-pointer"),
            Some((_, name, feature)) => f.write_str(feature.unwrap_or(name)),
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

impl Type {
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
