use std::fs;
use std::process::Command;

use kernelsmith_model::BackendFunction;

use super::*;

const PATH: &str = "llvm/lib/Target/SPIRV/SPIRVPass.cpp";
const SOURCE: &str = r#"#include "SPIRV.h"

static const int Table[] = {
    1,
    2,
};

namespace {
class SPIRVPass : public FunctionPass {
  bool select(int A) const;

public:
  bool runOnFunction(Function &F) override {
    int Member = 1;
    return select(Member);
  }
};
} // namespace

static int inner(int A) { return A + 1; }

static int
outer(int A) {
  // A brace in a comment: }
  report("and in a string: }");
  return inner(A);
}

int llvm::first(int A) {
  int One = 1;
  int Two = 2;
  int Three = 3;
  int Four = 4;
  if (A) {
    return Four;
  }
  return 0;
}

bool SPIRVPass::select(int A,
                       int B) const {
  int Start = 0;
  return outer(A);
}
"#;
/// `inner` and `outer` are inlined. Each symbol has ten blocks.
const SYMBOLS: [&str; 6] = [
    "llvm::first",
    "SPIRVPass::select",
    "SPIRVPass::runOnFunction",
    "SPIRVOther::runOnFunction",
    "llvm::first",
    "added",
];

fn abilities() -> Abilities {
    let function =
        |(name, index): (&str, u32)| BackendFunction { name: name.into(), blocks: index * 10..index * 10 + 10 };
    let functions = SYMBOLS.into_iter().zip(0..).map(function).collect();
    Abilities { coverage: CoverageLayout { functions }, ..Abilities::default() }
}

/// A folder with `old` and `new` versions of a file, and what `diff` says about them.
fn diff(path: &str, old: &str, new: &str, options: &str) -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    for (side, text) in [("a", old), ("b", new)] {
        let file = folder.path().join(side).join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        if !text.is_empty() {
            fs::write(file, text).unwrap();
        }
    }
    let output = Command::new("diff").args([options, "a", "b"]).current_dir(&folder).output().unwrap();
    (folder, String::from_utf8(output.stdout).unwrap())
}

fn focus_on(patch: &Patch) -> Focus {
    Focus::new(&[], Some(patch), &abilities()).unwrap()
}

/// The focus for an edit, from the diff alone and with the source at hand.
fn focuses(from: &str, to: &str) -> [Focus; 2] {
    let (folder, text) = diff(PATH, SOURCE, &SOURCE.replacen(from, to, 1), "-rup");
    [vec![], vec![folder.path().join("b")]]
        .map(|roots| focus_on(&Patch::parse(text.as_bytes()).unwrap().with_files_under(&roots)))
}

#[test]
fn a_change_maps_to_the_function_that_holds_it() {
    for (from, to, function) in [
        ("return Four", "return Three", "llvm::first"),
        ("  int Four = 4;\n", "", "llvm::first"),
        ("Start = 0", "Start = 1", "SPIRVPass::select"),
        ("int B)", "long B)", "SPIRVPass::select"),
        ("Member = 1", "Member = 2", "SPIRVPass::runOnFunction"),
        ("bool SPIRVPass::", "// New.\nstatic void\nadded() {\n  work();\n}\n\nbool SPIRVPass::", "added"),
    ] {
        for focus in focuses(from, to) {
            assert_eq!((focus.names(), focus.notes(), focus.is_complete()), (&[function.into()][..], vec![], true));
        }
    }
}

#[test]
fn an_inlined_function_is_aimed_at_through_callers_that_can_be_seen() {
    let [alone, with_source] = focuses("A + 1", "A + 2");
    assert!(alone.is_empty() && !alone.is_complete());
    assert!(alone.notes()[0].starts_with("inner is not in this build, and no caller"), "{:?}", alone.notes());
    assert_eq!((with_source.names(), with_source.is_complete()), (&["SPIRVPass::select".into()][..], true));
    assert!(with_source.notes()[0].ends_with("its callers: SPIRVPass::select"));
}

#[test]
fn comments_are_no_change_and_data_is_one_without_a_function() {
    for focus in focuses("A brace in", "One brace in") {
        assert_eq!(focus.notes(), ["the patch changes no function of this build's backend, so nothing is aimed at"]);
    }
    for focus in focuses("    2,", "    3,") {
        assert!(focus.is_empty() && focus.notes()[0].contains("SPIRVPass.cpp:5 is in no function"));
    }
}

