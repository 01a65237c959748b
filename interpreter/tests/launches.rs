//! The `; LAUNCH:` line, and what is made up where there is none.

mod support;

use inkwell::context::Context;
use kernelsmith_interpreter::Settings;
use kernelsmith_model::{Data, Launch};
use support::{kernel, parse, reference, reference_with};

#[test]
fn a_launch_survives_printing() {
    for text in [
        "kernel=k global=4,2,1 local=2,1,1 args=buffer:256,buffer:0x00ff,local:8,value,value:0x01,opaque",
        "kernel=main global=4,1,1 local=4,1,1 args=0.1=buffer:64,push=buffer:0x",
        "kernel=k global=1,1,1 local=1,1,1 args=image:f32x4:5x4x1,image:f16x1:2x1x1:0x003c0040,sampler:normalized:mirrored-repeat:linear",
        "kernel=k global=1,1,1 local=1,1,1 args=1.0[2]=opaque,implicit.1.2.counter=buffer:4,in.builtin.15=buffer:16,out.0=output:4,calls=output:8,result=output:4",
        "kernel=two\\20words global=1,1,1 local=1,1,1 args=",
    ] {
        assert_eq!(text.parse::<Launch>().unwrap().to_string(), text);
    }
}

#[test]
fn a_file_as_people_save_it_has_the_same_launches() {
    let clean = Launch::all_in("; LAUNCH: kernel=a args=value\n; LAUNCH: kernel=b\n").unwrap();
    assert_eq!(clean.len(), 2);
    assert_eq!(Launch::all_in("\u{feff}; LAUNCH: kernel=a args=value\r\n; LAUNCH: kernel=b").unwrap(), clean);
}

#[test]
fn a_bad_launch_names_what_is_wrong() {
    for (text, complaint) in [
        ("global=1,1,1", "kernel= is missing"),
        ("kernel=k global=3,1,1 local=2,1,1", "multiple"),
        ("kernel=k local=0,1,1", "three positive sizes"),
        ("kernel=k args=buffer:0xabc", "two hex digits"),
        ("kernel=k args=image", "such as f32x4:8x8x1"),
        ("kernel=k args=image:u32x2:2x1x1:0x00", "16 bytes of texels"),
        ("kernel=k args=sampler:normalized:wrap:nearest", "such as normalized:repeat:nearest"),
        ("kernel=k args=pipe", "found \"pipe\""),
        ("kernel=k args=1=buffer:4", "SET.BINDING"),
    ] {
        let error = text.parse::<Launch>().unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn a_made_up_launch_fits_the_parameters() {
    let text = r#"
        define spir_kernel void @k(ptr addrspace(2) %c, ptr addrspace(3) %l, ptr byval(i64) %s, <2 x half> %v,
                                   target("spirv.Sampler") %o) !reqd_work_group_size !0 { ret void }
        define internal void @helper() { ret void }
        define i16 @exported(ptr %p) { ret i16 0 }
        !0 = !{i32 2, i32 3, i32 1}"#;
    let launches: Vec<String> = kernelsmith_interpreter::made_up_launches(&parse(&Context::create(), text))
        .iter()
        .map(Launch::to_string)
        .collect();
    assert_eq!(
        launches,
        [
            "kernel=k global=2,3,1 local=2,3,1 args=buffer:1024,local:1024,value,value,sampler:unnormalized:clamp-to-edge:nearest",
            "kernel=exported global=1,1,1 local=1,1,1 args=buffer:1024,result=output:2"
        ]
    );
}

#[test]
fn a_made_up_launch_keeps_to_execution_modes_and_promised_sizes() {
    let text = "define spir_kernel void @k(ptr addrspace(1) dereferenceable(2048) %p) { ret void }
        !spirv.ExecutionMode = !{!0}
        !0 = !{ptr @k, i32 17, i32 1, i32 2, i32 4}";
    let launches = kernelsmith_interpreter::made_up_launches(&parse(&Context::create(), text));
    assert_eq!(launches, ["kernel=k global=1,2,4 local=1,2,4 args=buffer:2048".parse().unwrap()]);
}

#[test]
fn contents_are_seeded_and_suit_the_type_that_loads_them() {
    let text = kernel("args=buffer:8", "%x = load double, ptr addrspace(1) %out", "");
    let contents = |seed| -> Vec<Data> {
        let reference = reference_with(&text, Settings { inputs: 200, seed, ..Settings::default() });
        reference.runs().iter().map(|run| run.launch().args[0].data.clone()).collect()
    };
    assert_eq!(contents(1), contents(1));
    assert_ne!(contents(1), contents(2));
    for boundary in [-0.0, f64::INFINITY, f64::NAN] {
        let pinned = Data::Buffer(kernelsmith_model::Contents::Pinned(boundary.to_le_bytes().into()));
        assert!(contents(1).contains(&pinned), "{boundary}");
    }
}

#[test]
fn a_pinned_launch_runs_once() {
    assert_eq!(reference(&kernel("args=buffer:0x01", "", "")).runs().len(), 1);
}
