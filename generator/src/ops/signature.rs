//! An operation's signature: its result and parameters in terms of the step's types, `T` and `U`.

use super::names::NAMES;
use crate::types::{Sign, Space, Type};

/// A type, with what OpenCL C adds to it.
#[derive(Clone, Debug)]
pub(crate) struct Typed {
    pub ty: Type,
    pub sign: Sign,
    pub c_name: Option<&'static str>,
}

/// What the variables of a signature stand for in one step.
#[derive(Clone)]
pub(crate) struct Binding {
    pub types: [Typed; 2],
    pub pointer_bits: u8,
}

enum Base {
    Variable(usize),
    Size,
    Fixed(Typed),
}

/// A base type and its modifiers, as in `T.e`, `i1.n` or `T*global`.
pub(crate) struct TypeExpr {
    base: Base,
    modifiers: Vec<&'static str>,
    pointer: Option<Space>,
    /// Whether an intrinsic's name depends on this type.
    pub overloaded: bool,
}

impl TypeExpr {
    fn parse(text: &'static str) -> Self {
        let overloaded = text.starts_with('^');
        let (text, space) = text.trim_start_matches('^').split_once('*').unwrap_or((text.trim_start_matches('^'), ""));
        let mut parts = text.split('.');
        let base = match parts.next().expect("split gives a part") {
            "T" => Base::Variable(0),
            "U" => Base::Variable(1),
            "size" => Base::Size,
            name => Base::Fixed(NAMES.fixed(name)),
        };
        Self { base, modifiers: parts.collect(), pointer: Space::named(space), overloaded }
    }

    /// None if no such type exists, as for a bitcast between sizes that do not divide.
    pub fn resolve(&self, binding: &Binding) -> Option<Typed> {
        let main = &binding.types[0].ty;
        let Typed { mut ty, mut sign, c_name } = match &self.base {
            Base::Variable(index) => binding.types[*index].clone(),
            Base::Size => Typed { ty: Type::Int(binding.pointer_bits), sign: Sign::Unsigned, c_name: None },
            Base::Fixed(typed) => typed.clone(),
        };
        for &modifier in &self.modifiers {
            let integer = |bits| Type::Int(bits).with_lanes(ty.lanes());
            (ty, sign) = match modifier {
                "e" => (ty.element().clone(), sign),
                "n" => (ty.with_lanes(main.lanes()), sign),
                "i" => (integer(ty.bits()), Sign::Signed),
                "u" => (integer(ty.bits()), Sign::Unsigned),
                "w" => (integer(ty.bits() * 2), sign),
                "r" => (integer(if ty.lanes().is_some() { ty.bits() } else { 32 }), Sign::Signed),
                "b" => {
                    let total = u32::from(main.bits()) * u32::from(main.lanes().unwrap_or(1));
                    let lanes =
                        [1, 2, 3, 4, 8, 16].into_iter().find(|&n| u32::from(n) * u32::from(ty.bits()) == total)?;
                    (Some(ty.with_lanes((lanes > 1).then_some(lanes))).filter(|ty| ty != main)?, sign)
                }
                lanes => (ty.with_lanes(Some(lanes.parse().expect("a modifier or a number of lanes"))), sign),
            };
        }
        let ty = match self.pointer {
            Some(space) => ty.pointer(space),
            None => ty,
        };
        Some(Typed { ty, sign, c_name })
    }
}

/// Where a parameter's value comes from.
pub(crate) enum Source {
    /// Any operand, passed through the guards.
    Operand,
    /// One of these constants.
    Literal(Vec<&'static str>),
    /// One of these metadata strings.
    Metadata(Vec<&'static str>),
    /// The address of a new object in one of these spaces, whose contents are a result too.
    Object(Vec<Space>),
}

pub(crate) struct Parameter {
    pub ty: TypeExpr,
    pub source: Source,
    /// The guards of an operand, or the qualifiers of an object.
    pub words: Vec<&'static str>,
}

impl Parameter {
    fn parse(text: &'static str) -> Self {
        let mut parts = text.split(':');
        let head = parts.next().expect("split gives a part");
        let (ty, source) = if let Some(strings) = head.strip_prefix('!') {
            ("void", Source::Metadata(strings.split('|').collect()))
        } else if let Some((ty, literals)) = head.split_once('=') {
            (ty, Source::Literal(literals.split('|').collect()))
        } else if let Some((ty, spaces)) = head.split_once('@') {
            (ty, Source::Object(spaces.split('|').map(|name| Space::named(name).expect("a space")).collect()))
        } else {
            (head, Source::Operand)
        };
        Self { ty: TypeExpr::parse(ty), source, words: parts.collect() }
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }
}

pub(crate) struct Signature {
    /// One type, or the fields of a struct.
    pub results: Vec<TypeExpr>,
    pub parameters: Vec<Parameter>,
}

impl Signature {
    pub fn parse(text: &'static str) -> Self {
        let (results, parameters) = text.trim_end_matches(')').split_once('(').expect("parentheses in a signature");
        Self {
            results: results.trim_matches(['{', '}']).split(';').map(TypeExpr::parse).collect(),
            parameters: parameters.split_terminator(',').map(Parameter::parse).collect(),
        }
    }

    pub fn result(&self, binding: &Binding) -> Option<Type> {
        let mut types = self.results.iter().map(|result| Some(result.resolve(binding)?.ty));
        if self.results.len() == 1 { types.next()? } else { Some(Type::structure(types.collect::<Option<Vec<_>>>()?)) }
    }
}
