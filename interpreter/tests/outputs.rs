//! What is compared beside a kernel's buffers: calls, a function's result, and a shader's other resources.

mod support;

use kernelsmith_model::{Binding, Comparison};
use support::{agrees, compile, kernel, reference, result};

const DECLARATIONS: &str = r#"
@format = private addrspace(2) constant [6 x i8] c"%d %s\00"
@text = private addrspace(2) constant [3 x i8] c"ab\00"
declare spir_func i32 @printf(ptr addrspace(2), ...)
declare spir_func i32 @elsewhere(i32, float)
declare spir_func i32 @pure(i32) memory(none)"#;

const CALLS: &str = "
%p = call spir_func i32 (ptr addrspace(2), ...) @printf(ptr addrspace(2) @format, i32 41, ptr addrspace(2) @text)
%q = call spir_func i32 @elsewhere(i32 42, float 1.0)
%unused = call spir_func i32 @pure(i32 43)
%r = call spir_func i32 @pure(i32 44)
store i32 %r, ptr addrspace(1) %out";

const FUNCTION: &str = r#"target triple = "spirv64-unknown-unknown"
define spir_func i32 @f(i32 %x, ptr %p) {
  store i32 5, ptr %p
  %y = add i32 %x, 3
  ret i32 %y
}"#;

const SHADER: &str = r#"; LAUNCH: kernel=main args=1.0=opaque,in.1=buffer:0x01000000,1.0[1]=buffer:0x07000000,0.0=image:u32x1:2x1x1:0x1000000020000000
target triple = "spirv1.6-unknown-vulkan1.3-vertex"
@a = private constant [2 x i8] c"a\00"
@t = private constant [2 x i8] c"t\00"
@in = external hidden thread_local addrspace(7) externally_initialized constant i32, !spirv.Decorations !0
@out = external hidden thread_local addrspace(8) global i32, !spirv.Decorations !2
define void @main() "hlsl.shader"="vertex" {
  %i = load i32, ptr addrspace(7) @in
  %buffer = call BUFFER @llvm.spv.resource.handlefrombinding(i32 1, i32 0, i32 2, i32 %i, ptr @a)
  %p = call ptr addrspace(11) @llvm.spv.resource.getpointer(BUFFER %buffer, i32 0)
  %x = load i32, ptr addrspace(11) %p
  %texels = call TEXELS @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @t)
  %q = call ptr addrspace(11) @llvm.spv.resource.getpointer(TEXELS %texels, i32 1)
  %y = load i32, ptr addrspace(11) %q
  %sum = add i32 %x, %y
  store i32 %sum, ptr addrspace(8) @out
  ret void
}
!0 = !{!1}
!1 = !{i32 30, i32 1}
!2 = !{!3}
!3 = !{i32 30, i32 2}"#;

/// What the first run leaves at a binding.
fn output(text: &str, binding: Binding) -> Vec<u8> {
    let reference = reference(text);
    let run = reference.runs().first().unwrap_or_else(|| panic!("{:?}", reference.skips()));
    run.buffers()[run.launch().args.iter().position(|argument| argument.binding == Some(binding)).unwrap()].bytes()
}

fn with_edit(text: &str, [old, new]: [&str; 2]) -> Comparison {
    assert!(text.contains(old), "{old}");
    reference(text).compare_spirv(&compile(&text.replace(old, new), &[]))
}

/// The text as it is agrees, each edit is caught, and the launch of the mismatch repeats it.
fn assert_caught(text: &str, edits: &[[&str; 2]]) {
    let unedited = with_edit(text, ["", ""]);
    assert!(agrees(&unedited), "{unedited:?}");
    for &edit in edits {
        let Comparison::Mismatch(found) = with_edit(text, edit) else { panic!("{edit:?} is missed") };
        let pinned = format!("{}\n{}", found.launch.line(), text.replace("; LAUNCH:", ";"));
        assert_eq!(with_edit(&pinned, edit), Comparison::Mismatch(found));
    }
}

#[test]
fn calls_are_recorded_in_order_with_their_arguments() {
    let text = kernel("args=buffer:4", CALLS, DECLARATIONS);
    let records = output(&text, Binding::Calls);
    let slot = |index: usize| u32::from_le_bytes(*records[8 * index..].first_chunk().unwrap());
    assert_eq!([slot(1), slot(4), slot(5), slot(6)], [41, 42, 1f32.to_bits(), 0]);
    let edits =
        [["i32 41", "i32 40"], ["%d %s", "%u %s"], ["ab\\", "ba\\"], ["float 1.0", "float 2.0"], ["i32 44", "i32 45"]];
    assert_caught(&text, &edits);
    assert!(agrees(&with_edit(&text, ["%unused = call spir_func i32 @pure(i32 43)", ""])));
}

#[test]
fn a_call_that_prints_nothing_may_be_dropped() {
    let call = CALLS.lines().nth(1).unwrap().replace("i32 41, ", "");
    let prints = kernel("args=buffer:4", &call, &DECLARATIONS.replace("%d %s", "%s\\00\\00\\00"));
    assert!(matches!(with_edit(&prints, [&call, ""]), Comparison::Mismatch(_)));
    assert!(agrees(&with_edit(&prints.replace("ab\\", "\\00b\\"), [&call, ""])));
}

#[test]
fn a_function_that_is_no_kernel_is_held_to_its_result_and_its_buffers() {
    let launched = format!("; LAUNCH: kernel=f args=value:0x04,buffer:4\n{FUNCTION}");
    assert_eq!(output(&launched, Binding::Result), [7, 0, 0, 0]);
    assert_caught(FUNCTION, &[["add i32", "sub i32"], ["i32 5", "i32 6"]]);
    assert!(matches!(with_edit(FUNCTION, ["i32", "i64"]), Comparison::Skip(_)));
}

#[test]
fn a_shader_reads_its_inputs_arrays_and_typed_buffers() {
    let text = SHADER
        .replace("BUFFER", r#"target("spirv.VulkanBuffer", [0 x i32], 12, 0)"#)
        .replace("TEXELS", r#"target("spirv.Image", i32, 5, 2, 0, 0, 2, 33)"#);
    assert_eq!(output(&text, "out.2".parse().unwrap()), [0x27, 0, 0, 0]);
    assert_caught(
        &text,
        &[["i32 2, i32 %i", "i32 2, i32 0"], ["%texels, i32 1", "%texels, i32 0"], ["30, i32 2", "30, i32 3"]],
    );
}

#[test]
fn a_variadic_function_reads_its_arguments_in_order() {
    let callee = "define internal i64 @second(i32 %count, ...) {
        %list = alloca ptr
        call void @llvm.va_start.p0(ptr %list)
        %a = va_arg ptr %list, i32
        %b = va_arg ptr %list, i64
        call void @llvm.va_end.p0(ptr %list)
        ret i64 %b
    }";
    let body = "%x = call i64 (i32, ...) @second(i32 2, i32 8, i64 9)\nstore i64 %x, ptr addrspace(1) %out";
    assert_eq!(result(&kernel("args=buffer:8", body, callee)), 9u64.to_le_bytes());
}
