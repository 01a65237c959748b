//! Images give the texels that the specifications name, and a wrong access is caught.

mod support;

use kernelsmith_model::{Comparison, Data};
use support::{agrees, compare_ir, compile, reference, result};

const READ_ONLY: &str = r#"target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0)"#;
const WRITE_ONLY: &str = r#"target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 1)"#;
const SAMPLER: &str = r#"target("spirv.Sampler")"#;

/// One signed channel, with the rows 10 11 12 and 20 21 22.
const IMAGE: &str = "image:i32x1:3x2x1:0x0a0000000b0000000c000000140000001500000016000000";

/// OpenCL C's numbers for samplers with the nearest filter. The last two have normalized coordinates.
const NONE: u32 = 0x10;
const EDGE: u32 = 0x12;
const BORDER: u32 = 0x14;
const REPEAT: u32 = 0x17;
const MIRROR: u32 = 0x19;

fn kernel(image: &str, ty: &str, body: &str, declarations: &str) -> String {
    format!(
        "; LAUNCH: kernel=k args=buffer:16,{image}\ntarget triple = \"spirv64-unknown-unknown\"\n\
         define spir_kernel void @k(ptr addrspace(1) %out, {ty} %image) {{\n{body}\nret void\n}}\n{declarations}\n"
    )
}

fn sampling(image: &str, sampler: u32, [x, y]: [f32; 2]) -> String {
    let read = "@_Z11read_imagei14ocl_image2d_ro11ocl_samplerDv2_f";
    let body = format!(
        "%s = call spir_func {SAMPLER} @__translate_sampler_initializer(i32 {sampler})
         %t = call spir_func <4 x i32> {read}({READ_ONLY} %image, {SAMPLER} %s, <2 x float> <float {x:?}, float {y:?}>)
         store <4 x i32> %t, ptr addrspace(1) %out"
    );
    let declarations = format!(
        "declare spir_func {SAMPLER} @__translate_sampler_initializer(i32)
         declare spir_func <4 x i32> {read}({READ_ONLY}, {SAMPLER}, <2 x float>)"
    );
    kernel(image, READ_ONLY, &body, &declarations)
}

fn writing(image: &str, [x, y]: [i32; 2]) -> String {
    let write = "@_Z12write_imagei14ocl_image2d_woDv2_iDv4_i";
    let body = format!(
        "call spir_func void {write}({WRITE_ONLY} %image, <2 x i32> <i32 {x}, i32 {y}>, <4 x i32> splat (i32 7))"
    );
    kernel(image, WRITE_ONLY, &body, &format!("declare spir_func void {write}({WRITE_ONLY}, <2 x i32>, <4 x i32>)"))
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

fn compiled(text: &str) -> Comparison {
    reference(text).compare_spirv(&compile(text, &[]))
}

#[test]
fn each_addressing_mode_finds_its_texel() {
    let cases = [
        (NONE, [2.75, 1.0], 22),
        (EDGE, [-3.0, 9.0], 20),
        (EDGE, [1.5, 0.5], 11),
        (BORDER, [3.0, 0.0], 0),
        (BORDER, [-0.25, 0.0], 0),
        (REPEAT, [1.5, -0.25], 21),
        (REPEAT, [-0.125, 2.25], 12),
        (MIRROR, [1.125, -0.25], 12),
        (MIRROR, [-0.125, 1.25], 20),
    ];
    for (sampler, coordinates, red) in cases {
        let text = sampling(IMAGE, sampler, coordinates);
        assert_eq!(words(&result(&text)), [red, 0, 0, 1], "{sampler:#x} at {coordinates:?}");
        assert!(
            matches!(compiled(&text), Comparison::Agree { written, compared: compared @ 16.. } if compared == written)
        );
    }
}

#[test]
fn an_undefined_read_allows_anything_and_is_not_counted() {
    let (linear, unnormalized_repeat, unsigned) = (0x22, 0x16, IMAGE.replace("i32", "u32"));
    let cases = [(IMAGE, NONE, 3.0), (IMAGE, linear, 1.0), (IMAGE, unnormalized_repeat, 1.0), (&unsigned, EDGE, 1.0)];
    for (image, sampler, x) in cases {
        let comparison = compare_ir(&sampling(image, sampler, [x, 0.0]), &sampling(image, EDGE, [0.0, 1.0]));
        assert!(matches!(comparison, Comparison::Agree { written: 16.., compared: 0 }), "{sampler:#x}: {comparison:?}");
    }
}

#[test]
fn a_write_changes_one_texel_or_is_dropped() {
    for (coordinates, texels) in [([1, 1], [10, 11, 12, 20, 7, 22]), ([3, 0], [10, 11, 12, 20, 21, 22])] {
        let text = writing(IMAGE, coordinates);
        assert_eq!(words(&reference(&text).runs()[0].buffers()[1].bytes()), texels);
        assert!(agrees(&compiled(&text)));
    }
}

#[test]
fn queries_give_the_sizes_and_the_format() {
    // `CLK_SIGNED_INT32` and `CLK_R` come last.
    for (name, answer) in [("width", 3), ("height", 2), ("channel_data_type", 0x10d9), ("channel_order", 0x10b0)] {
        let query = format!("@_Z{}get_image_{name}14ocl_image2d_ro", "get_image_".len() + name.len());
        let body = format!("%a = call spir_func i32 {query}({READ_ONLY} %image)\nstore i32 %a, ptr addrspace(1) %out");
        let text = kernel(IMAGE, READ_ONLY, &body, &format!("declare spir_func i32 {query}({READ_ONLY})"));
        assert_eq!(words(&result(&text))[0], answer, "{name}");
    }
}

#[test]
fn a_fault_in_a_made_up_image_is_caught_and_its_launch_repeats_it() {
    let faults = [
        (sampling("opaque", EDGE, [1.0, 2.0]), sampling("opaque", EDGE, [2.0, 1.0])),
        (sampling("opaque", EDGE, [-1.0, 0.0]), sampling("opaque", BORDER, [-1.0, 0.0])),
        (sampling("opaque", REPEAT, [1.125, 0.0]), sampling("opaque", MIRROR, [1.125, 0.0])),
        (writing("opaque", [1, 2]), writing("opaque", [2, 1])),
    ];
    for (right, wrong) in faults {
        let wrong = compile(&wrong, &[]);
        let Comparison::Mismatch(found) = reference(&right).compare_spirv(&wrong) else { panic!("missed in\n{right}") };
        assert!(found.launch.is_pinned() && matches!(found.launch.args[1].data, Data::Image(_)));
        let pinned = format!("{}\n{}", found.launch.line(), right.split_once('\n').unwrap().1);
        assert_eq!(reference(&pinned).compare_spirv(&wrong), Comparison::Mismatch(found));
    }
}
