//! Tells from what a compiler left behind how it failed. Workers and `llc` are read alike.
//!
//! Every error is fatal here. Whether it is a refusal on purpose takes experiments, which the pipeline makes.

use kernelsmith_model::{Crash, Failure, Message, Signature, generalize, operation_in, pattern};

use super::stack;
use crate::system;

/// How `opt` and `llc` word that they can't read a module or its flags.
const UNREADABLE: &str = r"(?m)^.*(\.(ll|bc):\d+:\d+: error: |input module (is broken|cannot be verified)|Unknown command line argument|for the --?spirv-ext option|unable to get target|No available targets|unrecognized architecture).*";

const OUT_OF_MEMORY: [&str; 4] = ["out of memory", "std::bad_alloc", "Allocation failed", "hard rss limit exhausted"];

/// Enough for a verifier's complaint with its instructions, and short enough for a report.
const MAX_MESSAGE_LINES: usize = 40;
/// Beyond these, the frames are the pass manager's.
const MAX_STACK_FRAMES: usize = 32;

/// What is left of a process that did not end well.
pub(crate) struct Remains {
    /// What it wrote to stderr.
    pub log: String,
    /// The signal that ended it. `SIGXCPU` and `SIGPROF` stand for the time limit.
    pub signal: Option<i32>,
    /// Function names, innermost first.
    pub stack: Vec<String>,
    /// Whether the stack was too deep to record.
    pub deep: bool,
}

impl Remains {
    pub(crate) fn diagnose(mut self) -> Failure {
        let signature = self.signature();
        let message = self.message(&signature);
        self.stack.truncate(MAX_STACK_FRAMES);
        Failure { stack: self.stack, ..Failure::new(signature, message) }
    }

    fn signature(&self) -> Signature {
        let log = &self.log;
        if let Some(line) = pattern!(UNREADABLE).find(log) {
            let reason = line.as_str().rsplit("error: ").next().unwrap_or_default();
            return Signature::BadInput(generalize(reason));
        }
        if self.is_out_of_time() || self.is_out_of_memory() {
            let pass = stack::running_pass(&self.stack).or(self.named_pass());
            return Signature::Hang { pass: pass.map(Into::into) };
        }
        let error = pattern!(r"(?m)^(?:LLVM ERROR|(?:\S+: )?error): (?:\S+:\d+:\d+: )?(?:in function .*?\): )?(.*)");
        match error.captures(log).map(|found| found.extract::<1>()) {
            Some((_, [error])) => self.fatal_error(error),
            None => Signature::Crash(self.crash()),
        }
    }

    /// Why the machine is to blame, if the process ran out of memory that we would have allowed it.
    pub(crate) fn shortage(&self) -> Option<String> {
        let is_short = self.is_out_of_memory() && system::is_short_of_memory();
        is_short.then(|| "it ran out of memory under a limit (ulimit -v) that is lower than our own".into())
    }

    fn is_out_of_memory(&self) -> bool {
        OUT_OF_MEMORY.iter().any(|words| self.log.contains(words))
    }

    fn is_out_of_time(&self) -> bool {
        matches!(self.signal, Some(libc::SIGXCPU | libc::SIGPROF))
    }

