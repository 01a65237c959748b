//! Redirects each site through a stub that marks it in a map.
//!
//! A stub sets its byte with a `mov`, which leaves the flags alone, runs the instructions that the
//! jump displaced, and jumps back. Those keep their offsets, so an address in a stub translates to
//! one in LLVM, which is how stack traces get through.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::{io, ptr, slice};

use iced_x86::{Encoder, Instruction};
use libc::{MAP_ANONYMOUS, MAP_FIXED_NOREPLACE, PROT_EXEC, PROT_READ, PROT_WRITE};

use super::blocks::Site;
use crate::sandbox::system::PAGE_SIZE;
use crate::symbols::Symbols;

pub(super) const JUMP_SIZE: usize = 5;
const MARK_SIZE: usize = 7;
/// The mark, four displaced bytes and one longest instruction, and the jump back.
const STUB_SIZE: usize = (MARK_SIZE + 4 + 15 + JUMP_SIZE).next_power_of_two();

/// The patches in this process and in those that it forks, which share the map.
pub(crate) struct Patches {
    map: &'static [AtomicU8],
    stubs: usize,
    sites: Vec<usize>,
}

impl Patches {
    /// `sites` are in ascending order, and no other thread may be running.
    pub(super) fn apply(symbols: &Symbols, sites: &[Site]) -> io::Result<Self> {
        // Right below the executable, where 32-bit displacements reach.
        let map = map_below(symbols.base(), sites.len(), libc::MAP_SHARED)?;
        let stubs = map_below(map, sites.len() * STUB_SIZE, libc::MAP_PRIVATE)?;
        let stub_of = |index| stubs + index * STUB_SIZE;
        for (index, site) in sites.iter().enumerate() {
            let code = stub(symbols, site, stub_of(index), map + index)?;
            // SAFETY: the stub's slot is in the new mapping.
            unsafe { write(stub_of(index), &code) };
        }
        protect(stubs, stub_of(sites.len()), PROT_READ | PROT_EXEC)?;

        let sites: Vec<usize> = sites.iter().map(|site| site[0].ip() as usize).collect();
        if let (Some(&first), Some(&last)) = (sites.first(), sites.last()) {
            protect(first, last + JUMP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC)?;
            for (index, &site) in sites.iter().enumerate() {
                // SAFETY: nothing jumps into a site, and its stub does what it did.
                unsafe { write(site, &jump(site, stub_of(index))) };
            }
            protect(first, last + JUMP_SIZE, PROT_READ | PROT_EXEC)?;
        }
        // SAFETY: the mapping has a byte for each site, and is never removed.
        let map = unsafe { slice::from_raw_parts(map as *const AtomicU8, sites.len()) };
        Ok(Self { map, stubs, sites })
    }

    /// The blocks that were reached since the last call.
    pub(crate) fn take(&self) -> Vec<u32> {
        let mut reached = Vec::new();
        for (block, mark) in (0..).zip(self.map) {
            if mark.load(Relaxed) != 0 {
                mark.store(0, Relaxed);
                reached.push(block);
            }
        }
        reached
    }

    /// Where in LLVM an address in a stub belongs. Safe to call from a signal handler.
    pub(crate) fn original(&self, address: usize) -> Option<usize> {
        let offset = address.checked_sub(self.stubs)?;
        let site = self.sites.get(offset / STUB_SIZE)?;
        Some(site + (offset % STUB_SIZE).saturating_sub(MARK_SIZE))
    }
}

fn stub(symbols: &Symbols, site: &[Instruction], at: usize, mark: usize) -> io::Result<Vec<u8>> {
    // mov byte ptr [rip + mark], 1
    let mut code = [&[0xc6, 0x05][..], &displacement(at + MARK_SIZE, mark), &[1]].concat();
    let mut resume = 0;
    for mut instruction in site.iter().copied() {
        resume = instruction.next_ip() as usize;
        if instruction.is_ip_rel_memory_operand() || instruction.near_branch_target() != 0 {
            instruction.as_near_branch();
            let mut encoder = Encoder::new(64);
            let moved = encoder.encode(&instruction, (at + code.len()) as u64);
            moved.map_err(io::Error::other)?;
            code.extend(encoder.take_buffer());
        } else {
            code.extend(&symbols.bytes_at(instruction.ip() as usize)[..instruction.len()]);
        }
    }
    code.extend(jump(at + code.len(), resume));
    assert!(code.len() <= STUB_SIZE);
    Ok(code)
}

fn jump(from: usize, to: usize) -> [u8; JUMP_SIZE] {
    let [a, b, c, d] = displacement(from + JUMP_SIZE, to);
    [0xe9, a, b, c, d]
}

fn displacement(from: usize, to: usize) -> [u8; 4] {
    let distance = i32::try_from(to as isize - from as isize);
    distance.expect("code is within 2 GB").to_le_bytes()
}

/// # Safety
/// The bytes at `address` must be writable, and not belong to any Rust value.
unsafe fn write(address: usize, bytes: &[u8]) {
    // SAFETY: by the caller.
    unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) }
}

fn map_below(end: usize, size: usize, sharing: i32) -> io::Result<usize> {
    let start = end.saturating_sub(size) / PAGE_SIZE * PAGE_SIZE;
    let flags = sharing | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    // SAFETY: the flags forbid replacing a mapping.
    match unsafe { libc::mmap(start as _, size, PROT_READ | PROT_WRITE, flags, -1, 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        mapped => Ok(mapped as usize),
    }
}

fn protect(start: usize, end: usize, protection: i32) -> io::Result<()> {
    let start = start / PAGE_SIZE * PAGE_SIZE;
    // SAFETY: the pages hold only code, which stays readable and executable.
    match unsafe { libc::mprotect(start as _, end - start, protection) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
