//! Applies a function to lanes that may have open bits.
//!
//! The result's value is always the function of the operands' values, so a run is one execution
//! that the specifications allow. Its open bits cover every other.

use super::{FastMath, LaneFunction, Modifiers, Operands, Precision, Propagation};
use crate::value::{FloatClass, FloatFormat, Lane, LaneKind, Scalar, low_bits};

/// Up to so many open bits, every possible value is tried. That covers two NaNs, at sixteen evaluations.
const MAX_TRIED_BITS: u32 = 4;

/// Our own `libm` is inexact too, so a result may lie this much further from the value that it gives.
const OWN_ULPS: u32 = 2;

/// What a result depends on besides the function and its operands.
#[derive(Clone, Copy)]
pub struct EvaluationContext {
    /// The kind of a result that the function doesn't define.
    pub invalid: LaneKind,
    pub on_device: bool,
    pub pointer_width: u32,
}

/// One instruction's function, ready for each of its lanes.
pub struct Evaluator {
    function: LaneFunction,
    operands: Operands,
    context: EvaluationContext,
}

impl Evaluator {
    #[inline]
    pub fn new(
        function: LaneFunction,
        modifiers: Modifiers,
        result: Scalar,
        types: [Scalar; LaneFunction::MAX_OPERANDS],
        context: EvaluationContext,
    ) -> Self {
        Self {
            function,
            operands: Operands { bits: [0; LaneFunction::MAX_OPERANDS], types, result, modifiers },
            context,
        }
    }

    #[inline]
    pub fn apply(&mut self, lanes: &[Lane]) -> Lane {
        let mut open = 0;
        for (bits, lane) in self.operands.bits.iter_mut().zip(lanes) {
            *bits = lane.bits;
            open |= lane.open;
        }
        let result = self.plain(&self.operands);
        let result = if open == 0 { result } else { self.widen(result, lanes) };
        if self.operands.modifiers.fast_math.is_empty() { result } else { self.with_fast_math(result, lanes) }
    }

    #[inline]
    fn plain(&self, x: &Operands) -> Lane {
        let exact = |bits| Lane::exact(bits & x.result.mask());
        let invalid = || Lane::arbitrary(x.result, self.context.invalid);
        match self.function {
            LaneFunction::Total(function, _) => exact(function(x)),
            LaneFunction::Partial(function, _) => function(x).map_or_else(invalid, exact),
            LaneFunction::Loose(function) => function(x).unwrap_or_else(invalid),
            LaneFunction::Real(function, precision) => self.rounded(function(x), precision),
        }
    }

    fn rounded(&self, value: f64, precision: Precision) -> Lane {
        let (format, modifiers) = (self.operands.result_format(), self.operands.modifiers);
        let bits = modifiers.rounding.map_or_else(|| format.encode(value), |mode| format.round(value, mode));
        let lane = Lane::number(format, bits);
        match precision {
            Precision::Exact => lane,
            Precision::Ieee(ulps) if ulps == 0 || !self.context.on_device => lane,
            Precision::Native if self.context.on_device => {
                Lane::wholly(self.operands.result, bits, LaneKind::Unspecified)
            }
            Precision::Ieee(ulps) => lane.loosened(format, ulps.into()),
            Precision::Ulps(ulps) if !modifiers.fast_math.contains(FastMath::ANY_LIBRARY) => {
                lane.loosened(format, (ulps + OWN_ULPS).into())
            }
            Precision::Ulps(_) | Precision::Native => lane.loosened(format, half_the_digits(format)),
        }
    }

