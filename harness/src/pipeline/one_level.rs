//! One pipeline of one program, from building the module to the last oracle.

use std::time::Duration;

use kernelsmith_model::{
    Depth, Failure, Layout, Phase, Reproducer, Signature, Skip, SkipReason, Stage, Subject, generalize, portable,
};

use super::levels::Job;
use super::loader::{Loaded, Loader};
use crate::Judged;
use crate::compiler::{Attempt, Compiler, Unit};
use crate::llvm::{Case, OwnedCase};
use crate::monitor::{Event, Monitor};
use crate::oracle::{Compiled, Judgement, Oracle};

/// The limit for reading a module and for the oracles, which take well under a second.
const OWN_TIME_LIMIT: Duration = Duration::from_secs(60);
/// Each launch is run for a bounded number of steps, and this is several times what those take.
const OWN_TIME_PER_FUNCTION_OR_LAUNCH: Duration = Duration::from_secs(2);
/// With the next, this is some thirty times what LLVM needs.
const BASE_TIME_LIMIT: Duration = Duration::from_secs(2);
const TIME_LIMIT_PER_INSTRUCTION: Duration = Duration::from_millis(2);

/// A compiler and its oracles, with what they keep from one job to the next.
pub(crate) struct Pipeline {
    pub loader: Loader,
    compiler: Box<dyn Compiler>,
    oracles: Vec<Box<dyn Oracle>>,
    /// The size of the current program, once it has been shown to the oracles.
    instructions: Option<usize>,
}

impl Pipeline {
    pub(crate) fn new(loader: Loader, compiler: Box<dyn Compiler>, oracles: Vec<Box<dyn Oracle>>) -> Self {
        Self { loader, compiler, oracles, instructions: None }
    }

    pub(crate) fn forget_program(&mut self) {
        self.loader.forget_program();
        self.instructions = None;
    }

    /// Tells `monitor` all that becomes of the job.
    pub(crate) fn run(&mut self, job: &Job, monitor: &dyn Monitor) {
        if !job.continues {
            self.forget_program();
        }
        monitor.limit_cpu_time(OWN_TIME_LIMIT);
        let reading = Attempt { level: job.level, time_limit: OWN_TIME_LIMIT, show_optimized: None, monitor };
        let judged = self.loader.load(job, &*self.compiler, &reading).and_then(|loaded| {
            let judged = loaded.with_unit(|unit, case| self.test(unit, case, &loaded, job, &reading));
            // The module is freed on return.
            monitor.enter(Phase::Setup);
            judged
        });
        monitor.limit_cpu_time(Duration::ZERO);
        monitor.enter(Phase::Verify);
        judged.unwrap_or_else(|failure| monitor.tell(Event::Failed(failure)));
    }

    fn test(&mut self, unit: &Unit, case: Option<&Case>, loaded: &Loaded, job: &Job, reading: &Attempt) -> Judged {
        let runs = case.map_or(0, |case| case.module.get_functions().count() + case.launches.len());
        let own_limit = OWN_TIME_LIMIT + OWN_TIME_PER_FUNCTION_OR_LAUNCH * runs as u32;
        reading.monitor.limit_cpu_time(own_limit);
        let reading = &Attempt { time_limit: own_limit, ..*reading };
        let instructions = self.instructions.map_or_else(|| self.introduce(case, loaded, job, reading.monitor), Ok)?;
        self.instructions = Some(instructions);
        if job.request.depth == Depth::Read {
            return self.compiler.read(unit, reading).map(drop);
        }
        let judged = self.compile_and_judge(unit, loaded, instructions, job, reading);
        if judged.is_err() && self.compiler.compiles_unread() {
            self.compiler.read(unit, reading)?;
        }
        judged
    }

