//! The words that the page explains.

use kernelsmith_model::Verdict;
use serde_json::{Value, json};

/// Each verdict that a finding can have, in the order of the page's counts.
pub const VERDICTS: [(Verdict, &str); 6] = [
    (
        Verdict::WrongCode,
        "The SPIR-V is valid, and computes something else than the IR, leaves its result undefined, or lacks a guarantee of the IR.",
    ),
    (Verdict::Invalid, "The compiler succeeds, and spirv-val rejects its output."),
    (Verdict::MissingBuiltin, "A call of a builtin stays an import in the SPIR-V, which only some runtimes resolve."),
    (Verdict::Crash, "The compiler dies of a signal, a failed assertion or a stack overflow."),
    (Verdict::Fatal, "The compiler stops with an error that valid IR should not provoke."),
    (Verdict::Hang, "The compiler runs out of time or memory."),
];

/// The columns of the list of findings.
pub const COLUMNS: [(&str, &str); 6] = [
    (
        "Rank",
        "Regressions come first, then wrong values, then results that only the specification leaves undefined, then \
         lost guarantees. Among equals, what OpenCL C reaches comes first, then what a device confirms, then what more programs hit. Fixed \
         and marked findings come last.",
    ),
    ("Verdict", "The class of the failure."),
    ("Finding", "One cause of failure with its reduced program. Under its title is the reason for its rank."),
    ("Level", "The optimization level at which the reduced program fails."),
    ("Size", "The number of IR instructions in the reduced program."),
    ("Versions", "How the reduced program fares on each LLVM that was tried."),
];

const OTHERS: [(&str, &str); 8] = [
    (
        "Lost guarantee",
        "The values of the run are right, but the SPIR-V is weaker or less precise than the IR, or claims something false.",
    ),
    ("Suspect", "A function of the backend that is worth a look. It is a guess, and the likeliest comes first."),
    ("Witness", "A further reduced program that seems to share a finding's cause, and fails in another way."),
    ("Stock tools", "The build's own opt and llc, run outside kernelsmith."),
    ("Clean", "A program in which nothing wrong was seen."),
    ("Refused", "A program that the backend turned down on purpose, which is no bug."),
    ("Compared", "A program whose IR and SPIR-V were both run, and their results compared."),
    ("Block", "A basic block of the backend's machine code."),
];

pub fn meaning_of(verdict: Verdict) -> &'static str {
    VERDICTS.iter().find(|row| row.0 == verdict).map_or("", |row| row.1)
}

pub fn term((name, meaning): (impl ToString, &str)) -> Value {
    json!({ "name": name.to_string(), "meaning": meaning })
}

pub fn all() -> Vec<Value> {
    [&COLUMNS.map(term)[..], &VERDICTS.map(term), &OTHERS.map(term)].concat()
}
