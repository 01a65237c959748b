//! A run that breaks a promise of the IR is never held against the compiler, and a real fault beside a promise still is.

mod support;

use kernelsmith_model::*;
use support::*;

/// Made-up inputs can make `%a` and `%b` equal. `G` is a global pointer.
fn module(body: &str, rest: &str) -> String {
    let text = format!(
        "define spir_kernel void @k(G %p, G %o, i32 %i, i32 %j) {{
          %a = getelementptr i32, G %p, i32 %i
          %b = getelementptr i32, G %p, i32 %j
          {body}
          store i32 %v, G %o
          ret void
        }}
        {rest}\n"
    );
    text.replace("G ", "ptr addrspace(1) ")
}

const NOALIAS: (&str, &str) = (
    "%v = call i32 @f(G %a, G %b)",
    "define internal i32 @f(G noalias %a, G noalias %b) {
      store i32 1, G %a\n store i32 2, G %b\n %v = load i32, G %a\n ret i32 %v }",
);

/// Programs that O2 changes the result of, by a promise that the reference doesn't check.
const UNCHECKED: [(&str, &str); 10] = [
    NOALIAS,
    (
        "store i32 1, G %a\n call void @f(G %a)\n %v = load i32, G %a",
        "define void @f(G %a) noinline memory(none) { store i32 2, G %a\n ret void }",
    ),
    (
        "%s = alloca i32\n store i32 1, ptr %s\n call void @f(ptr readonly captures(none) %s)\n %v = load i32, ptr %s",
        "define void @f(ptr %s) noinline optnone { store i32 2, ptr %s\n ret void }",
    ),
    (
        "%s = alloca i32\n store i32 5, ptr %s\n %v = call i32 @f(ptr captures(none) initializes((0, 4)) %s) nounwind",
        "define i32 @f(ptr %s) noinline optnone { %v = load i32, ptr %s\n ret i32 %v }",
    ),
    (
        "%s = alloca i32\n %q = call ptr @f(ptr captures(none) %s)\n store i32 1, ptr %s\n store i32 2, ptr %q
         %v = load i32, ptr %s",
        "define ptr @f(ptr %s) noinline optnone { ret ptr %s }",
    ),
    (
        "%s = alloca i32\n store i32 5, ptr %s\n %v = tail call i32 @f(ptr %s)",
        "define i32 @f(ptr %s) noinline optnone { %v = load i32, ptr %s\n ret i32 %v }",
    ),
    (
        "store i32 1, G %a, !tbaa !3\n store i32 2, G %b, !tbaa !4\n %v = load i32, G %a, !tbaa !3",
        "!0 = !{!\"root\"}\n !1 = !{!\"x\", !0}\n !2 = !{!\"y\", !0}\n !3 = !{!1, !1, i64 0}\n !4 = !{!2, !2, i64 0}",
    ),
    (
        "store i32 1, G %a, !alias.scope !2\n store i32 2, G %b, !noalias !2\n %v = load i32, G %a, !alias.scope !2",
        "!0 = distinct !{!0}\n !1 = distinct !{!1, !0}\n !2 = !{!1}",
    ),
    (
        "%x = load i32, G %a, !invariant.load !{}\n store i32 9, G %b\n %y = load i32, G %a, !invariant.load !{}
         %v = sub i32 %x, %y",
        "",
    ),
    (
        "store i32 1, G %a\n %t = call ptr @llvm.invariant.start.p1(i64 4, G %a)\n store i32 2, G %b\n %v = load i32, G %a",
        "",
    ),
];

#[test]
fn what_goes_wrong_only_by_a_promise_is_a_skip() {
    let mut runner = runner(PERSISTENT);
    for (body, rest) in UNCHECKED {
        let request = ir("k.ll", module(body, rest));
        let outcome = runner.run(&request).unwrap();
        assert_eq!(outcome.failures, [], "{body}");
        assert_eq!(outcome.skip().map(|skip| skip.reason), Some(SkipReason::UncheckedPromise), "{body}");
        let trusting = runner.run(&Request { keeps_promises: true, ..request }).unwrap();
        assert_eq!(trusting.verdict(), Verdict::WrongCode, "{body}");
    }
}

#[test]
fn a_pinned_launch_can_break_a_promise_too() {
    let launch = "; LAUNCH: kernel=k args=buffer:0x00000000,buffer:0x00000000,value:0x00,value:0x00\n";
    let outcome = runner(PERSISTENT).run(&ir("k.ll", launch.to_owned() + &module(NOALIAS.0, NOALIAS.1))).unwrap();
    assert_eq!((outcome.verdict(), outcome.skip().unwrap().reason), (Verdict::Ok, SkipReason::UncheckedPromise));
}

#[test]
fn a_fault_of_the_passes_is_found_behind_a_broken_promise() {
    let second = "define spir_kernel void @second(G %p, i32 %a, i32 %b) {
      %product = mul i32 %a, %b\n store i32 %product, G %p\n ret void }";
    let (_folder, mut runner) = planted("opt", "s/ = mul / = sub /");
    let outcome = runner.run(&ir("k.ll", module(NOALIAS.0, &format!("{}\n{second}", NOALIAS.1)))).unwrap();
    assert_eq!(outcome.signature(), Some(&Signature::Misoptimized(MismatchKind::WrongValue)));
    assert_eq!(outcome.failures[0].wrong_code.as_ref().unwrap().mismatch.launch.kernel, "second");
}

#[test]
fn a_fault_of_the_backend_is_found_beside_a_promise() {
    let text = case_text("wrong-second-kernel.ll").replace("(1) %out, i32", "(1) noalias %out, i32");
    let outcome = runner(PERSISTENT).run(&ir("k.ll", text)).unwrap();
    let blamed: Vec<_> = outcome.failures.iter().map(|failure| (failure.verdict(), failure.stage)).collect();
    assert_eq!(blamed, [(Verdict::WrongCode, Some(Stage::Backend)); 2]);
}
