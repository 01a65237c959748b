//! The generator calls the builtins of clang's `opencl-c.h`: all of them, and under the names that clang gives them.

mod support;

use std::collections::{BTreeSet, HashSet};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use kernelsmith_generator::{Config, Input, OpId, Options, Step};
use regex::Regex;
use support::verified_text;

/// Each has overloads that the others lack, such as those of 1.2 on pointers that aren't generic.
const STANDARDS: [&str; 3] = ["CL1.2", "CL2.0", "CL3.0"];

/// The builtins that no row calls, each with its reason.
const LEFT_OUT: &str = include_str!("builtins/left-out.txt");

/// The builtins that rows call although clang's header lacks them, each with its source.
const UNDECLARED: &str = include_str!("builtins/undeclared.txt");

/// Where a step's record has the choice byte that holds its signs. Its types follow.
const SIGNS_AT: usize = 12;

/// The symbols of OpenCL C's builtins for one target.
struct Builtins {
    declared: BTreeSet<String>,
    generated: BTreeSet<String>,
}

static SPIRV64: LazyLock<Builtins> = LazyLock::new(|| Builtins::of("spirv64"));

impl Builtins {
    fn of(target: &str) -> Self {
        let declared = STANDARDS.iter().flat_map(|standard| declared_symbols(target, standard)).collect();
        Self { declared, generated: generated_symbols(target) }
    }
}

fn declared_symbols(target: &str, standard: &str) -> Vec<String> {
    let mut clang = Command::new("clang-22")
        .args([
            "-x",
            "cl",
            &format!("-cl-std={standard}"),
            "-target",
            target,
            "-cl-no-stdinc",
            "-include",
            "opencl-c.h",
        ])
        .args(["-fsyntax-only", "-Xclang", "-ast-dump=json", "/dev/null"])
        .stdout(Stdio::piped())
        .spawn()
        .expect("clang-22 runs; `make test` installs it");
    // A deeper line is a parameter's.
    let key = "      \"mangledName\": \"";
    let lines = BufReader::new(clang.stdout.take().unwrap()).lines().map(Result::unwrap);
    let symbols = lines.filter_map(|line| Some(line.strip_prefix(key)?.trim_end_matches("\",").to_owned())).collect();
    assert!(clang.wait().unwrap().success());
    symbols
}

fn generated_symbols(target: &str) -> BTreeSet<String> {
    // Some rows are only for a launch of one work-item, or for a recent version of SPIR-V.
    let (triple, disable) = (format!("{target}v1.6").parse().ok(), vec!["work-groups".parse().unwrap()]);
    let config = Config { triple, disable, ..Config::default() };
    let mut symbols = BTreeSet::new();
    for (op, seed) in OpId::all().filter(|op| op.name().starts_with("cl.") || op.name() == "printf").zip(0..) {
        let Input { options, steps } = Input::from_seed(seed, &config);
        let mut steps: Vec<Step> = steps.iter().filter_map(|step| step.with_op(op, &options)).take(6).collect();
        let Some(first) = steps.first().cloned() else { continue };
        steps.extend(first.neighbours(&options));
        if op.name().contains('%') {
            steps.extend(with_each_type(&first, &options));
        }
        let text = verified_text(&Input { options, steps }, op.name());
        let declared = text.lines().filter_map(|line| line.strip_prefix("declare ")?.split_once('@'));
        let called = declared.map(|(_, rest)| rest.split('(').next().unwrap());
        symbols
            .extend(called.filter(|symbol| !symbol.starts_with("llvm.") && !symbol.starts_with("__")).map(Into::into));
    }
    symbols
}

/// The step with each length of `T`, each `U` and either sign, since a name such as `convert_uint16` has them all.
/// Only the input format can ask for these.
fn with_each_type(step: &Step, options: &Options) -> HashSet<Step> {
    let stored = Input { options: options.clone(), steps: vec![step.clone()] }.to_bytes();
    let [header, record, ..] = stored.split_inclusive(|&byte| byte == 0xFF).collect::<Vec<_>>()[..] else {
        panic!("the step has no record");
    };
    let mut bytes = header.to_vec();
    for signs in [0, 3] {
        // These cover a scalar and then `U`, and a vector's tag, length and element and then `U`.
        for (tag, second, fourth) in (0..16).flat_map(|a| (0..8).flat_map(move |b| (0..8).map(move |c| (a, b, c)))) {
            bytes.extend(record[..SIGNS_AT].iter().chain(&[signs, tag, second, 0, fourth, 0xFF]));
        }
    }
    Input::from_bytes(&bytes).steps.into_iter().collect()
}

/// A symbol's name in OpenCL C.
fn name(symbol: &str) -> &str {
    let Some(mangled) = symbol.strip_prefix("_Z") else { return symbol };
    let (length, rest) = mangled.split_at(mangled.find(|c: char| !c.is_ascii_digit()).unwrap());
    &rest[..length.parse().unwrap()]
}

fn names(symbols: &BTreeSet<String>) -> BTreeSet<&str> {
    symbols.iter().map(|symbol| name(symbol)).collect()
}

/// Each of `names` must be in `wanted` or match a line of the table, and each line must match only such others.
fn assert_explained(names: &BTreeSet<&str>, wanted: &BTreeSet<&str>, table: &str) {
    let mut unexplained: BTreeSet<&str> = names - wanted;
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (pattern, reason) = line.split_once(' ').expect("a pattern and a reason");
        assert!(reason.ends_with('.'), "the reason for {pattern} is not a sentence");
        let regex = Regex::new(&format!("^({pattern})$")).unwrap();
        assert_eq!(wanted.iter().find(|name| regex.is_match(name)), None, "{pattern} matches too much");
        assert!(unexplained.extract_if(.., |name| regex.is_match(name)).count() > 0, "{pattern} matches nothing");
    }
    assert!(unexplained.is_empty(), "no line explains {unexplained:#?}");
}

#[test]
fn each_builtin_of_clang_is_generated_or_has_a_reason() {
    let (declared, generated) = (names(&SPIRV64.declared), names(&SPIRV64.generated));
    println!("{} of {} names are generated", declared.intersection(&generated).count(), declared.len());
    assert_explained(&declared, &generated, LEFT_OUT);
}

#[test]
fn each_generated_builtin_is_clangs_or_has_a_source() {
    assert_explained(&names(&SPIRV64.generated), &names(&SPIRV64.declared), UNDECLARED);
}

#[test]
fn builtins_are_mangled_as_clang_does() {
    for Builtins { declared, generated } in [&Builtins::of("spirv32"), &SPIRV64] {
        let known = names(declared);
        let wrong: Vec<_> = generated.difference(declared).filter(|symbol| known.contains(name(symbol))).collect();
        println!("{} symbols checked", generated.len());
        assert!(generated.len() > 3000);
        assert!(wrong.is_empty(), "clang declares none of these: {wrong:#?}");
    }
}
