//! What a failure is blamed on, and when two failures are taken for one bug.

use std::collections::BTreeSet;

use kernelsmith_generator::OpId;
use kernelsmith_model::{Crash, Failure, Level, Message, MismatchKind, Signature, Topic, Verdict, pattern};
use serde::{Deserialize, Serialize};

use super::family::family;
use super::ingredients::Ingredient;
use super::naming::{Likeness, Naming};
use crate::blame::Blame;
use crate::unusual_type::UnusualType;

/// A title lists a reproducer's ingredients only if it has at most so many.
const MAX_INGREDIENTS_IN_TITLE: usize = 4;
/// A folder's name has at most so many words.
const MAX_WORDS_IN_SLUG: usize = 10;

/// A reduced failure, with what experiments have shown to matter in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub verdict: Verdict,
    pub signature: Signature,
    /// The operation of the blamed step, or the options if no step is to blame.
    pub op: String,
    /// The same for operations that one routine of the backend is likely to handle.
    pub family: String,
    pub feature: String,
    /// What is unusual about the step's types, if they matter.
    #[serde(rename = "aspect")]
    pub unusual: Option<UnusualType>,
    /// Whether many other operations fail in the same way on those types.
    pub any_op: bool,
    /// The operations of the other steps that are needed.
    pub beside: Vec<String>,
    /// Whether it takes the O2 passes, which may have turned the blamed step into anything.
    pub optimized: bool,
    /// The options that are needed.
    pub options: Vec<String>,
    /// The instructions and rare types of the reproducer, once there is one.
    #[serde(rename = "instructions")]
    pub ingredients: Option<BTreeSet<Ingredient>>,
}

/// A known cause, under the signature that its reproducer has on another build.
pub struct Alias {
    renamed: Cause,
    /// Whether the signature can be another name for the known one. If not, a new bug may have struck first.
    is_plausible: bool,
}

impl Alias {
    pub fn new(cause: Cause, signature: &Signature) -> Self {
        let likeness = Naming::without_stack(&cause.signature).likeness(Naming::without_stack(signature));
        Self {
            renamed: Cause { verdict: signature.verdict(), signature: signature.clone(), ..cause },
            is_plausible: matches!(likeness, Likeness::Same | Likeness::Incomparable),
        }
    }

    /// Whether `other` is the known bug. Where the signature proves little, the programs have to be alike.
    pub fn covers(&self, other: &Cause) -> bool {
        let is_telling = self.is_plausible && (is_exact_crash(&other.signature) || !other.is_clear());
        self.renamed.signature == other.signature && (is_telling || self.renamed.resembles(other))
    }
}

impl Cause {
    pub(crate) fn new(failure: &Failure, blame: &Blame) -> Self {
        let options: Vec<String> = blame.options.iter().map(|it| it.to_string()).collect();
        let blamed = blame.step.as_ref().filter(|_| !blame.is_on_options());
        let op = blamed.map(|blamed| blamed.kind.op);
        let instead = || match options.is_empty() {
            true => "any program".to_owned(),
            false => options.join(" and "),
        };
        let beside = blame.context.iter().filter_map(|pattern| pattern.op);
        Self {
            verdict: failure.verdict(),
            signature: failure.signature.clone(),
            op: op.map_or_else(instead, |op| op.name().into()),
            family: op.map_or_else(instead, family),
            feature: op.map_or_else(instead, |op| op.feature().to_string()),
            unusual: blamed.and_then(|blamed| blamed.unusual),
            any_op: blamed.is_some_and(|blamed| blamed.any_op),
            beside: beside.map(|op| op.name().into()).collect(),
            optimized: failure.level == Some(Level::O2),
            options,
            ingredients: None,
        }
    }

    /// Whether `other` is taken for the same bug.
    pub fn explains(&self, other: &Self) -> bool {
        let imports = [self, other].map(|cause| cause.signature.import().is_some());
        if imports.contains(&true) {
            return imports == [true; 2] && self.feature == other.feature;
        }
        match [self, other].map(|it| it.verdict == Verdict::WrongCode) {
            [true, true] => self.explains_wrong_code(other),
            [false, false] => self.explains_message(other),
            _ => false,
        }
    }

