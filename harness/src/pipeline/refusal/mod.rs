//! Tells a refusal on purpose from a bug. Both end in an error whose words change with the build, so experiments decide.

mod constructs;
mod contents;

use std::collections::HashMap;

use kernelsmith_model::{
    Depth, Failure, Flags, IrFile, Level, Message, Outcome, Reproducer, Request, Signature, Subject, Target, Verdict,
    pattern,
};

use crate::compiler::{linked_layout, new_context};
use crate::llvm::Case;
use constructs::{CONSTRUCTS, CONTROL, Construct, SHORTCUTS, Sample, has_wide_integer};
use contents::Contents;

/// Runs one level of a request, apart from the program that is being judged.
pub(super) type Experiment<'a, E> = dyn FnMut(Request, Level) -> Result<Outcome, E> + 'a;

/// What a build has said of the samples.
#[derive(Default)]
pub(crate) struct Refusals {
    /// By the target without its version: each construct whose sample has an error with no extension on.
    refused: HashMap<Target, Vec<(&'static Construct, Message)>>,
}

/// Why the backend gave an error.
enum Reason {
    /// It refuses a construct that the module holds as written.
    HeldConstruct,
    /// It refuses a construct that the module doesn't hold as written.
    AbsentConstruct,
    /// It refuses a width of integer that clang's optimizer has brought into the module.
    OptimizersWidth,
    MissingExtension,
    Unexplained,
}

/// The experiments on one error.
struct Inquiry<'a, 'b, E> {
    request: &'a Request,
    level: Level,
    error: &'a Message,
    written: &'a Reproducer,
    run: &'a mut Experiment<'b, E>,
}

/// The error of a failure, unless it is one that no backend refuses with.
fn possible_refusal(failure: &Failure) -> Option<&Message> {
    match &failure.signature {
        Signature::Fatal(error) if !error.is_generic() => Some(error),
        _ => None,
    }
}

impl Refusals {
    /// The right signature for the failure of `request` at `level`.
    pub(super) fn judge<E>(
        &mut self,
        request: &Request,
        level: Level,
        failure: &Failure,
        run: &mut Experiment<E>,
    ) -> Result<Signature, E> {
        let Some(error) = possible_refusal(failure) else { return Ok(failure.signature.clone()) };
        let reading = Request { depth: Depth::Read, artefacts: true, ..request.clone() };
        let Some(written) = &run(reading, Level::O0)?.original else {
            return Ok(Signature::OurFault("can't load the program again".into()));
        };
        let mut inquiry = Inquiry { request, level, error, written, run };
        let target = written.target.without_version();
        if !self.refused.contains_key(&target) {
            self.refused.insert(target.clone(), inquiry.compile_samples()?);
        }
        let reason = inquiry.reason(&self.refused[&target], &failure.message)?;
        let signature = match (reason, level) {
            (Reason::Unexplained, _) | (Reason::AbsentConstruct, Level::O0) => Signature::Fatal,
            (Reason::OptimizersWidth, _) => Signature::RefusedAfterO2,
            (Reason::HeldConstruct, _) | (Reason::MissingExtension, Level::O0) => Signature::Unsupported,
            (reason, Level::O2) => match (reason, inquiry.compile(request.subject.clone(), Level::O0)?) {
                // The module compiles at O0, so the refusal is of something that LLVM itself made.
                (_, None) => Signature::RefusedAfterO2,
                (Reason::AbsentConstruct, Some(at_o0)) if at_o0.signature == failure.signature => Signature::Fatal,
                _ => Signature::Unsupported,
            },
        };
        Ok(signature(error.clone()))
    }
}

impl<E> Inquiry<'_, '_, E> {
    /// `said` is the error in full.
    fn reason(&mut self, refused: &[(&Construct, Message)], said: &str) -> Result<Reason, E> {
        let (error, written) = (self.error, self.written);
        let suspects: Vec<&Construct> = refused.iter().filter(|row| row.1 == *error).map(|row| row.0).collect();
        for construct in suspects.iter().filter(|construct| may_hold(written, construct.is_in)) {
            // An extension that is on may allow the construct, and then the error is not about it.
            let extensions = &written.flags.extensions;
            if extensions.is_empty() || self.error_for(&construct.sample, extensions)?.as_ref() == Some(error) {
                let is_optimizers = is_about_width(construct, &written.target)
                    && holds(written, |module| module.has_optimizers_widths()) == Some(true);
                return Ok(if is_optimizers { Reason::OptimizersWidth } else { Reason::HeldConstruct });
            }
        }
        // Words that serve for several constructs may serve for others that have no sample.
        if suspects.len() != 1 && self.lacks_extension(said)? {
            return Ok(Reason::MissingExtension);
        }
        Ok(if suspects.is_empty() { Reason::Unexplained } else { Reason::AbsentConstruct })
    }

