//! Types, reduced to how they lie in registers and in memory.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::value::Scalar;

/// One lane's place in memory.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// In bits, as vectors of narrow integers are packed.
    pub offset: u64,
    pub ty: Scalar,
}

#[derive(Debug)]
pub enum Shape {
    Scalar(Scalar),
    /// An array or a vector, with its stride in bits.
    Sequence {
        element: Rc<Type>,
        count: u64,
        stride: u64,
    },
    /// Members at their byte offsets.
    Struct(Vec<(u64, Rc<Type>)>),
}

/// Sizes saturate, so that a giant type fails a limit instead of overflowing.
#[derive(Debug)]
pub struct Type {
    pub shape: Shape,
    /// Bytes from one element of an array to the next.
    pub size: u64,
    pub align: u64,
    /// Scalars in a value.
    pub lanes: u64,
    fields: OnceCell<Rc<[Field]>>,
}

/// A member of a struct, array or vector.
pub struct Member {
    pub first_lane: u64,
    pub ty: Rc<Type>,
}

impl Type {
    pub fn new(shape: Shape, size: u64, align: u64) -> Rc<Self> {
        let lanes = match &shape {
            Shape::Scalar(_) => 1,
            Shape::Sequence { element, count, .. } => element.lanes.saturating_mul(*count),
            Shape::Struct(members) => lanes_of(members),
        };
        Rc::new(Self { shape, size, align, lanes, fields: OnceCell::new() })
    }

    /// A type with no values: `void`, a label, a token.
    pub fn empty() -> Rc<Self> {
        Self::new(Shape::Struct(Vec::new()), 0, 1)
    }

    /// The type of the first lane.
    pub fn scalar(&self) -> Scalar {
        match &self.shape {
            Shape::Scalar(scalar) => *scalar,
            Shape::Sequence { element, .. } => element.scalar(),
            Shape::Struct(members) => {
                let first = members.iter().find(|(_, member)| member.lanes > 0);
                first.map_or(Scalar::I8, |(_, member)| member.scalar())
            }
        }
    }

    /// How many members it has.
    pub fn count(&self) -> u64 {
        match &self.shape {
            Shape::Scalar(_) => 0,
            Shape::Sequence { count, .. } => *count,
            Shape::Struct(members) => members.len() as u64,
        }
    }

    pub fn member(&self, index: u64) -> Option<Member> {
        match &self.shape {
            Shape::Sequence { element, count, .. } if index < *count => {
                Some(Member { first_lane: element.lanes.saturating_mul(index), ty: element.clone() })
            }
            Shape::Struct(members) => members.get(index as usize).map(|(_, ty)| Member {
                first_lane: lanes_of(&members[..index as usize]),

                ty: ty.clone(),
            }),
            _ => None,
        }
    }

    /// Where each lane lies. Only for types that have fitted into a register.
    pub fn fields(&self) -> Rc<[Field]> {
        let flatten = || {
            let mut fields = Vec::with_capacity(self.lanes as usize);
            self.push_fields(0, &mut fields);
            fields.into()
        };
        self.fields.get_or_init(flatten).clone()
    }

    fn push_fields(&self, offset: u64, fields: &mut Vec<Field>) {
        match &self.shape {
            _ if self.lanes == 0 => {}
            &Shape::Scalar(ty) => fields.push(Field { offset, ty }),
            Shape::Sequence { element, count, stride } => {
                (0..*count)
                    .for_each(|index| element.push_fields(offset.saturating_add(stride.saturating_mul(index)), fields));
            }
            Shape::Struct(members) => {
                members
                    .iter()
                    .for_each(|(at, member)| member.push_fields(offset.saturating_add(at.saturating_mul(8)), fields));
            }
        }
    }
}

fn lanes_of(members: &[(u64, Rc<Type>)]) -> u64 {
    members.iter().fold(0, |sum, (_, member)| sum.saturating_add(member.lanes))
}
