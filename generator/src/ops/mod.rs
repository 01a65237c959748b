//! The operation tables. An operation is a row of text in `tables/`; `docs/operations.md` gives the notation.

mod action;
mod attributes;
mod load;
mod mangle;
mod names;
mod parameter;
mod signature;
#[cfg(test)]
mod tests;
mod type_expr;

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::sync::LazyLock;

use kernelsmith_model::LeafType;
use strum::{EnumIter, IntoStaticStr};

pub(crate) use self::action::{BuildRule, RewriteRule, RowAction, RowInstruction};
use self::attributes::RowProperties;
pub(crate) use self::attributes::{ModuleList, RowAttribute};
use self::load::Catalogue;
pub(crate) use self::mangle::{CType, mangle, mangle_template};
pub(crate) use self::names::OpenClType;
pub(crate) use self::parameter::{
    ArgumentSource, FixedOperand, NewObject, ObjectQualifier, OperandGuard, RowLiteral, RowParameter,
};
use self::signature::RowSignature;
pub(crate) use self::type_expr::TypeArguments;
use crate::feature::Feature;
use crate::keywords::{Linkage, Symbol};
use crate::table::{self, TableLine};
use crate::target::{TargetFamily, TargetTrait};
use crate::types::{AddrSpace, I32, IrType, Sign, TypeSet};
use crate::{UnknownName, serde_by_name};

static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| Catalogue::load(table::TYPES, &table::OPERATIONS).unwrap_or_else(|error| panic!("{error}")));

/// A run of rows that make up one feature.
pub(crate) struct TableSection {
    /// Its position among the sections of all tables.
    position: usize,
    /// Whether seeds draw from it even if they did not turn it on.
    pub is_always_on: bool,
    ops: Range<u16>,
}

impl TableSection {
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        CATALOGUE.tables.iter().flatten()
    }

    /// The section at a position that a feature gave.
    pub fn at(position: usize) -> &'static Self {
        Self::all().nth(position).expect("each feature of a section has one")
    }

    pub fn feature(&self) -> Feature {
        Feature::of_section(self.position)
    }

    pub fn ops(&self) -> impl ExactSizeIterator<Item = OpId> + use<> {
        self.ops.clone().map(OpId)
    }
}

/// One row, with its braces expanded and its words checked.
pub(crate) struct OpRow {
    pub name: &'static str,
    /// The name up to its first slash. The rest is a label, which only tells rows of one stem apart.
    pub stem: &'static str,
    pub action: RowAction,
    pub properties: RowProperties,
    /// The memory that it works on: its `space=`, or else that of its first parameter such as `T*global`.
    pub space: Option<AddrSpace>,
    pub types: [TypeSet; 2],
    pub signature: RowSignature,
    /// The position of its section among those of all tables.
    section: usize,
    /// The positions of the table, of the section in it and of the row in that.
    pub code: [u8; 3],
}

impl OpRow {
    pub fn has(&self, attribute: RowAttribute) -> bool {
        self.properties.has(attribute)
    }

    /// The rule that builds it, unless its signature does.
    pub fn rule(&self) -> Option<BuildRule> {
        if let RowAction::Rule(rule) = self.action { Some(rule) } else { None }
    }

    pub fn is(&self, rule: BuildRule) -> bool {
        self.action == RowAction::Rule(rule)
    }

    pub fn is_rewrite(&self) -> bool {
        matches!(self.action, RowAction::Rewrite(_))
    }

    fn only_computes(&self) -> bool {
        use RowAttribute::*;
        let is_operation = match self.action {
            RowAction::Instruction(instruction) => matches!(instruction, RowInstruction::Plain(_)),
            action => matches!(action, RowAction::Intrinsic(_) | RowAction::Builtin { .. }),
        };
        let sources = || self.signature.parameters.iter().map(|parameter| &parameter.source);
        let typed = |set: TypeSet| OpenClType { ty: set.repair(&I32), sign: Sign::Signed, c_name: None };
        let type_arguments = TypeArguments { types: self.types.map(typed), pointer_bits: 32 };
        let mut types = self.signature.results.iter().chain(self.signature.parameters.iter().map(|it| &it.ty));
        let is_number = |ty: &IrType| {
            ty.contains(&|part| part.bits() > 0)
                && !ty.contains(&|part| matches!(part, IrType::Pointer(..) | IrType::Opaque(_)))
        };
        is_operation
            && ![Uniform, Solo, Effects, Strict, Shared, Sret, Follower].into_iter().any(|word| self.has(word))
            && self.properties.then.is_none()
            && self.properties.needs.is_empty()
            && sources().any(|source| matches!(source, ArgumentSource::Operand { fixed: None, .. }))
            && sources().all(|source| matches!(source, ArgumentSource::Operand { .. } | ArgumentSource::Literal(_)))
            && types.all(|ty| ty.resolve(&type_arguments).is_none_or(|typed| is_number(&typed.ty)))
    }

