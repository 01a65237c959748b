use inkwell::context::Context;
use kernelsmith_model::{Dialect, Flags, Reproducer, Target};

use super::Original;
use crate::draft::Draft;

/// `lcssa` would put a phi between the two builtins.
const CONSTANT_FROM_A_LOOP: &str = "define spir_kernel void @k(i1 %again) {
  br label %loop
loop:
  %part = call i32 @_Z20__spirv_SpecConstantii(i32 1, i32 7)
  br i1 %again, label %loop, label %end
end:
  call { i32 } @_Z29__spirv_SpecConstantCompositei(i32 %part)
  ret void
}
declare i32 @_Z20__spirv_SpecConstantii(i32, i32)
declare { i32 } @_Z29__spirv_SpecConstantCompositei(i32)";

#[test]
fn a_mutant_is_unfit_if_passes_hide_an_argument_from_its_builtin() {
    let (ir, target) = (CONSTANT_FROM_A_LOOP.into(), Target::new("spirv64"));
    let parent = Reproducer { ir, target, flags: Flags::default(), launches: Vec::new() };
    let hides_it = |&number: &u64| {
        let context = &Context::create();
        let Draft { module, flags, .. } = &mut Draft::read(&parent, context).unwrap();
        let is_fit = Original { context, module, flags, dialect: &Dialect::default() }.mutate(number);
        let hides_it = module.to_string().contains("Compositei(i32 %part.lcssa)");
        assert!(!(is_fit && hides_it), "mutant {number}");
        hides_it
    };
    assert!((0..300).filter(hides_it).count() > 0);
}
