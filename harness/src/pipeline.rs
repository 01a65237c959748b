//! One pipeline of one program, from building the module to the last oracle. It runs in a worker,
//! which may die at any point.

use std::time::Duration;

use inkwell::context::Context;
use kernelsmith_interpreter::{Reference, Settings};
use kernelsmith_model::{Comparison, Mismatch, Skip};
use self_cell::self_cell;
use serde::{Deserialize, Serialize};

use crate::binary;
use crate::llvm::{self, Machine};
use crate::sandbox::{Log, Progress, system};
use crate::signature::generalize;
use crate::validator::{self, Validation};
use crate::{Builder, Case, Failure, Flags, Level, Levels, Oracles, Phase, Request, Source, Stage, Verdict};
use crate::{StockCommand, Tools, WrongCode, diagnosis, portable_text};

/// For reading a module and for the oracles, which take well under a second.
const OWN_TIME_LIMIT: Duration = Duration::from_secs(60);
/// With the next, some thirty times what LLVM needs.
const BASE_TIME_LIMIT: Duration = Duration::from_secs(2);
const TIME_LIMIT_PER_INSTRUCTION: Duration = Duration::from_millis(2);
/// Another build may have assertions and no optimization.
const SLOWNESS_OF_TOOLS: u32 = 4;

/// What a worker tells as soon as it knows, since it may not live to the end.
#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    Instructions(usize),
    Original(String),
    ReferenceFault(Skip),
    Optimized(String),
    Compiled(Option<Vec<u8>>),
    NotValidated(String),
    Compared(Comparison),
    Done(Option<Box<Failure>>),
}

impl Event {
    /// Whether only a fault of ours could end the worker before the next event.
    pub(crate) fn can_wait(&self) -> bool {
        matches!(self, Self::Compiled(None) | Self::NotValidated(_) | Self::Compared(_))
    }
}

/// Boxed, as failures are large and rare.
type Judged<T = ()> = Result<T, Box<Failure>>;

self_cell!(
    /// A case with the context that it lives in.
    struct Built {
        owner: Context,
        #[not_covariant]
        dependent: Case,
    }
);

/// What a worker keeps from one pipeline to the next.
#[derive(Default)]
pub(crate) struct Memory {
    /// What LLVM's options are set to, since setting them goes through all of its thousands. Only this outlasts a program.
    flags: Option<Flags>,
    /// The module for the program's next pipeline.
    spare: Option<Built>,
    /// Known once the module has been verified.
    instructions: Option<usize>,
    reference: Option<Reference>,
}

impl Memory {
    pub(crate) fn forget_program(&mut self) {
        *self = Self { flags: self.flags.take(), ..Self::default() };
    }
}

pub(crate) struct Pipeline<'a> {
    pub build: Builder,
    /// The executables to use instead of the linked LLVM.
    pub tools: Option<&'a Tools>,
    pub progress: &'a Progress,
    pub log: &'a Log,
    pub request: &'a Request,
    pub level: Level,
    pub memory: &'a mut Memory,
    pub tell: &'a dyn Fn(Event),
}

impl<'a> Pipeline<'a> {
    pub(crate) fn run(&mut self) -> Judged {
        system::limit_cpu_time(OWN_TIME_LIMIT);
        let built = self.memory.spare.take().map_or_else(|| self.build(), Ok)?;
        built.with_dependent(|_, case| {
            let machine = self.prepare(case)?;
            let judged = self.test(case, &machine);
            // For freeing both.
            self.progress.enter(Phase::Setup);
            judged
        })
    }

    fn test(&mut self, case: &Case, machine: &Machine) -> Judged {
        let instructions = self.memory.instructions.unwrap_or_else(|| self.introduce(case));
        self.memory.instructions = Some(instructions);
        if self.request.oracles == Oracles::All && self.memory.reference.is_none() {
            self.memory.reference = Some(self.run_reference(case)?);
        }

        let by_size = BASE_TIME_LIMIT + TIME_LIMIT_PER_INSTRUCTION * instructions as u32;
        let time_limit = self.request.time_limit.unwrap_or(by_size * self.tools.map_or(1, |_| SLOWNESS_OF_TOOLS));
        let (code, optimized) = match self.tools {
            Some(tools) => self.compile_with(tools, case, time_limit)?,
            None => (self.compile(case, machine, time_limit)?, None),
        };
        (self.tell)(Event::Compiled(self.request.artefacts.then(|| code.clone())));
        if self.request.oracles == Oracles::None {
            return Ok(());
        }
        if case.flags.assembly {
            (self.tell)(Event::NotValidated("assembly output".into()));
            return Ok(());
        }
        self.judge(&code, &case.triple(), optimized.as_deref())
    }

