//! A fragment: one function, whose parameters are all that its steps use from outside.

use kernelsmith_model::Dialect;

use super::region::Region;
use super::{BuiltProgram, ProgramBuilder};
use crate::input::Input;
use crate::input::operand::LATEST;
use crate::ir::{Convention, IrFunction, Operation};
use crate::types::IrType;

/// Builds the function `name`, whose first parameter and result have the type `ty`.
pub(crate) fn fragment(input: &Input, ty: &IrType, name: &str, dialect: &Dialect) -> BuiltProgram {
    let mut builder = ProgramBuilder { is_fragment: true, ..ProgramBuilder::new(&input.options, dialect) };
    let function =
        IrFunction { name: name.into(), result: ty.clone(), convention: Convention::SpirFunc, ..IrFunction::default() };
    builder.begin_function(function);
    builder.regions = vec![Region::kernel(builder.block)];
    let first = builder.input(ty, false);
    builder.add_entry(first, true);
    input.fitting_steps().for_each(|step| builder.step(step));
    while builder.regions.len() > 1 {
        builder.close_region();
    }
    builder.choices.picked.clear();
    let result = builder.operand_by_code(ty, LATEST);
    builder.terminate(Operation::Return, &[result]);
    builder.finish()
}
