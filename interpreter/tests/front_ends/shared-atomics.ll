; Four invocations add 5 each, and then each adds the sum to the buffer.
; LAUNCH: kernel=main global=4,1,1 local=4,1,1 args=0.0=buffer:0x01000000
; RESULT: 81
; FAILS: on LLVM 22 the barrier names no storage class.
target triple = "spirv1.6-unknown-vulkan1.3-compute"

%words = type target("spirv.VulkanBuffer", [0 x i32], 12, 1)
@name = private constant [2 x i8] c"o\00"
@sum = internal addrspace(3) global i32 undef

define void @main() "hlsl.shader"="compute" "hlsl.numthreads"="4,1,1" {
entry:
  %out = call %words @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
  %old = atomicrmw xchg ptr addrspace(3) @sum, i32 0 syncscope("workgroup") monotonic
  call void @llvm.spv.group.memory.barrier.with.group.sync()
  %before = atomicrmw add ptr addrspace(3) @sum, i32 5 syncscope("workgroup") monotonic
  call void @llvm.spv.group.memory.barrier.with.group.sync()
  %sum = load i32, ptr addrspace(3) @sum
  %to = call ptr addrspace(11) @llvm.spv.resource.getpointer(%words %out, i32 0)
  %last = atomicrmw add ptr addrspace(11) %to, i32 %sum syncscope("device") monotonic
  ret void
}
