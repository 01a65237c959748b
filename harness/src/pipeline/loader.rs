//! Brings a request's program into the linked LLVM, as far as that can read it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use inkwell::context::Context;
use kernelsmith_model::{
    Dialect, Failure, Flags, IrFile, Layout, Level, Levels, Phase, Signature, Subject, Target, generalize, portable,
    without_memory_effects,
};

use super::levels::Job;
use crate::Judged;
use crate::compiler::{Attempt, Compiler, Unit, linked_layout, measure_layout, new_context};
use crate::llvm::{Blueprint, Case, Decoder, OwnedCase};
use crate::monitor::Event;

pub(crate) struct Loader {
    decode: Decoder,
    dialect: Dialect,
    /// By the target without its version. Measuring one takes as long as compiling a program.
    layouts: RefCell<HashMap<Target, Layouts>>,
    /// The module for the program's next pipeline.
    spare: Option<Loaded>,
}

#[derive(Clone)]
struct Layouts {
    /// That of the compiler under test.
    measured: Rc<Layout>,
    /// That of the linked LLVM, which its modules carry because it may be unable to parse the other.
    linked: Rc<str>,
}

/// A program that is ready to be compiled.
pub(super) struct Loaded {
    pub target: Target,
    pub flags: Flags,
    pub layout: Rc<Layout>,
    /// The verified module, or why the linked LLVM can't read what the compiler under test can.
    case: Result<OwnedCase, String>,
    source: Option<Vec<u8>>,
}

impl Loader {
    pub(crate) fn new(decode: Decoder, dialect: Dialect) -> Self {
        Self { decode, dialect, layouts: RefCell::default(), spare: None }
    }

    pub(super) fn forget_program(&mut self) {
        self.spare = None;
    }

    /// Keeps a layout that another process has measured.
    pub(crate) fn remember(&self, target: Target, layout: Layout, linked: &str) {
        self.layouts.borrow_mut().insert(target, Layouts { measured: layout.into(), linked: linked.into() });
    }

    /// Each pipeline has a module and a context of its own, since even a clone would share constants.
    pub(super) fn load(&mut self, job: &Job, compiler: &dyn Compiler, attempt: &Attempt) -> Judged<Loaded> {
        let has_next = job.level == Level::O0 && !matches!(job.request.levels, Levels::Only(_));
        match (self.spare.take(), job.request.subject.recipe()) {
            (Some(spare), _) => Ok(spare),
            (None, Ok(recipe)) => {
                attempt.enter(Phase::Build);
                let blueprint = (self.decode)(recipe, &self.dialect);
                let loaded = self.lower(&blueprint, compiler, attempt)?;
                // Lowering is several times faster now than after LLVM has had the caches.
                self.spare = has_next.then(|| self.lower(&blueprint, compiler, attempt)).transpose()?;
                attempt.enter(Phase::Verify);
                let invalid = |reason: String| {
                    Failure::new(Signature::OurFault(generalize(&reason)), format!("generated module: {reason}"))
                };
                loaded.case.iter().try_for_each(verify).map_err(invalid)?;
                Ok(loaded)
            }
            (None, Err(file)) => self.read(file, compiler, attempt),
        }
    }

    /// Another copy of a program that has been loaded.
    pub(super) fn load_anew(&self, subject: &Subject, compiler: &dyn Compiler, attempt: &Attempt) -> Judged<Loaded> {
        match subject.recipe() {
            Ok(recipe) => self.lower(&(self.decode)(recipe, &self.dialect), compiler, attempt),
            Err(file) => self.read(file, compiler, attempt),
        }
    }

    /// What the compiler under test has printed, if the linked LLVM can read it.
    pub(super) fn read_back(&self, text: &[u8], target: &Target) -> Option<OwnedCase> {
        let layout = self.layouts.borrow().get(&target.without_version())?.linked.clone();
        let read = |text: &[u8]| {
            let file = IrFile::new("optimized", text).ok()?;
            OwnedCase::try_new(new_context(), |context| Case::read(&file, Some(&layout), context)).ok()
        };
        let text = portable(text);
        read(&text).or_else(|| read(&without_memory_effects(&text)))
    }

    fn lower(&self, blueprint: &Blueprint, compiler: &dyn Compiler, attempt: &Attempt) -> Judged<Loaded> {
        self.adopt(OwnedCase::new(context_for(attempt), |context| blueprint(context)), None, compiler, attempt)
    }

