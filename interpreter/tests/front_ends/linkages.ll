; Each definition here is the only one.
; LAUNCH: kernel=k args=buffer:0x00000000
; RESULT: 15
target triple = "spirv64-unknown-unknown"

@weak = weak addrspace(1) global i32 1
@once = linkonce_odr protected addrspace(1) global i32 2
@hidden = hidden addrspace(1) global i32 4
@host = addrspace(1) externally_initialized global i32 8

define spir_kernel void @k(ptr addrspace(1) %out) {
  %a = load i32, ptr addrspace(1) @weak
  %b = load i32, ptr addrspace(1) @once
  %c = load i32, ptr addrspace(1) @hidden
  %d = load i32, ptr addrspace(1) @host
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %sum = add i32 %ab, %cd
  store i32 %sum, ptr addrspace(1) %out
  ret void
}
