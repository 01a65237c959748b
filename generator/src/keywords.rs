//! The keywords of LLVM's assembly, as the tables spell them and the IR holds them.

use bitflags::bitflags;
use strum::{EnumIter, EnumString, IntoStaticStr};

/// An instruction that its name and operands describe in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum PlainOpcode {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    UDiv,
    SDiv,
    URem,
    SRem,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
    BitCast,
    ZExt,
    SExt,
    Trunc,
    SIToFP,
    UIToFP,
    FPToSI,
    FPToUI,
    FPExt,
    FPTrunc,
    PtrToInt,
    IntToPtr,
    AddrSpaceCast,
    FNeg,
    Freeze,
    Select,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    #[strum(disabled)]
    ICmp(IntCondition),
    #[strum(disabled)]
    FCmp(FloatCondition),
}

impl PlainOpcode {
    pub fn operand_count(self) -> usize {
        use PlainOpcode::*;
        match self {
            BitCast | ZExt | SExt | Trunc | SIToFP | UIToFP | FPToSI | FPToUI | FPExt | FPTrunc | PtrToInt
            | IntToPtr | AddrSpaceCast | FNeg | Freeze => 1,
            Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | UDiv | SDiv | URem | SRem | FAdd | FSub | FMul
            | FDiv | FRem | ICmp(_) | FCmp(_) | ExtractElement => 2,
            Select | InsertElement | ShuffleVector => 3,
        }
    }
}

/// The predicate of an `icmp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum IntCondition {
    Eq,
    Ne,
    Ult,
    Ule,
    Ugt,
    Uge,
    Slt,
    Sle,
    Sgt,
    Sge,
}

/// The predicate of an `fcmp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum FloatCondition {
    Oeq,
    One,
    Olt,
    Ole,
    Ogt,
    Oge,
    Ord,
    Uno,
    Ueq,
    Une,
    Ult,
    Ule,
    Ugt,
    Uge,
    True,
    False,
}

/// The operation of an `atomicrmw`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum RmwOperation {
    Xchg,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
    FMaximum,
    FMinimum,
    #[strum(to_string = "uinc_wrap")]
    UIncWrap,
    #[strum(to_string = "udec_wrap")]
    UDecWrap,
    #[strum(to_string = "usub_cond")]
    USubCond,
    #[strum(to_string = "usub_sat")]
    USubSat,
}

#[derive(Clone, Copy)]
pub(crate) enum MemoryOrdering {
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Linkage {
    #[default]
    External,
    Internal,
    Private,
    #[strum(to_string = "linkonce_odr")]
    LinkOnceOdr,
    Weak,
    WeakOdr,
    #[strum(to_string = "linkonce")]
    LinkOnce,
    Common,
    AvailableExternally,
    #[strum(disabled)]
    Appending,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Visibility {
    #[default]
    #[strum(disabled)]
    Default,
    Hidden,
    Protected,
}

/// What a linker is told of a function or a variable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Symbol {
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// Whether it has a comdat of its own name.
    pub comdat: bool,
}

impl Symbol {
    pub const HIDDEN: Self = Self::new(Linkage::External, Visibility::Hidden);
    /// An inline function of C++, or the virtual table of a class that has no other.
    pub const INLINE: Self = Self { comdat: true, ..Self::new(Linkage::LinkOnceOdr, Visibility::Hidden) };

    pub const fn new(linkage: Linkage, visibility: Visibility) -> Self {
        Self { linkage, visibility, comdat: false }
    }
}

impl From<Linkage> for Symbol {
    fn from(linkage: Linkage) -> Self {
        Self::new(linkage, Visibility::Default)
    }
}

bitflags! {
    /// The keywords that qualify an instruction.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct InstructionFlags: u16 {
        const NSW = 1 << 0;
        const NUW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        const VOLATILE = 1 << 6;
        const WEAK = 1 << 7;
        const INBOUNDS = 1 << 8;
        const NNAN = 1 << 9;
        const NINF = 1 << 10;
        const NSZ = 1 << 11;
        const ARCP = 1 << 12;
        const CONTRACT = 1 << 13;
        const AFN = 1 << 14;
        const REASSOC = 1 << 15;
    }
}
