//! Mutants verify, and the rewrites that keep meaning do so.
//!
//! The modules are generated programs, or the `.ll` files in the folder that `KERNELSMITH_MODULES` names.

use std::{env, fs};

use inkwell::context::Context;
use kernelsmith::program::{blueprint, reproducer};
use kernelsmith_editor::rewrite::{Original, Rewrite};
use kernelsmith_generator::{Config, Input};
use kernelsmith_harness::{Case, linked_layout};
use kernelsmith_interpreter::Reference;
use kernelsmith_model::{Comparison, Dialect, IrFile, Recipe, Reproducer};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use strum::IntoEnumIterator;

use crate::tally::{Observation, Quota, skipped, tally};

/// So many generations descend from one module.
const GENERATIONS: u64 = 4;

fn read<'ctx>(module: &Reproducer, context: &'ctx Context) -> Case<'ctx> {
    Case::read(&module.clone().into(), Some(&linked_layout(&module.target)), context).unwrap()
}

/// Gives the module for a number.
fn modules() -> impl Fn(u64) -> Reproducer {
    let paths = env::var_os("KERNELSMITH_MODULES").map(|folder| fs::read_dir(folder).unwrap());
    let mut paths: Vec<_> = paths.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let printed = |path| {
        let (file, context) = (IrFile::new("", &fs::read(path).unwrap()).unwrap(), Context::create());
        let layout = linked_layout(file.target.as_ref().unwrap());
        Case::read(&file, Some(&layout), &context).unwrap().reproducer()
    };
    let files: Vec<Reproducer> = paths.iter().map(printed).collect();
    move |number| match files.len() as u64 {
        0 => reproducer(&Input::from_seed(number, &Config::default()), &Dialect::default()),
        count => files[(number % count) as usize].clone(),
    }
}

#[test]
fn mutants_of_mutants_verify() {
    let module = modules();
    let tally = tally("lines of four mutants", Quota { programs: 300, within_seeds: 300 }, |seed| {
        let mut parent = module(seed);
        for number in seed * GENERATIONS..(seed + 1) * GENERATIONS {
            let context = Context::create();
            let mutant = blueprint(Recipe::Mutant(&parent, number), &Dialect::default())(&context);
            if let Err(complaint) = mutant.module.verify() {
                return Observation::Disagrees(complaint.to_string());
            }
            parent = mutant.reproducer();
        }
        Observation::Agrees
    });
    assert_eq!(tally.disagreements, [0; 0]);
}

#[test]
fn a_variant_computes_what_its_module_does() {
    let module = modules();
    let tally = tally("variants", Quota { programs: 400, within_seeds: 800 }, |seed| {
        let (context, dialect) = (&Context::create(), &Dialect::default());
        let [program, mut variant] = [(); 2].map(|()| read(&module(seed), context));
        let rewrites = Original { context, module: &variant.module, flags: &mut variant.flags, dialect }.vary(1 + seed);
        if program.module.to_string() == variant.module.to_string() {
            return skipped("no rewrite applies");
        }
        match Reference::run(&program.module, &program.launches).compare_ir(&variant.module) {
            Comparison::Agree { .. } => Observation::Agrees,
            Comparison::Skip(skip) => skipped(skip.reason.to_string()),
            Comparison::Mismatch(mismatch) => Observation::Disagrees(format!("{mismatch} after {rewrites:?}")),
        }
    });
    assert_eq!(tally.disagreements, [0; 0]);
}

const WITH_BUILTINS: &str = r#"
@__spirv_BuiltInGlobalInvocationId = external addrspace(1) constant <3 x i64>
declare spir_func void @_Z22__spirv_ControlBarrieriii(i32, i32, i32)
declare spir_func i32 @_Z20__spirv_SpecConstantii(i32, i32)
declare spir_func void @unknown(i32)
declare spir_func i32 @_Z12get_local_idj(i32)
declare spir_func i32 @_Z15get_image_width14ocl_image2d_ro(ptr addrspace(1))

define internal spir_func i32 @twice(i32 %x) {
  %sum = add i32 %x, %x
  ret i32 %sum
}

define spir_func void @misdeclares() {
  %narrow = call spir_func i32 @_Z12get_local_idj(i32 0)
  ret void
}

define spir_kernel void @k(ptr addrspace(1) %out, i32 %a, ptr addrspace(1) %image) {
  %width = call spir_func i32 @_Z15get_image_width14ocl_image2d_ro(ptr addrspace(1) %image)
  %id = load i64, ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId, align 8
  %special = call spir_func i32 @_Z20__spirv_SpecConstantii(i32 1, i32 7)
  call spir_func void @unknown(i32 %special)
  call spir_func void @_Z22__spirv_ControlBarrieriii(i32 2, i32 2, i32 272)
  %odd = bitcast i160 5 to <5 x i32>
  %doubled = call spir_func i32 @twice(i32 %a)
  br label %last
last:
  %slot = getelementptr i32, ptr addrspace(1) %out, i64 %id
  %result = xor i32 %doubled, %a
  store i32 %result, ptr addrspace(1) %slot
  br label %end
end:
  ret void
}"#;

#[test]
fn each_rewrite_changes_a_module_and_spares_what_the_backend_has_to_recognise() {
    let spared = [
        "load i64, ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId",
        "ocl_image2d_ro(ptr addrspace(1) %image)",
        "SpecConstantii(i32 1, i32 7)",
        "@unknown(i32 %special)",
        "ControlBarrieriii(i32 2, i32 2, i32 272)",
    ];
    let (file, dialect) = (IrFile::new("", WITH_BUILTINS.as_bytes()).unwrap(), &Dialect::default());
    for kind in Rewrite::iter() {
        let changes = (0..20).filter(|&seed| {
            let context = &Context::create();
            let Case { module, flags, .. } = &mut Case::read(&file, None, context).unwrap();
            let before = (module.to_string(), flags.clone());
            Original { context, module, flags, dialect }.apply(&[kind], 3, &mut ChaCha8Rng::seed_from_u64(seed));
            let after = module.to_string();
            module.verify().unwrap();
            // Passes may delete these two, and nothing may use them.
            assert!(!after.contains("i32 %narrow") && !after.contains("> %odd"), "{kind}: {after}");
            assert!(spared.iter().all(|part| after.contains(part)), "{kind}: {after}");
            (after, flags.clone()) != before
        });
        assert!(changes.count() > 5, "{kind}");
    }
}
