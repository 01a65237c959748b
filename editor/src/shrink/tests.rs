use std::convert::Infallible;

use kernelsmith_model::{Flags, Launch, Switch, Target};

use super::*;

const BUDGET: usize = 1000;

fn module(triple: &str, ir: &str) -> Reproducer {
    let launches = Launch::all_in(ir).unwrap();
    Reproducer { ir: ir.into(), target: Target::new(triple), flags: Flags::default(), launches }
}

fn shrunk(start: Reproducer, keep: Keep, fails: impl Fn(&Reproducer) -> bool) -> Reproducer {
    assert!(Flaws::of_text(&start).is_some() && fails(&start));
    let Ok(left) = shrink::<Infallible>(start, keep, BUDGET, |candidate| Ok(fails(&candidate).then_some(candidate)));
    left
}

/// What is left of a kernel's text if the judge only asks for these words, without the triple and blank lines.
fn left_with(ir: &str, keep: Keep, words: &[&str]) -> String {
    let left = shrunk(module("spirv64", ir), keep, |it| words.iter().all(|word| it.ir.contains(word)));
    left.ir.lines().filter(|line| !line.is_empty() && !line.starts_with("target")).collect::<Vec<_>>().join("\n")
}

#[test]
fn unoptimized_code_with_helpers_and_loops_becomes_one_operation_whose_result_is_used() {
    let ir = r#"source_filename = "mine.cl"
@unused = addrspace(1) global i32 5
define dso_local spir_kernel void @other(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p
  ret void
}
define dso_local spir_kernel void @k(ptr addrspace(1) noundef %out, i32 %n, float %f) #0 !kernel_arg_type !0 {
entry:
  %slot = alloca i32
  store i32 0, ptr %slot
  br label %loop
loop:
  %i = load i32, ptr %slot
  %value = tail call spir_func i32 @helper(i32 %i, i32 %n)
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %i
  store i32 %value, ptr addrspace(1) %at, !nontemporal !1
  %next = add nsw i32 %i, 1
  store i32 %next, ptr %slot
  switch i32 %next, label %loop [ i32 9, label %end ]
end:
  ret void
}
define spir_func i32 @helper(i32 %a, i32 %b) #0 {
  %amount = and i32 %b, 31
  %shifted = shl nuw i32 %b, %amount
  ret i32 %shifted
}
attributes #0 = { convergent noinline optnone "frame-pointer"="all" }
!spirv.ExecutionMode = !{!2}
!0 = !{!"int*", !"int", !"float"}
!1 = !{i32 1}
!2 = !{ptr @other, i32 31}"#;
    let expected = "define spir_kernel void @k(ptr addrspace(1) %out, i32 %a) {
entry:
  %0 = shl i32 %a, %a
  store i32 %0, ptr addrspace(1) %out, align 4
  ret void
}";
    assert_eq!(left_with(ir, Keep::default(), &[" = shl "]), expected);
}

const BUILTIN: &str = r#"define spir_kernel void @k(ptr addrspace(1) %out, target("spirv.Pipe", 0) %pipe, i32 %a) {
  %packet = alloca i32
  store i32 7, ptr %packet
  %generic = addrspacecast ptr %packet to ptr addrspace(4)
  %wide = sext i32 %a to i64
  %index = and i64 %wide, 3
  %got = call i32 @__builtin(target("spirv.Pipe", 0) %pipe, ptr addrspace(4) %generic, i64 %index, i32 4)
  store i32 %got, ptr addrspace(1) %out
  %noise = udiv i32 %a, 7
  store i32 %noise, ptr addrspace(1) %out
  ret void
}
declare i32 @__builtin(target("spirv.Pipe", 0), ptr addrspace(4), i64, i32)"#;