    /// Wrong code has next to no message, so it takes more to tie two cases together.
    fn explains_wrong_code(&self, other: &Self) -> bool {
        let alike = self.signature.without_opcodes() == other.signature.without_opcodes();
        let same_feature = self.feature == other.feature;
        let blames_passes = |cause: &Self| matches!(cause.signature, Signature::Misoptimized(_));
        if blames_passes(self) != blames_passes(other) {
            return false;
        }
        let like_types = self.rare_type() == other.rare_type();
        let one_step = self.family == other.family && (like_types || self.unusual.is_none());
        let has_hint = matches!(self.signature, Signature::WrongCode { hint: Some(_), .. });
        let one_hint = alike && has_hint && !self.has_other_rare_type_than(other);
        if one_step || one_hint {
            return true;
        }
        let one_type = match self.rare_type() {
            Some(_) if like_types => self.any_op || other.any_op || same_feature,
            Some(rare) => self.any_op && other.has(rare),
            None => self.unusual.is_some() && self.unusual == other.unusual && same_feature,
        };
        // What gives a wrong value in one program can give an undefined one in the next.
        let covers = alike || self.signature == Signature::WrongCode { kind: MismatchKind::WrongValue, hint: None };
        covers && (one_type || self.is_within(other))
    }

    fn explains_message(&self, other: &Self) -> bool {
        let like_types = self.rare_type() == other.rare_type();
        let both_clear = self.is_clear() && other.is_clear();
        let same_family = self.family == other.family;
        let message = self.signature.without_opcodes();
        // Two messages refuse a width, one for each side of 128 bits.
        let refuses_width = |cause: &Self| matches!(&cause.signature, Signature::RefusedAfterO2(refusal) if refusal.topic() == Topic::IntegerWidth);
        let names_opcode = message != self.signature || refuses_width(self);
        if self.signature == other.signature {
            let is_exact = match &self.signature {
                Signature::Invalid(_) => !self.has_other_rare_type_than(other),
                signature => is_exact_crash(signature),
            };
            // A vague crash or message covers several bugs, if their programs clearly differ.
            return names_opcode || is_exact || self.resembles(other) || !both_clear;
        }
        let alike = message == other.signature.without_opcodes() || refuses_width(self) && refuses_width(other);
        // Where the backend dies on an operation, what stands beside it only changes how.
        let both_die = [self, other].iter().all(|it| it.verdict != Verdict::Invalid && !it.optimized);
        let one_step =
            same_family && (both_clear || both_die) && (self.verdict == other.verdict || self.op == other.op);
        let one_type = self.rare_type().is_some_and(|rare| {
            let wrong_operands = [self, other].iter().all(|cause| topic(&cause.signature) == Some(Topic::Operands));
            // Aggregates and pointers take many paths through the backend, and other types few.
            alike || wrong_operands || (self.any_op || other.any_op) && !rare.is_structured()
        });
        let one_validator_rule = alike && self.verdict == Verdict::Invalid;
        let one_refusal = alike && matches!(self.signature, Signature::RefusedAfterO2(_));
        one_refusal || like_types && (one_step || one_type || one_validator_rule)
    }

    /// Whether the two programs have something in common that could provoke one bug.
    fn resembles(&self, other: &Self) -> bool {
        let like_types = self.rare_type() == other.rare_type();
        self.family == other.family
            || like_types && (self.rare_type().is_some() || self.feature == other.feature)
            || self.is_within(other)
            || other.is_within(self)
    }

    fn has_other_rare_type_than(&self, other: &Self) -> bool {
        self.rare_type().zip(other.rare_type()).is_some_and(|(ours, theirs)| ours != theirs)
    }

    fn rare_type(&self) -> Option<UnusualType> {
        self.unusual.and_then(UnusualType::rare)
    }

