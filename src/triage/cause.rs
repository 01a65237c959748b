//! What a failure is blamed on, and when two failures are taken for one bug.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use kernelsmith_harness::{Failure, Level, Verdict};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Study;
use super::aspect::Aspect;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub verdict: Verdict,
    pub signature: String,
    /// The operation of the blamed step, or the options if no step is to blame.
    pub op: String,
    /// The same for operations that one routine of the backend is likely to handle.
    pub family: String,
    pub feature: String,
    /// What is unusual about the step's types, if they matter.
    pub aspect: Option<Aspect>,
    /// Whether many other operations fail in the same way on those types.
    pub any_op: bool,
    /// The operations of the other steps that are needed.
    pub beside: Vec<String>,
    /// Whether it takes the O2 passes, which may have turned the blamed step into anything.
    pub optimized: bool,
    /// The options that are needed.
    pub options: Vec<String>,
    /// The instructions and rare types of the reproducer, once there is one.
    pub instructions: Option<BTreeSet<String>>,
}

impl Cause {
    pub fn new(failure: &Failure, study: &Study) -> Self {
        let options: Vec<String> = study.options.iter().map(|it| it.to_string()).collect();
        let blamed = study.blamed.as_ref().filter(|_| !study.blames_options());
        let op = blamed.map(|blamed| blamed.kind.op);
        let instead = || match options.is_empty() {
            true => "any program".to_owned(),
            false => options.join(" and "),
        };
        let beside = study.context.iter().filter_map(|pattern| pattern.op);
        Self {
            verdict: failure.verdict,
            signature: failure.signature.clone(),
            op: op.map_or_else(instead, |op| op.name().into()),
            family: op.map_or_else(instead, |op| family(op.name())),
            feature: op.map_or_else(instead, |op| op.feature().to_string()),
            aspect: blamed.and_then(|blamed| blamed.aspect),
            any_op: blamed.is_some_and(|blamed| blamed.any_op),
            beside: beside.map(|op| op.name().into()).collect(),
            optimized: failure.level == Some(Level::O2),
            options,
            instructions: None,
        }
    }

    /// Whether `other` is taken for the same bug.
    pub fn explains(&self, other: &Self) -> bool {
        match [self, other].map(|it| it.verdict == Verdict::WrongCode) {
            [true, true] => self.explains_wrong_code(other),
            [false, false] => self.explains_message(other),
            _ => false,
        }
    }

    /// Wrong code has next to no message, so it takes more to tie two cases together.
    fn explains_wrong_code(&self, other: &Self) -> bool {
        let alike = stem(&self.signature) == stem(&other.signature);
        let same_feature = self.feature == other.feature;
        if [self, other].iter().any(|it| it.signature.contains("import")) {
            return alike && same_feature;
        }
        if self.signature.contains("O2 passes") != other.signature.contains("O2 passes") {
            return false;
        }
        let like_types = self.rare_type() == other.rare_type();
        let one_step = self.family == other.family && (like_types || self.aspect.is_none());
        // The opcode or the broken rule is in brackets.
        let one_hint = alike && self.signature.ends_with(')') && !self.has_other_rare_type_than(other);
        if one_step || one_hint {
            return true;
        }
        let one_type = match self.rare_type() {
            Some(_) if like_types => self.any_op || other.any_op || same_feature,
            Some(rare) => self.any_op && other.has(rare),
            None => self.aspect.is_some() && self.aspect == other.aspect && same_feature,
        };
        // What gives a wrong value in one program can give an undefined one in the next.
        let covers = alike || self.signature.ends_with("wrong value");
        covers && (one_type || self.is_within(other))
    }

