//! A program as plain data: a small SSA form that maps one to one onto LLVM's.

use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BlockId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FunctionId(pub u32);

#[derive(Default)]
pub(crate) struct Module {
    pub values: Vec<Node>,
    pub blocks: Vec<Block>,
    pub functions: Vec<Function>,
    /// Operands of named metadata.
    pub metadata: Vec<(&'static str, Metadata)>,
    /// Globals to emit even if nothing refers to them.
    pub roots: Vec<Value>,
}

macro_rules! arena {
    ($id:ty, $field:ident, $item:ty) => {
        impl std::ops::Index<$id> for Module {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }

        impl std::ops::IndexMut<$id> for Module {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.0 as usize]
            }
        }
    };
}
arena!(Value, values, Node);
arena!(BlockId, blocks, Block);
arena!(FunctionId, functions, Function);

pub(crate) struct Node {
    pub ty: Type,
    pub definition: Definition,
    /// The function of a parameter or an instruction.
    pub owner: Option<FunctionId>,
    /// Whether it exists once for the whole kernel, like a buffer's address, and so is never exchanged for another.
    pub fixed: bool,
    /// Whether it points into a buffer that is compared, so that a store through it is an output.
    pub visible: bool,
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
    Composite(Vec<Value>),
    /// A constant pointer in another address space.
    ConstantCast(Value),
    /// A constant pointer to a member of a constant pointer's aggregate.
    ConstantMember(Value, u32),
    Metadata(Metadata),
    Global(Box<Global>),
    Function(FunctionId),
    /// The name, and the types that the intrinsic is overloaded on, if it is.
    Intrinsic(&'static str, Vec<Type>),
    /// The text and the constraints, for a call like those of the given function.
    Assembly(&'static str, &'static str, FunctionId),
    Parameter {
        name: String,
        attributes: Vec<Attribute>,
    },
    Instruction(Instruction),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Linkage {
    #[default]
    External,
    /// External, with hidden visibility.
    Hidden,
    Internal,
    Private,
    LinkOnceOdr,
    Weak,
    Appending,
}

#[derive(Default)]
pub(crate) struct Global {
    pub name: String,
    pub linkage: Linkage,
    pub constant: bool,
    pub externally_initialized: bool,
    pub initializer: Option<Value>,
    pub align: u32,
    pub section: Option<&'static str>,
    pub metadata: Vec<(&'static str, Metadata)>,
}

#[derive(Clone)]
pub(crate) enum Metadata {
    Text(String),
    Constant(Value),
    Node(Vec<Metadata>),
}

#[derive(Clone, PartialEq)]
pub(crate) enum Attribute {
    Flag(&'static str),
    Integer(&'static str, u64),
    Typed(&'static str, Type),
    Text(&'static str, String),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Convention {
    #[default]
    C = 0,
    Helper = 75,
    Kernel = 76,
}

#[derive(Default)]
pub(crate) struct Function {
    pub name: String,
    pub convention: Convention,
    pub linkage: Linkage,
    pub result: Type,
    pub parameters: Vec<Value>,
    pub variadic: bool,
    /// Whether it only describes a call, and is not in the module.
    pub is_only_a_type: bool,
    pub attributes: Vec<Attribute>,
    pub metadata: Vec<(&'static str, Metadata)>,
    /// Empty for a declaration. The first is the prologue, which has no terminator and becomes the start of the
    /// second. Each block comes after those that dominate it.
    pub blocks: Vec<BlockId>,
    /// For a helper, the value of its caller that each parameter stands for.
    pub captures: Vec<Value>,
}

pub(crate) struct Block {
    pub name: &'static str,
    pub function: FunctionId,
    pub body: Vec<Value>,
    pub terminator: Option<Value>,
}

pub(crate) struct Instruction {
    pub operation: Operation,
    pub operands: Vec<Value>,
    /// Keywords such as `nsw`, `inbounds`, `volatile` and `nnan`.
    pub flags: Vec<&'static str>,
    /// For a call, attributes of the arguments at these positions.
    pub attributes: Vec<(u32, Attribute)>,
    pub metadata: Vec<(&'static str, Metadata)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Atomic {
    pub ordering: &'static str,
    pub scope: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub align: u32,
    pub atomic: Option<Atomic>,
}

pub(crate) enum Operation {
    /// An instruction that its name and operands describe in full, such as `add`, `zext`, `icmp.eq` or `select`.
    Plain(&'static str),
    ExtractValue(u32),
    InsertValue(u32),
    /// An operand, if there is one, is the number of elements.
    Alloca(u32),
    Load(Access),
    /// The operands are the pointer and the value, as for the atomics.
    Store(Access),
    ReadModifyWrite(&'static str, Access),
    /// With the ordering on failure.
    CompareExchange(Access, &'static str),
    Fence(Atomic),
    /// With the source element type.
    Gep(Type),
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