    /// Whether the blamed step is all there is to it.
    fn is_clear(&self) -> bool {
        self.beside.is_empty() && !self.optimized
    }

    fn has(&self, unusual: UnusualType) -> bool {
        self.ingredients.iter().any(|ingredients| ingredients.contains(&Ingredient::Type(unusual)))
    }

    /// Whether `other` has every instruction of this reproducer.
    fn is_within(&self, other: &Self) -> bool {
        let both = self.ingredients.as_ref().zip(other.ingredients.as_ref());
        let is_operation = |ingredient: &Ingredient| matches!(ingredient, Ingredient::Operation(_));
        // A rare type alone is too little to go by.
        both.is_some_and(|(ours, theirs)| ours.iter().any(is_operation) && ours.is_subset(theirs))
    }

    /// Whether `other` would be no use as a witness beside this.
    pub fn is_repeated_by(&self, other: &Self) -> bool {
        let adds_nothing = match self.signature {
            // Each operation with wrong code is worth a test of its own.
            Signature::WrongCode { .. } | Signature::Misoptimized(_) | Signature::MissingBuiltin(_) => {
                self.op == other.op
            }
            // A build with symbols may tell these apart, and has to know each of them then.
            Signature::Crash(Crash::InPass(_) | Crash::Unlocated(_)) => {
                (&self.op, self.unusual) == (&other.op, other.unusual)
            }
            _ => true,
        };
        let same_import = self.signature.import().is_some_and(|name| Some(name) == other.signature.import());
        (same_import || self.signature == other.signature) && self.explains(other) && adds_nothing
    }

    /// One line that says what fails, and how.
    pub fn title(&self) -> String {
        let others = if self.any_op && self.is_clear() { " (and other operations)" } else { "" };
        let is_about_options = self.op.parse::<OpId>().is_err() && self.listed_ingredients().is_none();
        let options = self.options.iter().filter(|_| !is_about_options);
        let options: String = options.map(|option| format!(", {option}")).collect();
        format!("{}{others}{options}: {}", self.subject(), self.signature)
    }

    /// The blamed step, or where that says too little, what the reproducer is made of.
    fn subject(&self) -> String {
        // The name of a builtin may have gaps for its types.
        let op = pattern!(r"(%\w)+").replace_all(&self.op, "*");
        match (self.listed_ingredients(), self.unusual) {
            (Some(names), _) => names.join(" + "),
            (None, Some(unusual)) => format!("{op} on {unusual}"),
            (None, None) => op.into(),
        }
    }

    fn listed_ingredients(&self) -> Option<Vec<String>> {
        let name = |ingredient: &Ingredient| match ingredient {
            Ingredient::Operation(opcode) if opcode == "br" => "branches".into(),
            other => other.to_string(),
        };
        let names: Vec<String> = self.ingredients.iter().flatten().map(name).collect();
        (!self.is_clear() && (1..=MAX_INGREDIENTS_IN_TITLE).contains(&names.len())).then_some(names)
    }

    /// A few words that are safe as a file name.
    pub fn slug(&self) -> String {
        let text = format!("{} {}", self.verdict, self.subject()).to_lowercase();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(MAX_WORDS_IN_SLUG).collect();
        words.join("-")
    }
}

/// Whether a crash is located more closely than by its pass.
fn is_exact_crash(signature: &Signature) -> bool {
    match signature {
        Signature::Crash(Crash::At(site) | Crash::Assertion { site: Some(site), .. }) => !site.is_pass_entry(),
        Signature::Crash(crash) => !matches!(crash, Crash::InPass(_) | Crash::Unlocated(_)),
        _ => false,
    }
}

