//! Mends the index that the unwinder finds a function's frame description with.
//!
//! LLVM has functions of no bytes, which share their address with the next one. The linker keeps
//! one description for each address, and where that is the empty one, stack traces stop short.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::system;
use crate::system::symbols::LoadedObject;

/// Version 1, with a table of 32-bit offsets from the start of the index.
const FORMAT: [u8; 4] = [0x01, 0x1b, 0x03, 0x3b];
/// The format, the address of the descriptions and the number of entries.
const HEADER_BYTES: usize = 3 * FIELD_BYTES;
/// An entry has the offsets of a function and of its description.
const ENTRY_BYTES: usize = 2 * FIELD_BYTES;
const FIELD_BYTES: usize = 4;

/// Points each entry for an empty function at the description of the function that follows it.
pub(super) fn mend(object: &LoadedObject) -> io::Result<()> {
    let Some((index, size)) = object.section(".eh_frame_hdr") else {
        return Ok(());
    };
    if !object.bytes_at(index).starts_with(&FORMAT) {
        return Ok(());
    }
    // Another thread could be unwinding, and read an entry that is half written.
    system::require_one_thread("mend its unwind table")?;
    let memory = File::options().write(true).open("/proc/self/mem")?;
    for entry in (index + HEADER_BYTES..index + size).step_by(ENTRY_BYTES) {
        let description_field = entry + FIELD_BYTES;
        let function = index.wrapping_add_signed(field_at(object, entry));
        let listed = Description { object, address: index.wrapping_add_signed(field_at(object, description_field)) };
        if let Some(real) = listed.first_with_code(function).filter(|real| real.address != listed.address) {
            let offset = real.address.wrapping_sub(index) as u32;
            memory.write_all_at(&offset.to_le_bytes(), description_field as u64)?;
        }
    }
    Ok(())
}

/// The signed field at an address of the executable, or zero outside it.
fn field_at(object: &LoadedObject, address: usize) -> isize {
    object.bytes_at(address).first_chunk().map_or(0, |&bytes| i32::from_le_bytes(bytes) as isize)
}

/// A frame description in `.eh_frame`. Its fields are its length, its parent, and its function's start and size.
#[derive(Clone, Copy)]
struct Description<'a> {
    object: &'a LoadedObject,
    address: usize,
}

impl Description<'_> {
    const START_OFFSET: usize = 2 * FIELD_BYTES;
    const SIZE_OFFSET: usize = 3 * FIELD_BYTES;

    /// The first description from this one on that isn't empty, as long as they are all for `function`.
    fn first_with_code(mut self, function: usize) -> Option<Self> {
        while self.function_start() == function {
            if field_at(self.object, self.address + Self::SIZE_OFFSET) != 0 {
                return Some(self);
            }
            // The length doesn't count its own field.
            self.address = (self.address + FIELD_BYTES).wrapping_add_signed(field_at(self.object, self.address));
        }
        None
    }

    fn function_start(self) -> usize {
        let field = self.address + Self::START_OFFSET;
        field.wrapping_add_signed(field_at(self.object, field))
    }
}
