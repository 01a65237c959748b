//! Redirects each site through a stub that marks it in a map.
//!
//! A stub sets its byte with a `mov`, which leaves the flags alone, runs the instructions that the
//! jump displaced, and jumps back. Those keep their offsets, so an address in a stub translates to
//! one in LLVM, which is how stack traces get through.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::{io, ptr, slice};

use iced_x86::{Encoder, Instruction};
use rustix::mm::{Advice, MapFlags, MprotectFlags, ProtFlags, madvise, mmap_anonymous, mprotect};

use super::blocks::{BITNESS, JUMP_SIZE, Site};
use crate::system::symbols::LoadedObject;
use crate::system::{HUGE_PAGE_SIZE, page_start, require_one_thread};

/// The opcode of `jmp rel32`.
const JUMP_OPCODE: u8 = 0xe9;
/// The first bytes of `mov byte ptr [rip + disp32], imm8`, which sets a mark.
const MARK_OPCODE: [u8; 2] = [0xc6, 0x05];
const MARK_SIZE: usize = MARK_OPCODE.len() + size_of::<i32>() + size_of::<u8>();
/// No x86 instruction is longer.
const MAX_INSTRUCTION_SIZE: usize = 15;
/// At worst, the longest instruction starts in the last byte that the jump overwrites.
const MAX_SITE_SIZE: usize = JUMP_SIZE - 1 + MAX_INSTRUCTION_SIZE;
/// A stub holds the mark, the site's instructions and the jump back.
const STUB_SIZE: usize = (MARK_SIZE + MAX_SITE_SIZE + JUMP_SIZE).next_power_of_two();
/// Half of what a displacement spans, which leaves the rest for the data that displaced instructions refer to.
const REACH: usize = 1 << 30;
const EXECUTABLE: MprotectFlags = MprotectFlags::READ.union(MprotectFlags::EXEC);

/// The patches in this process and in those that it forks, which share the map.
pub(crate) struct Patches {
    /// One byte for each site, which its stub sets.
    map: &'static [AtomicU8],
    /// The address of the first stub.
    stubs: usize,
    /// The address of each site.
    sites: Vec<usize>,
}

