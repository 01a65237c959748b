; Two functions differ in their addresses, which survive a cast to the generic space.
; RUN: llc --spirv-ext=+SPV_INTEL_function_pointers
; LAUNCH: kernel=k args=buffer:0x00000000,value:0x01
; RESULT: 22
target triple = "spirv64-unknown-unknown"

define internal spir_func i32 @up(i32 %x) {
  %r = add i32 %x, 1
  ret i32 %r
}

define internal spir_func i32 @twice(i32 %x) {
  %r = mul i32 %x, 2
  ret i32 %r
}

define spir_kernel void @k(ptr addrspace(1) %out, i32 %n) {
entry:
  %is_zero = icmp eq i32 %n, 0
  br i1 %is_zero, label %other, label %chosen
other:
  br label %chosen
chosen:
  %function = phi ptr [ @up, %entry ], [ @twice, %other ]
  %generic = addrspacecast ptr %function to ptr addrspace(4)
  %back = addrspacecast ptr addrspace(4) %generic to ptr
  %is_twice = icmp eq ptr %back, @twice
  br i1 %is_twice, label %end, label %call
call:
  %r = call spir_func i32 %back(i32 21)
  store i32 %r, ptr addrspace(1) %out
  br label %end
end:
  ret void
}
