//! Merging and updating lose nothing, of ours or of the user's.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::*;
use crate::campaign::has_own_report;

/// A campaign with one finding, whose seeds start at `PROGRAMS * earlier_runs`.
fn campaign(earlier_runs: usize) -> (TempDir, Writer, Finding) {
    let (root, folder) = new_folder();
    (0..earlier_runs).for_each(|_| drop(fuzz(&folder, &[])));
    let finding = fuzz(&folder, &[PlantedBug::in_operation("xor")]).findings.remove(0);
    (root, folder, finding)
}

/// Edits the report and the test, adds keys and files, and signs each with `name`.
fn edit(folder: &Writer, finding: &Finding, name: &str) {
    for file in [Finding::REPORT, Finding::TEST, "notes/.plan"] {
        let text = folder.read_text(finding, file).unwrap_or_default() + &format!("{name} in {file}");
        folder.write_file_of(finding, file, text.as_bytes()).unwrap();
    }
    let mut stored: Value = serde_json::from_str(&folder.read_text(finding, Finding::FILE).unwrap()).unwrap();
    (stored["owner"], stored["cause"][name]) = (format!("{name} in a key").into(), format!("{name} in depth").into());
    folder.write_file_of(finding, Finding::FILE, stored.to_string().as_bytes()).unwrap();
}

#[test]
fn every_edit_survives_retests_and_merges() {
    let ((_a, a, first), (_b, b, second), (_all, all)) = (campaign(0), campaign(1), new_folder());
    carry_over(&all, &a, None).unwrap();
    edit(&a, &first, "Ann");
    edit(&b, &second, "Bob");
    retest_all(&a, Standing::StillFails);
    let mut sizes = Vec::new();
    for _ in 0..2 {
        [&a, &b].into_iter().for_each(|other| carry_over(&all, other, None).unwrap());
        retest_all(&all, Standing::StillFails);
        sizes.push(all.files_of(&first).unwrap().len());
    }
    assert_eq!((all.findings().unwrap().len(), sizes[0]), (1, sizes[1]));
    assert_eq!(all.read_text(&first, Finding::REPORT).unwrap(), a.read_text(&first, Finding::REPORT).unwrap());
    let files = all.files_of(&first).unwrap();
    let texts: String = files.iter().map(|(_, contents)| String::from_utf8_lossy(contents)).collect();
    for name in ["Ann", "Bob"] {
        for place in [Finding::REPORT, Finding::TEST, "notes/.plan", "a key", "depth"] {
            assert!(texts.contains(&format!("{name} in {place}")), "{name}'s edit in {place} is lost");
        }
    }
}

#[test]
fn a_fixed_finding_is_merged_and_stays_one_until_it_returns() {
    let ((_a, a, _), (_b, b, _), (_all, all), (_next, next)) = (campaign(0), campaign(1), new_folder(), new_folder());
    let fixed = |folder: &Writer| folder.findings().unwrap().iter().map(|it| it.is_fixed(None)).collect::<Vec<_>>();
    for _ in 0..2 {
        [&a, &b].into_iter().for_each(|other| carry_over(&all, other, None).unwrap());
        retest_all(&all, Standing::Fixed);
    }
    carry_over(&next, &all, None).unwrap();
    assert_eq!(fixed(&next), [true]);
    let (_later, later, _) = campaign(2);
    carry_over(&next, &later, None).unwrap();
    assert_eq!(fixed(&next), [true, false]);
}

#[test]
fn a_renamed_finding_keeps_its_rules_and_its_links() {
    let ((_a, a, finding), (_all, all)) = (campaign(0), new_folder());
    fs::rename(a.home_of(&finding), a.home_of(&finding).with_file_name("bug #1? 5%")).unwrap();
    retest_all(&a, Standing::StillFails);
    carry_over(&all, &a, Some(&build("trunk"))).unwrap();
    let rules = all.rules().unwrap();
    assert!(!rules.is_empty() && rules.iter().all(|rule| rule.finding == "bug #1? 5%"));
    assert!(page(&all).contains("findings/bug%20%231%3F%205%25/report.md"));
}

#[test]
fn a_damaged_finding_is_left_alone_and_keeps_its_id() {
    let (_a, a, finding) = campaign(0);
    a.write_file_of(&finding, Finding::FILE, b"{").unwrap();
    a.save_rules([].iter()).unwrap();
    assert_eq!(fuzz(&a, &[PlantedBug::in_operation("xor")]).new[0].id, format!("{}-2", finding.id));
    assert_eq!(a.read_text(&finding, Finding::FILE).unwrap(), "{");
}

#[test]
fn the_released_files_are_told_from_edited_ones_and_from_those_cut_at_any_line() {
    let root = tempfile::tempdir().unwrap();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/campaign-format-1.tar.xz");
    assert!(Command::new("tar").args(["xf", archive]).current_dir(&root).status().unwrap().success());
    let folder = Writer::open(&root.path().join("campaign")).unwrap();
    for finding in folder.findings().unwrap() {
        let (home, id) = (folder.home_of(&finding), &finding.id);
        for file in finding.reproducers().map(|reproducer| reproducer.file) {
            let text = folder.read_text(&finding, &file).unwrap();
            assert!(finding.is_as_written(&home, &file, text.as_bytes()), "{id}/{file}");
            // Nothing refers to the metadata at the end of a module, and only `reduced.ll` has a copy to show its loss.
            let end = text.find("\n!").filter(|_| file != Finding::REDUCED).unwrap_or(text.len());
            for (cut, _) in text[..end].trim_end().match_indices('\n').chain([(0, "")]) {
                let rest = &text.as_bytes()[..cut];
                assert!(!finding.is_as_written(&home, &file, rest), "{id}/{file} cut at {cut}");
            }
        }
        assert!(has_own_report(&folder, &finding), "{id}");
        let edited = folder.read_text(&finding, Finding::REPORT).unwrap().replacen("## Command", "## To repeat", 1);
        fs::write(home.join(Finding::REPORT), edited).unwrap();
        assert!(!has_own_report(&folder, &finding), "{id}");
    }
}
