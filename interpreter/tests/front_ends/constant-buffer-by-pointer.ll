; The vector lies at byte 16.
; LAUNCH: kernel=main args=0.0=buffer:0x00000000,0.1=buffer:0x6400000065000000660000006700000068000000690000006a0000006b000000
; RESULT: 106
target triple = "spirv1.6-unknown-vulkan1.3-compute"

%words = type target("spirv.VulkanBuffer", [0 x i32], 12, 1)
@name = private constant [2 x i8] c"o\00"
@other = private constant [2 x i8] c"i\00"
%constants = type target("spirv.VulkanBuffer", <{ i32, target("spirv.Padding", 12), <3 x i32> }>, 2, 0)

define void @main() "hlsl.shader"="compute" "hlsl.numthreads"="1,1,1" {
entry:
  %out = call %words @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
  %in = call %constants @llvm.spv.resource.handlefrombinding(i32 0, i32 1, i32 1, i32 0, ptr @other)
  %member = call ptr addrspace(12) @llvm.spv.resource.getpointer(%constants %in, i32 2)
  %vector = load <3 x i32>, ptr addrspace(12) %member
  %z = extractelement <3 x i32> %vector, i32 2
  %to0 = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %out, i32 0)
  store i32 %z, ptr addrspace(11) %to0
  ret void
}
