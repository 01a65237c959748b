; The fraction of -1.25 is 0.75, which is also the median of 9, that and 0.5. Twenty times as much is 15.
; LAUNCH: kernel=k args=buffer:0x00000000,value:0x0000a0bf
; RESULT: 15
target triple = "spirv64-amd-amdhsa"

define spir_kernel void @k(ptr addrspace(1) %out, float %x) addrspace(4) {
  %fraction = call addrspace(4) float @llvm.amdgcn.fract.f32(float %x)
  %median = call addrspace(4) float @llvm.amdgcn.fmed3.f32(float 9.0, float %fraction, float 0.5)
  %scaled = fmul float %median, 20.0
  %word = fptoui float %scaled to i32
  %same = call addrspace(4) i32 @llvm.amdgcn.ds.bpermute(i32 0, i32 %word)
  store i32 %same, ptr addrspace(1) %out
  ret void
}

declare float @llvm.amdgcn.fract.f32(float) addrspace(4)
declare float @llvm.amdgcn.fmed3.f32(float, float, float) addrspace(4)
declare i32 @llvm.amdgcn.ds.bpermute(i32, i32) addrspace(4)
