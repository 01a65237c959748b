//! Sets of types: what an operation accepts, how a type is repaired to fit, and how one is drawn.

use std::collections::{BTreeSet, HashMap};

use rand::Rng;
use rand::seq::IndexedRandom;
use strum::{EnumIter, EnumString, IntoStaticStr};

use super::class::ELEMENTS;
use super::encoding::{LANES, LENGTHS, MAX_DEPTH, MAX_WEIGHT};
use super::{AddrSpace, Element, Form, IrType, MAX_SHADER_LANES};
use crate::feature::Feature;
use crate::table::{Parsed, TableWord};
use crate::tuning;

/// How OpenCL C, which has signed and unsigned types, sees an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
pub(crate) enum Sign {
    #[strum(to_string = "s")]
    Signed,
    #[strum(to_string = "u")]
    Unsigned,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TypeSet {
    /// A bit for each `Element`.
    elements: u32,
    /// A bit for each number of lanes, with bit 0 for scalars.
    lanes: u32,
    aggregates: bool,
    /// Whether to keep to what HLSL has.
    shader: bool,
    /// None leaves the choice to the step.
    pub sign: Option<Sign>,
}

/// What may stand between the angle brackets of a set, beside a number of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, EnumIter, IntoStaticStr)]
enum SetForm {
    #[strum(to_string = "s")]
    Scalar,
    #[strum(to_string = "v")]
    Vector,
    #[strum(to_string = "a")]
    Aggregate,
}

const SCALAR: u32 = 1;
const SINGLE_LANE: u32 = 1 << 1;
const VECTOR_LANES: u32 = 1 << 2 | 1 << 3 | 1 << 4 | 1 << 8 | 1 << 16;
const SHADER_LANES: u32 = SCALAR | 1 << 2 | 1 << 3 | 1 << 4;
const MATRIX_LANES: u32 = 1 << 6 | 1 << 8 | 1 << 9 | 1 << 12 | 1 << 16;

/// Every word of the notation for sets.
#[cfg(test)]
pub(crate) fn words() -> Vec<&'static str> {
    [ELEMENTS.map(|(_, name, _)| name).to_vec(), SetForm::words(), Sign::words()].concat()
}

impl TypeSet {
    /// Every type that a step can name.
    pub const ALL: Self = Self {
        elements: !(1 << Element::None as u32),
        lanes: SCALAR | SINGLE_LANE | VECTOR_LANES,
        aggregates: true,
        shader: false,
        sign: None,
    };

    /// Reads the tables' notation, as in `u:int+odd<s,v>`.
    pub fn parse(text: &str, named: &HashMap<&str, Self>) -> Parsed<Self> {
        if let Some((sign, rest)) = text.split_once(':') {
            return Ok(Self { sign: Some(Sign::read("sign", sign)?), ..Self::parse(rest, named)? });
        }
        let (terms, forms) = text.split_once('<').map_or((text, None), |(terms, forms)| (terms, Some(forms)));
        let mut set = Self::default();
        for term in terms.split('+').filter(|&term| term != "-") {
            let term = match ELEMENTS.iter().find(|(_, name, _)| *name == term) {
                Some(&(element, ..)) => Self { elements: 1 << element as u32, lanes: SCALAR, ..Self::default() },
                None => *named.get(term).ok_or_else(|| format!("unknown type set {term:?}"))?,
            };
            set.elements |= term.elements;
            set.lanes |= term.lanes;
            set.aggregates |= term.aggregates;
        }
        if let Some(forms) = forms {
            set.lanes = 0;
            for form in forms.strip_suffix('>').ok_or("a type set lacks its `>`")?.split(',') {
                match form.parse::<u8>() {
                    Ok(lanes) if LANES.contains(&lanes) => set.lanes |= 1 << lanes,
                    _ => match SetForm::read("form", form)? {
                        SetForm::Scalar => set.lanes |= SCALAR,
                        SetForm::Vector => set.lanes |= VECTOR_LANES,
                        SetForm::Aggregate => set.aggregates = true,
                    },
                }
            }
        }
        Ok(set)
    }

