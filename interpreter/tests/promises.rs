//! The reference holds a run to each promise about a value.

mod support;

use kernelsmith_model::SkipReason;
use support::{kernel, reference};

/// `%good` keeps every promise below, and each other value breaks some. `G` is a global pointer.
const VALUES: &str = "%good = getelementptr i8, G %out, i32 0\n%odd = getelementptr i8, G %out, i32 12
store i32 3, G %out\nstore i32 16, G %odd\n%slot = alloca G ";

/// Whether a run has undefined behaviour, with `value` in place of `X`.
fn is_undefined(body: &str, rest: &str, value: &str) -> bool {
    let text = kernel("args=buffer:16", &format!("{VALUES}\n{body}"), rest).replace("G ", "ptr addrspace(1) ");
    let reference = reference(&text.replace('X', value));
    assert!(reference.skips().iter().all(|skip| skip.reason == SkipReason::UndefinedBehaviour), "{text}");
    reference.runs().is_empty()
}

#[test]
fn an_attribute_is_checked_wherever_it_stands() {
    for (ty, attribute, kept, broken) in [
        ("i32", "range(i32 -2, 16)", "-2", "16"),
        ("i128", "range(i128 0, 36893488147419103232)", "18446744073709551616", "-1"),
        ("<2 x i8>", "range(i8 1, 3)", "<i8 1, i8 2>", "<i8 1, i8 3>"),
        ("float", "nofpclass(zero)", "1.0", "0.0"),
        ("i32", "", "1", "poison"),
        ("G ", "nonnull", "%good", "null"),
        ("G ", "align 16", "%good", "%odd"),
        ("G ", "dereferenceable(8)", "%good", "%odd"),
        ("G ", "dereferenceable_or_null(8)", "null", "%odd"),
    ] {
        for place in 0..4 {
            let at = |here| if here == place { format!("noundef {attribute}") } else { String::new() };
            let body = format!("%r = call {} {ty} @f({ty} {} X)", at(0), at(1));
            let callee = format!("define {} {ty} @f({ty} {} %x) {{ ret {ty} %x }}", at(2), at(3));
            assert_eq!([kept, broken].map(|x| is_undefined(&body, &callee, x)), [false, true], "{body}\n{callee}");
        }
    }
}

#[test]
fn metadata_and_assumptions_are_checked() {
    let loaded = |metadata| format!("store G X, ptr %slot\n%r = load G , ptr %slot, !noundef !{{}}, {metadata}");
    let assumed = |bundle| format!("call void @llvm.assume(i1 true) [{bundle}]");
    for (body, kept, broken) in [
        ("%r = load i32, G X, !range !{i32 0, i32 4}, !noundef !{}".into(), "%good", "%odd"),
        (loaded("!nonnull !{}"), "%good", "null"),
        (loaded("!align !{i64 8}"), "%good", "%odd"),
        (loaded("!dereferenceable !{i64 8}"), "%good", "%odd"),
        (assumed("\"nonnull\"(G X)"), "%good", "null"),
        (assumed("\"align\"(G X, i32 8)"), "%good", "%odd"),
        (assumed("\"align\"(G X, i64 16, i64 12)"), "%odd", "%good"),
        (assumed("\"dereferenceable\"(G X, i64 8)"), "%good", "%odd"),
        (assumed("\"noundef\"(i32 X)"), "1", "undef"),
        ("%r = call i32 @llvm.smax.i32(i32 returned X, i32 5)".into(), "6", "4"),
        ("call void @llvm.donothing() X".into(), "nounwind", "noreturn"),
    ] {
        assert_eq!([kept, broken].map(|x| is_undefined(&body, "", x)), [false, true], "{body}");
    }
}

#[test]
fn a_broken_attribute_poisons_only_its_own_use() {
    let body = "%x = add i32 9, 0\n%r = call i32 @f(i32 range(i32 0, 4) %x)\n%q = udiv i32 1, X";
    let callee = "define i32 @f(i32 %x) { ret i32 %x }";
    assert_eq!(["%x", "%r"].map(|x| is_undefined(body, callee, x)), [false, true]);
}
