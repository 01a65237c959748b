; LLVM 22 lowers llvm.minimum to fmin, which drops a NaN.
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
  %x = trunc i64 %a to i32
  %y = trunc i64 %b to i32
  %fx = bitcast i32 %x to float
  %fy = bitcast i32 %y to float
  %f = call float @llvm.minimum.f32(float %fx, float %fy)
  %n = fcmp uno float %f, %f
  %fb = bitcast float %f to i32
  %v = select i1 %n, i32 2143289344, i32 %fb
  %r = zext i32 %v to i64
  store i64 %r, ptr addrspace(1) %po, align 8
  ret void
}

declare spir_func i64 @_Z13get_global_idj(i32)

declare float @llvm.minimum.f32(float, float) #0

attributes #0 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
