//! One step of a program, and the edits that reduction and learning make to it.

use std::collections::BTreeSet;
use std::fmt;

use arbitrary::Unstructured;
use serde::{Deserialize, Serialize};

use super::byte;
use crate::ops::signature::{Binding, Typed};
use crate::types::{Float, Sign, Type, TypeClass};
use crate::{Feature, LLVM_21, OpId, Options};

/// An operation, its types, and the bytes that choose its operands and details.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub(crate) op: OpId,
    /// What later steps know this one's results by. Unlike a position, it survives insertions.
    pub(crate) id: [u8; 2],
    pub(crate) operands: [u8; 4],
    pub(crate) choices: [u8; 4],
    pub(crate) types: [Type; 2],
}

/// A step without its details: what restrictions filter on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Kind {
    /// The operation.
    pub op: OpId,
    /// The classes of its main type and of its second one, such as a cast's result.
    pub types: [TypeClass; 2],
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let types: Vec<String> =
            self.types.iter().filter(|&&ty| ty != TypeClass::NONE).map(ToString::to_string).collect();
        if types.is_empty() { write!(f, "{}", self.op) } else { write!(f, "{} ({})", self.op, types.join(", ")) }
    }
}

impl Step {
    /// The simplest step of an operation, before repair.
    pub(crate) fn of(op: OpId) -> Self {
        Self { op, ..Self::decode(&mut Unstructured::new(&[])) }
    }

    pub(crate) fn decode(bytes: &mut Unstructured) -> Self {
        Self {
            op: OpId::decode([(); 3].map(|()| byte(bytes))),
            id: [(); 2].map(|()| byte(bytes)),
            operands: [(); 4].map(|()| byte(bytes)),
            choices: [(); 4].map(|()| byte(bytes)),
            types: [(); 2].map(|()| Type::decode(bytes)),
        }
    }

