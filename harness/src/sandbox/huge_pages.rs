//! Moves an object's code and constants to huge pages.
//!
//! A worker is forked after each failure, and most of that cost is copying and freeing page tables, of which this
//! leaves few. LLVM's code, tens of megabytes with no hot spot, also misses the TLB less often.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};

use crate::system::symbols::LoadedObject;
use crate::system::{self, HUGE_PAGE_SIZE};

/// This is only for speed, so whatever the system refuses stays as it is. Call it after the code is patched, since
/// a later change would split the pages.
pub(super) fn adopt(object: &LoadedObject) {
    if system::require_one_thread("move its code").is_err() {
        return;
    }
    for (segment, is_code) in object.read_only_segments() {
        let whole_pages = segment.start.next_multiple_of(HUGE_PAGE_SIZE)..segment.end / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
        let access = if is_code { MprotectFlags::READ | MprotectFlags::EXEC } else { MprotectFlags::READ };
        if !whole_pages.is_empty() {
            // SAFETY: these are pages of a read-only segment, `access` is what it has, and there is one thread.
            unsafe { replace_with_copy(whole_pages, access) }.ok();
        }
    }
}

/// # Safety
/// The pages must be readable and must not change, `access` must allow whatever is done with them, and the process
/// must have one thread.
unsafe fn replace_with_copy(pages: Range<usize>, access: MprotectFlags) -> rustix::io::Result<()> {
    // One huge page more than the copy needs leaves room to align it.
    let (size, room) = (pages.len(), pages.len() + HUGE_PAGE_SIZE);
    let writable = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the kernel chooses the address, so no other mapping is replaced.
    let scratch = unsafe { mm::mmap_anonymous(ptr::null_mut(), room, writable, MapFlags::PRIVATE) }?;
    let copy = scratch.map_addr(|address| address.next_multiple_of(HUGE_PAGE_SIZE));
    // SAFETY: the copy lies within the new mapping. One system call puts it in the place of the equal pages, so even
    // the code that makes the call may be among them.
    let replaced = unsafe {
        mm::madvise(copy, size, Advice::LinuxHugepage).and_then(|()| {
            ptr::copy_nonoverlapping(pages.start as *const u8, copy.cast(), size);
            mm::mprotect(copy, size, access)?;
            mm::mremap_fixed(copy, size, size, MremapFlags::MAYMOVE, pages.start as *mut _)
        })
    };
    // SAFETY: nothing refers to what is left of the new mapping, and no other thread can have filled the gap in it.
    unsafe { mm::munmap(scratch, room) }?;
    replaced.map(drop)
}
