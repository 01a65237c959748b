//! Tells a reproducer that was cut short from a whole one, where no checksum can.

use std::collections::HashSet;

use kernelsmith_model::{Launch, pattern};

use crate::group::{Cause, ingredients};
use crate::ir_text::opcode;

/// Whether `text` holds all that its cause lists and all that it refers to, in at least so many instructions.
/// The parser can't tell: it takes a module with no function, and one that lacks its intrinsics or attributes.
pub fn looks_complete(text: &str, cause: &Cause, instructions: usize) -> bool {
    let has_ingredients = cause.ingredients.iter().all(|listed| listed.is_subset(&ingredients(text)));
    has_ingredients && text.lines().filter_map(opcode).count() >= instructions.max(1) && defines_what_it_uses(text)
}

fn defines_what_it_uses(text: &str) -> bool {
    let code = pattern!(r#""[^"]*"|;.*"#).replace_all(text, "");
    let definition = pattern!(r"(?m)^(?:attributes |(?:define|declare) [^@\n]*)?(@[\w.$-]+|[#!]\d+)");
    let defined: HashSet<&str> = definition.captures_iter(&code).map(|found| found.extract::<1>().1[0]).collect();
    let mut used = pattern!(r"@[\w.$-]+|[#!]\d+").find_iter(&code);
    let is_there = |launch: &Launch| {
        [format!("@{}(", launch.kernel), format!("@\"{}\"(", launch.kernel)].iter().any(|name| text.contains(name))
    };
    let bodies_end = code.matches("\ndefine ").count() == code.matches("\n}").count();
    bodies_end
        && used.all(|name| defined.contains(name.as_str()))
        && Launch::all_in(text).is_ok_and(|launches| launches.iter().all(is_there))
}
