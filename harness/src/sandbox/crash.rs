//! Records the stack of a dying worker.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::Relaxed};
use std::{io, mem, ptr};

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGTRAP};

use super::Progress;
use super::system::{self, PAGE_SIZE};
use crate::coverage::Patches;
use crate::symbols::{Function, Symbols};

const MAX_FRAMES: usize = 256;
const SIGNAL_STACK_BYTES: usize = 256 << 10;
/// More than the innermost [`MAX_FRAMES`] frames take.
const STACK_SCAN_BYTES: usize = 1 << 20;

static RECORDER: OnceLock<Recorder> = OnceLock::new();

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
    /// Zero after the last. The unwinder writes here directly, as it may itself crash.
    frames: [AtomicUsize; MAX_FRAMES],
}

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
        // SAFETY: the buffer holds that many pointer-sized atomics.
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

    /// The frames that are in the executable, innermost first.
    pub(super) fn functions<'a>(&self, symbols: &'a Symbols) -> impl Iterator<Item = &'a Function> {
        let interrupted = self.interrupted.load(Relaxed);
        let frames = self.frames.iter().map(|frame| frame.load(Relaxed));
        let frames = frames.take_while(|&address| address != 0);
        frames.filter_map(move |at| symbols.function_at(at - usize::from(at != interrupted)))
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
        // SAFETY: the signal stack is never freed, and the handler has the SA_SIGINFO signature.
        unsafe {
            let stack =
                libc::stack_t { ss_sp: libc::malloc(SIGNAL_STACK_BYTES), ss_flags: 0, ss_size: SIGNAL_STACK_BYTES };
            libc::sigaltstack(&stack, ptr::null_mut());
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigfillset(&mut action.sa_mask);
            for signal in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGPROF] {
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    }
}

/// Ends a worker whose reason is in the log.
pub(crate) fn die() -> ! {
    // Through the signal handler, which has a stack of its own to work from.
    std::process::abort()
}

extern "C" fn on_signal(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    if let Some(recorder) = RECORDER.get() {
        // SAFETY: the kernel passes the interrupted context.
        let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
        let mut at = registers[libc::REG_RIP as usize] as usize;
        recorder.record.signal.store(signal, Relaxed);
        recorder.progress.book_time();
        if let Some(patches) = recorder.patches {
            at = patches.original(at).unwrap_or(at);
            registers[libc::REG_RIP as usize] = at as _;
            leave_stubs(patches, registers[libc::REG_RSP as usize] as usize, recorder.stack_top);
        }
        recorder.record.interrupted.store(at, Relaxed);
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
    let start = stack_pointer.max(mapped / PAGE_SIZE * PAGE_SIZE) / 8 * 8;
    for slot in (start..stack_top.min(start + STACK_SCAN_BYTES)).step_by(8) {
        let slot = slot as *mut usize;
        // SAFETY: the slot is on the stack, and none of those frames will run again.
        unsafe {
            if let Some(original) = patches.original(slot.read_volatile()) {
                slot.write_volatile(original);
            }
        }
    }
}

fn is_mapped(address: usize) -> bool {
    let page = address / PAGE_SIZE * PAGE_SIZE;
    // SAFETY: the call only writes one byte for the one page.
    unsafe { libc::mincore(page as *mut c_void, 1, &mut 0) == 0 }
}
