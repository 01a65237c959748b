use std::process::Stdio;

use crate::support::{Desk, EXECUTABLE, wait_until};

/// Few types and operations, so that the starting inputs leave little to triage.
fn plain_shape(desk: &Desk) -> String {
    let features = desk.run("features").exits(0).stdout;
    let names = features.lines().filter_map(|line| line.split(' ').next());
    let unwanted: Vec<&str> = names.filter(|name| !["int-arithmetic", "i8", "vector"].contains(name)).collect();
    format!("--size 8 --disable {}", unwanted.join(","))
}

fn queue(desk: &Desk, instance: &str) -> Vec<String> {
    desk.list(format!("{instance}/queue")).iter().map(|path| path.display().to_string()).collect()
}

#[test]
fn afl_inputs_become_findings_and_its_instances_end_with_the_campaign() {
    let desk = Desk::new();
    let mut command = desk.command("fuzz --engine afl --jobs 1 -o out");
    let mut campaign = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| {
        assert!(campaign.try_wait().unwrap().is_none(), "the campaign ended");
        !desk.list("out/findings").is_empty()
    });
    campaign.kill().unwrap();
    campaign.wait().unwrap();
    wait_until(|| desk.processes() == 0);

    let finding = desk.list("out/findings").remove(0);
    let replayed = desk.command("replay").arg(finding).output().unwrap();
    assert_eq!(replayed.status.code(), Some(1));
}

#[test]
fn afl_queues_our_mutants_and_resumes_with_them() {
    let desk = Desk::new();
    let fuzz = format!("fuzz --engine afl --jobs 1 --count 300 -o out {}", plain_shape(&desk));
    desk.run(&fuzz).exits(0);
    assert_eq!(desk.json("out/stats.json")["programs"], 300);
    let before = queue(&desk, "out/afl/out/shard0-job0");
    assert!(before.iter().any(|name| name.contains("op:mutator.so")), "{before:?}");

    desk.run(&fuzz).exits(0);
    assert_eq!(desk.json("out/stats.json")["programs"], 600);
    assert!(queue(&desk, "out/afl/out/shard0-job0").len() >= before.len());
    assert_eq!(desk.processes(), 0);
}

#[test]
fn a_shard_takes_up_what_another_has_queued() {
    let desk = Desk::new();
    let shape = plain_shape(&desk);
    for shard in [1, 0] {
        let options = format!("--shard {shard}/2 --sync shared -o out{shard} {shape}");
        desk.run(&format!("fuzz --engine afl --jobs 1 --count 400 {options}")).exits(0);
    }
    let main = queue(&desk, "shared/shard0-job0");
    assert!(main.iter().any(|name| name.contains("sync:shard1-job0")), "{main:?}");
}

#[test]
fn anyones_afl_fuzz_saves_crashes_of_the_harness_that_become_findings() {
    let desk = Desk::new();
    desk.run("gen --seed 0 --count 10 --size 4 --emit bin -o start").exits(0);
    let mut afl = desk.program("afl-fuzz");
    let settings = ["NO_UI", "NO_AFFINITY", "SKIP_CPUFREQ", "I_DONT_CARE_ABOUT_MISSING_CRASHES", "BENCH_UNTIL_CRASH"];
    afl.envs(settings.map(|name| (format!("AFL_{name}"), "1")));
    afl.args(["-i", "start", "-o", "afl", "-s", "1", "-t", "15000", "--", EXECUTABLE, "harness"]);
    assert!(afl.output().unwrap().status.success());

    assert!(desk.read("afl/default/fuzzer_stats").contains("persistent shmem_testcase deferred"));
    desk.run("fuzz --input afl/default/crashes --fail-on-new -o out").exits(1);
}
