; LLVM 22 can't read this literal, so the kernel is compiled and validated, but not run.
target triple = "spirv64-unknown-unknown"
define spir_kernel void @k(ptr addrspace(1) %out) {
  store float +inf, ptr addrspace(1) %out
  ret void
}
