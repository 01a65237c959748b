; The second entry doubles 21.
; LAUNCH: kernel=k args=buffer:0x00000000,value:0x01
; RESULT: 42
target triple = "spirv64-intel"

define internal spir_func i32 @up(i32 %x) addrspace(9) {
  %r = add i32 %x, 1
  ret i32 %r
}

define internal spir_func i32 @twice(i32 %x) addrspace(9) {
  %r = mul i32 %x, 2
  ret i32 %r
}

@table = internal addrspace(1) constant [2 x ptr addrspace(9)] [ptr addrspace(9) @up, ptr addrspace(9) @twice]

define spir_kernel void @k(ptr addrspace(1) %out, i64 %index) addrspace(9) {
  %entry = getelementptr [2 x ptr addrspace(9)], ptr addrspace(1) @table, i64 0, i64 %index
  %function = load ptr addrspace(9), ptr addrspace(1) %entry
  %r = call spir_func addrspace(9) i32 %function(i32 21)
  store i32 %r, ptr addrspace(1) %out
  ret void
}
