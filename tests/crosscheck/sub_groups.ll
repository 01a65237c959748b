; Writes how many invocations share a sub-group with this one, and the size that the device reports for a sub-group.
; The test puts a work-group's size in place of X,Y,Z.
target triple = "spirv-unknown-vulkan1.3-compute"

@name = private constant [4 x i8] c"Out\00"

define void @main() convergent "hlsl.numthreads"="X,Y,Z" "hlsl.shader"="compute" {
  %token = call token @llvm.experimental.convergence.entry()
  %buffer = call target("spirv.VulkanBuffer", [0 x i32], 12, 1) @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
  %members = call i32 @llvm.spv.wave.active.countbits(i1 true) [ "convergencectrl"(token %token) ]
  %size = call i32 @llvm.spv.subgroup.size()
  %id = call i32 @llvm.spv.flattened.thread.id.in.group()
  %first = mul i32 %id, 2
  %second = add i32 %first, 1
  %members.place = call ptr addrspace(11) @llvm.spv.resource.getpointer(target("spirv.VulkanBuffer", [0 x i32], 12, 1) %buffer, i32 %first)
  store i32 %members, ptr addrspace(11) %members.place
  %size.place = call ptr addrspace(11) @llvm.spv.resource.getpointer(target("spirv.VulkanBuffer", [0 x i32], 12, 1) %buffer, i32 %second)
  store i32 %size, ptr addrspace(11) %size.place
  ret void
}
