//! What a released kernelsmith stored opens, whole, in this one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Desk;

pub const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/campaign-format-1.tar.xz");

/// The files that a campaign or a retest brings up to date.
const REWRITTEN: [&str; 6] =
    ["finding.json", "report.md", "report.html", "stats.json", "coverage.json", "restrictions.json"];

/// The released campaign, with only the findings in these folders.
pub fn desk_with(folders: &[&str]) -> Desk {
    let desk = Desk::new();
    let mut tar = desk.program("tar");
    assert!(tar.args(["xf", FORMAT_1, "campaign/kernelsmith-format-1"]).args(folders).status().unwrap().success());
    desk
}

fn files(desk: &Desk, folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let contents = |path: PathBuf| match path.is_dir() {
        true => files(desk, &path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    desk.list(folder).into_iter().flat_map(contents).collect()
}

#[test]
fn a_folder_of_format_1_reports_retests_and_resumes_with_every_file_kept() {
    let desk = Desk::new();
    assert!(desk.program("tar").args(["xf", FORMAT_1]).status().unwrap().success());
    let (before, stats) = (files(&desk, "campaign".as_ref()), desk.json("campaign/stats.json"));
    let findings = desk.list("campaign/findings");
    let stored: Vec<_> = findings.iter().map(|folder| desk.json(folder.join("finding.json"))).collect();

    let listed = desk.run("report campaign").exits(0).stdout + &desk.read("campaign/not-implemented.md");
    assert!(stored.iter().all(|finding| listed.contains(finding["id"].as_str().unwrap())));
    let standings = desk.run("retest campaign --json").exits(1).objects();
    assert_eq!(standings.len(), findings.len());
    assert!(standings.iter().all(|result| result["standing"] != "unreadable"), "{standings:?}");

    for (folder, old) in findings.iter().zip(&stored) {
        let mut new = desk.json(folder.join("finding.json"));
        new["retests"] = old["retests"].clone();
        new.as_object_mut().unwrap().retain(|key, _| old.get(key).is_some());
        assert_eq!(new, *old);
        assert!(desk.read(folder.join("report.md")).contains("retested"));
    }

    desk.run("fuzz --count 3 --jobs 1 -o campaign").exits(0);
    let resumed = desk.json("campaign/stats.json");
    for count in ["programs", "next_seed"] {
        assert_eq!(resumed[count], stats[count].as_u64().unwrap() + 3);
    }
    for (signature, count) in stats["signatures"].as_object().unwrap() {
        assert!(resumed["signatures"][signature].as_u64() >= count.as_u64(), "{signature}");
    }
    assert_eq!(resumed["builds"][0]["llvm"], stats["llvm"]);
    assert!(resumed["restrictions"].as_u64() >= stats["restrictions"].as_u64());
    let after = files(&desk, "campaign".as_ref());
    for (path, contents) in &before {
        let is_rewritten = REWRITTEN.iter().any(|name| path.ends_with(name));
        assert!(after.get(path).is_some_and(|now| is_rewritten || now == contents), "{} was lost", path.display());
    }
}
