//! Types, reduced to how they lie in registers and in memory.

use std::cell::OnceCell;
use std::rc::Rc;

use kernelsmith_model::{Layout, LeafType, ScalarType};

use crate::value::{FloatFormat, Scalar};

/// One lane's place in memory.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The offset is in bits, as vectors of narrow integers are packed.
    pub offset: u64,
    pub ty: Scalar,
}

#[derive(Clone, Debug)]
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

#[derive(Clone, Debug)]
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

    /// A scalar or a vector as a build lays it out, if its layout tells. The machine holds pointers as integers.
    pub fn measured(structure: TypeStructure, is_pointer: bool, layout: &Layout) -> Option<Rc<Self>> {
        let (lane, lanes) = match &structure {
            TypeStructure::Scalar(scalar) => (*scalar, None),
            TypeStructure::Sequence { element, count, .. } => (element.scalar(), Some(u32::try_from(*count).ok()?)),
            TypeStructure::Struct(_) => return None,
        };
        let scalar = match lane {
            _ if is_pointer => ScalarType::Pointer,
            Scalar::Int(bits) => ScalarType::Int(bits.into()),
            Scalar::Float(FloatFormat::Half) => ScalarType::Half,
            Scalar::Float(FloatFormat::Bfloat) => ScalarType::Bfloat,
            Scalar::Float(FloatFormat::Single) => ScalarType::Float,
            Scalar::Float(FloatFormat::Double) => ScalarType::Double,
        };
        let (size, align) = layout.size_and_alignment(LeafType { scalar, lanes }, lane.width())?;
        Some(Self::new(structure, size.into(), align.into()))
    }

    /// An array whose elements are `stride` bytes apart.
    pub fn array(element: Rc<Self>, count: u64, stride: u64) -> Rc<Self> {
        let (size, align) = (stride.saturating_mul(count), element.align);
        Self::new(TypeStructure::Sequence { element, count, stride: stride.saturating_mul(8) }, size, align)
    }

    /// A struct. A member that `offset_of` does not place comes at the next address that suits it.
    pub fn of_members(types: Vec<Rc<Self>>, is_packed: bool, offset_of: impl Fn(u32) -> Option<u64>) -> Rc<Self> {
        let (mut members, mut end, mut align) = (Vec::new(), 0u64, 1);
        let aligned = |offset: u64, align| offset.checked_next_multiple_of(align).unwrap_or(u64::MAX);
        for (index, ty) in (0..).zip(types) {
            let member_align = if is_packed { 1 } else { ty.align };
            let offset = offset_of(index).unwrap_or(aligned(end, member_align));
            (end, align) = (end.max(offset.saturating_add(ty.size)), align.max(member_align));
            members.push(StructMember { offset, ty });
        }
        Self::new(TypeStructure::Struct(members), aligned(end, align), align)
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
