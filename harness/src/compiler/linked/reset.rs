//! Undoes what the backend remembers from one module to the next.
//!
//! Three more leaks are dealt with elsewhere: each pipeline gets a target machine of its own, the options
//! are parsed again before that machine is created, and every context numbers the sync scopes alike.
#![allow(unsafe_code)]

use std::ptr;

use crate::system::symbols::Symbols;

/// The releases whose writable statics were gone through. Any other gets a process per pipeline.
const AUDITED: [(u32, u32); 2] = [(21, 1), (22, 1)];

/// `llvm::SPIRVModuleAnalysis::MAI`, which is only partly cleared between modules.
const MODULE_ANALYSIS: &str = "_ZN4llvm19SPIRVModuleAnalysis3MAIE";

/// The start-up bytes of the backend's static module analysis.
pub(crate) struct Reset {
    address: usize,
    start_up: Vec<u8>,
}

impl Reset {
    /// Must be called before the backend has run. An error says why no reset can be trusted.
    pub(crate) fn new(symbols: &Symbols) -> Result<Self, String> {
        let (major, minor, _) = inkwell::support::get_llvm_version();
        if !AUDITED.contains(&(major, minor)) {
            return Err(format!("what LLVM {major}.{minor} keeps between modules is not known"));
        }
        let (address, bytes) = symbols
            .find(MODULE_ANALYSIS)
            .ok_or("the backend's static state is not in this executable's symbol table")?;
        Ok(Self {
            address,
            // SAFETY: the symbol table gives the object's place and size.
            start_up: unsafe { std::slice::from_raw_parts(address as *const u8, bytes) }.into(),
        })
    }

    /// Leaks what the object owned, so a worker has to be retired now and then.
    pub(crate) fn apply(&self) {
        let object = self.address as *mut u8;
        // SAFETY: at start-up the object owns no memory, and no pass is running.
        unsafe { ptr::copy_nonoverlapping(self.start_up.as_ptr(), object, self.start_up.len()) }
    }
}
