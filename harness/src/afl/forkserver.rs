//! The wire between afl-fuzz and its target: a deferred fork server with inputs in shared memory.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::{env, hint};

use crate::system;

/// afl-fuzz looks for these in the executable to learn what it can do.
static MARKERS: [&str; 3] = ["__AFL_SHM_ID\0", "##SIG_AFL_PERSISTENT##\0", "##SIG_AFL_DEFER_FORKSRV##\0"];

// These make up the handshake of AFL++ 4.04, which later versions still take.
const CONTROL_FD: RawFd = 198;
const STATUS_FD: RawFd = 199;
const OPTIONS_ENABLED: u32 = 0x8000_0001;
const OPTION_MAP_SIZE: u32 = 0x4000_0000;
const OPTION_SHARED_INPUT: u32 = 0x0100_0000;
/// AFL++ works on its map in pieces of this many bytes.
const MAP_ALIGNMENT: usize = 64;

/// The wait status of a persistent child that has stopped itself after an input.
pub(super) const PASSED: i32 = libc::W_STOPCODE(libc::SIGSTOP);

/// AFL++ touches this memory only while we wait for it on a pipe, so relaxed loads and stores are enough.
type SharedBytes = &'static [AtomicU8];

pub(super) struct ForkServer {
    control: File,
    status: File,
    /// The input's length as a `u32`, and then its bytes.
    shared_input: Option<SharedBytes>,
}

impl ForkServer {
    /// Shakes hands, if AFL++ started this process as a fork server.
    pub(super) fn connect(map_size: usize) -> io::Result<Option<Self>> {
        hint::black_box(&MARKERS);
        let (Some(control), Some(status)) = (system::inherited(CONTROL_FD), system::inherited(STATUS_FD)) else {
            return Ok(None);
        };
        let mut server = Self { control, status, shared_input: shared_memory("__AFL_SHM_FUZZ_ID")? };
        // The options carry the map's last index, from their second bit on.
        let last_slot = map_size.next_multiple_of(MAP_ALIGNMENT) as u32 - 1;
        let options = OPTIONS_ENABLED | OPTION_MAP_SIZE | last_slot << 1;
        if server.shared_input.is_some() {
            server.say((options | OPTION_SHARED_INPUT) as i32)?;
            // AFL++ acknowledges this option, and no other of ours.
            server.hear()?;
        } else {
            server.say(options as i32)?;
        }
        Ok(Some(server))
    }

    /// Before each input, AFL++ says whether it killed the child of the last. Fails when AFL++ is done.
    pub(super) fn hear(&mut self) -> io::Result<bool> {
        let mut word = [0; 4];
        self.control.read_exact(&mut word)?;
        Ok(word != [0; 4])
    }

    /// For each input, AFL++ wants a process id, at which its timeout starts, and then a wait status.
    pub(super) fn say(&mut self, word: i32) -> io::Result<()> {
        self.status.write_all(&word.to_ne_bytes())
    }

    /// The current input, if AFL++ hands those over in shared memory.
    pub(super) fn shared_input(&self) -> Option<Vec<u8>> {
        let load = |byte: &AtomicU8| byte.load(Relaxed);
        let (length, bytes) = self.shared_input?.split_first_chunk()?;
        let length = u32::from_ne_bytes(length.each_ref().map(load));
        Some(bytes[..length as usize].iter().map(load).collect())
    }

    /// A descriptor that is closed at the other end when AFL++ is gone.
    pub(super) fn lifeline(&self) -> BorrowedFd<'_> {
        self.control.as_fd()
    }
}

/// The map from which AFL++ reads an input's coverage.
pub(super) struct Map(Option<SharedBytes>);

impl Map {
    pub(super) fn attach() -> io::Result<Self> {
        shared_memory("__AFL_SHM_ID").map(Self)
    }

    /// Sets these slots, which wrap around in a map that is too small. Without AFL++ there is no map to set.
    pub(super) fn mark(&self, slots: impl Iterator<Item = usize>) {
        let Some(map) = self.0 else { return };
        slots.for_each(|slot| map[slot % map.len()].store(1, Relaxed));
    }
}

/// The memory whose id AFL++ has put in an environment variable, if it has.
fn shared_memory(variable: &str) -> io::Result<Option<SharedBytes>> {
    let attach = |id: String| system::attach(id.parse().map_err(io::Error::other)?);
    env::var(variable).ok().map(attach).transpose()
}
