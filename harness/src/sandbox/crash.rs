//! Records the stack of a dying worker.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::Relaxed};
use std::{io, mem, ptr};

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGTRAP};

use super::traces::Progress;
use crate::coverage::Patches;
use crate::system::symbols::{Function, Symbols};
use crate::system::{self, PAGE_SIZE, page_start};

/// This is deep enough that a runaway recursion shows its cycle many times over.
const MAX_FRAMES: usize = 256;
/// The handler needs a stack of its own to survive an overflow, and this leaves the unwinder ample room.
const SIGNAL_STACK_BYTES: usize = 256 << 10;
/// This is more than the innermost [`MAX_FRAMES`] frames take.
const STACK_SCAN_BYTES: usize = 1 << 20;
/// The signals of a crash, and `SIGPROF`, which says that the time is up.
const FATAL_SIGNALS: [c_int; 7] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGPROF];
const SLOT_BYTES: usize = size_of::<usize>();

static RECORDER: OnceLock<Recorder> = OnceLock::new();

/// What the signal handler works with.
struct Recorder {
    record: &'static Record,
    progress: &'static Progress,
    patches: Option<&'static Patches>,
    /// An address on the stack, outside every frame of LLVM's.
    stack_top: usize,
}

/// How the last worker died, in shared memory.
pub(super) struct Record {
    signal: AtomicI32,
    /// Where the signal arrived. The other addresses are those that calls return to.
    interrupted: AtomicUsize,
    /// A zero follows the last frame. The unwinder writes here directly, as it may itself crash.
    frames: [AtomicUsize; MAX_FRAMES],
}

system::only_atomics!(Record { signal, interrupted, frames });

impl Record {
    pub(super) fn new() -> io::Result<&'static Self> {
        let record = system::share(Self {
            signal: AtomicI32::new(0),
            interrupted: AtomicUsize::new(0),
            frames: [const { AtomicUsize::new(0) }; MAX_FRAMES],
        })?;
        // The first trace loads the unwinder, which a signal handler must not do.
        record.trace();
        record.clear();
        Ok(record)
    }

    fn trace(&self) {
        // SAFETY: the buffer holds that many pointer-sized atomics, which may be written through a shared
        // reference. The supervisor touches them only while there is no worker.
        unsafe { libc::backtrace(self.frames.as_ptr() as *mut *mut c_void, MAX_FRAMES as c_int) };
    }

    pub(super) fn clear(&self) {
        self.signal.store(0, Relaxed);
        self.frames.iter().for_each(|frame| frame.store(0, Relaxed));
    }

    pub(super) fn signal(&self) -> Option<i32> {
        Some(self.signal.load(Relaxed)).filter(|&signal| signal != 0)
    }

    pub(super) fn is_full(&self) -> bool {
        self.frames[MAX_FRAMES - 1].load(Relaxed) != 0
    }

    /// The frames that are in our code or in LLVM, innermost first.
    pub(super) fn functions<'a>(&self, symbols: &'a Symbols) -> impl Iterator<Item = &'a Function> {
        let interrupted = self.interrupted.load(Relaxed);
        let frames = self.frames.iter().map(|frame| frame.load(Relaxed));
        let frames = frames.take_while(|&address| address != 0);
        // A return address may lie just past its function, but the byte before it belongs to the call.
        let within_function = move |address| if address == interrupted { address } else { address - 1 };
        frames.filter_map(move |address| symbols.function_at(within_function(address)))
    }

    /// Makes this process, a worker, write here when it dies. LLVM must run below the caller.
    pub(super) fn install(&'static self, progress: &'static Progress, patches: Option<&'static Patches>) {
        let marker = 0usize;
        RECORDER.get_or_init(|| Recorder {
            record: self,
            progress,
            patches,
            stack_top: ptr::from_ref(std::hint::black_box(&marker)) as usize,
        });
        handle_fatal_signals();
    }
}

fn handle_fatal_signals() {
    let room = Box::leak(Box::<[u8]>::new_uninit_slice(SIGNAL_STACK_BYTES));
    let stack = libc::stack_t { ss_sp: room.as_mut_ptr().cast(), ss_flags: 0, ss_size: room.len() };
    // SAFETY: the stack has that size, is never freed and has no other user.
    unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };

    // SAFETY: this C struct holds integers and an optional function, for all of which zero is valid.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    action.sa_sigaction = on_signal as *const () as usize;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
    // SAFETY: the call only writes the mask that it is given.
    unsafe { libc::sigfillset(&mut action.sa_mask) };
    for signal in FATAL_SIGNALS {
        // SAFETY: the handler has the signature for `SA_SIGINFO`, allocates nothing and never returns.
        unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
    }
}

extern "C" fn on_signal(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    if let Some(recorder) = RECORDER.get() {
        // SAFETY: with `SA_SIGINFO` the kernel passes the interrupted context, which only this handler uses.
        let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
        let mut interrupted = registers[libc::REG_RIP as usize] as usize;
        recorder.record.signal.store(signal, Relaxed);
        recorder.progress.book_time();
        if let Some(patches) = recorder.patches {
            interrupted = patches.original(interrupted).unwrap_or(interrupted);
            registers[libc::REG_RIP as usize] = interrupted as _;
            leave_stubs(patches, registers[libc::REG_RSP as usize] as usize, recorder.stack_top);
        }
        recorder.record.interrupted.store(interrupted, Relaxed);
        recorder.record.trace();
    }
    system::exit(1);
}

/// The unwinder knows nothing of stubs, so return addresses in them are put back into LLVM.
fn leave_stubs(patches: &Patches, stack_pointer: usize, stack_top: usize) {
    // After an overflow the pointer is below what is mapped.
    let mut pages = (stack_pointer..stack_top).step_by(PAGE_SIZE).take(STACK_SCAN_BYTES / PAGE_SIZE);
    let Some(mapped) = pages.find(|&address| is_mapped(address)) else {
        return;
    };
    let start = stack_pointer.max(page_start(mapped)) / SLOT_BYTES * SLOT_BYTES;
    for slot in (start..stack_top.min(start + STACK_SCAN_BYTES)).step_by(SLOT_BYTES) {
        let slot = slot as *mut usize;
        // SAFETY: the slot is aligned and in the mapped part of the stack, and none of those frames will run again.
        unsafe {
            if let Some(original) = patches.original(slot.read_volatile()) {
                slot.write_volatile(original);
            }
        }
    }
}

fn is_mapped(address: usize) -> bool {
    let mut is_resident = 0;
    // SAFETY: the call doesn't touch the page, and writes one byte for it. It fails if the page isn't mapped.
    unsafe { libc::mincore(page_start(address) as *mut c_void, 1, &mut is_resident) == 0 }
}
