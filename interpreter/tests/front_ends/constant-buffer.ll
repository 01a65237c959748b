; The members lie at 0, 16 and 64. A deleted one keeps its place in the list.
; LAUNCH: kernel=main args=0.0=buffer:0x0000000000000000,3.1=buffer:0x6400000065000000660000006700000068000000690000006a0000006b0000006c0000006d0000006e0000006f0000007000000071000000720000007300000074000000
; RESULT: 112 116
target triple = "spirv1.6-unknown-vulkan1.3-compute"

%words = type target("spirv.VulkanBuffer", [0 x i32], 12, 1)
@name = private constant [2 x i8] c"o\00"
@other = private constant [2 x i8] c"i\00"
%row = type <{ i32, target("spirv.Padding", 12) }>
%layout = type <{ i32, target("spirv.Padding", 12), <{ [2 x %row], i32 }>, target("spirv.Padding", 12), i32 }>
%constants = type target("spirv.VulkanBuffer", %layout, 2, 0)
@handle = global %constants poison
@array = external hidden addrspace(12) global <{ [2 x %row], i32 }>, align 4
@last = external hidden addrspace(12) global i32, align 4

define void @main() "hlsl.shader"="compute" "hlsl.numthreads"="1,1,1" {
entry:
  %out = call %words @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
  %in = call %constants @llvm.spv.resource.handlefrombinding(i32 3, i32 1, i32 1, i32 0, ptr @other)
  store %constants %in, ptr @handle
  %third = getelementptr %row, ptr addrspace(12) @array, i32 2
  %a = load i32, ptr addrspace(12) %third
  %b = load i32, ptr addrspace(12) @last
  %to0 = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %out, i32 0)
  store i32 %a, ptr addrspace(11) %to0
  %to1 = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %out, i32 1)
  store i32 %b, ptr addrspace(11) %to1
  ret void
}

!hlsl.cbs = !{!0}
!0 = !{ptr @handle, null, ptr addrspace(12) @array, ptr addrspace(12) @last}
