//! Expressions with their C types, and the conversions between those.

use super::types::{CType, Types};

#[derive(Clone)]
pub struct Expr {
    pub text: String,
    pub ty: CType,
    form: Form,
}

/// How tightly an expression binds.
#[derive(Clone, PartialEq, Eq)]
enum Form {
    Postfix,
    /// `&` before a postfix expression.
    Address,
    Prefix,
    /// A cast of this pointer.
    PointerCast(String),
    Infix,
}

impl Expr {
    /// A name, a call or another expression that never needs parentheses.
    pub fn postfix(text: impl Into<String>, ty: CType) -> Self {
        Self { text: text.into(), ty, form: Form::Postfix }
    }

    pub fn prefix(text: String, ty: CType) -> Self {
        Self { text, ty, form: Form::Prefix }
    }

    pub fn infix(text: String, ty: CType) -> Self {
        Self { text, ty, form: Form::Infix }
    }

    /// The pointer, of type `ty`, to a variable or a part of one.
    pub fn address(place: &str, ty: CType) -> Self {
        Self { text: format!("&{place}"), ty, form: Form::Address }
    }

    pub fn binary(&self, operator: &str, right: &Self, ty: CType) -> Self {
        Self::infix(format!("{} {operator} {}", self.operand(), right.operand()), ty)
    }

    pub fn unary(&self, operator: &str) -> Self {
        let operand = if self.text.starts_with(operator) { self.tight() } else { self.operand() };
        Self::prefix(format!("{operator}{operand}"), self.ty.clone())
    }

    /// Its text beside an infix operator or after a cast.
    pub fn operand(&self) -> String {
        if self.form == Form::Infix { self.tight() } else { self.text.clone() }
    }

    /// Its text before `[` or `.`.
    pub fn tight(&self) -> String {
        if self.form == Form::Postfix { self.text.clone() } else { format!("({})", self.text) }
    }

    /// What this pointer points to, which is of type `ty`.
    pub fn target(&self, ty: CType) -> Self {
        match self.form {
            Form::Address => Self::postfix(&self.text[1..], ty),
            _ => Self::prefix(format!("*{}", self.operand()), ty),
        }
    }
}

impl Types<'_> {
    pub fn cast(&self, expr: &Expr, to: &CType) -> Expr {
        let (operand, between_pointers) = (expr.operand(), expr.ty.pointee().zip(to.pointee()));
        let operand = match (&expr.form, between_pointers) {
            // One cast can change both the address space and the type.
            (Form::PointerCast(pointer), Some((from, to))) if from.space == to.space => pointer.clone(),
            _ => operand,
        };
        let text = format!("({}){operand}", self.name(to));
        Expr { text, ty: to.clone(), form: between_pointers.map_or(Form::Prefix, |_| Form::PointerCast(operand)) }
    }

    /// The same value in another type, lane by lane.
    pub fn convert(&self, expr: Expr, to: &CType) -> Expr {
        match to {
            _ if expr.ty == *to => expr,
            CType::Vector(..) if expr.ty.with_sign(false) == to.with_sign(false) => self.reinterpret(expr, to),
            CType::Vector(..) => {
                Expr::postfix(format!("__builtin_convertvector({}, {})", expr.text, self.name(to)), to.clone())
            }
            _ => self.cast(&expr, to),
        }
    }

    /// The same bits in another type.
    pub fn reinterpret(&self, expr: Expr, to: &CType) -> Expr {
        let text = match to.is_standard() {
            true => format!("as_{}({})", self.name(to), expr.text),
            false => format!("__builtin_astype({}, {})", expr.text, self.name(to)),
        };
        Expr::postfix(text, to.clone())
    }
}
