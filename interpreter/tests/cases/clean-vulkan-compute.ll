target triple = "spirv-unknown-vulkan1.3-compute"

@.str = private unnamed_addr constant [3 x i8] c"In\00", align 1
@.str.2 = private unnamed_addr constant [4 x i8] c"Out\00", align 1

define void @main() local_unnamed_addr #0 {
entry:
  %0 = tail call target("spirv.VulkanBuffer", [0 x i32], 12, 1) @llvm.spv.resource.handlefrombinding.tspirv.VulkanBuffer_a0i32_12_1t(i32 0, i32 0, i32 1, i32 0, ptr nonnull @.str)
  %1 = tail call i32 @llvm.spv.thread.id.i32(i32 0)
  %2 = tail call noundef align 4 dereferenceable(4) ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0i32_12_1t(target("spirv.VulkanBuffer", [0 x i32], 12, 1) %0, i32 %1)
  %3 = load i32, ptr addrspace(11) %2, align 4
  %and.i = and i32 %3, 7
  %cmp.i1.not = icmp eq i32 %and.i, 0
  br i1 %cmp.i1.not, label %_Z4mainDv3_j.exit, label %for.body.i

for.body.i:                                       ; preds = %entry, %for.inc.i
  %i.0.i3 = phi i32 [ %inc.i, %for.inc.i ], [ 0, %entry ]
  %r.0.i2 = phi i32 [ %r.2.i, %for.inc.i ], [ 1, %entry ]
  %and2.i = and i32 %r.0.i2, 4
  %tobool.not.i = icmp eq i32 %and2.i, 0
  br i1 %tobool.not.i, label %if.end.i, label %if.then.i

if.then.i:                                        ; preds = %for.body.i
  %add.i = add i32 %r.0.i2, %3
  br label %for.inc.i

if.end.i:                                         ; preds = %for.body.i
  %rem.i = urem i32 %r.0.i2, 3
  switch i32 %rem.i, label %sw.default.i [
    i32 0, label %sw.bb.i
    i32 1, label %sw.bb3.i
  ]

sw.bb.i:                                          ; preds = %if.end.i
  %mul.i = mul i32 %r.0.i2, 5
  br label %sw.epilog.i

sw.bb3.i:                                         ; preds = %if.end.i
  %add4.i = add nuw nsw i32 %i.0.i3, 2
  %xor.i = xor i32 %add4.i, %r.0.i2
  br label %sw.epilog.i

sw.default.i:                                     ; preds = %if.end.i
  %add5.i = add i32 %r.0.i2, 7
  br label %sw.epilog.i

sw.epilog.i:                                      ; preds = %sw.default.i, %sw.bb3.i, %sw.bb.i
  %r.1.i = phi i32 [ %add5.i, %sw.default.i ], [ %mul.i, %sw.bb.i ], [ %xor.i, %sw.bb3.i ]
  %cmp6.i = icmp eq i32 %r.1.i, 77
  br i1 %cmp6.i, label %_Z4mainDv3_j.exit, label %for.inc.i

for.inc.i:                                        ; preds = %sw.epilog.i, %if.then.i
  %r.2.i = phi i32 [ %add.i, %if.then.i ], [ %r.1.i, %sw.epilog.i ]
  %inc.i = add nuw nsw i32 %i.0.i3, 1
  %exitcond.not = icmp eq i32 %inc.i, %and.i
  br i1 %exitcond.not, label %_Z4mainDv3_j.exit, label %for.body.i

_Z4mainDv3_j.exit:                                ; preds = %sw.epilog.i, %for.inc.i, %entry
  %r.3.i = phi i32 [ 1, %entry ], [ %r.2.i, %for.inc.i ], [ 77, %sw.epilog.i ]
  %4 = tail call target("spirv.VulkanBuffer", [0 x i32], 12, 1) @llvm.spv.resource.handlefrombinding.tspirv.VulkanBuffer_a0i32_12_1t(i32 0, i32 1, i32 1, i32 0, ptr nonnull @.str.2)
  %5 = tail call noundef align 4 dereferenceable(4) ptr addrspace(11) @llvm.spv.resource.getpointer.p11.tspirv.VulkanBuffer_a0i32_12_1t(target("spirv.VulkanBuffer", [0 x i32], 12, 1) %4, i32 %1)
  store i32 %r.3.i, ptr addrspace(11) %5, align 4
  ret void
}

attributes #0 = { "hlsl.numthreads"="8,1,1" "hlsl.shader"="compute" }

