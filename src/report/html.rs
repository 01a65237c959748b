//! `report.html`: a campaign on one offline page.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::Result;
use kernelsmith_generator::Feature;
use kernelsmith_model::Verdict;
use serde_json::{Value, json};

use super::templates::render;
use super::versions::versions;
use crate::store::{Finding, Folder, Stats};

/// The size of a plot's drawing area in the template.
const PLOT: (f64, f64) = (300.0, 140.0);

pub fn campaign_report(folder: &Folder) -> Result<String> {
    let (stats, mut findings) = (folder.stats()?, folder.findings()?);
    findings.sort_by_key(|finding| Reverse(finding.verdict));
    let rows = findings.iter().map(|finding| {
        let stock_tools = match finding.stock_repeats {
            Some(true) => "repeat it",
            Some(false) => "don't repeat it",
            None => "were not run",
        };
        json!({
            "finding": finding,
            "ir": folder.read_text(finding, Finding::REDUCED).unwrap_or_else(|error| format!("{error:#}")),
            "stock_tools": stock_tools,
            "versions": versions(finding),
            "builds": results_by_build(finding),
        })
    });
    let builds: Vec<String> = stats.all_builds().iter().map(ToString::to_string).collect();
    let values = json!({
        "subtitle": format!("LLVM {}, fuzzed for {}", builds.join(" and "), duration(stats.counts.seconds)),
        "figures": figures(&stats, &findings),
        "plots": plots(&stats),
        "findings": rows.collect::<Vec<_>>(),
        "tables": [features(&stats), skips(&stats), functions(folder)?],
    });
    Ok(render("report.html", &values))
}

fn results_by_build(finding: &Finding) -> Vec<String> {
    let baseline = finding.baseline.iter().map(|build| format!("{build}, the baseline: passes"));
    let retests = finding.retests.iter().map(|retest| format!("{}, retested: {}", retest.build, retest.standing));
    baseline.chain([format!("{}: fails", finding.build)]).chain(retests).collect()
}

fn figures(stats: &Stats, findings: &[Finding]) -> Vec<Value> {
    let counts = &stats.counts;
    let wrong_code = findings.iter().filter(|it| it.verdict == Verdict::WrongCode);
    let reached = percent(stats.blocks_reached as u64, stats.blocks as u64);
    let figures = [
        (findings.len().to_string(), "findings"),
        (wrong_code.count().to_string(), "of them wrong code"),
        (counts.programs.to_string(), "programs"),
        (percent(counts.clean(), counts.programs), "clean"),
        (percent(counts.compared, counts.valid), "of valid ones compared"),
        (reached, "of the backend's blocks"),
    ];
    (figures.map(|(value, label)| json!({ "value": value, "label": label }))).into()
}

fn plots(stats: &Stats) -> [Value; 3] {
    let points = || stats.timeline.iter();
    let blocks = points().map(|it| (it.seconds, it.blocks as f64));
    let findings = points().map(|it| (it.seconds, it.findings as f64));
    let spans = stats.timeline.windows(2);
    let clean = spans.filter(|it| it[1].programs > it[0].programs).map(|it| {
        let (clean, all) = (it[1].clean.saturating_sub(it[0].clean), it[1].programs - it[0].programs);
        (it[1].seconds, 100.0 * clean as f64 / all as f64)
    });
    [
        plot("Blocks reached", stats.blocks, blocks.collect()),
        plot("Findings", stats.findings, findings.collect()),
        plot("Clean programs, in percent", 100, clean.collect()),
    ]
}

fn plot(title: &str, top: usize, points: Vec<(f64, f64)>) -> Value {
    let end = points.last().map_or(0.0, |point| point.0);
    let place = |&(seconds, value): &(f64, f64)| {
        let (x, y) = (seconds / end.max(1e-9), value / top.max(1) as f64);
        format!("{:.1},{:.1}", x * PLOT.0, (1.0 - y) * PLOT.1)
    };
    let points: Vec<String> = points.iter().map(place).collect();
    json!({ "title": title, "top": top, "end": duration(end), "points": points.join(" ") })
}

fn features(stats: &Stats) -> Value {
    let row = |feature: Feature| {
        let counts = stats.counts.features.get(feature.name());
        let counts = counts.cloned().unwrap_or_default();
        let shares = [counts.clean, counts.bugs, counts.refused, counts.compared];
        let [clean, bugs, refused, compared] = shares.map(|it| percent(it, counts.programs));
        let name = format!("{feature}: {}", feature.about());
        json!([name, counts.programs, clean, bugs, refused, compared])
    };
    json!({
        "id": "features",
        "title": "Features",
        "about": "How the programs that used each feature fared. A program has many features.",
        "columns": ["Feature", "Programs", "Clean", "Bug", "Refused", "Compared"],
        "rows": Feature::all().map(row).collect::<Vec<_>>(),
    })
}

fn skips(stats: &Stats) -> Value {
    let skips = stats.counts.skip_details.named().map(|(reason, count)| (reason.clone(), count));
    let refusals = stats.counts.signatures.named().filter(|(signature, _)| !signature.verdict().is_bug());
    let mut rows: Vec<_> = skips.chain(refusals.map(|(signature, count)| (signature.to_string(), count))).collect();
    rows.sort_by_key(|&(_, count)| Reverse(count));
    json!({
        "id": "skips",
        "title": "Skips and refusals",
        "about": "Programs that were not judged in full, by reason.",
        "columns": ["Reason", "Programs"],
        "rows": rows,
    })
}

fn functions(folder: &Folder) -> Result<Value> {
    let coverage = folder.coverage()?;
    let mut functions: Vec<_> = coverage.by_function().into_iter().collect();
    functions.sort_by_key(|&(_, (reached, all))| Reverse(all - reached));
    let row = |(name, (reached, all)): (&str, (usize, usize))| {
        let share = percent(reached as u64, all as u64);
        json!([name, all, reached, all - reached, share])
    };
    let whose = coverage.build().map_or("the LLVM that was linked".into(), |build| format!("LLVM {build}"));
    Ok(json!({
        "id": "functions",
        "title": "Coverage by function",
        "about": format!("Machine-code blocks of the backend of {whose}. A function includes what was inlined into it."),
        "columns": ["Function", "Blocks", "Reached", "Missed", "Share"],
        "rows": functions.into_iter().map(row).collect::<Vec<_>>(),
    }))
}

fn percent(part: u64, whole: u64) -> String {
    match whole {
        0 => "–".into(),
        _ => format!("{:.0}%", 100.0 * part as f64 / whole as f64),
    }
}

fn duration(seconds: f64) -> String {
    humantime::format_duration(Duration::from_secs(seconds.round() as u64)).to_string()
}
