//! Runs each recipe of docs/scaling.md, as the page has it, on an LLVM whose planted bug appears, is fixed and returns.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use kernelsmith_model::fingerprint;

use crate::support::{Desk, EXECUTABLE, Ran, llvm_tool};

const PAGE: &str = include_str!("../../docs/scaling.md");

/// The passes crash on an `xor` while the file `$BUG` exists. So a rebuild needs no link, which would take a while.
const PLANTED_PASSES: &str = r#"
#undef LLVMRunPasses
#include <llvm-c/Core.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdlib.h>
#include <unistd.h>
extern "C" LLVMErrorRef planted_passes(LLVMModuleRef M, const char *P, LLVMTargetMachineRef T, LLVMPassBuilderOptionsRef O) {
  for (auto F = LLVMGetFirstFunction(M); F; F = LLVMGetNextFunction(F))
    for (auto B = LLVMGetFirstBasicBlock(F); B; B = LLVMGetNextBasicBlock(B))
      for (auto I = LLVMGetFirstInstruction(B); I; I = LLVMGetNextInstruction(I))
        if (LLVMGetInstructionOpcode(I) == LLVMXor && !access(getenv("BUG"), F_OK)) abort();
  return LLVMRunPasses(M, P, T, O);
}
"#;

/// The linked LLVM's, but with those passes and in a place of its own.
const LLVM_CONFIG: &str = r#"
here=$(dirname "$(realpath "$0")")
[[ $1 != --version ]] || { "$LLVM/llvm-config" "$@" | sed "2s|.*|$here|"; exit; }
[[ $1 != --cxxflags ]] || echo "-DLLVMRunPasses=planted_passes '$here/planted.cpp'"
exec "$LLVM/llvm-config" "$@"
"#;

