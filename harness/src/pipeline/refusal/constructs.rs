//! The constructs that a SPIR-V backend may refuse on purpose. Whether a build does, and in which words, its error
//! for the construct's sample tells.

use kernelsmith_interpreter::raw::{Opcode, Ty, TypeKind, Value, ValueKind};
use kernelsmith_model::{Flags, IrFile, Target};

use super::contents::Contents;

/// OpenCL's address spaces, which every build knows, end with the generic one.
const GENERIC_SPACE: u32 = 4;
const CONSTANT_SPACE: u32 = 2;

/// Something that valid IR may hold and SPIR-V may be unable to express.
pub(super) struct Construct {
    pub sample: Sample,
    /// It errs towards yes, which makes no finding.
    pub is_in: fn(&Contents) -> bool,
}

/// A tiny module that suits any target.
pub(super) struct Sample {
    /// What stands beside the entry point.
    globals: &'static str,
    /// The entry point's code. It has a variable `%p`, and an `i32` `%n` that is not constant.
    body: &'static str,
}

/// An extension that gives the backend another way to lower what it has to lower anyway, and so can avoid a bug.
pub(super) struct Shortcut {
    pub extension: &'static str,
    pub is_needed_by: fn(&Contents) -> bool,
}

/// With these, `llvm.bitreverse` is one instruction, and integers of odd widths are not widened.
pub(super) const SHORTCUTS: &[Shortcut] = &[
    Shortcut { extension: "SPV_KHR_bit_instructions", is_needed_by: has_bit_builtin },
    Shortcut { extension: "SPV_INTEL_int4", is_needed_by: |_| false },
    // Khronos has renamed this one, and a build knows either name.
    Shortcut { extension: "SPV_ALTERA_arbitrary_precision_integers", is_needed_by: has_wide_integer },
    Shortcut { extension: "SPV_INTEL_arbitrary_precision_integers", is_needed_by: has_wide_integer },
];

/// What the samples have around their constructs. An error for this says nothing about any of them.
pub(super) const CONTROL: Sample = with(
    "define internal spir_func i32 @f(i32 %x) noinline { ret i32 %x }",
    "%x = call spir_func i32 @f(i32 %n)\n %y = add i32 %x, 1\n store volatile i32 %y, ptr %p",
);