#[test]
fn a_builtin_keeps_its_handle_its_constants_and_the_variable_that_it_reads() {
    let left = left_with(BUILTIN, Keep::default(), &["call i32 @__builtin"]);
    assert!(left.contains(r#"(target("spirv.Pipe", 0) %a0, ptr addrspace(4) %1, i64 %a1, i32 4)"#), "{left}");
    assert!(left.contains("0) %a0, i64 %a1) {") && left.contains("store i32 7, ptr %0"), "{left}");
    assert!(!left.contains("udiv"), "{left}");
}

#[test]
fn guards_stay_if_they_are_asked_for() {
    let left = left_with(BUILTIN, Keep { guards: true, ..Keep::default() }, &["call i32 @__builtin"]);
    assert!(left.contains("%3 = and i64 %2, 3") && !left.contains("udiv"), "{left}");

    let branching = "define spir_kernel void @k(i32 %a) {
  %fits = icmp ult i32 %a, 4
  br i1 %fits, label %then, label %end
then:
  call void @__builtin(i32 %a)
  br label %end
end:
  ret void
}
declare void @__builtin(i32)";
    for guards in [false, true] {
        let left = left_with(branching, Keep { guards, ..Keep::default() }, &["call void"]);
        assert_eq!((left.contains("icmp ult i32 %a, 4"), left.contains("br i1 %0")), (guards, guards), "{left}");
    }
}

#[test]
fn an_entry_point_stays_though_the_failure_needs_none() {
    let ir = "@g = addrspace(1) global i7 0\ndefine spir_kernel void @k(i32 %a) {\n  ret void\n}";
    assert!(left_with(ir, Keep::default(), &["@g"]).ends_with("define spir_kernel void @k() {\nentry:\n  ret void\n}"));
}

#[test]
fn no_loop_becomes_endless_and_no_divisor_zero() {
    let ir = "define spir_kernel void @k(ptr addrspace(1) %out, i7 %a) {
entry:
  br label %loop
loop:
  %narrow = load i7, ptr addrspace(1) %out
  %divisor = zext i7 %narrow to i9
  %quotient = udiv i9 5, %divisor
  store i9 %quotient, ptr addrspace(1) %out
  %done = icmp eq i7 %narrow, %a
  br i1 %done, label %end, label %loop
end:
  ret void
}";
    let left = left_with(ir, Keep::default(), &["udiv", "label %end, label %loop"]);
    assert!(left.contains("udiv i9 1, 1") && left.contains("br i1 %done"), "{left}");
}

