//! The types of OpenCL C, and which of them stands for each type of the IR.

use std::cell::RefCell;

use kernelsmith_interpreter::raw::{Ty, TypeKind};

use super::{Written, lacks};

/// The numbers of the address spaces in the IR index this.
const SPACES: [&str; 5] = ["private", "global", "constant", "local", "generic"];
pub const PRIVATE: u32 = 0;
pub const GLOBAL: u32 = 1;
pub const CONSTANT: u32 = 2;
pub const LOCAL: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CType {
    Void,
    Bool,
    Int {
        bits: u32,
        signed: bool,
    },
    Float(Float),
    Vector(Box<CType>, u64),
    Pointer(Box<Pointee>),
    /// A struct, an enum or an opaque type.
    Named(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    Half,
    Brain,
    Single,
    Double,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointee {
    pub ty: CType,
    pub space: u32,
    pub is_const: bool,
    pub is_volatile: bool,
}

impl Float {
    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::Brain => 16,
            Self::Single => 32,
            Self::Double => 64,
        }
    }
}

impl CType {
    pub const INT: Self = Self::Int { bits: 32, signed: true };

    pub fn pointer_in(self, space: u32) -> Self {
        Self::Pointer(Pointee { ty: self, space, is_const: false, is_volatile: false }.into())
    }

    pub fn pointee(&self) -> Option<&Pointee> {
        if let Self::Pointer(pointee) = self { Some(pointee) } else { None }
    }

    pub fn is_vector(&self) -> bool {
        matches!(self, Self::Vector(..))
    }

    /// The type of a vector's lanes, or the type itself.
    pub fn lane(&self) -> &Self {
        if let Self::Vector(lane, _) = self { lane } else { self }
    }

    /// The type of the same shape with other lanes.
    pub fn with_lane(&self, lane: Self) -> Self {
        if let Self::Vector(_, count) = self { Self::Vector(lane.into(), *count) } else { lane }
    }

    pub fn lane_bits(&self) -> u32 {
        match self.lane() {
            Self::Int { bits, .. } => *bits,
            Self::Float(float) => float.bits(),
            _ => 1,
        }
    }

    /// The same type, with this sign if it is made of integers.
    pub fn with_sign(&self, signed: bool) -> Self {
        match self.lane() {
            &Self::Int { bits, .. } => self.with_lane(Self::Int { bits, signed }),
            _ => self.clone(),
        }
    }

    /// The type that comparing two such values gives.
    pub fn truth(&self) -> Self {
        if self.is_vector() { self.with_lane(Self::Int { bits: self.lane_bits(), signed: true }) } else { Self::Bool }
    }

    /// Whether C computes with it as an `int`.
    pub fn is_promoted(&self) -> bool {
        matches!(self, Self::Int { bits: 8 | 16, .. })
    }

    /// Whether OpenCL C has a name for this number or vector.
    pub fn is_standard(&self) -> bool {
        match self {
            Self::Int { bits, .. } => matches!(bits, 8 | 16 | 32 | 64),
            Self::Float(float) => *float != Float::Brain,
            Self::Vector(lane, count) => lane.is_standard() && matches!(count, 2 | 3 | 4 | 8 | 16),
            _ => false,
        }
    }
}

/// Whether it is a vector of `i1`. OpenCL C has none, so it becomes what comparing `int` vectors gives: 0 or -1 in
/// each lane.
pub fn is_mask(ty: Ty) -> bool {
    ty.kind() == TypeKind::LLVMVectorTypeKind && ty.sequence().is_some_and(|(lane, _)| lane.integer_width() == Some(1))
}

/// The element and length of an array.
pub fn array(ty: Ty) -> Option<(Ty, u64)> {
    ty.sequence().filter(|_| ty.kind() == TypeKind::LLVMArrayTypeKind)
}

/// Names types, and keeps the pragmas and typedefs that those names need.
#[derive(Default)]
pub struct Types<'m> {
    definitions: RefCell<Vec<String>>,
    aggregates: RefCell<Vec<Ty<'m>>>,
}

impl<'m> Types<'m> {
    /// Integers are unsigned, since those wrap as the IR's do. Pointers point to `void`.
    pub fn of(&self, ty: Ty<'m>) -> Written<CType> {
        use TypeKind::*;
        Ok(match (ty.kind(), ty.integer_width(), ty.sequence(), ty.address_space()) {
            (LLVMVoidTypeKind, ..) => CType::Void,
            (_, Some(1), ..) => CType::Bool,
            (_, Some(bits @ ..=128), ..) => CType::Int { bits, signed: false },
            (LLVMHalfTypeKind, ..) => CType::Float(Float::Half),
            (LLVMBFloatTypeKind, ..) => CType::Float(Float::Brain),
            (LLVMFloatTypeKind, ..) => CType::Float(Float::Single),
            (LLVMDoubleTypeKind, ..) => CType::Float(Float::Double),
            (LLVMPointerTypeKind, .., Some(space)) if (space as usize) < SPACES.len() => CType::Void.pointer_in(space),
            (LLVMPointerTypeKind, ..) => return lacks("an address space"),
            (LLVMVectorTypeKind, _, Some((lane, count)), _) => match self.of(lane)? {
                CType::Bool => CType::Vector(CType::INT.into(), count),
                CType::Pointer(_) => return lacks("vectors of pointers"),
                lane if lane.lane_bits().is_power_of_two() => CType::Vector(lane.into(), count),
                _ => return lacks("vectors of odd-width integers"),
            },
            (LLVMStructTypeKind | LLVMArrayTypeKind, ..) => self.aggregate(ty)?,
            (LLVMTargetExtTypeKind, ..) => CType::Named(opaque(ty)?.into()),
            _ => return lacks("a type"),
        })
    }