    /// Whether either row says that it `excludes=` the other.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.properties.excludes.contains(&other.name) || other.properties.excludes.contains(&self.name)
    }

    pub fn section(&self) -> &'static TableSection {
        &CATALOGUE.tables[usize::from(self.code[0])][usize::from(self.code[1])]
    }

    pub fn runs_on(&self, target: &TargetFamily) -> bool {
        let fits_kind = match target.is_shader() {
            true => (self.has(RowAttribute::Both) || self.has(RowAttribute::Vulkan)) && !self.has(RowAttribute::Kernel),
            false => {
                !self.has(RowAttribute::Vulkan) && (target.has(TargetTrait::OpenCl) || !self.action.is_of_opencl())
            }
        };
        let for_memory = (self.space == Some(AddrSpace::Local)).then_some(TargetTrait::Groups);
        fits_kind && self.properties.needs.iter().copied().chain(for_memory).all(|needed| target.has(needed))
    }

    /// Whether its vectors may be matrices in a shader.
    pub fn takes_matrices(&self) -> bool {
        self.has(RowAttribute::Lanewise) || self.has(RowAttribute::Matrices)
    }

    /// The sets of `T` and `U` on a target, unless that has none of the types.
    pub fn types_on(&self, target: &TargetFamily) -> Option<[TypeSet; 2]> {
        let on_target =
            |set: TypeSet| if target.is_shader() { set.for_shaders(self.takes_matrices()) } else { Some(set) };
        Some([on_target(self.types[0])?, on_target(self.types[1])?])
    }

    pub fn is_of_resource_array(&self) -> bool {
        [RowAttribute::Array, RowAttribute::Unbounded, RowAttribute::NonUniform].into_iter().any(|word| self.has(word))
    }

    /// What the row says of its function or variable. One with a visibility is external unless it says otherwise.
    pub fn symbol(&self, default: Linkage) -> Symbol {
        let RowProperties { linkage, visibility, .. } = self.properties;
        let linkage = linkage.unwrap_or(if visibility.is_some() { Linkage::External } else { default });
        Symbol { linkage, visibility: visibility.unwrap_or_default(), comdat: self.has(RowAttribute::Comdat) }
    }
}

/// A place where one row names another.
struct RowReference {
    line: TableLine,
    row: &'static str,
    target: &'static str,
}

/// The rows that the code asks for by name. The tables do not load without them.
#[derive(Clone, Copy, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum KnownRow {
    If,
    Else,
    Case,
    End,
    Loop,
    Select,
    #[strum(to_string = "case/fallthrough")]
    FallthroughCase,
    #[strum(to_string = "icmp.slt")]
    SignedLess,
    #[strum(to_string = "icmp.ugt")]
    UnsignedGreater,
    #[strum(to_string = "icmp.sge")]
    SignedGreaterOrEqual,
    #[strum(to_string = "icmp.ne")]
    NotEqual,
    #[strum(to_string = "icmp.eq")]
    Equal,
    #[strum(to_string = "cl.get_default_queue")]
    DefaultQueue,
    #[strum(to_string = "cl.create_user_event")]
    UserEvent,
    #[strum(to_string = "cl.barrier")]
    KernelBarrier,
    #[strum(to_string = "llvm.spv.group.memory.barrier.with.group.sync")]
    ShaderBarrier,
}

impl KnownRow {
    pub fn id(self) -> OpId {
        OpId::named(self.into())
    }
}

/// An operation: one row of the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpId(u16);

