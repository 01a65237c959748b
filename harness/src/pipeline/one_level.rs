//! One pipeline of one program, from building the module to the last oracle.

use std::collections::HashMap;
use std::time::Duration;

use inkwell::context::Context;
use kernelsmith_model::{Failure, IrFile, Level, Levels, Phase, Signature, Stage, Subject, Target, generalize};

use super::levels::Job;
use crate::Judged;
use crate::compiler::{Attempt, Compiler};
use crate::llvm::{self, Case, Decoder, OwnedCase};
use crate::monitor::{Event, Monitor};
use crate::oracle::{Compiled, Judgement, Oracle};

/// The limit for reading a module and for the oracles, which take well under a second.
const OWN_TIME_LIMIT: Duration = Duration::from_secs(60);
/// With the next, this is some thirty times what LLVM needs.
const BASE_TIME_LIMIT: Duration = Duration::from_secs(2);
const TIME_LIMIT_PER_INSTRUCTION: Duration = Duration::from_millis(2);

/// A compiler and its oracles, with what they keep from one job to the next.
pub(crate) struct Pipeline {
    decode: Decoder,
    compiler: Box<dyn Compiler>,
    oracles: Vec<Box<dyn Oracle>>,
    /// The compiler's answers so far, each of which cost it a target machine or a process.
    layouts: HashMap<Target, String>,
    /// The module for the program's next pipeline.
    spare: Option<OwnedCase>,
    /// The size of the current program, once it has been verified and shown to the oracles.
    instructions: Option<usize>,
}

impl Pipeline {
    pub(crate) fn new(decode: Decoder, compiler: Box<dyn Compiler>, oracles: Vec<Box<dyn Oracle>>) -> Self {
        Self { decode, compiler, oracles, layouts: HashMap::new(), spare: None, instructions: None }
    }

    pub(crate) fn is_reusable(&self) -> bool {
        self.compiler.is_reusable()
    }

    pub(crate) fn forget_program(&mut self) {
        (self.spare, self.instructions) = (None, None);
    }

    /// Tells `monitor` all that becomes of the job.
    pub(crate) fn run(&mut self, job: &Job, monitor: &dyn Monitor) {
        if !job.continues {
            self.forget_program();
        }
        monitor.limit_cpu_time(OWN_TIME_LIMIT);
        let judged = self.module_for(job, monitor).and_then(|owned| {
            let judged = owned.with_dependent(|_, case| self.test(case, job, monitor));
            // The module is freed on return.
            monitor.enter(Phase::Setup);
            judged
        });
        monitor.limit_cpu_time(Duration::ZERO);
        monitor.enter(Phase::Verify);
        judged.unwrap_or_else(|failure| monitor.tell(Event::Failed(failure)));
    }

    fn test(&mut self, case: &Case, job: &Job, monitor: &dyn Monitor) -> Judged {
        let (request, target) = (&job.request, case.target());
        case.set_layout(self.layout(&target, job, monitor)?);
        let instructions = self.instructions.map_or_else(|| self.introduce(case, job, monitor), Ok)?;
        self.instructions = Some(instructions);

        let by_size = BASE_TIME_LIMIT + TIME_LIMIT_PER_INSTRUCTION * instructions as u32;
        let time_limit = request.time_limit.unwrap_or(by_size * self.compiler.slowness());
        let attempt = Attempt { level: job.level, time_limit, wants_optimized: request.artefacts, monitor };
        monitor.limit_cpu_time(time_limit);
        let code = self.compiler.compile(case, &attempt)?;
        monitor.limit_cpu_time(OWN_TIME_LIMIT);
        monitor.tell(Event::Compiled(request.artefacts.then(|| code.clone())));

        let optimized = &|| self.optimize_again(job, &attempt);
        let compiled = Compiled { code: &code, target: &target, flags: &case.flags, level: job.level, optimized };
        self.ask_oracles(&compiled, job, monitor)
    }

    fn ask_oracles(&self, compiled: &Compiled, job: &Job, monitor: &dyn Monitor) -> Judged {
        for oracle in self.oracles.iter().filter(|oracle| oracle.depth() <= job.request.depth) {
            monitor.enter(oracle.phase());
            match oracle.judge(compiled) {
                Judgement::Passed => {}
                Judgement::Agreed(bytes) => monitor.tell(Event::Agreed(bytes)),
                Judgement::Skipped(skip) => {
                    monitor.tell(Event::Skipped(skip));
                    break;
                }
                Judgement::Failed(failure) => {
                    let stage = failure.stage.unwrap_or(Stage::Backend);
                    return Err(failure.at(job.level, stage).into());
                }
            }
        }
        Ok(())
    }

