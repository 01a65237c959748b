//! Runs the reference, and holds compiled code to it.

mod buffer;
mod guarantees;
mod subgroups;
mod trial;

use std::borrow::Cow;
use std::ops::Range;

use inkwell::module::Module;
use rustc_hash::FxHashSet;

pub use buffer::Buffer;
use buffer::ByteCounts;
use guarantees::Suspicions;
use kernelsmith_model::{Comparison, Difference, Launch, Layout, Mismatch, MismatchKind, Skip, SkipReason};
use subgroups::Subgroups;

use crate::llvm::{self, Symbols, TranslatedIr, raw};
use crate::machine::{self, FinalState, InputMaker, MemoryCell, RunConditions, RunFault, RunMode, Trace};
use crate::program::{Language, MachineProgram, SplitProgram};
use crate::spirv::{self, TranslatedSpirv};
use crate::value::UndefOrigin;

/// The most steps of one run of the reference, which stops a kernel that never ends in a fraction of a
/// second. A step is about one scalar instruction.
const MAX_STEPS: u64 = 1_000_000;

/// Compiled code gets more steps, since lowering turns one instruction into many.
const MAX_COMPILED_STEPS: u64 = 16 * MAX_STEPS;

/// Compiled code that takes this many times the reference's steps is taken never to end. That leaves
/// room for an intrinsic that is expanded into a loop over its bits or bytes.
const MAX_SLOWDOWN: u64 = 200;

/// Each input that is asked for has a budget of so many steps. A launch that needs fewer gets more
/// inputs, which keeps a mismatch in sight while a reducer moves the arguments around.
const STEPS_PER_INPUT: u64 = 500;

/// Runs are kept until they take so many bytes. Later launches are run anew for each comparison, so that a module
/// with many kernels needs no more memory than one with a few.
const KEPT_BYTES: usize = 16 << 20;

/// How much floating-point latitude the code under test has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Accuracy {
    /// IEEE 754 arithmetic, as the interpreter and x86 have it.
    #[default]
    Ieee,
    /// A device may also flush denormals, and divide and take roots inexactly.
    Device,
}

/// How the reference is run.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'a> {
    /// Sets of contents to make up for each launch that isn't pinned. A tiny kernel gets more.
    pub inputs: u32,
    /// The seed of those contents.
    pub seed: u64,
    /// What results are allowed.
    pub accuracy: Accuracy,
    /// The data layout of the compiler under test, if the module's own is not to count.
    pub layout: Option<&'a Layout>,
    /// Whether launches are made up for the entry points that have none, even if others have one.
    pub every_kernel: bool,
}

impl Default for Settings<'_> {
    fn default() -> Self {
        Self { inputs: 3, seed: 0, accuracy: Accuracy::Ieee, layout: None, every_kernel: false }
    }
}

/// What a module computes before any pass has touched it.
pub struct Reference {
    program: SplitProgram,
    symbols: Symbols,
    subgroups: Subgroups,
    layout: Option<Layout>,
    settings: Settings<'static>,
    /// The launches that were given, and then those that were made up.
    trials: Vec<Trial>,
    runs: Vec<Run>,
    skips: Vec<Skip>,
    fault: Option<Skip>,
}

/// A launch that compiled code is held to.
struct Trial {
    launch: Launch,
    is_made_up: bool,
    /// Where its runs are among those of the reference, if they are kept.
    kept: Option<Range<usize>>,
}

/// What the comparisons of several runs come to.
#[derive(Default)]
struct Tally {
    agreed: Option<ByteCounts>,
    skipped: Option<Skip>,
    /// The first undefined value, which is reported unless a more convincing mismatch turns up.
    undefined: Option<Box<Mismatch>>,
}

/// One launch on one input, and the buffers that it leaves.
#[derive(Clone)]
pub struct Run {
    launch: Launch,
    buffers: Vec<Buffer>,
    steps: u64,
    subgroup_size: u32,
    trace: Trace,
}

/// A run of a reference, and the steps that it took whether or not it ended.
struct Attempt {
    run: Result<Run, Skip>,
    steps: u64,
}

impl Reference {
    /// Runs each launch with the default [`Settings`]. With no launches, they are made up.
    pub fn run(module: &Module, launches: &[Launch]) -> Self {
        Self::run_with(module, launches, Settings::default())
    }

