use crate::support::{CLEAN, Desk, WRONG_CODE, llvm_tool};

const REFUSED: &str = r#"target triple = "spirv64-unknown-unknown"
define spir_kernel void @k(ptr addrspace(1) %out, bfloat %a) {
  store bfloat %a, ptr addrspace(1) %out
  ret void
}
"#;

#[test]
fn the_exit_status_is_that_of_the_worst_file() {
    let desk = Desk::new();
    desk.write("ir/a-broken.ll", "define void @k() {\n  nonsense\n}\n");
    desk.write("ir/b-clean.ll", CLEAN);
    desk.write("ir/c-refused.ll", REFUSED);
    desk.write("ir/deeper/wrong.ll", WRONG_CODE);
    desk.plant_wrong_code();
    desk.write("ir/notes.txt", "not IR");
    desk.run("check ir/b-clean.ll ir/c-refused.ll").exits(0);
    let shown = desk.run("check ir/b-clean.ll ir/deeper --llc patched/llc").exits(1).stdout;
    assert!(shown.contains("expected: ") && shown.contains("actual: "), "{shown}");

    desk.run_on("check -", "\n").exits(2);
    let objects = desk.run("check absent.ll ir --json --llc patched/llc").exits(2).objects();
    let verdicts: Vec<_> = objects.iter().map(|it| &it["verdict"]).collect();
    assert_eq!(verdicts, ["bad-input", "bad-input", "ok", "unsupported", "wrong-code"]);
    assert!(objects[1]["message"].as_str().unwrap().contains("ir/a-broken.ll:2:"));
    assert_eq!(objects[4]["file"], "ir/deeper/wrong.ll");
    assert_eq!(objects[4]["level"], "O0");
}

#[test]
fn a_file_is_judged_alike_however_it_was_saved() {
    let desk = Desk::new();
    desk.plant_wrong_code();
    desk.write("ir/plain.ll", WRONG_CODE);
    desk.write("ir/WINDOWS.LL", format!("\u{feff}{}", WRONG_CODE.trim_end().replace('\n', "\r\n")));
    desk.write("ir/spir.ll", WRONG_CODE.replace("spirv64", "spir64"));
    desk.write("ir/no triple.ll", WRONG_CODE.split_once('\n').unwrap().1);
    let assembled = desk.program(llvm_tool("llvm-as")).arg("ir/plain.ll").status();
    assert!(assembled.unwrap().success());

    let objects = desk.run_on("check ir - --json --llc patched/llc", WRONG_CODE).exits(1).objects();
    assert_eq!(objects.len(), 6);
    assert!(objects.iter().all(|it| it["verdict"] == "wrong-code"), "{objects:?}");
}

#[test]
fn comments_are_read_between_lone_carriage_returns() {
    let desk = Desk::new();
    desk.write("mac.ll", format!("; first\n; LAUNCH: kernel=k global=x\n{CLEAN}").replace('\n', "\r"));
    let object = desk.run("check mac.ll --json").exits(2).objects().remove(0);
    assert_eq!(object["verdict"], "bad-input");
    assert!(object["message"].as_str().unwrap().starts_with("mac.ll: bad LAUNCH line"), "{object}");
}

#[test]
fn executables_get_every_oracle() {
    let desk = Desk::new();
    desk.write("clean.ll", CLEAN);
    desk.write("wrong.ll", WRONG_CODE);
    desk.plant_wrong_code();
    let objects = desk.run("check . --json --llc patched/llc").objects();
    assert_eq!([&objects[0]["verdict"], &objects[1]["verdict"]], ["ok", "wrong-code"]);
}

#[test]
fn a_dump_holds_each_stage() {
    let desk = Desk::new();
    desk.write("clean.ll", CLEAN);
    desk.run("replay clean.ll --dump stages").exits(0);
    assert!(desk.read("stages/module.ll").contains("add i32 %a, %b"));
    assert!(desk.read("stages/O2.ll").contains("local_unnamed_addr"));
    assert!(desk.read("stages/O0.spvasm").contains("OpIAdd"));
}

#[test]
fn a_file_is_checked_with_each_distinct_llc_command() {
    let desk = Desk::new();
    let commands = "; RUN: llc -O0 --spirv-ext +SPV_KHR_bfloat16 %s\n; RUN: llc -O2 --spirv-ext=+SPV_KHR_bfloat16 %s\n\
        ; RUN: llc -mtriple spirv32 --spirv-ext=+SPV_KHR_bfloat16 %s\n";
    desk.write("both.ll", format!("{commands}{REFUSED}"));
    desk.patch_llc(
        "grep -qs '\"spirv32' reduced.ll && grep -q store reduced.ll && echo 'LLVM ERROR: planted' >&2 && exit 1",
    );
    let object = desk.run("check both.ll --json --llc patched/llc").exits(1).objects().remove(0);
    let verdicts: Vec<_> = object["commands"].as_array().unwrap().iter().map(|command| &command["verdict"]).collect();
    assert_eq!(verdicts, ["ok", "fatal"]);
    assert_eq!([&object["signature"], &object["arguments"][0]], ["fatal: planted", "-mtriple=spirv32"]);
}

#[test]
fn extensions_can_be_given_for_ir_that_has_no_run_line() {
    let desk = Desk::new();
    desk.write("bfloat.ll", REFUSED);
    for command in ["check", "replay"] {
        let verdict =
            |option| desk.run(&format!("{command} bfloat.ll --json {option}")).objects().remove(0)["verdict"].take();
        assert_eq!(
            ["", "--spirv-ext +SPV_KHR_bfloat16", "--spirv-ext SPV_NONE"].map(verdict),
            ["unsupported", "ok", "bad-input"]
        );
    }
    desk.run("replay 7 --spirv-ext all").exits_refusing("is for IR files");
}

#[test]
fn a_validator_that_the_user_names_must_be_there() {
    let desk = Desk::new();
    desk.write("clean.ll", CLEAN);
    let ran = desk.command("check clean.ll").env("KERNELSMITH_SPIRV_TOOLS", "absent").output();
    crate::support::Ran::from(ran.unwrap()).exits_refusing("absent has no lib/libSPIRV-Tools-shared.so");
}

#[test]
fn jobs_keep_the_order_of_the_files_and_a_summary_counts_each_signature() {
    let desk = Desk::new();
    desk.write("ir/a.ll", WRONG_CODE);
    desk.write("ir/b.ll", "");
    desk.write("ir/c.ll", CLEAN);
    desk.write("ir/d.ll", WRONG_CODE);
    // The empty file needs no compiler, so it is done long before the first.
    desk.plant_wrong_code();
    let ran = desk.run("check ir --jobs 2 --json --llc patched/llc").exits(2);
    let files: Vec<_> = ran.objects().iter().map(|object| object["file"].clone()).collect();
    assert_eq!(files, ["ir/a.ll", "ir/b.ll", "ir/c.ll", "ir/d.ll"]);
    let summary: Vec<_> = ran.stderr.lines().skip_while(|line| !line.is_empty()).skip(1).collect();
    let signature = ran.objects()[0]["signature"].as_str().unwrap().to_owned();
    let wrong_code = format!("     2  {signature}  [ir/a.ll]");
    let total = "4 files: 1 ok, 2 wrong-code, 1 bad-input";
    assert_eq!(summary, [&wrong_code, "     1  bad-input: unreadable  [ir/b.ll]", total]);
}
