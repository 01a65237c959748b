use std::process::Stdio;

use crate::support::{Desk, wait_until};

#[test]
fn afl_crashes_become_findings_and_its_instances_end_with_the_campaign() {
    let desk = Desk::new();
    let mut command = desk.command("fuzz --engine afl --jobs 1 -o out");
    let mut campaign = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| {
        assert!(campaign.try_wait().unwrap().is_none(), "the campaign ended");
        !desk.list("out/findings").is_empty() && !desk.list("out/afl/out/job0/crashes").is_empty()
    });
    campaign.kill().unwrap();
    campaign.wait().unwrap();
    wait_until(|| desk.processes() == 0);

    assert!(desk.read("out/afl/out/job0/fuzzer_stats").contains("persistent shmem_testcase deferred"));
    let finding = desk.list("out/findings").remove(0);
    let replayed = desk.command("replay").arg(finding).output().unwrap();
    assert_eq!(replayed.status.code(), Some(1));
}
