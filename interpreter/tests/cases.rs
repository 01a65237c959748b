//! Whole kernels that LLVM is known to compile rightly or wrongly.

mod support;

use kernelsmith_model::{Comparison, MismatchKind};
use support::{agrees, compile, reference};

fn cases(prefix: &str) -> Vec<(String, String)> {
    let entries = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap();
    let read = |entry: std::fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), std::fs::read_to_string(entry.path()).unwrap())
    };
    let cases: Vec<_> =
        entries.map(|entry| read(entry.unwrap())).filter(|(name, _)| name.starts_with(prefix)).collect();
    assert!(!cases.is_empty());
    cases
}

#[test]
fn clean_kernels_agree_in_every_byte() {
    for (name, text) in cases("clean-") {
        let comparison = reference(&text).compare_spirv(&compile(&text, &[]));
        assert!(
            matches!(comparison, Comparison::Agree { written, compared } if written > 0 && compared == written),
            "{name}: {comparison:?}"
        );
    }
}

#[test]
fn wrong_code_is_found_and_replays_from_its_launch_line() {
    for (name, text) in cases("wrong-") {
        let words = compile(&text, &[]);
        let Comparison::Mismatch(mismatch) = reference(&text).compare_spirv(&words) else { panic!("{name} passed") };
        assert_eq!(mismatch.kind, MismatchKind::WrongValue, "{name}");
        let pinned = reference(&format!("{}\n{text}", mismatch.launch.line()));
        assert_eq!(pinned.compare_spirv(&words), Comparison::Mismatch(mismatch), "{name}");
        assert!(agrees(&pinned.compare_ir(&support::parse(&inkwell::context::Context::create(), &text))), "{name}");
    }
}
