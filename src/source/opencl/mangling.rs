//! Reads the name and the parameter types of an overloaded function from its symbol.

use kernelsmith_model::pattern;

use super::types::{CType, Float, PRIVATE, Pointee};

pub struct Overload {
    pub name: String,
    pub parameters: Vec<CType>,
}

impl Overload {
    /// None if the symbol is not mangled, or has a type that OpenCL C lacks.
    pub fn parse(symbol: &str) -> Option<Self> {
        let mut reader = Reader { rest: symbol.strip_prefix("_Z")?, seen: Vec::new() };
        let (name, mut parameters) = (reader.identifier()?.into(), Vec::new());
        while !reader.rest.is_empty() {
            parameters.push(reader.qualified()?.ty);
        }
        parameters.retain(|parameter| *parameter != CType::Void);
        Some(Self { name, parameters })
    }
}

struct Reader<'a> {
    rest: &'a str,
    /// The types that a substitution can stand for.
    seen: Vec<Pointee>,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let digits = pattern!(r"^\d+").find(self.rest)?.as_str();
        self.eat(digits);
        digits.parse().ok()
    }

    fn identifier(&mut self) -> Option<&'a str> {
        let length = self.number()?;
        let name = self.rest.get(..length).filter(|name| pattern!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(name))?;
        self.eat(name);
        Some(name)
    }

    fn qualified(&mut self) -> Option<Pointee> {
        let space = (0..=4).find(|space| self.eat(&format!("U3AS{space}")));
        let (is_volatile, is_const) = (self.eat("V"), self.eat("K"));
        if space.is_some() || is_volatile || is_const {
            let ty = self.qualified()?.ty;
            return self.remember(Pointee { ty, space: space.unwrap_or(PRIVATE), is_const, is_volatile });
        }
        if self.eat("S") {
            let (digits, rest) = self.rest.split_once('_')?;
            self.rest = rest;
            let index = if digits.is_empty() { 0 } else { usize::from(u8::from_str_radix(digits, 36).ok()?) + 1 };
            return self.seen.get(index).cloned();
        }
        let plain = |ty| Pointee { ty, space: PRIVATE, is_const: false, is_volatile: false };
        match self.builtin() {
            Some(ty) => Some(plain(ty)),
            None => self.compound().and_then(|ty| self.remember(plain(ty))),
        }
    }

    fn remember(&mut self, ty: Pointee) -> Option<Pointee> {
        self.seen.push(ty.clone());
        Some(ty)
    }

    fn builtin(&mut self) -> Option<CType> {
        let integers = [("c", "h", 8), ("s", "t", 16), ("i", "j", 32), ("l", "m", 64)];
        let integers = integers.into_iter().flat_map(|(signed, unsigned, bits)| {
            [(signed, CType::Int { bits, signed: true }), (unsigned, CType::Int { bits, signed: false })]
        });
        let floats = [("Dh", Float::Half), ("DF16b", Float::Brain), ("f", Float::Single), ("d", Float::Double)];
        let floats = floats.map(|(code, float)| (code, CType::Float(float)));
        let mut all = integers.chain(floats).chain([("v", CType::Void), ("b", CType::Bool)]);
        all.find(|(code, _)| self.eat(code)).map(|(_, ty)| ty)
    }

    fn compound(&mut self) -> Option<CType> {
        if self.eat("P") {
            return Some(CType::Pointer(self.qualified()?.into()));
        }
        if self.eat("Dv") {
            let count = self.number().filter(|_| self.eat("_"))?;
            return Some(CType::Vector(self.builtin().filter(CType::is_standard)?.into(), count as u64));
        }
        if self.eat("U7_Atomic") {
            let atomics = [("i", "int"), ("j", "uint"), ("l", "long"), ("m", "ulong"), ("f", "float"), ("d", "double")];
            let (_, name) = atomics.into_iter().find(|(code, _)| self.eat(code))?;
            return Some(CType::Named(format!("atomic_{name}")));
        }
        self.identifier().map(spelling).map(CType::Named)
    }
}

/// What source calls the type that is mangled under this name.
fn spelling(name: &str) -> String {
    let Some(opaque) = name.strip_prefix("ocl_") else { return name.into() };
    match opaque.rsplit_once('_') {
        Some((image, "ro")) => format!("read_only {image}_t"),
        Some((image, "wo")) => format!("write_only {image}_t"),
        Some((image, "rw")) => format!("read_write {image}_t"),
        _ if opaque == "clkevent" => "clk_event_t".into(),
        _ if opaque == "reserveid" => "reserve_id_t".into(),
        _ => format!("{opaque}_t"),
    }
}
