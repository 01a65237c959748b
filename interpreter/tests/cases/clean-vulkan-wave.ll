; A push constant, a wave operation and a buffer of structs.
; LAUNCH: kernel=main global=4,1,1 local=4,1,1 args=push=buffer:4,0.3=buffer:32
target triple = "spirv-unknown-vulkan1.3-compute"

%Constants = type { i32 }
%Pair = type { i32, i32 }

@constants = external hidden addrspace(13) externally_initialized global %Constants
@name = private constant [4 x i8] c"Out\00"

define void @main() convergent "hlsl.numthreads"="4,1,1" "hlsl.shader"="compute" {
  %token = call token @llvm.experimental.convergence.entry()
  %buffer = call target("spirv.VulkanBuffer", [0 x %Pair], 12, 1) @llvm.spv.resource.handlefrombinding(i32 0, i32 3, i32 1, i32 0, ptr @name)
  %id = call i32 @llvm.spv.thread.id.i32(i32 0)
  %factor = load i32, ptr addrspace(13) @constants
  %term = mul i32 %id, %factor
  %sum = call i32 @llvm.spv.wave.reduce.sum.i32(i32 %term) [ "convergencectrl"(token %token) ]
  %pair = call ptr addrspace(11) @llvm.spv.resource.getpointer(target("spirv.VulkanBuffer", [0 x %Pair], 12, 1) %buffer, i32 %id)
  %second = getelementptr inbounds %Pair, ptr addrspace(11) %pair, i32 0, i32 1
  store i32 %sum, ptr addrspace(11) %second
  ret void
}