    /// Opens the bits of `result` that depend on open bits of the operands.
    fn widen(&self, result: Lane, lanes: &[Lane]) -> Lane {
        let (ty, propagation) = (self.operands.result, self.function.propagation());
        let kind = lanes.iter().fold(LaneKind::Exact, |kind, lane| kind.mix(lane.kind));
        if kind.is_contagious() {
            return Lane::wholly(ty, result.bits, kind);
        }
        if let Some(open) = self.open_bits(lanes) {
            if !result.is_exact() {
                return result;
            }
            return match (propagation, lanes[0].kind, lanes.get(1).map_or(LaneKind::Exact, |lane| lane.kind)) {
                (Propagation::Subtract, LaneKind::Address(a), LaneKind::Address(b))
                    if a == b && ty.width() <= self.context.pointer_width =>
                {
                    result
                }
                (Propagation::Add | Propagation::Subtract, kept @ LaneKind::Address(_), LaneKind::Exact)
                | (Propagation::Add, LaneKind::Exact, kept @ LaneKind::Address(_))
                | (Propagation::Sign, kept @ (LaneKind::Nan(_) | LaneKind::Near(..)), LaneKind::Exact) => {
                    Lane::partly(ty, result.bits, open, kept)
                }
                (Propagation::Resize, kept @ LaneKind::Address(_), _) if ty.width() >= self.context.pointer_width => {
                    Lane::partly(ty, result.bits, open, kept)
                }
                _ => Lane::partly(ty, result.bits, open, kind),
            };
        }
        self.try_all(result, lanes, kind).unwrap_or_else(|| {
            let is_total = matches!(self.function, LaneFunction::Total(..) | LaneFunction::Real(..));
            Lane::wholly(ty, result.bits, if is_total { kind } else { self.perhaps_invalid(kind) })
        })
    }

    /// The kind of a result that open operands of kind `kind` may or may not make invalid.
    pub fn perhaps_invalid(&self, kind: LaneKind) -> LaneKind {
        match (kind, self.context.invalid) {
            (LaneKind::Poison(_), _) | (LaneKind::Undefined(_), LaneKind::Undefined(_)) => kind,
            _ => LaneKind::Unknown,
        }
    }

    /// The open bits of the result, for the functions that have a rule for them.
    fn open_bits(&self, lanes: &[Lane]) -> Option<u128> {
        let x = &self.operands;
        let (a, b) = (lanes[0], lanes.get(1).copied().unwrap_or(Lane::ZERO));
        let either = a.open | b.open;
        let carried = !low_bits(either.trailing_zeros());
        let moved = |count: usize| {
            let mut masks = *x;
            for (at, lane) in lanes.iter().enumerate() {
                if at < count {
                    masks.bits[at] = lane.open;
                } else if !lane.is_exact() {
                    return None;
                }
            }
            Some(self.plain(&masks).bits)
        };
        match self.function.propagation() {
            Propagation::All => None,
            Propagation::And => Some(either & (a.bits | a.open) & (b.bits | b.open)),
            Propagation::Or => Some(either & (!a.bits | a.open) & (!b.bits | b.open)),
            Propagation::Xor => Some(either),
            Propagation::Multiply if a == Lane::ZERO || b == Lane::ZERO => Some(0),
            Propagation::Add | Propagation::Subtract | Propagation::Multiply => Some(carried),
            Propagation::Move(count) => moved(count),
            Propagation::Resize => moved(1),
            Propagation::Sign => {
                let sign = x.result.sign_bit();
                let flipped = Operands { bits: [a.bits ^ (a.open & sign), b.bits ^ (b.open & sign), 0, 0], ..*x };
                Some((a.open & !sign) | (self.plain(x).bits ^ self.plain(&flipped).bits))
            }
            Propagation::Equality => Some(((a.bits ^ b.bits) & !either == 0).into()),
            Propagation::Order { signed } => {
                let sign = if signed { x.types[0].sign_bit() } else { 0 };
                let least = |lane: Lane| (lane.bits & !lane.open) | (lane.open & sign);
                let greatest = |lane: Lane| least(lane) ^ lane.open;
                let at = |a, b| self.plain(&Operands { bits: [a, b, 0, 0], ..*x });
                Some((at(least(a), greatest(b)) != at(greatest(a), least(b))).into())
            }
        }
    }

    /// Joins the results for every value of the operands, if they have few.
    fn try_all(&self, mut result: Lane, lanes: &[Lane], why: LaneKind) -> Option<Lane> {
        let mut x = self.operands;
        let mut open = [0; LaneFunction::MAX_OPERANDS];
        for (at, lane) in lanes.iter().enumerate() {
            open[at] = lane.open;
            if let LaneKind::Nan(format) = lane.kind
                && x.types[at] == Scalar::Float(format)
            {
                // Arithmetic sees no more of a NaN than its sign and whether it signals.
                open[at] &= format.sign_bit() | format.quiet_bit();
                x.bits[at] |= 1;
            }
        }
        if open.iter().map(|bits| bits.count_ones()).sum::<u32>() > MAX_TRIED_BITS {
            return None;
        }
        let (base, mut flipped) = (x.bits, [0u128; LaneFunction::MAX_OPERANDS]);
        loop {
            let Some(at) = (0..lanes.len()).find(|&at| flipped[at] != open[at]) else {
                return Some(result);
            };
            flipped[..at].fill(0);
            flipped[at] = flipped[at].wrapping_sub(open[at]) & open[at];
            x.bits = std::array::from_fn(|at| base[at] ^ flipped[at]);
            result = result.or(self.plain(&x), x.result, why);
        }
    }

