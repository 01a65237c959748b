//! Writes the instructions that only compute a value.

use kernelsmith_interpreter::raw::{IntPredicate, Opcode, RealPredicate, Ty, Value};

use super::expr::Expr;
use super::operands::operand;
use super::types::{CType, array, is_mask};
use super::{Unit, Written, lacks};

/// The operator of a binary instruction, and whether its operands are signed.
fn operator(opcode: Opcode) -> Option<(&'static str, bool)> {
    use Opcode::*;
    let operator = match opcode {
        LLVMAdd | LLVMFAdd => "+",
        LLVMSub | LLVMFSub => "-",
        LLVMMul | LLVMFMul => "*",
        LLVMUDiv | LLVMSDiv | LLVMFDiv => "/",
        LLVMURem | LLVMSRem => "%",
        LLVMShl => "<<",
        LLVMLShr | LLVMAShr => ">>",
        LLVMAnd => "&",
        LLVMOr => "|",
        LLVMXor => "^",
        _ => return None,
    };
    Some((operator, matches!(opcode, LLVMSDiv | LLVMSRem | LLVMAShr)))
}

/// The text that leads from an aggregate of type `ty` to the member at `indices`, and that member's type.
fn path<'m>(mut ty: Ty<'m>, indices: &[u32]) -> (String, Ty<'m>) {
    let mut text = String::new();
    for &index in indices {
        let (step, member) = match array(ty) {
            Some((element, _)) => (format!(".e[{index}]"), element),
            None => (format!(".m{index}"), ty.parts()[index as usize]),
        };
        (text, ty) = (text + &step, member);
    }
    (text, ty)
}

impl<'m> Unit<'m> {
    /// An instruction or a constant expression.
    pub(super) fn expression(&mut self, value: Value<'m>) -> Written<Expr> {
        use Opcode::*;
        let Some(opcode) = value.opcode() else { return lacks("a constant") };
        let (first, ty) = (operand(value, 0)?, self.types.of(value.ty())?);
        if let Some((operator, signed)) = operator(opcode) {
            return self.binary(value, operator, signed);
        }
        Ok(match opcode {
            LLVMFNeg => self.value(first)?.unary("-"),
            LLVMFRem => {
                let (left, right) = (self.value(first)?, self.value(operand(value, 1)?)?);
                Expr::postfix(format!("__builtin_elementwise_fmod({}, {})", left.text, right.text), ty)
            }
            LLVMICmp | LLVMFCmp => {
                let truth = self.comparison(value)?;
                self.types.convert(truth, &ty)
            }
            LLVMSelect => self.select(value, ty)?,
            LLVMFreeze => self.value(first)?,
            LLVMGetElementPtr => self.element_pointer(value)?,
            LLVMTrunc | LLVMFPToUI | LLVMFPToSI if is_mask(value.ty()) || ty == CType::Bool => {
                let number = self.number(first, false)?;
                let integers = number.ty.with_lane(CType::Int { bits: number.ty.lane_bits(), signed: true });
                self.lowest_bit(if opcode == LLVMTrunc { number } else { self.types.convert(number, &integers) }, &ty)
            }
            LLVMZExt | LLVMUIToFP if is_mask(first.ty()) => {
                let ones = self.natural(first)?.unary("-");
                self.types.convert(ones, &ty)
            }
            LLVMZExt | LLVMUIToFP if first.ty().integer_width() == Some(1) => {
                self.value(first).map(|bit| self.types.cast(&bit, &ty))?
            }
            LLVMTrunc | LLVMZExt | LLVMSExt | LLVMUIToFP | LLVMSIToFP | LLVMFPToUI | LLVMFPToSI | LLVMFPTrunc
            | LLVMFPExt | LLVMPtrToInt | LLVMIntToPtr => {
                let number = self.number(first, matches!(opcode, LLVMSExt | LLVMSIToFP))?;
                self.types.convert(number, &ty.with_sign(opcode == LLVMFPToSI))
            }
            LLVMAddrSpaceCast => {
                let pointer = self.value(first)?;
                let pointee = pointer.ty.pointee().map_or(CType::Void, |pointee| pointee.ty.clone());
                self.types.cast(&pointer, &pointee.pointer_in(value.ty().address_space().unwrap_or_default()))
            }
            LLVMBitCast if is_mask(first.ty()) || is_mask(value.ty()) => return lacks("the bits of a vector of i1"),
            LLVMBitCast if ty.pointee().is_some() => self.value(first)?,
            LLVMBitCast => self.value(first).map(|bits| self.types.reinterpret(bits, &ty))?,
            LLVMExtractElement => {
                let (vector, index) = (self.value(first)?, self.index(operand(value, 1)?, false)?);
                let lane = Expr::postfix(format!("{}[{index}]", vector.tight()), vector.ty.lane().clone());
                if ty == CType::Bool { self.types.cast(&lane, &ty) } else { lane }
            }
            LLVMShuffleVector => {
                let (left, right) = (self.natural(first)?.text, self.natural(operand(value, 1)?)?.text);
                let lanes: Vec<String> =
                    value.shuffle_mask().iter().map(|lane| lane.unwrap_or(0).to_string()).collect();
                Expr::postfix(format!("__builtin_shufflevector({left}, {right}, {})", lanes.join(", ")), ty)
            }
            LLVMExtractValue => match (self.body.tuples.get(&first), value.indices()) {
                (Some(parts), &[index]) => parts[index as usize].clone(),
                (_, indices) => Expr::postfix(self.value(first)?.tight() + &path(first.ty(), indices).0, ty),
            },
            _ => return lacks(format!("{opcode:?}").replace("LLVM", "").to_lowercase()),
        })
    }

