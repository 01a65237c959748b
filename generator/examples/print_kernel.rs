//! Prints the program of a seed: `cargo run -p kernelsmith-generator --example print_kernel -- 7`.

use inkwell::context::Context;
use kernelsmith_generator::{Config, Input, Program};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let seed = std::env::args().nth(1).ok_or("give a seed number")?.parse()?;
    let program = Program::new(&Input::from_seed(seed, &Config::default()));
    let flags = program.flags();
    let mut arguments = flags.options();
    arguments.push(flags.file_type().into());
    println!("; RUN: llc {} %s", arguments.join(" "));
    for launch in program.launches() {
        println!("{}", launch.line());
    }
    print!("{}", program.lower(&Context::create()).to_string());
    Ok(())
}
