//! What a launch binds apart from parameters: arrays of resources, a stage's variables, and a function's result.

use std::rc::Rc;

use kernelsmith_model::{Binding, Resource, Skip, SkipReason, Slot};
use rspirv::spirv::{BuiltIn, Decoration};

use crate::program::{Access, CodeBuilder, EntryPoint, Global, MachineOp, Parameter, Reg, Routine, SwitchCase, Type};

/// A launch binds so many elements of an array of resources whose index is only known in the run.
pub const BOUND_ELEMENTS: u32 = 4;

/// The slot that the decorations of a stage's variable give it. Each is its number and its first operand.
pub fn slot_of(decorations: impl IntoIterator<Item = (u32, u32)>) -> Option<Slot> {
    let mut slot = None;
    for (decoration, operand) in decorations {
        match Decoration::from_u32(decoration) {
            Some(Decoration::Location) => slot = Some(Slot::Location(operand)),
            Some(Decoration::BuiltIn) => slot = Some(Slot::BuiltIn(operand)),
            // These let several variables share a location.
            Some(Decoration::Component | Decoration::Index) => return None,
            _ => {}
        }
    }
    slot
}

/// Whether a launch provides a variable in this slot. It doesn't for the built-ins that follow from its sizes.
pub fn is_provided(slot: Slot) -> bool {
    use BuiltIn::*;
    let Slot::BuiltIn(number) = slot else { return true };
    let of_vertices = [Position, PointSize, ClipDistance, CullDistance, VertexIndex, InstanceIndex, Layer, ViewIndex];
    let of_pixels = [FragCoord, PointCoord, FrontFacing, SampleId, SampleMask, FragDepth, PrimitiveId];
    of_vertices.iter().chain(&of_pixels).any(|&built_in| built_in as u32 == number)
}

impl CodeBuilder {
    /// The handle of the element at `index` of an array of resources.
    pub fn resource_element(&mut self, dest: Reg, array: Resource, index: Reg) -> Result<(), Skip> {
        let element = |out: &mut Self, element| {
            let handle = out.global(Global::Resource(Resource { element, ..array }.into()));
            out.copy(dest, &[handle])
        };
        if let Ok(index) = self.immediate(index) {
            return element(self, index);
        }
        let case = |index: u32| SwitchCase { value: index.into(), target: self.label() };
        let cases: Box<[_]> = (0..BOUND_ELEMENTS).map(case).collect();
        let (beyond, done) = (self.label(), self.label());
        self.emit(MachineOp::Switch(beyond, cases.clone()), Reg::NONE, &[index]);
        for SwitchCase { value, target } in cases {
            self.place(target);
            element(self, value as u32)?;
            self.emit(MachineOp::Jump(done), Reg::NONE, &[]);
        }
        self.place(beyond);
        self.stop_unless(Err(Skip::new(SkipReason::Limit, "too many elements of an array of resources")));
        self.place(done);
        Ok(())
    }

    /// Adds an entry point that calls a routine, and stores its result. It must come after all other routines.
    pub fn launch_function(&mut self, name: &str, routine: u32, result: Result<Rc<Type>, Skip>) {
        let (entry, parameters) = (self.label(), self.program.routines[routine as usize].parameters.clone());
        self.place(entry);
        self.origin = "the launch";
        let call = result.and_then(|result| self.call_for_result(routine, &parameters, &result));
        self.stop_unless(call);
        self.program.entry_points.push(EntryPoint { name: name.into(), routine: self.program.routines.len() as u32 });
        self.program.routines.push(Routine { entry, parameters, ..Routine::default() });
    }

    fn call_for_result(&mut self, routine: u32, parameters: &[Parameter], result: &Type) -> Result<(), Skip> {
        let (value, output) = (self.register_for(result)?, self.global(Global::Resource(Binding::Result)));
        self.emit(MachineOp::Call(routine), value, &parameters.iter().map(|it| it.reg).collect::<Vec<_>>());
        self.emit(MachineOp::Store(Access::of(result, 1)), Reg::NONE, &[output, value]);
        self.emitted(MachineOp::Return, Reg::NONE, &[])
    }
}
