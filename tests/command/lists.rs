//! The ranked list: in `finding.json`, on the terminal, and on the page in a headless Chromium.

use std::fs;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::released::FORMAT_1;
use crate::support::{Desk, Ran};

const CRASH: &str = "crash-bitcast";

fn desk_with_campaign() -> Desk {
    let desk = Desk::new();
    assert!(desk.program("tar").args(["xf", FORMAT_1]).status().unwrap().success());
    desk
}

fn findings(desk: &Desk, campaign: &str) -> Vec<Value> {
    desk.list(format!("{campaign}/findings")).iter().map(|home| desk.json(home.join("finding.json"))).collect()
}

fn edit(desk: &Desk, campaign: &str, id: &str, key: &str, value: Value) {
    let file = format!("{campaign}/findings/{id}/finding.json");
    let mut finding = desk.json(&file);
    finding[key] = value;
    desk.write(file, finding.to_string());
}

#[test]
fn ranks_are_stored_and_listed_and_rewritten_only_when_they_change() {
    let desk = desk_with_campaign();
    let (lock, file) = (desk.path("campaign/kernelsmith-format-1"), format!("campaign/findings/{CRASH}/finding.json"));
    let running_campaign = fs::File::open(lock).unwrap();
    running_campaign.lock().unwrap();
    desk.run("report campaign").exits(0);
    assert!(desk.json(&file)["rank"].is_null());
    running_campaign.unlock().unwrap();

    let (listed, checklist) = (desk.run("report campaign").exits(0).stdout, desk.read("campaign/not-implemented.md"));
    for finding in findings(&desk, "campaign") {
        let (rank, id) = (&finding["rank"], finding["id"].as_str().unwrap());
        let (title, reason) = (finding["title"].as_str().unwrap(), rank["reason"].as_str().unwrap());
        let entry = match checklist.contains(&format!("(findings/{id}/test.ll)")) {
            true => format!("{}. Not implemented", rank["place"]),
            false => format!("{}. {title}\n     {reason}\n", rank["place"]),
        };
        assert!(listed.contains(&entry), "{entry} is not in {listed}");
    }

    edit(&desk, "campaign", CRASH, "note", "mine".into());
    let compact = desk.read(&file);
    desk.run("report campaign").exits(0);
    assert_eq!(desk.read(&file), compact);
    edit(&desk, "campaign", CRASH, "baseline", json!({ "llvm": "21.1.0", "linked": false }));
    desk.run("report campaign").exits(0);
    let now = desk.json(&file);
    assert_eq!(now["rank"], json!({ "place": 1, "reason": "a regression, a crash" }));
    assert_eq!(now["note"], "mine");

    edit(&desk, "campaign", CRASH, "rank", "urgent".into());
    assert!(desk.run("report campaign").exits(0).stdout.contains(CRASH));
    assert_eq!(desk.json(&file)["rank"], "urgent");
}

/// What `page.js` saw on the pages of the folders `empty`, `merged` and `retested`.
fn browse(desk: &Desk) -> Value {
    let script = include_str!("page.js");
    desk.write("reader.html", format!("<iframe width=960 height=300></iframe><script>{script}</script>"));
    let mut chromium = desk.program("chromium");
    // Chromium's own sandbox doesn't start under root or in most containers, and these pages are ours.
    chromium.args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]);
    chromium.args(["--allow-file-access-from-files", "--virtual-time-budget=60000", "--dump-dom"]);
    chromium.arg(format!("--user-data-dir={}", desk.path("profile").display())).arg(desk.path("reader.html"));
    let page = Ran::from(chromium.output().expect("`scripts/setup --tests` installs chromium")).exits(0).stdout;
    let encoded = page.split_once("<body>SEEN ").and_then(|(_, rest)| rest.split(' ').next()).expect(&page);
    let seen: Value = serde_json::from_str(&percent_decode_str(encoded).decode_utf8().unwrap()).unwrap();
    assert!(seen["error"].is_null(), "{}", seen["error"]);
    seen
}

#[test]
fn the_page_works_in_a_browser_for_empty_merged_and_retested_folders() {
    let desk = desk_with_campaign();
    edit(&desk, "campaign", CRASH, "title", "AtomicExchange </script><blink>".into());
    desk.run("fuzz --count 0 --jobs 1 -o empty").exits(0);
    desk.run("merge campaign empty -o merged").exits(0);
    desk.copy_in(&desk.path("campaign"), "retested");
    desk.fix(format!("retested/findings/{CRASH}"));
    edit(&desk, "retested", CRASH, "witnesses", json!([]));
    desk.run(&format!("retest retested/findings/{CRASH}")).exits(0);

    let seen = browse(&desk);
    assert_eq!(seen["empty"]["listed"], json!([]));
    assert_eq!(seen["empty"]["table_counts"][1], "0 of 0");
    assert_eq!(seen["retested"]["listed"].as_array().unwrap().last().unwrap(), CRASH);
    for campaign in ["merged", "retested"] {
        let (seen, findings) = (&seen[campaign], findings(&desk, campaign));
        check_list(seen, &findings);
        findings.iter().for_each(|finding| check_evidence(&seen["evidence"][finding["id"].as_str().unwrap()], finding));

        let view = &seen["before_leaving"];
        assert_eq!((view, &view["filter"]), (&seen["after_returning"], &"wrong-code".into()));
        let sizes: Vec<u64> = serde_json::from_value(seen["sizes"].clone()).unwrap();
        assert!(sizes.len() > 1 && sizes.is_sorted_by(|a, b| a >= b), "{sizes:?}");
        let open = view["open"][0].as_str().unwrap();
        assert_eq!(seen["copied"], desk.read(format!("{campaign}/findings/{open}/reduced.ll")));
        assert_eq!(seen["header_top"], 0);
    }
}

fn check_list(seen: &Value, findings: &[Value]) {
    let place = |id: &Value| findings.iter().find(|finding| finding["id"] == *id)?["rank"]["place"].as_u64();
    let listed = seen["listed"].as_array().unwrap();
    assert_eq!(listed.iter().filter(|id| *id == "not-implemented.md").count(), 1);
    assert!((1..).zip(listed).all(|(expected, id)| place(id).is_none_or(|place| place == expected)), "{listed:?}");
    assert_eq!(seen["counts"][""], json!([findings.len(), listed.len()]));
    for verdict in findings.iter().map(|finding| finding["verdict"].as_str().unwrap()) {
        let count = findings.iter().filter(|finding| finding["verdict"] == verdict).count();
        assert_eq!(seen["counts"][verdict], json!([count, count]), "{verdict}");
    }
    let finds_crash = |word: &str| seen["matches"][word].as_array().unwrap().contains(&CRASH.into());
    assert_eq!(["exchange", "hang", "triple"].map(finds_crash), [true, false, false]);
    assert_eq!((&seen["has_markup"], &seen["plots"][1]), (&false.into(), &findings.len().to_string().into()));
}

fn check_evidence(seen: &Value, finding: &Value) {
    assert!(seen["narrowest"].as_u64() > Some(800) && seen["overflows"] == false, "{seen}");
    let shows = |text: &str| seen["texts"].as_array().unwrap().contains(&text.into());
    assert_eq!(shows("kernelsmith check reduced.ll"), finding["verdict"] == "wrong-code");
    let texts = seen["texts"].to_string();
    assert!(finding["id"] != CRASH || texts.contains("\"SPIRVLegalizePointerCast::transformStore\\n"), "{texts}");
    assert!(!texts.contains("kernelsmith_emit"), "{texts}");
}
