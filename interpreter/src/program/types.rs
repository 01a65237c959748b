//! Types, reduced to how they lie in registers and in memory.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::value::Scalar;

/// One lane's place in memory.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The offset is in bits, as vectors of narrow integers are packed.
    pub offset: u64,
    pub ty: Scalar,
}

#[derive(Debug)]
pub enum TypeStructure {
    Scalar(Scalar),
    /// An array or a vector, with its stride in bits.
    Sequence {
        element: Rc<Type>,
        count: u64,
        stride: u64,
    },
    Struct(Vec<StructMember>),
}

#[derive(Debug)]
pub struct StructMember {
    /// Bytes from the start of the struct.
    pub offset: u64,
    pub ty: Rc<Type>,
}

/// Sizes saturate, so that a giant type fails a limit instead of overflowing.
#[derive(Debug)]
pub struct Type {
    pub structure: TypeStructure,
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
    pub fn new(structure: TypeStructure, size: u64, align: u64) -> Rc<Self> {
        let lanes = match &structure {
            TypeStructure::Scalar(_) => 1,
            TypeStructure::Sequence { element, count, .. } => element.lanes.saturating_mul(*count),
            TypeStructure::Struct(members) => lanes_of(members),
        };
        Rc::new(Self { structure, size, align, lanes, fields: OnceCell::new() })
    }

    /// A type with no values: `void`, a label, a token.
    pub fn empty() -> Rc<Self> {
        Self::new(TypeStructure::Struct(Vec::new()), 0, 1)
    }

    /// The type of the first lane.
    pub fn scalar(&self) -> Scalar {
        match &self.structure {
            TypeStructure::Scalar(scalar) => *scalar,
            TypeStructure::Sequence { element, .. } => element.scalar(),
            TypeStructure::Struct(members) => {
                let first = members.iter().find(|member| member.ty.lanes > 0);
                first.map_or(Scalar::I8, |member| member.ty.scalar())
            }
        }
    }

    /// How many members it has.
    pub fn count(&self) -> u64 {
        match &self.structure {
            TypeStructure::Scalar(_) => 0,
            TypeStructure::Sequence { count, .. } => *count,
            TypeStructure::Struct(members) => members.len() as u64,
        }
    }

    pub fn member(&self, index: u64) -> Option<Member> {
        match &self.structure {
            TypeStructure::Sequence { element, count, .. } if index < *count => {
                Some(Member { first_lane: element.lanes.saturating_mul(index), ty: element.clone() })
            }
            TypeStructure::Struct(members) => {
                let ty = members.get(index as usize)?.ty.clone();
                Some(Member { first_lane: lanes_of(&members[..index as usize]), ty })
            }
            _ => None,
        }
    }

    /// Where each lane lies. The type must have fitted into a register, which bounds its lanes.
    pub fn fields(&self) -> Rc<[Field]> {
        let flatten = || {
            let mut fields = Vec::with_capacity(self.lanes as usize);
            self.push_fields(0, &mut fields);
            fields.into()
        };
        self.fields.get_or_init(flatten).clone()
    }

    fn push_fields(&self, offset: u64, fields: &mut Vec<Field>) {
        match &self.structure {
            _ if self.lanes == 0 => {}
            &TypeStructure::Scalar(ty) => fields.push(Field { offset, ty }),
            TypeStructure::Sequence { element, count, stride } => {
                for index in 0..*count {
                    element.push_fields(offset.saturating_add(stride.saturating_mul(index)), fields);
                }
            }
            TypeStructure::Struct(members) => {
                for member in members {
                    member.ty.push_fields(offset.saturating_add(member.offset.saturating_mul(8)), fields);
                }
            }
        }
    }
}

fn lanes_of(members: &[StructMember]) -> u64 {
    members.iter().fold(0, |sum, member| sum.saturating_add(member.ty.lanes))
}