impl Patches {
    /// Patches each object's sites, which are in ascending order. Fails if the process has another thread, which
    /// could be running them.
    pub(super) fn apply(objects: &[(&LoadedObject, Vec<Site>)]) -> io::Result<Self> {
        require_one_thread("patch its code")?;
        let sites: Vec<_> =
            objects.iter().flat_map(|(object, sites)| sites.iter().map(move |site| (*object, site))).collect();
        // Both must lie where 32-bit displacements reach. If there is no room right below the code, the kernel puts them
        // beside the other shared objects.
        let lowest = objects.iter().map(|(object, _)| object.base()).min().unwrap_or_default();
        let map = map_below(lowest, sites.len(), MapFlags::SHARED)?;
        let room = (sites.len() * STUB_SIZE).next_multiple_of(HUGE_PAGE_SIZE);
        let stubs = map_below(map / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE, room, MapFlags::PRIVATE)?;
        // Each block runs a stub, so small pages would double the misses of the TLB. A refusal only costs speed.
        // SAFETY: the advice changes no byte of the new mapping.
        unsafe { madvise(stubs as *mut _, room, Advice::LinuxHugepage) }.ok();
        let stub_of = |index| stubs + index * STUB_SIZE;
        let is_in_reach = |address: usize| [map, stubs].iter().all(|ours| ours.abs_diff(address) < REACH);
        if !sites.iter().all(|(_, site)| is_in_reach(site[0].ip() as usize)) {
            return Err(io::Error::other("there is no room for stubs near it"));
        }
        for (index, (object, site)) in sites.iter().enumerate() {
            let code = stub(object, site, stub_of(index), map + index)?;
            // SAFETY: the code fits the stub's slot, which is in the new, writable mapping.
            unsafe { write(stub_of(index), &code) };
        }
        // SAFETY: the pages hold only the stubs, which are not written again.
        unsafe { protect(stubs..stubs + room, EXECUTABLE) }?;

        let sites: Vec<usize> = sites.iter().map(|(_, site)| site[0].ip() as usize).collect();
        let mut numbered = sites.iter().copied().enumerate();
        for (_, own_sites) in objects {
            let (Some(first), Some(last)) = (own_sites.first(), own_sites.last()) else { continue };
            let code = first[0].ip() as usize..last[0].ip() as usize + JUMP_SIZE;
            // SAFETY: the pages hold only code, which stays executable throughout. No other thread is running it,
            // nothing jumps into the middle of a site, and a site's stub does what the site did.
            unsafe {
                protect(code.clone(), EXECUTABLE | MprotectFlags::WRITE)?;
                for (index, site) in numbered.by_ref().take(own_sites.len()) {
                    write(site, &jump(site, stub_of(index)));
                }
                protect(code, EXECUTABLE)?;
            }
        }
        // SAFETY: the mapping has a byte for each site and is never removed. A stub's store of one byte is atomic.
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

    /// Runs `work`, and forgets the blocks that it reached.
    pub(crate) fn unrecorded<T>(&self, work: impl FnOnce() -> T) -> T {
        let reached = self.take();
        let result = work();
        self.take();
        reached.into_iter().for_each(|block| self.map[block as usize].store(1, Relaxed));
        result
    }

    /// Where in LLVM an address in a stub belongs. A signal handler may call this.
    pub(crate) fn original(&self, address: usize) -> Option<usize> {
        let offset = address.checked_sub(self.stubs)?;
        let site = self.sites.get(offset / STUB_SIZE)?;
        Some(site + (offset % STUB_SIZE).saturating_sub(MARK_SIZE))
    }
}

/// The code of the stub at the address `at`, which sets the byte at the address `mark`.
fn stub(object: &LoadedObject, site: &[Instruction], at: usize, mark: usize) -> io::Result<Vec<u8>> {
    let mut code = [&MARK_OPCODE[..], &displacement(at + MARK_SIZE, mark), &[1]].concat();
    let mut resume = 0;
    for mut instruction in site.iter().copied() {
        resume = instruction.next_ip() as usize;
        let depends_on_its_address = instruction.is_ip_rel_memory_operand() || instruction.near_branch_target() != 0;
        if depends_on_its_address {
            // A short branch would not reach back from the stub.
            instruction.as_near_branch();
            let mut encoder = Encoder::new(BITNESS);
            let moved = encoder.encode(&instruction, (at + code.len()) as u64);
            moved.map_err(io::Error::other)?;
            code.extend(encoder.take_buffer());
        } else {
            code.extend(&object.bytes_at(instruction.ip() as usize)[..instruction.len()]);
        }
    }
    code.extend(jump(at + code.len(), resume));
    assert!(code.len() <= STUB_SIZE);
    Ok(code)
}

fn jump(from: usize, to: usize) -> [u8; JUMP_SIZE] {
    let [a, b, c, d] = displacement(from + JUMP_SIZE, to);
    [JUMP_OPCODE, a, b, c, d]
}

fn displacement(from: usize, to: usize) -> [u8; 4] {
    let distance = i32::try_from(to as isize - from as isize);
    distance.expect("code is within 2 GB").to_le_bytes()
}

/// # Safety
/// The bytes at `address` must be writable, and not belong to any Rust value.
unsafe fn write(address: usize, bytes: &[u8]) {
    // SAFETY: the caller vouches for the destination, which therefore can't overlap `bytes`.
    unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) }
}

/// Maps writable memory in the last whole pages before `end` if those are free, and gives its address.
fn map_below(end: usize, size: usize, sharing: MapFlags) -> io::Result<usize> {
    let start = page_start(end.saturating_sub(size));
    let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, sharing);
    // SAFETY: the address is only a hint, so no mapping is replaced.
    Ok(unsafe { mmap_anonymous(start as *mut _, size, access, flags) }? as usize)
}

/// # Safety
/// `access` must allow whatever is done with the pages that hold `bytes`.
unsafe fn protect(bytes: Range<usize>, access: MprotectFlags) -> io::Result<()> {
    let start = page_start(bytes.start);
    // SAFETY: the start is that of a page, and the caller vouches for the access.
    Ok(unsafe { mprotect(start as *mut _, bytes.end - start, access) }?)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    #[test]
    fn a_process_with_a_second_thread_is_not_patched() {
        let (_keep_waiting, wait) = mpsc::channel::<()>();
        thread::spawn(move || wait.recv());
        let error = Patches::apply(&[]).err().expect("a refusal");
        assert!(error.to_string().contains("needs one thread to patch"), "{error}");
    }
}
