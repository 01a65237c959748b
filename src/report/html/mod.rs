//! `report.html`: a campaign on one offline page.

mod findings;
mod terms;

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::Result;
use kernelsmith_generator::Feature;
use serde_json::{Value, json};

use super::rank::WorkList;
use super::templates::render;
use crate::store::{Folder, Stats};

/// The size of a plot's drawing area in the template.
const PLOT: (f64, f64) = (300.0, 140.0);

pub fn campaign_report(folder: &Folder, list: &WorkList) -> Result<String> {
    let stats = folder.stats()?;
    let builds: Vec<String> = stats.all_builds().iter().map(ToString::to_string).collect();
    let subtitle = match builds.is_empty() {
        true => "Nothing has been fuzzed yet".into(),
        false => format!("LLVM {}, fuzzed for {}", builds.join(" and "), duration(stats.counts.seconds)),
    };
    let values = json!({
        "style": include_str!("../../../templates/report.css"),
        "script": include_str!("../../../templates/report.js"),
        "subtitle": subtitle,
        "total": list.findings().count(),
        "verdicts": findings::verdict_counts(list),
        "columns": terms::COLUMNS.map(terms::term),
        "entries": list.entries.iter().map(|entry| findings::entry(folder, entry)).collect::<Vec<_>>(),
        "checklist": Folder::CHECKLIST,
        "figures": figures(&stats),
        "plots": plots(&stats),
        "tables": [features(&stats), skips(&stats), functions(folder)?],
        "terms": terms::all(),
    });
    Ok(render("report.html", &values))
}

fn figures(stats: &Stats) -> Vec<Value> {
    let counts = &stats.counts;
    let reached = percent(stats.blocks_reached as u64, stats.blocks as u64);
    let figures = [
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
        plot("Clean programs lately, in percent", 100, clean.collect()),
    ]
}

fn plot(title: &str, top: usize, points: Vec<(f64, f64)>) -> Value {
    let end = points.last().map_or(0.0, |point| point.0);
    let current = points.last().map_or("–".into(), |point| format!("{:.0}", point.1));
    let place = |&(seconds, value): &(f64, f64)| {
        let (x, y) = (seconds / end.max(1e-9), value / top.max(1) as f64);
        format!("{:.1},{:.1}", x * PLOT.0, (1.0 - y) * PLOT.1)
    };
    let points: Vec<String> = points.iter().map(place).collect();
    json!({ "title": title, "current": current, "top": top, "end": duration(end), "points": points.join(" ") })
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
        "about": format!(
            "Machine-code blocks of the backend of {whose}. A function includes what was inlined into it. \
             Start-up code and destructors that no program reached are left out."
        ),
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