#[test]
fn a_shader_keeps_its_stage_and_its_tokens_and_gains_no_parameter() {
    let ir = r#"define void @main() #0 {
  %token = call token @llvm.experimental.convergence.entry()
  %first = call i32 @__wave(i32 1) [ "convergencectrl"(token %token) ]
  %second = call i32 @__wave(i32 %first) [ "convergencectrl"(token %token) ]
  ret void
}
declare i32 @__wave(i32) convergent
attributes #0 = { convergent noinline "hlsl.numthreads"="1,1,1" "hlsl.shader"="compute" }"#;
    let left_of = |ir: &str| {
        shrunk(module("spirv-unknown-vulkan1.3-compute", ir), Keep::default(), |it| it.ir.contains("%second")).ir
    };
    assert!(left_of(ir).contains("@__wave(i32 %first)"), "the tables don't say that this argument can vary");
    let left = left_of(&ir.replace("@__wave", "@llvm.spv.wave.reduce.sum.i32"));
    assert!(left.contains("define void @main() #0") && !left.contains("%first"), "{left}");
    assert!(left.contains(r#"[ "convergencectrl"(token %token) ]"#), "{left}");
    assert!(left.contains(r#"{ convergent "hlsl.numthreads"="1,1,1" "hlsl.shader"="compute" }"#), "{left}");
}

#[test]
fn metadata_for_each_argument_keeps_the_arguments_and_goes_with_its_function() {
    let ir = r#"define spir_kernel void @gone() {
  ret void
}
define spir_kernel void @k(i32 %a, i32 %b) !kernel_arg_type !0 {
  ret void
}
!spirv.ExecutionMode = !{!1, !2}
!0 = !{!"int", !"int"}
!1 = !{ptr @gone, i32 31}
!2 = !{ptr @k, i32 31}"#;
    let left = left_with(ir, Keep::default(), &["!kernel_arg_type", "ptr @k, i32 31"]);
    assert!(left.contains("@k(i32 %a0, i32 %a1)") && left.contains("!spirv.ExecutionMode = !{!0}"), "{left}");
    assert!(!left.contains("gone") && !left.contains("poison"), "{left}");
}

#[test]
fn a_helper_that_has_to_stay_loses_its_unused_parameters() {
    let ir = "define spir_kernel void @k(i8 %a, i16 %b) {
  call spir_func void @helper(i8 %a, i16 signext %b)
  ret void
}
define internal spir_func void @helper(i8 %x, i16 signext %y) {
  call void @__use(i16 %y)
  ret void
}
declare void @__use(i16)";
    let left = left_with(ir, Keep::default(), &["call spir_func void @helper", "call void @__use"]);
    assert!(
        left.starts_with("define spir_kernel void @k(i16 %a) {\nentry:\n  call spir_func void @helper(i16 signext %a)"),
        "{left}"
    );
}

#[test]
fn a_pinned_launch_loses_what_is_not_touched() {
    let ir = format!(
        "; LAUNCH: kernel=k global=8,2,1 local=4,2,1 args=value:0x01,buffer:0x{},value:0x02
define spir_kernel void @k(i8 %unused, ptr addrspace(1) %out, i8 %a) {{
  store i8 %a, ptr addrspace(1) %out
  ret void
}}",
        "ab".repeat(4096)
    );
    let touched = "ab".repeat(12);
    let fails = |it: &Reproducer| it.ir.contains("store i8 %a") && it.launches[0].to_string().contains(&touched);
    let expected = format!("kernel=k global=1,1,1 local=1,1,1 args=buffer:0x{touched},value:0x02");
    assert_eq!(shrunk(module("spirv64", &ir), Keep::default(), fails).launches[0].to_string(), expected);
}

#[test]
fn a_pinned_image_is_cropped_around_the_texel_that_matters() {
    let ir = r#"; LAUNCH: kernel=k args=image:u32x1:3x2x1:0x010000000200000003000000040000000500000006000000
define spir_kernel void @k(target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0) %image) {
  ret void
}"#;
    let left = shrunk(module("spirv64", ir), Keep::default(), |it| it.launches[0].to_string().contains("05000000"));
    assert_eq!(left.launches[0].args, ["image:u32x1:2x2x1:0x01000000020000000400000005000000".parse().unwrap()]);
}

#[test]
fn only_the_flags_that_the_failure_needs_are_left() {
    let mut start = module("spirv64v1.2-unknown-unknown", "define spir_kernel void @k() {\n  ret void\n}");
    (start.flags.extensions, start.flags.switches) = (vec!["+A".into(), "+B".into()], [Switch::OpNames].into());
    let left = |extensions| {
        shrunk(start.clone(), Keep { extensions, ..Keep::default() }, |it| it.flags.extensions.contains(&"+B".into()))
    };
    assert_eq!(left(true).flags.options(), ["--spirv-ext=+A,+B"]);
    assert_eq!(left(false).flags.options(), ["--spirv-ext=+B"]);
    assert!(left(false).ir.contains("\"spirv64-unknown-unknown\""));
}

#[test]
fn the_budget_bounds_the_tries() {
    let (start, mut tries) = (module("spirv64", BUILTIN), 0);
    let never = |_| {
        tries += 1;
        Ok(None)
    };
    assert_eq!(shrink::<Infallible>(start.clone(), Keep::default(), 3, never), Ok(start));
    assert_eq!(tries, 3);
}

/// The instructions of what is left, but for the last `ret`, if the judge only asks for these words.
fn code_with(triple: &str, ir: &str, words: &[&str]) -> Vec<String> {
    let left = shrunk(module(triple, ir), Keep::default(), |it| words.iter().all(|word| it.ir.contains(word)));
    left.ir.lines().filter_map(|line| line.strip_prefix("  ")).filter(|&it| it != "ret void").map(Into::into).collect()
}

