//! Modules with several kernels.

mod support;

use inkwell::context::Context;
use kernelsmith_interpreter::{Reference, Settings};
use kernelsmith_model::{Comparison, MismatchKind};
use support::{agrees, compile, parse, reference_with};

fn reference(text: &str) -> Reference {
    reference_with(text, Settings { every_kernel: true, ..Settings::default() })
}

/// Each kernel has a variable of its own, and shares a branching helper and a table with the others.
fn kernels(count: usize) -> String {
    let kernel = |index| {
        format!(
            "@own{index} = internal addrspace(1) global [512 x i32] zeroinitializer
            define spir_kernel void @k{index}(ptr addrspace(1) %out, i32 %a) {{
              %own = load i32, ptr addrspace(1) @own{index}
              %x = call i32 @helper(i32 %a)
              %y = add i32 %x, %own
              %z = add i32 %y, {index} ; last
              store i32 %z, ptr addrspace(1) %out
              ret void
            }}\n"
        )
    };
    let shared = "target triple = \"spirv64-unknown-unknown\"
        @number = internal addrspace(1) global i32 40
        @table = internal addrspace(1) global ptr addrspace(1) @number
        define i32 @helper(i32 %a) {
          switch i32 %a, label %other [i32 77, label %special]
        special:
          ret i32 0
        other:
          %p = load ptr addrspace(1), ptr addrspace(1) @table
          %v = load i32, ptr addrspace(1) %p
          ret i32 %v
        }\n";
    (0..count).map(kernel).fold(shared.into(), |text: String, kernel| text + &kernel)
}

#[test]
fn each_kernel_runs_with_what_it_shares() {
    let text = kernels(3);
    let reference = reference(&text);
    let runs = reference.runs().iter().filter(|run| run.launch().kernel == "k2");
    let results: std::collections::BTreeSet<u8> = runs.map(|run| run.buffers()[0].bytes()[0]).collect();
    assert_eq!(results, [2, 42].into());
    assert!(agrees(&reference.compare_spirv(&compile(&text, &[]))));
}

#[test]
fn more_kernels_keep_no_more_runs_and_the_last_is_still_compared() {
    // Together their variables are more than one run may have.
    let text = kernels(520);
    let settings = Settings { inputs: 1, ..Settings::default() };
    let (few, many) = (reference_with(&kernels(260), settings), reference_with(&text, settings));
    assert_eq!(few.runs().len(), many.runs().len());
    let wrong = text.replace("519 ; last", "0");
    let Comparison::Mismatch(found) = many.compare_ir(&parse(&Context::create(), &wrong)) else { panic!() };
    assert_eq!(found.launch.kernel, "k519");
}

#[test]
fn a_given_launch_comes_before_made_up_ones() {
    let text = format!("; LAUNCH: kernel=k1 args=buffer:4,value:0x01\n{}", kernels(2));
    let wrong = text.replace("0 ; last", "9").replace("1 ; last", "poison");
    let Comparison::Mismatch(found) = reference(&text).compare_ir(&parse(&Context::create(), &wrong)) else { panic!() };
    assert_eq!((&*found.launch.kernel, found.kind), ("k1", MismatchKind::UndefinedValue));
    // A reducer rejects a program at fault, which one on a made-up launch is not.
    let undefined = reference(&text.replace("add i32 %y, 0", "udiv i32 %y, 0"));
    assert!(undefined.fault().is_none() && !undefined.skips().is_empty());
}
