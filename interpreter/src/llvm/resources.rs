//! Finds where a shader's resources and the variables of its stage are bound.

use kernelsmith_model::{Binding, Resource, Skip, SkipReason, Slot};

use super::calls::Call;
use super::raw::Value;
use super::{Translator, address_space, malformed};
use crate::functions::LaneOp;
use crate::library::{AtomicOp, BOUND_ELEMENTS, slot_of};
use crate::program::{MachineOp, Reg, SwitchCase};
use crate::value::Scalar;

/// A made-up buffer with a counter has so many elements, and the counter starts half way.
pub(super) const COUNTED_ELEMENTS: u32 = 128;

/// What a call that makes a handle says.
#[derive(Clone, Copy)]
pub(super) struct Handle<'m> {
    /// The resource, or the first of its array.
    pub first: Resource,
    /// The length of the array and the index, if it is in one.
    pub in_array: Option<(u32, Value<'m>)>,
    name: Value<'m>,
}

impl<'m> Handle<'m> {
    pub fn of(call: Value<'m>) -> Option<Self> {
        let number = |index| Some(call.operand(index)?.integer_bits()? as u32);
        let first = match call.callee()?.intrinsic()?.strip_prefix("spv.resource.")? {
            "handlefrombinding" => Resource { set: number(0)?, number: number(1)?, ..Resource::default() },
            "handlefromimplicitbinding" => {
                Resource { set: number(1)?, number: number(0)?, is_implicit: true, ..Resource::default() }
            }
            "counterhandlefrombinding" | "counterhandlefromimplicitbinding" => {
                let buffer = Self::of(call.operand(0)?)?;
                return Some(Self { first: Resource { is_counter: true, ..buffer.first }, ..buffer });
            }
            _ => return None,
        };
        let in_array = Some((number(2)?, call.operand(3)?)).filter(|&(length, _)| length != 1);
        Some(Self { first, in_array, name: call.arguments().pop()? })
    }

    /// The resources that it may stand for in a run.
    pub fn elements(self) -> impl Iterator<Item = Resource> {
        let elements = match self.in_array.map(|(length, index)| (length, index.integer_bits())) {
            None => 0..=0,
            Some((_, Some(index))) => index as u32..=index as u32,
            // Front ends give an array with no bound the length 0 or -1.
            Some((length, None)) => 0..=length.wrapping_sub(1).min(BOUND_ELEMENTS - 1),
        };
        elements.map(move |element| Resource { element, ..self.first })
    }

    /// The name that the backend gives its variable.
    fn variable_name(self) -> Option<String> {
        let text = self.name.initializer()?;
        let bytes = (0..).map_while(|index| Some(text.element(index)?.integer_bits()? as u8).filter(|&byte| byte != 0));
        let name = String::from_utf8(bytes.collect()).ok()?;
        Some(if self.first.is_counter { name + ".counter" } else { name })
    }
}

pub(super) fn is_stage_variable(variable: Value) -> bool {
    matches!(variable.ty().address_space(), Some(address_space::INPUT | address_space::OUTPUT))
        && variable.is_declaration()
}

/// The slot of an input or output of a stage, and its binding.
pub(super) fn stage_binding(variable: Value) -> Option<(Slot, Binding)> {
    let decorations = Some(variable).filter(|&it| is_stage_variable(it))?.metadata("spirv.Decorations")?;
    let word = |node: Value, index| Some(node.operand(index)?.integer_bits()? as u32);
    let slot = slot_of(decorations.operands().filter_map(|node| word(node, 0).zip(word(node, 1))))?;
    Some((slot, Binding::Stage { is_output: variable.ty().address_space() == Some(address_space::OUTPUT), slot }))
}

impl<'m> Translator<'m> {
    pub(super) fn make_handle(&mut self, dest: Reg, handle: Handle<'m>) -> Result<(), Skip> {
        self.symbols.add_resource(handle.variable_name().unwrap_or_default(), handle.first);
        let index = match handle.in_array {
            Some((_, index)) => self.value(index)?,
            None => self.out.literal(Scalar::I32, 0u8),
        };
        self.out.resource_element(dest, handle.first, index)
    }

    /// As HLSL's `IncrementCounter` it gives the old count, and as `DecrementCounter` the new one.
    pub(super) fn update_counter(&mut self, Call { dest, args, .. }: Call<'_, 'm>) -> Result<(), Skip> {
        let (&[counter, step], out) = (args, &mut self.out) else { return Err(malformed()) };
        let (step, old) = (out.compute(LaneOp::SConvert, dest.ty, &[step])?, out.register(dest.ty, 1u8)?);
        out.atomic(AtomicOp::Update(LaneOp::IAdd), old, counter, &[step])?;
        let new = out.compute(LaneOp::IAdd, dest.ty, &[old, step])?;
        let goes_down = out.compute(LaneOp::IsNegative, Scalar::BOOL, &[step])?;
        out.emit(MachineOp::Select, dest, &[goes_down, new, old]);

        // Running off a made-up buffer is not the program's fault.
        let (end, [beyond, within]) = (out.literal(dest.ty, COUNTED_ELEMENTS), [(); 2].map(|()| out.label()));
        let fits = out.compute(LaneOp::ULessThan, Scalar::BOOL, &[dest, end])?;
        out.emit(MachineOp::Switch(within, [SwitchCase { value: 0, target: beyond }].into()), Reg::NONE, &[fits]);
        out.place(beyond);
        out.stop_unless(Err(Skip::new(SkipReason::Limit, "too many steps of a buffer's counter")));
        out.place(within);
        Ok(())
    }
}
