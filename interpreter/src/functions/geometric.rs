//! Functions whose error is relative to their operands, since their terms may cancel.

use smallvec::SmallVec;

use crate::value::{Format, Kind, Lane, Scalar};

/// Roundings allowed for, which is more than OpenCL allows any of these on four lanes.
const ROUNDINGS: f64 = 16.0;

/// One lane of the result, and the size of the terms behind it; `None` where it is undefined.
type Formula = fn(&[Vector; 3], usize) -> Option<(f64, f64)>;

#[derive(Clone, Copy, Debug)]
pub struct Geometric {
    formula: Formula,
    /// Whether OpenCL asks only for the accuracy of a half.
    is_fast: bool,
    selects_by_sign: bool,
}

/// An operand. A scalar stands for a vector of copies.
#[derive(Default)]
struct Vector(SmallVec<[f64; 4]>);

impl Vector {
    fn at(&self, lane: usize) -> f64 {
        self.0.get(lane).or(self.0.first()).copied().unwrap_or(0.0)
    }

    fn sum(&self, term: impl Fn(usize) -> f64) -> f64 {
        (0..self.0.len()).map(term).sum()
    }

    fn dot(&self, other: &Self) -> (f64, f64) {
        let product = |lane| self.at(lane) * other.at(lane);
        (self.sum(product), self.sum(|lane| product(lane).abs()))
    }

    fn distance(&self, other: &Self) -> f64 {
        self.sum(|lane| (self.at(lane) - other.at(lane)).powi(2)).sqrt()
    }
}

impl Geometric {
    pub fn named(name: &str) -> Option<Self> {
        let formula: Formula = match name.trim_start_matches("fast_") {
            "Dot" => |[x, y, _], _| Some(x.dot(y)),
            "length" | "distance" => |[x, y, _], _| Some((x.distance(y), x.distance(y))),
            "normalize" => |[x, zero, _], lane| Some((x.at(lane) / x.distance(zero), 1.0)),
            "cross" => cross,
            "mix" => |operands, lane| mix(operands, lane).filter(|_| (0.0..=1.0).contains(&operands[2].at(lane))),
            "FMix" => mix,
            "smoothstep" => smoothstep,
            "FaceForward" => face_forward,
            "Reflect" => reflect,
            "Refract" => refract,
            _ => return None,
        };
        Some(Self { formula, is_fast: name.starts_with("fast_"), selects_by_sign: name == "FaceForward" })
    }

    /// One lane of the result. Where it is undefined, it is only left unspecified: these
    /// functions reach SPIR-V unchanged, so nothing is learnt from tracking that.
    pub fn evaluate(self, format: Format, operands: &[&[Lane]], lane: usize) -> Lane {
        let mut vectors: [Vector; 3] = Default::default();
        for (vector, lanes) in vectors.iter_mut().zip(operands) {
            vector.0.extend(lanes.iter().map(|lane| format.decode(lane.bits)));
        }
        if self.selects_by_sign
            && let [_, Vector(left), Vector(right)] = &mut vectors
            && let ([left], [right]) = (&mut left[..], &mut right[..])
        {
            // A dot product of scalars is one multiplication, whose result may underflow to zero.
            (*left, *right) = (format.decode(format.encode(*left * *right)), 1.0);
        }
        let result = (self.formula)(&vectors, lane);
        let (value, scale) = result.unwrap_or((f64::NAN, f64::NAN));
        let bits = if self.selects_by_sign {
            // It gives its first operand or the negation of that, so even a NaN keeps its bits.
            let negates = !vectors[1].dot(&vectors[2]).0.lt(&0.0);
            operands[0][lane].bits ^ if negates { format.encode(-0.0) } else { 0 }
        } else {
            format.encode(value)
        };
        let kind = operands.iter().copied().flatten().fold(Kind::Exact, |kind, lane| kind.mix(lane.kind));
        // Beyond this range a square may overflow or lose digits.
        let limit = libm::scalbn(1.0, format.bias() / 2 - 2);
        let is_tame = |value: &f64| *value == 0.0 || (1.0 / limit..=limit).contains(&value.abs());
        if kind != Kind::Exact || !value.is_finite() || !vectors.iter().flat_map(|vector| &vector.0).all(is_tame) {
            return Lane::wholly(Scalar::Float(format), bits, kind.mix(Kind::Unspecified));
        }
        let digits = if self.is_fast { Format::Half } else { format }.fraction_bits();
        let error = libm::scalbn(scale * ROUNDINGS, -(digits as i32));
        let ulps = [value - error, value + error].map(|bound| format.ulps(bits, format.encode(bound)));
        Lane::exact(bits).loosened(format, ulps[0].max(ulps[1]) + 1)
    }
}

fn cross([x, y, _]: &[Vector; 3], lane: usize) -> Option<(f64, f64)> {
    let (next, last) = ((lane + 1) % 3, (lane + 2) % 3);
    let (plus, minus) = (x.at(next) * y.at(last), x.at(last) * y.at(next));
    Some(if lane < 3 { (plus - minus, plus.abs() + minus.abs()) } else { (0.0, 0.0) })
}

fn mix(operands: &[Vector; 3], lane: usize) -> Option<(f64, f64)> {
    let [x, y, share] = operands.each_ref().map(|vector| vector.at(lane));
    Some((x + (y - x) * share, (x.abs() + y.abs()) * (1.0 + share.abs())))
}

fn smoothstep(operands: &[Vector; 3], lane: usize) -> Option<(f64, f64)> {
    let [low, high, x] = operands.each_ref().map(|vector| vector.at(lane));
    let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
    (low < high).then_some((t * t * (3.0 - 2.0 * t), 6.0))
}

fn face_forward([normal, incident, reference]: &[Vector; 3], lane: usize) -> Option<(f64, f64)> {
    let (dot, scale) = reference.dot(incident);
    let value = if dot < 0.0 { normal.at(lane) } else { -normal.at(lane) };
    // So close to zero, rounding decides the sign.
    Some((value, if dot.abs() * 64.0 < scale { f64::INFINITY } else { 0.0 }))
}

fn reflect([incident, normal, _]: &[Vector; 3], lane: usize) -> Option<(f64, f64)> {
    let (dot, scale) = normal.dot(incident);
    let (incident, normal) = (incident.at(lane), normal.at(lane));
    Some((incident - 2.0 * dot * normal, incident.abs() + 2.0 * scale * normal.abs()))
}

fn refract([incident, normal, ratio]: &[Vector; 3], lane: usize) -> Option<(f64, f64)> {
    let ((dot, scale), ratio) = (normal.dot(incident), ratio.at(0));
    let k = 1.0 - ratio * ratio * (1.0 - dot * dot);
    let k_scale = 1.0 + ratio * ratio * (1.0 + scale * scale);
    let (incident, normal) = (ratio * incident.at(lane), normal.at(lane));
    let value = if k < 0.0 { 0.0 } else { incident - (ratio * dot + k.sqrt()) * normal };
    let scale = incident.abs() + (ratio.abs() * scale + k_scale / k.abs().sqrt()) * normal.abs();
    Some((value, if k.abs() * 64.0 < k_scale { f64::INFINITY } else { scale }))
}
