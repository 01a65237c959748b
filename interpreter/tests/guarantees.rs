//! Guarantees that are lost though the values are right: by an edit of right SPIR-V, and by LLVM 22 itself.

mod support;

use inkwell::context::Context;
use kernelsmith_model::{Comparison, Level};
use rspirv::spirv::{Decoration, ExecutionMode, FunctionParameterAttribute, Op, OpenclStd100Op as OpenClOp, Scope};
use support::{compile, kernel, parse, reference, result};

const KERNEL: &str = include_str!("cases/guarantees.ll");
const HEADER_WORDS: usize = 5;

/// A module whose instructions can be edited. The first word of each is only its opcode.
#[derive(Clone)]
struct Spirv {
    header: Vec<u32>,
    instructions: Vec<Vec<u32>>,
}

impl Spirv {
    fn of(text: &str) -> Self {
        let words = compile(text, &[]);
        let (header, mut rest) = words.split_at(HEADER_WORDS);
        let mut instructions = Vec::new();
        while let Some(first) = rest.first() {
            let instruction = rest.split_off(..(first >> 16) as usize).unwrap();
            instructions.push([&[first & 0xffff], &instruction[1..]].concat());
        }
        Self { header: header.into(), instructions }
    }

    fn words(&self) -> Vec<u32> {
        let encoded = |words: &Vec<u32>| [&[(words.len() as u32) << 16 | words[0]], &words[1..]].concat();
        self.header.iter().copied().chain(self.instructions.iter().flat_map(encoded)).collect()
    }

    fn all(&mut self, op: Op) -> impl Iterator<Item = &mut Vec<u32>> {
        self.instructions.iter_mut().filter(move |words| words[0] == op as u32)
    }

    fn first(&mut self, op: Op) -> &mut Vec<u32> {
        self.all(op).next().unwrap()
    }

    fn insert_before(&mut self, next: Op, instruction: Vec<u32>) {
        let place = self.instructions.iter().position(|words| words[0] == next as u32).unwrap();
        self.instructions.insert(place, instruction);
    }

    /// Makes an operand of the first `op` a new 32-bit constant.
    fn set(&mut self, op: Op, operand: usize, value: u32) {
        let (id, ty) = (self.header[3], self.all(Op::TypeInt).find(|words| words[2] == 32).unwrap()[1]);
        self.header[3] += 1;
        self.insert_before(Op::Function, vec![Op::Constant as u32, ty, id, value]);
        self.first(op)[operand] = id;
    }

    /// Decorates the result of the first `op`.
    fn decorate(&mut self, op: Op, decoration: Decoration, operands: &[u32]) {
        let id = self.first(op)[2];
        self.insert_before(Op::TypeInt, [&[Op::Decorate as u32, id, decoration as u32], operands].concat());
    }

    fn replace_function(&mut self, old: OpenClOp, new: OpenClOp) {
        self.all(Op::ExtInst).find(|words| words[4] == old as u32).unwrap()[4] = new as u32;
    }

    /// The place of the first store that has the memory operand `Volatile`.
    fn volatile_store(&self) -> usize {
        let is_volatile =
            |words: &Vec<u32>| words[0] == Op::Store as u32 && words.get(3).is_some_and(|mask| mask & 1 != 0);
        self.instructions.iter().position(is_volatile).unwrap()
    }
}

/// The mismatch of values, or else the causes of all losses. `input` is what the backend was given.
fn faults_given(text: &str, input: &str, words: &[u32]) -> String {
    let reference = reference(text);
    match reference.examine_spirv(words) {
        (Comparison::Agree { .. }, suspicions) => {
            let lost = reference.lost_guarantees(words, &suspicions, &parse(&Context::create(), input), Level::O0);
            lost.into_iter().map(|lost| lost.mismatch.cause).collect::<Vec<_>>().join("; ")
        }
        (Comparison::Mismatch(mismatch), _) => format!("{} {}", mismatch.kind, mismatch.cause).trim().into(),
        (Comparison::Skip(skip), _) => panic!("{skip}\n{text}"),
    }
}

fn faults(text: &str, words: &[u32]) -> String {
    faults_given(text, text, words)
}

type Edit = fn(&mut Spirv);

fn assert_caught(text: &str, edits: &[(Edit, &str)]) {
    let right = Spirv::of(text);
    assert_eq!(faults(text, &right.words()), "");
    for (index, (edit, expected)) in edits.iter().enumerate() {
        let mut edited = right.clone();
        edit(&mut edited);
        assert_eq!(faults(text, &edited.words()), *expected, "edit {index}");
    }
}

