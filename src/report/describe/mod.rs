//! Says what is wrong as a person would, from a reproducer and its failure alone.
//!
//! Reduction has left only what the failure needs. So whatever a reproducer has beyond the scaffolding of every
//! program is evidence: a type, a flag, an attribute, metadata, an odd operand or a second block.

mod calls;
mod clues;
mod complaint;
mod flow;
mod globals;
mod instructions;
mod memory;
mod part;
mod predicate;
mod rewording;
mod setting;
mod subject;
#[cfg(test)]
mod tests;
mod types;
mod values;
mod wrong_code;

use inkwell::context::Context;
use kernelsmith_interpreter::raw::Module;
use kernelsmith_model::{Failure, Reproducer, pattern};

use subject::Subject;

/// What a list of issues shows on one line.
const MAX_TITLE_CHARS: usize = 150;

/// A failure in words.
pub struct Description {
    pub title: String,
    /// One sentence that says what is wrong.
    pub summary: String,
    /// The tool's message, or for wrong code the input with the expected and the actual value.
    pub output: String,
}

/// What becomes of the subject.
struct Predicate {
    /// The ways to end the title, the fullest first.
    endings: Vec<String>,
    /// The summary, without its full stop.
    sentence: String,
}

pub fn describe(reproducer: &Reproducer, failure: &Failure) -> Description {
    let context = Context::create();
    let case = values::read(reproducer, &context);
    let module = case.as_ref().map(|case| Module::new(&case.module));
    let subject = Subject::new(module, reproducer, failure);
    let (predicate, output) = match &failure.wrong_code {
        Some(evidence) => wrong_code::in_words(module, &subject, failure, evidence),
        None => (predicate::of_compiling(&subject, failure), failure.message.clone()),
    };
    let summary = capitalized(&predicate.sentence) + ".";
    Description { title: title(&subject, &predicate), summary, output }
}

/// What goes wrong matters more than what else the subject needs.
fn title(subject: &Subject, predicate: &Predicate) -> String {
    let with_ending = |ending| subject.wordings.iter().map(move |subject| format!("{subject} {ending}"));
    let titles: Vec<String> = predicate.endings.iter().flat_map(with_ending).collect();
    let fitting = titles.iter().find(|title| title.chars().count() <= MAX_TITLE_CHARS).or(titles.last());
    capitalized(fitting.expect("a subject has a wording")).replace(char::is_control, " ")
}

/// A sentence may start with the name of an instruction or a tool, which stays as it is spelt.
fn capitalized(sentence: &str) -> String {
    match pattern!("^(an?|the|for|inline|debug|bitwise|atomic|volatile) ").is_match(sentence) {
        true => sentence[..1].to_uppercase() + &sentence[1..],
        false => sentence.into(),
    }
}
