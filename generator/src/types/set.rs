//! Sets of types: what an operation accepts, how a type is repaired to fit, and how one is drawn.

use std::collections::{BTreeSet, HashMap};

use rand::Rng;
use rand::seq::IndexedRandom;

use super::class::ELEMENTS;
use super::encoding::{LANES, LENGTHS, MAX_DEPTH, MAX_WEIGHT};
use super::{Element, Form, Space, Type};
use crate::Feature;

/// How OpenCL C, which has signed and unsigned types, sees an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign {
    Signed,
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

const GROUPS: [(&str, &str); 3] =
    [("int", "i8+i16+i32+i64"), ("float", "f16+f32+f64"), ("pointer", "global+private+local+generic+constant")];
const VECTOR_LANES: u32 = 1 << 2 | 1 << 3 | 1 << 4 | 1 << 8 | 1 << 16;
const SHADER_LANES: u32 = 1 | 1 << 2 | 1 << 3 | 1 << 4;

impl TypeSet {
    /// Every type that a step can name.
    pub const ALL: Self = Self { elements: !1, lanes: VECTOR_LANES | 3, aggregates: true, shader: false, sign: None };

    /// Reads the tables' notation, as in `u:int+odd<s,v>`.
    pub fn parse(text: &str, named: &HashMap<&str, Self>) -> Self {
        if let Some((sign, rest)) = text.split_once(':') {
            let sign = Some(if sign == "s" { Sign::Signed } else { Sign::Unsigned });
            return Self { sign, ..Self::parse(rest, named) };
        }
        let (terms, forms) = text.split_once('<').unwrap_or((text, ""));
        let mut set = Self::default();
        for term in terms.split('+').filter(|&term| term != "-") {
            let term = match (ELEMENTS.iter().find(|row| row.1 == term), GROUPS.iter().find(|row| row.0 == term)) {
                (Some(row), _) => Self { elements: 1 << row.0 as u32, lanes: 1, ..Self::default() },
                (_, Some(group)) => Self::parse(group.1, named),
                _ => *named.get(term).unwrap_or_else(|| panic!("unknown type set {term}")),
            };
            set.elements |= term.elements;
            set.lanes |= term.lanes;
            set.aggregates |= term.aggregates;
        }
        if let Some(forms) = forms.strip_suffix('>') {
            set.lanes = 0;
            for form in forms.split(',') {
                match form {
                    "s" => set.lanes |= 1,
                    "v" => set.lanes |= VECTOR_LANES,
                    "a" => set.aggregates = true,
                    lanes => set.lanes |= 1 << lanes.parse::<u32>().expect("a number of lanes"),
                }
            }
        }
        set
    }

    /// Whether the operation has no type here.
    pub fn is_absent(self) -> bool {
        self.elements == 0
    }

    /// The part of the set that HLSL has, if there is any.
    pub fn for_shaders(self) -> Option<Self> {
        use Element::{Bool, Double, Float, Half, Int16, Int32, Int64};
        let hlsl = [Bool, Int16, Int32, Int64, Half, Float, Double].iter().fold(0, |bits, &e| bits | 1 << e as u32);
        let set = Self { elements: self.elements & hlsl, lanes: self.lanes & SHADER_LANES, shader: true, ..self };
        (self.is_absent() || (set.elements != 0 && (set.lanes != 0 || set.aggregates))).then_some(set)
    }

    fn elements(self) -> impl Iterator<Item = Element> {
        ELEMENTS.iter().map(|row| row.0).filter(move |&element| self.elements & 1 << element as u32 != 0)
    }

    fn lane_counts(self) -> impl Iterator<Item = Option<u8>> {
        let all = [None].into_iter().chain(LANES.map(Some));
        all.filter(move |lanes| self.lanes & 1 << lanes.unwrap_or(0) != 0)
    }

    /// What the members of this set's aggregates may be.
    fn members(self) -> Self {
        let lanes = if self.lanes == 0 { 1 | VECTOR_LANES } else { self.lanes | 1 };
        Self { lanes: if self.shader { lanes & SHADER_LANES } else { lanes }, ..self }
    }