impl OpId {
    /// Every operation.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..CATALOGUE.ops.len() as u16).map(Self)
    }

    /// Its name: the instruction or function, then after slashes a label that sets it apart from rows like it.
    pub fn name(self) -> &'static str {
        self.op().name
    }

    /// The feature that it belongs to.
    pub fn feature(self) -> Feature {
        Feature::of_section(self.op().section)
    }

    /// Whether it is never a step of its own, and only completes another, as a wait does a copy.
    pub fn is_follower(self) -> bool {
        self.op().has(RowAttribute::Follower)
    }

    /// Whether it only continues or ends a region that another step opened, as `else` and `end` do.
    pub fn is_structure(self) -> bool {
        self.op().has(RowAttribute::Structure)
    }

    /// If it is only for the builds that are known to take it, the name by which a dialect says so: that of its
    /// extension, or else its own without labels.
    pub fn name_as_gain(self) -> Option<&'static str> {
        let op = self.op();
        op.has(RowAttribute::Newer).then(|| op.properties.extensions.first().map_or(op.stem, Into::into))
    }

    /// The rows that call the intrinsic or the builtin of this name, which has no mangling and no types.
    pub fn calling(name: &str) -> &'static [Self] {
        static BY_CALLEE: LazyLock<HashMap<&str, Vec<OpId>>> = LazyLock::new(|| {
            let mut rows: HashMap<_, Vec<_>> = HashMap::new();
            for op in OpId::all() {
                if let RowAction::Intrinsic(name) | RowAction::Builtin { name, .. } = op.op().action {
                    rows.entry(name).or_default().push(op);
                }
            }
            rows
        });
        BY_CALLEE.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether some of `rows` have `count` parameters, and each of those takes any value at `index`: any pointer if
    /// `is_pointer`. Older front ends pass a pointer where the rows have a handle, and that can't vary.
    pub fn take_variable(rows: &[Self], count: usize, index: usize, is_pointer: bool) -> bool {
        let signatures = rows.iter().map(|row| &row.op().signature.parameters).filter(|it| it.len() == count);
        let mut parameters = signatures.map(|parameters| &parameters[index]).peekable();
        let takes_any = |RowParameter { ty, source }: &RowParameter| match source {
            ArgumentSource::Object(_) => is_pointer,
            ArgumentSource::Operand { fixed: None, .. } => ty.pointer.is_some() == is_pointer,
            _ => false,
        };
        parameters.peek().is_some() && parameters.all(takes_any)
    }

    /// Whether its result may have this type. That is only ruled out for a row that has no type variable.
    pub fn may_give(self, result: LeafType, pointer_bits: u8) -> bool {
        let OpRow { types, signature, .. } = self.op();
        let unused = [(); 2].map(|()| OpenClType { ty: IrType::Void, sign: Sign::Signed, c_name: None });
        !types.iter().all(|set| set.is_absent())
            || signature.result(&TypeArguments { types: unused, pointer_bits }) == IrType::of_leaf(result)
    }

    /// Whether it computes numbers from numbers, and does nothing that depends on its place or on the launch.
    pub fn only_computes(self) -> bool {
        self.op().only_computes()
    }

    /// The extensions that it needs, as the tables spell them.
    pub fn extensions(self) -> impl Iterator<Item = &'static str> {
        self.op().properties.extensions.iter().map(Into::into)
    }

    pub(crate) fn op(self) -> &'static OpRow {
        &CATALOGUE.ops[usize::from(self.0)]
    }

    /// The row of a name that was checked when the tables loaded.
    pub(crate) fn named(name: &str) -> Self {
        CATALOGUE.by_name[name]
    }

    /// Any three bytes name an operation.
    pub(crate) fn decode(code: [u8; 3]) -> Self {
        let table = &CATALOGUE.tables[usize::from(code[0]) % CATALOGUE.tables.len()];
        let ops = &table[usize::from(code[1]) % table.len()].ops;
        Self(ops.start + u16::from(code[2]) % (ops.end - ops.start))
    }
}

impl fmt::Display for OpId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for OpId {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        CATALOGUE.by_name.get(name).copied().ok_or_else(|| UnknownName {
            kind: "operation",
            name: name.into(),
            expected: "a row of the generator's tables",
        })
    }
}

serde_by_name!(OpId);
