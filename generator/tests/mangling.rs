//! Every OpenCL C builtin that the generator calls is one that clang declares, under the same mangled name.

mod support;

use std::collections::{BTreeSet, HashSet};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use kernelsmith_generator::{Config, Input, OpId};
use support::verified_text;

/// Extensions that clang's header leaves to the vendor to turn on.
const EXTENSIONS: [&str; 4] = [
    "cl_khr_kernel_clock",
    "__opencl_c_kernel_clock_scope_device",
    "__opencl_c_kernel_clock_scope_work_group",
    "__opencl_c_kernel_clock_scope_sub_group",
];

fn clang_builtins(target: &str) -> HashSet<String> {
    let mut clang = Command::new("clang-22")
        .args(["-x", "cl", "-cl-std=CL2.0", "-target", target, "-cl-no-stdinc", "-include", "opencl-c.h"])
        .args(EXTENSIONS.map(|extension| format!("-D{extension}")))
        .args(["-fsyntax-only", "-Xclang", "-ast-dump=json", "/dev/null"])
        .stdout(Stdio::piped())
        .spawn()
        .expect("clang-22 runs; `make test` installs it");
    let lines = BufReader::new(clang.stdout.take().unwrap()).lines().map(Result::unwrap);
    let names = lines
        .filter_map(|line| Some(line.trim().strip_prefix("\"mangledName\": \"")?.trim_end_matches("\",").to_owned()))
        .collect();
    assert!(clang.wait().unwrap().success());
    names
}

#[test]
fn builtins_are_mangled_as_clang_does() {
    for target in ["spirv64", "spirv32"] {
        let known = clang_builtins(target);
        let config =
            Config { triple: target.parse().ok(), disable: vec!["work-groups".parse().unwrap()], ..Config::default() };
        let (mut checked, mut unknown) = (BTreeSet::new(), BTreeSet::new());
        // Intel's own extensions are not all in clang's header.
        for (op, seed) in
            OpId::all().filter(|op| op.name().starts_with("cl.") && !op.name().starts_with("cl.intel_")).zip(0..)
        {
            let Input { options, steps } = Input::from_seed(seed, &config);
            let steps: Vec<_> = steps.iter().take(6).filter_map(|step| step.with_op(op, &options)).collect();
            let steps = steps.iter().take(2).flat_map(|step| step.neighbours(&options)).chain(steps.clone()).collect();
            let text = verified_text(&Input { options, steps }, op.name());
            for line in text.lines().filter(|line| line.starts_with("declare") && line.contains("@_Z")) {
                let name = line.split(['@']).nth(1).unwrap().split('(').next().unwrap().to_owned();
                if !known.contains(&name) {
                    unknown.insert(format!("{op}: {name}"));
                }
                checked.insert(name);
            }
        }
        println!("{target}: {} names checked", checked.len());
        assert!(checked.len() > 3000);
        assert!(unknown.is_empty(), "clang declares none of these: {unknown:#?}");
    }
}