    pub(crate) fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend([&self.op.op().code[..], &self.id, &self.operands, &self.choices].into_iter().flatten());
        self.types.iter().for_each(|ty| ty.encode(bytes));
    }

    /// The step with types that its operation takes, or none if the options rule it out.
    pub(crate) fn repaired(mut self, options: &Options) -> Option<Self> {
        let (op, triple) = (self.op.op(), options.triple);
        let too_new =
            op.values("since").any(|version| version.as_bytes() > &[b'1', b'.', b'0' + triple.minor_version()]);
        let needs_solo = op.has("solo") && options.work_items() > 1;
        if too_new || needs_solo || op.has("follower") || !op.runs_on(triple.is_vulkan()) {
            return None;
        }
        for (ty, set) in self.types.iter_mut().zip(op.types) {
            *ty = if triple.is_vulkan() { set.for_shaders()? } else { set }.repair(ty);
        }
        if op.variant == "constant" {
            self.types[0] = self.types[0].with_constant_pointers();
        }
        let is_new = |ty: &Type| matches!(ty, Type::Float(Float::Brain) | Type::Int(65..));
        if LLVM_21 && (op.has("llvm22") || self.types.iter().any(|ty| ty.contains(&is_new))) {
            return None;
        }
        let [from, to] = self.types.each_ref().map(Type::bits);
        if (op.has("wider") && to <= from) || (op.has("narrower") && to >= from) {
            return None;
        }
        if triple.is_vulkan() && op.has("no-shader-double") && from == 64 {
            return None;
        }
        let result = self.result(triple.pointer_bits())?;
        (!triple.is_vulkan() || result.lanes().is_none_or(|lanes| lanes <= 4)).then_some(self)
    }

    /// What the signature's variables stand for. The last choice byte holds the open signs.
    pub(crate) fn binding(&self, pointer_bits: u8) -> Binding {
        let typed = |index: usize| {
            let chosen = if self.choices[3] >> index & 1 == 0 { Sign::Signed } else { Sign::Unsigned };
            Typed {
                ty: self.types[index].clone(),
                sign: self.op.op().types[index].sign.unwrap_or(chosen),
                c_name: None,
            }
        };
        Binding { types: [typed(0), typed(1)], pointer_bits }
    }

    pub(crate) fn result(&self, pointer_bits: u8) -> Option<Type> {
        self.op.op().signature.result(&self.binding(pointer_bits))
    }

    /// The operation and the classes of its types.
    pub fn kind(&self) -> Kind {
        Kind { op: self.op, types: self.types.each_ref().map(TypeClass::of) }
    }

    /// The features that the step uses: its operation's, and those of its types.
    pub fn features(&self) -> BTreeSet<Feature> {
        let mut features = BTreeSet::from([self.op.feature()]);
        self.types.iter().for_each(|ty| ty.add_features(&mut features));
        // A signature may bring types of its own, as `vload_half` does. Conditions and addresses don't count.
        let (signature, binding) = (&self.op.op().signature, self.binding(32));
        let named = signature.results.iter().chain(signature.parameters.iter().map(|parameter| &parameter.ty));
        for typed in named.filter_map(|ty| ty.resolve(&binding)).filter(|typed| typed.ty.bits() > 1) {
            typed.ty.add_features(&mut features);
        }
        features
    }

    /// Steps that are one edit simpler, the boldest first. Simplifying again and again comes to an end.
    pub fn simpler(&self) -> Vec<Self> {
        let mut steps = vec![Self { operands: [0; 4], choices: [0; 4], ..self.clone() }];
        let twins = OpId::all().take_while(|&op| op < self.op).filter(|op| op.op().stem == self.op.op().stem);
        steps.extend(twins.take(3).map(|op| Self { op, ..self.clone() }));
        for index in 0..self.types.len() {
            steps.extend(self.types[index].simpler().into_iter().map(|ty| self.with_type(index, ty)));
        }
        for index in 0..4 {
            let mut edits = [self.clone(), self.clone()];
            edits[0].operands[index] = 0;
            edits[1].choices[index] = 0;
            steps.extend(edits);
        }
        let mut simpler = Vec::new();
        for mut step in steps {
            for (ty, set) in step.types.iter_mut().zip(step.op.op().types) {
                *ty = set.repair(ty);
            }
            if step.rank() < self.rank() && !simpler.contains(&step) {
                simpler.push(step);
            }
        }
        simpler
    }

    fn rank(&self) -> impl Ord + use<> {
        (self.op, self.types.each_ref().map(Type::rank), self.operands, self.choices)
    }

    fn with_type(&self, index: usize, ty: Type) -> Self {
        let mut step = self.clone();
        step.types[index] = ty;
        step
    }

    /// The step with `old` replaced wherever it occurs, or none if the operation cannot take that.
    pub(crate) fn replacing(&self, old: &Type, new: &Type, options: &Options) -> Option<Self> {
        fn replace(ty: &Type, old: &Type, new: &Type) -> Type {
            if ty == old { new.clone() } else { ty.map_parts(|part| replace(part, old, new)) }
        }
        let step = Self { types: self.types.each_ref().map(|ty| replace(ty, old, new)), ..self.clone() };
        step.clone().repaired(options).filter(|repaired| *repaired == step)
    }

    /// The same step with each other class of type that its operation takes.
    pub fn neighbours(&self, options: &Options) -> Vec<Self> {
        let mut seen = BTreeSet::from([self.kind()]);
        let edits =
            (0..self.types.len()).flat_map(|index| TypeClass::examples().map(move |ty| self.with_type(index, ty)));
        let fitting = edits.filter(|step| step.clone().repaired(options).as_ref() == Some(step));
        fitting.filter(|step| seen.insert(step.kind())).collect()
    }

    /// The same step with another operation, its types repaired if need be.
    pub fn with_op(&self, op: OpId, options: &Options) -> Option<Self> {
        Self { op, ..self.clone() }.repaired(options)
    }
}
