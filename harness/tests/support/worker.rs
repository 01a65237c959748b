//! The executable that the tests start workers from, and that they give to AFL++.

use std::{env, io, thread};

use kernelsmith_harness::{Afl, Blueprint, Case, Isolation, LlvmBuild, Runner, serve_if_worker};
use kernelsmith_model::{Dialect, IrFile, Recipe, Request};

const STALL: &str = "stall";

/// Takes its input as IR text, and panics on anything else.
fn decode(recipe: Recipe, _: &Dialect) -> Blueprint {
    let Recipe::Input(text) = recipe else { panic!("there are no mutants here") };
    while text == STALL.as_bytes() {
        thread::park();
    }
    let file = IrFile::new("generated", text).unwrap();
    Box::new(move |context| Case::read(&file, None, context).expect("the input is IR"))
}

fn main() -> io::Result<()> {
    serve_if_worker(decode);
    if env::args().any(|argument| argument == STALL) {
        return Runner::new(&LlvmBuild::linked(), Isolation::Fresh)?.run(&Request::generated(STALL)).map(drop);
    }
    Afl::new(decode, &LlvmBuild::linked(), None)?
        .serve(|input| Request::ir(IrFile::new("input.ll", input).unwrap()), Afl::is_crash)
}
