//! Prints a module so that other releases of LLVM can read it.

use std::collections::HashSet;

use inkwell::module::Module;
use kernelsmith_model::pattern;

/// A module's text without the attributes of intrinsics. Every parser puts its own back, and an
/// older LLVM can't read a newer one's.
pub fn portable_text(module: &Module) -> String {
    let intrinsic = pattern!(r"(?m)^(?:; Function Attrs:.*\n)?(declare [^@\n]*@llvm\..*\)) #\d+$");
    let printed = module.print_to_string();
    let printed = printed.to_string_lossy();
    let text = intrinsic.replace_all(&printed, "$1");

    let code = text.lines().filter(|line| attribute_group(line).is_none());
    let references = code.flat_map(|line| line.split(" #").skip(1));
    let used: HashSet<&str> = references.filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()).collect();
    let needed = |line: &&str| attribute_group(line).is_none_or(|number| used.contains(number));
    let lines: Vec<&str> = text.lines().filter(needed).collect();
    lines.join("\n").trim_end().to_owned() + "\n"
}

/// The number of the attribute group that a line defines.
fn attribute_group(line: &str) -> Option<&str> {
    line.strip_prefix("attributes #")?.split(' ').next()
}