    /// Tells of a program that is new to this worker, and gives the count of its instructions.
    fn introduce(&self, case: &Case) -> usize {
        let instructions = case.instruction_count();
        (self.tell)(Event::Instructions(instructions));
        if self.request.artefacts {
            (self.tell)(Event::Original(portable_text(&case.module)));
        }
        instructions
    }

    /// Each pipeline has a module and a context of its own, since even a clone would share constants.
    fn build(&mut self) -> Judged<Built> {
        self.progress.enter(Phase::Build);
        match &self.request.source {
            Source::Generated(bytes) => {
                let blueprint = (self.build)(bytes);
                let lower = || self.in_new_context(|context| blueprint(context).map_err(|error| error.to_string()));
                // Lowering is several times faster now than after LLVM has had the caches.
                let has_next = self.level == Level::O0 && !matches!(self.request.levels, Levels::Only(_));
                let (built, spare) = (lower()?, has_next.then(lower).transpose()?);
                self.memory.spare = spare;
                Ok(built)
            }
            Source::Ir { name, bytes } => self.in_new_context(|context| Case::read(name, bytes, context)),
        }
    }

    fn in_new_context(&self, make: impl FnOnce(&Context) -> Result<Case, String>) -> Judged<Built> {
        self.progress.enter(Phase::Setup);
        let context = llvm::new_context();
        self.progress.enter(Phase::Build);
        Built::try_new(context, make).map_err(|message| Failure::new(self.culprit().1, "unreadable", message).into())
    }

    /// What to call the module, and the verdict if it is at fault.
    fn culprit(&self) -> (&'a str, Verdict) {
        match &self.request.source {
            Source::Generated(_) => ("generated module", Verdict::OurFault),
            Source::Ir { name, .. } => (name, Verdict::BadInput),
        }
    }

    /// Gives the module its target's layout, verifies it, and makes the machine for it.
    fn prepare(&mut self, case: &Case) -> Judged<Machine> {
        let (name, blame) = self.culprit();
        let reject = |verdict, reason: &str| {
            let message = format!("{name}: {}", reason.trim());
            Failure::new(verdict, &generalize(reason), message)
        };
        self.progress.enter(Phase::Setup);
        if self.tools.is_none() && self.memory.flags.take().as_ref() != Some(&case.flags) {
            llvm::set_options(&case.flags);
            if let Some((_, complaint)) = self.log.take().split_once("--spirv-ext option: ") {
                return Err(reject(Verdict::BadInput, complaint).into());
            }
        }
        self.memory.flags = Some(case.flags.clone());
        let machine = Machine::new(&case.triple(), self.level).map_err(|it| reject(blame, &it))?;
        machine.set_layout(&case.module);
        self.progress.enter(Phase::Verify);
        if self.memory.instructions.is_none() {
            case.module.verify().map_err(|reason| reject(blame, &reason.to_string_lossy()))?;
        }
        Ok(machine)
    }

    fn run_reference(&self, case: &Case) -> Judged<Reference> {
        self.progress.enter(Phase::Reference);
        let settings = Settings { inputs: self.request.inputs, ..Settings::default() };
        let reference = Reference::run_with(&case.module, &case.launches, settings);
        if let Some(fault) = reference.fault() {
            (self.tell)(Event::ReferenceFault(fault.clone()));
            if let Source::Generated(_) = self.request.source {
                let message = fault.to_string();
                return Err(Failure::new(Verdict::OurFault, &generalize(&message), message).into());
            }
        }
        Ok(reference)
    }

