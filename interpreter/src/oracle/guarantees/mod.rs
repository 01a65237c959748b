//! Holds a run of the SPIR-V to what the IR guarantees besides its values. `docs/guarantees.md` has the source of each rule.

mod arithmetic;
mod claims;
mod freeze;
mod synchronisation;
mod volatile;
mod waivers;

use std::collections::BTreeMap;

use inkwell::module::Module;
use kernelsmith_model::{Comparison, Launch, Level, Mismatch, MismatchKind};

use waivers::Waivers;

use super::{Reference, Run, Settings};
use crate::llvm::raw;
use crate::machine::{FinalState, Trace};

/// A guarantee that one run lacks.
struct Loss {
    kind: MismatchKind,
    cause: String,
    promised: String,
    actual: String,
    waiver: Option<waivers::Waiver>,
    /// Whether a backend that has it is likely to have it in most programs of its kind.
    is_sweeping: bool,
}

/// A guarantee of the IR that the SPIR-V lacks, or a claim of the SPIR-V that is false.
#[derive(Clone, Debug)]
pub struct LostGuarantee {
    /// Which it is, and the launch that shows it.
    pub mismatch: Mismatch,
    /// What the IR promises, in words.
    pub promised: String,
    /// What the SPIR-V does, in words.
    pub actual: String,
}

/// Guarantees that the SPIR-V lacks, unless the optimizer gave them up or the IR waives them.
#[derive(Default)]
pub struct Suspicions(Vec<(Loss, Launch)>);

impl Reference {
    /// As [`Reference::compare_spirv`], and also gives the guarantees that the same runs seem to lack.
    pub fn examine_spirv(&self, words: &[u32]) -> (Comparison, Suspicions) {
        let mut suspicions = Suspicions::default();
        (self.compare_words(words, &mut suspicions), suspicions)
    }

    /// The guarantees that the backend has lost, the most telling first. The optimizer may rightly give some up, so the
    /// launches that raised `suspicions` are run again, with the module that went into the backend as the reference.
    pub fn lost_guarantees(
        &self,
        words: &[u32],
        suspicions: &Suspicions,
        backend_input: &Module,
        level: Level,
    ) -> Vec<LostGuarantee> {
        let launches = suspicions.launches();
        if launches.is_empty() {
            return Vec::new();
        }
        let settings = Settings { layout: self.layout.as_ref(), every_kernel: false, ..self.settings };
        let (_, confirmed) = Self::run_with(backend_input, &launches, settings).examine_spirv(words);
        confirmed.unless_waived(&Waivers { module: raw::Module::new(backend_input), level })
    }
}

impl Loss {
    fn new(kind: MismatchKind, cause: impl Into<String>, promised: impl Into<String>, actual: String) -> Self {
        Self { kind, cause: cause.into(), promised: promised.into(), actual, waiver: None, is_sweeping: false }
    }

    fn unless(self, waiver: waivers::Waiver) -> Self {
        Self { waiver: Some(waiver), ..self }
    }
}

impl Suspicions {
    /// Whether nothing is suspected.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keeps those whose cause is wanted.
    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.0.retain(|(loss, _)| is_wanted(&loss.cause));
    }

    /// Adds what the run of compiled code that ended in `actual` lacks, once for each cause.
    pub(super) fn add(&mut self, expected: &Run, actual: &FinalState, trace: &Trace, is_shader: bool) {
        let losses = [
            claims::losses(trace),
            arithmetic::losses(&expected.trace, trace, is_shader),
            freeze::losses(expected, actual),
            volatile::losses(&expected.trace, trace),
            synchronisation::losses(&expected.trace, trace, is_shader),
        ];
        for loss in losses.into_iter().flatten() {
            if !self.has(&loss.cause) {
                self.0.push((loss, expected.launch.clone()));
            }
        }
    }

    fn has(&self, cause: &str) -> bool {
        self.0.iter().any(|(loss, _)| loss.cause == cause)
    }

    /// The launches that show them.
    fn launches(&self) -> Vec<Launch> {
        let mut launches: Vec<Launch> = self.0.iter().map(|(_, launch)| launch.clone()).collect();
        launches.dedup();
        launches
    }

    /// Those that stand. A sweeping loss comes last so that it hides no other. The order doesn't depend on the program,
    /// so the first stays the first while the program is reduced.
    fn unless_waived(mut self, waivers: &Waivers) -> Vec<LostGuarantee> {
        self.0.retain(|(loss, launch)| !loss.waiver.is_some_and(|waiver| waivers.grant(waiver, &launch.kernel)));
        self.0.sort_by_cached_key(|(loss, _)| (loss.is_sweeping, loss.kind, loss.cause.clone()));
        let lost = |(Loss { kind, cause, promised, actual, .. }, launch)| LostGuarantee {
            mismatch: Mismatch { kind, cause, launch, difference: None },
            promised,
            actual,
        };
        self.0.into_iter().map(lost).collect()
    }
}

/// For each key of an expected event, the expected and the actual events that have it, in their order.
fn by_key<T: Copy, K: Ord>(
    expected: &[T],
    actual: &[T],
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = (Vec<T>, Vec<T>)> {
    let mut groups: BTreeMap<K, (Vec<T>, Vec<T>)> = BTreeMap::new();
    expected.iter().for_each(|event| groups.entry(key(event)).or_default().0.push(*event));
    for event in actual {
        if let Some((_, actual)) = groups.get_mut(&key(event)) {
            actual.push(*event);
        }
    }
    groups.into_values()
}

/// The grammar names a core instruction without its prefix, and OpenCL.std spells its own in lower case.
fn spirv_name(origin: &str) -> String {
    if origin.starts_with(char::is_uppercase) { format!("Op{origin}") } else { origin.into() }
}
