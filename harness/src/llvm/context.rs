//! The context that each pipeline gets.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::{process, ptr};

use inkwell::context::Context;
use inkwell::llvm_sys::prelude::LLVMDiagnosticInfoRef;
use inkwell::llvm_sys::{LLVMDiagnosticSeverity, core};

/// The backend caches the ids that these scopes have in the first context that it sees, so they
/// have to be the same in every context.
const SYNC_SCOPES: [&str; 3] = ["subgroup", "workgroup", "device"];

/// A context for one pipeline, in which an error diagnostic is as final as a fatal error.
pub(crate) fn new_context() -> Context {
    let context = Context::create();
    // SAFETY: the context is live, and the handler needs no data.
    unsafe { core::LLVMContextSetDiagnosticHandler(context.raw(), Some(on_diagnostic), ptr::null_mut()) };
    for scope in SYNC_SCOPES {
        // SAFETY: the context is live, and the length is the name's.
        unsafe { core::LLVMGetSyncScopeID(context.raw(), scope.as_ptr().cast(), scope.len()) };
    }
    context
}

/// Prints an error as `llc` does, and aborts so that the stack is recorded.
extern "C" fn on_diagnostic(info: LLVMDiagnosticInfoRef, _: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic, whose description is a C string.
    unsafe {
        if core::LLVMGetDiagInfoSeverity(info) == LLVMDiagnosticSeverity::LLVMDSError {
            let description = CStr::from_ptr(core::LLVMGetDiagInfoDescription(info));
            eprintln!("error: {}", description.to_string_lossy());
            process::abort();
        }
    }
}
