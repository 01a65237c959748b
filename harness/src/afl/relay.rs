//! afl-fuzz as a scheduler only: it keeps the queue and chooses parents, and its owner mutates and runs them.
//!
//! Both afl-fuzz's custom mutator, `mutator.cpp`, and its target, [`relay`], ask over one inherited socket. A question
//! is a byte that says which it is, and then frames. An answer is one frame. A frame is a length and so many bytes.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;
use std::process::{self, Command};

use super::forkserver::{ForkServer, Map, PASSED};
use crate::sandbox::HelperRole;
use crate::system;

/// The shared library for `AFL_CUSTOM_MUTATOR_LIBRARY`.
pub static MUTATOR_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/mutator.so"));

// These two are also in `mutator.cpp`.
const SOCKET_FD: RawFd = 197;
const MUTATE: u8 = b'm';
const RUN: u8 = b'r';

/// A slot of the map, as it is sent. There are more than twice as many as an optimized backend has blocks, and the
/// blocks of a larger one share slots.
type Slot = u16;
const MAP_SIZE: usize = 1 << Slot::BITS;
/// This slot is set for every input, since AFL++ takes an empty map for a target that is broken.
const ALWAYS_SET: usize = MAP_SIZE - 1;

/// The owner's end of one afl-fuzz.
pub struct Relay(BufReader<UnixStream>);

/// What afl-fuzz waits for.
pub enum Question {
    /// A mutant of `parent`, which may take from `other`. `number` is random.
    Mutate { parent: Vec<u8>, other: Vec<u8>, number: u64 },
    /// The blocks that this input reaches.
    Run(Vec<u8>),
}

impl Relay {
    /// Ends an afl-fuzz command with its target: `executable`, whose `main` calls
    /// [`serve_if_worker`](crate::serve_if_worker). The command holds the other end until it is dropped.
    pub fn attach(afl_fuzz: &mut Command, executable: impl AsRef<OsStr>) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        afl_fuzz.arg("--").arg(executable).arg(HelperRole::Relay.argument());
        system::bequeath(afl_fuzz, theirs.into(), SOCKET_FD);
        Ok(Self(BufReader::new(ours)))
    }

    /// Fails once afl-fuzz is gone.
    pub fn question(&mut self) -> io::Result<Question> {
        let socket = &mut self.0;
        Ok(match read_array(socket)? {
            [MUTATE] => Question::Mutate {
                number: u64::from_ne_bytes(read_array(socket)?),
                parent: read_frame(socket)?,
                other: read_frame(socket)?,
            },
            _ => Question::Run(read_frame(socket)?),
        })
    }

    /// Answers [`Question::Mutate`].
    pub fn give_mutant(&self, mutant: &[u8]) -> io::Result<()> {
        self.0.get_ref().write_all(&frame(mutant))
    }

    /// Answers [`Question::Run`].
    pub fn give_blocks(&self, blocks: &[u32]) -> io::Result<()> {
        let slots: Vec<u8> = blocks.iter().flat_map(|&block| (block as Slot).to_ne_bytes()).collect();
        self.0.get_ref().write_all(&frame(&slots))
    }
}

/// Serves as the target. Every input passes, since failures are the owner's business. It ends with an error when either
/// side is gone.
pub(crate) fn relay() -> io::Result<std::convert::Infallible> {
    let no_afl = || io::Error::other("this is only for the afl-fuzz that a campaign starts");
    let mut socket = system::inherited(SOCKET_FD).ok_or_else(no_afl)?;
    let mut server = ForkServer::connect(MAP_SIZE)?.ok_or_else(no_afl)?;
    let map = Map::attach()?;
    let (mut last_input, mut slots) = (None, Vec::new());
    loop {
        server.hear()?;
        let input = server.shared_input().ok_or_else(no_afl)?;
        // AFL++ runs each new entry several times over to calibrate it, and a compile is too dear for that.
        if last_input.as_ref() != Some(&input) {
            slots = ask_for_slots(&mut socket, &input)?;
            last_input = Some(input);
        }
        map.mark(slots.iter().copied().chain([ALWAYS_SET]));
        // The id is sent only now, so that AFL++'s timeout doesn't run while the owner is busy with a finding.
        server.say(process::id() as i32)?;
        server.say(PASSED)?;
    }
}

/// Asks [`Question::Run`], and gives the slots of the blocks that the input reached.
fn ask_for_slots(socket: &mut File, input: &[u8]) -> io::Result<Vec<usize>> {
    socket.write_all(&[&[RUN][..], &frame(input)].concat())?;
    let answer = read_frame(socket)?;
    let (slots, _) = answer.as_chunks();
    Ok(slots.iter().map(|&bytes| Slot::from_ne_bytes(bytes).into()).collect())
}

fn frame(bytes: &[u8]) -> Vec<u8> {
    [&bytes.len().to_ne_bytes()[..], bytes].concat()
}

fn read_frame(socket: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; usize::from_ne_bytes(read_array(socket)?)];
    socket.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn read_array<const N: usize>(socket: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    socket.read_exact(&mut bytes)?;
    Ok(bytes)
}