fn without_contraction_off(spirv: &mut Spirv) {
    spirv.instructions.retain(|words| !matches!(words[..], [op, _, mode] if [op, mode] == [Op::ExecutionMode as u32, ExecutionMode::ContractionOff as u32]));
}

#[test]
fn looser_arithmetic_is_caught() {
    assert_caught(
        KERNEL,
        &[
            (|spirv| spirv.replace_function(OpenClOp::sin, OpenClOp::native_sin), "function is approximated"),
            (without_contraction_off, "kernel may fuse a multiply and an add"),
        ],
    );
    // On these operands fusing changes nothing, so no value tells.
    let exact = KERNEL.replace("value,value", "value:0x00000040,value:0x00004040");
    assert_caught(
        &exact,
        &[
            (|spirv| spirv.replace_function(OpenClOp::fma, OpenClOp::mad), "function is approximated"),
            (|spirv| spirv.decorate(Op::FDiv, Decoration::FPFastMathMode, &[1]), "fast-math flag that the IR lacks"),
            (
                |spirv| {
                    without_contraction_off(spirv);
                    spirv.decorate(Op::FAdd, Decoration::NoContraction, &[])
                },
                "",
            ),
        ],
    );
}

#[test]
fn latitude_that_the_ir_gives_is_no_loss() {
    let contracting = KERNEL.replace("fmul float", "fmul contract float").replace("fadd float", "fadd contract float");
    assert_caught(&contracting, &[(without_contraction_off, "")]);
    assert_caught(&format!("{KERNEL}!opencl.enable.FP_CONTRACT = !{{}}\n"), &[]);
    for (from, to) in [("fmul float %a, %b", "fmul float %a, 4.0"), ("fadd float %m, %b", "fadd float %m, 0.0")] {
        assert_caught(&KERNEL.replace(from, to), &[(without_contraction_off, "")]);
    }
    let approximate = KERNEL.replace("call spir_func float @_Z3sinf", "call afn spir_func float @_Z3sinf");
    assert_caught(&approximate, &[(|spirv| spirv.replace_function(OpenClOp::sin, OpenClOp::native_sin), "")]);
}

#[test]
fn a_weaker_barrier_or_collective_is_caught() {
    assert_caught(
        KERNEL,
        &[
            (|spirv| spirv.set(Op::ControlBarrier, 1, Scope::Subgroup as u32), "barrier waits for too few work-items"),
            (|spirv| spirv.set(Op::ControlBarrier, 2, Scope::Subgroup as u32), "barrier has a narrower scope"),
            (|spirv| spirv.set(Op::ControlBarrier, 3, 0x100), "barrier has a weaker ordering"),
            (|spirv| spirv.set(Op::ControlBarrier, 3, 0x308), ""),
            (|spirv| spirv.set(Op::GroupIAdd, 3, Scope::Subgroup as u32), "wrong value"),
            (
                |spirv| spirv.set(Op::GroupIAdd, 3, Scope::Device as u32),
                "undefined behaviour scope that is neither a work-group nor a sub-group in GroupIAdd",
            ),
        ],
    );
    // Now each work-item reads what one of another sub-group wrote.
    assert_caught(
        &KERNEL.replace("xor i64 %id, 1", "xor i64 %id, 2"),
        &[(|spirv| spirv.set(Op::ControlBarrier, 1, Scope::Subgroup as u32), "undefined value data race")],
    );
    assert_caught(
        &KERNEL.replace("barrierj(i32 1)", "barrierj(i32 3)"),
        &[(|spirv| spirv.set(Op::ControlBarrier, 3, 0x110), "barrier lacks global memory")],
    );
}

#[test]
fn a_volatile_access_that_is_changed_is_caught() {
    assert_caught(
        KERNEL,
        &[
            (
                |spirv| {
                    let at = spirv.volatile_store();
                    spirv.instructions[at][3] &= !1
                },
                "volatile store is not volatile",
            ),
            (
                |spirv| {
                    let at = spirv.volatile_store();
                    spirv.instructions.insert(at, spirv.instructions[at].clone())
                },
                "volatile store is repeated",
            ),
            (
                |spirv| {
                    let store = spirv.instructions.remove(spirv.volatile_store());
                    spirv.insert_before(Op::Return, store)
                },
                "volatile store is reordered",
            ),
        ],
    );
}