    /// Whether every member is a float or a vector of floats.
    pub fn is_all_float(self) -> bool {
        !self.is_absent() && !self.aggregates && self.elements().all(|element| element.example().is_float())
    }

    /// Whether the operation has no type here.
    pub fn is_absent(self) -> bool {
        self.elements == 0
    }

    /// The part of the set that HLSL has, if there is any. With `matrices`, those count among its vectors.
    pub fn for_shaders(self, matrices: bool) -> Option<Self> {
        use Element::{Bool, Double, Float, Half, Int16, Int32, Int64};
        let hlsl = [Bool, Int16, Int32, Int64, Half, Float, Double].iter().fold(0, |bits, &e| bits | 1 << e as u32);
        let long = if self.lanes & VECTOR_LANES == VECTOR_LANES { MATRIX_LANES } else { self.lanes & MATRIX_LANES };
        let lanes = self.lanes & SHADER_LANES | if matrices { long } else { 0 };
        let set = Self { elements: self.elements & hlsl, lanes, shader: true, ..self };
        (self.is_absent() || (set.elements != 0 && (set.lanes != 0 || set.aggregates))).then_some(set)
    }

    fn elements(self) -> impl Iterator<Item = Element> {
        ELEMENTS.iter().map(|&(element, ..)| element).filter(move |&element| self.elements & 1 << element as u32 != 0)
    }

    fn lane_counts(self) -> impl Iterator<Item = Option<u8>> {
        let all = [None].into_iter().chain(LANES.map(Some));
        all.filter(move |lanes| self.lanes & 1 << lanes.unwrap_or(0) != 0)
    }

    /// What the members of this set's aggregates may be.
    fn members(self) -> Self {
        let lanes = if self.lanes == 0 { SCALAR | VECTOR_LANES } else { self.lanes | SCALAR };
        Self { lanes: if self.shader { lanes & SHADER_LANES } else { lanes }, ..self }
    }

    /// The type itself if it is in the set, or else a member that resembles it.
    pub fn repair(self, ty: &IrType) -> IrType {
        if self.is_absent() {
            return IrType::Void;
        }
        match (ty.is_aggregate(), self.aggregates) {
            (true, true) if self.shader && (ty.is_packed() || ty.member_count() == 0) => {
                let fields = if ty.parts().is_empty() { &[super::I32] } else { ty.parts() };
                self.repair(&IrType::structure(fields.iter().cloned()))
            }
            (true, true) => ty.map_parts(|part| self.members().repair(part)),
            (true, false) => self.repair(ty.parts().first().unwrap_or(&super::I32)),
            (false, _) if self.lanes == 0 => {
                IrType::structure([self.members().repair(ty.parts().first().unwrap_or(ty))])
            }
            (false, _) => self.repair_leaf(ty),
        }
    }

    fn repair_leaf(self, ty: &IrType) -> IrType {
        let class = Element::of(ty);
        let element = match ty.element() {
            _ if self.elements & 1 << class as u32 == 0 => {
                nth_wrapping(self.elements(), (class as usize).saturating_sub(1)).example()
            }
            // Constant memory has an initialiser, and only a constant's address is the same for every work-item.
            IrType::Pointer(AddrSpace::Constant, pointee) => {
                pointee.without_matrices().with_constant_pointers().pointer(AddrSpace::Constant)
            }
            element => element.without_matrices(),
        };
        let lanes = ty.lanes().unwrap_or(0);
        match element.bits() {
            0 => element,
            _ if self.lanes & 1 << lanes != 0 => element.with_lanes(ty.lanes()),
            _ => element.with_lanes(nth_wrapping(self.lane_counts(), lanes.into())),
        }
    }

