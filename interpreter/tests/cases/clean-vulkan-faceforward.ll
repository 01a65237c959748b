; The product underflows to -0, which is not less than 0. The backend turns the select into FaceForward.
; LAUNCH: kernel=main global=1,1,1 local=1,1,1 args=0.0=buffer:0x54758305000080807d6e1c57a047472cb06f6a80e2dcbcec00008080d2819b3ae9fac635,0.1=buffer:0xf816674e
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64-G10"
target triple = "spirv-unknown-vulkan1.3-compute"

@.str = private constant [3 x i8] c"r0\00", align 1
@.str.1 = private constant [3 x i8] c"r1\00", align 1

; Function Attrs: convergent
define void @main() #0 {
entry:
  %0 = call target("spirv.VulkanBuffer", [0 x float], 12, 0) @llvm.spv.resource.handlefrombinding.tspirv.VulkanBuffer_a0f32_12_0t(i32 0, i32 0, i32 1, i32 0, ptr @.str)
  %1 = call target("spirv.VulkanBuffer", [0 x float], 12, 1) @llvm.spv.resource.handlefrombinding.tspirv.VulkanBuffer_a0f32_12_1t(i32 0, i32 1, i32 1, i32 0, ptr @.str.1)
  %2 = call ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f32_12_0t(target("spirv.VulkanBuffer", [0 x float], 12, 0) %0, i32 3)
  %3 = load float, ptr addrspace(11) %2, align 4
  %4 = call ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f32_12_0t(target("spirv.VulkanBuffer", [0 x float], 12, 0) %0, i32 1)
  %5 = load float, ptr addrspace(11) %4, align 4
  %6 = fmul float %3, %5
  %7 = fneg float 0.000000e+00
  %8 = fcmp olt float %6, 0.000000e+00
  %9 = select i1 %8, float 0.000000e+00, float %7
  %10 = call ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f32_12_1t(target("spirv.VulkanBuffer", [0 x float], 12, 1) %1, i32 0)
  store float %9, ptr addrspace(11) %10, align 4
  ret void
}

declare target("spirv.VulkanBuffer", [0 x float], 12, 0) @llvm.spv.resource.handlefrombinding.tspirv.VulkanBuffer_a0f32_12_0t(i32, i32, i32, i32, ptr)

declare target("spirv.VulkanBuffer", [0 x float], 12, 1) @llvm.spv.resource.handlefrombinding.tspirv.VulkanBuffer_a0f32_12_1t(i32, i32, i32, i32, ptr)

declare ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f32_12_0t(target("spirv.VulkanBuffer", [0 x float], 12, 0), i32)

declare ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0f32_12_1t(target("spirv.VulkanBuffer", [0 x float], 12, 1), i32)

attributes #0 = { convergent "hlsl.numthreads"="1,1,1" "hlsl.shader"="compute" }