    fn binary(&mut self, value: Value<'m>, operator: &str, signed: bool) -> Written<Expr> {
        let (left, right, ty) = (operand(value, 0)?, operand(value, 1)?, self.types.of(value.ty())?);
        let has_bits = ty == CType::Bool || is_mask(value.ty());
        if has_bits && matches!(operator, "&" | "|" | "^") {
            return Ok(self.natural(left)?.binary(operator, &self.natural(right)?, ty));
        }
        let (mut left, right) = (self.number(left, signed)?, self.number(right, signed)?);
        let computed_in = left.ty.clone();
        // These two could overflow the `int` that a narrow operand is promoted to.
        if computed_in.is_promoted() && matches!(operator, "*" | "<<") {
            left = self.types.cast(&left, &CType::INT.with_sign(false));
        }
        let result = left.binary(operator, &right, computed_in.clone());
        Ok(match () {
            _ if has_bits => self.lowest_bit(result, &ty),
            _ if computed_in.is_promoted() => self.types.cast(&result, &ty),
            _ => result,
        })
    }

    /// Truncates integers to a `bool` or a mask.
    pub(super) fn lowest_bit(&self, integers: Expr, to: &CType) -> Expr {
        if integers.ty == (CType::Int { bits: 1, signed: false }) {
            return self.types.cast(&integers, to);
        }
        let bit = integers.binary("&", &self.types.integer(1, integers.ty.lane()), integers.ty.clone());
        let is_set = bit.binary("!=", &self.types.integer(0, bit.ty.lane()), bit.ty.truth());
        self.types.convert(is_set, to)
    }

    fn comparison(&mut self, value: Value<'m>) -> Written<Expr> {
        use {IntPredicate::*, RealPredicate::*};
        let signed = matches!(value.integer_predicate(), Some(LLVMIntSGT | LLVMIntSGE | LLVMIntSLT | LLVMIntSLE));
        let (left, right) = (self.number(operand(value, 0)?, signed)?, self.number(operand(value, 1)?, signed)?);
        let (right, ty) = (self.types.convert(right, &left.ty), left.ty.truth());
        let compare = |operator| left.binary(operator, &right, ty.clone());
        let differ = || compare("<").binary("|", &compare(">"), ty.clone());
        let ordered =
            || left.binary("==", &left, ty.clone()).binary("&", &right.binary("==", &right, ty.clone()), ty.clone());
        Ok(match (value.integer_predicate(), value.float_predicate()) {
            (Some(LLVMIntEQ), _) | (_, Some(LLVMRealOEQ)) => compare("=="),
            (Some(LLVMIntNE), _) | (_, Some(LLVMRealUNE)) => compare("!="),
            (Some(LLVMIntUGT | LLVMIntSGT), _) | (_, Some(LLVMRealOGT)) => compare(">"),
            (Some(LLVMIntUGE | LLVMIntSGE), _) | (_, Some(LLVMRealOGE)) => compare(">="),
            (Some(LLVMIntULT | LLVMIntSLT), _) | (_, Some(LLVMRealOLT)) => compare("<"),
            (Some(LLVMIntULE | LLVMIntSLE), _) | (_, Some(LLVMRealOLE)) => compare("<="),
            (_, Some(LLVMRealUGT)) => compare("<=").unary("!"),
            (_, Some(LLVMRealUGE)) => compare("<").unary("!"),
            (_, Some(LLVMRealULT)) => compare(">=").unary("!"),
            (_, Some(LLVMRealULE)) => compare(">").unary("!"),
            (_, Some(LLVMRealONE)) => differ(),
            (_, Some(LLVMRealUEQ)) => differ().unary("!"),
            (_, Some(LLVMRealORD)) => ordered(),
            (_, Some(LLVMRealUNO)) => ordered().unary("!"),
            (_, Some(LLVMRealPredicateTrue)) => ordered().binary("|", &ordered().unary("!"), ty.clone()),
            _ => compare("<").binary("&", &compare(">"), ty.clone()),
        })
    }

    fn select(&mut self, value: Value<'m>, ty: CType) -> Written<Expr> {
        let ty = if ty.pointee().is_some() { self.type_by_use(value)? } else { ty };
        let mut condition = self.natural(operand(value, 0)?)?;
        if condition.ty.is_vector() {
            condition = self.types.convert(condition, &ty.truth());
        }
        let (yes, no) = (self.value_as(operand(value, 1)?, &ty)?, self.value_as(operand(value, 2)?, &ty)?);
        let chosen = Expr::infix(format!("{} ? {} : {}", condition.operand(), yes.operand(), no.operand()), ty.clone());
        Ok(if ty.is_promoted() { self.types.cast(&chosen, &ty) } else { chosen })
    }

    /// `insertelement` and `insertvalue` copy the whole, and assign to a part of the copy.
    pub(super) fn insert(&mut self, instruction: Value<'m>) -> Written<()> {
        let (whole, part) = (operand(instruction, 0)?, operand(instruction, 1)?);
        let copy = self.natural(whole).map(|whole| self.named(whole))?;
        let (place, ty) = match instruction.operand(2) {
            Some(lane) => (format!("[{}]", self.index(lane, false)?), part.ty()),
            None => path(whole.ty(), instruction.indices()),
        };
        let part = match is_mask(whole.ty()) {
            true => self.number(part, true)?.text,
            false => self.assigned(part, &self.types.of(ty)?)?,
        };
        self.body.say(format!("{}{place} = {part};", copy.text));
        self.body.values.insert(instruction, copy);
        Ok(())
    }
}
