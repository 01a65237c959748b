//! Turns a seed or any bytes into a valid LLVM module for the SPIR-V backend.