#[test]
fn only_other_code_makes_a_focus_incomplete() {
    let change = diff(PATH, SOURCE, &SOURCE.replace("return Four", "return 4"), "-rup").1;
    for (path, is_complete) in [
        ("llvm/lib/Target/SPIRV/SPIRVBuiltins.td", false),
        ("llvm/lib/CodeGen/GlobalISel/Utils.cpp", false),
        ("llvm/docs/SPIRVUsage.rst", true),
        ("llvm/unittests/Target/SPIRV/SPIRVAPITest.cpp", true),
    ] {
        let text = change.clone() + &diff(path, "old\n", "new\n", "-ru").1;
        let focus = focus_on(&Patch::parse(text.as_bytes()).unwrap());
        assert_eq!(
            (focus.len(), focus.is_complete(), focus.notes().is_empty()),
            (1, is_complete, is_complete),
            "{path}"
        );
    }
}

#[test]
fn a_series_of_mails_gives_its_tests_as_they_end_up_however_it_was_saved() {
    let mail = |body: &str| {
        format!("From 1 Mon\nSubject: [PATCH]\n\n---\n t.ll | 1 +\n\ndiff --git a/t.ll b/t.ll\n{body}-- \n2.47.0\n\n")
    };
    let text = mail("new file mode 100644\n--- /dev/null\n+++ b/t.ll\n@@ -0,0 +1,2 @@\n+; é\n+one\n")
        + &mail("--- a/t.ll\n+++ b/t.ll\n@@ -1,2 +1,2 @@\n ; é\n-one\n+two\n");
    let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), from_windows.into_bytes(), utf16] {
        assert_eq!(Patch::parse(&bytes).unwrap().tests(), [("t.ll".into(), "; é\ntwo\n".into())]);
    }
}

#[test]
fn a_changed_test_is_taken_from_a_tree_before_or_after_the_change() {
    let (folder, text) = diff("test/t.ll", "1\n2\n3\n4\n5\n6\n", "1\n2\n3\n4\n5\nsix\n", "-ru");
    let patch = || Patch::parse(text.as_bytes()).unwrap();
    for side in ["a", "b"] {
        let tests = patch().with_files_under(&[folder.path().join(side)]).tests();
        assert_eq!(tests, [("test/t.ll".into(), "1\n2\n3\n4\n5\nsix\n".into())]);
    }
    fs::write(folder.path().join("b/test/t.ll"), "another file\n").unwrap();
    let patch = patch().with_files_under(&[folder.path().join("b")]);
    assert!(patch.tests().is_empty() && focus_on(&patch).notes()[0].starts_with("test/t.ll is not run"));
    let added = diff("t.cl", "", "kernel\n", "-ruN").1;
    assert_eq!(Patch::parse(added.as_bytes()).unwrap().tests(), [("t.cl".into(), "kernel\n".into())]);
}

#[test]
fn bad_input_is_an_error() {
    let error = |text: &str| format!("{:#}", Patch::parse(text.as_bytes()).err().unwrap());
    assert!(error(" \n").contains("empty"));
    assert!(error("int main() {}\n").contains("not a unified diff"));
    assert!(error("--- a\n+++ b\n@@ -1,5 +1,5 @@\n cut short\n").contains("not a unified diff"));
    assert!(
        error("--- a\n+++ b\n@@ -1 +1 @@\n-a\n+b\nwrapped\n@@ -9 +9 @@\n-c\n+d\n").contains("only 1 of its 2 hunks")
    );
    let error = Focus::new(&["SPIRVPass::selcet".into()], None, &abilities()).unwrap_err();
    assert!(error.to_string().ends_with("did you mean select?"), "{error}");
    assert!(Focus::new(&["select".into()], None, &Abilities::default()).is_err());
}

#[test]
fn programs_and_blocks_are_counted_for_each_name() {
    let focus = Focus::new(&["FIRST".into(), "Pass::".into()], None, &abilities()).unwrap();
    assert_eq!(focus.names(), ["SPIRVPass::runOnFunction", "SPIRVPass::select", "llvm::first"]);
    assert_eq!(focus.reached_by(&[9, 10, 30, 40]), [1, 2]);
    assert_eq!(focus.blocks_among(&[9, 30, 39, 40, 50]).collect::<Vec<_>>(), [9, 40]);
    let mut reach = Reach::default();
    assert_eq!([&[9, 10, 40][..], &[9, 30], &[]].map(|blocks| reach.add(&focus, blocks)), [true, false, false]);
    let text = reach.summary(&focus).to_string();
    let lines: Vec<_> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let warning = "WARNING: NO PROGRAM REACHED SPIRVPass::runOnFunction";
    assert_eq!(lines[1..4], ["1 1 of 10 (10%) SPIRVPass::select", "2 2 of 20 (10%) llvm::first", warning]);
}
