//! The oracle that holds the output to the entry points of the IR and their parameters, whether or not they can be run.

use std::collections::HashMap;

use kernelsmith_interpreter::made_up_launches;
use kernelsmith_interpreter::raw::{self, Ty, TypeKind, Value};
use kernelsmith_model::{Depth, Launch, Layout, Level, Mismatch, MismatchKind, Phase, Request, Skip};
use spirv::{ExecutionModel, MAGIC_NUMBER, Op, StorageClass};

use super::{Compiled, Judgement, Oracle, binary};
use crate::llvm::Case;

/// The storage class of each of the first address spaces. Those of the others depend on extensions.
const STORAGE_CLASSES: [StorageClass; 5] = [
    StorageClass::Function,
    StorageClass::CrossWorkgroup,
    StorageClass::UniformConstant,
    StorageClass::Workgroup,
    StorageClass::Generic,
];

/// The execution model of each value of `hlsl.shader` that has only one.
const STAGES: [(&str, ExecutionModel); 3] =
    [("compute", ExecutionModel::GLCompute), ("vertex", ExecutionModel::Vertex), ("pixel", ExecutionModel::Fragment)];

/// The backend may widen an integer of any other width.
const STANDARD_WIDTHS: [u32; 4] = [8, 16, 32, 64];

#[derive(Default)]
pub(super) struct InterfaceOracle {
    kernels: Vec<Kernel>,
}

struct Kernel {
    /// One that fits it, for a reproducer.
    launch: Launch,
    entry_point: EntryPoint,
    /// Whether its linkage lets the passes drop or change it.
    is_discardable: bool,
}

struct EntryPoint {
    /// The IR gives none for a kernel, nor for a stage that isn't known.
    stage: Option<ExecutionModel>,
    parameters: Vec<Shape>,
}

/// What a host has to pass for a parameter.
#[derive(Clone, PartialEq, Eq)]
enum Shape {
    Integer(u32),
    Float(u32),
    Vector(u64, Box<Shape>),
    Pointer(StorageClass),
    /// An aggregate, an image, or anything else that the backend has more than one right way to translate.
    Other,
}

/// The entry points, by name.
type Interface = HashMap<String, EntryPoint>;

impl Oracle for InterfaceOracle {
    fn depth(&self) -> Depth {
        Depth::Run
    }

    fn phase(&self) -> Phase {
        Phase::Compare
    }

    fn needs_valid_output(&self) -> bool {
        false
    }

    fn inspect(&mut self, case: &Case, _: &Layout, _: &Request) -> Option<Skip> {
        let by_name = |launch: Launch| (launch.kernel.clone(), launch);
        let mut launches: HashMap<_, _> = case.launches.iter().cloned().map(by_name).collect();
        if entry_points(case).any(|function| !launches.contains_key(&*function.name())) {
            launches = made_up_launches(&case.module).into_iter().map(by_name).chain(launches).collect();
        }
        let kernel = |function: Value| {
            let launch = launches.remove(&*function.name())?;
            Some(Kernel { launch, entry_point: EntryPoint::of(function), is_discardable: function.is_discardable() })
        };
        self.kernels = entry_points(case).filter_map(kernel).collect();
        None
    }

    fn judge(&self, compiled: &Compiled) -> Judgement {
        let words = binary::words(compiled.code);
        let is_binary = words.first() == Some(&MAGIC_NUMBER);
        let change = is_binary.then(|| self.change(&interface_of_spirv(&words), compiled.level)).flatten();
        let Some(mismatch) = change else { return Judgement::Passed };
        let stage =
            compiled.stage_at_fault(|optimized| self.change(&interface_of_ir(optimized), compiled.level).is_some());
        Judgement::Failed(compiled.wrong_code(mismatch, stage).into())
    }
}

impl InterfaceOracle {
    fn change(&self, interface: &Interface, level: Level) -> Option<Mismatch> {
        let mut lasting = self.kernels.iter().filter(|kernel| level == Level::O0 || !kernel.is_discardable);
        lasting.find_map(|Kernel { launch, entry_point: EntryPoint { stage, parameters }, .. }| {
            let cause = match interface.get(&launch.kernel) {
                None => "lost entry point",
                Some(now) if stage.is_some() && now.stage != *stage => "shader stage",
                Some(now) if now.parameters.len() != parameters.len() => "number of parameters",
                Some(now) if !now.parameters.iter().zip(parameters).all(|(now, before)| now.may_stand_for(before)) => {
                    "type of a parameter"
                }
                Some(_) => return None,
            };
            let (kind, launch) = (MismatchKind::ChangedInterface, launch.clone());
            Some(Mismatch { kind, cause: cause.into(), launch, difference: None })
        })
    }
}

