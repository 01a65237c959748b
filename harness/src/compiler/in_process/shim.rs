//! The functions of `shim.cpp`, in the linked LLVM or in another build's libraries.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, slice};

use inkwell::context::Context;
use inkwell::llvm_sys::core::LLVMGetDataLayoutStr;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use inkwell::llvm_sys::target_machine::LLVMTargetMachineRef;
use inkwell::module::Module;
use inkwell::targets::TargetTriple;
use kernelsmith_model::{Level, Target};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

/// The table at the end of `shim.cpp`, in its order.
#[repr(C)]
pub(crate) struct Shim {
    initialize: extern "C" fn(),
    die_on_fatal_errors: extern "C" fn(),
    set_option: unsafe extern "C" fn(*const c_char, Sink) -> bool,
    prepare_context: unsafe extern "C" fn(LLVMContextRef),
    parse: unsafe extern "C" fn(*const u8, usize, Sink) -> LLVMModuleRef,
    dispose_with_context: unsafe extern "C" fn(LLVMModuleRef),
    verify: unsafe extern "C" fn(LLVMModuleRef, Sink) -> bool,
    knows_intrinsics: unsafe extern "C" fn(LLVMModuleRef, Sink) -> bool,
    create_machine: unsafe extern "C" fn(LLVMModuleRef, bool, Sink) -> LLVMTargetMachineRef,
    dispose_machine: unsafe extern "C" fn(LLVMTargetMachineRef),
    run_passes: unsafe extern "C" fn(LLVMModuleRef, LLVMTargetMachineRef, *const c_char),
    print: unsafe extern "C" fn(LLVMModuleRef, Sink),
    emit: unsafe extern "C" fn(LLVMModuleRef, LLVMTargetMachineRef, bool, Sink),
}

unsafe extern "C" {
    safe static kernelsmith_shim: Shim;
}

#[repr(C)]
struct Sink {
    bytes: *mut Vec<u8>,
    append: unsafe extern "C" fn(*mut Vec<u8>, *const u8, usize),
}

/// A module of the shim's own LLVM. Every `unsafe` block below relies on that, and on its being live.
pub(super) struct ShimModule<'a> {
    shim: &'static Shim,
    raw: LLVMModuleRef,
    is_owned: bool,
    borrowed: PhantomData<&'a ()>,
}

/// A target machine with the one module that it is good for.
pub(super) struct TargetMachine<'a> {
    pub module: ShimModule<'a>,
    raw: LLVMTargetMachineRef,
    level: Level,
}

impl Shim {
    pub(crate) const SOURCE: &str = include_str!("shim.cpp");
    /// The one symbol that a shared object needs to export.
    pub(crate) const SYMBOL: &str = "kernelsmith_shim";

    pub(crate) fn linked() -> &'static Self {
        &kernelsmith_shim
    }

    /// Loads a shared object that was made from [`Shim::SOURCE`]. Its LLVM stays apart from the linked one.
    pub(crate) fn load(path: &Path) -> io::Result<&'static Self> {
        let unloadable = |error: libloading::Error| {
            let reason = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            io::Error::other(format!("can't load LLVM's libraries: {reason}"))
        };
        // SAFETY: LLVM's initializers touch only its own statics. The symbol is the table, and is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(Library::open(Some(path), RTLD_NOW | RTLD_LOCAL).map_err(unloadable)?));
            Ok(&**library.get::<*const Self>(Self::SYMBOL).map_err(unloadable)?)
        }
    }

    pub(super) fn initialize(&self) {
        (self.initialize)();
    }

    /// Makes a fatal error print what it does in `llc`, and abort.
    pub(crate) fn die_on_fatal_errors(&self) {
        (self.die_on_fatal_errors)();
    }

    /// Sets a process-wide option for the machines created from now on. LLVM may explain a refusal on stderr instead.
    pub(super) fn set_option(&self, option: &str) -> Result<(), String> {
        let option = CString::new(option).map_err(|error| error.to_string())?;
        // SAFETY: the option is a C string that outlives the call.
        checked(|sink| unsafe { (self.set_option)(option.as_ptr(), sink) })
    }

    pub(super) fn parse(&'static self, text: &[u8]) -> Result<ShimModule<'static>, String> {
        let terminated = [text, b"\0"].concat();
        // SAFETY: a zero follows the text, and the module keeps no pointer into it.
        let raw = non_null(|sink| unsafe { (self.parse)(terminated.as_ptr(), text.len(), sink) })?;
        Ok(ShimModule { shim: self, raw, is_owned: true, borrowed: PhantomData })
    }
}

/// A context of the linked LLVM for one pipeline, in which an error diagnostic is as final as a fatal error.
pub(crate) fn new_context() -> Context {
    let context = Context::create();
    // SAFETY: the context is live, and belongs to the linked LLVM.
    unsafe { (Shim::linked().prepare_context)(context.raw()) };
    context
}

