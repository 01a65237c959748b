//! A program as plain data: a small SSA form that maps one to one onto LLVM's.

use std::collections::{BTreeMap, BTreeSet};

use crate::keywords::{InstructionFlags, MemoryOrdering, PlainOpcode, RmwOperation, Symbol};
use crate::types::IrType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ValueId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BlockId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FunctionId(pub u32);

#[derive(Default)]
pub(crate) struct IrModule {
    pub values: Vec<ValueNode>,
    pub blocks: Vec<Block>,
    pub functions: Vec<IrFunction>,
    /// Operands of named metadata.
    pub metadata: Vec<(&'static str, Metadata)>,
    /// Globals to emit even if nothing refers to them.
    pub roots: Vec<ValueId>,
    /// The build's names for those intrinsics and extensions that it does not spell as the tables do.
    pub spellings: BTreeMap<String, String>,
    /// The intrinsics that have a convergence token for the build's sake.
    pub convergent: BTreeSet<String>,
}

macro_rules! arena {
    ($id:ty, $field:ident, $item:ty) => {
        impl std::ops::Index<$id> for IrModule {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }

        impl std::ops::IndexMut<$id> for IrModule {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.0 as usize]
            }
        }
    };
}
arena!(ValueId, values, ValueNode);
arena!(BlockId, blocks, Block);
arena!(FunctionId, functions, IrFunction);

pub(crate) struct ValueNode {
    pub ty: IrType,
    pub definition: Definition,
    /// The function of a parameter or an instruction.
    pub owner: Option<FunctionId>,
    /// Whether it exists once for the whole kernel, like a buffer's address, and so is never exchanged for another.
    pub fixed: bool,
    /// Whether it points into a buffer that is compared, so that a store through it is an output.
    pub is_output: bool,
    /// Whether later steps may use it, as they would a variable of the source.
    pub is_result: bool,
}

pub(crate) enum Definition {
    /// A scalar integer or float, by its bits.
    Bits(u128),
    /// A scalar float, rounded to its type.
    Real(f64),
    Zero,
    Undef,
    Poison,
    /// A vector, array or struct of constants.
    Composite(Vec<ValueId>),
    /// A cast of a constant, or the difference of two.
    ConstantOperation(PlainOpcode, Vec<ValueId>),
    /// A constant pointer to a member of a constant pointer's aggregate.
    ConstantMember(ValueId, u32),
    Metadata(Metadata),
    Global(Box<IrGlobal>),
    Function(FunctionId),
    /// Another name for a function or a global variable.
    Alias(ValueId),
    /// The name, and the types that the intrinsic is overloaded on, if it is.
    Intrinsic(&'static str, Vec<IrType>),
    /// The text and the constraints, for a call like those of the given function.
    Assembly(&'static str, &'static str, FunctionId),
    Parameter {
        name: String,
        attributes: Vec<IrAttribute>,
    },
    Instruction(IrInstruction),
}

#[derive(Default)]
pub(crate) struct IrGlobal {
    pub name: String,
    pub symbol: Symbol,
    pub constant: bool,
    pub externally_initialized: bool,
    pub thread_local: bool,
    pub initializer: Option<ValueId>,
    /// Zero stands for the alignment of its type.
    pub align: u32,
    pub section: Option<&'static str>,
    pub metadata: Vec<(&'static str, Metadata)>,
}

#[derive(Clone)]
pub(crate) enum Metadata {
    Text(String),
    Constant(ValueId),
    Node(Vec<Metadata>),
    /// A loop's id: a node that holds itself, and then this hint.
    LoopId(Box<Metadata>),
}

#[derive(Clone, PartialEq)]
pub(crate) enum IrAttribute {
    Flag(&'static str),
    Integer(&'static str, u64),
    Typed(&'static str, IrType),
    Text(&'static str, String),
}

/// A calling convention, with LLVM's number for it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Convention {
    #[default]
    C = 0,
    SpirFunc = 75,
    SpirKernel = 76,
}

#[derive(Default)]
pub(crate) struct IrFunction {
    pub name: String,
    pub convention: Convention,
    pub symbol: Symbol,
    pub result: IrType,
    pub parameters: Vec<ValueId>,
    pub variadic: bool,
    /// Whether it only describes a call, and is not in the module.
    pub is_only_a_type: bool,
    pub attributes: Vec<IrAttribute>,
    pub metadata: Vec<(&'static str, Metadata)>,
    /// Empty for a declaration. The first is the prologue, which has no terminator and becomes the start of the
    /// second. Each block comes after those that dominate it.
    pub blocks: Vec<BlockId>,
    /// For a helper, the value of its caller that each parameter stands for.
    pub captures: Vec<ValueId>,
}

pub(crate) struct Block {
    pub name: &'static str,
    pub function: FunctionId,
    /// In a shader, the convergence token of the innermost loop around it.
    pub loop_token: Option<ValueId>,
    pub body: Vec<ValueId>,
    pub terminator: Option<ValueId>,
}

pub(crate) struct IrInstruction {
    pub operation: Operation,
    pub operands: Vec<ValueId>,
    /// Only flags that the operation can carry. Lowering relies on that for its soundness.
    pub flags: InstructionFlags,
    /// For a call, attributes of the arguments at these positions.
    pub attributes: Vec<(u32, IrAttribute)>,
    pub metadata: Vec<(&'static str, Metadata)>,
}

#[derive(Clone, Copy)]
pub(crate) struct AtomicSemantics {
    pub ordering: MemoryOrdering,
    pub scope: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) struct MemoryAccess {
    pub align: u32,
    pub atomic: Option<AtomicSemantics>,
}

pub(crate) enum Operation {
    /// An instruction that its name and operands describe in full, such as `add`, `zext`, `icmp.eq` or `select`.
    Plain(PlainOpcode),
    ExtractValue(u32),
    InsertValue(u32),
    /// An operand, if there is one, is the number of elements.
    Alloca(u32),
    Load(MemoryAccess),
    /// The operands are the pointer and the value, as for the atomics.
    Store(MemoryAccess),
    ReadModifyWrite(RmwOperation, MemoryAccess),
    /// With the ordering on failure.
    CompareExchange(MemoryAccess, MemoryOrdering),
    Fence(AtomicSemantics),
    VaArg,
    /// With the source element type.
    Gep(IrType),
    Phi(Vec<BlockId>),
    /// The operands are the callee, a convergence token if `token`, and the arguments. A call other than to
    /// an intrinsic takes its type and attributes from the function `like`.
    Call {
        like: Option<FunctionId>,
        token: bool,
    },
    /// To the one target, or by the operand to the first or the second.
    Branch(Vec<BlockId>),
    /// The selector and the default come first, then a constant and a target for each case.
    Switch(Vec<BlockId>),
    Return,
    Unreachable,
}