    /// Runs each launch of a verified module that has its target's data layout.
    pub fn run_with(module: &Module, launches: &[Launch], settings: Settings) -> Self {
        let launches = &llvm::completed(module, launches);
        let TranslatedIr { program, symbols } = llvm::translate(module, settings.layout);
        let Settings { inputs, seed, accuracy, layout, every_kernel } = settings;
        let mut reference = Self {
            program: SplitProgram::new(program),
            symbols,
            subgroups: Subgroups::of(raw::Module::new(module)),
            layout: layout.cloned(),
            settings: Settings { inputs, seed, accuracy, layout: None, every_kernel },
            trials: Vec::new(),
            runs: Vec::new(),
            skips: Vec::new(),
            fault: None,
        };
        let mut kept_bytes = 0;
        for (launch, misfit) in launches.iter().zip(llvm::misfits(module, launches)) {
            match misfit.map(|cause| Skip::new(SkipReason::BadLaunch, cause)) {
                Some(skip) => {
                    reference.skips.push(skip.clone());
                    reference.fault.take_if(|fault| fault.reason != SkipReason::BadLaunch);
                    reference.fault.get_or_insert(skip);
                }
                None => reference.add(launch.clone(), false, &mut kept_bytes),
            }
        }
        if every_kernel || launches.is_empty() {
            let launched: FxHashSet<&String> = launches.iter().map(|launch| &launch.kernel).collect();
            let others = llvm::made_up_launches(module).into_iter().filter(|it| !launched.contains(&it.kernel));
            others.for_each(|launch| reference.add(launch, true, &mut kept_bytes));
        }
        reference
    }

    fn add(&mut self, launch: Launch, is_made_up: bool, kept_bytes: &mut usize) {
        let (mut trial, has_room) = (Trial { launch, is_made_up, kept: None }, *kept_bytes < KEPT_BYTES);
        // A made-up launch can't be the program's fault, so it can wait.
        if has_room || !is_made_up {
            let (runs, skips) = self.run_inputs(&trial);
            if !is_made_up && self.fault.is_none() {
                self.fault = skips.iter().find(|skip| skip.reason.is_faulty_program()).cloned();
            }
            if has_room {
                *kept_bytes += runs.iter().map(Run::size).sum::<usize>() + size_of_val(&skips[..]);
                trial.kept = Some(self.runs.len()..self.runs.len() + runs.len());
                self.runs.extend(runs);
                self.skips.extend(skips);
            }
        }
        self.trials.push(trial);
    }

    /// The runs that ended, and so can be compared. Of a module with very many, these are the first.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// Why each of the other runs can't.
    pub fn skips(&self) -> &[Skip] {
        &self.skips
    }

    /// A given launch that doesn't fit, or else undefined behaviour or a race in a run of one.
    pub fn fault(&self) -> Option<&Skip> {
        self.fault.as_ref()
    }

    /// Holds the values of a valid SPIR-V module to the reference.
    pub fn compare_spirv(&self, words: &[u32]) -> Comparison {
        self.examine_spirv(words).0
    }

    fn compare_words(&self, words: &[u32], suspicions: &mut Suspicions) -> Comparison {
        let TranslatedSpirv { program, imports } = match spirv::translate(words, self.layout.as_ref(), &self.symbols) {
            Ok(translation) => translation,
            Err(skip) => return Comparison::Skip(in_language(skip, Language::Spirv)),
        };
        let objection = imports.iter().filter_map(|name| self.symbols.objection_to(name)).min_by_key(|(kind, _)| *kind);
        let any_launch = self.runs.first().map(Run::launch).or(self.trials.first().map(|trial| &trial.launch));
        match (objection, any_launch) {
            (Some((kind, cause)), Some(launch)) => mismatch(kind, cause, launch, None),
            _ => self.compare(program, Some(suspicions)),
        }
    }

    /// Holds optimized IR to the reference, which tells the optimizer's faults from the backend's.
    pub fn compare_ir(&self, optimized: &Module) -> Comparison {
        self.compare(llvm::translate(optimized, self.layout.as_ref()).program, None)
    }

