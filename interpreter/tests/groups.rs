//! Work-groups, memory spaces and shaders, as IR and as SPIR-V, against results worked out on paper.

mod support;

use kernelsmith_interpreter::{Accuracy, run_spirv};
use kernelsmith_model::{Comparison, MismatchKind};
use rspirv::spirv::Op;
use support::{agrees, compile, kernel, reference, result};

const LAUNCH: &str = "global=4,1,1 local=2,1,1 args=buffer:0x00000000";

const DECLARATIONS: &str = "
@shared = internal addrspace(3) global [2 x i32] undef
@table = internal addrspace(1) constant [4 x i32] [i32 9, i32 8, i32 7, i32 6]
@__spirv_BuiltInWorkgroupId = external addrspace(1) constant <3 x i64>
declare i64 @_Z13get_global_idj(i32)
declare i64 @_Z12get_local_idj(i32)
declare void @_Z7barrierj(i32) convergent
declare i32 @_Z29work_group_scan_exclusive_addi(i32) convergent
declare i32 @_Z20work_group_broadcastim(i32, i64) convergent
declare i32 @_Z21sub_group_shuffle_xorij(i32, i32) convergent
declare <2 x i32> @_Z6vload2mPU3AS1Ki(i64, ptr addrspace(1))
declare i32 @external(i32)
define void @change(ptr byval(i32) %copy) {
  store i32 99, ptr %copy
  ret void
}";

/// Code that leaves a byte in `%x`, and that byte for each work-item.
const CASES: [(&str, [u8; 4]); 8] = [
    (
        "%own = getelementptr [2 x i32], ptr addrspace(3) @shared, i64 0, i64 %local
         store i32 %id, ptr addrspace(3) %own
         call void @_Z7barrierj(i32 1)
         %peer = xor i64 %local, 1
         %other = getelementptr [2 x i32], ptr addrspace(3) @shared, i64 0, i64 %peer
         %x = load i32, ptr addrspace(3) %other",
        [1, 0, 3, 2],
    ),
    ("%x = call i32 @_Z29work_group_scan_exclusive_addi(i32 %id)", [0, 0, 0, 2]),
    ("%x = call i32 @_Z20work_group_broadcastim(i32 %id, i64 1)", [1, 1, 3, 3]),
    ("%x = call i32 @_Z21sub_group_shuffle_xorij(i32 %id, i32 1)", [1, 0, 3, 2]),
    (
        "%v = load <3 x i64>, ptr addrspace(1) @__spirv_BuiltInWorkgroupId
         %g = extractelement <3 x i64> %v, i32 0
         %x = trunc i64 %g to i32",
        [0, 0, 1, 1],
    ),
    (
        "%v = call <2 x i32> @_Z6vload2mPU3AS1Ki(i64 %local, ptr addrspace(1) @table)
         %x = extractelement <2 x i32> %v, i32 1",
        [8, 6, 8, 6],
    ),
    (
        "%a = alloca i32
         store i32 %id, ptr %a
         call void @change(ptr byval(i32) %a)
         %x = load i32, ptr %a",
        [0, 1, 2, 3],
    ),
    (
        "br label %loop
         loop:
         %x = phi i32 [1, %entry], [%y, %loop]
         %y = phi i32 [2, %entry], [%x, %loop]
         %i = phi i32 [0, %entry], [%next, %loop]
         %next = add i32 %i, 1
         %again = icmp ult i32 %i, %id
         br i1 %again, label %loop, label %end
         end:",
        [1, 2, 1, 2],
    ),
];

fn per_item(code: &str) -> String {
    let body = format!(
        "%global = call i64 @_Z13get_global_idj(i32 0)
         %local = call i64 @_Z12get_local_idj(i32 0)
         %id = trunc i64 %global to i32
         {code}
         %byte = trunc i32 %x to i8
         %slot = getelementptr i8, ptr addrspace(1) %out, i64 %global
         store i8 %byte, ptr addrspace(1) %slot"
    );
    kernel(LAUNCH, &body, DECLARATIONS)
}

/// The words of the first instruction with this opcode.
fn find(words: &mut [u32], op: Op) -> &mut [u32] {
    let start = std::iter::successors(Some(5), |&at| Some(at + (words[at] >> 16) as usize))
        .find(|&at| words[at] & 0xffff == op as u32);
    &mut words[start.unwrap()..]
}

#[test]
fn both_languages_give_the_expected_bytes() {
    for (code, expected) in CASES {
        let text = per_item(code);
        assert_eq!(result(&text), expected, "{code}");
        let run = run_spirv(&compile(&text, &[]), reference(&text).runs()[0].launch(), Accuracy::Ieee).unwrap();
        assert_eq!(run.buffers()[0].bytes(), expected, "{code}");
    }
}

#[test]
fn a_barrier_that_loses_its_fence_is_found() {
    let text = per_item(CASES[0].0);
    let mut words = compile(&text, &[]);
    assert!(agrees(&reference(&text).compare_spirv(&words)));
    let barrier = find(&mut words, Op::ControlBarrier);
    // The scope, 2, names no memory.
    barrier[3] = barrier[2];
    let Comparison::Mismatch(found) = reference(&text).compare_spirv(&words) else { panic!() };
    assert_eq!((found.kind, &*found.cause), (MismatchKind::UndefinedValue, "data race"));
}