    /// Another failure in the error's place counts as its going away, since a refusal may stand in front of a bug.
    fn lacks_extension(&mut self, said: &str) -> Result<bool, E> {
        let (error, written) = (self.error, self.written);
        let is_same = |failure: Option<Failure>| failure.as_ref().and_then(possible_refusal) == Some(error);
        let names = pattern!(r"\bSPV_\w+").find_iter(said);
        let named: Vec<String> = names.map(|name| format!("+{}", name.as_str())).collect();
        if !named.is_empty() {
            // A build bars most extensions from shaders, so turning one on shows nothing there.
            let may_be_barred = written.target.vulkan_environment().is_some();
            return Ok(may_be_barred || !is_same(self.compile_with([vec!["all".into()], named].concat())?));
        }
        if is_same(self.compile_with(vec!["all".into()])?) {
            return Ok(false);
        }
        for shortcut in SHORTCUTS.iter().filter(|shortcut| !may_hold(written, shortcut.is_needed_by)) {
            let extensions = [&written.flags.extensions[..], &[format!("+{}", shortcut.extension)]].concat();
            let failure = self.compile_with(extensions)?;
            let is_unknown = failure.as_ref().is_some_and(|failure| failure.verdict() == Verdict::BadInput);
            if !is_unknown && !is_same(failure) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// How the program fails with other extensions than its own.
    fn compile_with(&mut self, extensions: Vec<String>) -> Result<Option<Failure>, E> {
        let mut file = match &self.request.subject {
            Subject::Ir(file) => file.clone(),
            Subject::Generated(_) | Subject::Mutant(..) => IrFile::from(self.written.clone()),
        };
        file.flags.extensions = extensions;
        self.compile(Subject::Ir(file), self.level)
    }

    fn compile_samples(&mut self) -> Result<Vec<(&'static Construct, Message)>, E> {
        let (mut refused, for_anything) = (Vec::new(), self.error_for(&CONTROL, &[])?);
        for construct in CONSTRUCTS {
            let error = self.error_for(&construct.sample, &[])?.filter(|error| Some(error) != for_anything.as_ref());
            refused.extend(error.map(|error| (construct, error)));
        }
        Ok(refused)
    }

    fn error_for(&mut self, sample: &Sample, extensions: &[String]) -> Result<Option<Message>, E> {
        let flags = Flags { extensions: extensions.into(), ..Flags::default() };
        let file = sample.file(&self.written.target.without_version(), flags);
        let request = Request { depth: Depth::Compile, ..Request::ir(file) };
        let failures = (self.run)(request, Level::O0)?.failures;
        Ok(failures.first().and_then(possible_refusal).cloned())
    }

    fn compile(&mut self, subject: Subject, level: Level) -> Result<Option<Failure>, E> {
        let request = Request { depth: Depth::Compile, time_limit: self.request.time_limit, ..Request::new(subject) };
        Ok((self.run)(request, level)?.failures.pop())
    }
}

/// Whether a construct's sample has an integer of more than 64 bits.
fn is_about_width(construct: &Construct, target: &Target) -> bool {
    let context = new_context();
    let sample = Case::read(&construct.sample.file(target, Flags::default()), None, &context);
    sample.is_ok_and(|case| has_wide_integer(&Contents::of(&case.module)))
}

/// Whether the module holds something. If the linked LLVM can't read it, it may.
fn may_hold(written: &Reproducer, is_in: fn(&Contents) -> bool) -> bool {
    holds(written, is_in) != Some(false)
}

/// None if the linked LLVM can't read the module.
fn holds(written: &Reproducer, is_in: fn(&Contents) -> bool) -> Option<bool> {
    let context = new_context();
    // The layout says where functions live. The parser verifies a module with debug information, and aborts if that fails.
    let case = Case::read(&written.clone().into(), Some(&linked_layout(&written.target)), &context).ok();
    case.map(|case| is_in(&Contents::of(&case.module)))
}
