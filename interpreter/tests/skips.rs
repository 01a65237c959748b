//! Runs that can't be judged are skipped, each for its own reason.

mod support;

use kernelsmith_model::SkipReason::{self, *};
use support::{kernel, reference};

const ONE: &str = "args=buffer:16";
const GROUP: &str = "global=2,1,1 local=2,1,1 args=buffer:16";
const GROUPS: &str = "global=2,1,1 args=buffer:16";

const REST: &str = "
@constant = addrspace(1) constant i32 1
@giant = addrspace(1) global [4000000000000 x i32] zeroinitializer
declare i64 @_Z13get_global_idj(i32)
declare void @_Z7barrierj(i32)
declare float @sin(float)
define ptr @dangling() {
  %a = alloca i32
  ret ptr %a
}
define void @forever() {
  call void @forever()
  ret void
}";

const OWN_THEN_OTHER: &str = "%id = call i64 @_Z13get_global_idj(i32 0)
%own = getelementptr i32, ptr addrspace(1) %out, i64 %id
store i32 1, ptr addrspace(1) %own
call void @_Z7barrierj(i32 FLAGS)
%x = load i32, ptr addrspace(1) %out";

fn skip(launch: &str, body: &str) -> Option<(SkipReason, String)> {
    reference(&kernel(launch, body, REST)).skips().first().map(|skip| (skip.reason, skip.detail.clone()))
}

#[test]
fn each_skip_names_its_cause() {
    let cases = [
        (ONE, "%x = udiv i32 1, 0", UndefinedBehaviour, "division by zero in udiv"),
        (
            ONE,
            "%x = call i32 @llvm.udiv.fix.sat.i32(i32 1, i32 0, i32 2)",
            UndefinedBehaviour,
            "division by zero in call",
        ),
        (ONE, "%x = srem i8 -128, -1", UndefinedBehaviour, "overflowing division in srem"),
        (
            ONE,
            "store <8 x i32> zeroinitializer, ptr addrspace(1) %out",
            UndefinedBehaviour,
            "out-of-bounds access in store",
        ),
        (
            ONE,
            "%a = alloca i32, align 2\nstore i32 0, ptr %a, align 4",
            UndefinedBehaviour,
            "misaligned access in store",
        ),
        (ONE, "store i32 0, ptr addrspace(1) @constant", UndefinedBehaviour, "store to constant memory in store"),
        (ONE, "store i32 0, ptr addrspace(1) null", UndefinedBehaviour, "null pointer in store"),
        (ONE, "%p = call ptr @dangling()\n%x = load i32, ptr %p", UndefinedBehaviour, "use after free in load"),
        (ONE, "%p = call spir_func ptr @dangling()", UndefinedBehaviour, "wrong calling convention in call"),
        (ONE, "call void @llvm.assume(i1 false)", UndefinedBehaviour, "false assumption in call"),
        (ONE, "br i1 poison, label %a, label %a\na:", UndefinedBehaviour, "use of an undefined value in br"),
        (
            ONE,
            "%p = getelementptr inbounds i8, ptr addrspace(1) %out, i64 17\n\
             %q = getelementptr i8, ptr addrspace(1) %p, i64 -17\nstore i8 0, ptr addrspace(1) %q",
            UndefinedBehaviour,
            "use of an undefined value in store",
        ),
        (ONE, "%f = freeze i1 poison\nbr i1 %f, label %a, label %a\na:", OpenValue, "a branch in br"),
        (
            ONE,
            "%f = freeze i1 poison\n%n = xor i1 %f, true\n%t = or i1 %f, %n\n%c = select i1 %t, i1 true, i1 undef\n\
             br i1 %c, label %a, label %a\na:",
            OpenValue,
            "a branch in br",
        ),
        (ONE, "br label %a\na:\nbr label %a\nb:", Limit, "too many steps"),
        (ONE, "store i32 0, ptr addrspace(1) @giant", Limit, "too much memory"),
        (ONE, "call void @forever()", UnsupportedIr, "recursion"),
        (ONE, "%x = call float @sin(float 1.0)", UnsupportedIr, "sin"),
        (ONE, "call void @llvm.trap()", OpenValue, "what follows a trap"),
        ("args=opaque", "", OpaqueType, "an opaque argument"),
        ("args=", "", BadLaunch, "the launch of \"k\" has 0 arguments for 1 parameters"),
        ("global=4000000000,4000000000,1 args=buffer:4", "", Limit, "too much memory"),
        (GROUP, "store i32 0, ptr addrspace(1) %out", DataRace, "in store"),
        (GROUP, &OWN_THEN_OTHER.replace("FLAGS", "1"), DataRace, "in load"),
        (GROUPS, &OWN_THEN_OTHER.replace("FLAGS", "2"), DataRace, "in load"),
        (
            GROUP,
            "%id = call i64 @_Z13get_global_idj(i32 0)\n%c = trunc i64 %id to i1\nbr i1 %c, label %a, label %b\n\
             a:\ncall void @_Z7barrierj(i32 2)\nbr label %b\nb:",
            UndefinedBehaviour,
            "barrier in divergent control flow in call",
        ),
    ];
    for (launch, body, reason, detail) in cases {
        assert_eq!(skip(launch, body), Some((reason, detail.into())), "{body}");
    }
}

#[test]
fn what_only_looks_like_a_fault_runs() {
    let cases = [
        (GROUP, &*OWN_THEN_OTHER.replace("FLAGS", "2")),
        (GROUPS, "%x = atomicrmw add ptr addrspace(1) %out, i32 1 monotonic"),
        (ONE, "%x = sdiv i32 poison, 3"),
        (ONE, "%f = freeze i32 poison\n%d = or i32 %f, 1\n%x = udiv i32 7, %d"),
        (ONE, "br i1 true, label %b, label %a\na:\n%x = call float @sin(float 1.0)\nunreachable\nb:"),
    ];
    for (launch, body) in cases {
        assert_eq!(skip(launch, body), None, "{body}");
    }
}
