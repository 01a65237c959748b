; Every value goes through a variable, with its type in the metadata.
; LAUNCH: kernel=k args=buffer:0x00000000,value:0x06
; RESULT: 36
target triple = "spirv64-unknown-unknown"

define spir_kernel void @k(ptr addrspace(1) %out, i32 %n) noinline optnone {
  %pair = alloca { i32, float }
  %copy = alloca { i32, float }
  store i32 %n, ptr %pair, !tbaa !2
  call void @llvm.memcpy(ptr %copy, ptr %pair, i64 8, i1 false), !tbaa.struct !3
  %x = load i32, ptr %copy, !tbaa !2
  %square = mul nsw i32 %x, %x
  store i32 %square, ptr addrspace(1) %out, !tbaa !2
  ret void
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!1, !1, i64 0}
!3 = !{i64 0, i64 4, !2, i64 4, i64 4, !5}
!4 = !{!"float", !0, i64 0}
!5 = !{!4, !4, i64 0}