/// Whether a machine was made for its layout alone, which may have changed LLVM's options behind the compiler's back.
pub(super) static MADE_STRAY_MACHINE: AtomicBool = AtomicBool::new(false);

/// The linked LLVM's data layout for a target, or none if it lacks the target.
pub fn linked_layout(target: &Target) -> String {
    // Two threads must not register a target, or make a machine for it, at once.
    static KNOWN: Mutex<BTreeMap<Target, String>> = Mutex::new(BTreeMap::new());
    KNOWN.lock().unwrap().entry(target.clone()).or_insert_with(|| layout_of_new_machine(target)).clone()
}

fn layout_of_new_machine(target: &Target) -> String {
    Shim::linked().initialize();
    let context = Context::create();
    let module = context.create_module("");
    module.set_triple(&TargetTriple::create(target.triple()));
    drop(ShimModule::linked(&module).into_machine(Level::O0));
    MADE_STRAY_MACHINE.store(true, Ordering::Relaxed);
    // SAFETY: the module is live, and its layout is a C string. inkwell would give the one that it saw earlier.
    unsafe { CStr::from_ptr(LLVMGetDataLayoutStr(module.as_mut_ptr())) }.to_string_lossy().into()
}

impl<'a> ShimModule<'a> {
    /// A module of the linked LLVM, which needs no copy.
    pub(super) fn linked(module: &'a Module) -> Self {
        Self { shim: Shim::linked(), raw: module.as_mut_ptr(), is_owned: false, borrowed: PhantomData }
    }

    pub(super) fn verify(&self) -> Result<(), String> {
        // SAFETY: the module is live and the shim's own.
        checked(|sink| unsafe { (self.shim.verify)(self.raw, sink) })
    }

    /// The first `llvm.*` function that is no intrinsic of this LLVM.
    pub(super) fn unknown_intrinsic(&self) -> Option<String> {
        // SAFETY: the module is live and the shim's own.
        checked(|sink| unsafe { (self.shim.knows_intrinsics)(self.raw, sink) }).err()
    }

    pub(super) fn print(&self) -> Vec<u8> {
        // SAFETY: the module is live and the shim's own.
        collect(|sink| unsafe { (self.shim.print)(self.raw, sink) }).1
    }

    pub(super) fn into_machine(self, level: Level) -> Result<TargetMachine<'a>, String> {
        // SAFETY: the module is live and the shim's own.
        let raw = non_null(|sink| unsafe { (self.shim.create_machine)(self.raw, level == Level::O2, sink) })?;
        Ok(TargetMachine { module: self, raw, level })
    }
}

impl TargetMachine<'_> {
    pub(super) fn run_passes(&self) {
        let passes = CString::new(self.level.passes()).expect("the name has no zero byte");
        // SAFETY: the module and the machine are live and the shim's own, and the name outlives the call.
        unsafe { (self.module.shim.run_passes)(self.module.raw, self.raw, passes.as_ptr()) }
    }

    pub(super) fn emit(&self, assembly: bool) -> Vec<u8> {
        // SAFETY: the module and the machine are live and the shim's own.
        collect(|sink| unsafe { (self.module.shim.emit)(self.module.raw, self.raw, assembly, sink) }).1
    }
}

impl Drop for TargetMachine<'_> {
    fn drop(&mut self) {
        // SAFETY: the machine is ours, and is not used again.
        unsafe { (self.module.shim.dispose_machine)(self.raw) }
    }
}

impl Drop for ShimModule<'_> {
    fn drop(&mut self) {
        if self.is_owned {
            // SAFETY: the module and its context are ours, and are not used again.
            unsafe { (self.shim.dispose_with_context)(self.raw) }
        }
    }
}

/// What a call returns, and what it writes to its sink.
fn collect<T>(call: impl FnOnce(Sink) -> T) -> (T, Vec<u8>) {
    unsafe extern "C" fn append(bytes: *mut Vec<u8>, start: *const u8, length: usize) {
        if length > 0 {
            // SAFETY: the shim passes the sink's own vector, and bytes that are live during this call.
            unsafe { (*bytes).extend_from_slice(slice::from_raw_parts(start, length)) }
        }
    }
    let mut bytes = Vec::new();
    (call(Sink { bytes: &raw mut bytes, append }), bytes)
}

fn checked(call: impl FnOnce(Sink) -> bool) -> Result<(), String> {
    let (succeeded, complaint) = collect(call);
    succeeded.then_some(()).ok_or_else(|| String::from_utf8_lossy(&complaint).into())
}

fn non_null<T>(call: impl FnOnce(Sink) -> *mut T) -> Result<*mut T, String> {
    let (pointer, complaint) = collect(call);
    (!pointer.is_null()).then_some(pointer).ok_or_else(|| String::from_utf8_lossy(&complaint).into())
}
