//! Gives SPIRV-Tools memory of its own to work in.
//!
//! The validator makes several small allocations for each instruction, and frees them all before it returns. `malloc`
//! takes them from all over the heap that LLVM has just used, which costs a quarter of the validator's time. So this
//! replaces `operator new` and `operator delete`, as any C++ program may. Outside [`with_arena`] they are the usual ones.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Mutex;

/// A module of the default size needs about 200 KB. What doesn't fit comes from `malloc`.
const BYTES: usize = 4 << 20;
/// What `operator new` promises on x86-64.
const ALIGNMENT: usize = align_of::<u128>();

static mut MEMORY: [u128; BYTES / ALIGNMENT] = [0; _];
/// The bytes at the start of the memory that hold something which outlived its call, such as a static table.
static KEPT: Mutex<usize> = Mutex::new(0);

thread_local! {
    /// Only the thread that has locked [`KEPT`] has one.
    static ARENA: Cell<Option<Arena>> = const { Cell::new(None) };
}

/// The offsets of the part of the memory that the current call has used.
#[derive(Clone, Copy)]
struct Arena {
    start: usize,
    /// The latest block, which is taken back if it is freed before the next is made.
    latest: usize,
    end: usize,
    live_blocks: usize,
}

unsafe extern "C-unwind" {
    /// It too gives a block for `free`, and does what the standard asks when there is no memory.
    #[link_name = "_ZnwmSt11align_val_t"]
    safe fn aligned_operator_new(size: usize, alignment: usize) -> *mut c_void;
}

/// Serves the C++ allocations of `call` from the arena, unless that is in use.
pub(super) fn with_arena<T>(call: impl FnOnce() -> T) -> T {
    let Ok(mut kept) = KEPT.try_lock() else { return call() };
    ARENA.set(Some(Arena { start: *kept, latest: *kept, end: *kept, live_blocks: 0 }));
    let result = call();
    if let Some(Arena { end, live_blocks: 1.., .. }) = ARENA.take() {
        *kept = end;
    }
    result
}

#[inline(always)]
fn memory() -> *mut c_void {
    (&raw mut MEMORY).cast()
}

#[unsafe(export_name = "_Znwm")]
extern "C-unwind" fn operator_new(size: usize) -> *mut c_void {
    // Even an empty block has an address of its own.
    let size = size.max(1);
    if let Some(arena) = ARENA.get().filter(|arena| size <= BYTES - arena.end) {
        let end = arena.end + size.next_multiple_of(ALIGNMENT);
        ARENA.set(Some(Arena { latest: arena.end, end, live_blocks: arena.live_blocks + 1, ..arena }));
        return memory().wrapping_byte_add(arena.end);
    }
    // SAFETY: `malloc` takes any size.
    let block = unsafe { libc::malloc(size) };
    if block.is_null() { aligned_operator_new(size, ALIGNMENT) } else { block }
}

/// The C++ library's forms for arrays and with a size call this one.
///
/// # Safety
/// `block` must be null, or come from `operator new` and be live.
#[unsafe(export_name = "_ZdlPv")]
unsafe extern "C" fn operator_delete(block: *mut c_void) {
    let offset = block.addr().wrapping_sub(memory().addr());
    if offset >= BYTES {
        // SAFETY: a block that is not in the arena came from `malloc`.
        unsafe { libc::free(block) }
    } else if let Some(arena) = ARENA.get().filter(|arena| offset >= arena.start) {
        let end = if offset == arena.latest { offset } else { arena.end };
        ARENA.set(Some(Arena { end, live_blocks: arena.live_blocks - 1, ..arena }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Other tests validate on other threads, and may have the arena for a moment.
    fn alone<T>(call: impl Fn() -> T) -> T {
        let attempt = |_| {
            std::thread::sleep(std::time::Duration::from_millis(1));
            with_arena(|| ARENA.get().map(|_| call()))
        };
        (0..10_000).find_map(attempt).expect("the arena is free at some time")
    }

    fn is_in_arena(block: *mut c_void) -> bool {
        block.addr().wrapping_sub(memory().addr()) < BYTES
    }

    fn made_and_freed(size: usize) -> *mut c_void {
        let block = operator_new(size);
        // SAFETY: the block is live, and only its address is used again.
        unsafe { operator_delete(block) };
        block
    }

    #[test]
    fn a_block_that_outlives_its_call_is_never_given_out_again() {
        let kept = alone(|| operator_new(ALIGNMENT + 1));
        let [first, second] = alone(|| [made_and_freed(1), made_and_freed(0)]);
        assert!(is_in_arena(kept) && is_in_arena(first));
        assert!(first == second && first.addr() >= kept.addr() + 2 * ALIGNMENT);
    }

    #[test]
    fn other_blocks_come_from_the_heap() {
        assert!(!is_in_arena(made_and_freed(1)) && !is_in_arena(alone(|| made_and_freed(BYTES + 1))));
    }

    #[test]
    fn the_library_allocates_in_the_arena() {
        let used = alone(|| {
            assert!(super::super::assemble(b"OpCapability Kernel", 0).is_ok());
            ARENA.get().map(|arena| arena.latest - arena.start)
        });
        assert!(used > Some(0));
    }
}
