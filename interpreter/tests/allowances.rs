//! What the specifications leave open never makes a mismatch, and nothing else is let through.

mod support;

use kernelsmith_interpreter::{Accuracy, Settings};
use kernelsmith_model::{Comparison, MismatchKind};
use support::{agrees, compare_ir, kernel, reference_with};

const LAUNCH: &str = "args=buffer:0x0000000000000000";

/// Code that leaves 32 bits in `%x`, its type, results that it allows, and results that it doesn't.
const ALLOWANCES: &[(&str, &str, &[u32], &[u32])] = &[
    ("%x = add nsw i32 2147483647, 1", "i32", &[0, 77], &[]),
    ("%p = shl i32 1, 32\n%x = and i32 %p, 0", "i32", &[0, 77], &[]),
    ("%f = freeze i32 poison\n%x = and i32 %f, 3", "i32", &[0, 3], &[4]),
    ("%p = inttoptr i8 undef to ptr\n%x = ptrtoint ptr %p to i32", "i32", &[1, 0x7700], &[]),
    ("%p = inttoptr i8 7 to ptr\n%x = ptrtoint ptr %p to i32", "i32", &[7], &[0x7707]),
    ("%x = or i32 undef, 1", "i32", &[1, 7], &[2]),
    ("%x = select i1 undef, i32 4, i32 5", "i32", &[4, 5], &[6]),
    ("%x = select i1 true, i32 4, i32 poison", "i32", &[4], &[5]),
    (
        "%x = select i1 poison, { i8, i16 } zeroinitializer, { i8, i16 } zeroinitializer",
        "{ i8, i16 }",
        &[u32::MAX],
        &[],
    ),
    ("%x = insertvalue { i8, i16 } zeroinitializer, i8 1, 0", "{ i8, i16 }", &[1, 0xff01], &[2, 0x1_0001]),
    ("%x = add i20 0, 5", "i20", &[5, 0xf0_0005], &[0x8_0005, 0x100_0005]),
    ("%x = fdiv float 0.0, 0.0", "float", &[0x7fc0_0000, 0xff80_0001], &[0x7f80_0000, 0]),
    ("%n = fdiv float 0.0, 0.0\n%x = call float @llvm.fabs.f32(float %n)", "float", &[0x7fc0_0001], &[0xffc0_0000]),
    ("%n = fdiv float 0.0, 0.0\n%u = fcmp uno float %n, %n\n%x = zext i1 %u to i32", "i32", &[1], &[0]),
    ("%x = fneg float 0x7FF8000000000000", "float", &[0xffc0_0000], &[0x7fc0_0000]),
    ("%x = call float @llvm.minnum.f32(float 0.0, float -0.0)", "float", &[0, 0x8000_0000], &[1]),
    ("%x = call float @llvm.minimum.f32(float 0.0, float -0.0)", "float", &[0x8000_0000], &[0]),
    ("%x = fmul nsz float 0.0, 1.0", "float", &[0, 0x8000_0000], &[1]),
    ("%x = fadd nnan float 0x7FF8000000000000, 1.0", "float", &[0, 77], &[]),
    ("%x = fdiv fast float 1.0, 3.0", "float", &[0x3eaa_a9ab], &[0x4040_0000]),
    (
        "%s = fadd fast float 1.0, 0x4630000000000000\n%x = fsub fast float %s, 0x4630000000000000",
        "float",
        &[0, 0x3f80_0000],
        &[],
    ),
    ("%x = fdiv float 1.0, 3.0", "float", &[0x3eaa_aaab], &[0x3eaa_aaaa]),
    ("%x = call float @_Z3cosf(float 0.0)", "float", &[0x3f80_0004, 0x3f7f_fffc], &[0x3f80_0010, 0x7fc0_0000]),
    (
        "%x = call float @llvm.fmuladd.f32(float 0x3FF0000020000000, float 0x3FF0000020000000, float 0xBFF0000040000000)",
        "float",
        &[0, 0x2880_0000],
        &[0x3f80_0000 << 1],
    ),
    ("%a = alloca i64, align 8\n%x = ptrtoint ptr %a to i32", "i32", &[0, 0x1238], &[4]),
    (
        "%a = alloca i64\n%b = getelementptr i8, ptr %a, i32 3\n%i = ptrtoint ptr %a to i64\n\
         %j = ptrtoint ptr %b to i64\n%d = sub i64 %j, %i\n%x = trunc i64 %d to i32",
        "i32",
        &[3],
        &[11],
    ),
];

fn storing(code: &str, ty: &str) -> String {
    kernel(LAUNCH, &format!("{code}\nstore {ty} %x, ptr addrspace(1) %out"), "declare float @_Z3cosf(float)")
}

fn allows(text: &str, accuracy: Accuracy, result: u32) -> bool {
    let reference = reference_with(text, Settings { accuracy, ..Settings::default() });
    agrees(&reference.runs()[0].compare_bytes(&[u64::from(result).to_le_bytes().into()]))
}

