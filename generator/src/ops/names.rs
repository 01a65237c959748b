//! The names that signatures share, read from `tables/types.txt`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use super::signature::Typed;
use super::table_lines;
use crate::types::{Float, I32, Opaque, Sign, Type, TypeSet};

pub(super) struct Names {
    pub sets: HashMap<&'static str, TypeSet>,
    named: HashMap<&'static str, Typed>,
}

pub(super) static NAMES: LazyLock<Names> = LazyLock::new(|| {
    let mut names = Names { sets: HashMap::new(), named: HashMap::new() };
    for line in table_lines(include_str!("../../tables/types.txt")) {
        let (name, ty, c_name) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["set", name, set] => {
                names.sets.insert(name, TypeSet::parse(set, &names.sets));
                continue;
            }
            ["enum", name, c_name] => (name, I32, c_name),
            ["opaque", name, c_name, ty, source] => (name, names.opaque(ty, source), c_name),
            _ => panic!("cannot read {line:?}"),
        };
        names.named.insert(name, Typed { ty, sign: Sign::Signed, c_name: Some(c_name) });
    }
    names
});

impl Names {
    fn opaque(&self, text: &'static str, source: &'static str) -> Type {
        let (name, parameters) = text.trim_end_matches(')').split_once('(').expect("parentheses");
        let mut opaque = Opaque { name, types: Vec::new(), integers: Vec::new(), source };
        for parameter in parameters.split_terminator(',') {
            match parameter.parse() {
                Ok(integer) => opaque.integers.push(integer),
                Err(_) => opaque.types.push(self.fixed(parameter).ty),
            }
        }
        Type::Opaque(Arc::new(opaque))
    }

    /// A type that is the same in every step.
    pub fn fixed(&self, name: &str) -> Typed {
        let bits = name[1..].parse();
        let ty = match (name, bits) {
            ("void", _) => Type::Void,
            ("f16", _) => Type::Float(Float::Half),
            ("bf16", _) => Type::Float(Float::Brain),
            ("f32", _) => Type::Float(Float::Single),
            ("f64", _) => Type::Float(Float::Double),
            (_, Ok(bits)) => Type::Int(bits),
            _ => return self.named.get(name).unwrap_or_else(|| panic!("unknown type {name}")).clone(),
        };
        Typed { ty, sign: if name.starts_with('u') { Sign::Unsigned } else { Sign::Signed }, c_name: None }
    }
}
