//! The wire between afl-fuzz and its target: a deferred fork server with inputs in shared memory.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::{env, hint};

use crate::sandbox::system;

/// afl-fuzz looks for these in the executable to learn what it can do.
static MARKERS: [&str; 3] = ["__AFL_SHM_ID\0", "##SIG_AFL_PERSISTENT##\0", "##SIG_AFL_DEFER_FORKSRV##\0"];

// The handshake of AFL++ 4.04, which later versions still take.
const CONTROL_FD: i32 = 198;
const STATUS_FD: i32 = 199;
const OPTIONS_ENABLED: u32 = 0x8000_0001;
const OPTION_MAP_SIZE: u32 = 0x4000_0000;
const OPTION_SHARED_INPUT: u32 = 0x0100_0000;

/// The wait status of a persistent child that has stopped itself after an input.
pub(super) const PASSED: i32 = libc::SIGSTOP << 8 | 0x7f;

pub(super) struct ForkServer {
    control: File,
    status: File,
    shared_input: Option<&'static mut [u8]>,
}

impl ForkServer {
    /// Shakes hands, if AFL++ started this process as a fork server.
    pub(super) fn connect(map_size: usize) -> io::Result<Option<Self>> {
        hint::black_box(&MARKERS);
        let (Some(control), Some(status)) = (system::inherited(CONTROL_FD), system::inherited(STATUS_FD)) else {
            return Ok(None);
        };
        let mut server = Self { control, status, shared_input: shared_memory("__AFL_SHM_FUZZ_ID")? };
        let mut options = OPTIONS_ENABLED | OPTION_MAP_SIZE | (map_size.next_multiple_of(64) as u32 - 1) << 1;
        options |= server.shared_input.as_ref().map_or(0, |_| OPTION_SHARED_INPUT);
        server.say(options as i32)?;
        if server.shared_input.is_some() {
            server.hear()?;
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
        let (length, bytes) = self.shared_input.as_deref()?.split_first_chunk()?;
        Some(bytes[..u32::from_ne_bytes(*length) as usize].to_vec())
    }

    /// Closed at the other end when AFL++ is gone.
    pub(super) fn lifeline(&self) -> BorrowedFd<'_> {
        self.control.as_fd()
    }
}

/// The map from which AFL++ reads an input's coverage.
pub(super) struct Map(Option<&'static mut [u8]>);

impl Map {
    pub(super) fn attach() -> io::Result<Self> {
        shared_memory("__AFL_SHM_ID").map(Self)
    }

    pub(super) fn mark(&mut self, slots: impl Iterator<Item = usize>) {
        let Some(map) = &mut self.0 else { return };
        slots.for_each(|slot| map[slot % map.len()] = 1);
    }
}

fn shared_memory(variable: &str) -> io::Result<Option<&'static mut [u8]>> {
    let attach = |id: String| system::attach(id.parse().map_err(io::Error::other)?);
    env::var(variable).ok().map(attach).transpose()
}
