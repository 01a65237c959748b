; The columns are 1 2 and 3 4, and the square has 7 10 and 15 22.
; LAUNCH: kernel=main args=0.0=buffer:0x0000000000000000,0.1=buffer:0x01000000020000000300000004000000
; RESULT: 10 15
target triple = "spirv1.6-unknown-vulkan1.3-compute"

%words = type target("spirv.VulkanBuffer", [0 x i32], 12, 1)
@name = private constant [2 x i8] c"o\00"
@other = private constant [2 x i8] c"i\00"
%matrices = type target("spirv.VulkanBuffer", [0 x <4 x i32>], 12, 0)

define void @main() "hlsl.shader"="compute" "hlsl.numthreads"="1,1,1" {
entry:
  %out = call %words @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
  %in = call %matrices @llvm.spv.resource.handlefrombinding(i32 0, i32 1, i32 1, i32 0, ptr @other)
  %from = call ptr addrspace(11) @llvm.spv.resource.getpointer(%matrices %in, i32 0)
  %matrix = load <4 x i32>, ptr addrspace(11) %from
  %square = call <4 x i32> @llvm.matrix.multiply(<4 x i32> %matrix, <4 x i32> %matrix, i32 2, i32 2, i32 2)
  %a = extractelement <4 x i32> %square, i32 1
  %b = extractelement <4 x i32> %square, i32 2
  %to0 = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %out, i32 0)
  store i32 %a, ptr addrspace(11) %to0
  %to1 = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %out, i32 1)
  store i32 %b, ptr addrspace(11) %to1
  ret void
}
