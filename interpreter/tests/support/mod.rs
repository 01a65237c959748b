//! Parses IR, and compiles it with `llc`.
#![allow(dead_code, reason = "each test file uses its own share")]

use std::io::Write;
use std::process::{Command, Stdio};

use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::targets::TargetData;
use kernelsmith_interpreter::{Reference, Settings};
use kernelsmith_model::{Comparison, Launch};

const DATA_LAYOUT: &str = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024";

pub fn parse<'c>(context: &'c Context, text: &str) -> Module<'c> {
    let text = format!("{text}\0");
    let buffer = MemoryBuffer::create_from_memory_range_copy(text.as_bytes(), "test");
    let module = context.create_module_from_ir(buffer).unwrap_or_else(|error| panic!("{}\n{text}", error.to_string()));
    module.verify().unwrap_or_else(|error| panic!("{}\n{text}", error.to_string()));
    module.set_data_layout(&TargetData::create(DATA_LAYOUT).get_data_layout());
    module
}

/// A module whose kernel `k` has this body and one buffer, `%out`. `rest` follows the kernel.
pub fn kernel(launch: &str, body: &str, rest: &str) -> String {
    format!(
        "; LAUNCH: kernel=k {launch}\ntarget triple = \"spirv64-unknown-unknown\"\n\
         define spir_kernel void @k(ptr addrspace(1) %out) {{\nentry:\n{body}\nret void\n}}\n{rest}\n"
    )
}

pub fn reference_with(text: &str, settings: Settings) -> Reference {
    Reference::run_with(&parse(&Context::create(), text), &Launch::all_in(text).unwrap(), settings)
}

pub fn reference(text: &str) -> Reference {
    reference_with(text, Settings::default())
}

/// The first buffer after the first run.
pub fn result(text: &str) -> Vec<u8> {
    let reference = reference(text);
    let run = reference.runs().first().unwrap_or_else(|| panic!("{:?}\n{text}", reference.skips()));
    run.buffers()[0].bytes()
}

pub fn compile(text: &str, flags: &[&str]) -> Vec<u32> {
    let mut command = Command::new("llc-22");
    command.args(["-O0", "-filetype=obj", "-o", "-"]).args(flags);
    let mut llc = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    llc.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = llc.wait_with_output().unwrap();
    assert!(output.status.success(), "llc failed on\n{text}");
    output.stdout.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// Holds the IR `subject` to the IR `original`.
pub fn compare_ir(original: &str, subject: &str) -> Comparison {
    reference(original).compare_ir(&parse(&Context::create(), subject))
}

pub fn agrees(comparison: &Comparison) -> bool {
    matches!(comparison, Comparison::Agree { .. })
}