#[test]
fn kernels_that_differ_in_all_but_what_fails_end_as_one() {
    let for_amd = "define protected spir_kernel void @k(<4 x double> %x, ptr addrspace(1) %p) addrspace(4) {
start:
  %product = fmul <4 x double> %x, splat (double 2.5)
  %result = call addrspace(4) <4 x double> @llvm.sqrt.v4f64(<4 x double> %product)
  %generic = addrspacecast ptr addrspace(1) %p to ptr addrspace(4)
  store <4 x double> %result, ptr addrspace(4) %generic
  ret void
}
declare <4 x double> @llvm.sqrt.v4f64(<4 x double>) addrspace(4)";
    let converted = "define spir_kernel void @k(ptr addrspace(1) %buffer, half %h) {
  %root = call half @llvm.sqrt.f16(half %h)
  %small = fcmp olt half %root, 1.0
  %wide = zext i1 %small to i64
  store i64 %wide, ptr addrspace(1) %buffer
  ret void
}
declare half @llvm.sqrt.f16(half)";
    let expected = r#"target triple = "spirv64-unknown-unknown"

define spir_kernel void @k(ptr addrspace(1) %out, float %a) {
entry:
  %0 = call float @llvm.sqrt.f32(float %a)
  store float %0, ptr addrspace(1) %out, align 4
  ret void
}

declare float @llvm.sqrt.f32(float)"#;
    for (triple, ir) in [("spirv64-amd-amdhsa", for_amd), ("spirv64-unknown-unknown", converted)] {
        assert_eq!(shrunk(module(triple, ir), Keep::default(), |it| it.ir.contains("@llvm.sqrt")).ir.trim(), expected);
    }
}

#[test]
fn what_only_a_vendor_allows_keeps_its_triple() {
    for (parameter, needed) in [
        ("ptr addrspace(4) %p", "store i32 0, ptr addrspace(4) %p"),
        ("ptr addrspace(2) byref(i32) %p", "load volatile i32, ptr addrspace(2) %p"),
        ("", r#"fence syncscope("agent") acquire"#),
        ("", "call void @llvm.amdgcn.s.barrier()"),
    ] {
        let ir = format!("define spir_kernel void @k({parameter}) {{\n  {needed}\n  ret void\n}}");
        let fails = |it: &Reproducer| it.ir.contains(needed.trim_end_matches("%p"));
        assert!(shrunk(module("spirv64-amd-amdhsa", &ir), Keep::default(), fails).target.is_amd(), "{needed}");
    }
}

#[test]
fn a_scope_that_every_target_has_needs_no_vendor() {
    let ir = "define spir_kernel void @k() addrspace(4) {\n  fence syncscope(\"workgroup\") release\n  ret void\n}";
    let left = shrunk(module("spirv64-amd-amdhsa", ir), Keep::default(), |it| it.ir.contains("fence"));
    assert_eq!(left.target.triple(), "spirv64-unknown-unknown");
}

#[test]
fn types_stay_where_a_builtin_or_an_address_depends_on_them() {
    let builtin = "define spir_kernel void @k(ptr addrspace(1) %out, double %a) {
  %root = call double @_Z4sqrtd(double %a)
  store double %root, ptr addrspace(1) %out
  ret void
}
declare double @_Z4sqrtd(double)";
    assert_eq!(code_with("spirv64", builtin, &["call"])[0], "%0 = call double @_Z4sqrtd(double %a)");
    let offset = "define spir_kernel void @k(ptr addrspace(1) %out) {
  %at = getelementptr i8, ptr addrspace(1) %out, i32 2
  store i16 0, ptr addrspace(1) %at
  ret void
}";
    assert_eq!(code_with("spirv64", offset, &["i32 2"])[1], "store i16 0, ptr addrspace(1) %0, align 2");
}

