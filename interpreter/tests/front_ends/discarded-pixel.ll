; Nothing is written after the discard.
; LAUNCH: kernel=main args=0.0=buffer:0x0000000000000000
; RESULT: 1 0
target triple = "spirv1.6-unknown-vulkan1.3-pixel"

%words = type target("spirv.VulkanBuffer", [0 x i32], 12, 1)
@name = private constant [2 x i8] c"o\00"

define void @main() "hlsl.shader"="pixel" {
entry:
  %out = call %words @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
  %to0 = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %out, i32 0)
  store i32 1, ptr addrspace(11) %to0
  %slope = call float @llvm.spv.fwidth(float 1.0)
  call void @llvm.spv.discard()
  %to1 = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %out, i32 1)
  store i32 2, ptr addrspace(11) %to1
  ret void
}