    /// The type itself if it is in the set, or else a member that resembles it.
    pub fn repair(self, ty: &Type) -> Type {
        if self.is_absent() {
            return Type::Void;
        }
        match (ty.is_aggregate(), self.aggregates) {
            (true, true) if self.shader && (ty.is_packed() || ty.member_count() == 0) => {
                let fields = if ty.parts().is_empty() { &[super::I32] } else { ty.parts() };
                self.repair(&Type::structure(fields.iter().cloned()))
            }
            (true, true) => ty.map_parts(|part| self.members().repair(part)),
            (true, false) => self.repair(ty.parts().first().unwrap_or(&super::I32)),
            (false, _) if self.lanes == 0 => Type::structure([self.members().repair(ty.parts().first().unwrap_or(ty))]),
            (false, _) => self.repair_leaf(ty),
        }
    }

    fn repair_leaf(self, ty: &Type) -> Type {
        let class = Element::of(ty);
        let element = match ty.element() {
            _ if self.elements & 1 << class as u32 == 0 => {
                nth_wrapping(self.elements(), (class as usize).saturating_sub(1)).example()
            }
            // Constant memory has an initialiser, and only a constant's address is the same for every work-item.
            Type::Pointer(Space::Constant, pointee) => pointee.with_constant_pointers().pointer(Space::Constant),
            element => element.clone(),
        };
        let lanes = ty.lanes().unwrap_or(0);
        match element.bits() {
            0 => element,
            _ if self.lanes & 1 << lanes != 0 => element.with_lanes(ty.lanes()),
            _ => element.with_lanes(nth_wrapping(self.lane_counts(), lanes.into())),
        }
    }

    /// A random member, made of enabled features as far as the set has any.
    pub fn draw(self, rng: &mut impl Rng, enabled: &BTreeSet<Feature>) -> Type {
        if self.is_absent() { Type::Void } else { self.draw_within(rng, enabled, MAX_DEPTH) }
    }

    fn draw_within(self, rng: &mut impl Rng, enabled: &BTreeSet<Feature>, depth: u32) -> Type {
        let on = |feature: Option<Feature>| feature.is_none_or(|feature| enabled.contains(&feature));
        let mut aggregates: Vec<Form> =
            [Form::Array, Form::Struct, Form::PackedStruct].into_iter().filter(|form| on(form.feature())).collect();
        if self.lanes == 0 && aggregates.is_empty() {
            aggregates = vec![Form::Array, Form::Struct];
        }
        let wants_aggregate = self.lanes == 0 || (self.aggregates && depth > 0 && rng.random_ratio(2, 5));
        if let Some(&form) = aggregates.choose(rng).filter(|_| wants_aggregate) {
            let members = Self { aggregates: on(Form::Nested.feature()), ..self.members() };
            let empty = on(Form::ZeroSize.feature()) && rng.random_ratio(1, 4);
            let count = if form == Form::Array { 1 } else { rng.random_range(1..=4) * usize::from(!empty) };
            let fields: Vec<Type> = (0..count).map(|_| members.draw_within(rng, enabled, depth - 1)).collect();
            let ty = match form {
                Form::Array => fields[0].array(*LENGTHS.choose(rng).expect("lengths")),
                _ => Type::Struct { packed: form == Form::PackedStruct, fields: fields.into() },
            };
            return if ty.weight() > MAX_WEIGHT { ty.parts()[0].clone() } else { ty };
        }
        let usable = |element: &Element| on(element.feature()) && (depth > 0 || element.example().bits() > 0);
        let element = match prefer(rng, self.elements(), usable) {
            Element::OddInt => {
                Type::Int(*[2, 3, 4, 5, 7, 9, 12, 17, 24, 31, 33, 40, 48, 63].choose(rng).expect("widths"))
            }
            Element::WideInt => Type::Int(*[65, 96, 128, 128].choose(rng).expect("widths")),
            element => element.example(),
        };
        if let Type::Pointer(space, _) = element {
            return Self::ALL.draw_within(rng, enabled, depth.min(2) - 1).pointer(space);
        }
        let scalar = self.lanes & 1 != 0 && rng.random_ratio(2, 5);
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

impl Type {
    /// This type with every pointer in it moved to the constant address space.
    pub(crate) fn with_constant_pointers(&self) -> Self {
        match self {
            Self::Pointer(_, pointee) => pointee.with_constant_pointers().pointer(Space::Constant),
            _ => self.map_parts(Self::with_constant_pointers),
        }
    }
}
