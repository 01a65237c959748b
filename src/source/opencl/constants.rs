//! Writes constants, as expressions and as initializers.

use kernelsmith_interpreter::raw::{Value, ValueKind};

use super::expr::Expr;
use super::types::{CType, Float, Types, array, is_mask};
use super::{Unit, Written, lacks};

/// Beyond this many elements, a constant is no longer a few lines.
const MAX_ELEMENTS: u64 = 64;

/// Zero is one of the values that `undef` and `poison` may take.
pub fn is_blank(value: Value) -> bool {
    value.is_zero() || matches!(value.kind(), ValueKind::LLVMUndefValueValueKind | ValueKind::LLVMPoisonValueKind)
}

/// The value of a scalar integer constant, read with a sign.
pub fn signed_value(value: Value) -> Option<i128> {
    let unused = 128u32.checked_sub(value.ty().integer_width()?)?;
    Some((value.integer_bits()? as i128) << unused >> unused)
}

/// The text of a constant array of characters that ends in its only zero.
pub fn string(value: Value) -> Option<String> {
    let (_, length) = array(value.ty()).filter(|(element, _)| element.integer_width() == Some(8))?;
    let byte = |index| Some(value.element(index)?.integer_bits()? as u8).filter(|_| !value.is_zero());
    let bytes: Vec<u8> = (0..u32::try_from(length).ok()?).map(byte).collect::<Option<_>>()?;
    let (0, text) = bytes.split_last()? else { return None };
    quoted(text)
}

/// A string literal, if the text is of a kind that Rust escapes as C does.
pub fn quoted(text: &[u8]) -> Option<String> {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n' | b'\t');
    text.iter().all(is_plain).then(|| format!("\"{}\"", text.escape_ascii()))
}

impl<'m> Unit<'m> {
    /// Any constant but a constant expression, which is written as its instruction is.
    pub(super) fn constant(&mut self, value: Value<'m>) -> Written<Expr> {
        match value.kind() {
            ValueKind::LLVMGlobalVariableValueKind => return self.variable(value),
            ValueKind::LLVMFunctionValueKind => return lacks("function pointers"),
            ValueKind::LLVMGlobalAliasValueKind | ValueKind::LLVMGlobalIFuncValueKind => return lacks("aliases"),
            _ => {}
        }
        let ty = self.types.of(value.ty())?;
        let bits = match &ty {
            _ if is_blank(value) => Some(0),
            CType::Float(float) => value.float_bits(float.bits()),
            _ => value.integer_bits(),
        };
        Ok(match (&ty, bits) {
            (CType::Vector(..), _) => {
                let mut lanes = self.elements(value)?;
                if is_mask(value.ty()) {
                    let is_clear = |lane| value.element(lane).is_none_or(is_blank);
                    lanes =
                        (0..lanes.len() as u32).map(|lane| if is_clear(lane) { "0" } else { "-1" }.into()).collect();
                }
                if lanes.iter().all(|lane| *lane == lanes[0]) {
                    lanes.truncate(1);
                }
                Expr::prefix(format!("({})({})", self.types.name(&ty), lanes.join(", ")), ty)
            }
            (CType::Named(_), Some(0)) if value.ty().target_name().is_some() => Expr::postfix("0", ty),
            (CType::Named(name), _) => Expr::prefix(format!("({name}){}", self.initializer(value)?), ty),
            (CType::Bool, Some(bits)) => Expr::postfix((bits != 0).to_string(), ty),
            (CType::Int { .. }, Some(bits)) => self.types.integer(bits, &ty),
            (&CType::Float(float), Some(bits)) => self.types.float(bits as u64, float),
            (CType::Pointer(_), Some(0)) => self.types.cast(&Expr::postfix("0", CType::INT), &ty),
            _ => return lacks("a constant"),
        })
    }

