//! A build's layout counts, and not the module's own.

mod support;

use inkwell::context::Context;
use kernelsmith_interpreter::Settings;
use kernelsmith_model::{Layout, LeafType, ScalarType};
use support::{agrees, compile, kernel, parse, reference_with};

/// Every type is aligned as its lane is, and no lane to more than four bytes.
fn tight_layout() -> Layout {
    let alignment = |ty: LeafType| match ty.scalar {
        ScalarType::Int(..=8) => 1,
        ScalarType::Int(16) | ScalarType::Half | ScalarType::Bfloat => 2,
        _ => 4,
    };
    Layout::new("unheard-of".into(), LeafType::measured().map(alignment).collect()).unwrap()
}

/// A kernel that writes 1 at an address, in a buffer of zeros.
fn marking(address: &str) -> String {
    let launch = format!("global=1,1,1 local=1,1,1 args=buffer:0x{}", "00".repeat(128));
    kernel(&launch, &format!("%p = getelementptr {address}\nstore i32 1, ptr addrspace(1) %p"), "")
}

#[test]
fn offsets_follow_the_layout_before_and_after_the_passes_and_in_spirv() {
    let layout = tight_layout();
    for (ty, indices, own, tight) in [
        ("{i32, <2 x i32>, i32}", "i32 0, i32 2", 16, 12),
        ("{[2 x <3 x float>], i32}", "i32 1, i32 1", 80, 52),
        ("{i8, i64, i32}", "i32 0, i32 2", 16, 12),
        ("<{i32, {i16, double}, i32}>", "i32 0, i32 2", 20, 16),
    ] {
        let text = marking(&format!("{ty}, ptr addrspace(1) %out, {indices}"));
        for (layout, offset) in [(None, own), (Some(&layout), tight)] {
            let reference = reference_with(&text, Settings { layout, ..Settings::default() });
            assert_eq!(
                reference.runs()[0].buffers()[0].bytes().iter().position(|&byte| byte == 1),
                Some(offset),
                "{ty}"
            );
            assert!(agrees(&reference.compare_ir(&parse(&Context::create(), &text))), "{ty}");
            assert!(agrees(&reference.compare_spirv(&compile(&text, &[]))), "{ty}");
        }
    }
}
