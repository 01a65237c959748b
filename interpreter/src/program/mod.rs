//! The form that LLVM IR and SPIR-V are both translated into.
//!
//! Every value is a run of scalar lanes. Neither language allows a kernel to recurse, so each
//! value has one fixed place in a work-item's register file, and constants are simply there first.

mod builder;
mod notes;
mod split;
mod types;

use std::ops::Range;
use std::rc::Rc;

use kernelsmith_model::{Binding, Skip};
use smallvec::SmallVec;

pub use builder::{CodeBuilder, CodeSection};
pub use notes::{Action, Encoding, Memories, Note, Ordering, ParameterUse, Reach, Synchroniser, VolatileUse, opencl};
pub use split::SplitProgram;
pub use types::{Field, StructMember, Type, TypeStructure};

use crate::functions::{Geometric, LaneFunction, Licence, Modifiers};
use crate::value::{FloatFormat, Lane, Scalar, UndefOrigin};

/// The lanes of one value.
#[derive(Clone, Copy, Debug)]
pub struct Reg {
    pub at: u32,
    pub len: u32,
    /// The type of the first lane, and of all lanes of a vector.
    pub ty: Scalar,
}

impl Reg {
    pub const NONE: Self = Self { at: 0, len: 0, ty: Scalar::I8 };

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.at as usize..(self.at + self.len) as usize
    }

    /// Where lane `index` is. A scalar stands for a vector of copies.
    #[inline]
    pub fn index(self, index: u32) -> usize {
        (self.at + if index < self.len { index } else { 0 }) as usize
    }

    pub fn lane(self, index: u32) -> Self {
        Self { at: self.index(index) as u32, len: 1, ..self }
    }

    pub fn lanes(self) -> impl Iterator<Item = Self> {
        (0..self.len).map(move |index| self.lane(index))
    }

    /// The lanes before `index`, and the rest.
    pub fn split(self, index: u32) -> (Self, Self) {
        let len = index.min(self.len);
        (Self { len, ..self }, Self { at: self.at + len, len: self.len - len, ..self })
    }

    /// The two members of a struct that are equally long.
    pub fn halves(self) -> [Self; 2] {
        self.split(self.len / 2).into()
    }

    /// The member of a value of type `ty` that `path` leads to.
    pub fn member(self, ty: &Type, path: &[u32]) -> Result<Self, Skip> {
        let Some((&index, rest)) = path.split_first() else {
            return Ok(self);
        };
        let member = ty.member(index.into()).ok_or_else(|| Skip::unsupported("a member out of range"))?;
        let lanes = self.split(member.first_lane as u32).1.split(member.ty.lanes as u32).0;
        lanes.typed(member.ty.scalar()).member(&member.ty, rest)
    }

    /// The same bits as another type of their width.
    pub fn typed(self, ty: Scalar) -> Self {
        Self { ty, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressSpace {
    Private,
    Global,
    Constant,
    Local,
    Generic,
}

/// A load or store.
#[derive(Clone, Debug)]
pub struct Access {
    pub fields: Rc<[Field]>,
    /// Bytes that must be in bounds.
    pub size: u64,
    pub align: u64,
    pub atomic: bool,
}

/// How an index moves a pointer.
#[derive(Clone, Copy, Debug)]
pub struct Stride {
    /// Bytes for each step.
    pub scale: u64,
    pub in_bounds: bool,
    pub no_unsigned_wrap: bool,
}

/// What a work-item can ask about its launch.
#[derive(Clone, Copy, Debug)]
pub enum Query {
    GlobalId,
    LocalId,
    GroupId,
    GlobalSize,
    LocalSize,
    GroupCount,
    GlobalIndex,
    LocalIndex,
    /// The size of this work-item's sub-group. The last of a work-group may be smaller than the others.
    SubgroupSize,
    SubgroupMaxSize,
    SubgroupCount,
    SubgroupId,
    SubgroupLocalId,
}

/// An operation that a whole work-group or sub-group takes part in. A last operand, SPIR-V's scope, says which.
#[derive(Clone, Copy, Debug)]
pub enum Collective {
    /// `[semantics]`: orders the memory that SPIR-V's semantics bits name.
    Barrier,
    /// `[value, identity, cluster size]`
    Combine(LaneFunction, Scan),
    /// `[value, source]`: the value of another work-item.
    Shuffle,
    /// `[value, source]`: as `Shuffle`, but all must name one source.
    Broadcast,
    /// `[to, from, count, to stride, from stride]`, in elements of this size.
    Copy(u64),
}

/// Which work-items' values are combined.
#[derive(Clone, Copy, Debug)]
pub enum Scan {
    All,
    Inclusive,
    Exclusive,
}

/// An index into [`MachineProgram::labels`].
pub type Label = u32;

#[derive(Clone, Copy, Debug)]
pub struct SwitchCase {
    pub value: u128,
    pub target: Label,
}

/// What an instruction of the machine does. The brackets in each comment list its operands.
#[derive(Clone, Debug)]
pub enum MachineOp {
    /// `[parts...]`, concatenated.
    Copy,
    /// A function of each lane of the operands.
    Map(LaneFunction, Modifiers, Option<Licence>),
    /// A function of whole vectors.
    Geometric(Geometric),
    /// Invalidates each lane of the destination where this predicate fails.
    Guard(LaneFunction),
    /// `[condition, if true, if false]`
    Select,
    /// `[value]`
    Freeze,
    /// `[value]`, cut into lanes of another width.
    Bitcast,
    /// `[vector, indices]`
    ExtractLanes,
    /// `[pointer, index]`
    Offset(Stride),
    /// `[pointer]`, from the generic space. If it points elsewhere it becomes null, or invalid.
    CastFromGeneric {
        space: AddressSpace,
        or_null: bool,
    },
    /// `[count]`
    Allocate {
        size: u64,
        align: u64,
    },
    SaveStack,
    /// `[saved]`
    RestoreStack,
    /// `[pointer]`: starts or ends an object's life, and forgets its contents.
    Lifetime {
        start: bool,
    },
    /// `[pointer]`, or `[pointer, condition]` to leave the destination alone if that is false.
    Load(Access),
    /// `[pointer, value]`, or `[pointer, value, condition]`
    Store(Access),
    /// `[to, from, bytes]`
    CopyMemory {
        may_overlap: bool,
        aligns: [u64; 2],
    },
    /// `[to, byte, count]`
    Fill {
        align: u64,
    },
    Query(Query),
    Collective(Collective),
    Note(Note),
    /// `[condition]`: behaviour is undefined, in this way, unless each lane is true.
    Require(&'static str),
    /// `[value]`: behaviour is undefined unless it is defined.
    RequireDefined,
    /// `[pointer, bytes]`: behaviour is undefined unless an object has so many bytes there.
    RequireDereferenceable {
        or_null: bool,
    },
    Jump(Label),
    /// `[selector]`, with the default and the cases.
    Switch(Label, Box<[SwitchCase]>),
    /// `[arguments...]`, to an index into [`MachineProgram::routines`].
    Call(u32),
    /// `[pointer, arguments...]`
    CallIndirect,
    /// `[]` or `[value]`
    Return,
    /// Ends the work-item, from any depth of calls.
    Discard,
    /// Something that can't be run, which matters only if it is reached.
    Stop(Box<Skip>),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: MachineOp,
    pub dest: Reg,
    pub args: SmallVec<[Reg; 3]>,
    /// What it costs to run, apart from the memory that it touches.
    pub steps: u32,
    /// The name of the instruction that it was translated from.
    pub origin: &'static str,
}

#[derive(Clone)]
pub struct Parameter {
    pub reg: Reg,
    pub ty: Rc<Type>,
    /// Where it points, if it is a pointer.
    pub space: Option<AddressSpace>,
    /// What it points to, if that is passed by value.
    pub by_value: Option<Rc<Type>>,
}

/// What a `byval` pointer points to, and the alignment of the routine's own copy.
pub struct ByValue {
    pub pointee: Rc<Type>,
    pub align: u64,
}

impl Parameter {
    /// Holds the place of one whose type can't be translated.
    pub fn unusable(space: Option<AddressSpace>) -> Self {
        Self { reg: Reg::NONE, ty: Type::empty(), space, by_value: None }
    }
}

/// A function that the module defines.
#[derive(Clone, Default)]
pub struct Routine {
    pub entry: Label,
    pub parameters: Vec<Parameter>,
    /// The only work-group size that it may be launched with.
    pub group_size: Option<[u32; 3]>,
}

/// Something that has an address before a kernel starts.
#[derive(Clone, Copy)]
pub enum Global {
    Variable { size: u64, align: u64, space: AddressSpace, read_only: bool },
    Resource(Binding),
    Routine(u32),
}

/// A global, and the register that gets its address.
#[derive(Clone, Copy)]
pub struct GlobalAddress {
    pub reg: Reg,
    pub global: Global,
}

#[derive(Clone)]
pub struct EntryPoint {
    pub name: String,
    /// An index into [`MachineProgram::routines`].
    pub routine: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Llvm,
    Spirv,
}

/// The cause of an undefined value that was loaded from where nothing had been stored.
pub const UNINITIALISED_MEMORY: &str = "uninitialised memory";

#[derive(Clone, Copy)]
pub struct ComparedConstant {
    /// None for an integer, which makes a good input of any width.
    pub format: Option<FloatFormat>,
    pub bits: u128,
}

#[derive(Clone)]
pub struct MachineProgram {
    pub language: Language,
    pub is_shader: bool,
    pub pointer: Scalar,
    pub code: Vec<Instruction>,
    /// Indices into `code`.
    pub labels: Vec<u32>,
    /// Where the set-up of a launch, of a work-group and of a work-item start in `code`.
    pub prologues: [u32; 3],
    pub routines: Vec<Routine>,
    pub entry_points: Vec<EntryPoint>,
    pub globals: Vec<GlobalAddress>,
    /// A fresh register file.
    pub registers: Vec<Lane>,
    /// Constants that the code compares with, which make good inputs.
    pub compared_constants: Vec<ComparedConstant>,
    /// For each of those, the index in `code` at which it was met. They ascend.
    compared_at: Vec<u32>,
}

/// A set of the labels that branches lead to. In a large program several share a bit, and count as one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Branches(u128);

impl Branches {
    pub fn with(self, label: Label) -> Self {
        Self(self.0 | 1 << (label % u128::BITS))
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl MachineProgram {
    /// Wherever a branch with a condition may go.
    pub fn branches(&self) -> Branches {
        self.code.iter().fold(Branches::default(), |all, instruction| match &instruction.op {
            MachineOp::Switch(default, cases) => {
                cases.iter().fold(all.with(*default), |all, case| all.with(case.target))
            }
            _ => all,
        })
    }

    /// Names what made a value undefined, for a message.
    pub fn describe(&self, cause: UndefOrigin) -> &'static str {
        match (cause, self.language) {
            (UndefOrigin::RACE, _) => "data race",
            (UndefOrigin::UNINITIALISED, _) => UNINITIALISED_MEMORY,
            (UndefOrigin::CONSTANT, Language::Llvm) => "undef or poison",
            (UndefOrigin::CONSTANT, Language::Spirv) => "Undef",
            (UndefOrigin(index), _) => self.code[index as usize].origin,
        }
    }
}
