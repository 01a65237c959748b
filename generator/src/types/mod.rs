//! The types of generated values, and their layout in memory.

mod class;
mod encoding;
mod set;

use std::sync::Arc;

use kernelsmith_model::{Layout, LeafType, ScalarType};
use strum::{EnumIter, EnumString, IntoStaticStr};

pub use class::{Element, Form, TypeClass};
#[cfg(test)]
pub(crate) use set::words as type_set_words;
pub(crate) use set::{Sign, TypeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Float {
    Half,
    Bfloat,
    Single,
    Double,
}

impl Float {
    /// The widths of the exponent and of the stored fraction.
    pub fn fields(self) -> (u8, u8) {
        match self {
            Self::Half => (5, 10),
            Self::Bfloat => (8, 7),
            Self::Single => (8, 23),
            Self::Double => (11, 52),
        }
    }
}

/// An address space, with LLVM's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum AddrSpace {
    Private = 0,
    Global = 1,
    Constant = 2,
    Local = 3,
    Generic = 4,
    Device = 5,
    Host = 6,
    /// No row names this or the next two, which hold builtin variables, a stage's interface and Intel's functions.
    #[strum(disabled)]
    Input = 7,
    #[strum(disabled)]
    Output = 8,
    #[strum(disabled)]
    Code = 9,
    Static = 10,
    Storage = 11,
    Uniform = 12,
    Push = 13,
}

/// The name of a target extension type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
pub(crate) enum OpaqueName {
    #[strum(to_string = "spirv.Image")]
    Image,
    #[strum(to_string = "spirv.SignedImage")]
    SignedImage,
    #[strum(to_string = "spirv.Sampler")]
    Sampler,
    #[strum(to_string = "spirv.SampledImage")]
    SampledImage,
    #[strum(to_string = "spirv.Event")]
    Event,
    #[strum(to_string = "spirv.DeviceEvent")]
    DeviceEvent,
    #[strum(to_string = "spirv.Queue")]
    Queue,
    #[strum(to_string = "spirv.Pipe")]
    Pipe,
    #[strum(to_string = "spirv.ReserveId")]
    ReserveId,
    #[strum(to_string = "spirv.CooperativeMatrixKHR")]
    CooperativeMatrixKHR,
    #[strum(to_string = "spirv.VulkanBuffer")]
    VulkanBuffer,
    /// So many unused bytes in a constant buffer.
    #[strum(to_string = "spirv.Padding")]
    Padding,
    /// A type that HLSL's `vk::SpirvType` spells out by its opcode, with operands of the next two kinds.
    #[strum(to_string = "spirv.Type")]
    Inline,
    #[strum(to_string = "spirv.IntegralConstant")]
    IntegralConstant,
    #[strum(to_string = "spirv.Literal")]
    Literal,
}

/// Where a new value of a target extension type comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum OpaqueOrigin {
    Argument,
    Null,
    Poison,
    Binding,
    /// The result of the row with this name.
    #[strum(disabled)]
    Row(&'static str),
}

/// A target extension type.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Opaque {
    pub name: OpaqueName,
    pub types: Vec<IrType>,
    pub integers: Vec<u32>,
    pub origin: OpaqueOrigin,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum IrType {
    #[default]
    Void,
    Int(u8),
    Float(Float),
    Vector(u8, Arc<IrType>),
    Array(u32, Arc<IrType>),
    Struct {
        packed: bool,
        fields: Arc<[IrType]>,
    },
    /// LLVM's pointers are opaque. Ours know what they point to, which is what keeps accesses in bounds.
    Pointer(AddrSpace, Arc<IrType>),
    Opaque(Arc<Opaque>),
    Token,
}

/// Vulkan has no longer vectors. A longer one in a shader is a matrix.
pub(crate) const MAX_SHADER_LANES: u8 = 4;

pub(crate) const BOOL: IrType = IrType::Int(1);
pub(crate) const I8: IrType = IrType::Int(8);
pub(crate) const I32: IrType = IrType::Int(32);
pub(crate) const I64: IrType = IrType::Int(64);
pub(crate) const F32: IrType = IrType::Float(Float::Single);