pub(super) const CONSTRUCTS: &[Construct] = &[
    Construct {
        sample: code("%x = alloca bfloat\n store volatile bfloat 1.0, ptr %x"),
        is_in: |module| module.has_type(|ty| ty.kind() == TypeKind::LLVMBFloatTypeKind),
    },
    // Integers of odd widths, in the ranges that builds treat differently.
    Construct {
        sample: code("%x = alloca i24\n store volatile i24 1, ptr %x"),
        is_in: |module| module.has_integer(|width| width < 64 && ![1, 8, 16, 32].contains(&width)),
    },
    Construct {
        sample: code("%x = alloca i96\n store volatile i96 1, ptr %x"),
        is_in: |module| module.has_integer(|width| (65..=128).contains(&width)),
    },
    Construct {
        sample: code("%x = alloca i256\n store volatile i256 1, ptr %x"),
        is_in: |module| module.has_integer(|width| width > 128),
    },
    Construct {
        sample: code("%x = alloca i8192\n store volatile i8192 1, ptr %x"),
        is_in: |module| module.has_integer(|width| width > 1024),
    },
    Construct {
        sample: code("%x = alloca {i32, [0 x i32]}\n store volatile i32 %n, ptr %x"),
        is_in: |module| module.has_type(|ty| matches!(ty.sequence(), Some((_, 0)))),
    },
    Construct {
        sample: with("@g = addrspace(99) global i32 0", "store volatile i32 %n, ptr addrspace(99) @g"),
        is_in: |module| module.has_type(|ty| ty.address_space() > Some(GENERIC_SPACE)),
    },
    Construct {
        sample: with(
            "declare token @llvm.call.preallocated.setup(i32)",
            "call token @llvm.call.preallocated.setup(i32 0)",
        ),
        is_in: |module| module.has_type(|ty| ty.kind() == TypeKind::LLVMTokenTypeKind),
    },
    Construct {
        sample: code("%x = alloca i32, i32 %n\n store volatile i32 %n, ptr %x"),
        is_in: |module| module.has_intrinsic(&["stacksave", "stackrestore"]) || has_array_alloca(module),
    },
    Construct {
        sample: with(
            "define spir_func void @f(i32 %x, ...) { ret void }",
            "call spir_func void (i32, ...) @f(i32 1, i32 %n)",
        ),
        is_in: |module| module.has_type(Ty::is_variadic),
    },
    Construct {
        sample: with(
            "declare spir_func i32 @printf(ptr, ...)",
            "%x = alloca i8\n call spir_func i32 (ptr, ...) @printf(ptr %x)",
        ),
        is_in: has_format_outside_constant_space,
    },
    Construct {
        sample: with("define spir_func void @f(ptr %x) { ret void }", "call spir_func void @f(ptr @f)"),
        is_in: has_function_pointer,
    },
    Construct {
        sample: code("%x = alloca ptr\n %f = load volatile ptr, ptr %x\n call spir_func void %f()"),
        is_in: has_function_pointer,
    },
    Construct {
        sample: code(
            "%c = icmp eq i32 %n, 0\n br i1 %c, label %a, label %b
             a: store volatile i32 1, ptr %p\n br label %b
             b: %x = load volatile i32, ptr %p\n %d = icmp eq i32 %x, 0\n br i1 %d, label %a, label %end
             end:",
        ),
        is_in: |module| module.has_irreducible_flow(),
    },
    Construct { sample: with("module asm \"nop\"", ""), is_in: |module| module.module.has_assembly() },
    Construct {
        sample: with("define spir_kernel void @0() { ret void }", ""),
        is_in: |module| module.module.functions().any(|function| function.name().is_empty()),
    },
    Construct {
        sample: with(r#"define void @f() "hlsl.shader"="geometry" { ret void }"#, ""),
        is_in: |module| {
            let mut stages = module.module.functions().filter_map(|function| function.string_attribute("hlsl.shader"));
            stages.any(|stage| stage != "compute")
        },
    },
    Construct {
        sample: with("@g = addrspace(2) global i32 0", "store volatile i32 %n, ptr addrspace(2) @g"),
        is_in: |module| {
            let mut spaces =
                module.with_opcode(Opcode::LLVMStore).filter_map(|store| store.operand(1)?.ty().address_space());
            spaces.any(|space| space == CONSTANT_SPACE || space > GENERIC_SPACE)
        },
    },
    // A shader's pointers are not numbers, and no target has atomic vectors.
    Construct {
        sample: with(
            "declare spir_func void @f(ptr)",
            "%x = call ptr @llvm.ptrmask.p0.i64(ptr %p, i64 -4)\n call spir_func void @f(ptr %x)",
        ),
        is_in: |module| module.has_intrinsic(&["ptrmask"]),
    },
    Construct {
        sample: code("%x = alloca ptr\n load atomic volatile ptr, ptr %x monotonic, align 8"),
        is_in: has_atomic_pointer_or_vector,
    },
    Construct {
        sample: with(
            "@g = addrspace(3) global ptr null",
            "store atomic ptr null, ptr addrspace(3) @g monotonic, align 8",
        ),
        is_in: has_atomic_pointer_or_vector,
    },
    Construct {
        sample: code("%x = alloca ptr\n atomicrmw xchg ptr %x, ptr %p monotonic, align 8"),
        is_in: has_atomic_pointer_or_vector,
    },
    Construct {
        sample: code("%x = alloca <2 x i32>\n load atomic volatile <2 x i32>, ptr %x monotonic, align 8"),
        is_in: has_atomic_pointer_or_vector,
    },
    Construct {
        sample: with(
            "define spir_func void @f(ptr %p, <2 x i32> %x) {\n store atomic <2 x i32> %x, ptr %p monotonic, align 8\n ret void }",
            "",
        ),
        is_in: has_atomic_pointer_or_vector,
    },
    // HLSL's intrinsics mean nothing in a kernel. The error may quote the instruction, so each comes in two shapes.
    Construct {
        sample: code(
            "%r = call float @llvm.spv.reflect.f32(float poison, float poison)
             %x = alloca float\n store volatile float %r, ptr %x",
        ),
        is_in: has_spirv_intrinsic,
    },
    Construct {
        sample: code(
            "%r = call <2 x float> @llvm.spv.reflect.v2f32(<2 x float> poison, <2 x float> poison)
             %x = alloca <2 x float>\n store volatile <2 x float> %r, ptr %x",
        ),
        is_in: has_spirv_intrinsic,
    },
    Construct {
        sample: code(
            "%r = call float @llvm.spv.fwidth.f32(float poison)
             %x = alloca float\n store volatile float %r, ptr %x",
        ),
        is_in: has_spirv_intrinsic,
    },
    Construct {
        sample: code(
            "%r = call <2 x float> @llvm.spv.fwidth.v2f32(<2 x float> poison)
             %x = alloca <2 x float>\n store volatile <2 x float> %r, ptr %x",
        ),
        is_in: has_spirv_intrinsic,
    },
    // An image is sampled at an offset that is not constant.
    Construct {
        sample: with(
            r#"@name = private constant [2 x i8] c"i\00"
               %image = type target("spirv.Image", float, 0, 0, 0, 0, 1, 0)
               %sampler = type target("spirv.Sampler")"#,
            "%i = call %image @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
             %s = call %sampler @llvm.spv.resource.handlefrombinding(i32 0, i32 1, i32 1, i32 0, ptr @name)
             %r = call <4 x float> @llvm.spv.resource.sample(%image %i, %sampler %s, float 0.0, i32 %n)
             %x = alloca <4 x float>\n store volatile <4 x float> %r, ptr %x",
        ),
        is_in: |module| module.has_intrinsic(&["spv.resource.sample", "spv.resource.gather", "spv.resource.load"]),
    },
];

const fn with(globals: &'static str, body: &'static str) -> Sample {
    Sample { globals, body }
}

const fn code(body: &'static str) -> Sample {
    with("", body)
}

impl Sample {
    pub(super) fn file(&self, target: &Target, flags: Flags) -> IrFile {
        let Self { globals, body } = self;
        let entry_point = match target.vulkan_environment() {
            Some(_) => r#"void @main() "hlsl.shader"="compute" "hlsl.numthreads"="1,1,1""#,
            None => "spir_kernel void @k()",
        };
        let start = "%p = alloca i32\n %n = load volatile i32, ptr %p";
        let text = format!("{globals}\ndefine {entry_point} {{\n {start}\n {body}\n ret void\n}}\n");
        IrFile {
            name: "sample.ll".into(),
            bytes: text.into(),
            target: Some(target.clone()),
            flags,
            launches: Vec::new(),
            expects_failure: false,
        }
    }
}

pub(super) fn has_wide_integer(module: &Contents) -> bool {
    module.has_integer(|width| width > 64)
}

fn has_bit_builtin(module: &Contents) -> bool {
    let builtins = ["bitfield_", "bit_reverse", "__spirv_Bit"];
    module.module.functions().any(|function| builtins.iter().any(|builtin| function.name().contains(builtin)))
}

fn has_spirv_intrinsic(module: &Contents) -> bool {
    module.has_intrinsic(&["spv."])
}

fn has_array_alloca(module: &Contents) -> bool {
    let mut counts = module.with_opcode(Opcode::LLVMAlloca).filter_map(|alloca| alloca.operand(0));
    counts.any(|count| count.integer_bits() != Some(1))
}

fn has_format_outside_constant_space(module: &Contents) -> bool {
    let prints = module.values().filter(|call| call.callee().is_some_and(|callee| callee.name().contains("printf")));
    let mut formats = prints.filter_map(|call| call.operand(0));
    formats.any(|format| format.ty().address_space() != Some(CONSTANT_SPACE))
}

/// Whether a function is used other than by calling it, or something else is called.
fn has_function_pointer(module: &Contents) -> bool {
    let is_function = |value: Value| value.kind() == ValueKind::LLVMFunctionValueKind;
    module.values().any(|user| match user.callee() {
        Some(callee) => callee.value_type() != user.called_type() || user.arguments().into_iter().any(is_function),
        None => user.operands().any(is_function),
    })
}

fn has_atomic_pointer_or_vector(module: &Contents) -> bool {
    let mut types = module.values().filter_map(atomically_accessed);
    types.any(|ty| ty.address_space().is_some() || ty.sequence().is_some())
}

fn atomically_accessed(access: Value<'_>) -> Option<Ty<'_>> {
    match access.opcode()? {
        Opcode::LLVMStore if access.is_atomic() => Some(access.operand(0)?.ty()),
        Opcode::LLVMLoad if access.is_atomic() => Some(access.ty()),
        Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => Some(access.operand(1)?.ty()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compiler::new_context;
    use crate::llvm::Case;

    /// The numbers of the constructs that a sample holds, unless it has an intrinsic that the linked LLVM lacks.
    fn constructs_in(sample: &Sample) -> Option<Vec<usize>> {
        let (context, file) = (new_context(), sample.file(&Target::new("spirv64"), Flags::default()));
        let case = Case::read(&file, None, &context);
        if case.is_err() && sample.body.contains("@llvm.spv.") {
            return None;
        }
        let case = case.unwrap();
        let contents = Contents::of(&case.module);
        Some((0..CONSTRUCTS.len()).filter(|&number| (CONSTRUCTS[number].is_in)(&contents)).collect())
    }

    #[test]
    fn each_sample_holds_its_construct_and_plain_code_holds_none() {
        for (number, Construct { sample, .. }) in CONSTRUCTS.iter().enumerate() {
            assert!(constructs_in(sample).is_none_or(|held| held.contains(&number)), "{}", sample.body);
        }
        let plain = with(
            "define spir_func void @f(ptr addrspace(2) %format) { ret void }",
            "br label %outer
             outer: br label %inner
             inner: %x = load atomic i32, ptr %p monotonic, align 4
             switch i32 %x, label %end [i32 0, label %inner  i32 1, label %outer]
             end: call spir_func void @f(ptr addrspace(2) null)",
        );
        assert_eq!(constructs_in(&plain), Some(Vec::new()));
    }
}
