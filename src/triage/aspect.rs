//! The ways in which a type can be unusual, each of which a single bug may get wrong throughout.

use std::fmt;

use kernelsmith_generator::{Element, Form, Kind, TypeClass};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Aspect {
    EmptyTypes,
    SingleLanes,
    WideIntegers,
    OddVectors,
    OddIntegers,
    Bfloat,
    Pointers,
    PackedStructs,
    Aggregates,
    BoolVectors,
    Bool,
    LongVectors,
    Vectors,
    Half,
    Double,
    SmallIntegers,
    Int64,
}

type Test = fn(TypeClass) -> bool;

/// In the order of the enum, the most unusual first.
const ASPECTS: [(Aspect, &str, Test); 17] = {
    use Aspect as A;
    use Element as E;
    use Form::*;
    [
        (A::EmptyTypes, "empty types", |it| it.form == ZeroSize),
        (A::SingleLanes, "one-lane vectors", |it| it.form == SingleLane),
        (A::WideIntegers, "wide integers", |it| it.element == E::WideInt),
        (A::OddVectors, "odd-width vectors", |it| it.element == E::OddInt && matches!(it.form, Vector | LongVector)),
        (A::OddIntegers, "odd-width integers", |it| it.element == E::OddInt),
        (A::Bfloat, "bfloat", |it| it.element == E::Bfloat),
        (A::Pointers, "pointers", |it| it.element >= E::GlobalPointer),
        (A::PackedStructs, "packed structs", |it| it.form == PackedStruct),
        (A::Aggregates, "aggregates", |it| it.form >= Array),
        (A::BoolVectors, "i1 vectors", |it| it.element == E::Bool && it.form != Scalar),
        (A::Bool, "i1", |it| it.element == E::Bool),
        (A::LongVectors, "long vectors", |it| it.form == LongVector),
        (A::Vectors, "vectors", |it| matches!(it.form, Vector | LongVector)),
        (A::Half, "half", |it| it.element == E::Half),
        (A::Double, "double", |it| it.element == E::Double),
        (A::SmallIntegers, "i8 or i16", |it| matches!(it.element, E::Int8 | E::Int16)),
        (A::Int64, "i64", |it| it.element == E::Int64),
    ]
};

impl Aspect {
    /// The most unusual thing about a step's types. Scalar `i32` and `float` have none.
    pub fn of(kind: &Kind) -> Option<Self> {
        ASPECTS.iter().map(|row| row.0).find(|it| it.is_in(kind))
    }

    /// Itself or the aspect that it is a case of, unless everyday programs have it.
    pub fn rare(self) -> Option<Self> {
        use Aspect::*;
        match self {
            PackedStructs => Some(Aggregates),
            OddVectors => Some(OddIntegers),
            BoolVectors => Some(Bool),
            LongVectors | Vectors | Half | Double | SmallIntegers | Int64 => None,
            rare => Some(rare),
        }
    }

    /// Whether `name` is what some aspect displays as.
    pub fn is_name(name: &str) -> bool {
        ASPECTS.iter().any(|row| row.1 == name)
    }

    pub fn is_structured(self) -> bool {
        matches!(self, Self::Aggregates | Self::Pointers)
    }

    pub fn is_in(self, kind: &Kind) -> bool {
        kind.types.into_iter().any(ASPECTS[self as usize].2)
    }
}

impl fmt::Display for Aspect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(ASPECTS[*self as usize].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_the_order_of_the_enum() {
        assert!(ASPECTS.iter().enumerate().all(|(index, row)| row.0 as usize == index));
    }
}
