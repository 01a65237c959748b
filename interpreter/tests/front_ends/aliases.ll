; A call and a load go through aliases.
; LAUNCH: kernel=k args=buffer:0x00000000
; RESULT: 14
target triple = "spirv64-unknown-unknown"

define internal spir_func i32 @up(i32 %x) {
  %r = add i32 %x, 1
  ret i32 %r
}

define internal spir_func i32 @twice(i32 %x) {
  %r = mul i32 %x, 2
  ret i32 %r
}

@seven = addrspace(1) global i32 7
@number = alias i32, ptr addrspace(1) @seven
@double = alias i32 (i32), ptr @twice

define spir_kernel void @k(ptr addrspace(1) %out) {
  %x = load i32, ptr addrspace(1) @number
  %r = call spir_func i32 @double(i32 %x)
  store i32 %r, ptr addrspace(1) %out
  ret void
}
