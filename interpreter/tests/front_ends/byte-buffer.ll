; The index counts bytes.
; LAUNCH: kernel=main args=0.0=buffer:0x00000000,0.1=buffer:0x050000000600000007000000
; RESULT: 7
; FAILS: on LLVM 22 it crashes.
target triple = "spirv1.6-unknown-vulkan1.3-compute"

%words = type target("spirv.VulkanBuffer", [0 x i32], 12, 1)
@name = private constant [2 x i8] c"o\00"
@other = private constant [2 x i8] c"i\00"
%bytes = type target("spirv.VulkanBuffer", [0 x i8], 12, 0)

define void @main() "hlsl.shader"="compute" "hlsl.numthreads"="1,1,1" {
entry:
  %out = call %words @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
  %in = call %bytes @llvm.spv.resource.handlefrombinding(i32 0, i32 1, i32 1, i32 0, ptr @other)
  %from = call ptr addrspace(11) @llvm.spv.resource.getpointer(%bytes %in, i32 8)
  %word = load i32, ptr addrspace(11) %from
  %to0 = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %out, i32 0)
  store i32 %word, ptr addrspace(11) %to0
  ret void
}
