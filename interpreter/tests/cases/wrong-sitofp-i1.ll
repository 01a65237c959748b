; LLVM 22 converts true to 1.0, where sitofp gives -1.0.
target triple = "spirv64-unknown-unknown"

define spir_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %gid = call spir_func i64 @_Z13get_global_idj(i32 0)
  %i0 = mul i64 %gid, 3
  %pa = getelementptr i64, ptr addrspace(1) %in, i64 %i0
  %po = getelementptr i64, ptr addrspace(1) %out, i64 %gid
  %a = load i64, ptr addrspace(1) %pa, align 8
  %x = trunc i64 %a to i1
  %f = sitofp i1 %x to float
  %n = fcmp uno float %f, %f
  %fb = bitcast float %f to i32
  %v = select i1 %n, i32 2143289344, i32 %fb
  %r = zext i32 %v to i64
  store i64 %r, ptr addrspace(1) %po, align 8
  ret void
}

declare spir_func i64 @_Z13get_global_idj(i32)