    fn compare(&self, program: MachineProgram, mut suspicions: Option<&mut Suspicions>) -> Comparison {
        let (language, program, mut tally) = (program.language, SplitProgram::new(program), Tally::default());
        let mut not_run = telling_skip(&self.skips);
        // Any mismatch of a given launch comes first, so that a reproducer repeats its own.
        for trials in self.trials.chunk_by(|a, b| a.is_made_up == b.is_made_up) {
            for trial in trials {
                let runs = match trial.kept.clone() {
                    Some(kept) => Cow::Borrowed(&self.runs[kept]),
                    None => {
                        let (runs, skips) = self.run_inputs(trial);
                        not_run = not_run.or_else(|| telling_skip(&skips));
                        Cow::Owned(runs)
                    }
                };
                let Some(kernel) = program.kernel(&trial.launch.kernel) else {
                    let gone = Skip::unsupported(format!("no entry point {}", trial.launch.kernel));
                    tally.skipped.get_or_insert(in_language(gone, language));
                    continue;
                };
                let compare = |run: &Run| tally.add(run.compare(&kernel, suspicions.as_deref_mut()));
                if let Some(decisive) = runs.iter().find_map(compare) {
                    return Comparison::Mismatch(decisive);
                }
            }
            if let Some(undefined) = tally.undefined.take() {
                return Comparison::Mismatch(undefined);
            }
        }
        let no_kernel = || Skip::new(SkipReason::NoKernel, "nothing to launch");
        let skip = || Comparison::Skip(tally.skipped.or(not_run).unwrap_or_else(no_kernel));
        tally.agreed.map_or_else(skip, ByteCounts::agreement)
    }
}

impl Tally {
    /// Gives a mismatch back if no other could be more convincing.
    fn add(&mut self, comparison: Comparison) -> Option<Box<Mismatch>> {
        match comparison {
            Comparison::Agree { written, compared } => {
                self.agreed = Some(self.agreed.unwrap_or_default().plus(ByteCounts { written, compared }));
            }
            Comparison::Skip(skip) => self.skipped = self.skipped.take().or(Some(skip)),
            Comparison::Mismatch(found) if found.kind != MismatchKind::UndefinedValue => return Some(found),
            Comparison::Mismatch(found) => self.undefined = self.undefined.take().or(Some(found)),
        }
        None
    }
}

/// The first skip that is the program's fault, or else the first.
fn telling_skip(skips: &[Skip]) -> Option<Skip> {
    skips.iter().find(|skip| skip.reason.is_faulty_program()).or(skips.first()).cloned()
}

impl Run {
    fn attempt(
        program: &MachineProgram,
        launch: &Launch,
        accuracy: Accuracy,
        subgroup_size: u32,
        inputs: InputMaker,
    ) -> Attempt {
        let on_device = accuracy == Accuracy::Device;
        let conditions = RunConditions {
            mode: RunMode::Reference,
            on_device,
            inputs,
            max_steps: MAX_STEPS,
            subgroup_size,
            traces_plain_accesses: false,
        };
        let machine::RunOutcome { result, origin, steps, trace, .. } = machine::run(program, launch, conditions);
        let run = result
            .map(|FinalState { launch, buffers }| Self {
                launch,
                buffers: buffers.into_iter().map(Buffer).collect(),
                steps,
                subgroup_size,
                trace,
            })
            .map_err(|fault| skip_for(fault, origin, program.language));
        Attempt { run, steps }
    }

    /// About the bytes of memory that it takes.
    fn size(&self) -> usize {
        size_of::<Self>()
            + self.trace.size()
            + self.buffers.iter().map(|buffer| size_of_val(&buffer.0[..])).sum::<usize>()
    }

    /// The launch, with its contents pinned.
    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    /// One for each argument of the launch; empty for those that aren't buffers.
    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// Holds what a device computed to this run: the final bytes of each argument of the launch,
    /// of which only the buffers' are read.
    pub fn compare_bytes(&self, actual: &[Vec<u8>]) -> Comparison {
        let cells = |(index, buffer): (usize, &Buffer)| {
            let bytes = actual.get(index).map_or(&[][..], Vec::as_slice).get(..buffer.0.len())?;
            Some(bytes.iter().copied().map(MemoryCell::input).collect())
        };
        match self.buffers.iter().enumerate().map(cells).collect::<Option<Vec<_>>>() {
            Some(buffers) => self.judge(&buffers, None, |_| ""),
            None => Comparison::Skip(Skip::new(SkipReason::BadLaunch, "a result is shorter than its buffer")),
        }
    }