fn topic(signature: &Signature) -> Option<Topic> {
    signature.message().map(Message::topic)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(signature: &str, op: &str, unusual: Option<UnusualType>) -> Cause {
        let (signature, op): (Signature, OpId) = (signature.parse().unwrap(), op.parse().unwrap());
        Cause {
            verdict: signature.verdict(),
            signature,
            op: op.name().into(),
            family: family(op),
            feature: op.feature().to_string(),
            unusual,
            any_op: false,
            beside: Vec::new(),
            optimized: false,
            options: Vec::new(),
            ingredients: None,
        }
    }

    #[test]
    fn a_bug_about_a_type_is_one_whatever_the_operation() {
        let on_bool = |complaint, op| cause(complaint, op, Some(UnusualType::Bool));
        let add = on_bool("invalid: Expected int scalar or vector type as Result Type: IAdd", "add");
        assert!(add.explains(&on_bool("invalid: Expected unsigned int scalar as Result Type: UMod", "urem")));
        assert!(!add.explains(&on_bool("invalid: Type Id _ is not a scalar numeric type", "switch")));
        assert!(!add.explains(&on_bool("wrong-code: wrong value", "add")));
    }

    #[test]
    fn a_missing_builtin_is_known_by_the_wrong_code_that_an_older_folder_calls_it() {
        let stored = cause("wrong-code: unexpected import (atom_min)", "cl.atom_min", None);
        assert!(stored.is_repeated_by(&cause("missing-builtin: atom_min", "cl.atom_min", None)));
        assert!(!stored.explains(&cause("wrong-code: wrong value", "cl.atom_min", None)));
    }

    #[test]
    fn one_stack_frame_can_be_several_bugs() {
        for vague in ["crash: SPIRVEmitIntrinsics::runOnFunction", "crash: in pass IRTranslator", "crash: SIGSEGV"] {
            let select = cause(vague, "select", Some(UnusualType::Aggregates));
            assert!(select.explains(&cause(vague, "select/poison", Some(UnusualType::PackedStructs))));
            assert!(!select.explains(&cause(vague, "cmpxchg", None)));
        }
    }

    #[test]
    fn a_crash_that_is_known_by_its_pass_keeps_a_witness_for_each_type() {
        let bitcast = |unusual| cause("crash: in pass IRTranslator", "bitcast", unusual);
        let (scalar, vector) = (bitcast(None), bitcast(Some(UnusualType::Vectors)));
        assert!(scalar.explains(&vector) && !scalar.is_repeated_by(&vector) && scalar.is_repeated_by(&bitcast(None)));
    }

    #[test]
    fn an_alias_covers_other_operations_only_if_it_is_exact_and_plausible() {
        let (in_pass, exact, elsewhere) = ("crash: in pass IRTranslator", "crash: SPIRVTypes::find", "crash: lower");
        for (known, now, covers_others) in [(in_pass, exact, true), (exact, in_pass, false), (exact, elsewhere, false)]
        {
            let alias = Alias::new(cause(known, "select", None), &now.parse().unwrap());
            assert!(alias.covers(&cause(now, "select", None)));
            assert_eq!(alias.covers(&cause(now, "cmpxchg", None)), covers_others, "{known} as {now}");
        }
    }

    #[test]
    fn missing_operations_stay_apart_and_their_twins_do_not() {
        let missing = |opcode, op| cause(&format!("fatal: cannot select: {opcode}"), op, None);
        let add = missing("G_SADDO", "llvm.sadd.with.overflow");
        assert!(add.explains(&missing("G_SSUBO", "llvm.ssub.with.overflow")));
        assert!(!add.explains(&missing("G_FEXP10", "llvm.exp10")));
    }

    #[test]
    fn wrong_code_is_told_apart_by_operation_and_type() {
        let wrong = |op, unusual| cause("wrong-code: wrong value", op, unusual);
        let minimum = wrong("llvm.minimum", None);
        assert!(minimum.explains(&wrong("llvm.vector.reduce.fmaximum", Some(UnusualType::Vectors))));
        assert!(!minimum.explains(&wrong("llvm.round", None)));
        let mut odd = wrong("add", Some(UnusualType::OddIntegers));
        odd.any_op = true;
        assert!(odd.explains(&wrong("llvm.ctlz", Some(UnusualType::OddIntegers))));
        assert!(!odd.explains(&wrong("add", Some(UnusualType::Bool))));
    }
}