    fn compile(&self, case: &Case, machine: &Machine, time_limit: Duration) -> Judged<Vec<u8>> {
        system::limit_cpu_time(time_limit);
        self.progress.enter(Phase::of(self.level, Stage::Passes));
        machine.run_passes(&case.module);
        self.progress.enter(Phase::Verify);
        // As `opt` does, so that the backend isn't blamed for what it was handed.
        if self.level == Level::O2
            && let Err(reason) = case.module.verify()
        {
            let reason = reason.to_string_lossy();
            let cause = format!("broken IR: {}", generalize(&reason));
            let failure = Failure::new(Verdict::Fatal, &cause, reason);
            return Err(failure.at(self.level, Stage::Passes).into());
        }
        if self.request.artefacts {
            (self.tell)(Event::Optimized(portable_text(&case.module)));
        }
        self.progress.enter(Phase::of(self.level, Stage::Backend));
        let code = machine.emit(&case.module, &case.flags);
        self.progress.enter(Phase::Verify);
        system::limit_cpu_time(OWN_TIME_LIMIT);
        Ok(code)
    }

    /// What `llc` wrote, and what `opt` did.
    fn compile_with(&self, tools: &Tools, case: &Case, time_limit: Duration) -> Judged<(Vec<u8>, Option<Vec<u8>>)> {
        self.progress.enter(Phase::Setup);
        let text = portable_text(&case.module);
        let command = StockCommand::with_flags("input.ll", &text, &case.flags, self.level);
        let run = command.without_validator().run(tools, time_limit);
        let run = run.map_err(|it| Failure::new(Verdict::OurFault, "can't run LLVM", it.to_string()))?;
        if let Some(bitcode) = run.optimized.as_ref().filter(|_| self.request.artefacts)
            && let Ok(optimized) = Case::read("optimized", bitcode, &llvm::new_context())
        {
            (self.tell)(Event::Optimized(portable_text(&optimized.module)));
        }
        match run.failure {
            Some(failure) => Err(failure.into()),
            None => Ok((run.code.unwrap_or_default(), run.optimized)),
        }
    }

    fn judge(&mut self, code: &[u8], triple: &str, optimized: Option<&[u8]>) -> Judged {
        self.progress.enter(Phase::Validate);
        let words = binary::words(code);
        match validator::validate(&words, triple) {
            Validation::Valid => {}
            Validation::Invalid(message) => {
                return Err(diagnosis::invalid(&message).at(self.level, Stage::Backend).into());
            }
            Validation::Unknown(reason) => {
                (self.tell)(Event::NotValidated(reason));
                return Ok(());
            }
        }
        let Some(reference) = &self.memory.reference else {
            return Ok(());
        };
        self.progress.enter(Phase::Compare);
        let comparison = reference.compare_spirv(&words);
        (self.tell)(Event::Compared(comparison.clone()));
        match comparison {
            Comparison::Mismatch(mismatch) => {
                let stage = self.blame(optimized)?;
                Err(wrong_code(*mismatch, code, stage).at(self.level, stage).into())
            }
            _ => Ok(()),
        }
    }

    /// The passes are at fault if their output is already wrong. Code generation has changed the
    /// module since, so they are run again.
    fn blame(&mut self, from_opt: Option<&[u8]>) -> Judged<Stage> {
        let optimized = match (self.level, from_opt) {
            (Level::O0, _) => None,
            (Level::O2, Some(bitcode)) => {
                Built::try_new(llvm::new_context(), |context| Case::read("optimized", bitcode, context)).ok()
            }
            (Level::O2, None) => {
                let built = self.build()?;
                let machine = built.with_dependent(|_, case| self.prepare(case))?;
                self.progress.enter(Phase::Compare);
                built.with_dependent(|_, case| machine.run_passes(&case.module));
                Some(built)
            }
        };
        let both = optimized.zip(self.memory.reference.as_ref());
        Ok(match both.map(|(built, reference)| built.with_dependent(|_, case| reference.compare_ir(&case.module))) {
            Some(Comparison::Mismatch(_)) => Stage::Passes,
            _ => Stage::Backend,
        })
    }
}

fn wrong_code(mismatch: Mismatch, code: &[u8], stage: Stage) -> Failure {
    let mut cause = mismatch.kind.name().to_owned();
    match stage {
        Stage::Passes => cause += " after the O2 passes",
        Stage::Backend if mismatch.cause.is_empty() => {}
        Stage::Backend => cause += &format!(" ({})", mismatch.cause),
    }
    let mut failure = Failure::new(Verdict::WrongCode, &cause, mismatch.to_string());
    failure.wrong_code = Some(WrongCode { mismatch, disassembly: validator::disassemble(code).unwrap_or_default() });
    failure
}
