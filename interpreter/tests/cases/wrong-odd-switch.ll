; LLVM 22 does not mask the selector of a switch on i3.
target triple = "spirv64-unknown-unknown"

define spir_kernel void @k(ptr addrspace(1) %o, ptr addrspace(1) %p, i32 %a) {
entry:
  %t = trunc i32 %a to i3
  switch i3 %t, label %e [i3 -1, label %m  i3 2, label %n]
m:
  store i32 1, ptr addrspace(1) %o
  br label %e
n:
  store i32 2, ptr addrspace(1) %p
  br label %e
e:
  ret void
}
