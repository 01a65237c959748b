//! Applies a function to lanes that may have open bits.
//!
//! The result's value is always the function of the operands' values, so a run is one execution
//! that the specifications allow. Its open bits cover every other.

use super::licence::{
    ANY_LIBRARY, APPROXIMATE, CONTRACT, FLUSH, NO_INFINITIES, NO_NANS, NO_SIGNED_ZEROS, REASSOCIATE, RECIPROCAL,
};
use super::{Function, Modifiers, Operands, Precision, Spread};
use crate::value::{Format, Kind, Lane, Scalar, low_bits};

/// Up to so many open bits, every possible value is tried.
const MAX_TRIED_BITS: u32 = 4;

/// Allows for the error of our own `libm`.
const OWN_ULPS: u32 = 2;

/// What a result depends on besides the function and its operands.
#[derive(Clone, Copy)]
pub struct Surroundings {
    /// The kind of a result that the function doesn't define.
    pub invalid: Kind,
    pub on_device: bool,
    pub pointer_width: u32,
}

/// One instruction's function, ready for each of its lanes.
pub struct Evaluator {
    function: Function,
    operands: Operands,
    around: Surroundings,
}

impl Evaluator {
    #[inline]
    pub fn new(
        function: Function,
        modifiers: Modifiers,
        result: Scalar,
        types: [Scalar; Function::MAX_OPERANDS],
        around: Surroundings,
    ) -> Self {
        Self { function, operands: Operands { bits: [0; Function::MAX_OPERANDS], types, result, modifiers }, around }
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
        if self.operands.modifiers.licence == 0 { result } else { self.with_licence(result, lanes) }
    }

    #[inline]
    fn plain(&self, x: &Operands) -> Lane {
        let exact = |bits| Lane::exact(bits & x.result.mask());
        let invalid = || Lane::void(x.result, self.around.invalid);
        match self.function {
            Function::Total(function, _) => exact(function(x)),
            Function::Partial(function, _) => function(x).map_or_else(invalid, exact),
            Function::Loose(function) => function(x).unwrap_or_else(invalid),
            Function::Real(function, precision) => self.rounded(function(x), precision),
        }
    }

    fn rounded(&self, value: f64, precision: Precision) -> Lane {
        let (format, modifiers) = (self.operands.result_format(), self.operands.modifiers);
        let bits = modifiers.rounding.map_or_else(|| format.encode(value), |mode| format.round(value, mode));
        let lane = Lane::number(format, bits);
        match precision {
            Precision::Exact => lane,
            Precision::Ieee(ulps) if ulps == 0 || !self.around.on_device => lane,
            Precision::Native if self.around.on_device => Lane::wholly(self.operands.result, bits, Kind::Unspecified),
            Precision::Ieee(ulps) => lane.loosened(format, ulps.into()),
            Precision::Ulps(ulps) if modifiers.licence & ANY_LIBRARY == 0 => {
                lane.loosened(format, (ulps + OWN_ULPS).into())
            }
            Precision::Ulps(_) | Precision::Native => lane.loosened(format, half_the_digits(format)),
        }
    }

    /// Opens the bits of `result` that depend on open bits of the operands.
    fn widen(&self, result: Lane, lanes: &[Lane]) -> Lane {
        let (ty, spread) = (self.operands.result, self.function.spread());
        let kind = lanes.iter().fold(Kind::Exact, |kind, lane| kind.mix(lane.kind));
        if kind.is_contagious() {
            return Lane::wholly(ty, result.bits, kind);
        }
        if let Some(open) = self.open_bits(lanes) {
            if !result.is_exact() {
                return result;
            }
            return match (spread, lanes[0].kind, lanes.get(1).map_or(Kind::Exact, |lane| lane.kind)) {
                (Spread::Subtract, Kind::Address(a), Kind::Address(b))
                    if a == b && ty.width() <= self.around.pointer_width =>
                {
                    result
                }
                (Spread::Add | Spread::Subtract, kept @ Kind::Address(_), Kind::Exact)
                | (Spread::Add, Kind::Exact, kept @ Kind::Address(_))
                | (Spread::Sign, kept @ (Kind::Nan(_) | Kind::Near(..)), Kind::Exact) => {
                    Lane::partly(ty, result.bits, open, kept)
                }
                (Spread::Resize, kept @ Kind::Address(_), _) if ty.width() >= self.around.pointer_width => {
                    Lane::partly(ty, result.bits, open, kept)
                }
                _ => Lane::partly(ty, result.bits, open, kind),
            };
        }
        self.try_all(result, lanes, kind).unwrap_or_else(|| {
            let is_total = matches!(self.function, Function::Total(..) | Function::Real(..));
            Lane::wholly(ty, result.bits, if is_total { kind } else { self.perhaps_invalid(kind) })
        })
    }

