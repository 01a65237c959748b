; The backend turns the select into FaceForward, which negates a NaN as fneg does.
; LAUNCH: kernel=main global=1,1,1 local=1,1,1 args=0.0=buffer:0x7332f0d7921801001dfbb9ff00fe228a06d7,0.1=buffer:0xa450
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64-G10"
target triple = "spirv-unknown-vulkan1.3-compute"

@.str = private constant [3 x i8] c"r0\00", align 1
@.str.1 = private constant [3 x i8] c"r1\00", align 1

; Function Attrs: convergent
define void @main() #0 {
entry:
  %0 = call target("spirv.VulkanBuffer", [0 x half], 12, 0) @llvm.spv.resource.handlefrombinding.tspirv.VulkanBuffer_a0f16_12_0t(i32 0, i32 0, i32 1, i32 0, ptr @.str)
  %1 = call target("spirv.VulkanBuffer", [0 x half], 12, 1) @llvm.spv.resource.handlefrombinding.tspirv.VulkanBuffer_a0f16_12_1t(i32 0, i32 1, i32 1, i32 0, ptr @.str.1)
  %2 = call ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f16_12_0t(target("spirv.VulkanBuffer", [0 x half], 12, 0) %0, i32 6)
  %3 = load half, ptr addrspace(11) %2, align 2
  %4 = call ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f16_12_0t(target("spirv.VulkanBuffer", [0 x half], 12, 0) %0, i32 3)
  %5 = load half, ptr addrspace(11) %4, align 2
  %6 = call ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f16_12_0t(target("spirv.VulkanBuffer", [0 x half], 12, 0) %0, i32 1)
  %7 = load half, ptr addrspace(11) %6, align 2
  %8 = fmul half %5, %7
  %9 = fneg half %3
  %10 = fcmp olt half %8, 0xH0000
  %11 = select i1 %10, half %3, half %9
  %12 = call ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f16_12_1t(target("spirv.VulkanBuffer", [0 x half], 12, 1) %1, i32 0)
  store half %11, ptr addrspace(11) %12, align 2
  ret void
}

declare target("spirv.VulkanBuffer", [0 x half], 12, 0) @llvm.spv.resource.handlefrombinding.tspirv.VulkanBuffer_a0f16_12_0t(i32, i32, i32, i32, ptr)

declare target("spirv.VulkanBuffer", [0 x half], 12, 1) @llvm.spv.resource.handlefrombinding.tspirv.VulkanBuffer_a0f16_12_1t(i32, i32, i32, i32, ptr)

declare ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f16_12_0t(target("spirv.VulkanBuffer", [0 x half], 12, 0), i32)

declare ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f16_12_1t(target("spirv.VulkanBuffer", [0 x half], 12, 1), i32)

attributes #0 = { convergent "hlsl.numthreads"="1,1,1" "hlsl.shader"="compute" }