#[test]
fn operations_and_constants_become_plain_unless_they_steer() {
    let ir = "define spir_kernel void @k(ptr addrspace(1) %out, i32 %a) {
  %odd = or i32 %a, 5
  %quotient = udiv i32 7, %odd
  %mixed = xor i32 %quotient, 99
  store i32 %mixed, ptr addrspace(1) %out
  ret void
}";
    let fails = |it: &Reproducer| it.ir.contains("udiv i32 7, %") && it.ir.matches("\n  %").count() == 3;
    let left = shrunk(module("spirv64", ir), Keep::default(), fails).ir;
    assert!(left.contains("%0 = or i32 %a, 5") && left.contains("%2 = add i32 %1, 1"), "{left}");
}

#[test]
fn a_variable_loses_the_members_and_the_stores_that_nothing_reads() {
    let ir = "@tile = internal addrspace(3) global { i64, [4 x i32] } undef
define spir_kernel void @k(ptr addrspace(1) %out, i32 %a) {
  %at = getelementptr { i64, [4 x i32] }, ptr addrspace(3) @tile, i32 0, i32 1, i32 2
  store i32 5, ptr addrspace(3) %at
  store i32 %a, ptr addrspace(3) %at
  %again = load i32, ptr addrspace(3) %at
  store i32 %again, ptr addrspace(1) %out
  ret void
}";
    let expected = [
        "store i32 0, ptr addrspace(3) @g, align 4",
        "%0 = load i32, ptr addrspace(3) @g, align 4",
        "store i32 %0, ptr addrspace(1) %out, align 4",
    ];
    assert_eq!(code_with("spirv64", ir, &["load i32, ptr addrspace(3)"]), expected);
}

#[test]
fn each_element_that_a_builtin_reads_keeps_its_store_and_a_mask_becomes_zero() {
    let ir = "; LAUNCH: kernel=k args=value,value
define spir_kernel void @k(i64 %a, i64 %b) {
  %sizes = alloca [2 x i64]
  store i64 %a, ptr %sizes
  %second = getelementptr i64, ptr %sizes, i64 1
  store i64 %a, ptr %second
  %index = and i64 %b, 1
  call void @__builtin(ptr %sizes, i64 %index)
  ret void
}
declare void @__builtin(ptr, i64)";
    // Only a run would show that any index is too wide.
    let fails = |it: &Reproducer| it.ir.contains("call") && (it.ir.contains("and") || it.ir.contains("i64 0)"));
    let left = shrunk(module("spirv64", ir), Keep::default(), fails).ir;
    assert!(left.contains("store i64 %a, ptr %0") && left.contains("store i64 %a, ptr %1"), "{left}");
    assert!(left.contains("@__builtin(ptr %0, i64 0)"), "{left}");
}

#[test]
fn a_shaders_resources_are_numbered_anew_in_its_launch_too() {
    let ir = r#"; LAUNCH: kernel=main args=0.0=buffer:4,2.7=buffer:64
@name = private constant [8 x i8] c"results\00"
define void @main() "hlsl.numthreads"="1,1,1" "hlsl.shader"="compute" {
  %buffer = call BUFFER @llvm.spv.resource.handlefrombinding(i32 2, i32 7, i32 1, i32 0, ptr @name)
  %from = call ptr addrspace(11) @llvm.spv.resource.getpointer(BUFFER %buffer, i32 3)
  %value = load i32, ptr addrspace(11) %from
  %to = call ptr addrspace(11) @llvm.spv.resource.getpointer(BUFFER %buffer, i32 9)
  store i32 %value, ptr addrspace(11) %to
  ret void
}"#
    .replace("BUFFER", r#"target("spirv.VulkanBuffer", [0 x i32], 12, 1)"#);
    let left = shrunk(module("spirv-unknown-vulkan1.3-compute", &ir), Keep::default(), |it| it.ir.contains("load"));
    assert!(left.launches[0].to_string().ends_with(" args=0.0=buffer:64"), "{}", left.launches[0]);
    for part in [r#"c"r0\00""#, "(i32 0, i32 0, i32 1, i32 0, ptr @c)", "%0, i32 0)", "i32 %2, ptr addrspace(11) %1"] {
        assert!(left.ir.contains(part), "{part}: {}", left.ir);
    }
    assert_eq!(shrunk(left.clone(), Keep::default(), |it| it.ir.contains("load")), left);
}

#[test]
fn a_constrained_intrinsic_stays_in_a_strict_function() {
    let ir = r#"define spir_kernel void @k(ptr addrspace(1) %out, float %x) {
  %r = call spir_func float @strict(float %x)
  store float %r, ptr addrspace(1) %out
  ret void
}
define internal spir_func float @strict(float %x) noinline strictfp {
  %r = call float @llvm.experimental.constrained.floor.f32(float %x, metadata !"fpexcept.ignore") strictfp
  ret float %r
}"#;
    let left = left_with(ir, Keep::default(), &["call float @llvm.experimental.constrained.floor"]);
    let home = left.split("define ").find(|function| function.contains("call float @llvm.")).unwrap();
    assert!(home.lines().next().unwrap().contains(" #"), "{left}");
}

