//! One program never affects the next, and no process outlives its user.

mod support;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use kernelsmith_harness::*;
use kernelsmith_model::*;
use support::*;

fn code(runner: &mut Runner, request: &Request) -> (Verdict, Vec<Option<Vec<u8>>>) {
    let outcome = runner.run(&with_artefacts(request.clone())).unwrap();
    let verdict = outcome.verdict();
    (verdict, outcome.outputs.into_iter().map(|it| it.code).collect())
}

#[test]
fn a_persistent_worker_gives_the_code_of_a_fresh_process() {
    let with_flag = |flag, name| ir("flag.ll", format!("; RUN: llc {flag}\n{}", case_text(name)));
    let bfloat = "--spirv-ext=+SPV_KHR_bfloat16,+SPV_INTEL_bfloat16_arithmetic";
    let requests = [
        case("clean-scope-subgroup.ll"),
        case("clean-scope-workgroup.ll"),
        with_flag("-verify-machineinstrs", "clean-vulkan-compute.ll"),
        with_flag("--spirv-emit-op-names", "invalid-only-in-1.6.ll"),
        case("wrong-minimum-nan.ll"),
        with_flag(bfloat, "unsupported-bfloat.ll"),
        case("unsupported-bfloat.ll"),
    ];
    let (mut persistent, mut fresh) = (runner(PERSISTENT), runner(Isolation::Fresh));
    assert!(persistent.abilities().persistent && !fresh.abilities().persistent);
    let expected = requests.each_ref().map(|request| code(&mut fresh, request));
    assert_eq!([expected[5].0, expected[6].0], [Verdict::Ok, Verdict::Unsupported]);
    for (first, _) in requests.iter().enumerate() {
        for (second, _) in requests.iter().enumerate() {
            for index in [first, second] {
                assert_eq!(code(&mut persistent, &requests[index]), expected[index], "{first}, {second}");
            }
        }
    }
}

#[test]
fn coverage_follows_the_program_and_survives_a_crash() {
    let mut runner = runner(PERSISTENT);
    let layout = runner.abilities().coverage.clone();
    assert!(layout.blocks() > 15_000);
    let mut reaches = |name, function: &str| {
        let reached = runner.run(&case(name)).unwrap().coverage;
        let mut functions = layout.functions.iter().filter(|it| it.name.ends_with(function));
        functions.any(|it| reached.iter().any(|block| it.blocks.contains(block)))
    };
    assert!(reaches("clean-vulkan-compute.ll", "SPIRVStructurizer::runOnFunction"));
    assert!(!reaches("clean-scope-subgroup.ll", "SPIRVStructurizer::runOnFunction"));
    // Neither the name of this helper nor its symbol says that it is the backend's.
    assert!(reaches("clean-vulkan-compute.ll", "sortBlocks"));
    assert!(!layout.functions.iter().any(|it| it.name.contains("IRBuilderBase") || it.name.contains("StringTable")));
    assert!(reaches("crash-vulkan-structurizer.ll", "SPIRVStructurizer::runOnFunction"));
}

#[test]
fn a_stripped_executable_says_what_it_cannot_do_and_still_judges() {
    let folder = tempfile::tempdir().unwrap();
    let stripped = folder.path().join("stripped");
    assert!(Command::new("strip").arg(WORKER).arg("-o").arg(&stripped).status().unwrap().success());
    let mut runner = Runner::with_executable(stripped, &LlvmBuild::linked(), PERSISTENT).unwrap();
    let abilities = runner.abilities();
    assert_eq!(abilities.coverage.blocks(), 0);
    assert_eq!(abilities.notices, ["no coverage: LLVM's code is stripped of its symbols"]);
    for (name, verdict) in [("crash-select-of-struct.ll", Verdict::Crash), ("clean-vulkan-compute.ll", Verdict::Ok)] {
        assert_eq!(runner.run(&case(name)).unwrap().verdict(), verdict);
    }
}

fn children(pid: &str) -> Vec<String> {
    let list = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    list.split_whitespace().map(String::from).collect()
}

fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match probe() {
            Some(found) => return found,
            None => assert!(Instant::now() < deadline, "never saw {what}"),
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn killing_the_caller_ends_a_worker_that_is_stuck() {
    let mut caller = Command::new(WORKER).arg("stall").spawn().unwrap();
    let (supervisor, worker) = eventually("a worker", || {
        let supervisor = children(&caller.id().to_string()).pop()?;
        Some((supervisor.clone(), children(&supervisor).pop()?))
    });
    caller.kill().unwrap();
    caller.wait().unwrap();
    eventually("them end", || (!is_running(&supervisor) && !is_running(&worker)).then_some(()));
}

fn showmap(arguments: &[&Path], stdin: Stdio) -> std::process::ExitStatus {
    let mut command = Command::new("afl-showmap");
    command.args(["-q", "-t", "60000"]).args(arguments).args(["--", WORKER]);
    command.stdin(stdin).output().unwrap().status
}

#[test]
fn afl_showmap_sees_our_coverage_with_and_without_a_fork_server() {
    let folder = tempfile::tempdir().unwrap();
    let (maps, map) = (folder.path().join("maps"), folder.path().join("map"));
    showmap(&["-i".as_ref(), &case_path(""), "-o".as_ref(), &maps], Stdio::null());
    let mut runner = runner(PERSISTENT);
    for (name, passes) in [("clean-vulkan-compute.ll", true), ("invalid-only-at-O0.ll", false)] {
        let input = fs::File::open(case_path(name)).unwrap();
        assert_eq!(showmap(&["-o".as_ref(), &map], input.into()).success(), passes);
        let ours = runner.run(&case(name)).unwrap().coverage;
        for file in [&map, &maps.join(name)] {
            let listing = fs::read_to_string(file).unwrap();
            let blocks = listing.lines().map(|line| line.split(':').next().unwrap().parse().unwrap());
            let shared = blocks.filter(|block| ours.binary_search(block).is_ok()).count();
            // A few blocks depend on addresses, or only run once in a process.
            assert!(shared * 100 >= ours.len() * 97, "{name}: {shared} of {}", ours.len());
        }
    }
}
