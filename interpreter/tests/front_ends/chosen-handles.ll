; A handle goes through a select, a variable and a parameter.
; LAUNCH: kernel=main args=0.0=buffer:0x0000000003000000,2.0=buffer:0x0000000004000000
; RESULT: 9 3
; FAILS: on LLVM 22 it crashes.
target triple = "spirv1.6-unknown-vulkan1.3-compute"

%words = type target("spirv.VulkanBuffer", [0 x i32], 12, 1)
@name = private constant [2 x i8] c"o\00"
@other = private constant [2 x i8] c"i\00"
@kept = internal addrspace(10) global %words poison

define internal spir_func void @put(%words %handle) {
  %to = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %handle, i32 0)
  store i32 9, ptr addrspace(11) %to
  ret void
}

define void @main() "hlsl.shader"="compute" "hlsl.numthreads"="1,1,1" {
entry:
  %out = call %words @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
  %second = call %words @llvm.spv.resource.handlefrombinding(i32 2, i32 0, i32 1, i32 0, ptr @other)
  %from = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %second, i32 1)
  %key = load i32, ptr addrspace(11) %from
  %is_four = icmp eq i32 %key, 4
  %chosen = select i1 %is_four, %words %out, %words %second
  store %words %chosen, ptr addrspace(10) @kept
  %again = load %words, ptr addrspace(10) @kept
  call spir_func void @put(%words %again)
  ret void
}