    /// The innermost pass that the stack dump of `opt` or `llc` names.
    fn named_pass(&self) -> Option<&str> {
        let passes = pattern!(r#"Running pass ['"]([^'"<]+)"#).captures_iter(&self.log);
        Some(passes.last()?.get(1)?.as_str())
    }

    /// The verifiers print their complaint first, and then fail with one message for all.
    fn fatal_error(&self, error: &str) -> Signature {
        let machine_code = pattern!(r"\*\*\* (Bad machine code: .*) \*\*\*\n(?:- [fb].*\n)*(?:- instruction: (.*))?");
        if let Some(found) = machine_code.captures(&self.log) {
            let opcode = found.get(2).map(|it| operation_in(it.as_str()));
            let opcode = opcode.map(|it| format!(": {it}")).unwrap_or_default();
            return Signature::Fatal(Message::of_compiler(generalize(&found[1]) + &opcode));
        }
        match error.starts_with("Broken ") {
            true => Signature::BrokenIr(general_message(&self.log)),
            false => Signature::Fatal(general_message(error)),
        }
    }

    fn crash(&self) -> Crash {
        if let Some(found) = pattern!(r"Assertion [`'](.*)' failed").captures(&self.log) {
            let condition = found[1].rsplit("&& \"").next().unwrap_or_default();
            let condition = Message::of_compiler(condition.trim_end_matches('"'));
            return Crash::Assertion { condition, site: stack::crash_site(&self.stack) };
        }
        let unreachable = pattern!(r"(?:(.*)\n)?UNREACHABLE executed(?: at (?:\S*/)?([^/:\s]+))?");
        if let Some(found) = unreachable.captures(&self.log) {
            let [reason, file] = [1, 2].map(|group| found.get(group).map_or("", |it| it.as_str()));
            return Crash::Unreachable { reason: general_message(reason), file: file.into() };
        }
        if let Some(function) = stack::recursion(&self.stack).filter(|_| self.deep) {
            return Crash::StackOverflow(function.into());
        }
        let in_backend = self.stack.iter().any(|name| name.contains("SPIRV"));
        match self.named_pass().filter(|_| !in_backend) {
            // A stripped build names only its exported functions, and the pass says more.
            Some(pass) => Crash::InPass(pass.into()),
            None => stack::crash_site(&self.stack).map_or_else(|| Crash::Unlocated(self.ending()), Crash::At),
        }
    }

    fn ending(&self) -> String {
        let name = match self.signal {
            None => return "exit without a message".into(),
            Some(_) if self.is_out_of_time() => return "the CPU time limit was reached".into(),
            Some(libc::SIGSEGV) => "SIGSEGV",
            Some(libc::SIGABRT) => "SIGABRT",
            Some(libc::SIGBUS) => "SIGBUS",
            Some(libc::SIGILL) => "SIGILL",
            Some(libc::SIGFPE) => "SIGFPE",
            Some(libc::SIGTRAP) => "SIGTRAP",
            Some(other) => return format!("signal {other}"),
        };
        name.into()
    }

    /// The log without the dumps of code and stack around what matters.
    fn message(&self, signature: &Signature) -> String {
        let start = self.log.find("*** Bad machine code").unwrap_or(0);
        let lines = self.log[start..].lines();
        let lines = lines.take_while(|line| !line.starts_with("PLEASE submit"));
        let lines: Vec<&str> = lines.take(MAX_MESSAGE_LINES).collect();
        match lines.join("\n").trim() {
            "" => format!("{} ({signature:#})", self.ending()),
            said => said.into(),
        }
    }
}

/// The failure of a module or a flag that the compiler can't take. That is never its bug.
pub(super) fn unreadable(complaint: String) -> Box<Failure> {
    Failure::new(Signature::BadInput(generalize(&complaint)), complaint.trim()).into()
}

/// LLVM takes an `llvm.*` name that it doesn't know for an external function.
pub(super) fn unknown_intrinsic(name: &str) -> Box<Failure> {
    let signature = Signature::BadInput(format!("unknown intrinsic {}", operation_in(name)));
    Failure::new(signature, format!("this LLVM has no intrinsic {name}")).into()
}

pub(super) fn general_message(text: &str) -> Message {
    Message::of_compiler(generalize(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signature(log: &str, stack: &[&str]) -> String {
        let remains = Remains {
            log: log.into(),
            signal: Some(libc::SIGABRT),
            stack: stack.iter().map(|&name| name.into()).collect(),
            deep: false,
        };
        remains.diagnose().signature.to_string()
    }

    #[test]
    fn reads_the_messages_of_a_build_with_assertions() {
        let log = "llc: /src/Casting.h:578: auto llvm::cast(From *) [To = llvm::Constant]: \
            Assertion `isa<To>(Val) && \"incompatible type!\"' failed.\nPLEASE submit a bug";
        assert_eq!(
            signature(log, &["abort", "__assert_fail", "llvm::SPIRVTypes::find"]),
            "crash: assertion `incompatible type!` in SPIRVTypes::find"
        );
        let log = "Unexpected width 24\nUNREACHABLE executed at /src/SPIRVUtils.cpp:99!\n";
        assert_eq!(signature(log, &[]), "crash: unreachable `Unexpected width _` in SPIRVUtils.cpp");
    }

    #[test]
    fn the_machine_verifier_is_told_apart_by_complaint_and_opcode() {
        let log = "# Machine code for function k\n\n*** Bad machine code: Too few operands ***\n\
            - function:    k\n- basic block: %bb.1 entry (0x55d0)\n\
            - instruction: %7:iid = OpBitcast %2:type\nLLVM ERROR: Found 1 machine code errors.\n";
        assert_eq!(signature(log, &[]), "fatal: Bad machine code: Too few operands: OpBitcast");
    }

    #[test]
    fn a_diagnostic_loses_its_place() {
        let log = "error: <unknown>:0:0: in function k void (ptr addrspace(1), ...): \
            SPIR-V does not support variadic functions\n";
        assert_eq!(signature(log, &[]), "fatal: SPIR-V does not support variadic functions");
    }
}
