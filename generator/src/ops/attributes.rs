//! The attributes of rows and sections, and which rows may have which. `docs/operations.md` gives their meanings.

use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use super::action::{BuildRule, RowAction, RowInstruction};
use crate::feature::SpirvExtension;
use crate::keywords::{InstructionFlags, Linkage, PlainOpcode, Visibility};
use crate::table::{Parsed, TableWord};
use crate::target::TargetTrait;
use crate::types::AddrSpace;

/// An attribute that is one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum RowAttribute {
    Both,
    Vulkan,
    Kernel,
    NoShaderDouble,
    Llvm22,
    Uniform,
    Solo,
    Wider,
    Narrower,
    Follower,
    Always,
    Inexact,
    Lanewise,
    NoPrivate,
    Effects,
    Strict,
    Shared,
    Nsw,
    Nuw,
    Exact,
    Disjoint,
    Nneg,
    Samesign,
    Volatile,
    Weak,
    Fast,
    MaxError,
    Atomic,
    Unaligned,
    Nontemporal,
    Scoped,
    Sret,
    Structure,
    Hinted,
    Irreducible,
    Fallthrough,
    Arm,
    Trap,
    Noinline,
    Alwaysinline,
    Optnone,
    Byval,
    Attributes,
    Indirect,
    Variable,
    Inline,
    Load,
    Store,
    Nested,
    Member,
    Saved,
    Events,
    Local,
    Implicit,
    Array,
    Counter,
    Cbuffer,
    NonUniform,
    Restrict,
    Newer,
    Matrices,
    Relaxed,
    Unbounded,
    Explicit,
    Comdat,
    Alias,
    Unused,
    Declared,
    Registered,
    Several,
    Cast,
    Reduce,
    Initialised,
    Unnamed,
    Twice,
    Template,
    Resumable,
    Listed,
    Switched,
}

/// The key of an attribute that is written `key=value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum AttributeKey {
    Ext,
    Since,
    Then,
    Excludes,
    Space,
    Linkage,
    Builtin,
    Node,
    List,
    Needs,
    Visibility,
}

/// The values of `node=`: names of metadata on a kernel or a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum MetadataName {
    ReqdWorkGroupSize,
    WorkGroupSizeHint,
    VecTypeHint,
    IntelReqdSubGroupSize,
    MaxWorkGroupSize,
    #[strum(to_string = "opencl.ocl.version")]
    OpenClVersion,
    #[strum(to_string = "opencl.cxx.version")]
    CxxVersion,
    #[strum(to_string = "opencl.used.extensions")]
    UsedExtensions,
    #[strum(to_string = "opencl.enable.FP_CONTRACT")]
    FpContract,
    #[strum(to_string = "spirv.Source")]
    SpirvSource,
    #[strum(to_string = "spirv.MemoryModel")]
    MemoryModel,
}

/// The values of `list=`: the arrays that LLVM gives a special name to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
pub(crate) enum ModuleList {
    #[strum(to_string = "llvm.used")]
    Used,
    #[strum(to_string = "llvm.compiler.used")]
    CompilerUsed,
    #[strum(to_string = "llvm.global.annotations")]
    Annotations,
    #[strum(to_string = "llvm.global_ctors")]
    Constructors,
    #[strum(to_string = "llvm.global_dtors")]
    Destructors,
}

impl RowAttribute {
    /// The flag that this attribute sets on the row's instruction, if any.
    fn flag(self) -> InstructionFlags {
        match self {
            Self::Nsw => InstructionFlags::NSW,
            Self::Nuw => InstructionFlags::NUW,
            Self::Exact => InstructionFlags::EXACT,
            Self::Disjoint => InstructionFlags::DISJOINT,
            Self::Nneg => InstructionFlags::NNEG,
            Self::Samesign => InstructionFlags::SAMESIGN,
            Self::Volatile => InstructionFlags::VOLATILE,
            Self::Weak => InstructionFlags::WEAK,
            _ => InstructionFlags::empty(),
        }
    }