/// One without a name can't be launched.
fn entry_points<'a>(case: &'a Case) -> impl Iterator<Item = Value<'a>> {
    raw::Module::new(&case.module).functions().filter(|it| it.is_entry_point() && !it.name().is_empty())
}

impl EntryPoint {
    fn of(function: Value) -> Self {
        let written = function.string_attribute("hlsl.shader");
        let stage = STAGES.iter().find(|(name, _)| written == Some(name)).map(|&(_, model)| model);
        let parameters = function.parameters().into_iter().map(|parameter| Shape::of(parameter.ty())).collect();
        Self { stage, parameters }
    }
}

fn interface_of_ir(case: &Case) -> Interface {
    entry_points(case).map(|function| (function.name().into(), EntryPoint::of(function))).collect()
}

fn interface_of_spirv(words: &[u32]) -> Interface {
    let (mut shapes, mut names) = (HashMap::<u32, Shape>::new(), Vec::new());
    let (mut parameters, mut function) = (HashMap::<u32, Vec<Shape>>::new(), 0);
    for (op, operands) in binary::instructions(words) {
        let shape_of = |id| shapes.get(&id).cloned().unwrap_or(Shape::Other);
        match (op, operands) {
            (Some(Op::EntryPoint), &[model, function, ref name @ ..]) => {
                names.push((binary::string(name), model, function))
            }
            (Some(Op::Function), &[_, id, ..]) => function = id,
            (Some(Op::FunctionParameter), &[ty, _]) => parameters.entry(function).or_default().push(shape_of(ty)),
            (Some(op), &[id, first, ref rest @ ..]) => {
                let shape = match (op, rest) {
                    (Op::TypeInt, _) => Some(Shape::Integer(first)),
                    (Op::TypeFloat, _) => Some(Shape::Float(first)),
                    (Op::TypeVector, &[lanes]) => Some(Shape::Vector(lanes.into(), shape_of(first).into())),
                    (Op::TypePointer, _) => StorageClass::from_u32(first).map(Shape::Pointer),
                    _ => None,
                };
                shapes.extend(shape.map(|shape| (id, shape)));
            }
            _ => {}
        }
    }
    let entry_point = |(name, model, function)| {
        let parameters = parameters.get(&function).cloned().unwrap_or_default();
        (name, EntryPoint { stage: ExecutionModel::from_u32(model), parameters })
    };
    names.into_iter().map(entry_point).collect()
}

impl Shape {
    fn of(ty: Ty) -> Self {
        let shape = match (ty.kind(), ty.sequence()) {
            (TypeKind::LLVMHalfTypeKind | TypeKind::LLVMBFloatTypeKind, _) => Some(Self::Float(16)),
            (TypeKind::LLVMFloatTypeKind, _) => Some(Self::Float(32)),
            (TypeKind::LLVMDoubleTypeKind, _) => Some(Self::Float(64)),
            (TypeKind::LLVMVectorTypeKind, Some((lane, lanes @ 2..))) => {
                Some(Self::Vector(lanes, Self::of(lane).into()))
            }
            (TypeKind::LLVMPointerTypeKind, _) => {
                ty.address_space().and_then(|space| STORAGE_CLASSES.get(space as usize)).copied().map(Self::Pointer)
            }
            _ => ty.integer_width().filter(|width| STANDARD_WIDTHS.contains(width)).map(Self::Integer),
        };
        shape.unwrap_or(Self::Other)
    }

    fn may_stand_for(&self, before: &Self) -> bool {
        match (self, before) {
            // Older front ends write an image or an event as a pointer.
            (_, Self::Other) | (Self::Other, Self::Pointer(_)) => true,
            (Self::Vector(lanes, lane), Self::Vector(lanes_before, lane_before)) => {
                lanes == lanes_before && lane.may_stand_for(lane_before)
            }
            _ => self == before,
        }
    }
}
