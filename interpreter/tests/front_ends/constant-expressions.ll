; A distance between addresses, a pointer into a table, and a number as a pointer.
; LAUNCH: kernel=k args=buffer:0x000000000000000000000000
; RESULT: 8 30 48
; FAILS: on LLVM 22 it takes the bytes of an offset for elements.
target triple = "spirv64-unknown-unknown"

@table = addrspace(1) constant [3 x i32] [i32 10, i32 20, i32 30]
@last = addrspace(1) constant ptr addrspace(4) addrspacecast (ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @table, i64 2) to ptr addrspace(4))
@number = addrspace(1) constant ptr addrspace(1) inttoptr (i64 48 to ptr addrspace(1))

define spir_kernel void @k(ptr addrspace(1) %out) {
  %distance = trunc i64 sub (i64 ptrtoint (ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @table, i64 2) to i64), i64 ptrtoint (ptr addrspace(1) @table to i64)) to i32
  store i32 %distance, ptr addrspace(1) %out
  %last = load ptr addrspace(4), ptr addrspace(1) @last
  %element = load i32, ptr addrspace(4) %last
  %second = getelementptr i32, ptr addrspace(1) %out, i64 1
  store i32 %element, ptr addrspace(1) %second
  %pointer = load ptr addrspace(1), ptr addrspace(1) @number
  %number = ptrtoint ptr addrspace(1) %pointer to i32
  %third = getelementptr i32, ptr addrspace(1) %out, i64 2
  store i32 %number, ptr addrspace(1) %third
  ret void
}
