use crate::support::{CLEAN, Desk, SEEDS_TO_SEARCH, WRONG_CODE};

#[test]
fn a_seed_reduces_to_a_few_instructions_with_its_signature() {
    let desk = Desk::new();
    let replay = |seed| desk.run(&format!("replay {seed} --json")).objects().remove(0);
    let before = (0..SEEDS_TO_SEARCH).map(replay).find(|it| it["verdict"] == "invalid").unwrap();
    desk.run(&format!("reduce {} -o small.ll", before["seed"])).exits(0);
    let after = desk.run("check small.ll --json").exits(1).objects().remove(0);
    let failures = after["failures"].as_array().unwrap();
    assert!(failures.iter().any(|it| it["signature"] == before["signature"]));
    assert!(after["instructions"].as_u64() < before["instructions"].as_u64());
    assert!(after["instructions"].as_u64().unwrap() <= 20);
}

#[test]
fn a_users_wrong_code_reduces_and_replays_from_its_file_alone() {
    let desk = Desk::new();
    let noise = "  %noise = udiv i32 %a, 7\n  %at = getelementptr i64, ptr addrspace(1) %out, i64 1\n  \
                 store i32 %noise, ptr addrspace(1) %at\n  ret void";
    desk.write("mine.ll", WRONG_CODE.replace("  ret void", noise));
    desk.plant_wrong_code();
    let reduced = desk.run("reduce mine.ll --llc patched/llc").exits(0).stdout;
    assert!(!reduced.contains("udiv") && reduced.contains("xor"), "{reduced}");
    assert!(reduced.contains("; LAUNCH: ") && reduced.contains("buffer:0x"), "{reduced}");
    let launch = reduced.lines().find(|line| line.starts_with("; LAUNCH: ")).unwrap();
    assert!(launch.len() < 200, "{launch}");
    let after = desk.run_on("check - --json --llc patched/llc", &reduced).exits(1).objects();
    assert_eq!(after[0]["verdict"], "wrong-code");
}

#[test]
fn a_passing_file_is_not_reduced() {
    let desk = Desk::new();
    desk.write("clean.ll", CLEAN);
    desk.run("reduce clean.ll").exits_refusing("the program passes");
}
