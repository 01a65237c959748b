//! The names that signatures share, read from `tables/types.txt`.

use std::collections::HashMap;
use std::sync::Arc;

use strum::{EnumIter, EnumString, IntoStaticStr};

use super::RowReference;
use crate::table::{Parsed, TableError, TableLine, TableText, TableWord, read_number};
use crate::types::{Float, I32, IrType, Opaque, OpaqueName, OpaqueOrigin, Sign, TypeSet};

/// A type, with what OpenCL C adds to it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OpenClType {
    pub ty: IrType,
    pub sign: Sign,
    pub c_name: Option<&'static str>,
}

/// The first word of a line of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum TypeDeclaration {
    Set,
    Alias,
    Enum,
    Opaque,
}

#[derive(Default)]
pub(super) struct TypeNames {
    pub sets: HashMap<&'static str, TypeSet>,
    named: HashMap<&'static str, OpenClType>,
    /// The rows that make values of opaque types, which the operation tables must have.
    pub references: Vec<RowReference>,
}

impl TypeNames {
    pub fn load(table: TableText) -> Result<Self, TableError> {
        let mut names = Self::default();
        for line in table.lines() {
            let [keyword, name, ref rest @ ..] = line.text.split_whitespace().collect::<Vec<_>>()[..] else {
                return Err(line.error(line.text, "expected a keyword and a name"));
            };
            names.declare(line, keyword, name, rest).map_err(|problem| line.error(name, problem))?;
        }
        Ok(names)
    }

    fn declare(&mut self, line: TableLine, keyword: &str, name: &'static str, columns: &[&'static str]) -> Parsed<()> {
        let named = |ty, c_name| OpenClType { ty, sign: Sign::Signed, c_name: Some(c_name) };
        let is_new = match (TypeDeclaration::read("keyword", keyword)?, columns) {
            (TypeDeclaration::Set, &[set]) => self.sets.insert(name, TypeSet::parse(set, &self.sets)?).is_none(),
            (TypeDeclaration::Alias, &[ty]) => self.named.insert(name, self.fixed(ty)?).is_none(),
            (TypeDeclaration::Enum, &[c_name]) => self.named.insert(name, named(I32, c_name)).is_none(),
            (TypeDeclaration::Opaque, &[c_name, ty, origin]) => {
                let origin = origin.parse().unwrap_or(OpaqueOrigin::Row(origin));
                if let OpaqueOrigin::Row(target) = origin {
                    self.references.push(RowReference { line, row: name, target });
                }
                self.named.insert(name, named(self.opaque(ty, origin)?, c_name)).is_none()
            }
            _ => return Err(format!("wrong number of columns for {keyword:?}")),
        };
        if is_new { Ok(()) } else { Err("another row has this name".into()) }
    }

    fn opaque(&self, text: &str, origin: OpaqueOrigin) -> Parsed<IrType> {
        let parts = text.strip_suffix(')').and_then(|text| text.split_once('('));
        let (name, parameters) =
            parts.ok_or_else(|| format!("expected a type such as spirv.Pipe(0), found {text:?}"))?;
        let name = OpaqueName::read("target extension type", name)?;
        let mut opaque = Opaque { name, types: Vec::new(), integers: Vec::new(), origin };
        for parameter in parameters.split_terminator(',') {
            match (parameter.parse(), parameter.split_once('.')) {
                (Ok(integer), _) => opaque.integers.push(integer),
                (_, Some((element, lanes))) => {
                    opaque.types.push(self.fixed(element)?.ty.with_lanes(Some(read_number("lanes", lanes)?)))
                }
                _ => opaque.types.push(self.fixed(parameter)?.ty),
            }
        }
        Ok(IrType::Opaque(Arc::new(opaque)))
    }

    /// A type that is the same in every step.
    pub fn fixed(&self, name: &str) -> Parsed<OpenClType> {
        let bits = name.strip_prefix(['i', 'u']).and_then(|bits| bits.parse().ok());
        let ty = match (name, bits) {
            ("void", _) => IrType::Void,
            ("f16", _) => IrType::Float(Float::Half),
            ("bf16", _) => IrType::Float(Float::Bfloat),
            ("f32", _) => IrType::Float(Float::Single),
            ("f64", _) => IrType::Float(Float::Double),
            (_, Some(bits @ 1..=128)) => IrType::Int(bits),
            _ => return self.named.get(name).cloned().ok_or_else(|| format!("unknown type {name:?}")),
        };
        Ok(OpenClType { ty, sign: if name.starts_with('u') { Sign::Unsigned } else { Sign::Signed }, c_name: None })
    }
}
