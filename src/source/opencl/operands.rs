//! Gives the operands of an instruction in the types that its C needs.

use kernelsmith_interpreter::raw::{Value, ValueKind};

use super::expr::Expr;
use super::types::CType;
use super::{Unit, Written, lacks};

/// The operand at `index`, which valid IR has.
pub fn operand(user: Value, index: u32) -> Written<Value> {
    user.operand(index).map_or(lacks("an operand"), Ok)
}

/// The names of enumerators, by type and value.
const ENUMS: [(&str, &[&str]); 2] = [
    ("memory_order", &["relaxed", "", "acquire", "release", "acq_rel", "seq_cst"]),
    ("memory_scope", &["work_item", "work_group", "device", "all_svm_devices", "sub_group"]),
];

impl<'m> Unit<'m> {
    /// A value in whichever type it was computed in.
    pub(super) fn value(&mut self, value: Value<'m>) -> Written<Expr> {
        if let Some(expr) = self.body.values.get(&value) {
            return Ok(expr.clone());
        }
        if let Some(parts) = self.body.tuples.get(&value) {
            let (ty, parts) = (self.types.of(value.ty())?, parts.iter().map(|part| part.text.as_str()));
            let text = format!("({}){{{}}}", self.types.name(&ty), parts.collect::<Vec<_>>().join(", "));
            return Ok(Expr::prefix(text, ty));
        }
        match value.kind() {
            ValueKind::LLVMConstantExprValueKind => self.expression(value),
            _ if value.is_constant() => self.constant(value),
            ValueKind::LLVMInstructionValueKind => lacks("a use that comes before its definition"),
            _ => lacks("metadata operands"),
        }
    }

    /// A value in the type `to`, which has the same bits.
    pub(super) fn value_as(&mut self, value: Value<'m>, to: &CType) -> Written<Expr> {
        match (to, value.integer_bits().filter(|_| !self.body.values.contains_key(&value))) {
            (CType::Int { .. }, Some(bits)) => return Ok(self.types.integer(bits, to)),
            (CType::Named(name), Some(bits)) => {
                let names = ENUMS.iter().find(|(ty, _)| ty == name).and_then(|(_, names)| names.get(bits as usize));
                if let Some(enumerator) = names.filter(|name| !name.is_empty()) {
                    return Ok(Expr::postfix(format!("{name}_{enumerator}"), to.clone()));
                }
            }
            _ => {}
        }
        let expr = self.value(value)?;
        if let (Some(from), Some(to)) = (expr.ty.pointee(), to.pointee())
            && to.ty != CType::Void
            && from.ty.with_sign(false) != to.ty.with_sign(false)
        {
            // Memory has no type in the IR.
            self.options.insert("-fno-strict-aliasing");
        }
        Ok(self.types.convert(expr, to))
    }

    /// A value in the type that stands for its own.
    pub(super) fn natural(&mut self, value: Value<'m>) -> Written<Expr> {
        self.value_as(value, &self.types.of(value.ty())?)
    }

    /// A number to compute with. Clang has no signed `_BitInt(1)`, so a signed `i1` is an `int` that is 0 or -1.
    pub(super) fn number(&mut self, value: Value<'m>, signed: bool) -> Written<Expr> {
        match self.types.of(value.ty())? {
            CType::Bool if signed => Ok(self.value(value).map(|bit| self.types.cast(&bit, &CType::INT))?.unary("-")),
            CType::Bool => self.value_as(value, &CType::Int { bits: 1, signed }),
            CType::Pointer(_) => self.value(value),
            ty => self.value_as(value, &ty.with_sign(signed)),
        }
    }

    /// The text to assign to a variable of type `to`, without the casts that C makes by itself.
    pub(super) fn assigned(&mut self, value: Value<'m>, to: &CType) -> Written<String> {
        if let (CType::Int { .. }, Some(small @ ..0x1_0000)) = (to, value.integer_bits()) {
            return Ok(small.to_string());
        }
        let expr = self.value(value)?;
        Ok(match (&expr.ty, to) {
            (CType::Int { .. }, CType::Int { .. }) => expr.text,
            (CType::Pointer(from), CType::Pointer(to)) if to.ty == CType::Void && !from.is_volatile => expr.text,
            _ => self.value_as(value, to)?.text,
        })
    }

    /// The text between the brackets of a subscript.
    pub(super) fn index(&mut self, value: Value<'m>, signed: bool) -> Written<String> {
        match super::constants::signed_value(value) {
            Some(constant) if signed || constant >= 0 => Ok(constant.to_string()),
            _ => Ok(self.number(value, signed)?.text),
        }
    }
}