    fn compare(&self, program: &MachineProgram, suspicions: Option<&mut Suspicions>) -> Comparison {
        let max_steps = MAX_COMPILED_STEPS.min((self.steps + STEPS_PER_INPUT) * MAX_SLOWDOWN);
        let conditions = RunConditions {
            mode: RunMode::UnderTest,
            on_device: false,
            inputs: InputMaker::default(),
            max_steps,
            subgroup_size: self.subgroup_size,
            traces_plain_accesses: self.trace.has_special_accesses(),
        };
        let outcome = machine::run(program, &self.launch, conditions);
        let cause = match outcome.result {
            Ok(state) => {
                if let Some(suspicions) = suspicions {
                    suspicions.add(self, &state, &outcome.trace, program.is_shader);
                }
                return self.judge(&state.buffers, outcome.undefined_choice, |cause| program.describe(cause));
            }
            Err(RunFault::Undefined(problem)) => format!("{problem} in {}", outcome.origin),
            Err(RunFault::Race) => "data race".into(),
            Err(RunFault::TooManySteps) if max_steps < MAX_COMPILED_STEPS => "no end".into(),
            Err(fault) => {
                // A launch that fitted the reference is not at fault.
                let skip = skip_for(fault, outcome.origin, program.language);
                let unfit = skip.reason == SkipReason::BadLaunch;
                return Comparison::Skip(if unfit {
                    in_language(Skip::unsupported(skip.detail), program.language)
                } else {
                    skip
                });
            }
        };
        match outcome.undefined_choice {
            Some(origin) => mismatch(MismatchKind::UndefinedValue, program.describe(origin), &self.launch, None),
            None => mismatch(MismatchKind::UndefinedBehaviour, cause, &self.launch, None),
        }
    }

    fn judge(
        &self,
        actual: &[Vec<MemoryCell>],
        undefined_choice: Option<UndefOrigin>,
        describe: impl Fn(UndefOrigin) -> &'static str,
    ) -> Comparison {
        let pairs = self.buffers.iter().zip(actual).enumerate();
        let deviations =
            pairs.filter_map(|(argument, (expected, actual))| Some((argument, expected.deviation(actual)?)));
        let Some((argument, deviation)) = deviations.min_by_key(|(_, deviation)| deviation.undefined.is_some()) else {
            let counts = self.buffers.iter().map(Buffer::byte_counts);
            return counts.fold(ByteCounts::default(), ByteCounts::plus).agreement();
        };
        let buffer::Deviation { offset, expected, actual, undefined } = deviation;
        let difference = Some(Difference { argument, offset, expected, actual });
        match undefined.or(undefined_choice) {
            Some(cause) => mismatch(MismatchKind::UndefinedValue, describe(cause), &self.launch, difference),
            None => mismatch(MismatchKind::WrongValue, "", &self.launch, difference),
        }
    }
}

/// Runs only the SPIR-V, so that a device can be held to it with [`Run::compare_bytes`].
pub fn run_spirv(words: &[u32], launch: &Launch, accuracy: Accuracy) -> Result<Run, Skip> {
    let TranslatedSpirv { program, .. } =
        spirv::translate(words, None, &Symbols::default()).map_err(|skip| in_language(skip, Language::Spirv))?;
    let subgroup_size = Subgroups::default().size(launch, program.is_shader, accuracy);
    Run::attempt(&program, launch, accuracy, subgroup_size, InputMaker::default()).run
}

fn mismatch(
    kind: MismatchKind,
    cause: impl Into<String>,
    launch: &Launch,
    difference: Option<Difference>,
) -> Comparison {
    Comparison::Mismatch(Box::new(Mismatch { kind, cause: cause.into(), launch: launch.clone(), difference }))
}

fn skip_for(fault: RunFault, origin: &str, language: Language) -> Skip {
    match fault {
        RunFault::Undefined(problem) => Skip::new(SkipReason::UndefinedBehaviour, format!("{problem} in {origin}")),
        RunFault::Race => Skip::new(SkipReason::DataRace, format!("in {origin}")),
        RunFault::Open(what) => Skip::new(SkipReason::OpenValue, format!("{what} in {origin}")),
        RunFault::TooManySteps => Skip::new(SkipReason::Limit, "too many steps"),
        RunFault::TooMuchMemory => Skip::new(SkipReason::Limit, "too much memory"),
        RunFault::Skip(skip) => in_language(*skip, language),
    }
}

fn in_language(skip: Skip, language: Language) -> Skip {
    match (skip.reason, language) {
        (SkipReason::UnsupportedIr, Language::Spirv) => Skip::new(SkipReason::UnsupportedSpirv, skip.detail),
        _ => skip,
    }
}
