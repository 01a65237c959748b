; HLSL packs a float3 right behind a float, which is valid under scalar block layout.
target triple = "spirv-unknown-vulkan1.3-compute"
@name = private constant [2 x i8] c"b\00"
define void @main() #0 {
  %buffer = call target("spirv.VulkanBuffer", [0 x <{ <3 x i32>, i32, <2 x i32> }>], 12, 1) @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
  %element = call ptr addrspace(11) @llvm.spv.resource.getpointer(target("spirv.VulkanBuffer", [0 x <{ <3 x i32>, i32, <2 x i32> }>], 12, 1) %buffer, i32 0)
  %member = getelementptr <{ <3 x i32>, i32, <2 x i32> }>, ptr addrspace(11) %element, i32 0, i32 1
  store i32 7, ptr addrspace(11) %member, align 4
  ret void
}
attributes #0 = { "hlsl.numthreads"="1,1,1" "hlsl.shader"="compute" }