#[test]
fn planted_opcodes_are_found() {
    let text = per_item("%x = add i32 %id, 32");
    let (reference, original) = (reference(&text), compile(&text, &[]));
    for (op, kind) in [(Op::ISub, MismatchKind::WrongValue), (Op::ShiftLeftLogical, MismatchKind::UndefinedValue)] {
        let mut words = original.clone();
        find(&mut words, Op::IAdd)[0] += op as u32 - Op::IAdd as u32;
        assert!(matches!(reference.compare_spirv(&words), Comparison::Mismatch(found) if found.kind == kind), "{op:?}");
    }
}

#[test]
fn an_import_is_unexpected_only_if_no_other_module_could_define_it() {
    let calling = per_item("%x = call i32 @external(i32 1)");
    let words = compile(&calling, &[]);
    assert!(agrees(&reference(&calling).compare_spirv(&words)));
    let defining = calling.replace("declare i32 @external(i32)", "define i32 @external(i32) { ret i32 1 }");
    let Comparison::Mismatch(found) = reference(&defining).compare_spirv(&words) else { panic!() };
    assert_eq!(found.kind, MismatchKind::UnexpectedImport);
}

#[test]
fn a_builtin_that_stays_an_import_is_missing() {
    let text = kernel("args=buffer:4", "call i32 @_Z8atom_minPU3AS1Vii(ptr addrspace(1) %out, i32 1)", "")
        + "declare i32 @_Z8atom_minPU3AS1Vii(ptr addrspace(1), i32)";
    let Comparison::Mismatch(found) = reference(&text).compare_spirv(&compile(&text, &[])) else { panic!() };
    assert_eq!((found.kind, &*found.cause), (MismatchKind::MissingBuiltin, "atom_min"));
}

#[test]
fn a_name_that_is_not_utf8_is_no_mismatch() {
    let calling = per_item("%x = call i32 @external(i32 1)").replace("@external", r#"@"caf\E9""#);
    assert!(agrees(&reference(&calling).compare_spirv(&compile(&calling, &[]))));
}

#[test]
fn a_damaged_binary_never_panics() {
    let text = per_item(CASES[0].0);
    let (reference, original) = (reference(&text), compile(&text, &[]));
    let mut found = 0;
    for at in 0..original.len() {
        reference.compare_spirv(&original[..at]);
        for change in [1, 2, 8, 0x40, 0x1_0000, 0x8000_0000] {
            let mut words = original.clone();
            words[at] ^= change;
            found += usize::from(matches!(reference.compare_spirv(&words), Comparison::Mismatch(_)));
        }
    }
    assert!(found > 0);
}

#[test]
fn a_shader_reads_push_constants_and_sums_across_its_wave() {
    let text = include_str!("cases/clean-vulkan-wave.ll").replace("push=buffer:4", "push=buffer:0x07000000");
    let reference = reference(&text);
    let pairs = reference.runs()[0].buffers()[1].bytes();
    assert!(pairs.chunks(8).all(|pair| pair[4..] == [42, 0, 0, 0]), "{pairs:?}");
}

#[test]
fn a_changed_work_group_size_is_found() {
    let text = include_str!("cases/clean-vulkan-wave.ll");
    let mut words = compile(text, &[]);
    find(&mut words, Op::ExecutionMode)[3] += 1;
    let Comparison::Mismatch(found) = reference(text).compare_spirv(&words) else { panic!() };
    assert!(found.cause.starts_with("work-group of another size"), "{found}");
}

/// The linked LLVM may not know these, and then sees only their names. The launch has two sub-groups.
#[test]
fn newer_wave_intrinsics_have_their_meanings() {
    for (intrinsic, expected) in [
        ("wave.prefix.sum.i32(i32 %value)", [0, 2, 0, 4]),
        ("wave.prefix.product.i32(i32 %value)", [1, 2, 1, 4]),
        ("wave.product.i32(i32 %value)", [6, 6, 20, 20]),
        ("wave.reduce.and.i32(i32 %value)", [2, 2, 4, 4]),
        ("wave.reduce.or.i32(i32 %value)", [3, 3, 5, 5]),
        ("wave.reduce.xor.i32(i32 %id)", [1; 4]),
        ("subgroup.prefix.bit.count(i1 %is_even)", [0, 1, 0, 1]),
    ] {
        let body = format!(
            "%id = call i32 @llvm.spv.thread.id.i32(i32 0)\n%value = add i32 %id, 2\n%low = and i32 %id, 1\n%is_even = icmp eq i32 %low, 0\n\
             %result = call i32 @llvm.spv.{intrinsic}\n\
             %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id\nstore i32 %result, ptr addrspace(1) %slot"
        );
        let text =
            kernel("global=4,1,1 local=4,1,1 args=buffer:16", &body, &format!("declare i32 @llvm.spv.{intrinsic}"));
        assert_eq!(support::result(&text), expected.map(u32::to_le_bytes).concat(), "{intrinsic}");
    }
}
