//! Moves the executable's code and constants to huge pages.
//!
//! A worker is forked after each failure, and most of that cost is copying and freeing page tables, of which this
//! leaves few. LLVM's code, tens of megabytes with no hot spot, also misses the TLB less often.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, MREMAP_FIXED, MREMAP_MAYMOVE, PROT_EXEC, PROT_READ, PROT_WRITE};

use crate::symbols::Symbols;

const HUGE_PAGE_SIZE: usize = 2 << 20;

/// Only for speed, so whatever the system refuses stays as it is. Changing the code afterwards would split the pages.
pub(super) fn adopt(symbols: &Symbols) {
    for (segment, is_code) in symbols.read_only_segments() {
        let whole_pages = segment.start.next_multiple_of(HUGE_PAGE_SIZE)..segment.end / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
        if !whole_pages.is_empty() {
            replace_with_copy(whole_pages, if is_code { PROT_READ | PROT_EXEC } else { PROT_READ });
        }
    }
}

fn replace_with_copy(pages: Range<usize>, access: i32) {
    let (size, room) = (pages.len(), pages.len() + HUGE_PAGE_SIZE);
    // SAFETY: the pages never change, and one system call puts an equal copy in their place, so even the code that
    // makes the call may be among them.
    unsafe {
        let scratch = libc::mmap(ptr::null_mut(), room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if scratch == MAP_FAILED {
            return;
        }
        let copy = scratch.map_addr(|address| address.next_multiple_of(HUGE_PAGE_SIZE));
        if libc::madvise(copy, size, libc::MADV_HUGEPAGE) == 0 {
            ptr::copy_nonoverlapping(pages.start as *const u8, copy.cast(), size);
            if libc::mprotect(copy, size, access) == 0 {
                libc::mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages.start);
            }
        }
        libc::munmap(scratch, room);
    }
}
