//! The linked LLVM's SPIR-V target, its options and its ways of failing.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::process;
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::llvm_sys::prelude::{LLVMMemoryBufferRef, LLVMModuleRef};
use inkwell::llvm_sys::target_machine::LLVMTargetMachineRef;
use inkwell::llvm_sys::{error_handling, support};
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{self, CodeModel, RelocMode, TargetMachine, TargetTriple};
use kernelsmith_model::{Flags, Level, Switch, Target};
use strum::IntoEnumIterator;

unsafe extern "C" {
    safe fn LLVMInitializeSPIRVTargetInfo();
    safe fn LLVMInitializeSPIRVTarget();
    safe fn LLVMInitializeSPIRVTargetMC();
    safe fn LLVMInitializeSPIRVAsmPrinter();
    safe fn kernelsmith_die_when_out_of_memory();
    fn kernelsmith_emit(machine: LLVMTargetMachineRef, module: LLVMModuleRef, assembly: bool) -> LLVMMemoryBufferRef;
}

pub(crate) fn initialize() {
    static TARGET: Once = Once::new();
    TARGET.call_once(|| {
        LLVMInitializeSPIRVTargetInfo();
        LLVMInitializeSPIRVTarget();
        LLVMInitializeSPIRVTargetMC();
        LLVMInitializeSPIRVAsmPrinter();
    });
}

/// Makes a fatal error print what it does in `llc`, and end the process with its stack recorded.
pub(crate) fn die_on_fatal_errors() {
    extern "C" fn on_fatal_error(reason: *const c_char) {
        // SAFETY: LLVM passes a C string.
        let reason = unsafe { CStr::from_ptr(reason) };
        eprintln!("LLVM ERROR: {}", reason.to_string_lossy());
        process::abort();
    }
    kernelsmith_die_when_out_of_memory();
    // SAFETY: the handler doesn't return.
    unsafe { error_handling::LLVMInstallFatalErrorHandler(Some(on_fatal_error)) }
}

/// Sets the process-wide options for the machines created from now on. LLVM reports an unknown
/// extension only by writing to stderr.
pub(crate) fn set_options(flags: &Flags) {
    // Every option gets a value, which undoes whatever other flags had set.
    let switches = Switch::iter().map(|switch| format!("{switch}={}", flags.switches.contains(&switch)));
    let args = ["llc".into(), format!("--spirv-ext={}", flags.extensions.join(","))].into_iter().chain(switches);
    let args: Vec<_> = args.map(|arg| CString::new(arg.replace('\0', " ")).expect("no NUL is left")).collect();
    let pointers: Vec<_> = args.iter().map(|arg| arg.as_ptr()).collect();
    // SAFETY: the pointers are to C strings that outlive the call.
    unsafe {
        support::LLVMParseCommandLineOptions(pointers.len() as _, pointers.as_ptr(), c"".as_ptr());
    }
}

pub(crate) fn data_layout(target: &Target) -> Result<String, String> {
    let layout = Machine::new(target, Level::O0)?.0.get_target_data();
    Ok(layout.get_data_layout().as_str().to_string_lossy().into())
}

/// A target machine, which is good for one module only.
pub(crate) struct Machine(TargetMachine, Level);

impl Machine {
    pub(crate) fn new(target: &Target, level: Level) -> Result<Self, String> {
        initialize();
        let unknown = || format!("LLVM has no target for the triple {:?}", target.triple());
        let triple = TargetTriple::create(target.triple());
        let target = targets::Target::from_triple(&triple).map_err(|_| unknown())?;
        let effort = match level {
            Level::O0 => OptimizationLevel::None,
            Level::O2 => OptimizationLevel::Default,
        };
        let (relocation, code_model) = (RelocMode::Default, CodeModel::Default);
        let machine = target.create_target_machine(&triple, "", "", effort, relocation, code_model);
        Ok(Self(machine.ok_or_else(unknown)?, level))
    }

    pub(crate) fn run_passes(&self, module: &Module) {
        let ran = module.run_passes(&self.1.passes(), &self.0, PassBuilderOptions::create());
        ran.expect("the default pipelines exist");
    }

    pub(crate) fn emit(&self, module: &Module, flags: &Flags) -> Vec<u8> {
        // SAFETY: the machine and the module are live, and the buffer is ours.
        let code = unsafe {
            let (machine, module) = (self.0.as_mut_ptr(), module.as_mut_ptr());
            MemoryBuffer::new(kernelsmith_emit(machine, module, flags.assembly))
        };
        code.as_slice().into()
    }
}
