use std::process::ExitCode;

fn main() -> ExitCode {
    kernelsmith::main()
}
