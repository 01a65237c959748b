//! Which parts of a reproducer a failure is about.
//!
//! What the failure needs includes what feeds the operation at fault and keeps its result alive. So each part gets a
//! weight, from its kind, its types and whether the failure names it.

use std::cmp::Reverse;
use std::collections::HashSet;

use kernelsmith_interpreter::raw::{Module, Value};
use kernelsmith_model::{Failure, Level, Mismatch, Reproducer};

use super::clues::Clues;
use super::globals::global_parts;
use super::instructions::{aggregate_constant, code_parts, escaping_handle, is_conversion};
use super::memory::{overlap_part, pun_part};
use super::part::{ACCESS, BUILTIN, CALL, COMPUTATION, FLOW, GLUE, Part, SIGNATURE, SYMBOL, listed};
use super::setting::Setting;
use super::{flow, values};

/// A longer list is no help in telling one finding from another.
const MAX_COMPANIONS: usize = 3;

pub(super) struct Subject<'m> {
    /// The likeliest to be at fault first.
    parts: Vec<Part<'m>>,
    /// The ways to start a title, the fullest first.
    pub wordings: Vec<String>,
    /// The same for the middle of the summary.
    pub in_full: String,
}

impl<'m> Subject<'m> {
    pub fn new(module: Option<Module<'m>>, reproducer: &Reproducer, failure: &Failure) -> Self {
        let (clues, setting) = (Clues::of(failure), Setting::of(reproducer));
        let parts = module.map(|module| ranked_parts(module, &clues, failure.level)).unwrap_or_default();
        let mismatch = failure.wrong_code.as_ref().map(|wrong_code| &wrong_code.mismatch);
        let with_operands = module.zip(mismatch).and_then(|(module, it)| with_operands(module, &parts, reproducer, it));

        let mut wordings = Vec::from_iter(with_operands.map(|phrase| setting.around(&phrase, &[])));
        wordings.extend(match (module.zip(parts.first()), setting.debug_information()) {
            (_, Some(subject)) if clues.name_debug_information() => vec![subject],
            (Some((module, first)), _) if first.name != FLOW => wordings_of(module, &parts, &setting),
            _ => vec![setting.alone(&module.map(flow::features).unwrap_or_default())],
        });
        Self { in_full: setting.with_options(&wordings[0]), wordings, parts }
    }

    pub fn first(&self) -> Option<&Part<'m>> {
        self.parts.first()
    }

    /// Whether nothing else computes, so that what is stored is the result of the first part.
    pub fn is_alone(&self) -> bool {
        is_alone(&self.parts)
    }
}

fn is_alone(parts: &[Part]) -> bool {
    parts.iter().skip(1).all(|part| part.kind <= GLUE)
}

fn ranked_parts<'m>(module: Module<'m>, clues: &Clues, level: Option<Level>) -> Vec<Part<'m>> {
    let mut parts = code_parts(module);
    parts.extend(global_parts(module).chain(flow::part(module)));
    let overlap = overlap_part(module).filter(|_| level == Some(Level::O2));
    // Many programs have these, so they count only if the failure names them.
    let commonplace = [pun_part(module), overlap, escaping_handle(module), aggregate_constant(module)];
    parts.extend(commonplace.into_iter().flatten().filter(|part| clues.name(&part.name)));
    for part in parts.iter_mut().filter(|part| clues.name(&part.name)) {
        // A plain load, store or phi is only where a fault in its operands comes to light, and any builtin is a call.
        match (part.name.as_str(), part.weight) {
            ("load" | "store", ACCESS) | ("phi" | CALL, GLUE) => part.weight += GLUE,
            _ => part.is_named = true,
        }
    }
    // Among equals, an instruction makes the unusual value that later ones pass on, and a builtin uses earlier ones.
    let (builtins, mut others): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| part.kind == BUILTIN);
    let mut parts: Vec<Part> = builtins.into_iter().rev().collect();
    parts.append(&mut others);
    parts.sort_by_key(|part| Reverse((part.is_odd, part.is_named, part.weight)));
    parts
}

