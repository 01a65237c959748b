//! Functions whose error is relative to their operands, since their terms may cancel.

use smallvec::SmallVec;

use crate::value::{FloatFormat, Lane, LaneKind, Scalar};

/// Roundings allowed for, which is more than OpenCL allows any of these on four lanes.
const ROUNDINGS: f64 = 16.0;

/// A value this many times smaller than its terms is so close to zero that rounding decides its sign.
const CANCELLATION: f64 = 64.0;

/// The size of the terms of `t * t * (3 - 2 * t)`, with room for the error of `t` itself.
const SMOOTHSTEP_SCALE: f64 = 6.0;

/// An operation on whole vectors. OpenCL asks only for the accuracy of a half from the fast ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometric {
    Dot,
    /// With one operand it is the length.
    Distance,
    FastDistance,
    Normalize,
    FastNormalize,
    Cross,
    /// OpenCL's, which is undefined for a share outside 0 to 1.
    BoundedMix,
    /// GLSL's, which extrapolates.
    Mix,
    Smoothstep,
    FaceForward,
    Reflect,
    Refract,
}

/// One lane of a result.
struct Estimate {
    value: f64,
    /// The size of the terms behind it, which its error is relative to.
    scale: f64,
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

    fn dot(&self, other: &Self) -> Estimate {
        let product = |lane| self.at(lane) * other.at(lane);
        Estimate { value: self.sum(product), scale: self.sum(|lane| product(lane).abs()) }
    }

    fn distance(&self, other: &Self) -> f64 {
        self.sum(|lane| (self.at(lane) - other.at(lane)).powi(2)).sqrt()
    }
}

impl Geometric {
    /// Gives `None` where the result is undefined.
    fn estimate(self, operands: &[Vector; 3], lane: usize) -> Option<Estimate> {
        let [x, y, z] = operands;
        Some(match self {
            Self::Dot => x.dot(y),
            Self::Distance | Self::FastDistance => Estimate { value: x.distance(y), scale: x.distance(y) },
            Self::Normalize | Self::FastNormalize => Estimate { value: x.at(lane) / x.distance(y), scale: 1.0 },
            Self::Cross => cross(x, y, lane),
            Self::BoundedMix if !(0.0..=1.0).contains(&z.at(lane)) => return None,
            Self::BoundedMix | Self::Mix => mix(x.at(lane), y.at(lane), z.at(lane)),
            Self::Smoothstep => smoothstep(x.at(lane), y.at(lane), z.at(lane))?,
            Self::FaceForward => face_forward(operands, lane),
            Self::Reflect => reflect(operands, lane),
            Self::Refract => refract(operands, lane),
        })
    }

    /// One lane of the result. Where it is undefined, it is only left unspecified: these
    /// functions reach SPIR-V unchanged, so nothing is learnt from tracking that.
    pub fn evaluate(self, format: FloatFormat, operands: &[&[Lane]], lane: usize) -> Lane {
        let mut vectors: [Vector; 3] = Default::default();
        for (vector, lanes) in vectors.iter_mut().zip(operands) {
            vector.0.extend(lanes.iter().map(|lane| format.decode(lane.bits)));
        }
        if self == Self::FaceForward
            && let [_, Vector(left), Vector(right)] = &mut vectors
            && let ([left], [right]) = (&mut left[..], &mut right[..])
        {
            // A dot product of scalars is one multiplication, whose result may underflow to zero.
            (*left, *right) = (format.decode(format.encode(*left * *right)), 1.0);
        }
        let undefined = Estimate { value: f64::NAN, scale: f64::NAN };
        let Estimate { value, scale } = self.estimate(&vectors, lane).unwrap_or(undefined);
        let bits = if self == Self::FaceForward {
            // It gives its first operand or the negation of that, so even a NaN keeps its bits.
            let negates = !vectors[1].dot(&vectors[2]).value.lt(&0.0);
            operands[0][lane].bits ^ if negates { format.encode(-0.0) } else { 0 }
        } else {
            format.encode(value)
        };
        let kind = operands.iter().copied().flatten().fold(LaneKind::Exact, |kind, lane| kind.mix(lane.kind));
        // Beyond this range a square may overflow or lose digits.
        let limit = libm::scalbn(1.0, format.bias() / 2 - 2);
        let is_in_range = |value: &f64| *value == 0.0 || (1.0 / limit..=limit).contains(&value.abs());
        if kind != LaneKind::Exact
            || !value.is_finite()
            || !vectors.iter().flat_map(|vector| &vector.0).all(is_in_range)
        {
            return Lane::wholly(Scalar::Float(format), bits, kind.mix(LaneKind::Unspecified));
        }
        let is_fast = matches!(self, Self::FastDistance | Self::FastNormalize);
        let digits = if is_fast { FloatFormat::Half } else { format }.fraction_bits();
        let error = libm::scalbn(scale * ROUNDINGS, -(digits as i32));
        let ulps = [value - error, value + error].map(|bound| format.ulps(bits, format.encode(bound)));
        Lane::exact(bits).loosened(format, ulps[0].max(ulps[1]) + 1)
    }
}

fn cross(x: &Vector, y: &Vector, lane: usize) -> Estimate {
    if lane >= 3 {
        return Estimate { value: 0.0, scale: 0.0 };
    }
    let (next, last) = ((lane + 1) % 3, (lane + 2) % 3);
    let (plus, minus) = (x.at(next) * y.at(last), x.at(last) * y.at(next));
    Estimate { value: plus - minus, scale: plus.abs() + minus.abs() }
}

fn mix(x: f64, y: f64, share: f64) -> Estimate {
    Estimate { value: x + (y - x) * share, scale: (x.abs() + y.abs()) * (1.0 + share.abs()) }
}

fn smoothstep(low: f64, high: f64, x: f64) -> Option<Estimate> {
    let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
    (low < high).then_some(Estimate { value: t * t * (3.0 - 2.0 * t), scale: SMOOTHSTEP_SCALE })
}

fn face_forward([normal, incident, reference]: &[Vector; 3], lane: usize) -> Estimate {
    let Estimate { value: dot, scale } = reference.dot(incident);
    let value = if dot < 0.0 { normal.at(lane) } else { -normal.at(lane) };
    Estimate { value, scale: if dot.abs() * CANCELLATION < scale { f64::INFINITY } else { 0.0 } }
}

fn reflect([incident, normal, _]: &[Vector; 3], lane: usize) -> Estimate {
    let Estimate { value: dot, scale } = normal.dot(incident);
    let (incident, normal) = (incident.at(lane), normal.at(lane));
    Estimate { value: incident - 2.0 * dot * normal, scale: incident.abs() + 2.0 * scale * normal.abs() }
}

fn refract([incident, normal, ratio]: &[Vector; 3], lane: usize) -> Estimate {
    let (Estimate { value: dot, scale }, ratio) = (normal.dot(incident), ratio.at(0));
    let k = 1.0 - ratio * ratio * (1.0 - dot * dot);
    let k_scale = 1.0 + ratio * ratio * (1.0 + scale * scale);
    let (incident, normal) = (ratio * incident.at(lane), normal.at(lane));
    let value = if k < 0.0 { 0.0 } else { incident - (ratio * dot + k.sqrt()) * normal };
    let scale = incident.abs() + (ratio.abs() * scale + k_scale / k.abs().sqrt()) * normal.abs();
    Estimate { value, scale: if k.abs() * CANCELLATION < k_scale { f64::INFINITY } else { scale } }
}