    /// Verifies a program that is new to this process, shows it to the oracles, and counts its instructions.
    fn introduce(&mut self, case: &Case, job: &Job, monitor: &dyn Monitor) -> Judged<usize> {
        let request = &job.request;
        monitor.enter(Phase::Verify);
        case.module.verify().map_err(|reason| reject(&request.subject, &reason.to_string_lossy()))?;
        let instructions = case.instruction_count();
        monitor.tell(Event::Instructions(instructions));
        if request.artefacts {
            monitor.tell(Event::Original(case.reproducer()));
        }
        monitor.enter(Phase::Reference);
        for oracle in self.oracles.iter_mut().filter(|oracle| oracle.depth() <= request.depth) {
            let Some(fault) = oracle.inspect(case, request) else { continue };
            let message = fault.to_string();
            monitor.tell(Event::ReferenceFault(fault));
            if let Subject::Generated(_) = request.subject {
                return Err(Failure::new(Signature::OurFault(generalize(&message)), message).into());
            }
        }
        Ok(instructions)
    }

    fn layout(&mut self, target: &Target, job: &Job, monitor: &dyn Monitor) -> Judged<&str> {
        monitor.enter(Phase::Setup);
        if !self.layouts.contains_key(target) {
            let layout = self.compiler.data_layout(target).map_err(|reason| reject(&job.request.subject, &reason))?;
            self.layouts.insert(target.clone(), layout);
        }
        Ok(&self.layouts[target])
    }

    /// Each pipeline has a module and a context of its own, since even a clone would share constants.
    fn module_for(&mut self, job: &Job, monitor: &dyn Monitor) -> Judged<OwnedCase> {
        if let Some(spare) = self.spare.take() {
            return Ok(spare);
        }
        match &job.request.subject {
            Subject::Generated(bytes) => {
                monitor.enter(Phase::Build);
                let blueprint = (self.decode)(bytes);
                let lower = || OwnedCase::new(new_context(monitor), |context| blueprint(context));
                // Lowering is several times faster now than after LLVM has had the caches.
                let has_next = job.level == Level::O0 && !matches!(job.request.levels, Levels::Only(_));
                let case = lower();
                self.spare = has_next.then(lower);
                Ok(case)
            }
            Subject::Ir(file) => {
                if let Some(target) = &file.target {
                    self.layout(target, job, monitor)?;
                }
                let unreadable = |message| Failure::new(Signature::BadInput("unreadable".into()), message);
                Ok(self.read(file, monitor).map_err(unreadable)?)
            }
        }
    }

    fn read(&self, file: &IrFile, monitor: &dyn Monitor) -> Result<OwnedCase, String> {
        let layout = file.target.as_ref().and_then(|target| self.layouts.get(target));
        OwnedCase::try_new(new_context(monitor), |context| Case::read(file, layout.map(String::as_str), context))
    }

    /// Code generation has changed the module since the passes ran, so they are run on a new one.
    fn optimize_again(&self, job: &Job, attempt: &Attempt) -> Option<OwnedCase> {
        let original = match &job.request.subject {
            Subject::Generated(bytes) => OwnedCase::new(llvm::new_context(), |context| (self.decode)(bytes)(context)),
            Subject::Ir(file) => self.read(file, attempt.monitor).ok()?,
        };
        let optimized = original.with_dependent(|_, case| {
            case.set_layout(&self.layouts[&case.target()]);
            self.compiler.optimize(case, attempt).ok()
        })?;
        let optimized = self.read(&IrFile::new("optimized", &optimized).ok()?, attempt.monitor).ok();
        attempt.enter(Phase::Compare);
        optimized
    }
}

fn new_context(monitor: &dyn Monitor) -> Context {
    monitor.enter(Phase::Setup);
    let context = llvm::new_context();
    monitor.enter(Phase::Build);
    context
}

/// The failure for a module that no compiler should be given.
fn reject(subject: &Subject, reason: &str) -> Box<Failure> {
    let (name, signature) = match subject {
        Subject::Generated(_) => ("generated module", Signature::OurFault(generalize(reason))),
        Subject::Ir(file) => (file.name.as_str(), Signature::BadInput(generalize(reason))),
    };
    Failure::new(signature, format!("{name}: {}", reason.trim())).into()
}