/// The first part with all that it needs, then without the other parts, then without the control flow too.
fn wordings_of(module: Module, parts: &[Part], setting: &Setting) -> Vec<String> {
    let first = &parts[0];
    let is_repeated = first.kind == BUILTIN && parts[1..].iter().any(|other| other.phrase == first.phrase);
    let phrase = match first.phrase.split_once(' ') {
        Some(("a" | "an", noun)) if is_repeated => format!("a second {noun}"),
        _ if is_repeated && first.name != CALL => format!("a second call of {}", first.name),
        // The backend combines conversions, so the second may be needed as much as the first.
        _ if is_conversion(&first.name) && !first.is_named => {
            first.phrase.clone() + &next_conversion(parts).unwrap_or_default()
        }
        _ => first.phrase.clone(),
    };
    let companions = companions(parts);
    let implies_fork = |part: &Part| matches!(part.name.as_str(), "br" | "phi" | "switch");
    let is_implied = flow::is_single_fork(module) && companions.iter().copied().chain([first]).any(implies_fork);
    let flow = &if is_implied { Vec::new() } else { flow::features(module) };
    let together = match companions[..] {
        [] => String::new(),
        [only] => format!(" together with {}", only.phrase),
        ref several => format!(" together with {}", listed(&Vec::from_iter(several.iter().map(|it| it.in_short())))),
    };
    vec![
        setting.around(&format!("{phrase}{together}"), flow),
        setting.around(&phrase, flow),
        setting.around(&phrase, &[]),
    ]
}

/// The other parts that do more than serve the first, one of each name.
fn companions<'a, 'm>(parts: &'a [Part<'m>]) -> Vec<&'a Part<'m>> {
    let (first, mut seen) = (&parts[0], HashSet::from([&parts[0].name]));
    let others = parts.iter().filter(|part| is_needed_beside(part, first) && seen.insert(&part.name));
    others.take(MAX_COMPANIONS).collect()
}

fn is_needed_beside(part: &Part, first: &Part) -> bool {
    let is_connected = feeds(part.value, first.value) || feeds(first.value, part.value);
    match part.name.as_str() {
        FLOW => false,
        // An oddity explains enough.
        _ if first.is_odd => part.is_odd,
        // It goes without saying that a function is called, be it the subject or the home of a builtin.
        CALL if part.kind == GLUE && first.kind == BUILTIN && is_in_callee(first.value, part.value) => false,
        CALL => !matches!(first.name.as_str(), SYMBOL | SIGNATURE),
        _ if part.weight <= GLUE => false,
        // Addresses and accesses matter only to each other.
        _ if part.kind <= GLUE => first.kind <= GLUE && !first.is_named,
        // The operands of a builtin and the uses of its result are needed because it is.
        name if is_connected && (first.kind == BUILTIN || is_conversion(name)) => false,
        // Glue or a phi that the failure names may only pass on what an unusual computation has spoilt.
        _ if is_connected => !first.is_named || ((first.kind <= GLUE || first.name == "phi") && part.is_unusual()),
        _ => part.kind >= COMPUTATION,
    }
}

fn is_in_callee<'m>(instruction: Value<'m>, call: Value<'m>) -> bool {
    call.callee().into_iter().flat_map(Value::blocks).flat_map(Value::instructions).any(|other| other == instruction)
}

/// Whether `user` is computed from `value`.
fn feeds<'m>(value: Value<'m>, user: Value<'m>) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![user]);
    while let Some(next) = pending.pop() {
        pending.extend(next.operands().filter(|&operand| seen.insert(operand)));
    }
    seen.contains(&value)
}

/// `sitofp of i1 true`, if the wrong value is the result of the first part.
fn with_operands(module: Module, parts: &[Part], reproducer: &Reproducer, mismatch: &Mismatch) -> Option<String> {
    let part = parts.first().filter(|_| is_alone(parts) && mismatch.difference.is_some())?;
    let phrase = format!("{} of {}", part.name, values::operands(module, part.value, reproducer, &mismatch.launch)?);
    let has_odd_width = part.value.ty().integer_width().is_some_and(|width| ![1, 8, 16, 32, 64].contains(&width));
    // The operands don't tell of an unusual width of the result, nor of the way from that to what is stored.
    let shows_type =
        part.name == "trunc" || (has_odd_width && part.value.operands().all(|it| it.ty() != part.value.ty()));
    let to = if shows_type { format!(" to {}", part.value.ty().printed()) } else { String::new() };
    Some(match (user_of_first(parts), next_conversion(parts)) {
        (Some(next), _) if part.name.ends_with(".with.overflow") && next.value.indices() == [1] => {
            format!("the overflow bit of {phrase}")
        }
        (_, Some(conversion)) if has_odd_width => phrase + &to + &conversion,
        _ => phrase + &to,
    })
}

fn user_of_first<'a, 'm>(parts: &'a [Part<'m>]) -> Option<&'a Part<'m>> {
    parts.iter().find(|next| next.value.operand(0) == Some(parts[0].value))
}

/// ` followed by zext to i32`, if that is what becomes of the first part's result.
fn next_conversion(parts: &[Part]) -> Option<String> {
    let next = user_of_first(parts).filter(|next| is_conversion(&next.name))?;
    Some(format!(" followed by {} to {}", next.name, next.value.ty().printed()))
}
