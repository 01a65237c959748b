//! Entry points, their launches, and what they may import.

mod support;

use kernelsmith_model::*;
use support::*;

/// It can't be run, since it takes a sampler.
const WITH_SAMPLER: &str =
    "define spir_kernel void @k(ptr addrspace(1) %p, target(\"spirv.Sampler\") %s, i32 %unused) {\n  ret void\n}\n";

#[test]
fn a_changed_interface_is_wrong_code_even_if_the_kernel_cant_be_run() {
    for (edit, cause) in [
        ("s/@k(/@other(/", "lost entry point"),
        ("s/spir_kernel/spir_func/", "lost entry point"),
        ("s/, i32 %unused//", "number of parameters"),
        ("s/i32 %unused/i64 %unused/", "type of a parameter"),
        ("s/addrspace(1) %p/addrspace(3) %p/", "type of a parameter"),
    ] {
        let request = Request { levels: Levels::Only(Level::O0), ..ir("k.ll", WITH_SAMPLER) };
        let outcome = planted("llc", edit).1.run(&request).unwrap();
        assert_eq!(outcome.signature().unwrap().to_string(), format!("wrong-code: changed interface ({cause})"));
    }
    let outcome = planted("opt", "s/@k(/@other(/").1.run(&ir("k.ll", WITH_SAMPLER)).unwrap();
    assert_eq!(outcome.signature(), Some(&Signature::Misoptimized(MismatchKind::ChangedInterface)));
}

#[test]
fn the_passes_may_drop_an_internal_kernel() {
    let text = format!("{WITH_SAMPLER}define internal spir_kernel void @dropped() {{ ret void }}");
    assert_eq!(runner(PERSISTENT).run(&ir("k.ll", text)).unwrap().failures, []);
}

#[test]
fn a_launch_that_does_not_fit_is_bad_input() {
    let kernel =
        "define spir_kernel void @k(ptr addrspace(1) %p, i32 %a) !reqd_work_group_size !{i32 1, i32 1, i32 1} {
      ret void }";
    let (mut runner, shader) = (runner(PERSISTENT), case_text("clean-vulkan-compute.ll"));
    for (launch, text, cause) in [
        ("kernel=typo", kernel, "\"typo\" names no kernel"),
        ("kernel=k args=buffer:4", kernel, "1 arguments for 2 parameters"),
        ("kernel=k args=value,value", kernel, "buffer:1024 for argument 0"),
        ("kernel=k args=local:4,value", kernel, "buffer:1024 for argument 0"),
        ("kernel=k args=opaque,buffer:4", kernel, "value for argument 1"),
        ("kernel=k args=buffer:4,value:0x0000000000", kernel, "5 bytes for argument 1, which takes 4"),
        ("kernel=k args=buffer:4,value,0.0=buffer:4", kernel, "only a shader"),
        ("kernel=k global=2,1,1 local=2,1,1 args=buffer:4,value", kernel, "local=1,1,1"),
        ("kernel=main global=8,1,1 local=8,1,1 args=0.0=buffer:64", &shader, "0.1=buffer"),
    ] {
        let outcome = runner.run(&ir("k.ll", format!("; LAUNCH: {launch}\n{text}"))).unwrap();
        assert_eq!(outcome.verdict(), Verdict::BadInput, "{launch}");
        assert!(outcome.failures[0].message.contains(cause), "{}", outcome.failures[0].message);
    }
}

#[test]
fn the_extensions_of_amds_triple_are_off_for_the_next_module() {
    let mut runner = runner(PERSISTENT);
    assert_eq!(runner.run(&case("clean-amd-intrinsic.ll")).unwrap().verdict(), Verdict::Ok);
    assert_eq!(runner.run(&case("unsupported-bfloat.ll")).unwrap().verdict(), Verdict::Unsupported);
}

