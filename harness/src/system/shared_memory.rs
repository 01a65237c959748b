//! Memory that other processes write too, and that is therefore only ever seen as atomics.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU64, AtomicUsize};
use std::{io, ptr, slice};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};

use super::{PAGE_SIZE, checked};

/// A type that can be shared between processes. A struct becomes one through [`only_atomics`].
///
/// # Safety
/// The type must hold nothing but atomic integers. A pointer would mean nothing in another process.
pub(crate) unsafe trait OnlyAtomics: Sync {}

// SAFETY: this is an atomic integer.
unsafe impl OnlyAtomics for AtomicI32 {}
// SAFETY: this is an atomic integer.
unsafe impl OnlyAtomics for AtomicU64 {}
// SAFETY: this is an atomic integer.
unsafe impl OnlyAtomics for AtomicUsize {}
// SAFETY: an array holds nothing but its elements.
unsafe impl<T: OnlyAtomics, const N: usize> OnlyAtomics for [T; N] {}

/// Implements [`OnlyAtomics`] for a struct. It compiles only if every field is listed and is `OnlyAtomics` itself.
macro_rules! only_atomics {
    ($name:ident { $($field:ident),+ }) => {
        const _: fn(&$name) = |$name { $($field),+ }| {
            fn check(_: &impl $crate::system::OnlyAtomics) {}
            $(check($field);)+
        };
        #[allow(unsafe_code)]
        // SAFETY: the pattern above has to name every field, and each is checked.
        unsafe impl $crate::system::OnlyAtomics for $name {}
    };
}
pub(crate) use only_atomics;

/// Moves a value to memory that forked processes share.
pub(crate) fn share<T: OnlyAtomics>(value: T) -> io::Result<&'static T> {
    const { assert!(align_of::<T>() <= PAGE_SIZE) };
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the kernel chooses the address, so no other mapping is replaced.
    let place = unsafe { mmap_anonymous(ptr::null_mut(), size_of::<T>(), access, MapFlags::SHARED) }?.cast::<T>();
    // SAFETY: the mapping is large enough, aligned to a page and never removed. Other processes change only atomics.
    unsafe {
        place.write(value);
        Ok(&*place)
    }
}

/// Attaches another process's System V shared memory.
pub(crate) fn attach(id: i32) -> io::Result<&'static [AtomicU8]> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: the call gets room for a `shmid_ds`, and has filled it if it succeeds.
    let size = unsafe {
        checked(libc::shmctl(id, libc::IPC_STAT, status.as_mut_ptr()))?;
        status.assume_init().shm_segsz
    };
    // SAFETY: the kernel chooses the address, so no other mapping is replaced.
    match unsafe { libc::shmat(id, ptr::null(), 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        // SAFETY: the segment has that size and is never detached, and atomics may change under a reference.
        start => Ok(unsafe { slice::from_raw_parts(start.cast(), size) }),
    }
}