impl IrType {
    /// SPIR-V allows a sampled image to go only straight into an instruction of the block that made it.
    pub fn stays_in_its_block(&self) -> bool {
        matches!(self, Self::Opaque(opaque) if opaque.name == OpaqueName::SampledImage)
    }

    pub fn pointer(&self, space: AddrSpace) -> Self {
        Self::Pointer(space, Arc::new(self.clone()))
    }

    pub fn array(&self, length: u32) -> Self {
        Self::Array(length, Arc::new(self.clone()))
    }

    pub fn structure(fields: impl IntoIterator<Item = Self>) -> Self {
        Self::Struct { packed: false, fields: fields.into_iter().collect() }
    }

    /// A vector of this type's element, or the element itself for no lanes.
    pub fn with_lanes(&self, lanes: Option<u8>) -> Self {
        let element = self.element().clone();
        match lanes {
            Some(lanes) => Self::Vector(lanes, Arc::new(element)),
            None => element,
        }
    }

    pub fn lanes(&self) -> Option<u8> {
        if let Self::Vector(lanes, _) = self { Some(*lanes) } else { None }
    }

    /// A vector's element, or the type itself.
    pub fn element(&self) -> &Self {
        if let Self::Vector(_, element) = self { element } else { self }
    }

    /// The width of the element, or 0 if it is not a number.
    pub fn bits(&self) -> u8 {
        match *self.element() {
            Self::Int(bits) => bits,
            Self::Float(float) => 1 + float.fields().0 + float.fields().1,
            _ => 0,
        }
    }