    fn explains_message(&self, other: &Self) -> bool {
        let like_types = self.rare_type() == other.rare_type();
        let both_clear = self.is_clear() && other.is_clear();
        let same_family = self.family == other.family;
        let message = stem(&self.signature);
        let names_opcode = message != self.signature;
        if self.signature == other.signature {
            let is_exact = match self.verdict {
                Verdict::Invalid => !self.has_other_rare_type_than(other),
                Verdict::Crash => !self.signature.contains("::runOn") || self.signature.contains(" < "),
                _ => false,
            };
            let similar = same_family
                || like_types && (self.rare_type().is_some() || self.feature == other.feature)
                || self.is_within(other)
                || other.is_within(self);
            // A pass's own frame or a vague message covers several bugs, if their programs clearly differ.
            return names_opcode || is_exact || similar || !both_clear;
        }
        let alike = message == stem(&other.signature);
        // Where the backend dies on an operation, what stands beside it only changes how.
        let both_die = [self, other].iter().all(|it| it.verdict != Verdict::Invalid && !it.optimized);
        let one_step =
            same_family && (both_clear || both_die) && (self.verdict == other.verdict || self.op == other.op);
        let one_type = self.rare_type().is_some_and(|rare| {
            let wrong_operands = [self, other].iter().all(|it| it.signature.contains("xpected"));
            // Aggregates and pointers take many paths through the backend, and other types few.
            alike || wrong_operands || (self.any_op || other.any_op) && !rare.is_structured()
        });
        let one_validator_rule = alike && self.verdict == Verdict::Invalid;
        let one_refusal = alike && message.contains("refused only after O2");
        one_refusal || like_types && (one_step || one_type || one_validator_rule)
    }

    fn has_other_rare_type_than(&self, other: &Self) -> bool {
        self.rare_type().zip(other.rare_type()).is_some_and(|(ours, theirs)| ours != theirs)
    }

    fn rare_type(&self) -> Option<Aspect> {
        self.aspect.and_then(Aspect::rare)
    }

    /// Whether the blamed step is all there is to it.
    fn is_clear(&self) -> bool {
        self.beside.is_empty() && !self.optimized
    }

    fn has(&self, aspect: Aspect) -> bool {
        self.instructions.iter().any(|it| it.contains(&aspect.to_string()))
    }

    /// Whether `other` has every instruction of this reproducer.
    fn is_within(&self, other: &Self) -> bool {
        let both = self.instructions.as_ref().zip(other.instructions.as_ref());
        // A rare type alone is too little to go by.
        both.is_some_and(|(ours, theirs)| ours.iter().any(|it| !Aspect::is_name(it)) && ours.is_subset(theirs))
    }

    /// Whether `other` would be no use as a witness beside this.
    pub fn is_repeated_by(&self, other: &Self) -> bool {
        // Each operation with wrong code is worth a test of its own.
        self.signature == other.signature
            && self.explains(other)
            && (self.verdict != Verdict::WrongCode || self.op == other.op)
    }

    pub fn title(&self) -> String {
        let subject = self.subject();
        let others = if self.any_op && self.is_clear() { " (and other operations)" } else { "" };
        let options = self.options.iter().filter(|it| !subject.contains(*it));
        let options: String = options.map(|option| format!(", {option}")).collect();
        format!("{subject}{others}{options}: {}", self.signature)
    }

    /// The blamed step, or where that says too little, what the reproducer is made of.
    fn subject(&self) -> String {
        // The name of a builtin may have gaps for its types.
        static GAPS: LazyLock<Rewrites> = LazyLock::new(|| Rewrites::new(&[(r"(%\w)+", "*")]));
        let instructions = self.instructions.iter().flatten();
        let names: Vec<&str> = instructions.map(|it| if it == "br" { "branches" } else { it }).collect();
        match self.aspect {
            _ if !self.is_clear() && (1..=4).contains(&names.len()) => names.join(" + "),
            Some(aspect) => format!("{} on {aspect}", GAPS.apply(&self.op)),
            None => GAPS.apply(&self.op),
        }
    }

    /// A few words that are safe as a file name.
    pub fn slug(&self) -> String {
        let text = format!("{} {}", self.verdict, self.subject()).to_lowercase();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(10).collect();
        words.join("-")
    }
}

/// A signature without the opcodes that it names.
pub(super) fn stem(signature: &str) -> String {
    static RULES: LazyLock<Rewrites> = LazyLock::new(|| {
        Rewrites::new(&[
            (r"^(wrong-code: unexpected import).*", "$1"),
            // Two messages refuse a width, one for each side of 128 bits.
            (r"(refused only after O2): .*(OpTypeInt|Integer width).*", "$1: an integer width"),
            (r"\b(G_\w+|Op[A-Z]\w*|Opcode \w+|llvm\.[\w.]+|(OpenCL|GLSL)\.std\S* \w+)", "_"),
            // The validator puts a bare opcode before or after its complaint.
            (r"^invalid: [A-Z]\w+:", "invalid: _:"),
            (r"^(invalid: Expected .*: )[A-Z]\w+( operand.*)?$", "${1}_"),
        ])
    });
    RULES.apply(signature)
}