#[test]
fn a_false_claim_is_caught() {
    const PARAMETER: Op = Op::FunctionParameter;
    let over_aligned: Edit = |spirv| {
        let variable = spirv.all(Op::Variable).last().unwrap()[2];
        spirv.all(Op::Store).find(|words| words[1] == variable).unwrap()[4] = 8;
    };
    assert_caught(
        KERNEL,
        &[
            (over_aligned, "access is more aligned than its object"),
            (|spirv| spirv.decorate(PARAMETER, Decoration::NonWritable, &[]), "read-only memory is written"),
            (
                |spirv| {
                    spirv.decorate(PARAMETER, Decoration::FuncParamAttr, &[FunctionParameterAttribute::NoWrite as u32])
                },
                "read-only memory is written",
            ),
            (|spirv| spirv.decorate(PARAMETER, Decoration::NonReadable, &[]), ""),
            (|spirv| spirv.decorate(Op::Variable, Decoration::NonReadable, &[]), "write-only memory is read"),
            (|spirv| spirv.decorate(PARAMETER, Decoration::Alignment, &[256]), "pointer lacks its Alignment"),
            (
                |spirv| spirv.decorate(PARAMETER, Decoration::MaxByteOffset, &[100]),
                "pointer goes past its MaxByteOffset",
            ),
            (|spirv| spirv.decorate(PARAMETER, Decoration::MaxByteOffset, &[108]), ""),
        ],
    );
    let adding = kernel(
        "args=buffer:0x01000000",
        "%x = load i32, ptr addrspace(1) %out\n%y = add i32 %x, 1\nstore i32 %y, ptr addrspace(1) %out",
        "",
    );
    let no_wrap: Edit = |spirv| spirv.decorate(Op::IAdd, Decoration::NoSignedWrap, &[]);
    assert_caught(&adding, &[(no_wrap, "wrap flag that the IR lacks")]);
    assert_caught(&adding.replace("add i32", "add nsw i32"), &[]);
}

#[test]
fn a_restricted_parameter_may_have_no_alias() {
    let copy = "define void @copy(ptr addrspace(1) %to, ptr addrspace(1) %from) {
        %x = load i32, ptr addrspace(1) %from\nstore i32 %x, ptr addrspace(1) %to\nret void\n}";
    let restrict: Edit = |spirv| {
        let last = spirv.all(Op::FunctionParameter).last().unwrap()[2];
        spirv.insert_before(Op::TypeInt, vec![Op::Decorate as u32, last, Decoration::Restrict as u32]);
    };
    for (index, expected) in [(0, "restricted pointer has an alias"), (1, "")] {
        let body = format!(
            "%p = getelementptr i32, ptr addrspace(1) %out, i64 {index}\ncall void @copy(ptr addrspace(1) %out, ptr addrspace(1) %p)"
        );
        assert_caught(&kernel("args=buffer:8", &body, copy), &[(restrict, expected)]);
    }
}

#[test]
fn a_weaker_atomic_is_caught() {
    let declaration =
        "declare i32 @_Z29__spirv_AtomicCompareExchangePU3AS1iiiiii(ptr addrspace(1), i32, i32, i32, i32, i32)";
    let call = "call i32 @_Z29__spirv_AtomicCompareExchangePU3AS1iiiiii(ptr addrspace(1) %out, i32 1, i32 520, i32 514, i32 5, i32 6)";
    const ATOMIC: Op = Op::AtomicCompareExchange;
    assert_caught(
        &kernel("args=buffer:4", call, declaration),
        &[
            (|spirv| spirv.set(ATOMIC, 4, Scope::Workgroup as u32), "__spirv_ atomic has a narrower scope"),
            (|spirv| spirv.set(ATOMIC, 4, Scope::CrossDevice as u32), ""),
            (|spirv| spirv.set(ATOMIC, 5, 0x202), "__spirv_ atomic has a weaker ordering"),
            (|spirv| spirv.set(ATOMIC, 5, 0x210), ""),
            (|spirv| spirv.set(ATOMIC, 5, 0x108), "atomic's ordering lacks its storage class"),
            (|spirv| spirv.set(ATOMIC, 6, 0), "__spirv_ atomic has a weaker ordering on failure"),
        ],
    );
}