#[test]
fn exactly_the_allowed_results_pass() {
    for &(code, ty, allowed, ruled_out) in ALLOWANCES {
        let text = storing(code, ty);
        for &result in allowed.iter().chain(ruled_out) {
            assert_eq!(allows(&text, Accuracy::Ieee, result), allowed.contains(&result), "{result:#x} for\n{code}");
        }
    }
}

#[test]
fn only_a_device_may_flush_denormals_and_divide_inexactly() {
    for (code, result) in [("%x = fadd float 0x36A0000000000000, 0.0", 0), ("%x = fdiv float 1.0, 3.0", 0x3eaa_aaaa)] {
        let text = storing(code, "float");
        assert!(allows(&text, Accuracy::Device, result) && !allows(&text, Accuracy::Ieee, result), "{code}");
    }
    assert!(!allows(&storing("%x = fadd float 1.0, 1.0", "float"), Accuracy::Device, 0x4000_0001));
}

#[test]
fn each_way_of_being_wrong_has_its_kind_and_cause() {
    let cases = [
        ("%x = add i32 0, 3", MismatchKind::WrongValue, ""),
        ("%x = shl i32 2, 32", MismatchKind::UndefinedValue, "shl"),
        ("%a = alloca i32\n%x = load i32, ptr %a", MismatchKind::UndefinedValue, "uninitialised memory"),
        (
            "%a = alloca i16, align 4\n%x = load i32, ptr %a",
            MismatchKind::UndefinedBehaviour,
            "out-of-bounds access in load",
        ),
        (
            "br label %l\nl:\n%x = add i32 0, 2\nbr i1 true, label %l, label %e\ne:",
            MismatchKind::UndefinedBehaviour,
            "no end",
        ),
    ];
    for (code, kind, cause) in cases {
        let Comparison::Mismatch(found) = compare_ir(&storing("%x = add i32 0, 2", "i32"), &storing(code, "i32"))
        else {
            panic!("no mismatch for {code}");
        };
        assert_eq!((found.kind, &*found.cause), (kind, cause));
    }
}

#[test]
fn compiled_code_may_branch_on_an_undefined_value_if_the_result_is_right() {
    let either_way = "br i1 undef, label %a, label %b\na:\nbr label %b\nb:\n%x = add i32 0, 2";
    assert!(agrees(&compare_ir(&storing("%x = add i32 0, 2", "i32"), &storing(either_way, "i32"))));
}

#[test]
fn a_store_that_the_reference_lacks_is_found() {
    let stray =
        "%x = add i32 0, 2\n%p = getelementptr i8, ptr addrspace(1) %out, i32 6\nstore i8 1, ptr addrspace(1) %p";
    let Comparison::Mismatch(found) = compare_ir(&storing("%x = add i32 0, 2", "i32"), &storing(stray, "i32")) else {
        panic!()
    };
    assert_eq!(found.to_string(), "wrong value: argument 0, byte 6: expected 0x00, got 0x01");
}

#[test]
fn an_empty_struct_may_be_the_last_value() {
    let body = "store i64 7, ptr addrspace(1) %out\nbr label %next\nnext:\n%empty = phi {} [ zeroinitializer, %entry ]";
    assert_eq!(support::result(&kernel(LAUNCH, body, "")), 7u64.to_le_bytes());
}

#[test]
fn a_result_that_is_open_may_be_other_than_todays() {
    const NAN: &str = "0x7FF8000000000000";
    const DECLARED: &str = "declare i32 @_Z13sub_group_anyi(i32)\ndeclare i32 @llvm.spv.packhalf2x16(<2 x float>)";
    let widened = |call: String| format!("%b = call i1 {call}\n%x = zext i1 %b to i32");
    let step = format!("%f = call float @llvm.spv.step(float 1.0, float {NAN})\n%x = bitcast float %f to i32");
    let packed = "%x = call i32 @llvm.spv.packhalf2x16(<2 x float> <float 0x3FF0030000000000, float 0.0>)";
    for (body, allowed, ruled_out) in [
        (widened(format!("@llvm.spv.any(<2 x float> <float 0.0, float {NAN}>)")), &[0, 1][..], 2),
        (widened(format!("@llvm.spv.all(<2 x float> <float 1.0, float {NAN}>)")), &[0, 1], 2),
        (widened(format!("@llvm.spv.any(<2 x float> <float 1.0, float {NAN}>)")), &[1], 0),
        (widened(format!("@llvm.spv.all(<2 x float> <float 0.0, float {NAN}>)")), &[0], 1),
        (step, &[0, 1f32.to_bits()], 1),
        (packed.into(), &[0x3c00, 0x3c01], 0x3c02),
        ("%x = call i32 @_Z13sub_group_anyi(i32 1)".into(), &[1, u32::MAX], 0),
        ("%x = call i32 @_Z13sub_group_anyi(i32 0)".into(), &[0], 1),
    ] {
        let stored = format!("{body}\nstore i32 %x, ptr addrspace(1) %out");
        let text = kernel("args=buffer:4", &stored, DECLARED);
        let reference = reference_with(&text, Settings::default());
        let allows = |result: &u32| agrees(&reference.runs()[0].compare_bytes(&[result.to_le_bytes().into()]));
        assert!(allowed.iter().all(allows) && !allows(&ruled_out), "{body}");
    }
}
