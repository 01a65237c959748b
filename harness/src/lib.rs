//! Compiles a module with LLVM's SPIR-V backend and judges the result.
