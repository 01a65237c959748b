//! The target's side of AFL++: a deferred fork server with inputs in shared memory.
//!
//! This process is the supervisor of persistent workers, just as under a [`Runner`](crate::Runner),
//! and reports each verdict as the wait status that AFL++ expects of a child.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, PipeReader, Read, Seek, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::{env, hint};

use crate::process::Supervisor;
use crate::process::system::{self, Fork};
use crate::{Abilities, Builder, Engine, Outcome, Request, Verdict};

/// afl-fuzz looks for these in the executable to learn what it can do.
static MARKERS: [&str; 3] = ["__AFL_SHM_ID\0", "##SIG_AFL_PERSISTENT##\0", "##SIG_AFL_DEFER_FORKSRV##\0"];

// The handshake of AFL++ 4.04, which later versions still take.
const CONTROL_FD: i32 = 198;
const STATUS_FD: i32 = 199;
const OPTIONS_ENABLED: u32 = 0x8000_0001;
const OPTION_MAP_SIZE: u32 = 0x4000_0000;
const OPTION_SHARED_INPUT: u32 = 0x0100_0000;

/// The wait status of a persistent child that has stopped itself after an input.
const PASSED: u32 = (libc::SIGSTOP as u32) << 8 | 0x7f;

/// Map bytes after the blocks', one of which a signature sets. AFL++ keeps a crash only if its map
/// is new, and wrong or invalid code need not reach a new block.
const SIGNATURE_SLOTS: usize = 4096;

/// Runs the inputs that afl-fuzz or afl-showmap sends, or else the one in a file or on stdin.
pub struct Afl {
    supervisor: Supervisor,
    abilities: Abilities,
    input_file: Option<PathBuf>,
    map: Option<&'static mut [u8]>,
}

impl Afl {
    /// Takes this process over; it must have one thread. `input_file` is AFL++'s `@@`.
    pub fn new(build: Builder, input_file: Option<&Path>) -> io::Result<Self> {
        hint::black_box(&MARKERS);
        let (supervisor, abilities) = Supervisor::new(build, Engine::Persistent { coverage: true })?;
        Ok(Self {
            supervisor,
            abilities,
            input_file: input_file.map(Path::to_owned),
            map: shared_memory("__AFL_SHM_ID")?,
        })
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
            let outcome = this.supervisor.run(request.clone(), lifeline.as_fd())?;
            let crashed = is_crash(&request, &outcome);
            this.mark(&outcome.coverage, outcome.signature().filter(|_| crashed));
            io::Result::Ok(crashed)
        };

        let (Some(mut control), Some(mut status)) = (system::inherited(CONTROL_FD), system::inherited(STATUS_FD))
        else {
            let (input, (lifeline, _held)) = (self.read_input()?, io::pipe()?);
            if run(&mut self, &input, &lifeline)? {
                std::process::abort();
            }
            return Ok(());
        };

        let shared_input = shared_memory("__AFL_SHM_FUZZ_ID")?;
        let map_size = (self.abilities.coverage.blocks() + SIGNATURE_SLOTS).next_multiple_of(64);
        let mut options = OPTIONS_ENABLED | OPTION_MAP_SIZE | (map_size as u32 - 1) << 1;
        options |= shared_input.as_ref().map_or(0, |_| OPTION_SHARED_INPUT);
        status.write_all(&options.to_ne_bytes())?;
        if shared_input.is_some() {
            read_word(&mut control)?;
        }

        let mut stand_in = StandIn::new(&control)?;
        while let Ok(timed_out) = read_word(&mut control) {
            if timed_out != 0 {
                stand_in = StandIn::new(&control)?;
            }
            status.write_all(&stand_in.process.pid().to_ne_bytes())?;
            let input = match shared_input.as_deref().and_then(<[u8]>::split_first_chunk) {
                Some((length, bytes)) => bytes[..u32::from_ne_bytes(*length) as usize].to_vec(),
                None => self.read_input()?,
            };
            let wait_status = match run(&mut self, &input, &stand_in.lifeline) {
                Ok(false) => PASSED,
                Ok(true) => libc::SIGABRT as u32,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {
                    self.mark(&self.supervisor.take_coverage(), None);
                    stand_in = StandIn::new(&control)?;
                    libc::SIGKILL as u32
                }
                Err(error) => return Err(error),
            };
            if status.write_all(&wait_status.to_ne_bytes()).is_err() {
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

    fn mark(&mut self, blocks: &[u32], signature: Option<&str>) {
        let Some(map) = &mut self.map else { return };
        // The last slot is always set, since AFL++ takes an empty map for a target that is broken.
        let slot = signature.map(|signature| {
            let mut hasher = DefaultHasher::new();
            signature.hash(&mut hasher);
            hasher.finish() as usize % (SIGNATURE_SLOTS - 1)
        });
        let slots = slot.into_iter().chain([SIGNATURE_SLOTS - 1]);
        let slots = slots.map(|slot| self.abilities.coverage.blocks() + slot);
        for index in blocks.iter().map(|&block| block as usize).chain(slots) {
            map[index % map.len()] = 1;
        }
    }
}

/// The child that AFL++ is told about, and kills at its timeout. Workers come and go in the middle
/// of an input, so none of them can play that part. It also ends when AFL++ does.
struct StandIn {
    process: Fork,
    /// Closed at the other end when the process is gone.
    lifeline: PipeReader,
}

impl StandIn {
    fn new(control: &File) -> io::Result<Self> {
        let (lifeline, _held_by_child) = io::pipe()?;
        let process = Fork::new(|| drop(system::wait_for_hangup(control.as_fd())))?;
        Ok(Self { process, lifeline })
    }
}

fn read_word(pipe: &mut File) -> io::Result<u32> {
    let mut word = [0; 4];
    pipe.read_exact(&mut word)?;
    Ok(u32::from_ne_bytes(word))
}

fn shared_memory(variable: &str) -> io::Result<Option<&'static mut [u8]>> {
    let attach = |id: String| system::attach(id.parse().map_err(io::Error::other)?);
    env::var(variable).ok().map(attach).transpose()
}
