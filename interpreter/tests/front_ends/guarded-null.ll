; The null pointer is chosen, and never used.
; LAUNCH: kernel=k args=buffer:0x00000000,value:0x05
; RESULT: 5
target triple = "spirv64-unknown-chipstar"

define spir_kernel void @k(ptr addrspace(1) %out, i32 %n) {
entry:
  %is_large = icmp ugt i32 %n, 9
  %pointer = select i1 %is_large, ptr addrspace(1) %out, ptr addrspace(1) null
  %is_null = icmp eq ptr addrspace(1) %pointer, null
  br i1 %is_null, label %end, label %use
use:
  store i32 1, ptr addrspace(1) %pointer
  br label %end
end:
  store i32 %n, ptr addrspace(1) %out
  ret void
}