    pub(super) fn initializer(&mut self, value: Value<'m>) -> Written<String> {
        let ty = self.types.of(value.ty())?;
        match ty {
            CType::Named(_) if is_blank(value) => Ok("{}".into()),
            CType::Named(_) if array(value.ty()).is_some() => Ok(format!("{{{}}}", self.list(value)?)),
            CType::Named(_) => self.list(value),
            _ => self.assigned(value, &ty),
        }
    }

    /// The elements in braces.
    pub(super) fn list(&mut self, value: Value<'m>) -> Written<String> {
        Ok(format!("{{{}}}", if is_blank(value) { String::new() } else { self.elements(value)?.join(", ") }))
    }

    fn elements(&mut self, value: Value<'m>) -> Written<Vec<String>> {
        let count = value.ty().sequence().map_or(value.ty().parts().len() as u64, |(_, count)| count);
        if count > MAX_ELEMENTS {
            return lacks("long constants");
        }
        let element = |index| value.element(index).map_or(lacks("a constant"), |element| self.initializer(element));
        (0..count as u32).map(element).collect()
    }
}

impl Types<'_> {
    /// The low bits of `value`, in exactly the integer type `ty`.
    pub fn integer(&self, value: u128, ty: &CType) -> Expr {
        let (bits, signed) = (ty.lane_bits(), *ty == ty.with_sign(true));
        let unused = 128 - bits;
        let (unsigned, with_sign) = (value << unused >> unused, (value as i128) << unused >> unused);
        // Masks and limits read better in hexadecimal. The least value of a type has no literal.
        let is_small = with_sign.unsigned_abs() < 0x1_0000;
        let digits = match () {
            _ if signed && is_small => with_sign.to_string(),
            _ if unsigned < 0x1_0000 => unsigned.to_string(),
            _ => format!("{unsigned:#x}"),
        };
        let literal = |suffix| match digits.starts_with('-') {
            true => Expr::prefix(format!("{digits}{suffix}"), ty.clone()),
            false => Expr::postfix(format!("{digits}{suffix}"), ty.clone()),
        };
        match (bits, signed) {
            (32, false) => literal("u"),
            (64, false) => literal("ul"),
            (32, true) if is_small || with_sign > 0 => literal(""),
            (64, true) if is_small || with_sign > 0 => literal("l"),
            (65.., _) if unsigned > u64::MAX.into() && !(signed && is_small) => self.cast(&literal("uwb"), ty),
            _ => self.cast(&literal(""), ty),
        }
    }

    fn float(&self, bits: u64, float: Float) -> Expr {
        let single = match float {
            Float::Half => widen_half(bits as u32),
            Float::Brain => f32::from_bits((bits as u32) << 16),
            Float::Single | Float::Double => f32::from_bits(bits as u32),
        };
        let (value, digits) = match float {
            Float::Double => (f64::from_bits(bits), format!("{:?}", f64::from_bits(bits))),
            _ => (single.into(), format!("{single:?}f")),
        };
        let ty = CType::Float(float);
        if value.is_nan() {
            let bits = self.integer(bits.into(), &CType::Int { bits: float.bits(), signed: false });
            return self.reinterpret(bits, &ty);
        }
        let literal = match value.is_infinite() {
            true => {
                Expr::prefix(if value < 0.0 { "-INFINITY" } else { "INFINITY" }.into(), CType::Float(Float::Single))
            }
            false => Expr::prefix(digits, CType::Float(if float == Float::Double { float } else { Float::Single })),
        };
        self.convert(literal, &ty)
    }
}

fn widen_half(bits: u32) -> f32 {
    let (exponent, fraction) = (bits >> 10 & 0x1f, bits & 0x3ff);
    let magnitude = match exponent {
        0 => fraction as f32 * 2f32.powi(-24),
        0x1f => f32::from_bits(0x7f80_0000 | fraction << 13),
        _ => (fraction | 0x400) as f32 * 2f32.powi(exponent as i32 - 25),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}
