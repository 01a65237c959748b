; Compiled once before the first fork, so that no worker has to fill LLVM's lazy tables.
target triple = "spirv64-unknown-unknown"

@counter = addrspace(1) global i32 0

declare spir_func i64 @_Z13get_global_idj(i32)
declare spir_func float @_Z4fabsf(float)

define spir_kernel void @warm_up(ptr addrspace(1) %out, float %x, i32 %n) {
entry:
  %id = call spir_func i64 @_Z13get_global_idj(i32 0)
  %slot = getelementptr float, ptr addrspace(1) %out, i64 %id
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %magnitude = call spir_func float @_Z4fabsf(float %x)
  store float %magnitude, ptr addrspace(1) %slot
  %old = atomicrmw add ptr addrspace(1) @counter, i32 %i syncscope("workgroup") monotonic
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}
