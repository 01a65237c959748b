//! What must not change: the instructions of stored inputs, ever, and the program of a seed within one version.

mod support;

use std::fs;
use std::path::Path;

use kernelsmith_generator::{Input, OpId, VERSION};
use support::{instructions, seeded, verified_text};

/// FNV-1a, which unlike the standard hasher is the same in every release.
fn digest(text: &str) -> String {
    format!(
        "{:016x}",
        text.bytes()
            .fold(0xcbf2_9ce4_8422_2325u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
    )
}

fn golden(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name)).unwrap()
}

/// Each line has the digest of an input's instructions, then the input in hex. Only ever append.
#[test]
#[cfg_attr(not(feature = "llvm22"), ignore = "the digests are of LLVM 22's text")]
fn stored_inputs_give_the_same_instructions() {
    let inputs = golden("inputs.txt");
    assert!(inputs.lines().count() >= 100);
    for (number, line) in inputs.lines().enumerate() {
        let (expected, hex) = line.split_once(' ').unwrap();
        let bytes: Vec<u8> =
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
        let text = verified_text(&Input::from_bytes(&bytes), "a stored input");
        assert_eq!(digest(&instructions(&text).join("\n")), expected, "line {}:\n{text}", number + 1);
    }
}

/// Each line has a feature, how many operations it had when the line was written, and the digest of their names.
#[test]
fn rows_are_only_ever_appended() {
    let rows = golden("rows.txt");
    assert!(rows.lines().count() >= 50);
    for line in rows.lines() {
        let [feature, count, expected] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let names = OpId::all().filter(|op| op.feature().name() == feature).take(count.parse().unwrap());
        assert_eq!(
            digest(&names.map(OpId::name).collect::<Vec<_>>().join(" ")),
            expected,
            "the rows of {feature} moved"
        );
    }
}

#[test]
#[cfg_attr(not(feature = "llvm22"), ignore = "other versions of LLVM have other operations")]
fn a_seed_means_one_thing_in_a_version() {
    let all: String = (0..500).map(|seed| verified_text(&seeded(seed), "a seed")).collect();
    assert_eq!(
        format!("{VERSION} {}", digest(&all)),
        golden("seeds.txt").trim(),
        "if seeds changed meaning, raise VERSION"
    );
}