    /// Whether a row that does `action` may have this attribute.
    ///
    /// LLVM's setters of flags cast their argument without a check, so this is what makes calling them sound.
    fn fits(self, action: RowAction, gives_float: bool) -> bool {
        use PlainOpcode::*;
        use RowInstruction::{AtomicRmw, CmpXchg, Plain};
        let opcode = if let RowAction::Instruction(Plain(opcode)) = action { Some(opcode) } else { None };
        let is_opcode = |opcodes: &[PlainOpcode]| opcode.is_some_and(|opcode| opcodes.contains(&opcode));
        let is_rule = |rules: &[BuildRule]| matches!(action, RowAction::Rule(rule) if rules.contains(&rule));
        let is_access = matches!(action, RowAction::Instruction(RowInstruction::Load | RowInstruction::Store));
        let is_builtin = matches!(action, RowAction::Builtin { .. });
        let is_call = is_builtin || matches!(action, RowAction::Intrinsic(_));
        let is_float_operation = gives_float && (is_call || is_opcode(&[FAdd, FSub, FMul, FDiv, FRem, FNeg, Select]));
        match self {
            Self::Both
            | Self::Vulkan
            | Self::Kernel
            | Self::NoShaderDouble
            | Self::Llvm22
            | Self::Newer
            | Self::Matrices
            | Self::Uniform
            | Self::Solo
            | Self::Wider
            | Self::Narrower
            | Self::Follower
            | Self::Always
            | Self::Inexact
            | Self::Lanewise
            | Self::NoPrivate
            | Self::Effects
            | Self::Strict
            | Self::Shared => true,
            Self::Nsw | Self::Nuw => is_opcode(&[Add, Sub, Mul, Shl, Trunc]),
            Self::Exact => is_opcode(&[UDiv, SDiv, LShr, AShr]),
            Self::Disjoint => is_opcode(&[Or]),
            Self::Nneg => is_opcode(&[ZExt, UIToFP]),
            Self::Samesign => matches!(opcode, Some(ICmp(_))),
            Self::Volatile => is_access || matches!(action, RowAction::Instruction(CmpXchg | AtomicRmw(_))),
            Self::Weak => action == RowAction::Instruction(CmpXchg),
            Self::Fast => is_float_operation || matches!(opcode, Some(FCmp(_))),
            Self::MaxError => is_float_operation,
            Self::Atomic | Self::Unaligned | Self::Nontemporal => is_access,
            Self::Scoped => {
                is_access
                    || matches!(action, RowAction::Instruction(CmpXchg | AtomicRmw(_)))
                    || is_rule(&[BuildRule::Function, BuildRule::Memcpy])
            }
            Self::Sret => is_builtin || is_rule(&[BuildRule::Function]),
            Self::Structure => is_rule(&[BuildRule::Else, BuildRule::Case, BuildRule::End]),
            Self::Hinted => {
                is_rule(&[BuildRule::If, BuildRule::Loop, BuildRule::While])
                    || is_rule(&[BuildRule::Annotation, BuildRule::DecorateParameters])
            }
            Self::Template => matches!(action, RowAction::Builtin { mangled: true, .. }),
            Self::Resumable => is_rule(&[BuildRule::Trap]),
            Self::Listed => is_rule(&[BuildRule::ArgumentMetadata]),
            Self::Irreducible => is_rule(&[BuildRule::Loop]),
            Self::Fallthrough => is_rule(&[BuildRule::Case]),
            Self::Arm | Self::Switched => is_rule(&[BuildRule::Break, BuildRule::Continue, BuildRule::Return]),
            Self::Trap => is_rule(&[BuildRule::Unreachable]),
            Self::Noinline | Self::Alwaysinline | Self::Optnone | Self::Byval | Self::Indirect | Self::Unnamed => {
                is_rule(&[BuildRule::Function])
            }
            Self::Attributes => is_rule(&[BuildRule::Function, BuildRule::DecorateParameters]),
            Self::Restrict => is_rule(&[BuildRule::DecorateParameters]),
            Self::Variable => {
                is_rule(&[BuildRule::Memcpy, BuildRule::Memmove, BuildRule::Memset, BuildRule::ModuleList])
            }
            Self::Inline => is_rule(&[BuildRule::Memcpy, BuildRule::Memset]),
            Self::Load | Self::Store => {
                is_rule(&[BuildRule::FirstMember, BuildRule::Matrix, BuildRule::ByteBuffer, BuildRule::TypedBuffer])
            }
            Self::Relaxed => matches!(action, RowAction::Instruction(CmpXchg | AtomicRmw(_))),
            Self::Comdat | Self::Alias | Self::Unused => is_rule(&[BuildRule::Function, BuildRule::Symbol]),
            Self::Declared => is_rule(&[BuildRule::Symbol, BuildRule::CallTable, BuildRule::CallVirtual]),
            Self::Registered => is_rule(&[BuildRule::Symbol]),
            Self::Reduce => is_rule(&[BuildRule::ArrayLoop]),
            Self::Twice => is_opcode(&[Freeze]),
            Self::Cast => is_rule(&[BuildRule::PointerVector]),
            Self::Several => is_access || is_rule(&[BuildRule::Printf, BuildRule::Binding, BuildRule::Annotation]),
            Self::Nested | Self::Initialised => is_rule(&[BuildRule::ZeroLength]),
            Self::Member => is_rule(&[BuildRule::ZeroLength, BuildRule::Annotation]),
            Self::Saved => is_rule(&[BuildRule::VariableArray]),
            Self::Events | Self::Local => is_rule(&[BuildRule::Enqueue]),
            Self::Implicit | Self::Counter | Self::Explicit | Self::Cbuffer => is_rule(&[BuildRule::Binding]),
            Self::Unbounded | Self::NonUniform => is_rule(&[BuildRule::Binding, BuildRule::TypedBuffer]),
            Self::Array => {
                is_rule(&[BuildRule::Binding, BuildRule::TypedBuffer, BuildRule::HandleSelect, BuildRule::HandlePhi])
                    || is_rule(&[BuildRule::Cbuffer])
            }
        }
    }
}

