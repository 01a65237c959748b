//! A whole target for anyone's afl-fuzz.
//!
//! This process is the supervisor of persistent workers, just as under a [`Runner`](crate::Runner),
//! and reports each verdict as the wait status that AFL++ expects of a child.

use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Seek};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use kernelsmith_model::{Outcome, Request, Signature, Verdict, fingerprint};

use super::forkserver::{ForkServer, Map, PASSED};
use crate::compiler::LlvmBuild;
use crate::llvm::Decoder;
use crate::sandbox::{Abilities, Audit, Helper, Isolation, Session, Supervisor};
use crate::system::{self, Fork};

/// The map has this many slots after the blocks', and a signature sets one. AFL++ keeps a crash only if its map
/// is new, and wrong or invalid code need not reach a new block.
const SIGNATURE_SLOTS: usize = 4096;
/// The last of them is set for every input, since AFL++ takes an empty map for a target that is broken.
const ALWAYS_SET: usize = SIGNATURE_SLOTS - 1;

// These are the wait statuses of a child that a signal has ended.
const CRASHED: i32 = libc::SIGABRT;
const TIMED_OUT: i32 = libc::SIGKILL;

/// Runs the inputs that afl-fuzz or afl-showmap sends, or else the one in a file or on stdin.
pub struct Afl {
    supervisor: Supervisor,
    audit: Audit,
    abilities: Abilities,
    input_file: Option<PathBuf>,
    map: Map,
}

impl Afl {
    /// Takes this process over. `input_file` is AFL++'s `@@`.
    ///
    /// The process is patched and forked, so this fails if it has another thread. So does [`Afl::serve`], if one is
    /// running when it has to fork.
    pub fn new(decode: Decoder, build: &LlvmBuild, input_file: Option<&Path>) -> io::Result<Self> {
        system::require_one_thread("be a target for AFL++")?;
        let (supervisor, abilities) = Supervisor::new(decode, build, Isolation::PERSISTENT)?;
        let build = build.clone();
        let audit = Audit::new(move |isolation| Session::start(Helper::THIS_EXECUTABLE.as_ref(), &build, isolation));
        Ok(Self { supervisor, audit, abilities, input_file: input_file.map(Path::to_owned), map: Map::attach()? })
    }

    /// What can be done with the linked LLVM.
    pub fn abilities(&self) -> &Abilities {
        &self.abilities
    }

    /// Runs inputs until AFL++ is done. `prepare` makes the request for an input. `is_crash` sees
    /// each outcome and says whether AFL++ should count it as a crash; [`Afl::is_crash`] is the
    /// plain choice. With no fork server, such an outcome of the one input aborts the process.
    pub fn serve(
        mut self,
        mut prepare: impl FnMut(&[u8]) -> Request,
        mut is_crash: impl FnMut(&Request, &Outcome) -> bool,
    ) -> io::Result<()> {
        let mut run = |this: &mut Self, input: &[u8], lifeline: &PipeReader| {
            let request = prepare(input);
            let outcome = this.audit.run(&request, |request| this.supervisor.run(request.clone(), lifeline.as_fd()))?;
            let crashed = is_crash(&request, &outcome);
            this.mark(outcome.rewarded_coverage(), outcome.signature().filter(|_| crashed));
            io::Result::Ok(crashed)
        };

        let Some(mut server) = ForkServer::connect(self.abilities.coverage.blocks() + SIGNATURE_SLOTS)? else {
            let (input, (lifeline, _held)) = (self.read_input()?, io::pipe()?);
            if run(&mut self, &input, &lifeline)? {
                std::process::abort();
            }
            return Ok(());
        };

        let mut stand_in = StandIn::new(&server)?;
        while let Ok(timed_out) = server.hear() {
            if timed_out {
                stand_in = StandIn::new(&server)?;
            }
            server.say(stand_in.pid())?;
            let input = server.shared_input().map_or_else(|| self.read_input(), Ok)?;
            let wait_status = match run(&mut self, &input, &stand_in.lifeline) {
                Ok(false) => PASSED,
                Ok(true) => CRASHED,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {
                    self.mark(&self.supervisor.take_coverage(), None);
                    stand_in = StandIn::new(&server)?;
                    TIMED_OUT
                }
                Err(error) => return Err(error),
            };
            if server.say(wait_status).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Whether an outcome needs looking at: a bug in LLVM, or a fault of ours.
    pub fn is_crash(_: &Request, outcome: &Outcome) -> bool {
        outcome.verdict().is_bug() || outcome.verdict() == Verdict::OurFault
    }

    fn read_input(&self) -> io::Result<Vec<u8>> {
        if let Some(path) = &self.input_file {
            return fs::read(path);
        }
        let (mut stdin, mut input) = (File::from(io::stdin().as_fd().try_clone_to_owned()?), vec![]);
        // AFL++ reuses one file. A pipe can't be rewound, and needn't be.
        drop(stdin.rewind());
        stdin.read_to_end(&mut input)?;
        Ok(input)
    }

    fn mark(&self, blocks: &[u32], signature: Option<&Signature>) {
        let after_blocks = signature.map(signature_slot).into_iter().chain([ALWAYS_SET]);
        let after_blocks = after_blocks.map(|slot| self.abilities.coverage.blocks() + slot);
        self.map.mark(blocks.iter().map(|&block| block as usize).chain(after_blocks));
    }
}

/// One of the [`SIGNATURE_SLOTS`], other than the one that is always set.
fn signature_slot(signature: &Signature) -> usize {
    fingerprint(signature) as usize % ALWAYS_SET
}

/// The child that AFL++ is told about, and kills at its timeout. Workers come and go in the middle
/// of an input, so none of them can play that part. It also ends when AFL++ does.
struct StandIn {
    process: Fork,
    /// This is closed at the other end when the process is gone.
    lifeline: PipeReader,
}

impl StandIn {
    fn new(server: &ForkServer) -> io::Result<Self> {
        let (lifeline, _held_by_child) = io::pipe()?;
        let process = Fork::new(|| drop(system::wait_for_hangup(server.lifeline())))?;
        Ok(Self { process, lifeline })
    }

    fn pid(&self) -> i32 {
        self.process.pid().expect("a stand-in is reaped only when it is dropped").as_raw_nonzero().get()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    #[test]
    fn a_process_with_a_second_thread_is_not_taken_over() {
        let (_keep_waiting, wait) = mpsc::channel::<()>();
        thread::spawn(move || wait.recv());
        let error =
            Afl::new(|_, _| unreachable!("nothing is built"), &LlvmBuild::linked(), None).err().expect("a refusal");
        assert!(error.to_string().contains("needs one thread to be a target"), "{error}");
    }
}