/// An operation's name without what one routine of the backend would take as a parameter: its
/// spelling, address space, predicate, sign and direction.
fn family(op: &str) -> String {
    static TWINS: LazyLock<Rewrites> = LazyLock::new(|| {
        Rewrites::new(&[
            (r"/.*", ""),
            (r"^(llvm\.(experimental\.)?|cl\.|__spirv_(ocl_([su]_)?)?)", ""),
            (r"^([if]cmp)\..*", "$1"),
            (r"^vector\.reduce\.f(m..imum)", "$1"),
            (r"^.*\.fix\b.*", "fixed point"),
            (r"^ll?r(int|ound)", "lrint"),
            (r"^fsh[lr]", "fshl"),
            (r"\.[iu]8packed", ""),
            (r"^(constrained|atomicrmw|convert|Convert|vload|vstore).*", "$1"),
            (r"^__to_.*", "to_global"),
            (r"max", "min"),
            (r"sub(\b|_sat)", "add$1"),
            (r"\b[su](add|mul|div|rem|min|shl|cmp|itofp)\b", "$1"),
            (r"fpto[su]i", "fptoi"),
        ])
    });
    TWINS.apply(op)
}

/// Patterns with their replacements, applied in order.
struct Rewrites(Vec<(Regex, &'static str)>);

impl Rewrites {
    fn new(rules: &[(&str, &'static str)]) -> Self {
        Self(rules.iter().map(|&(from, to)| (Regex::new(from).unwrap(), to)).collect())
    }

    fn apply(&self, text: &str) -> String {
        let rewrite = |text: String, (from, to): &(Regex, &str)| from.replace_all(&text, *to).into();
        self.0.iter().fold(text.into(), rewrite)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(signature: &str, op: &str, aspect: Option<Aspect>) -> Cause {
        let verdict = signature.split(':').next().unwrap();
        let op: kernelsmith_generator::OpId = op.parse().unwrap();
        Cause {
            verdict: serde_json::from_value(verdict.into()).unwrap(),
            signature: signature.into(),
            op: op.name().into(),
            family: family(op.name()),
            feature: op.feature().to_string(),
            aspect,
            any_op: false,
            beside: Vec::new(),
            optimized: false,
            options: Vec::new(),
            instructions: None,
        }
    }

    #[test]
    fn a_bug_about_a_type_is_one_whatever_the_operation() {
        let on_bool = |complaint, op| cause(complaint, op, Some(Aspect::Bool));
        let add = on_bool("invalid: Expected int scalar or vector type as Result Type: IAdd", "add");
        assert!(add.explains(&on_bool("invalid: Expected unsigned int scalar as Result Type: UMod", "urem")));
        assert!(!add.explains(&on_bool("invalid: Type Id _ is not a scalar numeric type", "switch")));
        assert!(!add.explains(&on_bool("wrong-code: wrong value", "add")));
    }

    #[test]
    fn one_stack_frame_can_be_several_bugs() {
        let crash = |op, aspect| cause("crash: SPIRVEmitIntrinsics::runOnFunction", op, aspect);
        let select = crash("select", Some(Aspect::Aggregates));
        assert!(select.explains(&crash("select/poison", Some(Aspect::PackedStructs))));
        assert!(!select.explains(&crash("cmpxchg", None)));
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
        let wrong = |op, aspect| cause("wrong-code: wrong value", op, aspect);
        let minimum = wrong("llvm.minimum", None);
        assert!(minimum.explains(&wrong("llvm.vector.reduce.fmaximum", Some(Aspect::Vectors))));
        assert!(!minimum.explains(&wrong("llvm.round", None)));
        let mut odd = wrong("add", Some(Aspect::OddIntegers));
        odd.any_op = true;
        assert!(odd.explains(&wrong("llvm.ctlz", Some(Aspect::OddIntegers))));
        assert!(!odd.explains(&wrong("add", Some(Aspect::Bool))));
    }
}
