; LLVM 22 widens i24 to 32 bits and does not mask the sum.
target triple = "spirv64-unknown-unknown"

define spir_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %gid = call spir_func i64 @_Z13get_global_idj(i32 0)
  %i0 = mul i64 %gid, 3
  %pa = getelementptr i64, ptr addrspace(1) %in, i64 %i0
  %pb = getelementptr i64, ptr addrspace(1) %pa, i64 1
  %po = getelementptr i64, ptr addrspace(1) %out, i64 %gid
  %a = load i64, ptr addrspace(1) %pa, align 8
  %b = load i64, ptr addrspace(1) %pb, align 8
  %x = trunc i64 %a to i24
  %y = trunc i64 %b to i24
  %v = add i24 %x, %y
  %r = zext i24 %v to i64
  store i64 %r, ptr addrspace(1) %po, align 8
  ret void
}

declare spir_func i64 @_Z13get_global_idj(i32)
