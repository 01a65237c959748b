//! The parameters of a signature: their types, and where their values come from.

use strum::{EnumIter, EnumString, IntoStaticStr};

use super::names::TypeNames;
use super::type_expr::TypeExpr;
use crate::table::{Parsed, TableWord, read_number};
use crate::types::AddrSpace;

pub(crate) struct RowParameter {
    pub ty: TypeExpr,
    pub source: ArgumentSource,
}

/// Where a parameter's value comes from.
pub(crate) enum ArgumentSource {
    /// An operand of the step, or else the `fixed` one, passed through the guards.
    Operand { fixed: Option<FixedOperand>, guards: Vec<OperandGuard> },
    /// One of these constants.
    Literal(Vec<RowLiteral>),
    /// One of these metadata strings.
    Metadata(Vec<&'static str>),
    /// The address of a new object, whose contents are a result too.
    Object(NewObject),
}

/// A value that stands where a step would otherwise choose an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum FixedOperand {
    Constant,
    Null,
    Undef,
    Poison,
    Unique,
}

/// A few instructions that bring an operand into the range where the operation is defined.
#[derive(Clone, Copy, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum OperandGuard {
    Nonzero,
    Divisor,
    Shift,
    HalfShift,
    Lane,
    Half,
    SignedHalf,
    High,
    Top,
    Positive,
    Fits,
    Holds,
    Convertible,
    Number,
    Overshifted,
    /// Written `below-8`.
    #[strum(disabled)]
    Below(u128),
    /// Written `1..100`.
    #[strum(disabled)]
    Within(f64, f64),
}

/// A constant argument: a number, or one that depends on the step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
pub(crate) enum RowLiteral {
    #[strum(to_string = "%n")]
    Lanes,
    #[strum(to_string = "%s")]
    SizeInBytes,
    #[strum(to_string = "%x")]
    GroupWidth,
    #[strum(to_string = "%y")]
    GroupHeight,
    #[strum(to_string = "%a")]
    AddressingModel,
    #[strum(disabled)]
    Number(i64),
}

/// What a row says of a new object, or of the C type of its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum ObjectQualifier {
    Const,
    Volatile,
    Atomic,
    Void,
    Pair,
    Elements,
    Flag,
    Shared,
}

pub(crate) struct NewObject {
    /// The address spaces that the pointer may have.
    pub spaces: Vec<AddrSpace>,
    /// Where the object itself must live, which `in-private` and its like say of a generic pointer.
    pub home: Option<AddrSpace>,
    qualifiers: Vec<ObjectQualifier>,
}

impl NewObject {
    pub fn is(&self, qualifier: ObjectQualifier) -> bool {
        self.qualifiers.contains(&qualifier)
    }

    fn parse(spaces: &str, words: &[&str]) -> Parsed<Self> {
        let read_space = |name| AddrSpace::read("address space", name);
        let spaces = spaces.split('|').map(read_space).collect::<Parsed<_>>()?;
        let mut object = Self { spaces, home: None, qualifiers: Vec::new() };
        for word in words {
            match word.strip_prefix("in-") {
                Some(home) => object.home = Some(read_space(home)?),
                None => object.qualifiers.push(ObjectQualifier::read("qualifier", word)?),
            }
        }
        Ok(object)
    }
}

impl OperandGuard {
    fn parse(word: &str) -> Parsed<Self> {
        if let Some(bound) = word.strip_prefix("below-") {
            Ok(Self::Below(read_number::<std::num::NonZeroU128>("a positive bound", bound)?.get()))
        } else if let Some((low, high)) = word.split_once("..") {
            Ok(Self::Within(read_number("a bound", low)?, read_number("a bound", high)?))
        } else {
            Self::read("guard", word)
        }
    }
}

impl RowLiteral {
    fn parse(text: &str) -> Parsed<Self> {
        text.parse().map(Self::Number).or_else(|_| Self::read("literal", text))
    }
}

impl ArgumentSource {
    fn operand(words: &[&str]) -> Parsed<Self> {
        let (mut fixed, mut guards) = (None, Vec::new());
        for word in words {
            match word.parse() {
                Ok(operand) => fixed = Some(operand),
                Err(_) => guards.push(OperandGuard::parse(word)?),
            }
        }
        Ok(Self::Operand { fixed, guards })
    }
}

impl RowParameter {
    pub(super) fn parse(text: &'static str, names: &TypeNames) -> Parsed<Self> {
        let mut parts = text.split(':');
        let head = parts.next().expect("split gives a part");
        let words: Vec<&str> = parts.collect();
        let (ty, source) = if let Some(strings) = head.strip_prefix('!') {
            ("void", ArgumentSource::Metadata(strings.split('|').collect()))
        } else if let Some((ty, literals)) = head.split_once('=') {
            (ty, ArgumentSource::Literal(literals.split('|').map(RowLiteral::parse).collect::<Parsed<_>>()?))
        } else if let Some((ty, spaces)) = head.split_once('@') {
            (ty, ArgumentSource::Object(NewObject::parse(spaces, &words)?))
        } else {
            (head, ArgumentSource::operand(&words)?)
        };
        if let (ArgumentSource::Metadata(_) | ArgumentSource::Literal(_), [word, ..]) = (&source, &words[..]) {
            return Err(format!("a constant parameter cannot carry {word:?}"));
        }
        Ok(Self { ty: TypeExpr::parse(ty, names)?, source })
    }
}