/// All that the attributes of a row and of its section say.
#[derive(Clone, Default)]
pub(crate) struct RowProperties {
    /// A bit for each [`RowAttribute`].
    attributes: u128,
    pub flags: InstructionFlags,
    pub extensions: Vec<SpirvExtension>,
    /// The least minor version of SPIR-V that has the operation.
    pub since: u8,
    /// The name of the row that completes this one.
    pub then: Option<&'static str>,
    /// The names of the rows that may not describe the same kernel as this one.
    pub excludes: Vec<&'static str>,
    pub space: Option<AddrSpace>,
    pub needs: Vec<TargetTrait>,
    pub linkage: Option<Linkage>,
    pub visibility: Option<Visibility>,
    pub builtin: Option<spirv::BuiltIn>,
    pub node: Option<MetadataName>,
    pub list: Option<ModuleList>,
}

impl RowProperties {
    pub fn has(&self, attribute: RowAttribute) -> bool {
        self.attributes & 1 << attribute as u32 != 0
    }

    /// Visits only the bits that are set, since every process checks every row as it starts.
    fn attributes(&self) -> impl Iterator<Item = RowAttribute> {
        let mut rest = self.attributes;
        std::iter::from_fn(move || {
            let attribute = RowAttribute::iter().nth(rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some(attribute)
        })
    }

    /// Reads one more attribute.
    pub(super) fn add(&mut self, word: &'static str) -> Parsed<()> {
        let Some((key, value)) = word.split_once('=') else {
            let attribute = RowAttribute::read("attribute", word)?;
            self.attributes |= 1 << attribute as u32;
            self.flags |= attribute.flag();
            return Ok(());
        };
        match AttributeKey::read("key", key)? {
            AttributeKey::Ext => self.extensions.push(SpirvExtension::read("extension", value)?),
            AttributeKey::Since => self.since = self.since.max(minor_version(value)?),
            AttributeKey::Then => self.then = Some(value),
            AttributeKey::Excludes => self.excludes.push(value),
            AttributeKey::Space => self.space = Some(AddrSpace::read("address space", value)?),
            AttributeKey::Linkage => self.linkage = Some(Linkage::read("linkage", value)?),
            AttributeKey::Visibility => self.visibility = Some(Visibility::read("visibility", value)?),
            AttributeKey::Needs => self.needs.push(TargetTrait::read("trait of a target", value)?),
            AttributeKey::Builtin => {
                self.builtin = Some(value.parse().map_err(|()| format!("unknown builtin variable {value:?}"))?)
            }
            AttributeKey::Node => self.node = Some(MetadataName::read("metadata", value)?),
            AttributeKey::List => self.list = Some(ModuleList::read("list", value)?),
        }
        Ok(())
    }

    /// Checks that a row that does `action` can use each attribute, and has each that it needs.
    pub(super) fn check(&self, action: RowAction, gives_float: bool) -> Parsed<()> {
        if let Some(misfit) = self.attributes().find(|attribute| !attribute.fits(action, gives_float)) {
            return Err(format!("this operation cannot carry {:?}", <&str>::from(misfit)));
        }
        let rule = if let RowAction::Rule(rule) = action { Some(rule) } else { None };
        let check_required = |key: AttributeKey, is_given: bool, is_needed: bool| match (is_given, is_needed) {
            (true, false) => Err(format!("this operation cannot carry \"{}=\"", <&str>::from(key))),
            (false, true) => Err(format!("this operation needs \"{}=\"", <&str>::from(key))),
            _ => Ok(()),
        };
        let check_optional = |key, is_given, is_allowed| check_required(key, is_given, is_given && is_allowed);
        check_required(AttributeKey::Space, self.space.is_some(), rule.is_some_and(BuildRule::takes_space))?;
        if !matches!(rule, Some(BuildRule::StageInput | BuildRule::StageOutput)) {
            check_required(AttributeKey::Builtin, self.builtin.is_some(), rule == Some(BuildRule::Builtin))?;
        }
        let is_named_node = matches!(rule, Some(BuildRule::KernelMetadata | BuildRule::ModuleMetadata));
        check_required(AttributeKey::Node, self.node.is_some(), is_named_node)?;
        check_required(AttributeKey::List, self.list.is_some(), rule == Some(BuildRule::ModuleList))?;
        let is_definition = matches!(rule, Some(BuildRule::Function | BuildRule::Symbol));
        check_optional(AttributeKey::Linkage, self.linkage.is_some(), is_definition)?;
        let is_symbol = is_definition || rule == Some(BuildRule::ExternalCall);
        check_optional(AttributeKey::Visibility, self.visibility.is_some(), is_symbol)?;
        check_optional(AttributeKey::Excludes, !self.excludes.is_empty(), rule == Some(BuildRule::ExecutionMode))?;
        check_optional(AttributeKey::Then, self.then.is_some(), rule.is_none())
    }
}

fn minor_version(text: &str) -> Parsed<u8> {
    let minor = text.strip_prefix("1.").and_then(|minor| minor.parse().ok());
    minor.filter(|&minor| minor <= spirv::MINOR_VERSION).ok_or_else(|| format!("unknown version of SPIR-V {text:?}"))
}