/// What the recipes find on `PATH`. Campaigns get a count, programs too plain for LLVM's own bugs, and the planted
/// build if they name none.
const STAND_INS: [(&str, &str); 7] = [
    (
        "bin/kernelsmith",
        r#"[[ $1 == fuzz ]] || exec "$KERNELSMITH" "$@"
        case "$*" in *--engine*) set -- "$@" --count 200 ;; *--llc* | *--baseline*) set -- "$@" --count 8 ;; *) set -- "$@" --count 30 ;; esac
        [[ $* == *--ll[vc]* ]] || set -- "$@" --llvm build
        [[ $* == *--jobs* ]] || set -- "$@" --jobs 1
        exec "$KERNELSMITH" "$@" $SHAPE"#,
    ),
    (
        "bin/afl-fuzz",
        r#"export AFL_{NO_UI,NO_AFFINITY,SKIP_CPUFREQ,I_DONT_CARE_ABOUT_MISSING_CRASHES}=1 PATH=${PATH#*:}
        [[ $* == *"kernelsmith harness"* ]] || exec afl-fuzz -s 1 "$@"
        AFL_BENCH_UNTIL_CRASH=1 exec afl-fuzz -s 1 -E 600 "${@/#kernelsmith/$KERNELSMITH}" --llvm build $SHAPE"#,
    ),
    ("bin/ninja", r#"rm -f "$BUG"; [[ ! -e source-has-bug ]] || touch "$BUG""#),
    ("bin/parallel", r#"line=$*; for value in ${line#*:::}; do job=${line%:::*}; ${job//'{}'/$value} || exit; done"#),
    ("bin/date", "echo >>nights; wc -l <nights"),
    (
        "llvm/build/bin/llc",
        r#"[[ -e $BUG ]] && grep -qs '= xor' ./*.ll && echo 'LLVM ERROR: planted' >&2 && exit 1; exec "$LLVM/llc" "$@""#,
    ),
    ("llvm/build/bin/opt", r#"exec "$LLVM/opt" "$@""#),
];

/// A user's home, with the planted LLVM as `build` and `patched`, and the stock one as `old`.
struct Home {
    desk: Desk,
    shape: String,
}

fn write_script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/bash\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// It keeps its place from run to run, and so is linked only once.
fn planted_build() -> PathBuf {
    let name = format!("planted-{:x}", fingerprint(&(PLANTED_PASSES, LLVM_CONFIG)));
    let build = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    write_script(&build.join("bin/llvm-config"), LLVM_CONFIG);
    fs::write(build.join("bin/planted.cpp"), PLANTED_PASSES).unwrap();
    build
}

impl Home {
    fn new(build: &Path) -> Self {
        let desk = Desk::new();
        STAND_INS.iter().for_each(|(name, body)| write_script(&desk.path(name), body));
        let (llc, opt) = (PathBuf::from(llvm_tool("llc")), PathBuf::from(llvm_tool("opt")));
        for (name, target) in [("build", build), ("patched", build), ("bin/old", &llc), ("bin/opt", &opt)] {
            symlink(target, desk.path(name)).unwrap();
        }
        let features = desk.run("features").exits(0).stdout;
        let names = features.lines().filter_map(|line| line.split(' ').next());
        let unwanted: Vec<&str> = names.filter(|&name| name != "int-arithmetic").collect();
        Self {
            desk,
            shape: format!("--size 8 --triple spirv64 --enable int-arithmetic --disable {}", unwanted.join(",")),
        }
    }

    /// With `-e`, as CI services run their scripts.
    fn shell(&self, script: &str) -> Ran {
        let (desk, mut command) = (&self.desk, self.desk.program("bash"));
        command.args(["-ec", &script.replace(" /results", " results").replace(" /shared", " shared")]);
        command.env("PATH", format!("{}:{}", desk.path("bin").display(), env::var("PATH").unwrap()));
        command.envs([("HOME", desk.path("")), ("BUG", desk.path("bug")), ("LLVM", llvm_tool("").into())]);
        command.envs([("KERNELSMITH", EXECUTABLE), ("SHAPE", &self.shape)]);
        command.envs([("SLURM_ARRAY_TASK_ID", "5"), ("JOB_COMPLETION_INDEX", "6")]);
        command.output().unwrap().into()
    }

    fn rebuild(&self, has_bug: bool) {
        self.shell(if has_bug { "touch bug" } else { "rm -f bug" }).exits(0);
    }

    /// The reports of a campaign on the planted bug.
    fn reports(&self, campaign: &str) -> Vec<String> {
        let folders = self.desk.list(format!("{campaign}/findings")).into_iter();
        let signature = |folder: &PathBuf| self.desk.json(folder.join("finding.json"))["signature"].to_string();
        let planted = folders.filter(|folder| signature(folder).contains("planted"));
        planted.map(|folder| self.desk.read(folder.join("report.md"))).collect()
    }

    /// For a recipe that leaves findings in `campaigns`. `run` gets whether the bug is there.
    fn follow(&self, campaigns: &[&str], build: &str, run: impl Fn(bool)) {
        for (has_bug, findings, news) in [(true, 1, "fails on"), (false, 1, "fixed in"), (true, 2, "has returned")] {
            run(has_bug);
            for campaign in campaigns {
                if !has_bug {
                    self.shell(&format!("kernelsmith retest {campaign} {build}")).exits(0);
                }
                let reports = self.reports(campaign);
                assert!(reports.len() == findings && reports[findings - 1].contains(news), "{campaign}: {reports:#?}");
            }
        }
    }

    fn follow_plainly(&self, recipe: &str, campaigns: &[&str], build: &str) {
        self.follow(campaigns, build, |has_bug| {
            self.rebuild(has_bug);
            self.shell(recipe).exits(0);
        });
    }
}

fn any_build(home: &Home, recipe: &str) {
    home.follow_plainly(recipe, &["trunk"], "--llc llvm/build/bin/llc");
}

fn patch(home: &Home, recipe: &str) {
    for has_bug in [true, true, false, true] {
        home.rebuild(has_bug);
        home.shell(recipe).exits(has_bug.into());
        assert_eq!(home.reports("patch").iter().any(|report| report.contains("the baseline: passes")), has_bug);
    }
}

fn bisecting(home: &Home, recipe: &str) {
    home.rebuild(true);
    let history = r#"
        kernelsmith fuzz -o out && mv out/findings/* out/findings/ID
        git init -q && git config user.name Test && git config user.email test@example.invalid
        for commit in start 1 appears 2 3 fixed 4 5 returns 6 end; do
            case $commit in appears | returns) touch source-has-bug && git add source-has-bug ;; fixed) git rm -q source-has-bug ;; esac
            git commit -q --allow-empty -m $commit && git tag at-$commit
        done"#;
    home.shell(history).exits(0);
    for (good, bad, culprit) in [("start", "3", "appears"), ("fixed", "end", "returns")] {
        home.shell(&format!("git bisect reset; git tag -f GOOD at-{good}; git tag -f BAD at-{bad}\n{recipe}")).exits(0);
        assert_eq!(home.shell("git log -1 --format=%s bisect/bad").exits(0).stdout.trim(), culprit);
    }
}

fn job_arrays(home: &Home, recipe: &str) {
    home.shell("kernelsmith fuzz -o base").exits(0);
    let campaigns = ["shard-5", "results/shard-6", "shard-0", "shard-1", "shard-2", "shard-3", "all"];
    home.follow_plainly(recipe, &campaigns, "--llvm build");
    assert_eq!(home.desk.json("all/stats.json")["programs"], 3 * 5 * 30);
}

fn shared_afl(home: &Home, recipe: &str) {
    home.shell("mkdir shared").exits(0);
    home.follow_plainly(recipe, &["shard-0", "shard-1", "all"], "--llvm build");
}

/// The bug comes after the first campaign, which would otherwise leave nothing for `afl-fuzz` to find.
fn own_afl(home: &Home, recipe: &str) {
    let (learning, fuzzing) = recipe.split_once('\n').unwrap();
    home.follow(&["base"], "--llvm build", |has_bug| {
        home.shell(&format!("rm -rf bug sync\n{learning}")).exits(0);
        home.rebuild(has_bug);
        home.shell(fuzzing).exits(0);
    });
}

fn nightly(home: &Home, recipe: &str) {
    home.shell("kernelsmith fuzz -o known").exits(0);
    let mut had_bug = false;
    // The first nights start on a clean machine, and the last ones find the folder of the night before.
    for (night, has_bug) in [false, true, true, false, true, true, false, true, true].into_iter().enumerate() {
        home.shell(if night < 6 { "rm -rf tonight" } else { "" }).exits(0);
        home.rebuild(has_bug);
        home.shell(recipe).exits((has_bug && !had_bug).into());
        let has_returned: Vec<bool> = home.reports("tonight").iter().map(|it| it.contains("has returned")).collect();
        assert_eq!(has_returned, Vec::from_iter((night > 0).then_some(has_bug && night > 3)), "night {night}");
        had_bug = has_bug;
    }
}

/// Each block of code on the page, with its heading.
fn recipes() -> Vec<(&'static str, String)> {
    assert!(!PAGE.contains("```"), "the recipes are indented blocks");
    let mut recipes = Vec::new();
    for section in PAGE.split("\n## ") {
        let (heading, text) = section.split_once('\n').unwrap();
        let lines: Vec<&str> = text.lines().filter(|line| !line.is_empty()).collect();
        let blocks = lines.split(|line| !line.starts_with("    ")).filter(|block| !block.is_empty());
        recipes.extend(blocks.map(|block| (heading, block.join("\n"))));
    }
    recipes
}

#[test]
fn every_recipe_follows_a_bug_that_appears_is_fixed_and_returns() {
    type Scenario = fn(&Home, &str);
    let scenarios: [(&str, Scenario); 7] = [
        ("Any build of LLVM", any_build),
        ("Did my patch break anything?", patch),
        ("Bisecting", bisecting),
        ("Job arrays", job_arrays),
        ("AFL++ on many machines", shared_afl),
        ("AFL++ on many machines", own_afl),
        ("A nightly job", nightly),
    ];
    let (recipes, build) = (recipes(), planted_build());
    let headings: Vec<&str> = recipes.iter().map(|recipe| recipe.0).collect();
    assert_eq!(headings, scenarios.map(|scenario| scenario.0), "each recipe needs a scenario");
    // A script can't be run while any process has it open for writing, so all are written before a thread forks.
    let homes = scenarios.map(|_| Home::new(&build));
    thread::scope(|scope| {
        for (((heading, scenario), (_, recipe)), home) in scenarios.iter().zip(&recipes).zip(&homes) {
            thread::Builder::new()
                .name(heading.to_string())
                .spawn_scoped(scope, move || scenario(home, recipe))
                .unwrap();
        }
    });
}
