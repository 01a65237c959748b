//! Itanium name mangling, as clang does it for OpenCL C.

use super::names::OpenClType;
use crate::types::{AddrSpace, Float, IrType, Sign};

/// The type of a parameter in C.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CType {
    /// Its code and its name.
    Builtin(&'static str, &'static str),
    Named(&'static str),
    Vector(u8, Box<CType>),
    Atomic(Box<CType>),
    /// A pointee, with its address space and whether it is volatile and const.
    Qualified(AddrSpace, bool, bool, Box<CType>),
    Pointer(Box<CType>),
    /// The one parameter of a function template.
    TemplateParameter,
}

impl CType {
    pub fn of(typed: &OpenClType) -> Self {
        if let Some(name) = typed.c_name {
            return Self::Named(name);
        }
        let signed = typed.sign == Sign::Signed;
        let (code, name) = match *typed.ty.element() {
            IrType::Int(1) => ("b", "bool"),
            IrType::Int(8) => [("h", "uchar"), ("c", "char")][usize::from(signed)],
            IrType::Int(16) => [("t", "ushort"), ("s", "short")][usize::from(signed)],
            IrType::Int(32) => [("j", "uint"), ("i", "int")][usize::from(signed)],
            IrType::Int(_) => [("m", "ulong"), ("l", "long")][usize::from(signed)],
            IrType::Float(Float::Half) => ("Dh", "half"),
            IrType::Float(Float::Bfloat) => ("DF16b", "__bf16"),
            IrType::Float(Float::Single) => ("f", "float"),
            IrType::Float(Float::Double) => ("d", "double"),
            _ => ("v", "void"),
        };
        let scalar = Self::Builtin(code, name);
        match typed.ty.lanes() {
            Some(lanes) => Self::Vector(lanes, Box::new(scalar)),
            None => scalar,
        }
    }

    /// The type of a vector's lanes, or the type itself.
    pub fn element(self) -> Self {
        if let Self::Vector(_, element) = self { *element } else { self }
    }

    /// The C name of a number's element.
    pub fn element_name(self) -> &'static str {
        if let Self::Builtin(_, name) = self.element() { name } else { "" }
    }

    fn mangle<'a>(&'a self, name: &mut String, seen: &mut Vec<&'a Self>) {
        if let Some(index) = seen.iter().position(|&other| other == self) {
            let digit = index.checked_sub(1).and_then(|digit| char::from_digit(digit as u32, 36));
            name.extend(['S'].into_iter().chain(digit.map(|digit| digit.to_ascii_uppercase())).chain(['_']));
            return;
        }
        let (prefix, inner) = match self {
            Self::Builtin(code, _) => return name.push_str(code),
            Self::Named(text) => (format!("{}{text}", text.len()), None),
            Self::TemplateParameter => ("T_".into(), None),
            Self::Vector(lanes, inner) => (format!("Dv{lanes}_"), Some(inner)),
            Self::Atomic(inner) => ("U7_Atomic".into(), Some(inner)),
            Self::Pointer(inner) => ("P".into(), Some(inner)),
            Self::Qualified(space, volatile, constant, inner) => {
                let space = if *space == AddrSpace::Private { String::new() } else { format!("U3AS{}", *space as u8) };
                (space + if *volatile { "V" } else { "" } + if *constant { "K" } else { "" }, Some(inner))
            }
        };
        name.push_str(&prefix);
        if let Some(inner) = inner {
            inner.mangle(name, seen);
        }
        seen.push(self);
    }
}

pub(crate) fn mangle(function: &str, parameters: &[CType]) -> String {
    let mut name = format!("_Z{}{function}", function.len());
    let mut seen = Vec::new();
    parameters.iter().for_each(|parameter| parameter.mangle(&mut name, &mut seen));
    if parameters.is_empty() {
        name.push('v');
    }
    name
}

/// The name of a template's instance for `argument`. The template's parameter stands wherever that type does.
pub(crate) fn mangle_template(
    function: &'static str,
    argument: &CType,
    result: &CType,
    parameters: &[CType],
) -> String {
    let (mut name, template) = (format!("_Z{}{function}I", function.len()), CType::Named(function));
    let mut seen = vec![&template];
    argument.mangle(&mut name, &mut seen);
    name.push('E');
    for ty in [result].into_iter().chain(parameters) {
        if ty == argument { &CType::TemplateParameter } else { ty }.mangle(&mut name, &mut seen);
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_are_mangled_as_clang_does() {
        let (float, id) = (CType::Builtin("f", "float"), CType::Builtin("j", "uint"));
        let vector = CType::Vector(4, float.clone().into());
        let shuffle = |ty: &CType| mangle_template("shuffle", ty, ty, &[ty.clone(), ty.clone(), id.clone()]);
        assert_eq!(shuffle(&float), "_Z7shuffleIfET_S0_S0_j");
        assert_eq!(shuffle(&vector), "_Z7shuffleIDv4_fET_S1_S1_j");
    }
}
