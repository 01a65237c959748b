; Lanes 1 to 3 vote, which gives 14. Each lane adds the voters below it, and the first lane's 100.
; LAUNCH: kernel=k global=4,1,1 local=4,1,1 args=buffer:0x00000000000000000000000000000000,value:0x0100000064000000
; RESULT: 114 114 115 116
target triple = "spirv64-amd-amdhsa"

define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(2) byref({ i32, i32 }) align 4 %pair) addrspace(4) {
  %lane = call addrspace(4) i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %second = getelementptr i8, ptr addrspace(2) %pair, i64 4
  %base = load i32, ptr addrspace(2) %second
  %own = add i32 %base, %lane
  %first = call addrspace(4) i32 @llvm.amdgcn.readfirstlane.i32(i32 %own)
  %votes = icmp ne i32 %lane, 0
  %ballot = call addrspace(4) i32 @llvm.amdgcn.ballot.i32(i1 %votes)
  fence syncscope("workgroup") release
  call addrspace(4) void @llvm.amdgcn.s.barrier()
  %below = call addrspace(4) i32 @llvm.amdgcn.mbcnt.lo(i32 %ballot, i32 %first)
  %sum = add i32 %below, %ballot
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 %sum, ptr addrspace(1) %to
  ret void
}

declare i32 @llvm.amdgcn.mbcnt.lo(i32, i32) addrspace(4)
declare i32 @llvm.amdgcn.readfirstlane.i32(i32) addrspace(4)
declare i32 @llvm.amdgcn.ballot.i32(i1) addrspace(4)
declare void @llvm.amdgcn.s.barrier() addrspace(4)
