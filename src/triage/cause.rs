//! What a failure is blamed on, and when two failures are taken for one bug.

use std::sync::LazyLock;

use kernelsmith_harness::{Failure, Verdict};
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
    /// The options that are needed.
    pub options: Vec<String>,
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
            options,
        }
    }

    /// Whether `other` is taken for the same bug.
    pub fn explains(&self, other: &Self) -> bool {
        let same_family = self.family == other.family;
        let same_feature = self.feature == other.feature;
        let same_aspect = self.aspect == other.aspect;
        let same_unusual_type = same_aspect && self.aspect.is_some();
        let alike = stem(&self.signature) == stem(&other.signature);

        // Wrong code has next to no message, so it takes more to tie two cases together.
        if self.verdict == Verdict::WrongCode || other.verdict == Verdict::WrongCode {
            let type_wide = same_unusual_type && (self.any_op || other.any_op || same_feature);
            return alike && (type_wide || same_family && same_aspect);
        }
        let same_signature = self.signature == other.signature;
        let names_opcode = stem(&self.signature) != self.signature;
        // One step that fails with several messages.
        (same_family && same_aspect)
            // One type that fails with many operations.
            || same_unusual_type && (alike || self.any_op && other.any_op)
            // One message. A mere stack frame can cover several bugs, so more has to agree.
            || same_signature && (names_opcode || same_family || same_feature && same_aspect)
    }

    /// Whether `other` would be no use as a witness beside this.
    pub fn is_repeated_by(&self, other: &Self) -> bool {
        // Each operation with wrong code is worth a test of its own.
        self.signature == other.signature
            && self.explains(other)
            && (self.verdict != Verdict::WrongCode || self.op == other.op)
    }

    pub fn title(&self) -> String {
        let mut subject = self.op.clone();
        if let Some(aspect) = self.aspect {
            let others = if self.any_op { " (and other operations)" } else { "" };
            subject += &format!("{others} on {aspect}");
        }
        let options = self.options.iter().filter(|it| !self.op.contains(*it));
        let mut company: Vec<&str> = self.beside.iter().chain(options).map(String::as_str).collect();
        company.sort_unstable();
        company.dedup();
        if (1..=3).contains(&company.len()) {
            subject += &format!(", with {}", company.join(", "));
        }
        format!("{subject}: {}", self.signature)
    }

    /// A few words that are safe as a file name.
    pub fn slug(&self) -> String {
        let aspect = self.aspect.map(|it| it.to_string()).unwrap_or_default();
        let text = format!("{} {} {aspect}", self.verdict, self.op).to_lowercase();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(10).collect();
        words.join("-")
    }
}

/// A signature without the opcodes that it names.
pub(super) fn stem(signature: &str) -> String {
    static OPCODE: LazyLock<Regex> = LazyLock::new(|| {
        let anywhere = r"\b(G_\w+|Op[A-Z]\w*|llvm\.[\w.]+|(OpenCL\.std|GLSL\.std\.\w+) \w+)";
        // The validator puts a bare opcode before or after its complaint.
        let bare = r"(?<before>^invalid: )[A-Z]\w+:|(?<after>\w: )[A-Z]\w+( operand.*)?$";
        Regex::new(&format!("{anywhere}|{bare}")).unwrap()
    });
    match signature.strip_prefix("wrong-code: ") {
        Some(how) if how.contains("import") || how.contains("O2 passes") => signature.into(),
        // One bug gives a wrong value on one input, and an undefined one on the next.
        Some(_) => "wrong-code".into(),
        None if signature.starts_with("crash") => signature.into(),
        None => OPCODE.replace_all(signature, "${before}${after}_").into(),
    }
}

/// An operation's name without what one routine of the backend would take as a parameter: its
/// spelling, address space, predicate, sign and direction.
fn family(op: &str) -> String {
    const TWINS: [(&str, &str); 8] = [
        (r"/.*", ""),
        (r"^(llvm\.(experimental\.)?|cl\.|__spirv_(ocl_)?([su]_)?)", ""),
        (r"^([if]cmp)\..*", "$1"),
        (r"^vector\.reduce\.f(m..imum)", "$1"),
        (r"max", "min"),
        (r"sub(\b|_sat)", "add$1"),
        (r"\b[su](add|mul|div|rem|min|shl|cmp|itofp)\b", "${1}"),
        (r"fpto[su]i", "fptoi"),
    ];
    static RULES: LazyLock<[(Regex, &str); TWINS.len()]> =
        LazyLock::new(|| TWINS.map(|(from, to)| (Regex::new(from).unwrap(), to)));
    let rewrite = |name: String, (from, to): &(Regex, &str)| from.replace(&name, *to).into();
    RULES.iter().fold(op.into(), rewrite)
}