    fn compile_and_judge(&self, unit: &Unit, loaded: &Loaded, size: usize, job: &Job, reading: &Attempt) -> Judged {
        let (request, level, monitor) = (&job.request, job.level, reading.monitor);
        let by_size = BASE_TIME_LIMIT + TIME_LIMIT_PER_INSTRUCTION * size as u32;
        let time_limit = request.time_limit.unwrap_or(by_size * self.compiler.slowness());
        let show_optimized = |text: &[u8]| {
            let readable = self.loader.read_back(text, unit.target);
            let text = readable.map(|owned| owned.with_dependent(|_, case| case.reproducer().ir));
            text.into_iter().for_each(|text| monitor.tell(Event::Optimized(text)));
        };
        let show_optimized = request.artefacts.then_some(&show_optimized as _);
        let attempt = Attempt { level, time_limit, show_optimized, monitor };
        monitor.limit_cpu_time(time_limit);
        let code = self.compiler.compile(unit, &attempt)?;
        monitor.limit_cpu_time(reading.time_limit);
        monitor.tell(Event::Compiled(request.artefacts.then(|| code.clone())));

        let optimized = &|| self.optimize_again(job, &attempt);
        let compiled = Compiled { code: &code, target: unit.target, flags: unit.flags, level, optimized };
        let mut is_vouched_for = true;
        for oracle in self.oracles.iter().filter(|oracle| oracle.depth() <= request.depth) {
            if !is_vouched_for && (oracle.needs_valid_output() || loaded.complaint().is_some()) {
                continue;
            }
            monitor.enter(oracle.phase());
            let judgement = match loaded.complaint().filter(|_| oracle.depth() == Depth::Run) {
                Some(complaint) => Judgement::Skipped(Skip::new(SkipReason::NewerIr, complaint)),
                None => oracle.judge(&compiled),
            };
            match judgement {
                Judgement::Passed => {}
                Judgement::Agreed(bytes) => monitor.tell(Event::Agreed(bytes)),
                Judgement::Skipped(skip) => {
                    monitor.tell(Event::Skipped(skip));
                    is_vouched_for = false;
                }
                Judgement::Failed(failure) => {
                    let stage = failure.stage.unwrap_or(Stage::Backend);
                    return Err(failure.at(level, stage).into());
                }
            }
        }
        Ok(())
    }

    /// Tells of a program that is new to this process, shows it to the oracles, and gives its size.
    fn introduce(&mut self, case: Option<&Case>, loaded: &Loaded, job: &Job, monitor: &dyn Monitor) -> Judged<usize> {
        let (request, layout): (_, &Layout) = (&job.request, &loaded.layout);
        let instructions = case.map_or_else(|| loaded.indented_lines(), Case::instruction_count);
        monitor.tell(Event::Instructions(instructions));
        if request.artefacts {
            let as_written = || Reproducer {
                ir: String::from_utf8_lossy(&portable(loaded.source().unwrap_or_default())).into(),
                target: loaded.target.clone(),
                flags: loaded.flags.clone(),
                launches: Vec::new(),
            };
            let original = case.map_or_else(as_written, Case::reproducer);
            monitor.tell(Event::Original(Reproducer { target: loaded.target.clone(), ..original }, layout.clone()));
        }
        let Some(case) = case else { return Ok(instructions) };
        monitor.enter(Phase::Reference);
        for oracle in self.oracles.iter_mut().filter(|oracle| oracle.depth() <= request.depth) {
            let Some(fault) = oracle.inspect(case, layout, request) else { continue };
            monitor.tell(Event::ReferenceFault(fault.clone()));
            if let Subject::Generated(_) = request.subject {
                let message = fault.to_string();
                return Err(Failure::new(Signature::OurFault(generalize(&message)), message).into());
            } else if fault.reason == SkipReason::BadLaunch {
                return Err(Failure::new(Signature::BadInput("a launch doesn't fit".into()), fault.detail).into());
            }
        }
        Ok(instructions)
    }

    /// Code generation may have changed the module since the passes ran, so they are run on a new one.
    fn optimize_again(&self, job: &Job, attempt: &Attempt) -> Option<OwnedCase> {
        let loaded = self.loader.load_anew(&job.request.subject, &*self.compiler, attempt).ok()?;
        let text = loaded.with_unit(|unit, _| self.compiler.optimize(unit, attempt)).ok()?;
        attempt.enter(Phase::Compare);
        self.loader.read_back(&text, &loaded.target)
    }
}
