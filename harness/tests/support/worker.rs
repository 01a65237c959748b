//! The executable that the tests start workers from, and that they give to AFL++.

use inkwell::context::Context;
use kernelsmith_harness::{Afl, Case, LaunchError, Request, serve_if_worker};

/// Takes its input as IR text, and panics on anything else.
fn build<'ctx>(text: &[u8], context: &'ctx Context) -> Result<Case<'ctx>, LaunchError> {
    Ok(Case::read("generated", text, context).expect("the input is IR"))
}

fn main() -> std::io::Result<()> {
    serve_if_worker(build);
    Afl::new(build, None)?.serve(|input| Request::ir("input.ll", input), Afl::is_crash)
}
