use crate::support::Desk;

fn without_first_line(text: &str) -> &str {
    text.split_once('\n').unwrap().1
}

#[test]
fn a_seed_gives_one_program_by_every_route() {
    let desk = Desk::new();
    let text = desk.run("gen --seed 7").exits(0).stdout;
    assert!(text.starts_with("; Seed 7 (kernelsmith "), "{text}");
    assert!(text.contains("\n; RUN: llc ") && text.contains("\n; LAUNCH: kernel="));

    desk.run("gen --seed 5 --count 4 -o many").exits(0);
    assert_eq!(desk.list("many").len(), 4);
    assert_eq!(desk.read("many/7.ll"), text);
    assert_ne!(without_first_line(&desk.read("many/8.ll")), without_first_line(&text));

    desk.run("gen --seed 7 -o 7.bin").exits(0);
    let decoded = desk.run("gen --input 7.bin").exits(0).stdout;
    assert_eq!(without_first_line(&decoded), without_first_line(&text));
}

#[test]
fn a_file_gets_the_verdict_of_its_seed() {
    let desk = Desk::new();
    desk.run("gen --seed 0 --count 8 -o ir").exits(0);
    for (seed, file) in desk.run("check ir --json").objects().iter().enumerate() {
        let replayed = &desk.run(&format!("replay {seed} --json")).objects()[0];
        assert_eq!(replayed["seed"], seed);
        assert_eq!(replayed["instructions"], file["instructions"]);
        // `check` tries more inputs, and so can see wrong code that `replay` doesn't.
        if file["verdict"] != "wrong-code" {
            assert_eq!(replayed["signature"], file["signature"], "seed {seed}");
        }
    }
}

#[test]
fn a_variant_is_another_text_and_the_same_each_time() {
    let desk = Desk::new();
    let [plain, variant, again] =
        ["", "--variant 1", "--variant 1"].map(|option| desk.run(&format!("gen --seed 3 {option}")).exits(0).stdout);
    assert_ne!(without_first_line(&plain), without_first_line(&variant));
    assert_eq!(variant, again);
}

#[test]
fn options_shape_the_program() {
    let desk = Desk::new();
    let features = desk.run("features").exits(0).stdout;
    assert!(features.lines().any(|line| line.starts_with("double ")));
    let program = |options| desk.run(&format!("gen --seed 1 --size 200 --triple spirv32 {options}")).exits(0).stdout;
    let (with, without) = (program("--enable double"), program("--disable double"));
    let has_double = |text| without_first_line(text).contains(" double");
    assert!(has_double(&with) && !has_double(&without));
    assert!(with.contains("target triple = \"spirv32-unknown-unknown\""));
}

#[test]
fn bad_usage_is_refused_with_its_cause() {
    let desk = Desk::new();
    desk.write("huge", vec![0; kernelsmith_generator::MAX_INPUT_BYTES + 1]);
    desk.write("kernel.ll", "");
    for (arguments, reason) in [
        ("gen --seed 1 --size 99999999", "from 1 to"),
        ("gen --seed 1 --enable nonsense", "unknown feature"),
        ("gen --seed 1 --enable llvm.fhsl", "did you mean llvm.fshl"),
        ("gen --seed 1 --enable cl.atom_min --triple vulkan1.3", "no program can have cl.atom_min"),
        ("gen --seed 1 --triple spirv32 --disable spirv32", "needs the feature spirv32, which is disabled"),
        ("gen --seed 1 --triple pixel --disable vulkan", "needs the feature vulkan, which is disabled"),
        ("gen --seed 1 --enable half --disable half", "both enabled and disabled"),
        ("gen --seed 1 --triple x86_64", "unknown triple"),
        ("gen --seed 1 --count 2", "add -o DIR"),
        ("gen --input huge", "larger than the limit"),
        ("gen --input absent", "cannot read absent"),
        ("gen --input kernel.ll", "is IR"),
        ("replay .", "not a finding's folder"),
        ("fuzz --shard 2/2", "from 0 to N-1"),
        ("fuzz --llc /absent/llc", "/absent/llc"),
        ("fuzz --known .", "not a campaign folder"),
        ("report .", "not a campaign folder"),
    ] {
        desk.run(arguments).exits_refusing(reason);
    }
    assert_eq!(desk.list(".").len(), 2, "a refused command left something behind");
}

#[test]
fn completions_know_the_options() {
    let script = Desk::new().run("completions bash").exits(0).stdout;
    assert!(script.contains("--fail-on-new"));
}

#[test]
fn a_single_operation_is_listed_and_can_be_enabled() {
    let desk = Desk::new();
    let listed = desk.run("features --operations").exits(0).stdout;
    assert!(listed.lines().any(|line| line.split_whitespace().eq(["llvm.fshl", "funnel-shifts"])), "{listed}");
    let program = |options: &str| desk.run(&format!("gen --seed 1 {options}")).exits(0).stdout;
    assert!(!program("").contains("@llvm.fshl.") && program("--enable llvm.fshl").contains("@llvm.fshl."));
}
