//! From the generator's inputs to modules, text and bitcode.

use inkwell::context::Context;
use inkwell::targets::TargetData;
use kernelsmith_editor::rewrite::Original;
use kernelsmith_generator::{Input, Program};
use kernelsmith_harness::{Blueprint, Case, linked_layout};
use kernelsmith_model::{Dialect, IrFile, Recipe, Reproducer};

/// What the harness's workers make of a recipe.
pub fn blueprint(recipe: Recipe, dialect: &Dialect) -> Blueprint {
    match recipe {
        Recipe::Input(bytes) => decode(bytes, dialect),
        Recipe::Mutant(parent, number) => {
            let (layout, file, dialect) =
                (linked_layout(&parent.target), IrFile::from(parent.clone()), dialect.clone());
            Box::new(move |context| {
                let read = || Case::read(&file, Some(&layout), context).expect("LLVM reads what it has printed");
                let mut case = read();
                let original = Original { context, module: &case.module, flags: &mut case.flags, dialect: &dialect };
                if original.mutate(number) { case } else { read() }
            })
        }
    }
}

/// The program of an input's bytes.
pub fn decode(bytes: &[u8], dialect: &Dialect) -> Blueprint {
    kernelsmith_generator::load_tables();
    let program = Program::in_dialect(&Input::from_bytes(bytes), dialect);
    Box::new(move |context| case(&program, context))
}

/// The program of an input, as text.
pub fn reproducer(input: &Input, dialect: &Dialect) -> Reproducer {
    text(&Program::in_dialect(input, dialect))
}

pub(crate) fn text(program: &Program) -> Reproducer {
    case(program, &Context::create()).reproducer()
}

/// Whether the linked LLVM's verifier passes a program.
pub(crate) fn verifies(program: &Program) -> bool {
    program.lower(&Context::create()).verify().is_ok()
}

fn case<'ctx>(program: &Program, context: &'ctx Context) -> Case<'ctx> {
    Case { module: program.lower(context), flags: program.flags(), launches: program.launches().into() }
}

/// The variant of this number, of an input's program.
pub fn variant<'ctx>(input: &Input, number: u64, dialect: &Dialect, context: &'ctx Context) -> Case<'ctx> {
    let mut case = case(&Program::in_dialect(input, dialect), context);
    Original { context, module: &case.module, flags: &mut case.flags, dialect }.vary(number);
    case
}

pub(crate) fn bitcode(Case { module, .. }: &Case) -> Vec<u8> {
    // Like the text, it leaves the data layout to the tool that reads it.
    module.set_data_layout(&TargetData::create("").get_data_layout());
    let buffer = module.write_bitcode_to_memory();
    // Bitcode is whole words, and the slice ends with the buffer's terminator.
    let bytes = buffer.as_slice();
    bytes[..bytes.len() / 4 * 4].to_vec()
}