    /// Allows what fast-math flags and flushing of denormals allow.
    fn with_fast_math(&self, result: Lane, lanes: &[Lane]) -> Lane {
        let x = &self.operands;
        let has = |flags| x.modifiers.fast_math.intersects(flags);
        if result.kind.is_contagious() || result.kind.undef_origin().is_some() {
            return result;
        }
        let floats = || {
            let all = lanes.iter().copied().zip(x.types).chain([(result, x.result)]);
            all.filter_map(|(lane, ty)| Some((lane, ty.format()?)))
        };
        let mut banned = FloatClass::empty();
        banned.set(FloatClass::NAN, has(FastMath::NO_NANS));
        banned.set(FloatClass::INFINITY, has(FastMath::NO_INFINITIES));
        if !banned.is_empty() {
            let is_settled = |lane: Lane, format: FloatFormat| match lane.kind {
                LaneKind::Nan(_) => true,
                LaneKind::Near(_, ulps) => format.magnitude(lane.bits) + u128::from(ulps) < format.infinity(),
                _ => format.magnitude(lane.open) == 0,
            };
            if floats().any(|(lane, format)| !is_settled(lane, format)) {
                return Lane::wholly(x.result, result.bits, LaneKind::Unknown);
            } else if floats().any(|(lane, format)| banned.contains(format.class(lane.bits))) {
                return Lane::wholly(x.result, result.bits, self.context.invalid);
            }
        }
        let anything = Lane::wholly(
            x.result,
            result.bits,
            if banned.is_empty() { LaneKind::Unspecified } else { LaneKind::Unknown },
        );
        let is_arithmetic = matches!(self.function, LaneFunction::Real(..) | LaneFunction::Loose(_));
        let is_inexact = matches!(self.function, LaneFunction::Real(_, precision) if precision != Precision::Exact);
        let flushes = has(FastMath::FLUSH) && self.function.propagation() != Propagation::Sign;
        if flushes && floats().any(|(lane, format)| format.is_denormal(lane.bits)) {
            return anything;
        } else if (is_arithmetic && has(FastMath::REASSOCIATE))
            || (is_inexact && has(FastMath::RECIPROCAL | FastMath::APPROXIMATE))
        {
            // Alone, it can only be approximated. Together with others, whose results are open by now,
            // it can be rewritten into anything.
            let is_moderate = |(lane, format): (Lane, FloatFormat)| format.is_moderate(lane.bits);
            let is_alone =
                lanes.iter().all(|lane| lane.is_exact()) && !self.context.on_device && floats().all(is_moderate);
            return match (x.result, result.kind) {
                (Scalar::Float(format), LaneKind::Exact | LaneKind::Near(..)) if is_alone => {
                    result.loosened(format, half_the_digits(format))
                }
                _ => anything,
            };
        }
        let mut result = result;
        if has(FastMath::NO_SIGNED_ZEROS) {
            let unsigned = |lane: Lane, ty: Scalar| match ty.format() {
                Some(format) if format.magnitude(lane.bits) == 0 && lane.is_exact() => {
                    Lane::partly(ty, lane.bits, format.sign_bit(), LaneKind::Unspecified)
                }
                _ => lane,
            };
            let loose: Vec<Lane> = lanes.iter().zip(x.types).map(|(&lane, ty)| unsigned(lane, ty)).collect();
            if loose != lanes {
                result = self.widen(self.plain(x), &loose);
            }
            result = unsigned(result, x.result);
        }
        match x.result {
            // An open last place keeps whatever is computed from it open, as it may be fused with that.
            Scalar::Float(format) if is_arithmetic && has(FastMath::CONTRACT) => match result.kind {
                LaneKind::Unspecified => anything,
                _ => result.loosened(format, 1),
            },
            _ => result,
        }
    }
}

/// The ulps of a function that has no stated accuracy.
fn half_the_digits(format: FloatFormat) -> u128 {
    1 << (format.fraction_bits() / 2 + 1)
}
