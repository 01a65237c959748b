//! Mends the index that the unwinder finds a function's frame description with.
//!
//! LLVM has functions of no bytes, which share their address with the next one. The linker keeps
//! one description for each address, and where that is the empty one, stack traces stop short.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::symbols::Symbols;

/// Version 1, with a table of 32-bit offsets from the start of the index.
const FORMAT: [u8; 4] = [0x01, 0x1b, 0x03, 0x3b];
const HEADER_BYTES: usize = 12;

/// Points each entry for an empty function at the description of the function that follows it.
pub(super) fn mend(symbols: &Symbols) -> io::Result<()> {
    let Some((index, size)) = symbols.section(".eh_frame_hdr") else {
        return Ok(());
    };
    let word = |address| symbols.bytes_at(address).first_chunk().map_or(0, |it| i32::from_le_bytes(*it) as isize);
    if !symbols.bytes_at(index).starts_with(&FORMAT) {
        return Ok(());
    }
    // A description holds its length, its parent, and the start and the size of its function.
    let next = |description: usize| description.wrapping_add_signed(4 + word(description));
    let start = |description: usize| (description + 8).wrapping_add_signed(word(description + 8));
    let is_empty = |description: usize| word(description + 12) == 0;

    let memory = File::options().write(true).open("/proc/self/mem")?;
    for entry in (index + HEADER_BYTES..index + size).step_by(8) {
        let [function, listed] = [entry, entry + 4].map(|at| index.wrapping_add_signed(word(at)));
        let same_start = std::iter::successors(Some(listed), |&it| Some(next(it)));
        let real = same_start.take_while(|&it| start(it) == function).find(|&it| !is_empty(it));
        if let Some(real) = real.filter(|&real| real != listed) {
            memory.write_all_at(&(real.wrapping_sub(index) as u32).to_le_bytes(), entry as u64 + 4)?;
        }
    }
    Ok(())
}