    /// The kind of a result that open operands of kind `kind` may or may not make invalid.
    pub fn perhaps_invalid(&self, kind: Kind) -> Kind {
        match (kind, self.around.invalid) {
            (Kind::Poison(_), _) | (Kind::Undefined(_), Kind::Undefined(_)) => kind,
            _ => Kind::Unknown,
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
        match self.function.spread() {
            Spread::All => None,
            Spread::And => Some(either & (a.bits | a.open) & (b.bits | b.open)),
            Spread::Or => Some(either & (!a.bits | a.open) & (!b.bits | b.open)),
            Spread::Xor => Some(either),
            Spread::Multiply if a == Lane::ZERO || b == Lane::ZERO => Some(0),
            Spread::Add | Spread::Subtract | Spread::Multiply => Some(carried),
            Spread::Move(count) => moved(count),
            Spread::Resize => moved(1),
            Spread::Sign => {
                let sign = x.result.sign_bit();
                let flipped = Operands { bits: [a.bits ^ (a.open & sign), b.bits ^ (b.open & sign), 0, 0], ..*x };
                Some((a.open & !sign) | (self.plain(x).bits ^ self.plain(&flipped).bits))
            }
            Spread::Equality => Some(((a.bits ^ b.bits) & !either == 0).into()),
            Spread::Order { signed } => {
                let sign = if signed { x.types[0].sign_bit() } else { 0 };
                let least = |lane: Lane| (lane.bits & !lane.open) | (lane.open & sign);
                let greatest = |lane: Lane| least(lane) ^ lane.open;
                let at = |a, b| self.plain(&Operands { bits: [a, b, 0, 0], ..*x });
                Some((at(least(a), greatest(b)) != at(greatest(a), least(b))).into())
            }
        }
    }

    /// Joins the results for every value of the operands, if they have few.
    fn try_all(&self, mut result: Lane, lanes: &[Lane], why: Kind) -> Option<Lane> {
        let mut x = self.operands;
        let mut open = [0; Function::MAX_OPERANDS];
        for (at, lane) in lanes.iter().enumerate() {
            open[at] = lane.open;
            if let Kind::Nan(format) = lane.kind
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
        let (base, mut flipped) = (x.bits, [0u128; Function::MAX_OPERANDS]);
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
    fn with_licence(&self, result: Lane, lanes: &[Lane]) -> Lane {
        let x = &self.operands;
        let has = |flags: u16| x.modifiers.licence & flags != 0;
        if result.kind.is_contagious() || result.kind.cause().is_some() {
            return result;
        }
        let floats = || {
            let all = lanes.iter().copied().zip(x.types).chain([(result, x.result)]);
            all.filter_map(|(lane, ty)| Some((lane, ty.format()?)))
        };
        let banned = if has(NO_NANS) { 0x3 } else { 0 } | if has(NO_INFINITIES) { 0x204 } else { 0 };
        if banned != 0 {
            let is_settled = |lane: Lane, format: Format| match lane.kind {
                Kind::Nan(_) => true,
                Kind::Near(_, ulps) => format.magnitude(lane.bits) + u128::from(ulps) < format.infinity(),
                _ => format.magnitude(lane.open) == 0,
            };
            if floats().any(|(lane, format)| !is_settled(lane, format)) {
                return Lane::wholly(x.result, result.bits, Kind::Unknown);
            } else if floats().any(|(lane, format)| format.class(lane.bits) & banned != 0) {
                return Lane::wholly(x.result, result.bits, self.around.invalid);
            }
        }
        let anything = Lane::wholly(x.result, result.bits, if banned == 0 { Kind::Unspecified } else { Kind::Unknown });
        let is_arithmetic = matches!(self.function, Function::Real(..) | Function::Loose(_));
        let is_inexact = matches!(self.function, Function::Real(_, precision) if precision != Precision::Exact);
        let flushes = has(FLUSH) && self.function.spread() != Spread::Sign;
        if flushes && floats().any(|(lane, format)| format.is_denormal(lane.bits)) {
            return anything;
        } else if (is_arithmetic && has(REASSOCIATE)) || (is_inexact && has(RECIPROCAL | APPROXIMATE)) {
            // Alone, it can only be approximated. Together with others, whose results are open by now,
            // it can be rewritten into anything.
            let is_moderate = |(lane, format): (Lane, Format)| format.is_moderate(lane.bits);
            let is_alone =
                lanes.iter().all(|lane| lane.is_exact()) && !self.around.on_device && floats().all(is_moderate);
            return match (x.result, result.kind) {
                (Scalar::Float(format), Kind::Exact | Kind::Near(..)) if is_alone => {
                    result.loosened(format, half_the_digits(format))
                }
                _ => anything,
            };
        }
        let mut result = result;
        if has(NO_SIGNED_ZEROS) {
            let unsigned = |lane: Lane, ty: Scalar| match ty.format() {
                Some(format) if format.magnitude(lane.bits) == 0 && lane.is_exact() => {
                    Lane::partly(ty, lane.bits, format.sign_bit(), Kind::Unspecified)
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
            Scalar::Float(format) if is_arithmetic && has(CONTRACT) => match result.kind {
                Kind::Unspecified => anything,
                _ => result.loosened(format, 1),
            },
            _ => result,
        }
    }
}

/// The ulps of a function that has no stated accuracy.
fn half_the_digits(format: Format) -> u128 {
    1 << (format.fraction_bits() / 2 + 1)
}
