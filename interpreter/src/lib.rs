//! Runs LLVM IR and SPIR-V over one model of values and memory.
