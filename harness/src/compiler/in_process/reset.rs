//! Undoes what the backend of some releases remembers from one module to the next.
//!
//! Three more leaks are dealt with elsewhere: each pipeline gets a target machine of its own, the options are set
//! before that machine is created, and every context numbers the sync scopes alike. Nothing relies on this list
//! being complete, since the loop is compared with fresh processes as it runs.
#![allow(unsafe_code)]

use std::ptr;

use crate::system::symbols::Symbols;

/// `llvm::SPIRVModuleAnalysis::MAI`, which is only partly cleared between modules where it is static.
const MODULE_ANALYSIS: &str = "_ZN4llvm19SPIRVModuleAnalysis3MAIE";

/// The start-up bytes of the backend's static module analysis.
pub(super) struct Reset {
    address: usize,
    start_up: Vec<u8>,
}

impl Reset {
    /// Must be called before the backend has run. A build that has no such static needs no reset.
    pub(super) fn new(symbols: &Symbols) -> Option<Self> {
        let (address, bytes) = symbols.llvm_objects().iter().find_map(|object| object.find(MODULE_ANALYSIS))?;
        // SAFETY: the symbol table gives the object's place and size.
        Some(Self { address, start_up: unsafe { std::slice::from_raw_parts(address as *const u8, bytes) }.into() })
    }

    /// Leaks what the object owned, so a worker has to be retired now and then.
    pub(super) fn apply(&self) {
        let object = self.address as *mut u8;
        // SAFETY: at start-up the object owns no memory, and no pass is running.
        unsafe { ptr::copy_nonoverlapping(self.start_up.as_ptr(), object, self.start_up.len()) }
    }
}
