; Two columns of two are read three apart, and written side by side.
; LAUNCH: kernel=k args=buffer:0x0100000002000000030000000400000005000000
; RESULT: 1 2 4 5 5
; FAILS: on LLVM 22 it selects no instruction for the store.
target triple = "spirv64-unknown-unknown"

define spir_kernel void @k(ptr addrspace(1) %out) {
  %copy = alloca [5 x i32]
  call void @llvm.memcpy(ptr %copy, ptr addrspace(1) %out, i64 20, i1 false)
  %matrix = call <4 x i32> @llvm.matrix.column.major.load(ptr %copy, i64 3, i1 false, i32 2, i32 2)
  call void @llvm.matrix.column.major.store(<4 x i32> %matrix, ptr %copy, i64 2, i1 false, i32 2, i32 2)
  call void @llvm.memcpy(ptr addrspace(1) %out, ptr %copy, i64 20, i1 false)
  ret void
}
