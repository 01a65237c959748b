//! The executable that the tests start workers from, and that they give to AFL++.

use std::{env, io, thread};

use kernelsmith_harness::{Afl, Blueprint, Case, Engine, Request, Runner, serve_if_worker};

const STALL: &str = "stall";

/// Takes its input as IR text, and panics on anything else.
fn build(text: &[u8]) -> Blueprint {
    while text == STALL.as_bytes() {
        thread::park();
    }
    let text = text.to_vec();
    Box::new(move |context| Ok(Case::read("generated", &text, context).expect("the input is IR")))
}

fn main() -> io::Result<()> {
    serve_if_worker(build);
    if env::args().any(|argument| argument == STALL) {
        return Runner::new(Engine::Fresh)?.run(&Request::generated(STALL)).map(drop);
    }
    Afl::new(build, None)?.serve(|input| Request::ir("input.ll", input), Afl::is_crash)
}
