//! Looks for OpenCL C that makes stock clang fail as a reproducer does.

mod opencl;

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;
use std::{io, iter};

use inkwell::context::Context;
use kernelsmith_harness::{Case, StockCommand, Tools, linked_layout};
use kernelsmith_interpreter::Reference;
use kernelsmith_model::{Comparison, Failure, Flags, IrFile, Level, Mismatch, Reproducer, Signature, Target, Verdict};
use kernelsmith_triage::{Likeness, Naming};
use serde::{Deserialize, Serialize};

pub use opencl::{OpenCl, Style, Unwritable};

/// More IR than this makes no source that anyone would read. The limit also bounds how deeply its types nest.
const MAX_IR_BYTES: usize = 16 << 10;
/// The CPU time after which clang counts as hung on a few lines.
const TIME_LIMIT: Duration = Duration::from_secs(3);
/// The plain source at O2 comes first, since that is how OpenCL C is written and compiled. O0 keeps what the optimizer
/// takes out, and `volatile` is for the IR that only the optimizer makes, such as a `select` or `sitofp` of `i1`.
const TRIES: [(Style, Level); 3] = [(Style::Plain, Level::O2), (Style::Plain, Level::O0), (Style::Volatile, Level::O2)];

/// Source that has been seen to fail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub text: String,
    pub level: Level,
    /// The shell command that was run on it.
    pub command: String,
}

/// Why a failure has no source.
#[derive(Debug, thiserror::Error)]
pub enum NoSource {
    #[error("it is a shader")]
    Shader,
    #[error("its target is not one for OpenCL C")]
    Offloading,
    #[error("it is too long")]
    TooLong,
    #[error("the linked LLVM can't read it")]
    Unreadable,
    #[error(transparent)]
    Unwritable(#[from] Unwritable),
    #[error("clang gets the source right")]
    Passes,
    #[error("clang fails in another way: {0}")]
    FailsOtherwise(String),
    #[error("kernelsmith failed on it")]
    OurFault,
    #[error(transparent)]
    Machine(#[from] io::Error),
}

/// Writes a kernel as OpenCL C, which no compiler has seen yet.
pub fn write(reproducer: &Reproducer, style: Style) -> Result<OpenCl, NoSource> {
    if reproducer.target.vulkan_environment().is_some() {
        return Err(NoSource::Shader);
    }
    if reproducer.target.is_for_offloading() {
        return Err(NoSource::Offloading);
    }
    if reproducer.ir.len() > MAX_IR_BYTES {
        return Err(NoSource::TooLong);
    }
    let context = Context::create();
    let case = read(reproducer.ir.as_bytes(), &reproducer.target, &context)?;
    Ok(opencl::write(&case.module, style)?)
}

/// The source of `reproducer`, if the clang among `tools` fails on it as `failure` says. `stock` is what the build's
/// `llc` calls that failure, since without symbols it names a crash as clang does, and not as we do.
pub fn find(
    tools: &Tools,
    reproducer: &Reproducer,
    failure: &Failure,
    stock: Option<&Signature>,
) -> Result<Source, NoSource> {
    let search = || {
        let (mut reason, mut tried) = (NoSource::Passes, Vec::new());
        for (style, level) in TRIES {
            let trial = Trial { tools, reproducer, failure, stock, source: write(reproducer, style)? };
            let text = trial.source.text.clone();
            if tried.contains(&(text.clone(), level)) {
                continue;
            }
            match trial.repeat_at(level) {
                Ok(command) => return Ok(Source { text, level, command: command.to_string() }),
                Err(NoSource::Passes) => {}
                Err(other @ NoSource::FailsOtherwise(_)) => reason = other,
                Err(hopeless) => return Err(hopeless),
            }
            tried.push((text, level));
        }
        Err(reason)
    };
    // A finding is worth more than its source, so a fault in writing or running that must not end the campaign.
    panic::catch_unwind(AssertUnwindSafe(search)).unwrap_or(Err(NoSource::OurFault))
}

fn read<'ctx>(ir: &[u8], target: &Target, context: &'ctx Context) -> Result<Case<'ctx>, NoSource> {
    let file = IrFile::new(StockCommand::INPUT, ir).map_err(|_| NoSource::Unreadable)?;
    let case = Case::read(&file, Some(&linked_layout(target)), context).ok();
    case.filter(|case| case.module.verify().is_ok()).ok_or(NoSource::Unreadable)
}

