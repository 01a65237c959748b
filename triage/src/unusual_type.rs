//! The ways in which a type can be unusual, each of which a single bug may get wrong throughout.

use kernelsmith_generator::{Element, Form, Kind, TypeClass};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

/// The most unusual comes first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, EnumIter, EnumString,
)]
#[serde(rename_all = "kebab-case")]
pub enum UnusualType {
    #[strum(to_string = "empty types")]
    EmptyTypes,
    #[strum(to_string = "one-lane vectors")]
    SingleLanes,
    #[strum(to_string = "wide integers")]
    WideIntegers,
    #[strum(to_string = "odd-width vectors")]
    OddVectors,
    #[strum(to_string = "odd-width integers")]
    OddIntegers,
    #[strum(to_string = "bfloat")]
    Bfloat,
    #[strum(to_string = "pointers")]
    Pointers,
    #[strum(to_string = "packed structs")]
    PackedStructs,
    #[strum(to_string = "aggregates")]
    Aggregates,
    #[strum(to_string = "i1 vectors")]
    BoolVectors,
    #[strum(to_string = "i1")]
    Bool,
    #[strum(to_string = "long vectors")]
    LongVectors,
    #[strum(to_string = "vectors")]
    Vectors,
    #[strum(to_string = "half")]
    Half,
    #[strum(to_string = "double")]
    Double,
    #[strum(to_string = "i8 or i16")]
    SmallIntegers,
    #[strum(to_string = "i64")]
    Int64,
}

impl UnusualType {
    /// The most unusual thing about a step's types. Scalar `i32` and `float` have none.
    pub fn of(kind: &Kind) -> Option<Self> {
        Self::iter().find(|unusual| unusual.is_in(kind))
    }

    /// Itself or the wider class that it is a case of, unless everyday programs have it.
    pub fn rare(self) -> Option<Self> {
        use UnusualType::*;
        match self {
            PackedStructs => Some(Aggregates),
            OddVectors => Some(OddIntegers),
            BoolVectors => Some(Bool),
            LongVectors | Vectors | Half | Double | SmallIntegers | Int64 => None,
            rare => Some(rare),
        }
    }

    pub fn is_in(self, kind: &Kind) -> bool {
        kind.types.into_iter().any(|class| self.describes(class))
    }

    fn describes(self, TypeClass { form, element }: TypeClass) -> bool {
        use Form::*;
        let is_vector = matches!(form, Vector | LongVector);
        match self {
            Self::EmptyTypes => form == ZeroSize,
            Self::SingleLanes => form == SingleLane,
            Self::WideIntegers => element == Element::WideInt,
            Self::OddVectors => element == Element::OddInt && is_vector,
            Self::OddIntegers => element == Element::OddInt,
            Self::Bfloat => element == Element::Bfloat,
            Self::Pointers => element >= Element::GlobalPointer,
            Self::PackedStructs => form == PackedStruct,
            Self::Aggregates => form >= Array,
            Self::BoolVectors => element == Element::Bool && form != Scalar,
            Self::Bool => element == Element::Bool,
            Self::LongVectors => form == LongVector,
            Self::Vectors => is_vector,
            Self::Half => element == Element::Half,
            Self::Double => element == Element::Double,
            Self::SmallIntegers => matches!(element, Element::Int8 | Element::Int16),
            Self::Int64 => element == Element::Int64,
        }
    }
}
