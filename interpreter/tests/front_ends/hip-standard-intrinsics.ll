; The magnitude of -5 is copied. Adding the two overflows, to 0.
; LAUNCH: kernel=k args=buffer:0x0000000000000000,value:0xfbffffff
; RESULT: 5 1
target triple = "spirv64-amd-amdhsa"

define spir_kernel void @k(ptr addrspace(1) %out, i32 %n) addrspace(4) {
  %variable = alloca i32
  %magnitude = call addrspace(4) i32 @llvm.abs.i32(i32 %n, i1 false)
  store i32 %magnitude, ptr %variable
  call addrspace(4) void @llvm.memcpy.p1.p0.i64(ptr addrspace(1) %out, ptr %variable, i64 4, i1 false)
  %sum = call addrspace(4) { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %n, i32 %magnitude)
  %overflows = extractvalue { i32, i1 } %sum, 1
  %word = zext i1 %overflows to i32
  %second = getelementptr i32, ptr addrspace(1) %out, i64 1
  store i32 %word, ptr addrspace(1) %second
  ret void
}

declare i32 @llvm.abs.i32(i32, i1) addrspace(4)
declare void @llvm.memcpy.p1.p0.i64(ptr addrspace(1), ptr, i64, i1) addrspace(4)
declare { i32, i1 } @llvm.uadd.with.overflow.i32(i32, i32) addrspace(4)
