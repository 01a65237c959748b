; The second matrix has the columns 6 7, 8 9 and 10 11.
; LAUNCH: kernel=main args=0.0=buffer:0x0000000000000000,0.1=buffer:0x000000000100000002000000030000000400000005000000060000000700000008000000090000000a0000000b000000
; RESULT: 8 7
; FAILS: on LLVM 22 it takes a column for an element.
target triple = "spirv1.6-unknown-vulkan1.3-compute"

%words = type target("spirv.VulkanBuffer", [0 x i32], 12, 1)
@name = private constant [2 x i8] c"o\00"
@other = private constant [2 x i8] c"i\00"
%matrices = type target("spirv.VulkanBuffer", [0 x [3 x <2 x i32>]], 12, 0)

define void @main() "hlsl.shader"="compute" "hlsl.numthreads"="1,1,1" {
entry:
  %out = call %words @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
  %in = call %matrices @llvm.spv.resource.handlefrombinding(i32 0, i32 1, i32 1, i32 0, ptr @other)
  %from = call ptr addrspace(11) @llvm.spv.resource.getpointer(%matrices %in, i32 1)
  %matrix = load <6 x i32>, ptr addrspace(11) %from, align 4
  %turned = call <6 x i32> @llvm.matrix.transpose(<6 x i32> %matrix, i32 2, i32 3)
  %a = extractelement <6 x i32> %turned, i32 1
  %b = extractelement <6 x i32> %turned, i32 3
  %to0 = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %out, i32 0)
  store i32 %a, ptr addrspace(11) %to0
  %to1 = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %out, i32 1)
  store i32 %b, ptr addrspace(11) %to1
  ret void
}