struct Trial<'a> {
    tools: &'a Tools,
    reproducer: &'a Reproducer,
    failure: &'a Failure,
    stock: Option<&'a Signature>,
    source: OpenCl,
}

impl Trial<'_> {
    /// The command that shows the failure at this level.
    fn repeat_at(&self, level: Level) -> Result<StockCommand, NoSource> {
        let compile = self.command(level);
        let mismatch = self.failure.wrong_code.as_ref().map(|wrong_code| &wrong_code.mismatch);
        let is_validated = mismatch.is_some() || self.failure.verdict() == Verdict::Invalid;
        let command = if is_validated { compile.clone().validated(&self.reproducer.target) } else { compile.clone() };
        let run = command.run(self.tools, TIME_LIMIT)?;
        match (run.failure, mismatch) {
            (Some(theirs), _) if self.is_alike(&theirs, level)? => Ok(command),
            (Some(theirs), _) => Err(NoSource::FailsOtherwise(theirs.signature.to_string())),
            (None, Some(mismatch)) => self.compare(&run.output, mismatch).map(|()| compile),
            (None, None) => Err(NoSource::Passes),
        }
    }

    fn command(&self, level: Level) -> StockCommand {
        // A release of clang doesn't run the verifier between passes unless it is asked to.
        let verifier = matches!(self.failure.signature, Signature::BrokenIr(_)).then_some("-fverify-intermediate-code");
        let options: Vec<&str> = self.source.options.iter().copied().chain(verifier).collect();
        StockCommand::clang(&self.source.text, &self.reproducer.target, &options, &self.reproducer.flags, level)
    }

    fn is_alike(&self, theirs: &Failure, level: Level) -> io::Result<bool> {
        if let Signature::RefusedAfterO2(message) = &self.failure.signature {
            // It is a bug only if the source itself has nothing to refuse.
            let is_refused = level == Level::O2 && theirs.signature == Signature::Fatal(message.clone());
            return Ok(is_refused && self.command(Level::O0).run(self.tools, TIME_LIMIT)?.failure.is_none());
        }
        let ours = Naming { signature: &self.failure.signature, stack: &self.failure.stack };
        let theirs = Naming { signature: &theirs.signature, stack: &theirs.stack };
        let stock = self.stock.filter(|stock| stock.verdict() == self.failure.verdict()).map(Naming::without_stack);
        Ok(iter::once(ours).chain(stock).any(|name| name.likeness(theirs) == Likeness::Same))
    }

    /// Holds clang's SPIR-V to the source's own meaning, which is its IR before any pass. So source that is undefined
    /// for the pinned launch, or that means something else than the reproducer, can't give the same mismatch.
    fn compare(&self, code: &[u8], ours: &Mismatch) -> Result<(), NoSource> {
        let options = [&self.source.options[..], &["-g0", "-emit-llvm"]].concat();
        let (target, as_text) = (&self.reproducer.target, Flags { assembly: true, ..Flags::default() });
        let front_end = StockCommand::clang(&self.source.text, target, &options, &as_text, Level::O0);
        let context = Context::create();
        let case = read(&front_end.run(self.tools, TIME_LIMIT)?.output, target, &context)?;
        let words: Vec<u32> = code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        match Reference::run(&case.module, std::slice::from_ref(&ours.launch)).compare_spirv(&words) {
            Comparison::Mismatch(theirs) => {
                let is_same =
                    (theirs.kind, &theirs.cause, &theirs.difference) == (ours.kind, &ours.cause, &ours.difference);
                is_same.then_some(()).ok_or_else(|| NoSource::FailsOtherwise(theirs.to_string()))
            }
            Comparison::Skip(skip) => Err(NoSource::FailsOtherwise(skip.to_string())),
            Comparison::Agree { .. } => Err(NoSource::Passes),
        }
    }
}
