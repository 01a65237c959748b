//! What the first part of a row's name tells the builder to do.

use strum::{EnumIter, EnumString, IntoStaticStr};

use crate::keywords::{FloatCondition, IntCondition, PlainOpcode, RmwOperation};
use crate::table::{Parsed, TableWord};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowAction {
    /// Runs code of its own in `build`.
    Rule(BuildRule),
    /// Replaces the next step's result by a synonym.
    Rewrite(RewriteRule),
    Instruction(RowInstruction),
    /// Calls the intrinsic of this name.
    Intrinsic(&'static str),
    /// Calls a library function, whose name may hold the placeholders `%T`, `%U` and `%n`.
    Builtin {
        name: &'static str,
        mangled: bool,
    },
}

/// An instruction that a signature is enough to build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum RowInstruction {
    Load,
    Store,
    CmpXchg,
    Fence,
    #[strum(disabled)]
    AtomicRmw(RmwOperation),
    #[strum(disabled)]
    Plain(PlainOpcode),
}

/// A step that no signature can describe. `docs/operations.md` says what each builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum BuildRule {
    If,
    Switch,
    Loop,
    While,
    Else,
    Case,
    End,
    Break,
    Continue,
    Return,
    Goto,
    Unreachable,
    SameTarget,
    Function,
    Call,
    Kernel,
    Shufflevector,
    Splat,
    Build,
    UnusedLanes,
    Extractvalue,
    Insertvalue,
    Variable,
    LocalArgument,
    ByvalArgument,
    ConstantArgument,
    Initialiser,
    GenericRoundTrip,
    Gep,
    GepLoad,
    GepStore,
    ByteOffset,
    PointerDifference,
    PointerOrder,
    IntegerRoundTrip,
    PointerVector,
    PunLoad,
    PunStore,
    Memcpy,
    Memmove,
    Memset,
    Lifetime,
    Invariant,
    Annotation,
    Exchange,
    ZeroLength,
    VariableArray,
    LoadThrough,
    FirstMember,
    Builtin,
    Printf,
    Enqueue,
    SpecializationComposite,
    ExternalCall,
    Assembly,
    Faceforward,
    TexelLoad,
    TexelStore,
    Binding,
    KernelMetadata,
    ModuleMetadata,
    ModuleList,
    ArgumentMetadata,
    ExecutionMode,
    DecorateVariable,
    DecorateAddress,
    DecorateParameters,
    MaximalReconvergence,
    Matrix,
    ByteBuffer,
    StoredBool,
    Cbuffer,
    TypedBuffer,
    HandleSelect,
    HandlePhi,
    HandleVariable,
    HandleParameter,
    StageInput,
    StageOutput,
    Discard,
    Symbol,
    ConstantInttoptr,
    ConstantPtrtoint,
    ConstantDifference,
    ConstantNull,
    CallSelect,
    CallPhi,
    CallTable,
    CallVirtual,
    CallArgument,
    Variadic,
    NullPhi,
    NullSelect,
    NullAccess,
    Trap,
    ByrefArgument,
    DynamicLocal,
    KernelEnvironment,
    ArrayLoop,
    FlexibleArray,
    WrongCast,
    NullReturn,
    EmbeddedModule,
}

/// A way to compute a value again without changing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum RewriteRule {
    ThroughLane,
    ThroughComposite,
    ThroughMemory,
    ThroughCall,
    DeadBranch,
}

impl RowAction {
    /// Reads a row's name up to its first slash.
    pub fn parse(stem: &'static str) -> Parsed<Self> {
        let plain = |opcode| Self::Instruction(RowInstruction::Plain(opcode));
        Ok(match stem.split_once('.') {
            Some(("llvm", _)) => Self::Intrinsic(stem),
            Some(("cl", name)) => Self::builtin(name, true)?,
            Some(("icmp", condition)) => plain(PlainOpcode::ICmp(IntCondition::read("predicate", condition)?)),
            Some(("fcmp", condition)) => plain(PlainOpcode::FCmp(FloatCondition::read("predicate", condition)?)),
            Some(("atomicrmw", operation)) => {
                Self::Instruction(RowInstruction::AtomicRmw(RmwOperation::read("atomic operation", operation)?))
            }
            _ if stem.starts_with("__") => Self::builtin(stem, stem.starts_with("__spirv_"))?,
            _ => {
                let rule = stem.parse().map(Self::Rule).or_else(|_| stem.parse().map(Self::Rewrite));
                let instruction = || stem.parse().map(Self::Instruction).or_else(|_| stem.parse().map(plain));
                rule.or_else(|_| instruction()).map_err(|_| format!("unknown instruction or rule {stem:?}"))?
            }
        })
    }

    /// Whether it takes OpenCL's environment, when it stands in a kernel.
    pub fn is_of_opencl(self) -> bool {
        use BuildRule::*;
        let is_library = matches!(self, Self::Rule(Builtin | Printf | Enqueue | SpecializationComposite));
        let is_metadata = matches!(self, Self::Rule(ArgumentMetadata | ModuleMetadata | ExecutionMode));
        let is_intrinsic = matches!(self, Self::Intrinsic(name) if name.starts_with("llvm.spv."));
        is_library || is_metadata || is_intrinsic || matches!(self, Self::Builtin { .. })
    }

    fn builtin(name: &'static str, mangled: bool) -> Parsed<Self> {
        match name.split('%').skip(1).find(|rest| !rest.starts_with(['T', 'U', 'n'])) {
            Some(rest) => Err(format!("unknown placeholder \"%{rest}\"; expected %T, %U or %n")),
            None => Ok(Self::Builtin { name, mangled }),
        }
    }
}

impl RowInstruction {
    pub fn operand_count(self) -> usize {
        match self {
            Self::Fence => 0,
            Self::Load => 1,
            Self::Store | Self::AtomicRmw(_) => 2,
            Self::CmpXchg => 3,
            Self::Plain(opcode) => opcode.operand_count(),
        }
    }
}

impl BuildRule {
    pub fn is_loop(self) -> bool {
        matches!(self, Self::Loop | Self::While)
    }

    /// Whether the steps that follow stand inside it, until an `end`.
    pub fn opens_region(self) -> bool {
        matches!(self, Self::If | Self::Switch | Self::Loop | Self::While | Self::Function)
    }

    /// Whether its rows say with `space=` which memory it works on.
    pub fn takes_space(self) -> bool {
        use BuildRule::*;
        matches!(
            self,
            GenericRoundTrip
                | Gep
                | GepLoad
                | GepStore
                | ByteOffset
                | PointerDifference
                | PointerOrder
                | IntegerRoundTrip
        ) || matches!(
            self,
            PointerVector | PunLoad | PunStore | Memcpy | Memmove | Memset | ZeroLength | LoadThrough | FirstMember
        ) || matches!(
            self,
            Matrix | StoredBool | Symbol | NullPhi | NullSelect | NullAccess | FlexibleArray | WrongCast | NullReturn
        )
    }
}
