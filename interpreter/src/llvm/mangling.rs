//! Reads from an Itanium-mangled name what LLVM's types don't say: signedness, and what a pointer
//! points to.

use kernelsmith_model::Skip;

/// The element type behind a parameter's pointers, qualifiers and vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct ElementType {
    is_signed: bool,
    /// The bytes of the whole vector, or 0 if it is not a number.
    size: u64,
}

/// A symbol, split into its plain name and the mangled types of its parameters.
pub struct BuiltinName<'a> {
    pub name: &'a str,
    pub is_mangled: bool,
    parameters: &'a str,
}

/// Splits off the digits at the start.
fn number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    Some((digits.parse().ok()?, rest))
}

/// Splits off a name that its length precedes.
fn identifier(text: &str) -> Option<(&str, &str)> {
    let (len, rest) = number(text)?;
    rest.split_at_checked(len)
}

/// Splits off one type. Builtins only ever substitute the element of an earlier parameter, which
/// is taken to be `previous`.
fn element(text: &str, previous: ElementType) -> Option<(ElementType, &str)> {
    let (first, rest) = text.split_at_checked(1)?;
    let scalar = |is_signed, size, rest| Some((ElementType { is_signed, size }, rest));
    match first {
        "P" | "K" | "V" | "r" => element(rest, previous),
        "U" => element(identifier(rest)?.1, previous),
        "S" => Some((previous, rest.split_once('_')?.1)),
        "D" if let Some(rest) = rest.strip_prefix('v') => {
            let (lanes, rest) = number(rest)?;
            let (lane, rest) = element(rest.strip_prefix('_')?, previous)?;
            scalar(lane.is_signed, lane.size.checked_mul(lanes.checked_next_power_of_two()? as u64)?, rest)
        }
        "D" => scalar(true, 2, ["h", "F16_", "F16b"].iter().find_map(|half| rest.strip_prefix(half))?),
        "c" | "a" | "h" | "b" => scalar(matches!(first, "c" | "a"), 1, rest),
        "s" | "t" => scalar(first == "s", 2, rest),
        "i" | "j" | "f" => scalar(first != "j", 4, rest),
        "l" | "m" | "x" | "y" | "d" => scalar(!matches!(first, "m" | "y"), 8, rest),
        "v" => scalar(false, 0, rest),
        _ => scalar(false, 0, identifier(text)?.1),
    }
}

impl<'a> BuiltinName<'a> {
    pub fn parse(symbol: &'a str) -> Self {
        match symbol.strip_prefix("_Z").and_then(identifier) {
            Some((name, parameters)) => Self { name, is_mangled: true, parameters },
            None => Self { name: symbol, is_mangled: false, parameters: "" },
        }
    }

    fn parameter(&self, index: usize) -> ElementType {
        let next = |&(previous, rest): &(ElementType, &'a str)| element(rest, previous);
        let parameter = std::iter::successors(Some((ElementType::default(), self.parameters)), next).nth(index + 1);
        parameter.map(|(element, _)| element).unwrap_or_default()
    }

    pub fn is_signed(&self, index: usize) -> bool {
        self.parameter(index).is_signed
    }

    /// The size of what a parameter points to.
    pub fn size(&self, index: usize) -> Result<u64, Skip> {
        Some(self.parameter(index).size).filter(|&size| size > 0).ok_or_else(|| Skip::unsupported(self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_element_behind_qualifiers_and_substitutions() {
        let cases = [
            ("_Z3maxDv4_jS_", "max", 1, false, 16),
            ("_Z3dotDv4_hDv4_c", "dot", 1, true, 4),
            ("_Z16atomic_fetch_minPU3AS4VU7_Atomicll", "atomic_fetch_min", 0, true, 8),
            ("_Z22__spirv_GroupAsyncCopyjPU3AS3Dv3_DhPU3AS1KS_mm9ocl_event", "__spirv_GroupAsyncCopy", 1, true, 8),
            ("_Z99short", "_Z99short", 0, false, 0),
        ];
        for (symbol, name, index, is_signed, size) in cases {
            let builtin = BuiltinName::parse(symbol);
            assert_eq!((builtin.name, builtin.parameter(index)), (name, ElementType { is_signed, size }));
        }
    }
}
