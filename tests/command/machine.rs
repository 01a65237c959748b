//! The machine's trouble is never LLVM's bug, and nothing blocks for ever.

use std::fs;
use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::{CLEAN, Desk, Ran, WRONG_CODE, wait_until};

/// Makes `patched/llc` run a line of shell on each module that has a kernel in it.
fn on_each_kernel(desk: &Desk, line: &str) {
    desk.write("line.sh", line);
    // A new `llc` would be surveyed anew, which takes seconds.
    if !desk.path("patched/llc").exists() {
        let script = desk.path("line.sh");
        desk.patch_llc(&format!("if grep -qs '^define spir_kernel' reduced.ll; then . '{}'; fi", script.display()));
    }
}

fn start(desk: &Desk, arguments: &str) -> Child {
    desk.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn signal(desk: &Desk, name: &str, pid: impl ToString) {
    assert!(desk.program("sh").args(["-c", r#"kill -$0 "$1""#, name, &pid.to_string()]).status().unwrap().success());
}

fn children(pid: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists.flat_map(|list| list.split_whitespace().map(String::from).collect::<Vec<_>>()).collect()
}

#[test]
fn trouble_ends_each_command_with_its_cause_and_nothing_is_recorded() {
    let desk = Desk::new();
    desk.write("clean.ll", CLEAN);
    desk.write("empty.bin", "");
    on_each_kernel(&desk, "echo 'LLVM ERROR: planted' >&2; exit 1");
    desk.run("fuzz --input empty.bin --llc patched/llc --jobs 1 -o known").exits(0);
    let finding = desk.list("known/findings").remove(0).join("finding.json");
    for (line, cause) in [
        ("echo 'LLVM ERROR: IO failure on output stream: No space left on device' >&2; exit 1", "No space left"),
        ("kill -KILL $$", "killed it, with signal 9"),
        ("sh -c 'kill -TERM $$'; exit", "killed it, with signal 15"),
        ("kill -KILL $PPID", "killed it, with signal 9"),
        ("exec /absent/llc", "can't be started"),
        ("exit 0", "its output can't be read"),
    ] {
        on_each_kernel(&desk, line);
        for command in ["check clean.ll", "fuzz --input empty.bin --jobs 1 -o out", "retest known"] {
            desk.run(&format!("{command} --llc patched/llc")).exits_refusing(cause);
        }
        assert!(desk.list("out/findings").is_empty(), "{line}");
        assert_eq!(desk.json(&finding)["retests"], json!([]));
    }
}

#[test]
fn one_killed_worker_does_not_end_a_campaign() {
    let desk = Desk::new();
    on_each_kernel(&desk, &format!("mkdir '{}' 2>/dev/null && kill -KILL $PPID", desk.path("killed").display()));
    desk.write("empty.bin", "");
    desk.run("fuzz --input empty.bin --llc patched/llc --jobs 1 -o out").exits(0);
    assert!(desk.path("killed").exists());
    assert_eq!(desk.json("out/stats.json")["verdicts"], json!({ "ok": 1 }));
}

#[test]
fn an_llc_that_sleeps_is_reported_and_ended() {
    let desk = Desk::new();
    desk.write("kernel.ll", WRONG_CODE);
    on_each_kernel(&desk, &format!("cd '{}'; sleep 100000", desk.path("").display()));
    desk.run("check kernel.ll --llc patched/llc").exits_refusing("is blocked");
    wait_until(|| desk.processes() == 0);
}

#[test]
fn a_stopped_worker_is_reported_and_ended() {
    let desk = Desk::new();
    let mut campaign = start(&desk, "fuzz --jobs 1 --size 1 -o out");
    wait_until(|| {
        let workers = children(&campaign.id().to_string()).into_iter().flat_map(|supervisor| children(&supervisor));
        // A worker may end by itself before the signal arrives.
        workers.for_each(|worker| drop(desk.program("sh").args(["-c", "kill -STOP $0", &worker]).output()));
        campaign.try_wait().unwrap().is_some()
    });
    Ran::from(campaign.wait_with_output().unwrap()).exits_refusing("is blocked");
    wait_until(|| desk.processes() == 0);
}

#[test]
fn a_hang_up_stops_a_compiler_at_work_and_saves_the_campaign() {
    let desk = Desk::new();
    // Each turn of the loop is a new process, so no limit on CPU time ends it soon.
    let spin = "while :; do timeout 1 sh -c 'while :; do :; done'; done";
    let home = desk.path("");
    on_each_kernel(&desk, &format!("[ ! -e '{0}/armed' ] || {{ cd '{0}'; touch started; {spin}; }}", home.display()));
    // The survey compiles a little too, before there is any campaign to save.
    desk.run("features --llc patched/llc").exits(0);
    desk.write("armed", "");
    let campaign = start(&desk, "fuzz --llc patched/llc --triple spirv64 --jobs 1 -o out");
    wait_until(|| desk.path("started").exists());
    signal(&desk, "HUP", campaign.id());
    Ran::from(campaign.wait_with_output().unwrap()).exits(0);
    assert!(desk.path("out/report.html").exists() && desk.path("out/stats.json").exists());
    wait_until(|| desk.processes() == 0);
}