#[test]
fn amds_intrinsics_and_dynamic_local_memory_are_run() {
    let dynamic = case_text("clean-dynamic-local-memory.ll");
    let on_amd = dynamic.replace("unknown-unknown", "amd-amdhsa");
    let generic = on_amd.replace("store i32 4,", "%m = call i32 @llvm.smax.i32(i32 1, i32 4)\n store i32 %m,");
    let hidden = on_amd.replace("external", "external hidden");
    let mut runner = runner(PERSISTENT);
    for text in [case_text("clean-amd-intrinsic.ll"), dynamic, on_amd, generic, hidden] {
        let outcome = runner.run(&ir("k.ll", &text)).unwrap();
        let is_compared = |output: &Output| output.agreed.is_some_and(|bytes| bytes.compared > 0);
        assert!(outcome.outputs.iter().all(is_compared), "{text}\n{outcome:?}");
    }
    let unknown = case_text("clean-amd-intrinsic.ll").replace("workitem.id.x", "groupstaticsize");
    let outcome = runner.run(&ir("k.ll", unknown)).unwrap();
    assert_eq!((outcome.verdict(), outcome.skip().unwrap().reason), (Verdict::Ok, SkipReason::UnsupportedIr));
}

#[test]
fn a_shader_has_to_keep_its_stage() {
    let text = "target triple = \"spirv1.6-unknown-vulkan1.3-pixel\"
      define void @main() \"hlsl.shader\"=\"pixel\" { ret void }";
    let request = Request { levels: Levels::Only(Level::O0), ..ir("pixel.ll", text) };
    assert_eq!(runner(PERSISTENT).run(&request).unwrap().failures, []);
    let outcome = planted("llc", "s/=\"pixel\"/=\"vertex\"/").1.run(&request).unwrap();
    assert_eq!(outcome.signature().unwrap().to_string(), "wrong-code: changed interface (shader stage)");
}

#[test]
fn symbols_have_to_keep_their_linkage() {
    let text = "@defined = weak addrspace(1) global i32 1
      @hidden = hidden addrspace(1) global i32 1
      @declared = external addrspace(1) global i32
      define spir_func void @exported() { ret void }
      define linkonce_odr spir_func void @discardable() { ret void }
      define spir_kernel void @k() {
        store i32 1, ptr addrspace(1) @declared
        ret void
      }";
    assert_eq!(runner(PERSISTENT).run(&ir("k.ll", text)).unwrap().failures, []);
    for (edit, cause) in [
        ("s/= weak/= internal/", "lost export of a variable"),
        ("s/define spir_func/define internal spir_func/", "lost export of a function"),
        ("s/external addrspace(1) global i32/internal addrspace(1) global i32 undef/", "lost import of a variable"),
    ] {
        let request = Request { levels: Levels::Only(Level::O0), ..ir("k.ll", text) };
        let outcome = planted("llc", edit).1.run(&request).unwrap();
        assert_eq!(outcome.signature().unwrap().to_string(), format!("wrong-code: changed interface ({cause})"));
    }
}

#[test]
fn an_array_in_a_constant_buffer_has_to_keep_to_its_rows() {
    let shader = |padding: u32| {
        let row = format!("<{{ float, target(\"spirv.Padding\", {padding}) }}>");
        let handle = format!("target(\"spirv.VulkanBuffer\", <{{ [2 x {row}] }}>, 2, 0)");
        let text = format!(
            "target triple = \"spirv1.6-unknown-vulkan1.3-compute\"
            @name = private constant [2 x i8] c\"b\\00\"
            @copy = internal addrspace(10) global float 0.0
            define void @main() \"hlsl.numthreads\"=\"1,1,1\" \"hlsl.shader\"=\"compute\" {{
              %handle = call {handle} @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
              %first = call ptr addrspace(12) @llvm.spv.resource.getpointer({handle} %handle, i32 0)
              %value = load float, ptr addrspace(12) %first
              store float %value, ptr addrspace(10) @copy
              ret void
            }}"
        );
        Request { levels: Levels::Only(Level::O0), ..ir("rows.ll", text) }
    };
    // The second array's stride is no whole row, and its IR doesn't ask for one.
    for padding in [12, 16] {
        assert_eq!(runner(PERSISTENT).run(&shader(padding)).unwrap().failures, []);
    }
    let outcome = planted("llc", "s/Padding\", 12/Padding\", 16/g").1.run(&shader(12)).unwrap();
    let expected = "wrong-code: changed interface (array stride in a constant buffer)";
    assert_eq!(outcome.signature().unwrap().to_string(), expected);
}