#[test]
fn the_losses_of_llvm_22_are_found() {
    let declarations = "declare i32 @_Z16atomic_fetch_addPU3AS1VU7_Atomicii(ptr addrspace(1), i32)
        declare void @_Z7barrierj(i32) convergent";
    let second = "%second = getelementptr i32, ptr addrspace(1) %out, i64 1";
    let frozen = "%x = load i32, ptr addrspace(1) %out\n%poison = shl i32 1, %x\n%f = freeze i32 %poison\nstore i32 %f, ptr addrspace(1) %out";
    for (body, expected) in [
        (
            "%x = load atomic i32, ptr addrspace(1) %out monotonic, align 4\nstore i32 %x, ptr addrspace(1) %second",
            "atomic load is not atomic",
        ),
        ("store atomic i32 1, ptr addrspace(1) %out release, align 4", "atomic store is not atomic"),
        ("atomicrmw add ptr addrspace(1) %out, i32 1 monotonic", ""),
        (
            "fence acquire\natomicrmw add ptr addrspace(1) %out, i32 1 seq_cst",
            "fence orders no memory; atomic's ordering lacks its storage class",
        ),
        ("fence syncscope(\"singlethread\") acquire", ""),
        (
            "call i32 @_Z16atomic_fetch_addPU3AS1VU7_Atomicii(ptr addrspace(1) %out, i32 1)",
            "C11 atomic update has a weaker ordering",
        ),
        (frozen, ""),
        (&format!("{frozen}\nstore i32 %f, ptr addrspace(1) %second"), "freeze is dropped"),
        (
            &format!("{frozen}\n%zero = xor i32 %f, %f\nstore i32 %zero, ptr addrspace(1) %out"),
            "undefined value ShiftLeftLogical",
        ),
    ] {
        let text = kernel("args=buffer:0x2800000000000000", &format!("{second}\n{body}"), declarations);
        assert_eq!(faults(&text, &compile(&text, &[])), expected, "{body}");
    }
}

#[test]
fn what_the_optimizer_gave_up_is_not_the_backends_loss() {
    let [twice, once] = ["fence acquire\n", ""]
        .map(|fence| kernel("args=buffer:4", &format!("{fence}store i32 1, ptr addrspace(1) %out"), ""));
    let words = compile(&once, &[]);
    assert_eq!([faults(&twice, &words), faults_given(&twice, &once, &words)], ["fence is missing", ""]);
}

#[test]
fn a_work_group_has_several_sub_groups_unless_the_kernel_requires_their_size() {
    let body = "%id = call i64 @_Z12get_local_idj(i32 0)\n%sum = call i32 @_Z20sub_group_reduce_addi(i32 1)
        %byte = trunc i32 %sum to i8\n%slot = getelementptr i8, ptr addrspace(1) %out, i64 %id\nstore i8 %byte, ptr addrspace(1) %slot";
    let declarations =
        "declare i64 @_Z12get_local_idj(i32)\ndeclare i32 @_Z20sub_group_reduce_addi(i32) convergent\n!0 = !{i32 8}";
    let text = kernel("global=3,1,1 local=3,1,1 args=buffer:3", body, declarations);
    assert_eq!(result(&text), [2, 2, 1]);
    assert_eq!(result(&text.replace("%out) {", "%out) !intel_reqd_sub_group_size !0 {")), [3, 3, 3]);
}

#[test]
fn an_access_at_a_wrong_address_is_no_lost_guarantee() {
    let at = |index: u32, access: &str| {
        let body = format!("%p = getelementptr i32, ptr addrspace(1) %out, i64 {index}\n{access}");
        kernel("args=buffer:0x0000000000000000", &body, "")
    };
    for access in ["atomicrmw or ptr addrspace(1) %p, i32 0 monotonic", "store volatile i32 0, ptr addrspace(1) %p"] {
        assert_eq!(faults(&at(1, access), &compile(&at(0, access), &[])), "", "{access}");
        assert!(faults(&at(1, access), &compile(&at(0, ""), &[])).ends_with("is missing"), "{access}");
    }
}

#[test]
fn a_volatile_copy_that_is_passed_on_to_amds_runtime_stays_volatile() {
    for (intrinsic, source) in [("memmove.p1.p1", "ptr addrspace(1) %out"), ("memset.inline.p1", "i8 1")] {
        let copy = format!(
            "%any = load i64, ptr addrspace(1) %out
            %size = and i64 %any, 7
            call addrspace(4) void @llvm.{intrinsic}.i64(ptr addrspace(1) %out, {source}, i64 %size, i1 true)"
        );
        let text = kernel("args=buffer:0x0400000000000000", &copy, "").replace("unknown-unknown", "amd-amdhsa");
        let text = text.replace("%out) {", "%out) addrspace(4) {");
        assert_eq!(faults(&text, &compile(&text, &[])), "", "{intrinsic}");
    }
}