    pub fn is_float(&self) -> bool {
        matches!(self.element(), Self::Float(_))
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self, Self::Array(..) | Self::Struct { .. })
    }

    pub fn is_packed(&self) -> bool {
        matches!(self, Self::Struct { packed: true, .. })
    }

    /// The type that C promotes a small scalar to before a variadic call.
    pub fn promoted(&self) -> Self {
        match self {
            Self::Int(..32) => I32,
            Self::Float(Float::Half) => Self::Float(Float::Double),
            _ => self.clone(),
        }
    }

    /// The address space and the pointee of a pointer.
    pub fn space_and_pointee(&self) -> (AddrSpace, &Self) {
        let Self::Pointer(space, pointee) = self else { panic!("{self:?} is not a pointer") };
        (*space, pointee)
    }

    /// The number of an aggregate's direct members.
    pub fn member_count(&self) -> u32 {
        match self {
            Self::Array(length, _) => *length,
            Self::Struct { fields, .. } => fields.len() as u32,
            _ => 0,
        }
    }

    pub fn member(&self, index: u32) -> &Self {
        match self {
            Self::Array(_, element) | Self::Vector(_, element) => element,
            Self::Struct { fields, .. } => &fields[index as usize],
            _ => panic!("{self:?} has no members"),
        }
    }

    /// The types that this one is directly made of, a pointee included.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Vector(_, part) | Self::Array(_, part) | Self::Pointer(_, part) => std::slice::from_ref(part),
            Self::Struct { fields, .. } => fields,
            _ => &[],
        }
    }

    /// The same type constructor over other parts.
    pub fn map_parts(&self, mut map: impl FnMut(&Self) -> Self) -> Self {
        match self {
            Self::Vector(lanes, part) => Self::Vector(*lanes, Arc::new(map(part))),
            Self::Array(length, part) => map(part).array(*length),
            Self::Pointer(space, part) => map(part).pointer(*space),
            Self::Struct { packed, fields } => {
                Self::Struct { packed: *packed, fields: fields.iter().map(map).collect() }
            }
            _ => self.clone(),
        }
    }

    /// Whether this type, or any that it is made of at any depth, passes the test.
    pub fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.contains(test))
    }

    /// Whether any bytes are a value of this type, so that it can live in a buffer.
    pub fn is_plain(&self) -> bool {
        !self.contains(&|part| match part {
            Self::Int(bits) => !matches!(bits, 8 | 16 | 32 | 64),
            Self::Vector(lanes, _) => *lanes == 1,
            Self::Array(..) | Self::Struct { .. } => part.member_count() == 0,
            Self::Float(_) => false,
            _ => true,
        })
    }

    /// Whether a value may lead to an alloca, and so must not outlive its function.
    pub fn may_point_to_stack(&self) -> bool {
        self.contains(&|part| matches!(part, Self::Pointer(AddrSpace::Private | AddrSpace::Generic, _)))
    }

    /// The index paths to the members that are not aggregates.
    pub fn leaves(&self) -> Vec<Vec<u32>> {
        if !self.is_aggregate() {
            return vec![Vec::new()];
        }
        let below = |index| self.member(index).leaves().into_iter().map(move |path| [vec![index], path].concat());
        (0..self.member_count()).flat_map(below).collect()
    }

    /// How many values it takes to make one of this type.
    pub fn weight(&self) -> u32 {
        match self {
            Self::Array(length, element) => length * element.weight(),
            Self::Struct { .. } | Self::Pointer(..) => self.parts().iter().map(Self::weight).sum::<u32>().max(1),
            _ => 1,
        }
    }

    /// The type of numbers that `leaf` is, if it is one.
    pub fn of_leaf(leaf: LeafType) -> Option<Self> {
        let scalar = match leaf.scalar {
            ScalarType::Int(bits) => Self::Int(bits.try_into().ok()?),
            ScalarType::Half => Self::Float(Float::Half),
            ScalarType::Bfloat => Self::Float(Float::Bfloat),
            ScalarType::Float => Self::Float(Float::Single),
            ScalarType::Double => Self::Float(Float::Double),
            ScalarType::Pointer => return None,
        };
        Some(scalar.with_lanes(leaf.lanes.map(u8::try_from).transpose().ok()?))
    }

    /// This type, if it is a scalar or a vector.
    fn leaf(&self) -> Option<LeafType> {
        let scalar = match *self.element() {
            Self::Int(bits) => ScalarType::Int(bits.into()),
            Self::Float(Float::Half) => ScalarType::Half,
            Self::Float(Float::Bfloat) => ScalarType::Bfloat,
            Self::Float(Float::Single) => ScalarType::Float,
            Self::Float(Float::Double) => ScalarType::Double,
            Self::Pointer(..) => ScalarType::Pointer,
            _ => return None,
        };
        Some(LeafType { scalar, lanes: self.lanes().map(u32::from) })
    }

    /// The size and alignment in bytes, by a build's measured layout, or else by that which modules start with.
    pub fn layout(&self, pointer_bits: u8, measured: Option<&Layout>) -> (u32, u32) {
        let lane_bits = if self.bits() > 0 { self.bits() } else { pointer_bits };
        match self {
            _ if let Some(known) = measured.and_then(|it| it.size_and_alignment(self.leaf()?, lane_bits.into())) => {
                known
            }
            Self::Int(65..) => (16, 8),
            Self::Int(_) | Self::Float(_) | Self::Vector(..) if self.bits() > 0 => {
                let bits = u32::from(self.bits()) * u32::from(self.lanes().unwrap_or(1));
                let size = bits.div_ceil(8).next_power_of_two();
                (size, size)
            }
            Self::Opaque(opaque) if opaque.name == OpaqueName::Padding => (opaque.integers[0], 1),
            Self::Array(length, element) => {
                let (size, align) = element.layout(pointer_bits, measured);
                (size * length, align)
            }
            Self::Struct { packed, fields } => {
                let (end, align) = fields.iter().fold((0u32, 1), |(end, most), field| {
                    let (size, align) = field.layout(pointer_bits, measured);
                    let align = if *packed { 1 } else { align };
                    (end.next_multiple_of(align) + size, align.max(most))
                });
                (end.next_multiple_of(align), align)
            }
            _ => (u32::from(pointer_bits / 8), u32::from(pointer_bits / 8)),
        }
    }
}