    /// A random member, made of enabled features as far as the set has any.
    pub fn draw(self, rng: &mut impl Rng, enabled: &BTreeSet<Feature>) -> IrType {
        if self.is_absent() { IrType::Void } else { self.draw_within(rng, enabled, MAX_DEPTH) }
    }

    fn draw_within(self, rng: &mut impl Rng, enabled: &BTreeSet<Feature>, depth: u32) -> IrType {
        let on = |feature: Option<Feature>| feature.is_none_or(|feature| enabled.contains(&feature));
        let mut aggregates: Vec<Form> =
            [Form::Array, Form::Struct, Form::PackedStruct].into_iter().filter(|form| on(form.feature())).collect();
        if self.lanes == 0 && aggregates.is_empty() {
            aggregates = vec![Form::Array, Form::Struct];
        }
        let wants_aggregate = self.lanes == 0 || (self.aggregates && depth > 0 && tuning::AGGREGATE_TYPE.draw(rng));
        if let Some(&form) = aggregates.choose(rng).filter(|_| wants_aggregate) {
            let members = Self { aggregates: on(Form::Nested.feature()), ..self.members() };
            let empty = on(Form::ZeroSize.feature()) && tuning::EMPTY_STRUCT.draw(rng);
            let count =
                if form == Form::Array { 1 } else { rng.random_range(tuning::STRUCT_FIELDS) * usize::from(!empty) };
            let fields: Vec<IrType> = (0..count).map(|_| members.draw_within(rng, enabled, depth - 1)).collect();
            let ty = match form {
                Form::Array => fields[0].array(*LENGTHS.choose(rng).expect("lengths")),
                _ => IrType::Struct { packed: form == Form::PackedStruct, fields: fields.into() },
            };
            return if ty.weight() > MAX_WEIGHT { ty.parts()[0].clone() } else { ty };
        }
        let usable = |element: &Element| on(element.feature()) && (depth > 0 || element.example().bits() > 0);
        let element = match prefer(rng, self.elements(), usable) {
            Element::OddInt => IrType::Int(*tuning::ODD_WIDTHS.choose(rng).expect("widths")),
            Element::WideInt => IrType::Int(*tuning::WIDE_WIDTHS.choose(rng).expect("widths")),
            element => element.example(),
        };
        if let IrType::Pointer(space, _) = element {
            return Self::ALL.draw_within(rng, enabled, (depth - 1).min(tuning::POINTEE_DEPTH)).pointer(space);
        }
        let scalar = self.lanes & SCALAR != 0 && tuning::SCALAR_TYPE.draw(rng);
        let usable = |lanes: &Option<u8>| on(Form::outermost(&element.with_lanes(*lanes)).feature());
        element.with_lanes(if scalar { None } else { prefer(rng, self.lane_counts(), usable) })
    }
}

fn nth_wrapping<T: Copy>(items: impl Iterator<Item = T>, index: usize) -> T {
    let items: Vec<T> = items.collect();
    items[index % items.len()]
}

/// A random item that passes the test, or else the first item.
fn prefer<T: Copy>(rng: &mut impl Rng, items: impl Iterator<Item = T>, test: impl Fn(&T) -> bool) -> T {
    let items: Vec<T> = items.collect();
    let preferred: Vec<T> = items.iter().copied().filter(test).collect();
    *preferred.choose(rng).unwrap_or(&items[0])
}

impl IrType {
    /// This type with four lanes in each vector that only a shader can have.
    fn without_matrices(&self) -> Self {
        match self.lanes() {
            Some(lanes) if TypeSet::ALL.lanes & 1 << lanes == 0 => self.with_lanes(Some(MAX_SHADER_LANES)),
            _ => self.map_parts(Self::without_matrices),
        }
    }

    /// This type with every pointer in it moved to the constant address space.
    pub(crate) fn with_constant_pointers(&self) -> Self {
        match self {
            Self::Pointer(_, pointee) => pointee.with_constant_pointers().pointer(AddrSpace::Constant),
            _ => self.map_parts(Self::with_constant_pointers),
        }
    }
}
