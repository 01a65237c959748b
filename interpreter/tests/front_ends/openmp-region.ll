; The runtime lets the thread into the region.
; LAUNCH: kernel=k args=buffer:0x00000000
; RESULT: 3
target triple = "spirv64-intel"

define weak_odr protected spir_kernel void @k(ptr addrspace(1) %out) addrspace(9) {
entry:
  %kind = call spir_func addrspace(9) i32 @__kmpc_target_init(ptr addrspace(4) null, ptr addrspace(4) null)
  %runs = icmp eq i32 %kind, -1
  br i1 %runs, label %region, label %end
region:
  store i32 3, ptr addrspace(1) %out
  call spir_func addrspace(9) void @__kmpc_target_deinit()
  br label %end
end:
  ret void
}

declare spir_func i32 @__kmpc_target_init(ptr addrspace(4), ptr addrspace(4)) addrspace(9)
declare spir_func void @__kmpc_target_deinit() addrspace(9)
