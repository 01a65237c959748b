//! From the generator's inputs to modules, text and bitcode.

use inkwell::context::Context;
use kernelsmith_generator::{Input, Program};
use kernelsmith_harness::{Blueprint, Case};
use kernelsmith_model::{Dialect, Reproducer};

/// What the harness's workers make of an input's bytes.
pub fn decode(bytes: &[u8], _dialect: &Dialect) -> Blueprint {
    kernelsmith_generator::load_tables();
    let program = Program::new(&Input::from_bytes(bytes));
    Box::new(move |context| case(&program, context))
}

/// The program of an input, as text.
pub fn reproducer(input: &Input) -> Reproducer {
    case(&Program::new(input), &Context::create()).reproducer()
}

fn case<'ctx>(program: &Program, context: &'ctx Context) -> Case<'ctx> {
    Case { module: program.lower(context), flags: program.flags(), launches: program.launches().into() }
}

pub(crate) fn bitcode(input: &Input) -> Vec<u8> {
    let context = Context::create();
    let module = Program::new(input).lower(&context);
    let buffer = module.write_bitcode_to_memory();
    // Bitcode is whole words, and the slice ends with the buffer's terminator.
    let bytes = buffer.as_slice();
    bytes[..bytes.len() / 4 * 4].to_vec()
}