#[test]
fn a_builtin_keeps_its_extension() {
    let ir = "define spir_kernel void @k(float %x) {
  %r = call spir_func float @_Z25__spirv_RoundFToTF32INTELf(float %x)
  ret void
}
declare spir_func float @_Z25__spirv_RoundFToTF32INTELf(float)";
    let (mut start, needed) = (module("spirv64", ir), "+SPV_INTEL_tensor_float32_conversion");
    start.flags.extensions = vec![needed.into(), "+SPV_KHR_bit_instructions".into()];
    let left = shrunk(start, Keep::default(), |it| it.ir.contains("call spir_func"));
    assert_eq!(left.flags.extensions, [needed]);
}

#[test]
fn an_extension_goes_with_its_builtins_even_if_the_compiler_dies_early() {
    let (of_builtins, of_types) = ("+SPV_INTEL_tensor_float32_conversion", "+SPV_ALTERA_arbitrary_precision_integers");
    let left = |callee: &str| {
        let ir = format!("define void @f() {{\n  call void @{callee}()\n  ret void\n}}\ndeclare void @{callee}()");
        let mut start = module("spirv64", &ir);
        start.flags.extensions = vec![of_builtins.into(), of_types.into()];
        shrunk(start, Keep { extensions: true, ..Keep::default() }, |it| it.ir.contains("call ")).flags.extensions
    };
    assert_eq!(left("llvm.debugtrap"), [of_types]);
    assert_eq!(left("__spirv_NewerThanOurTables"), [of_builtins, of_types]);
}

#[test]
fn an_import_loses_its_arguments_and_a_builtin_does_not() {
    let left = |callee: &str| {
        let ir = format!(
            "@g = internal addrspace(1) global i32 1
             define spir_kernel void @k(ptr addrspace(1) %out, i32 %a) {{
               %twice = add i32 %a, %a
               %r = call i32 @{callee}(i32 %twice, ptr addrspace(1) @g)
               store i32 %r, ptr addrspace(1) %out
               ret void
             }}
             declare i32 @{callee}(i32, ptr addrspace(1))"
        );
        left_with(&ir, Keep::default(), &["= call i32"])
    };
    let of_import = left("theirs");
    assert!(of_import.contains("call i32 @theirs()") && !of_import.contains("@g") && !of_import.contains("= add"));
    assert!(left("__spirv_Unknown").contains("ptr addrspace(1) @g)"));
}

#[test]
fn the_guard_of_a_builtins_argument_is_not_cut_in_two() {
    let ir = "define spir_kernel void @k(i32 %a) {
  %low = and i32 %a, 3
  %order = add i32 %low, 2
  call spir_func void @__spirv_Ordered(i32 %order)
  ret void
}
declare spir_func void @__spirv_Ordered(i32)";
    let left = left_with(ir, Keep::default(), &["and i32", "call spir_func"]);
    assert!(left.contains("add i32 %0, 2"), "{left}");
}