    /// The same for a type in memory, where the layout has to agree too.
    pub fn in_memory(&self, ty: Ty<'m>) -> Written<CType> {
        if is_mask(ty) { lacks("vectors of i1 in memory") } else { self.of(ty) }
    }

    /// C can't copy arrays, so each is a struct with the one member `e`. A struct's members are `m0`, `m1` and so on.
    fn aggregate(&self, ty: Ty<'m>) -> Written<CType> {
        let known = self.aggregates.borrow().iter().position(|&known| known == ty);
        if let Some(index) = known {
            return Ok(CType::Named(format!("S{index}")));
        }
        let member = |ty, name: String| Ok(format!("{}; ", self.declare(&self.in_memory(ty)?, &name)));
        let members: String = match array(ty) {
            Some((element, length)) => member(element, format!("e[{length}]"))?,
            None => (0..).zip(ty.parts()).map(|(index, ty)| member(ty, format!("m{index}"))).collect::<Written<_>>()?,
        };
        let name = format!("S{}", self.aggregates.borrow().len());
        let packed = if ty.is_packed() { "__attribute__((packed)) " } else { "" };
        self.aggregates.borrow_mut().push(ty);
        self.define(format!("typedef struct {packed}{{ {members}}} {name};"));
        Ok(CType::Named(name))
    }

    pub fn name(&self, ty: &CType) -> String {
        match ty {
            CType::Void => "void".into(),
            CType::Bool => "bool".into(),
            &CType::Int { bits, signed } => {
                let standard = [(8, "char"), (16, "short"), (32, "int"), (64, "long")];
                match standard.iter().find(|(width, _)| *width == bits) {
                    Some((_, name)) => format!("{}{name}", if signed { "" } else { "u" }),
                    None => format!("{}_BitInt({bits})", if signed { "" } else { "unsigned " }),
                }
            }
            CType::Float(Float::Half) => {
                self.define("#pragma OPENCL EXTENSION cl_khr_fp16 : enable".into());
                "half".into()
            }
            CType::Float(Float::Brain) => "__bf16".into(),
            CType::Float(Float::Single) => "float".into(),
            CType::Float(Float::Double) => "double".into(),
            CType::Vector(lane, count) if ty.is_standard() => format!("{}{count}", self.name(lane)),
            CType::Vector(lane, count) => {
                let stem = match **lane {
                    _ if lane.is_standard() => self.name(lane),
                    CType::Int { bits, signed } => format!("{}{bits}", if signed { 'i' } else { 'u' }),
                    _ => "bf16".into(),
                };
                let lane = self.name(lane);
                self.define(format!("typedef {lane} {stem}_x{count} __attribute__((ext_vector_type({count})));"));
                format!("{stem}_x{count}")
            }
            CType::Pointer(pointee) => format!("{} *", self.qualified(pointee)),
            CType::Named(name) => name.clone(),
        }
    }

    /// A type with its address space and qualifiers, which follow it if it is itself a pointer.
    pub fn qualified(&self, Pointee { ty, space, is_const, is_volatile }: &Pointee) -> String {
        let (constant, volatile) = (if *is_const { "const " } else { "" }, if *is_volatile { "volatile " } else { "" });
        let qualifiers = format!("{constant}{volatile}{}", SPACES[*space as usize]);
        match ty {
            CType::Pointer(_) => format!("{}{qualifiers}", self.name(ty)),
            _ => format!("{qualifiers} {}", self.name(ty)),
        }
    }

    pub fn declare(&self, ty: &CType, name: &str) -> String {
        format!("{}{}{name}", self.name(ty), if ty.pointee().is_some() { "" } else { " " })
    }

    fn define(&self, line: String) {
        let mut definitions = self.definitions.borrow_mut();
        if !definitions.contains(&line) {
            definitions.push(line);
        }
    }

    /// The pragmas and typedefs so far, each after those that it needs.
    pub fn definitions(&self) -> Vec<String> {
        self.definitions.borrow().clone()
    }
}

/// An image is missing here, since the builtin that it is passed to names its type.
fn opaque(ty: Ty) -> Written<&'static str> {
    Ok(match (ty.target_name().unwrap_or_default(), &ty.target_numbers()[..]) {
        (b"spirv.Event", _) => "event_t",
        (b"spirv.DeviceEvent", _) => "clk_event_t",
        (b"spirv.Queue", _) => "queue_t",
        (b"spirv.Sampler", _) => "sampler_t",
        (b"spirv.ReserveId", _) => "reserve_id_t",
        (b"spirv.Pipe", [0]) => "read_only pipe int",
        (b"spirv.Pipe", [1]) => "write_only pipe int",
        _ => return lacks("an opaque type"),
    })
}