    fn read(&self, file: &IrFile, compiler: &dyn Compiler, attempt: &Attempt) -> Judged<Loaded> {
        let layouts = file.target.as_ref().map(|target| self.layouts_of(target, compiler, attempt)).transpose()?;
        let linked = layouts.as_ref().map(|layouts| &*layouts.linked);
        let parsed = OwnedCase::try_new(context_for(attempt), |context| Case::read(file, linked, context));
        let bad_input = |cause: String, message: String| Box::new(Failure::new(Signature::BadInput(cause), message));
        let verified = parsed.map_err(|message| bad_input("unreadable".into(), message)).and_then(|case| {
            verify(&case).map_err(|reason| bad_input(generalize(&reason), format!("{}: {reason}", file.name)))?;
            Ok(case)
        });
        let source = file.target.is_some().then(|| file.bytes.clone());
        match (verified, &file.target, layouts) {
            (Ok(case), ..) => self.adopt(case, source, compiler, attempt),
            (Err(failure), Some(target), Some(Layouts { measured: layout, .. })) => {
                let complaint = failure.message.lines().next().unwrap_or_default().into();
                let loaded =
                    Loaded { target: target.clone(), flags: file.flags.clone(), layout, case: Err(complaint), source };
                // The compiler under test may be newer than the linked LLVM.
                loaded.with_unit(|unit, _| compiler.read(unit, attempt)).or(Err(failure))?;
                Ok(loaded)
            }
            (Err(failure), ..) => {
                let text = compiler.disassemble(&file.bytes, attempt).or(Err(failure.clone()))?;
                let as_text = IrFile::new(&file.name, &text).or(Err(failure))?;
                self.read(&IrFile { flags: file.flags.clone(), ..as_text }, compiler, attempt)
            }
        }
    }

    fn adopt(
        &self,
        case: OwnedCase,
        source: Option<Vec<u8>>,
        compiler: &dyn Compiler,
        attempt: &Attempt,
    ) -> Judged<Loaded> {
        let (target, flags) = case.with_dependent(|_, case| (case.target(), case.flags.clone()));
        let Layouts { measured: layout, linked } = self.layouts_of(&target, compiler, attempt)?;
        case.with_dependent(|_, case| case.set_layout(&linked));
        Ok(Loaded { target, flags, layout, case: Ok(case), source })
    }

    fn layouts_of(&self, target: &Target, compiler: &dyn Compiler, attempt: &Attempt) -> Judged<Layouts> {
        let target = target.without_version();
        if !self.layouts.borrow().contains_key(&target) {
            let (layout, linked) = (measure_layout(compiler, &target, attempt)?, linked_layout(&target));
            self.remember(target.clone(), layout.clone(), &linked);
            attempt.monitor.tell(Event::Measured { target: target.clone(), layout, linked });
        }
        Ok(self.layouts.borrow()[&target].clone())
    }
}

impl Loaded {
    pub(super) fn with_unit<T>(&self, use_it: impl FnOnce(&Unit, Option<&Case>) -> T) -> T {
        let (target, flags, layout) = (&self.target, &self.flags, Some(&*self.layout.text));
        let source = self.source();
        match &self.case {
            Ok(owned) => owned.with_dependent(|_, case| {
                use_it(&Unit { target, flags, layout, module: Some(&case.module), source }, Some(case))
            }),
            Err(_) => use_it(&Unit { target, flags, layout, module: None, source }, None),
        }
    }

    /// The text of a file.
    pub(super) fn source(&self) -> Option<&[u8]> {
        self.source.as_deref()
    }

    /// Why the linked LLVM can't read the program.
    pub(super) fn complaint(&self) -> Option<&str> {
        self.case.as_ref().err().map(String::as_str)
    }

    /// About as many as the text has instructions.
    pub(super) fn indented_lines(&self) -> usize {
        self.source().unwrap_or_default().split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"  ")).count()
    }
}

fn context_for(attempt: &Attempt) -> Context {
    attempt.enter(Phase::Setup);
    let context = new_context();
    attempt.enter(Phase::Build);
    context
}

fn verify(case: &OwnedCase) -> Result<(), String> {
    case.with_dependent(|_, case| case.module.verify()).map_err(|reason| reason.to_string_lossy().trim().into())
}
