//! One step of a program, and the edits that reduction and learning make to it.

use std::collections::BTreeSet;
use std::fmt;

use arbitrary::Unstructured;
use kernelsmith_model::Dialect;
use serde::{Deserialize, Serialize};

use crate::LLVM_21;
use crate::feature::Feature;
use crate::ops::{BuildRule, OpId, OpenClType, RowAttribute, TypeArguments};
use crate::options::Options;
use crate::record::byte;
use crate::types::{AddrSpace, IrType, MAX_SHADER_LANES, Sign, TypeClass};

/// How many earlier rows of the same stem are tried in place of a step's. The first are the plainest, and each costs
/// a compile.
const SIMPLER_ROWS: usize = 3;

/// An operation, its types, and the bytes that choose its operands and details.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub(crate) op: OpId,
    /// What later steps know this one's results by. Unlike a position, it survives insertions.
    pub(crate) id: [u8; 2],
    pub(crate) operands: [u8; 4],
    pub(crate) choices: [u8; 4],
    pub(crate) types: [IrType; 2],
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
            types: [(); 2].map(|()| IrType::decode(bytes)),
        }
    }

    pub(crate) fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend([&self.op.op().code[..], &self.id, &self.operands, &self.choices].into_iter().flatten());
        self.types.iter().for_each(|ty| ty.encode(bytes));
    }

    /// The step with types that its operation takes, or none if the options rule it out.
    pub(crate) fn repaired(mut self, options: &Options) -> Option<Self> {
        let (op, triple) = (self.op.op(), options.triple);
        if !options.allows(self.op) {
            return None;
        }
        for (ty, set) in self.types.iter_mut().zip(op.types_on(triple.target())?) {
            *ty = set.repair(ty);
        }
        if op.space == Some(AddrSpace::Constant) {
            self.types[0] = self.types[0].with_constant_pointers();
        }
        if LLVM_21 && op.has(RowAttribute::Llvm22) {
            return None;
        }
        let [from, to] = self.types.each_ref().map(IrType::bits);
        if (op.has(RowAttribute::Wider) && to <= from) || (op.has(RowAttribute::Narrower) && to >= from) {
            return None;
        }
        if triple.is_vulkan() && op.has(RowAttribute::NoShaderDouble) && from == 64 {
            return None;
        }
        let result = self.result(triple.pointer_bits())?;
        let is_matrix = triple.is_vulkan() && result.lanes().is_some_and(|lanes| lanes > MAX_SHADER_LANES);
        (!is_matrix || op.takes_matrices()).then_some(self)
    }

    /// What the signature's variables stand for. The last choice byte holds the open signs.
    pub(crate) fn type_arguments(&self, pointer_bits: u8) -> TypeArguments {
        let typed = |index: usize| {
            let chosen = if self.choices[3] >> index & 1 == 0 { Sign::Signed } else { Sign::Unsigned };
            OpenClType {
                ty: self.types[index].clone(),
                sign: self.op.op().types[index].sign.unwrap_or(chosen),
                c_name: None,
            }
        };
        TypeArguments { types: [typed(0), typed(1)], pointer_bits }
    }

    pub(crate) fn result(&self, pointer_bits: u8) -> Option<IrType> {
        self.op.op().signature.result(&self.type_arguments(pointer_bits))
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
        let (signature, type_arguments) = (&self.op.op().signature, self.type_arguments(32));
        let named = signature.results.iter().chain(signature.parameters.iter().map(|parameter| &parameter.ty));
        for typed in named.filter_map(|ty| ty.resolve(&type_arguments)).filter(|typed| typed.ty.bits() > 1) {
            typed.ty.add_features(&mut features);
        }
        if self.op.op().is(BuildRule::Printf) {
            self.types.iter().for_each(|ty| ty.promoted().add_features(&mut features));
        }
        features
    }

    pub(crate) fn uses_any(&self, features: &[Feature]) -> bool {
        // Listing a step's features takes time.
        !features.is_empty() && self.features().iter().any(|feature| features.contains(feature))
    }

    /// Whether a build has the step's row and all its features.
    pub(crate) fn is_in(&self, dialect: &Dialect) -> bool {
        let lacks = &dialect.lacks;
        // Most builds lack no feature, and listing a step's takes time.
        let lacks_feature =
            !lacks.features.is_empty() && self.features().iter().any(|feature| lacks.features.contains(feature.name()));
        !lacks_feature && !lacks.rows.contains(self.op.name()) && !self.is_too_new_for(dialect)
    }

    pub(crate) fn is_too_new_for(&self, dialect: &Dialect) -> bool {
        self.op.name_as_gain().is_some_and(|name| !dialect.gains.contains(name))
    }

    /// Steps that are one edit simpler, the boldest first. Simplifying again and again comes to an end.
    pub fn simpler(&self) -> Vec<Self> {
        let mut steps = vec![Self { operands: [0; 4], choices: [0; 4], ..self.clone() }];
        let same_stem = OpId::all().take_while(|&op| op < self.op).filter(|op| op.op().stem == self.op.op().stem);
        steps.extend(same_stem.take(SIMPLER_ROWS).map(|op| Self { op, ..self.clone() }));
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
            // The types that it has fit already, although they may be a shader's and in none of the row's sets.
            if (step.op, &step.types) != (self.op, &self.types) {
                step.types = std::array::from_fn(|index| step.op.op().types[index].repair(&step.types[index]));
            }
            if step.rank() < self.rank() && !simpler.contains(&step) {
                simpler.push(step);
            }
        }
        simpler
    }

    fn rank(&self) -> impl Ord + use<> {
        (self.op, self.types.each_ref().map(IrType::rank), self.operands, self.choices)
    }

    fn with_type(&self, index: usize, ty: IrType) -> Self {
        let mut step = self.clone();
        step.types[index] = ty;
        step
    }

    /// The step with `old` replaced wherever it occurs, or none if the operation cannot take that.
    pub(crate) fn replacing(&self, old: &IrType, new: &IrType, options: &Options) -> Option<Self> {
        fn replace(ty: &IrType, old: &IrType, new: &IrType) -> IrType {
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
