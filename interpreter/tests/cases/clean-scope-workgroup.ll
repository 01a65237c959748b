target triple = "spirv64-unknown-unknown"
define spir_kernel void @k(ptr addrspace(1) %a) {
  %x = atomicrmw add ptr addrspace(1) %a, i32 1 syncscope("workgroup") monotonic
  ret void
}
