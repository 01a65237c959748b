//! Builds name one crash differently: by an assertion, by a function, or without symbols only by its pass.

use kernelsmith_model::{Crash, CrashSite, Signature};

/// How one build named the failure of a reproducer.
#[derive(Clone, Copy)]
pub struct Naming<'a> {
    pub signature: &'a Signature,
    /// Function names, innermost first, where they are known.
    pub stack: &'a [String],
}

/// What two names for the failure of one reproducer say about it. The later ones weigh more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// They are different kinds of failure.
    Unrelated,
    /// Both are crashes, with names that can't be compared.
    Incomparable,
    /// Both are crashes, with names of one kind that differ.
    Different,
    Same,
}

impl<'a> Naming<'a> {
    pub fn without_stack(signature: &'a Signature) -> Self {
        Self { signature, stack: &[] }
    }

    pub fn likeness(self, other: Naming) -> Likeness {
        use Crash::*;
        let same_if = |agree| if agree { Likeness::Same } else { Likeness::Different };
        match (self.signature, other.signature) {
            (ours, theirs) if ours == theirs => Likeness::Same,
            (ours, theirs) if ours.import().is_some() && ours.import() == theirs.import() => Likeness::Same,
            (Signature::Hang { .. }, Signature::Hang { .. }) => Likeness::Same,
            (Signature::Crash(ours), Signature::Crash(theirs)) => match (ours, theirs) {
                (Assertion { condition: ours, .. }, Assertion { condition: theirs, .. }) => same_if(ours == theirs),
                // A build that inlines more names a function further out on the same stack.
                (At(ours), At(theirs)) => same_if(self.passes_through(theirs) || other.passes_through(ours)),
                (Assertion { .. } | Unreachable { .. }, Assertion { .. } | Unreachable { .. })
                | (At(_) | StackOverflow(_), At(_) | StackOverflow(_))
                | (InPass(_) | Unlocated(_), InPass(_) | Unlocated(_)) => Likeness::Different,
                _ => Likeness::Incomparable,
            },
            _ => Likeness::Unrelated,
        }
    }

    fn passes_through(self, site: &CrashSite) -> bool {
        self.stack.iter().any(|frame| frame.trim_start_matches("llvm::") == site.function)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_of_one_kind_tell_crashes_apart() {
        let stack = ["llvm::SPIRVTypes::find".to_owned(), "llvm::SPIRVLowering::lower".into()];
        let known = "crash: SPIRVTypes::find".parse().unwrap();
        let cases = [
            ("crash: SPIRVLowering::lower", Likeness::Same),
            ("crash: SPIRVPrinter::emit", Likeness::Different),
            ("crash: in pass IRTranslator", Likeness::Incomparable),
            ("crash: assertion `Ty` in SPIRVTypes::find", Likeness::Incomparable),
            ("fatal: cannot select: G_ADD", Likeness::Unrelated),
        ];
        for (name, expected) in cases {
            let now = name.parse().unwrap();
            let (known, now) = (Naming { signature: &known, stack: &stack }, Naming::without_stack(&now));
            assert_eq!([known.likeness(now), now.likeness(known)], [expected; 2], "{name}");
        }
    }
}
